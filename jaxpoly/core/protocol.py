"""How optax asks to be called. Most optimisers take a gradient and move θ; some need more.

Those are known by their state, so they are found inside a chain or a wrapper too.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
from jaxtyping import Array, Float

if TYPE_CHECKING:
    import optax


class Position(NamedTuple):
    """Where an optimiser stands."""

    params: optax.Params  # θ, or lookahead's pair of fast and slow θ
    state: optax.OptState

    def parts(self, kind: type | tuple[type, ...]) -> list:
        """The states of this kind, however deeply they are nested."""
        nodes = jax.tree.leaves(self.state, is_leaf=lambda node: isinstance(node, kind))
        return [node for node in nodes if isinstance(node, kind)]

    @property
    def probe(self) -> Float[Array, " terms"]:
        """Where the next gradient is taken."""
        return getattr(self.params, "fast", self.params)

    @property
    def theta(self) -> Float[Array, " terms"]:
        """The optimiser's answer: lookahead's slow θ, a schedule-free average, or else `probe`."""
        from optax import contrib

        if averages := self.parts(contrib.ScheduleFreeState):
            return contrib.schedule_free_eval_params(averages[0], self.params)
        return getattr(self.params, "slow", self.params)


def begin(optimizer: optax.GradientTransformation, theta: Float[Array, " terms"]) -> Position:
    import optax

    pair = optax.LookaheadParams.init_synced(theta)
    # Lookahead can start from θ alone, but then logs a warning.
    wants_pair = getattr(optimizer.init, "__module__", None) == optax.lookahead.__module__
    position = Position(theta, optimizer.init(pair if wants_pair else theta))
    if position.parts(optax.contrib.DifferentiallyPrivateAggregateState):
        raise ValueError(
            "dpsgd and differentially_private_aggregate are not supported: they need a gradient "
            "for each point, and descent takes that of the summed loss"
        )
    if not position.parts(optax.LookaheadState):
        return position
    if position.parts(optax.contrib.ScheduleFreeState):
        raise ValueError(
            "lookahead with schedule_free is not supported: each has its own θ to be scored at"
        )
    return position._replace(params=pair)


def move(
    optimizer: optax.GradientTransformation,
    position: Position,
    objective: Callable[[Array], Array],
    value: Float[Array, ""],
    gradient: Float[Array, " terms"],
) -> Position:
    """One update, from the `value` and `gradient` of `objective` at `position.probe`."""
    import optax

    extras: dict[str, Array | Callable] = {"value": value, "grad": gradient, "value_fn": objective}
    if position.parts((optax.contrib.SophiaState, optax.contrib.HutchinsonState)):
        extras["obj_fn"] = objective
    if position.parts(optax.contrib.SAMState):  # which refuses every other argument
        extras = {"grad_fn": lambda theta, _: jax.grad(objective)(theta)}
    update, state = optax.with_extra_args_support(optimizer).update(
        gradient, position.state, position.params, **extras
    )
    return Position(optax.apply_updates(position.params, update), state)
