"""Reduce rows of data [Φ y] to a small triangle [R z], which is all that a fit needs of them.

Points are packed as (inputs…, y, √w), and padding has w = 0. `terms` maps the inputs to Φᵀ.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxpoly.core.arrays import SLAB, AnyArray, add_to, column_dots, loop, namespace, scan

Terms = Callable[[Float[AnyArray, "inputs *points"]], Float[AnyArray, "terms *points"]]


def triangle(rows: Float[AnyArray, "*batch n columns"]) -> Float[Any, "*batch columns columns"]:
    """The square upper triangle R with RᵀR = rowsᵀrows, by Householder QR."""
    xp = namespace(rows)
    R = xp.linalg.qr(rows, mode="r")
    *batch, height, width = R.shape
    if height == width:
        return R
    return xp.concatenate([R, xp.zeros((*batch, width - height, width), R.dtype)], axis=-2)


def weighted_columns(
    terms: Terms, points: Float[AnyArray, "inputs+2 *points"]
) -> Float[Any, "terms+1 *points"]:
    """√w [Φ y], transposed."""
    return namespace(points).concatenate([terms(points[:-2]), points[-2:-1]]) * points[-1]


def reduce_blocks(
    terms: Terms,
    points: Float[AnyArray, "inputs+2 *sets blocks rows"],
    used: Int[AnyArray, ""] | int,
    *,
    together: bool,
) -> Float[Any, "*sets terms+1 terms+1"]:
    """The triangle of the first `used` blocks. The triangle of stacked triangles is the whole's.

    The blocks are reduced all `together`, or else one at a time, which stays in the cache.
    """
    xp = namespace(points)
    *sets, blocks, _ = points.shape[1:]

    def rows(block: Any) -> AnyArray:
        return xp.moveaxis(weighted_columns(terms, points[..., block, :]), 0, -1)

    def absorb(before: Any, R: AnyArray) -> AnyArray:
        return triangle(xp.concatenate([R, rows(before + 1)], axis=-2))

    if blocks == 1:
        return triangle(rows(0))
    if together:
        parts = triangle(rows(slice(None)))
        return triangle(parts.reshape(*sets, -1, parts.shape[-1]))
    return loop(used - 1, absorb, triangle(rows(0)))


def gram_blocks(
    terms: Terms,
    points: Float[AnyArray, "inputs+2 blocks rows"],
    used: Int[AnyArray, ""] | int,
    guess: Float[AnyArray, " terms"],
) -> Float[Any, "terms+1 terms+1"]:
    """AᵀA for A = [Φ, y − Φ guess]. Subtracting a good guess leaves nothing to cancel."""

    def add(block: Any, gram: AnyArray) -> AnyArray:
        columns = weighted_columns(terms, points[:, block])
        columns = add_to(columns, -1, -column_dots(guess[:, None], columns[:-1]))
        return gram + columns @ columns.T

    xp, size = namespace(points), len(guess) + 1
    if xp is np:  # which is quicker with one long block
        points, used = points.reshape(len(points), 1, -1), 1
    return loop(used, add, xp.zeros((size, size)))


def gram_schmidt(
    columns: Float[AnyArray, "columns n batch"], slab: int = SLAB
) -> Float[Any, "columns columns batch"]:
    """`triangle` for many short data sets side by side, where a library's QR is slow.

    This is modified Gram–Schmidt. Sums take `slab` rows at a time, which must divide n.
    """
    xp = namespace(columns)
    count, n, batch = columns.shape

    def dots_with(column: AnyArray, columns: AnyArray) -> AnyArray:
        one, every = column.reshape(1, -1, slab, batch), columns.reshape(count, -1, slab, batch)

        def add(total: AnyArray, part: AnyArray) -> tuple[AnyArray, None]:
            return total + (every[:, part] * one[:, part]).sum(1), None

        return scan(add, xp.zeros((count, batch)), xp.arange(n // slab, dtype=xp.uint32))[0]

    # A turn first subtracts the column that the turn before it found, from all the others.
    def turn(pending: tuple, k: AnyArray) -> tuple[tuple, AnyArray]:
        columns, column, shares = pending
        columns = columns - shares[:, None] * column[None]
        dots = xp.where(xp.arange(count)[:, None] >= k, dots_with(columns[k], columns), 0)
        square = xp.where(dots[k] > 0, dots[k], 1)[None]
        return (columns, columns[k], dots / square), dots / xp.sqrt(square)

    start = (columns, xp.zeros((n, batch)), xp.zeros((count, batch)))
    return scan(turn, start, xp.arange(count, dtype=xp.uint32))[1]
