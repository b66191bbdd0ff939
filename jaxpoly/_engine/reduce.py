"""Stream a data set's rows through the core, in blocks of a few fixed shapes, to its triangle."""

import functools
from collections.abc import Callable, Iterator

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxpoly._engine.runtime import bucket, kernel, parallel, power_of_two, tiles
from jaxpoly._engine.space import Space
from jaxpoly._inputs import Sample
from jaxpoly.core.triangle import gram_blocks, reduce_blocks, triangle

Triangle = Float[np.ndarray, "terms+1 terms+1"]

_reduce = kernel(reduce_blocks, "terms")
_gram = kernel(gram_blocks, "terms")
_merge = kernel(lambda first, second: triangle(jnp.concatenate([first, second])))

_CHUNK = 128  # blocks in one call


def _block_rows(terms: int) -> int:
    """From 8192 entries OpenBLAS starts threads of its own, which cost more than they give here."""
    if terms > 40:
        return power_of_two(4 * terms)
    return min(512, (8192 // (terms + 1) - terms - 1) // 32 * 32)


def block_shape(n: int, terms: int) -> tuple[int, int]:
    """(blocks, rows) that hold n points, from a short list of shapes."""
    rows = _block_rows(terms)
    if n <= rows:
        return 1, min(rows, power_of_two(n, least=32))
    blocks = -(-n // rows)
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
    return points.reshape(*points.shape[:-1], *shape), -(-n // shape[1])


def chunks(n: int, terms: int, blocks: int = _CHUNK) -> list[slice]:
    return tiles(n, (blocks if terms <= 40 else 4) * _block_rows(terms))


def over_chunks(
    work: Callable,
    space: Space,
    sample: Sample,
    unit: float,
    *extra: np.ndarray,
    blocks: int = _CHUNK,
) -> Iterator:
    """Apply a kernel of (terms, parameters, points, used, *extra) to each chunk of rows."""
    terms = space.size()

    def part(rows: slice) -> np.ndarray:
        y = sample.y[rows].astype(float, copy=False) / unit
        roots = 1.0 if sample.weights is None else np.sqrt(sample.weights[rows])
        packed = pack(sample.x[:, rows], y, roots, block_shape(len(y), terms))
        return work(space.basis.terms, space.parameters, *packed, *extra)

    return parallel(part, chunks(len(sample.y), terms, blocks))


def reduce(space: Space, sample: Sample, unit: float) -> Triangle:
    n, terms, weights = len(sample.y), space.size(), sample.weights
    if weights is not None and weights.max() > 1e8 * weights.min():
        sample = sample.take(np.argsort(-weights))  # or a heavy row's rounding swamps the others
    if n <= _block_rows(terms):
        return _one_block(space, sample, unit)
    if n > 2**18 and (R := _by_gram(space, sample, unit)) is not None:
        return R
    return functools.reduce(_merge, over_chunks(_reduce, space, sample, unit))


def _one_block(space: Space, sample: Sample, unit: float) -> Triangle:
    """The LAPACK routine behind `triangle`, called directly: a small fit need not compile."""
    from scipy.linalg.lapack import dgeqrf

    terms, n = space.size(), len(sample.y)
    columns = np.zeros((terms + 1, max(n, terms + 1)))
    with np.errstate(all="ignore"):  # a far point may overflow, as it does in a kernel
        columns[:-1, :n], columns[-1, :n] = space.terms(sample.x), sample.y / np.float64(unit)
        if sample.weights is not None:
            columns[:, :n] *= np.sqrt(sample.weights)
    return np.triu(dgeqrf(columns.T, lwork=64 * len(columns))[0][: terms + 1])


def _by_gram(space: Space, sample: Sample, unit: float) -> Triangle | None:
    """The same triangle in half the time, if the terms are nearly orthogonal on the data.

    A Gram matrix squares the condition number, which is harmless only while that is small.
    """
    rough = reduce(space, sample.take(slice(None, None, len(sample.y) // 8192)), unit)
    if not np.linalg.cond(rough[:-1, :-1]) < 20:
        return None
    guess = np.linalg.solve(rough[:-1, :-1], rough[:-1, -1])
    gram = functools.reduce(np.add, over_chunks(_gram, space, sample, unit, guess))
    if not np.linalg.cond(gram[:-1, :-1]) < 20**2:
        return None
    R = np.linalg.cholesky(gram[:-1, :-1], upper=True)
    z = np.linalg.solve(R.T, gram[:-1, -1])
    residual = np.sqrt(max(gram[-1, -1] - z @ z, 0))
    return np.block([[R, (z + R @ guess)[:, None]], [np.zeros(len(R)), residual]])
