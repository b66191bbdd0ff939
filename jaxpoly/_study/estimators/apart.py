"""The cells of a chunk that cannot share one elimination, solved a degree at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._engine.pivoting import LARGE
from jaxpoly._engine.shapes import pad
from jaxpoly._study.estimators.chunk import Chunk, side_by_side
from jaxpoly.bases import Penalty
from jaxpoly.core.moments import Batches, Moments
from jaxpoly.core.nested import Noise
from jaxpoly.core.smoother import (
    GRAM_CONDITION,
    Smoother,
    descent_smoother,
    pivoted_smoother,
    ridge_smoother,
)
from jaxpoly.core.triangle import triangle

_WELL_CONDITIONED = 1e4  # past this, a degree on its own is pivoted
_LOSSLESS_GRAM = 1e3  # the condition number of one that is as accurate as an elimination


class Degree(NamedTuple):
    """The fits of one degree, in whichever variables suited it."""

    smoother: Smoother
    to_working: Float[np.ndarray, "terms variables"]

    def working(self) -> Smoother:
        return self.smoother.mapped(self.to_working)


def moments_of(
    chunk: Chunk, axis: str, values: np.ndarray, metric: np.ndarray, edges: np.ndarray
) -> Moments:
    """All the cells that can share one elimination do; the rest go a degree at a time."""
    apart, terms = chunk.apart(axis, values), chunk.space.size
    if not apart.any():
        return chunk.nested(values, terms, metric, edges)

    count, scores = len(edges) - 1, len(Noise._fields) * chunk.with_noise
    done = Moments(
        np.zeros((count, len(chunk.sizes), terms, len(values))),
        np.zeros((count, *apart.shape)),
        np.zeros((count, scores, *apart.shape)),
    )
    if not apart.all():
        top = int(chunk.sizes[~apart.all(axis=1)].max())
        done.mean[:, :, :top], done.scatter[:], done.sums[:] = chunk.nested(
            values, top, metric, edges
        )
    rows, columns = np.flatnonzero(apart.any(axis=1)), apart.any(axis=0)
    batches, (triangles, roots, _) = Batches.of(chunk.weights, edges), chunk.sets.take(chunk.real)
    degrees = each_degree(chunk, axis, chunk.sizes[rows], values[columns])
    for row, size, degree in zip(rows, chunk.sizes[rows], degrees, strict=True):
        coef = degree.smoother.coef()
        fits = metric[:size] @ degree.to_working @ coef.reshape(-1, coef.shape[-1]).T
        mean, scatter = batches.moments(fits.reshape(size, chunk.used, -1))
        done.mean[:, row, size:][..., columns] = 0  # the shared elimination may have overflowed
        done.mean[:, row, :size][..., columns], done.scatter[:, row, columns] = mean, scatter
        if chunk.with_noise:
            noise = np.array(degree.working().noise(metric, triangles[:, : chunk.n], roots))
            done.sums[:, :, row][..., columns] = batches.sums(noise).swapaxes(0, 1)
    return done


def each_degree(
    chunk: Chunk, axis: str, sizes: Int[np.ndarray, " degrees"], values: np.ndarray
) -> Iterator[Degree]:
    space, triangles = chunk.space, chunk.sets.triangles[chunk.real]
    if space.penalty is not None:
        yield from (_penalised(chunk, space.penalty(size), values) for size in sizes)
        return
    # In the basis's own terms, whose penalty is the plain one. Each degree takes a corner.
    own = triangles[:, : chunk.n, :-1] @ _from_own(chunk, chunk.real)
    for size in sizes:
        B, z = own[:, :size, :size], triangles[:, : min(size, chunk.n), -1]
        if axis == "step":
            yield _in_own_terms(chunk, descent_smoother(B, z, values.astype(float)))
        else:
            yield _ridge(chunk, B, z, values)


def _from_own(chunk: Chunk, sets: np.ndarray | slice) -> Float[np.ndarray, "#sets terms terms"]:
    from_own, std = chunk.space.from_own, chunk.sets.column_std
    return from_own[None] if std is None else from_own / std[sets, None]


def _in_own_terms(chunk: Chunk, fits: Smoother) -> Degree:
    size, std = fits.directions.shape[2], chunk.sets.column_std
    if std is not None:
        fits = fits._replace(directions=fits.directions / std[chunk.real, None, :size, None])
    return Degree(fits, chunk.space.from_own[:, :size])


def _ridge(
    chunk: Chunk,
    B: Float[np.ndarray, "sets rows size"],
    z: Float[np.ndarray, "sets rows"],
    lams: Float[np.ndarray, " lams"],
) -> Degree:
    """By each data set's spectrum where that can be trusted, and otherwise by pivoting."""
    size, every = B.shape[2], np.arange(chunk.used)
    full_rank = chunk.ranks.min() >= size
    if full_rank and size <= LARGE:  # so it was the penalty that set this degree apart
        return _pivoted(chunk, every, size, lams)
    ranks, gram = np.minimum(chunk.ranks, size), _LOSSLESS_GRAM if full_rank else GRAM_CONDITION
    with np.errstate(all="ignore"):
        fits, condition = ridge_smoother(B, z, lams, ranks, chunk.space.free, gram)
    quick, poor = _in_own_terms(chunk, fits), np.flatnonzero(~(condition < _WELL_CONDITIONED))
    if not len(poor):
        return quick
    if 2 * len(poor) > chunk.used:
        return _pivoted(chunk, every, size, lams)
    mended = _mend(quick.working(), poor, _pivoted(chunk, poor, size, lams).working())
    return Degree(mended, np.eye(chunk.space.size))


