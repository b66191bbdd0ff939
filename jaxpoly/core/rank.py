"""Which columns of a matrix are independent, once rounding is allowed for."""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float, Int

from jaxpoly.core.objective import EXACT
from jaxpoly.core.triangle import triangle

matmul = functools.partial(jnp.matmul, precision=EXACT)

# The rounding of one QR grows with its number of rows, fastest where columns are constant.
_BLOCK_ROWS = 256
# From this many entries, LAPACK saves enough over a loop to be worth compiling both.
_LARGE = 20_000


class Echelon(NamedTuple):
    """X = QR and z = Qᵀy, with one row for each step. Rows past the rank are zero."""

    R: Float[Array, "steps terms"]
    z: Float[Array, " steps"]
    pivots: Int[Array, " steps"]  # R[:, pivots] is upper triangular
    used: Bool[Array, " steps"]  # the step found an independent column


def _block_height(columns: int) -> int:
    return max(_BLOCK_ROWS, 8 * columns)


def compress(X: Float[Array, "n terms"], y: Float[Array, " n"]) -> Float[Array, "fewer terms+1"]:
    """Rows that pose the same problem as [X y], and are no more than its columns.

    Blocks are reduced to triangles, and then blocks of those, so rounding hardly grows with n.
    """
    rows = lax.stop_gradient(jnp.column_stack([X, y]))
    columns, height = rows.shape[1], _block_height(X.shape[1])
    while len(rows) > height:
        blocks = jnp.pad(rows, [(0, -len(rows) % height), (0, 0)]).reshape(-1, height, columns)
        rows = lax.map(triangle, blocks).reshape(-1, columns)
    return triangle(rows) if len(rows) > columns else rows


def rounding(X: Float[Array, "n terms"]) -> float:
    """The share of a column's length that may be rounding error, once X is factored.

    On indicator columns, the worst case found, LAPACK's QR leaves up to 4 + rows / 20 times eps.
    """
    return float(jnp.finfo(X.dtype).eps) * (4 + min(len(X), _block_height(X.shape[1])) / 8)


def echelon(
    rows: Float[Array, "n terms+1"], costs: Float[Array, " terms"], tolerance: float
) -> Echelon:
    """QR of [X y] with column pivoting, which drops each column once only rounding is left of it.

    The next pivot is the column with the most length left for its cost; those that cost nothing
    go first. A dependent column is thus made of columns that are no shorter or dearer than it,
    with exact zeros for the rest, where rounding would be magnified.
    """
    scales = jnp.abs(rows).max(axis=0)
    scales = jnp.where(scales == 0, 1, scales)
    rows = rows / scales[None]  # so that no square overflows
    free = costs == 0
    worth = jnp.log(scales[:-1]) - jnp.log(jnp.where(free, 1, costs))
    noise = tolerance * jnp.linalg.norm(rows[:, :-1], axis=0)
    by_loop = functools.partial(_gram_schmidt, rows, noise, worth, free)

    def by_lapack() -> Echelon:
        form, valid = _householder(rows, noise, worth, free)
        return lax.cond(in_whole_batch(valid), lambda: form, by_loop)

    large = rows.size >= _LARGE
    form = lax.platform_dependent(cpu=by_lapack, default=by_loop) if large else by_loop()
    z = jnp.where(jnp.isfinite(rows).all(), form.z * scales[-1], jnp.nan)
    return form._replace(R=form.R * scales[None, :-1], z=z)


def _gram_schmidt(rows: Array, noise: Array, worth: Array, free: Array) -> Echelon:
    terms = len(noise)

    def step(state: tuple[Array, Array, Array], _: None) -> tuple[tuple, Echelon]:
        left, noise, waiting = state
        lengths = jnp.sqrt(matmul(jnp.ones(len(left), left.dtype), left * left))[:terms]
        waiting = waiting & (lengths > noise)
        pivot = jnp.where(_eligible(waiting, free), jnp.log(lengths) + worth, -jnp.inf).argmax()
        direction = jnp.where(waiting[pivot], left[:, pivot] / lengths[pivot], 0)
        row = jnp.where(jnp.append(waiting, True), matmul(direction, left), 0)
        left = left - direction[:, None] * row[None]
        done = Echelon(row[:terms], row[terms], pivot, waiting[pivot])
        return (left, *_after(done, noise, waiting)), done

    start = (rows, noise, jnp.ones(terms, bool))
    return lax.scan(step, start, length=min(len(rows), terms))[1]


def _householder(rows: Array, noise: Array, worth: Array, free: Array) -> tuple[Echelon, Array]:
    """The same from LAPACK, and whether it is valid: LAPACK may take rounding for a pivot."""
    head_start = -math.log(jnp.finfo(rows.dtype).eps) / 2
    favoured = worth + jnp.where(free, jnp.ptp(worth) + head_start, 0)
    weights = jnp.exp(favoured - favoured.max())[None]
    Q, R, order = lax.linalg.qr(rows[:, :-1] * weights, pivoting=True, full_matrices=False)
    R = R[:, jnp.argsort(order)] / weights

    def add_row(below: Array, row: Array) -> tuple[Array, Array]:
        return below + row**2, jnp.sqrt(below + row**2)

    _, lengths_left = lax.scan(add_row, jnp.zeros_like(noise), R, reverse=True)

    def check(state: tuple[Array, Array], step: tuple) -> tuple[tuple, tuple]:
        (noise, waiting), (row, z, pivot, lengths) = state, step
        waiting = waiting & (lengths > noise)
        used = waiting[pivot]
        done = Echelon(jnp.where(waiting, row, 0), jnp.where(used, z, 0), pivot, used)
        return _after(done, noise, waiting), (
            done,
            _eligible(waiting, free)[pivot] | ~waiting.any(),
        )

    pivots = order[: len(R)].astype(int)
    steps = (R, matmul(rows[:, -1], Q), pivots, lengths_left)
    _, (form, valid) = lax.scan(check, (noise, jnp.ones_like(free)), steps)
    return form, valid.all() & (weights.min() > jnp.finfo(rows.dtype).tiny ** 0.5)


def _eligible(waiting: Bool[Array, " terms"], free: Bool[Array, " terms"]) -> Bool[Array, " terms"]:
    return jnp.where((waiting & free).any(), waiting & free, waiting)


def _after(step: Echelon, noise: Array, waiting: Array) -> tuple[Array, Array]:
    """Each column's rounding, and which still wait, after one step.

    Subtracting a multiple of the pivot column brings in that multiple of its rounding.
    """
    multiples = jnp.where(step.used, step.R / step.R[step.pivots], 0)
    noise = jnp.sqrt(noise**2 + (multiples * noise[step.pivots]) ** 2)
    return noise, waiting & (jnp.arange(len(noise)) != step.pivots)


@custom_vmap
def in_whole_batch(holds: Bool[Array, ""]) -> Bool[Array, ""]:
    """One answer for all of a `vmap`, which would otherwise run both branches of a `cond`."""
    return holds


@in_whole_batch.def_vmap
def _in_whole_batch_vmap(size: int, batched: list[bool], holds: Array) -> tuple[Array, bool]:
    return in_whole_batch(holds.all()), False
