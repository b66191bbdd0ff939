"""One chunk of data sets: reduce each to its triangle, solve the grid, and take moments."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._engine.problem import numerical_rank
from jaxpoly._engine.runtime import bucket, kernel, on_cpu, pad, power_of_two
from jaxpoly._study.setup import Setup
from jaxpoly._study.triangles import reduce_sets
from jaxpoly._study.world import Sets
from jaxpoly.core.moments import descent_fits, moments_of, nested_moments, pivoted_fits

_nested = kernel(nested_moments, "abreast", "stages")
_pivoted = kernel(pivoted_fits, "free", "abreast")
_descended = kernel(descent_fits, "abreast")

Fits = Float[np.ndarray, "terms used lanes"]
Means = Float[np.ndarray, "batches degrees terms lanes"]
Scatters = Float[np.ndarray, "batches degrees lanes"]


class Chunk(NamedTuple):
    """Data sets reduced to triangles. Only the first `used` are real.

    They come in batches, which belong to different groups and so have moments of their own.
    """

    setup: Setup
    triangles: Float[np.ndarray, "sets terms+1 terms+1"]
    spreads: Float[np.ndarray, "sets terms"] | None
    ranks: Int[np.ndarray, " used"]
    edges: Int[np.ndarray, " batches+1"]

    @property
    def used(self) -> int:
        return len(self.ranks)

    def _one_degree(self) -> tuple[np.ndarray, np.ndarray, int | None]:
        """Arguments of the kernels that take a degree at a time."""
        sets, members = bucket(self.used), self.setup.space.members[None]
        if self.spreads is not None:
            members = members / pad(self.spreads[: self.used], sets)[:, None]
        triangles = pad(self.triangles[: self.used, : self.setup.source.n], sets)
        return triangles, members, None if on_cpu() else sets

    def ridge_fits(self, size: int, lams: np.ndarray, output: np.ndarray) -> Fits:
        triangles, members, abreast = self._one_degree()
        ranks, free = pad(self.ranks, len(triangles)), self.setup.space.free
        padded = pad(lams, bucket(len(lams)))
        fits = _pivoted(triangles, members, output, ranks, size, padded, free=free, abreast=abreast)
        return fits[:, : self.used, : len(lams)]

    def descent_fits(self, size: int, steps: np.ndarray, output: np.ndarray) -> Fits:
        triangles, members, abreast = self._one_degree()
        padded = pad(steps.astype(float), bucket(len(steps)))
        fits = _descended(triangles, members, output, size, padded, abreast=abreast)
        return fits[:, : self.used, : len(steps)]

    def moments(self, fits: Fits) -> tuple[Means, Scatters]:
        batches = np.split(fits[None], self.edges[1:-1], axis=2)
        each = [moments_of(u, np.ones(u.shape[2])) for u in batches]
        return np.array([m.mean for m in each]), np.array([m.scatter for m in each])


def most_batches(capacity: int) -> int:
    """Each takes room for its moments, so a large grid, which has small chunks, gets few."""
    return min(8, max(1, capacity // 16))


def reduce_chunk(setup: Setup, batches: list[tuple[Sets, Sets]], capacity: int) -> Chunk:
    space, n, terms = setup.space, setup.source.n, setup.space.size()
    x, y = batches[0] if len(batches) == 1 else map(np.concatenate, zip(*batches, strict=True))
    triangles = reduce_sets(space, x, y, setup.unit, capacity)
    if space.polynomial:
        ranks = np.minimum(terms, 1 + np.count_nonzero(np.diff(np.sort(x)), axis=1))
    else:
        ranks = numerical_rank(triangles[: len(y), :-1, :-1], n)
    spreads = space.spreads_from(triangles, n) if space.standardized else None
    return Chunk(setup, triangles, spreads, ranks, np.cumsum([0, *(len(y) for _, y in batches)]))


def ridge_moments(chunk: Chunk, lams: Float[np.ndarray, " lams"]) -> tuple[Means, Scatters]:
    """All the cells that can share one elimination do; the rest go a degree at a time."""
    setup, space, n = chunk.setup, chunk.setup.space, chunk.setup.source.n
    sizes, terms, batches = setup.sizes, space.size(), len(chunk.edges) - 1
    typical = space if chunk.spreads is None else space.with_spreads(chunk.spreads[0])
    rank = chunk.ranks.min()
    pivoted = typical.needs_pivoting(sizes, lams, np.minimum(sizes, rank), rank >= n, n)

    if not pivoted.any():
        return _nested_cells(chunk, lams, terms)
    mean = np.zeros((batches, len(sizes), terms, len(lams)))
    scatter = np.zeros((batches, *pivoted.shape))
    if not pivoted.all():
        top = terms if lams.any() else min(terms, n)  # at λ = 0, the rest are all pivoted
        mean[:, :, :top], scatter[:] = _nested_cells(chunk, lams, top)
    columns = pivoted.any(axis=0)
    for row in np.flatnonzero(pivoted.any(axis=1)):
        cells = np.s_[:, row : row + 1, ..., columns]
        fits = chunk.ridge_fits(sizes[row], lams[columns], setup.metric)
        mean[cells], scatter[cells] = chunk.moments(fits)
    return mean, scatter


def _nested_cells(
    chunk: Chunk, lams: Float[np.ndarray, " lams"], top: int
) -> tuple[Means, Scatters]:
    """One elimination over the first `top` terms."""
    setup, triangles, batches = chunk.setup, chunk.triangles, len(chunk.edges) - 1
    if top < setup.space.size():
        kept = [*range(top), -1]
        triangles = triangles[:, kept][:, :, kept]
    tiles, width, abreast = _lane_shape(top, len(lams))
    longest = power_of_two(int(np.diff(chunk.edges).max()), least=32)
    # A stage for each term is the fastest, but takes seconds longer to compile.
    large = setup.source.count * top * len(lams) >= 200_000
    moments = _nested(
        triangles,
        None if chunk.spreads is None else chunk.spreads[:, :top],
        pad(chunk.edges, most_batches(len(triangles)) + 1),
        setup.space.penalty[:top, :top] if lams.any() else np.zeros((top, top)),
        setup.metric[:top, :top],
        pad(lams, tiles * width).reshape(tiles, width),
        abreast=min(abreast, longest, len(triangles)),
        stages=(top if large else 1) if top <= 24 else 6,
    )
    mean, scatter = (a.reshape(*a.shape[:-2], -1)[:batches, ..., : len(lams)] for a in moments)
    rows = np.minimum(setup.sizes, top) - 1
    if not np.array_equal(rows, np.arange(top)):
        mean, scatter = mean[:, rows], scatter[:, rows]
    return mean, scatter


def descent_moments(chunk: Chunk, steps: Int[np.ndarray, " steps"]) -> tuple[Means, Scatters]:
    fits = (chunk.descent_fits(size, steps, chunk.setup.metric) for size in chunk.setup.sizes)
    means, scatters = zip(*map(chunk.moments, fits), strict=True)
    return np.concatenate(means, axis=1), np.concatenate(scatters, axis=1)


def _lane_shape(terms: int, lams: int) -> tuple[int, int, int]:
    """Tiles of λ, their width, and data sets side by side. On a CPU these fill one core's cache."""
    lanes = min(256, max(64, 25_000 // terms**2)) if on_cpu() else 2**20
    tiles = -(-lams // lanes)
    width = lams if lams < 3 else -(-lams // (4 * tiles)) * 4
    return tiles, width, power_of_two(lanes // width + 1, least=2) // 2
