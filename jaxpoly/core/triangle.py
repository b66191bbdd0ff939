"""Reduce rows of data to a small triangle, which is all that a fit needs of them."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

Terms = Callable[[Array, Array], Array]  # (parameters, x: inputs × points) → terms × points


def triangle(rows: Float[Array, "*batch n columns"]) -> Float[Array, "*batch columns columns"]:
    """The square upper triangle R with RᵀR = rowsᵀrows."""
    R = jnp.linalg.qr(rows, mode="r")
    missing = R.shape[-1] - R.shape[-2]
    return jnp.pad(R, [(0, 0)] * (R.ndim - 2) + [(0, missing), (0, 0)])


def triangles(columns: Float[Array, "columns n lanes"]) -> Float[Array, "columns columns lanes"]:
    """`triangle` for many short data sets at once, by modified Gram–Schmidt.

    Batched library QR is slower here, and on a CPU it can deadlock when several threads call it.
    n is a multiple of 8: XLA vectorises sums of that many rows, and not long ones.
    """
    count, n, lanes = columns.shape

    def dots_with(column: Array, columns: Array) -> Array:
        def add(total: Array, slab: Array) -> tuple[Array, None]:
            part = columns.reshape(count, -1, 8, lanes)[:, slab]
            return total + (part * column.reshape(1, -1, 8, lanes)[:, slab]).sum(1), None

        slabs = jnp.arange(n // 8, dtype=jnp.uint32)
        return lax.scan(add, jnp.zeros_like(columns[:, 0]), slabs)[0]

    # As in `eliminate`, a turn applies the update that the turn before it prepared.
    def turn(pending: tuple[Array, Array, Array], k: Array) -> tuple[tuple, Array]:
        columns, column, shares = pending
        columns = columns - shares[:, None] * column[None]
        dots = jnp.where(jnp.arange(count)[:, None] >= k, dots_with(columns[k], columns), 0)
        square = jnp.where(dots[k] > 0, dots[k], 1)[None]
        return (columns, columns[k], dots / square), dots / jnp.sqrt(square)

    start = (columns, jnp.zeros_like(columns[0]), jnp.zeros_like(columns[:, 0]))
    return lax.scan(turn, start, jnp.arange(count, dtype=jnp.uint32))[1]


def weighted_columns(
    terms: Terms, parameters: Array, points: Float[Array, "inputs+2 *points"]
) -> Float[Array, "terms+1 *points"]:
    """√w [Φ y], transposed, from points packed as (x…, y, √w). Padding has w = 0."""
    return jnp.concatenate([terms(parameters, points[:-2]), points[-2:-1]]) * points[-1]


def reduce_blocks(
    terms: Terms,
    parameters: Array,
    points: Float[Array, "inputs+2 blocks rows"],
    used: Int[Array, ""] | int = 1,
) -> Float[Array, "terms+1 terms+1"]:
    """The triangle of the first `used` blocks. A block at a time stays in the cache."""

    def rows(block: Array | int) -> Array:
        return weighted_columns(terms, parameters, points[:, block]).T

    def absorb(block: Array, R: Array) -> Array:
        return triangle(jnp.concatenate([R, rows(block)]))

    first = triangle(rows(0))
    return first if points.shape[1] == 1 else lax.fori_loop(1, used, absorb, first)


def gram_blocks(
    terms: Terms,
    parameters: Array,
    points: Float[Array, "inputs+2 blocks rows"],
    used: Int[Array, ""],
    guess: Float[Array, " terms"],
) -> Float[Array, "terms+1 terms+1"]:
    """AᵀA for A = [Φ, y − Φ guess]. Subtracting a good guess leaves nothing to cancel."""

    def add(block: Array, gram: Array) -> Array:
        columns = weighted_columns(terms, parameters, points[:, block])
        columns = columns.at[-1].add(-(guess[:, None] * columns[:-1]).sum(0))
        return gram + columns @ columns.T

    return lax.fori_loop(0, used, add, jnp.zeros((len(guess) + 1,) * 2))
