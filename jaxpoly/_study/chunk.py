"""One chunk of data sets: reduce each to its triangle, solve the grid, and take moments."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._engine.pivoting import largest_term, needs_pivoting
from jaxpoly._engine.reduce import reduce, reduce_sets
from jaxpoly._engine.route import Route
from jaxpoly._engine.shapes import pad, power_of_two, round_up
from jaxpoly._inputs import Sample
from jaxpoly._study.measure import Setup
from jaxpoly._study.sources import Sets
from jaxpoly.bases import Space
from jaxpoly.core.arrays import ceil_div
from jaxpoly.core.moments import Means, Scatters, batch_moments, nested_moments
from jaxpoly.core.one_degree import descent_fits, pivoted_fits
from jaxpoly.core.scores import column_std

Fits = Float[np.ndarray, "terms used lams"]

_LONG = 2**15  # points; a data set this long is worth a call of its own, and too long to pad
_UNROLLED = 24  # terms up to which a compiled elimination has a stage for each


class Batch(NamedTuple):
    """Consecutive data sets of one group."""

    group: int  # the number of the group's first data set
    x: Sets
    y: Sets
    inputs: Float[np.ndarray, "kernel_inputs sets n"] | None  # None if the data sets are long

    @classmethod
    def of(cls, space: Space, group: int, x: Sets, y: Sets) -> "Batch":
        return cls(group, x, y, space.kernel_inputs(x[None]) if y.shape[1] <= _LONG else None)


class Chunk(NamedTuple):
    """Data sets reduced to triangles. Only the first `used` are real.

    They come in batches, which belong to different groups and so have moments of their own.
    """

    setup: Setup
    route: Route
    triangles: Float[np.ndarray, "sets terms+1 terms+1"]
    column_std: Float[np.ndarray, "sets terms"] | None
    ranks: Int[np.ndarray, " used"]
    edges: Int[np.ndarray, " batches+1"]

    @property
    def used(self) -> int:
        return len(self.ranks)

    def _one_degree(self, size: int, output: np.ndarray) -> tuple:
        """The first arguments of the kernels that take a degree at a time."""
        sets, from_own = self.route.room(self.used), self.setup.space.from_own[None]
        if self.column_std is not None:
            from_own = from_own / pad(self.column_std[: self.used], sets)[:, None]
        triangles = pad(self.triangles[: self.used, : self.setup.source.n], sets)
        if self.route.compiled:
            return triangles, from_own, output, size
        own_terms = triangles[:, :size, [*range(size), -1]]
        return own_terms, from_own[:, :size, :size], output[:, :size], size

    def ridge_fits(self, size: int, lams: np.ndarray, output: np.ndarray) -> Fits:
        route, sets = self.route, self.route.room(self.used)
        fits = route.run(
            pivoted_fits,
            *self._one_degree(size, output),
            pad(self.ranks, sets),
            pad(lams, route.room(len(lams))),
            free=self.setup.space.free,
            together=route.together,
            batch_size=_side_by_side(min(size, self.setup.source.n), route)
            if route.together
            else 64,
        )
        return fits[:, : self.used, : len(lams)]

    def descent_fits(self, size: int, steps: np.ndarray, output: np.ndarray) -> Fits:
        route, padded = self.route, pad(steps.astype(float), self.route.room(len(steps)))
        fits = route.run(
            descent_fits, *self._one_degree(size, output), padded, together=route.together
        )
        return fits[:, : self.used, : len(steps)]


def most_batches(capacity: int) -> int:
    """Each takes room for its moments, so a large grid, which has small chunks, gets few."""
    return min(8, max(1, capacity // 16))


def reduce_chunk(setup: Setup, route: Route, batches: list[Batch], capacity: int) -> Chunk:
    space, n = setup.space, setup.source.n
    x = np.concatenate([batch.x for batch in batches])
    y = np.concatenate([batch.y for batch in batches])
    room = capacity if route.compiled else len(y)
    if n > _LONG:
        each = [reduce(space, Sample(a[None], b), setup.unit) for a, b in zip(x, y, strict=True)]
        triangles = pad(np.array(each), room)
    else:
        inputs = np.concatenate([batch.inputs for batch in batches], axis=1)
        triangles = reduce_sets(route, space, inputs, y / setup.unit, room)
    ranks = space.rank(x[None], triangles[: len(y), :-1, :-1])
    std = None
    if space.standardized:
        std = column_std(triangles.transpose(1, 2, 0), space.from_own[..., None], n).T
    edges = np.cumsum([0, *(len(batch.y) for batch in batches)])
    return Chunk(setup, route, triangles, std, ranks, edges)


def ridge_moments(chunk: Chunk, lams: Float[np.ndarray, " lams"]) -> tuple[Means, Scatters]:
    """All the cells that can share one elimination do; the rest go a degree at a time."""
    setup, space, n = chunk.setup, chunk.setup.space, chunk.setup.source.n
    sizes, batches, rank = setup.sizes, len(chunk.edges) - 1, chunk.ranks.min()
    typical = space if chunk.column_std is None else space.with_std(chunk.column_std[0])
    scale = largest_term(chunk.triangles[0], n)
    pivoted = needs_pivoting(typical, sizes, lams, np.minimum(sizes, rank), rank >= n, n, scale)
    if not pivoted.any():
        return _nested_cells(chunk, lams, space.size)

    # Past the number of points, a degree that is restated at all is quickest restated whole.
    pivoted[(sizes > n) & pivoted.any(axis=1)] = True
    columns = pivoted.any(axis=0)
    mean = np.zeros((batches, len(sizes), space.size, len(lams)))
    scatter = np.zeros((batches, *pivoted.shape))
    if not pivoted.all():
        top = int(sizes[~pivoted.all(axis=1)].max())
        mean[:, :, :top], scatter[:] = _nested_cells(chunk, lams, top)
    for row in np.flatnonzero(pivoted.any(axis=1)):
        fits = chunk.ridge_fits(sizes[row], lams[columns], setup.metric)
        mean[:, row][..., columns], scatter[:, row, columns] = batch_moments(fits, chunk.edges)
    return mean, scatter


def _nested_cells(
    chunk: Chunk, lams: Float[np.ndarray, " lams"], top: int
) -> tuple[Means, Scatters]:
    """One elimination over the first `top` terms."""
    setup, route, triangles, edges = chunk.setup, chunk.route, chunk.triangles, chunk.edges
    if top < setup.space.size:
        kept = [*range(top), -1]
        triangles = triangles[:, kept][:, :, kept]
    fits = _side_by_side(top, route)
    tiles = ceil_div(len(lams), fits)
    width = ceil_div(len(lams), tiles)
    if route.compiled:
        width = width if width < 3 else round_up(width, 4)
        longest = power_of_two(int(np.diff(edges).max()), least=32)
        batch_size = min(power_of_two(fits // width + 1, least=2) // 2, longest, len(triangles))
        edges = pad(edges, most_batches(len(triangles)) + 1)
    else:
        batch_size = ceil_div(chunk.used, ceil_div(chunk.used * width, fits))
    # A stage for each term is the fastest, but takes seconds longer to compile.
    stages = top if setup.source.count * top * len(lams) >= 200_000 else 1
    moments = route.run(
        nested_moments,
        triangles,
        None if chunk.column_std is None else chunk.column_std[:, :top],
        edges,
        setup.space.penalty_root[:top, :top] if lams.any() else np.zeros((top, top)),
        setup.metric[:top, :top],
        pad(lams, tiles * width).reshape(tiles, width),
        batch_size=batch_size,
        stages=stages if top <= _UNROLLED else 6,
    )
    mean, scatter = (a[: len(chunk.edges) - 1, ..., : len(lams)] for a in moments)
    rows = np.minimum(setup.sizes, top) - 1
    if not np.array_equal(rows, np.arange(top)):
        mean, scatter = mean[:, rows], scatter[:, rows]
    return mean, scatter


def descent_moments(chunk: Chunk, steps: Int[np.ndarray, " steps"]) -> tuple[Means, Scatters]:
    fits = (chunk.descent_fits(size, steps, chunk.setup.metric) for size in chunk.setup.sizes)
    means, scatters = zip(*(batch_moments(u, chunk.edges) for u in fits), strict=True)
    return np.stack(means, axis=1), np.stack(scatters, axis=1)


def _side_by_side(terms: int, route: Route) -> int:
    """Fits in one elimination. They fill a GPU, outweigh NumPy's calls, or fill a core's cache."""
    if route.on_gpu:
        return 2**20
    if not route.compiled:
        return max(128, 400_000 // terms**2)
    return min(256, max(64, 25_000 // terms**2))
