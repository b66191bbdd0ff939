"""The factorisation that every fit stands on: Householder QR of [Φ y; √λT 0], in two halves.

`triangle` reduces the rows [Φ y] to a small triangle [R z], once. `eliminate` folds in the
penalty rows, once for each λ. It goes column by column, and after column k it has solved the
problem with k + 1 terms, so one pass serves every degree.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float


class Steps(NamedTuple):
    """What each step of `eliminate` yields, with vectors mapped through `output`.

    With H = RᵀR + λTᵀT cut to k + 1 terms, H⁻¹ = Σ directionⱼ directionⱼᵀ / pivotⱼ and
    det H = Π pivotⱼ, both over j ≤ k.
    """

    direction: Float[Array, "steps terms *lanes"]
    pivot: Float[Array, "steps *lanes"]
    gain: Float[Array, "steps *lanes"]
    coef: Float[Array, "steps terms *lanes"]  # the running sum of gain × direction


def eliminate(
    R: Float[Array, "terms+1 terms+1 *#lanes"],
    T: Float[Array, "terms terms *#lanes"],
    output: Float[Array, "terms terms *#lanes"],
    lam: Float[Array, "*#lanes"],
    stages: int = 1,
) -> list[Steps]:
    """Minimise ‖Rc − z‖² + λ‖Tc‖² over every leading block of columns, in many lanes at once.

    T and `output` are upper triangular. The lanes (data sets, values of λ) are the last axes,
    so that every operation is a plain vector instruction. At step k only rows ≤ k and columns
    ≥ k matter; shapes inside a loop are fixed, so the steps run in `stages` loops, each on a
    smaller block. More stages run faster and compile slower. One `Steps` is returned for each.
    """
    size = len(T)
    lanes = jnp.broadcast_shapes(R.shape[2:], T.shape[2:], output.shape[2:], lam.shape)
    waiting = jnp.stack(jnp.broadcast_arrays(T, output))
    waiting = jnp.pad(waiting, [(0, 0), (0, 0), (0, 1)] + [(0, 0)] * len(lanes))

    reflected = jnp.array([1, 0], R.dtype).reshape(2, *[1] * len(lanes))

    # With its column k as the pivot, a step subtracts column ⊗ row from both halves of the state.
    # state[0] holds the penalty rows, without their factor √λ, under Householder reflections.
    # state[1] holds `output` times the inverse of the finished factor; its last column is −coef.
    def prepare(state: Array, k: Array | int, data_row: Array) -> tuple[tuple, Steps]:
        column, lead = state[:, :, k], data_row[k]
        dots = (column[0, :, None] * state[0]).sum(0)
        pivot = lead * lead + lam * dots[k]
        pivot = jnp.where(pivot == 0, 1, pivot)  # an empty column gets coefficient 0
        shift = reflected * jnp.copysign(jnp.sqrt(pivot), lead)[None]
        scale = 1 / (pivot[None] + shift * lead[None])
        # λ / pivot can overflow only where the column has no penalty, and so multiplies zeros.
        of_dots = jnp.minimum(lam[None] * scale, jnp.finfo(R.dtype).max)
        of_data = (lead[None] + shift) * scale
        row = of_dots[:, None] * dots[None] + of_data[:, None] * data_row[None]
        gain = row[1, -1]
        coef = column[1] * gain[None] - state[1, :, -1]
        return (state, column, row), Steps(column[1], pivot, gain, coef)

    def update(state: Array, column: Array, row: Array) -> Array:
        return state - column[:, :, None] * row[:, None]

    # A turn of the loop applies the update that the turn before it prepared. XLA stores what a
    # loop carries, where it would otherwise recompute it for every element.
    def turn(pending: tuple, task: tuple[Array, Array]) -> tuple[tuple, Steps]:
        return prepare(update(*pending), *task)

    width = -(-size // stages)
    state = jnp.zeros((2, 0, size + 1, *lanes), R.dtype)
    done = []
    for start in range(0, size, width):
        stop = min(start + width, size)
        entering = waiting[:, start:stop, start:]
        entering = jnp.broadcast_to(entering, entering.shape[:3] + lanes)
        state = jnp.concatenate([state, entering], axis=1)
        if stop - start == 1:
            pending, steps = prepare(state, 0, R[start, start:])
            steps = Steps(*(part[None] for part in steps))
        else:
            pending = (state, jnp.zeros_like(state[:, :, 0]), jnp.zeros_like(state[:, 0]))
            tasks = (jnp.arange(stop - start, dtype=jnp.uint32), R[start:stop, start:])
            pending, steps = lax.scan(turn, pending, tasks)
        state = update(*pending)[:, :, stop - start :]
        done.append(steps)
    return done


def _join(stages: list[Float[Array, "steps rows *lanes"]]) -> Float[Array, "terms terms *lanes"]:
    """Stack the stages' vectors, padding the shorter ones of early stages with zeros."""
    size = stages[-1].shape[1]
    return jnp.concatenate(
        [jnp.pad(a, [(0, 0), (0, size - a.shape[1])] + [(0, 0)] * (a.ndim - 2)) for a in stages]
    )


def inverse_factor(
    R: Float[Array, "terms+1 terms+1 *#lanes"],
    T: Float[Array, "terms terms *#lanes"],
    lam: Float[Array, "*#lanes"],
) -> Float[Array, "terms terms+2 *lanes"]:
    """Row k is (wₖ, sₖ, pivotₖ), where H⁻¹ = Σ wₖwₖᵀ and the minimiser is Σ sₖwₖ."""
    size = len(T)
    identity = jnp.eye(size, dtype=R.dtype).reshape(size, size, *[1] * lam.ndim)
    stages = eliminate(R, T, identity, lam, stages=1 if size <= 48 else 4)
    pivot = jnp.concatenate([stage.pivot for stage in stages])[:, None]
    gain = jnp.concatenate([stage.gain for stage in stages])[:, None]
    norm = jnp.sqrt(pivot)
    return jnp.concatenate(
        [_join([s.direction for s in stages]) / norm, gain * norm, pivot], axis=1
    )
