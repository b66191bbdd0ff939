"""Run the elimination's `step` over every column: plainly on NumPy, and in stages under JAX."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxpoly.core.arrays import AnyArray, ceil_div, namespace, put
from jaxpoly.core.step import Change, State, Step, step

Triangular = Float[AnyArray, "terms terms *#batch"]

_SMALL = 48  # terms; up to here one stage is about as fast as several


def eliminate(
    R: Float[AnyArray, "terms+1 terms+1 *#batch"],
    T: Triangular,
    outputs: Sequence[Triangular],
    lam: Float[AnyArray, " *#batch"],
    stages: int = 1,
) -> list[Step]:
    """Minimise ‖Rc − z‖² + λ‖Tc‖² over every leading block of columns.

    Vectors come out multiplied by each of the `outputs`, which are upper triangular like T. The
    steps come in runs, stacked on a first axis: `stages` runs under JAX, and on NumPy one for each.
    """
    matrices = [T, *outputs]
    batch = np.broadcast_shapes(lam.shape, *(A.shape[2:] for A in (R, *matrices)))
    if namespace(R, lam, *matrices) is np:
        return list(_in_place(R, matrices, lam, batch))
    return list(_in_stages(R, matrices, lam, batch, stages))


def _as_run(one: Step) -> Step:
    directions, coefs = ([vector[None] for vector in vectors] for vectors in one[:2])
    return Step(directions, coefs, one.pivot[None], one.gain[None])


def _in_place(R: Any, matrices: list, lam: Any, batch: tuple[int, ...]) -> Iterator[Step]:
    size = len(R) - 1
    # NumPy is quickest where it need not broadcast, so everything is given the whole batch.
    state, data_row = (
        np.empty((len(matrices), size, size + 1, *batch)),
        np.empty((size + 1, *batch)),
    )
    state[:, :, -1], lam = 0, lam * np.ones(batch)
    for k in range(size):
        for whole, matrix in zip(state, matrices, strict=True):
            whole[k, k:-1] = matrix[k, k:]
        active, data_row[k:] = list(state[:, : k + 1, k:]), R[k, k:]
        done, changes = step(active, 0, data_row[k:], lam)
        for matrix, (column, row) in zip(active, changes, strict=True):
            matrix[:, 1:] -= Change(column, row[1:]).outer()
        yield _as_run(done)


def _in_stages(
    R: Any, matrices: list, lam: Any, batch: tuple[int, ...], stages: int
) -> Iterator[Step]:
    """At step k only rows ≤ k and columns ≥ k matter, but shapes in a compiled loop are fixed.

    So each stage is a loop on a block of its own. More stages run faster and compile slower.
    """
    size = len(R) - 1
    waiting = [jnp.pad(A, [(0, 0), (0, 1)] + [(0, 0)] * len(batch)) for A in matrices]

    def apply(state: State, changes: list[Change]) -> State:
        return [matrix - change.outer() for matrix, change in zip(state, changes, strict=True)]

    # A turn applies the change that the turn before it found. XLA stores what a loop carries,
    # where it would otherwise recompute the change for every element.
    def turn(pending: tuple, task: tuple[Array, Array]) -> tuple[tuple, Step]:
        state = apply(*pending)
        done, changes = step(state, *task, lam)
        return (state, changes), done

    def admit(matrix: Array, rows: Array) -> Array:
        return jnp.concatenate([matrix, jnp.broadcast_to(rows, rows.shape[:2] + batch)])

    state, width = (
        [jnp.zeros((0, size + 1, *batch), R.dtype)] * len(waiting),
        ceil_div(size, stages),
    )
    for start in range(0, size, width):
        stop = min(start + width, size)
        state = list(map(admit, state, (A[start:stop, start:] for A in waiting)))
        if stop - start == 1:
            done, changes = step(state, 0, R[start, start:], lam)
            yield _as_run(done)
        else:
            changes = [Change(jnp.zeros_like(A[:, 0]), jnp.zeros_like(A[0])) for A in state]
            tasks = (jnp.arange(stop - start, dtype=jnp.uint32), R[start:stop, start:])
            (state, changes), done = lax.scan(turn, (state, changes), tasks)
            yield done
        state = [matrix[:, stop - start :] for matrix in apply(state, changes)]


def directions_of(runs: list[Step], output: int) -> Float[Any, "steps terms *batch"]:
    """Every step's direction, times one of the outputs, and padded with zeros."""
    last = runs[-1].directions[output]
    stacked = namespace(last).zeros((last.shape[1], *last.shape[1:]), last.dtype)
    for run in runs:
        steps, stop = run.directions[output].shape[:2]
        stacked = put(stacked, np.s_[stop - steps : stop, :stop], run.directions[output])
    return stacked


def inverse_factor(
    R: Float[AnyArray, "terms+1 terms+1 *#batch"], T: Triangular, lam: Float[AnyArray, " *#batch"]
) -> Float[Any, "terms terms+2 *batch"]:
    """Row k is (wₖ, sₖ, pivotₖ), where H⁻¹ = Σ wₖwₖᵀ and the minimiser is Σ sₖwₖ."""
    xp, size = namespace(R, T, lam), len(T)
    identity = xp.eye(size, dtype=R.dtype).reshape(size, size, *[1] * lam.ndim)
    runs = eliminate(R, T, [identity], lam, stages=1 if size <= _SMALL else 4)
    pivot = xp.concatenate([run.pivot for run in runs])[:, None]
    gain = xp.concatenate([run.gain for run in runs])[:, None]
    norm = xp.sqrt(pivot)
    return xp.concatenate([directions_of(runs, 0) / norm, gain * norm, pivot], axis=1)
