"""The optimisers that race by name, and a uniform way to hold any other."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array
from numpy.typing import ArrayLike

from jaxpoly import _inputs
from jaxpoly.core.descent import plain_descent

if TYPE_CHECKING:
    import optax

Optimizer: TypeAlias = "optax.GradientTransformation"
Optimizers: TypeAlias = "Mapping[str, Optimizer | Callable[..., Optimizer]] | Sequence[str]"

NAMES = ("plain", "momentum", "nesterov", "adam", "lbfgs")


class Tuning(NamedTuple):
    """What an optimiser may know of its cell."""

    rate: Array  # the user's learning rate, or else 1/L
    scale: Array  # of y, or of the start if that is larger
    steps: Array


@dataclass(frozen=True)
class Named:
    """One of `NAMES`. Equal entrants hash alike, and so share their compiled program."""

    name: str
    rate_given: bool

    # Each of these leaves a coefficient with no gradient at 0, where it adds nothing to any sum.
    ignores_zeros = True

    def make(self, cell: Tuning) -> Optimizer:
        import optax

        if self.name == "plain":
            return plain_descent(cell.rate)
        if self.name == "adam":
            return optax.adam(cell.rate) if self.rate_given else _decaying_adam(cell)
        if self.name == "lbfgs":
            return optax.lbfgs(cell.rate if self.rate_given else None)
        return optax.sgd(cell.rate, momentum=0.9, nesterov=self.name == "nesterov")


def _decaying_adam(cell: Tuning) -> Optimizer:
    """At a constant rate Adam reaches the optimum and then leaves it, so the rate decays."""
    import optax

    def rate(count: Array) -> Array:
        return 0.5 * cell.scale * jnp.cos(jnp.pi / 2 * count / cell.steps) ** 2 / (1 + count / 100)

    return optax.adam(rate, eps=1e-8 * cell.scale)  # optax's ε, in the units of y


@dataclass(frozen=True)
class Given:
    """A user's optimiser, or their function from a learning rate to one."""

    optimizer: Optimizer | Callable[..., Optimizer]
    fixed_rate: float | None = None  # for a function that cannot take a traced rate

    ignores_zeros = False

    @property
    def takes_rate(self) -> bool:
        return not hasattr(self.optimizer, "update")

    def make(self, cell: Tuning) -> Optimizer:
        made = self.optimizer
        if self.takes_rate:
            # Weakly typed like a Python float, so that optax rounds as in the user's own loop.
            traced = lax.full_like(0.0, cell.rate)
            made = self.optimizer(traced if self.fixed_rate is None else self.fixed_rate)
        if not hasattr(made, "update"):
            raise TypeError(f"optimizers must give optax objects, got {made!r}")
        return made


Entrant = Named | Given


def entrants(optimizers: Optimizers | None, learning_rates: ArrayLike | None) -> dict[str, Entrant]:
    if optimizers is None or (optimizers and isinstance(optimizers, list | tuple)):
        names = [_inputs.one_of("optimizers", name, NAMES) for name in optimizers or NAMES]
        return {name: Named(name, learning_rates is not None) for name in names}
    if not isinstance(optimizers, Mapping) or not optimizers:
        raise TypeError(
            "optimizers must be a list of names or a dict of optax optimisers, "
            f"got {_inputs.show(optimizers)}"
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
