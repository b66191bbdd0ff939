"""Stream rows of data through the core, in blocks of a few fixed shapes, to their triangle."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from jaxpoly import _progress
from jaxpoly._engine import devices
from jaxpoly._engine.route import AT_ONCE, Route, choose_route
from jaxpoly._engine.shapes import CACHE, bucket, pad, power_of_two, round_up, tiles
from jaxpoly._inputs import Sample
from jaxpoly.bases import Space
from jaxpoly.core.arrays import SLAB, ceil_div, loop, namespace, put
from jaxpoly.core.triangle import (
    Terms,
    gram_blocks,
    gram_schmidt,
    reduce_blocks,
    triangle,
    weighted_columns,
)

Triangle = Float[np.ndarray, "terms+1 terms+1"]

_CHUNK = 128  # blocks in one compiled call
_NARROW = 40  # terms; up to here a block of rows fits in the cache
_THREADED = 8192  # entries from which OpenBLAS starts threads, which cost more than they give
_LONG = 2**18  # points from which it pays to try a Gram matrix
_ROUGH = 8192  # points in the rough fit that it needs
_WELL_CONDITIONED = 20
_SHORT = 2**10  # points × terms, up to which LAPACK's cost for each call outweighs its speed
_ABREAST = 64  # short data sets that are reduced side by side; fewer vectorise badly


def block_rows(terms: int) -> int:
    if terms > _NARROW:
        return power_of_two(4 * terms)
    return min(512, (_THREADED // (terms + 1) - terms - 1) // 32 * 32)


def block_shape(n: int, terms: int, route: Route) -> tuple[int, int]:
    """(blocks, rows) that hold n points: from a short list of shapes, if they are compiled."""
    rows = block_rows(terms)
    blocks = ceil_div(n, rows)
    if not route.compiled:
        return blocks, round_up(ceil_div(n, blocks), SLAB)
    if blocks == 1:
        return 1, min(rows, power_of_two(n, least=32))
    return next((count for count in (4, 16, _CHUNK) if count >= blocks), bucket(blocks)), rows


def pack(
    x: Float[np.ndarray, "inputs *sets n"],
    y: Float[np.ndarray, "*sets n"],
    roots: Float[np.ndarray, "*sets n"] | float,
    shape: tuple[int, int],
) -> tuple[Float[np.ndarray, "inputs+2 *sets blocks rows"], int]:
    """Points as (x…, y, √w), padded with weight 0, and the number of blocks in use."""
    n = y.shape[-1]
    points = np.empty((len(x) + 2, *y.shape[:-1], shape[0] * shape[1]))
    points[:-2, ..., :n], points[-2, ..., :n], points[-1, ..., :n] = x, y, roots
    points[:-2, ..., n:], points[-2:, ..., n:] = x[..., :1], 0
    return points.reshape(*points.shape[:-1], *shape), ceil_div(n, shape[1])


def chunks(n: int, terms: int, route: Route, blocks: int = _CHUNK, fits: int = 1) -> list[slice]:
    """The rows of each call. NumPy takes a chunk's blocks together, so its chunks are smaller.

    A GPU takes as many rows as it can hold, each with its terms and the values of some `fits`.
    """
    rows = block_rows(terms)
    if route.on_gpu:
        return tiles(n, max(rows, devices.largest_array() // (terms + fits)))
    if terms > _NARROW:
        return tiles(n, 4 * rows)
    return tiles(n, blocks * rows if route.compiled else max(rows, CACHE // terms))


def over_chunks(
    kernel: Callable,
    route: Route,
    space: Space,
    sample: Sample,
    unit: float,
    parts: list[slice],
    *extra: np.ndarray,
    **static: bool,
) -> Iterator:
    """Apply a kernel of (terms, points, used, *extra) to each part of the rows."""
    terms = space.kernel_terms()

    def work(task: tuple[slice, np.ndarray]) -> Any:
        rows, x = task
        y = sample.y[rows].astype(float, copy=False) / unit
        roots = 1.0 if sample.weights is None else np.sqrt(sample.weights[rows])
        packed = pack(x, y, roots, block_shape(len(y), space.size, route))
        return route.run(kernel, terms, *packed, *extra, **static)

    with _progress.stage(len(sample.y), "rows") as advance:
        tasks = ((rows, space.kernel_inputs(sample.x[:, rows])) for rows in parts)
        for rows, result in zip(parts, route.map(work, tasks), strict=True):
            yield result
            advance(rows.stop - rows.start)


def reduction_work(points: int, terms: int) -> float:
    """Evaluating a term takes a few operations, and LAPACK does many in the time of one."""
    return points * terms * (6 + terms / 4)


def reduce(space: Space, sample: Sample, unit: float) -> Triangle:
    n, weights = len(sample.y), sample.weights
    if weights is not None and weights.max() > 1e8 * weights.min():
        sample = sample.take(np.argsort(-weights))  # or a heavy row's rounding swamps the others
    if (rows := space.condensed(sample.x, sample.y, sample.weights, unit)) is not None:
        return triangle(rows)
    shape = ("reduce", space.size, len(sample.x))
    route = choose_route(shape, reduction_work(n, min(space.size, _NARROW)))
    parts = chunks(n, space.size, route)
    try_gram = n > _LONG and not route.on_gpu  # it adds up one block at a time
    if try_gram and (R := _by_gram(route, space, sample, unit, parts)) is not None:
        return R
    each = over_chunks(reduce_blocks, route, space, sample, unit, parts, together=route.together)
    return functools.reduce(lambda *pair: AT_ONCE.run(triangle, np.vstack(pair)), each)


def _by_gram(
    route: Route, space: Space, sample: Sample, unit: float, parts: list[slice]
) -> Triangle | None:
    """The same triangle in half the time, if the terms are nearly orthogonal on the data.

    A Gram matrix squares the condition number, which is harmless only while that is small.
    """
    rough = reduce(space, sample.take(slice(None, None, len(sample.y) // _ROUGH)), unit)
    if not np.linalg.cond(rough[:-1, :-1]) < _WELL_CONDITIONED:
        return None
    guess = np.linalg.solve(rough[:-1, :-1], rough[:-1, -1])
    grams = over_chunks(gram_blocks, route, space, sample, unit, parts, guess)
    gram = functools.reduce(np.add, grams)
    if not np.linalg.cond(gram[:-1, :-1]) < _WELL_CONDITIONED**2:
        return None
    R = np.linalg.cholesky(gram[:-1, :-1], upper=True)
    z = np.linalg.solve(R.T, gram[:-1, -1])
    residual = np.sqrt(max(gram[-1, -1] - z @ z, 0))
    return np.block([[R, (z + R @ guess)[:, None]], [np.zeros(len(R)), residual]])


def reduce_sets(
    route: Route,
    space: Space,
    inputs: Float[np.ndarray, "kernel_inputs sets n"],
    y: Float[np.ndarray, "sets n"],
    roots: Float[np.ndarray, "sets n"] | None,
    room: int,
) -> Float[np.ndarray, "room terms+1 terms+1"]:
    """The triangle of each data set, with √w as `roots`. Entries past the last are padding."""
    count, n = y.shape
    inputs, y = pad(inputs.swapaxes(0, 1), room).swapaxes(0, 1), pad(y, room)
    terms, R = space.kernel_terms(), None

    def packed(rows: slice, shape: tuple[int, int]) -> tuple[np.ndarray, int]:
        these_roots = 1.0 if roots is None else pad(roots, room)[:, rows]
        return pack(inputs[..., rows], y[:, rows], these_roots, shape)

    if not route.together and room % _ABREAST == 0 and space.size < n <= _SHORT // space.size:
        points, _ = packed(slice(n), (1, SLAB * bucket(ceil_div(n, SLAB))))
        return route.run(_reduce_side_by_side, terms, points[:, :, 0], count)
    for rows in chunks(n, space.size, route):
        shape = block_shape(rows.stop - rows.start, space.size, route)
        part = route.run(_reduce_each, terms, *packed(rows, shape), count, together=route.together)
        R = part if R is None else AT_ONCE.run(triangle, np.concatenate([R, part], axis=1))
    return np.asarray(R)


def _reduce_each(terms: Terms, points: Any, blocks: Any, count: Any, *, together: bool) -> Any:
    if together:
        return reduce_blocks(terms, points, blocks, together=True)

    def record(i: Any, done: Any) -> Any:
        return put(done, i, reduce_blocks(terms, points[:, i], blocks, together=False))

    size = len(terms(points[:-2, 0, 0])) + 1
    return loop(count, record, namespace(points).zeros((points.shape[1], size, size)))


def _reduce_side_by_side(
    terms: Terms, points: Float[Array, "inputs+2 sets n"], count: Array
) -> Float[Array, "sets terms+1 terms+1"]:
    blocks = points.reshape(len(points), -1, _ABREAST, points.shape[-1]).mT

    def record(i: Array, done: Array) -> Array:
        return put(done, i, gram_schmidt(weighted_columns(terms, blocks[:, i])).transpose(2, 0, 1))

    size = len(terms(points[:-2, 0])) + 1
    empty = namespace(points).zeros((blocks.shape[1], _ABREAST, size, size))
    return loop(ceil_div(count, _ABREAST), record, empty).reshape(-1, size, size)
