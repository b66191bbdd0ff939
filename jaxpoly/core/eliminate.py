"""Run the elimination's `step` over every column: plainly on NumPy, and in stages under JAX."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxpoly.core.arrays import AnyArray, ceil_div, namespace, put
from jaxpoly.core.step import Change, State, Step, step

_SMALL = 48  # terms; up to here one stage is about as fast as several


def eliminate(
    R: Float[AnyArray, "terms+1 terms+1 *#batch"],
    T: Float[AnyArray, "terms terms *#batch"],
    output: Float[AnyArray, "terms terms *#batch"],
    lam: Float[AnyArray, " *#batch"],
    stages: int = 1,
) -> Iterator[Step]:
    """Minimise ‖Rc − z‖² + λ‖Tc‖² over every leading block of columns.

    Vectors come out multiplied by `output`, which is upper triangular like T. The steps come in
    runs, stacked on a first axis: under JAX there are `stages` runs, and on NumPy one for each.
    """
    batch = np.broadcast_shapes(R.shape[2:], T.shape[2:], output.shape[2:], lam.shape)
    if namespace(R, T, output, lam) is np:
        return _in_place(R, T, output, lam, batch)
    return _in_stages(R, T, output, lam, batch, stages)


def _in_place(R: Any, T: Any, output: Any, lam: Any, batch: tuple[int, ...]) -> Iterator[Step]:
    size = len(T)
    penalty, inverse = np.zeros((2, size, size + 1, *batch))
    penalty[:, :size], inverse[:, :size] = T, output
    for k in range(size):
        active = State(penalty[: k + 1, k:], inverse[: k + 1, k:])
        done, changes = step(active, 0, R[k, k:], lam)
        for half, (column, row) in zip(active, changes, strict=True):
            half[:, 1:] -= Change(column, row[1:]).outer()
        yield Step(*(part[None] for part in done))


def _in_stages(
    R: Any, T: Any, output: Any, lam: Any, batch: tuple[int, ...], stages: int
) -> Iterator[Step]:
    """At step k only rows ≤ k and columns ≥ k matter, but shapes in a compiled loop are fixed.

    So each stage is a loop on a block of its own. More stages run faster and compile slower.
    """
    size = len(T)
    waiting = [jnp.pad(A, [(0, 0), (0, 1)] + [(0, 0)] * len(batch)) for A in (T, output)]

    def apply(state: State, changes: tuple[Change, ...]) -> State:
        return State(*(half - change.outer() for half, change in zip(state, changes, strict=True)))

    # A turn applies the change that the turn before it found. XLA stores what a loop carries,
    # where it would otherwise recompute the change for every element.
    def turn(pending: tuple, task: tuple[Array, Array]) -> tuple[tuple, Step]:
        state = apply(*pending)
        done, changes = step(state, *task, lam)
        return (state, changes), done

    def admit(half: Array, rows: Array) -> Array:
        return jnp.concatenate([half, jnp.broadcast_to(rows, rows.shape[:2] + batch)])

    empty = jnp.zeros((0, size + 1, *batch), R.dtype)
    state, width = State(empty, empty), ceil_div(size, stages)
    for start in range(0, size, width):
        stop = min(start + width, size)
        state = State(*map(admit, state, (A[start:stop, start:] for A in waiting)))
        if stop - start == 1:
            done, changes = step(state, 0, R[start, start:], lam)
            yield Step(*(part[None] for part in done))
        else:
            nothing = Change(jnp.zeros_like(state.penalty[:, 0]), jnp.zeros_like(state.penalty[0]))
            tasks = (jnp.arange(stop - start, dtype=jnp.uint32), R[start:stop, start:])
            (state, changes), done = lax.scan(turn, (state, (nothing, nothing)), tasks)
            yield done
        state = State(*(half[:, stop - start :] for half in apply(state, changes)))


def inverse_factor(
    R: Float[AnyArray, "terms+1 terms+1 *#batch"],
    T: Float[AnyArray, "terms terms *#batch"],
    lam: Float[AnyArray, " *#batch"],
) -> Float[Any, "terms terms+2 *batch"]:
    """Row k is (wₖ, sₖ, pivotₖ), where H⁻¹ = Σ wₖwₖᵀ and the minimiser is Σ sₖwₖ."""
    xp, size = namespace(R, T, lam), len(T)
    identity = xp.eye(size, dtype=R.dtype).reshape(size, size, *[1] * lam.ndim)
    runs = list(eliminate(R, T, identity, lam, stages=1 if size <= _SMALL else 4))
    pivot = xp.concatenate([run.pivot for run in runs])[:, None]
    gain = xp.concatenate([run.gain for run in runs])[:, None]
    directions = xp.zeros((size, size, *pivot.shape[2:]), R.dtype)
    for run in runs:
        steps, stop = run.direction.shape[:2]
        directions = put(directions, np.s_[stop - steps : stop, :stop], run.direction)
    norm = xp.sqrt(pivot)
    return xp.concatenate([directions / norm, gain * norm, pivot], axis=1)