def _penalised(chunk: Chunk, penalty: Penalty, lams: np.ndarray) -> Degree:
    """Under a basis's own penalty, in the variables that make it the plain one."""
    rows = chunk.sets.triangles[chunk.real].copy()
    rows[..., :-1] = rows[..., :-1] @ penalty.from_plain
    R = triangle(rows)[:, :-1]
    with np.errstate(all="ignore"):
        fits, _ = ridge_smoother(R[..., :-1], R[..., -1], lams, chunk.ranks, penalty.free)
    return Degree(fits, penalty.from_plain)


def _pivoted(chunk: Chunk, chosen: np.ndarray, size: int, lams: np.ndarray) -> Degree:
    route, n = chunk.plan.route, chunk.n
    sets = pad(chosen, route.room(len(chosen)))
    triangles, from_own = chunk.sets.triangles[sets, :n], _from_own(chunk, sets)
    if not route.compiled:  # one program serves every degree, but NumPy can skip the rest
        triangles, from_own = triangles[:, :size, [*range(size), -1]], from_own[:, :size, :size]
    whole = route.run(
        pivoted_smoother,
        triangles,
        from_own,
        size,
        chunk.ranks[sets],
        pad(lams, route.room(len(lams))),
        free=chunk.space.free,
        together=route.together,
        batch_size=side_by_side(min(size, n), chunk.plan) if route.together else 64,
        with_noise=chunk.with_noise,
    )
    fits = Smoother(*(part[: len(chosen), : len(lams)] for part in whole))
    return Degree(fits, np.eye(chunk.space.size, from_own.shape[1]))


def _mend(quick: Smoother, poor: np.ndarray, careful: Smoother) -> Smoother:
    """`quick`, with the `poor` data sets' fits replaced."""
    lams, count = quick.weights.shape[1], max(quick.weights.shape[2], careful.weights.shape[2])

    def widened(part: np.ndarray) -> np.ndarray:
        part = np.broadcast_to(part, (len(part), lams, *part.shape[2:]))
        return np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, count - part.shape[-1])])

    mended = Smoother(*map(widened, quick))
    for whole, part in zip(mended, careful, strict=True):
        whole[poor] = widened(part)
    return mended
