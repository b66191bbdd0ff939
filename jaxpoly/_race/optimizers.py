"""The optimisers that race by default, and a uniform way to hold any other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from jaxpoly import _inputs
from jaxpoly.core.descent import plain_descent


class Tuning(NamedTuple):
    """What an optimiser may know of its cell."""

    rate: Array  # the user's learning rate, or else 1/L
    scale: Array  # of y, or of the start if that is larger
    steps: Array


def _plain(cell: Tuning) -> Any:
    return plain_descent(cell.rate)


def _momentum(cell: Tuning) -> Any:
    import optax

    return optax.sgd(cell.rate, momentum=0.9)


def _nesterov(cell: Tuning) -> Any:
    import optax

    return optax.sgd(cell.rate, momentum=0.9, nesterov=True)


def _adam(cell: Tuning) -> Any:
    """At a constant rate Adam reaches the optimum and then leaves it, so the rate decays."""
    import optax

    def rate(count: Array) -> Array:
        return 0.5 * cell.scale * jnp.cos(jnp.pi / 2 * count / cell.steps) ** 2 / (1 + count / 100)

    return optax.adam(rate)


def _lbfgs(cell: Tuning) -> Any:
    import optax

    return optax.lbfgs()


DEFAULTS: dict[str, Callable[[Tuning], Any]] = {
    "plain": _plain,
    "momentum": _momentum,
    "nesterov": _nesterov,
    "adam": _adam,
    "lbfgs": _lbfgs,
}


@dataclass(frozen=True)
class Given:
    """A user's optimiser. Equal ones hash alike, and so share their compiled program."""

    optimizer: Any

    @property
    def takes_rate(self) -> bool:
        return not hasattr(self.optimizer, "update")

    def __call__(self, cell: Tuning) -> Any:
        made = self.optimizer(cell.rate) if self.takes_rate else self.optimizer
        if not hasattr(made, "update"):
            raise TypeError(f"optimizers must give optax objects, got {made!r}")
        return made


def entrants(optimizers: Any, learning_rates: Any) -> dict[str, Callable[[Tuning], Any]]:
    if optimizers is None or (optimizers and isinstance(optimizers, list | tuple)):
        if learning_rates is not None:
            raise ValueError('learning_rates needs optimizers such as {"adam": optax.adam}')
        names = [_inputs.one_of("optimizers", name, DEFAULTS) for name in optimizers or DEFAULTS]
        return {name: DEFAULTS[name] for name in names}
    if not isinstance(optimizers, Mapping) or not optimizers:
        raise TypeError(
            f"optimizers must be a dict of optax optimisers, got {_inputs.show(optimizers)}"
        )
    given = {str(name): Given(value) for name, value in optimizers.items()}
    for name, entrant in given.items():
        if entrant.takes_rate and not callable(entrant.optimizer):
            raise TypeError(
                f"optimizers[{name!r}] must be an optax object or a function from a learning rate "
                f"to one, got {_inputs.show(entrant.optimizer)}"
            )
        if entrant.takes_rate and learning_rates is None:
            raise ValueError(f"optimizers[{name!r}] is a function, so it needs learning_rates=")
    if learning_rates is not None and not any(entrant.takes_rate for entrant in given.values()):
        raise ValueError("learning_rates has no effect: pass optax.adam, not optax.adam(…)")
    return dict(given)
