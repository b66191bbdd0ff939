"""The two scores that need more than the triangle: leave-one-out error and exact variance."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxpoly.core.triangle import Terms, weighted_columns


def leave_one_out(
    terms: Terms,
    parameters: Array,
    points: Float[Array, "inputs+2 blocks rows"],
    used: Int[Array, ""],
    root: Float[Array, "lams steps terms"],
    gain: Float[Array, "lams steps"],
) -> tuple[Float[Array, "steps lams"], Float[Array, "blocks rows"]]:
    """Σ (eᵢ / (1 − hᵢ))² after each step, and each row's least 1 − hᵢ after the last.

    Residual e and leverage h are running sums over the steps, so every degree shares the work.
    """
    lanes = (len(root), points.shape[-1])
    root, gain = root.swapaxes(0, 1), gain.T

    def add_block(block: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        columns = weighted_columns(terms, parameters, points[:, block])

        def step(carry: tuple[Array, Array], task: tuple[Array, Array]) -> tuple[tuple, Array]:
            q = task[0] @ columns[:-1]
            slack, residual = carry[0] - q * q, carry[1] - q * task[1][:, None]
            return (slack, residual), ((residual / slack) ** 2).reshape(len(q), -1, 8).sum(1)

        start = (jnp.ones(lanes), jnp.broadcast_to(columns[-1], lanes))
        (slack, _), errors = lax.scan(step, start, (root, gain))
        return totals[0] + errors, totals[1].at[block].set(slack.min(0))

    empty = (jnp.zeros((*gain.shape, 8)), jnp.ones(points.shape[1:]))
    errors, slack = lax.fori_loop(0, used, add_block, empty)
    return errors.sum(-1), slack


def smoother_norms(
    outputs: Float[Array, "lams steps terms"], inputs: Float[Array, "lams steps terms"]
) -> Float[Array, "steps lams"]:
    """‖Σ outputⱼ inputⱼᵀ‖² over j ≤ k, for every k: the variance of a linear smoother."""

    def step(smoother: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        smoother = smoother + pair[0][:, None] * pair[1]
        return smoother, (smoother**2).sum(0).sum(0)

    pairs = (outputs.transpose(1, 2, 0), inputs.transpose(1, 2, 0))
    return lax.scan(step, jnp.zeros((outputs.shape[2], inputs.shape[2], len(outputs))), pairs)[1]
