"""A chunk of data sets for a linear estimator: reduce each, solve the grid, and take moments."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine import devices
from jaxpoly._engine.pivoting import largest_term, needs_pivoting
from jaxpoly._engine.reduce import reduce, reduce_sets
from jaxpoly._engine.route import Route
from jaxpoly._engine.shapes import pad, power_of_two, round_up
from jaxpoly._inputs import Sample
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.sources import DataSets
from jaxpoly.bases import Penalty, Space
from jaxpoly.core.arrays import ceil_div
from jaxpoly.core.moments import Moments, batch_moments, batch_sums, nested_moments
from jaxpoly.core.nested import Noise, Sets, accumulate
from jaxpoly.core.scores import column_std
from jaxpoly.core.smoother import Smoother, descent_smoother, pivoted_smoother, ridge_smoother
from jaxpoly.core.triangle import triangle

GPU_BATCHES = 64  # in a chunk; enough for one from each of a study's groups
_LONG = 2**15  # points; a data set this long is worth a call of its own, and too long to pad
_UNROLLED = 24  # terms up to which a compiled elimination has a stage for each
_WELL_CONDITIONED = 1e4  # past this, a degree on its own is pivoted


class Prepared(NamedTuple):
    x: Float[np.ndarray, "inputs sets n"]
    inputs: Float[np.ndarray, "kernel_inputs sets n"] | None  # None if the data sets are long
    y: Float[np.ndarray, "sets n"]  # in the study's unit, like the levels
    levels: Float[np.ndarray, "sets n"] | None  # of noise that varies with x
    weights: Float[np.ndarray, " sets"]

    def take(self, sets: np.ndarray | slice) -> "Prepared":
        inputs = None if self.inputs is None else self.inputs[:, sets]
        levels = None if self.levels is None else self.levels[sets]
        return Prepared(self.x[:, sets], inputs, self.y[sets], levels, self.weights[sets])


def prepare(space: Space, sets: DataSets, levels: np.ndarray | None, unit: float) -> Prepared:
    inputs = space.kernel_inputs(sets.x) if sets.y.shape[1] <= _LONG else None
    return Prepared(sets.x, inputs, sets.y / unit, levels, sets.weights)


def most_batches(capacity: int, route: Route) -> int:
    """Compiled, each takes room for its moments, so a large grid, with small chunks, gets few."""
    if not route.compiled:
        return capacity
    return min(GPU_BATCHES if route.on_gpu else 8, max(1, capacity // 16))


def reduced(
    space: Space, data: Prepared, plan: Plan, sizes: np.ndarray, with_noise: bool
) -> "Chunk":
    route, (count, n) = plan.route, data.y.shape
    room = plan.capacity if route.compiled else count

    def triangles(roots: np.ndarray | None) -> np.ndarray:
        if data.inputs is not None:
            return reduce_sets(route, space, data.inputs, data.y, roots, room)
        weights = [None] * count if roots is None else roots**2
        samples = map(Sample, data.x.swapaxes(0, 1), data.y, weights)
        return pad(np.array([reduce(space, sample, 1.0) for sample in samples]), room)

    R, std = triangles(None), None
    noise_roots = None if data.levels is None else triangles(data.levels)[:, :-1, :-1]
    if space.standardized:
        std = column_std(R.transpose(1, 2, 0), space.from_own[..., None], n).T
    ranks = space.rank(data.x, R[:count, :-1, :-1])
    return Chunk(space, route, n, sizes, Sets(R, noise_roots, std), data.weights, ranks, with_noise)


class Chunk(NamedTuple):
    """Reduced data sets. Those past the length of `weights` are padding."""

    space: Space
    route: Route
    n: int
    sizes: Int[np.ndarray, " degrees"]
    sets: Sets
    weights: Float[np.ndarray, " used"]
    ranks: Int[np.ndarray, " used"]
    with_noise: bool

    @property
    def used(self) -> int:
        return len(self.weights)

    def noise_roots(self) -> Float[np.ndarray, "used terms terms"]:
        triangles, roots, _ = self.sets.take(slice(self.used))
        return triangles[:, :-1, :-1] if roots is None else roots

    def apart(self, axis: str, values: np.ndarray) -> Bool[np.ndarray, "degrees values"]:
        """The cells that cannot share one elimination."""
        if axis == "lam" and self.space.penalty is None:
            return self._needs_pivoting(self.sizes, values)
        return np.ones((len(self.sizes), len(values)), bool)

    def moments(
        self, axis: str, values: np.ndarray, metric: np.ndarray, edges: np.ndarray
    ) -> Moments:
        """All the cells that can share one elimination do; the rest go a degree at a time."""
        apart = self.apart(axis, values)
        if not apart.any():
            return self._nested(values, self.space.size, metric, edges)

        batches, scores = len(edges) - 1, len(Noise._fields) * self.with_noise
        done = Moments(
            np.zeros((batches, len(self.sizes), self.space.size, len(values))),
            np.zeros((batches, *apart.shape)),
            np.zeros((batches, scores, *apart.shape)),
        )
        if not apart.all():
            top = int(self.sizes[~apart.all(axis=1)].max())
            done.mean[:, :, :top], done.scatter[:], done.sums[:] = self._nested(
                values, top, metric, edges
            )
        columns, (triangles, roots, _) = apart.any(axis=0), self.sets.take(slice(self.used))
        for row in np.flatnonzero(apart.any(axis=1)):
            smoother = self.smoother(axis, self.sizes[row], values[columns])
            flat = smoother.coef().reshape(-1, len(metric)) @ metric.T
            fits = flat.T.reshape(len(metric), self.used, -1)
            mean, scatter = batch_moments(fits, self.weights, edges)
            done.mean[:, row][..., columns], done.scatter[:, row, columns] = mean, scatter
            if self.with_noise:
                noise = np.array(smoother.noise(metric, triangles[:, : self.n], roots))
                done.sums[:, :, row][..., columns] = batch_sums(noise, self.weights, edges)
        return done

    def _needs_pivoting(
        self, sizes: np.ndarray, lams: np.ndarray
    ) -> Bool[np.ndarray, "degrees lams"]:
        space, std, rank, n = self.space, self.sets.column_std, self.ranks.min(), self.n
        typical = space if std is None else space.with_std(std[0])
        consistent = rank >= n and not self.with_noise  # noise uses the factor twice
        scale = largest_term(self.sets.triangles[0], n)
        cells = needs_pivoting(typical, sizes, lams, np.minimum(sizes, rank), consistent, n, scale)
        # Past the number of points, a degree that is solved on its own at all is quickest so whole.
        cells[(sizes > n) & cells.any(axis=1)] = True
        return cells

    def _from_own(self, sets: np.ndarray | slice) -> Float[np.ndarray, "#sets terms terms"]:
        std = self.sets.column_std
        return self.space.from_own[None] if std is None else self.space.from_own / std[sets, None]

    def smoother(self, axis: str, size: int, values: np.ndarray) -> Smoother:
        """The fits of one degree, in the working basis."""
        if self.space.penalty is not None:
            return self._penalised(self.space.penalty(size), values)
        every = np.arange(self.used)
        if axis == "lam" and self.ranks.min() >= size:
            return self._pivoted(every, size, values)
        R, from_own = self.sets.triangles[: self.used, : min(size, self.n)], self._from_own(every)
        B, z = R[..., :size] @ from_own[:, :size, :size], R[..., -1]
        if axis == "step":
            return descent_smoother(B, z, values.astype(float)).mapped(from_own[..., :size])
        ranks = np.minimum(self.ranks, size)
        with np.errstate(all="ignore"):
            quick, condition = ridge_smoother(B, z, values, ranks, self.space.free)
        quick = quick.mapped(from_own[..., :size])
        poor = np.flatnonzero(~(condition < _WELL_CONDITIONED))
        if not len(poor):
            return quick
        if 2 * len(poor) > self.used:
            return self._pivoted(every, size, values)
        return _mend(quick, poor, self._pivoted(poor, size, values))

    def _penalised(self, penalty: Penalty, lams: np.ndarray) -> Smoother:
        """Under a basis's own penalty, in the variables that make it the plain one."""
        rows = self.sets.triangles[: self.used].copy()
        rows[..., :-1] = rows[..., :-1] @ penalty.from_plain
        R = triangle(rows)[:, :-1]
        with np.errstate(all="ignore"):
            fits, _ = ridge_smoother(R[..., :-1], R[..., -1], lams, self.ranks, penalty.free)
        return fits.mapped(penalty.from_plain[None])

    def _pivoted(self, chosen: np.ndarray, size: int, lams: np.ndarray) -> Smoother:
        route, sets = self.route, pad(chosen, self.route.room(len(chosen)))
        triangles, from_own = self.sets.triangles[sets, : self.n], self._from_own(sets)
        if not route.compiled:  # one program serves every degree, but NumPy can skip the rest
            triangles, from_own = triangles[:, :size, [*range(size), -1]], from_own[:, :size, :size]
        whole = route.run(
            pivoted_smoother,
            triangles,
            from_own,
            size,
            self.ranks[sets],
            pad(lams, route.room(len(lams))),
            free=self.space.free,
            together=route.together,
            batch_size=_side_by_side(min(size, self.n), route) if route.together else 64,
            with_noise=self.with_noise,
        )
        directions, weights, signal = (part[: len(chosen), : len(lams)] for part in whole)
        higher = [(0, 0), (0, 0), (0, self.space.size - directions.shape[2]), (0, 0)]
        return Smoother(
            directions if route.compiled else np.pad(directions, higher), weights, signal
        )

    def _nested(self, lams: np.ndarray, top: int, metric: np.ndarray, edges: np.ndarray) -> Moments:
        """One elimination over the first `top` terms."""
        triangles, roots, std = self.sets
        if top < self.space.size:
            beyond = np.linalg.norm(triangles[:, top:, -1], axis=1)
            triangles = triangles[:, : top + 1, [*range(top), -1]]
            triangles[:, -1, -1] = beyond
            roots = None if roots is None else roots[:, :top, :top]
            std = None if std is None else std[:, :top]
        arrays, static = self.layout(lams, metric[:top, :top], edges, len(triangles))
        sets = Sets(triangles, roots, std)
        moments = self.route.in_haste().run(nested_moments, sets, *arrays, **static)
        return self.unpadded(moments, len(edges) - 1, len(lams))

    def layout(
        self, lams: np.ndarray, metric: np.ndarray, edges: np.ndarray, room: int
    ) -> tuple[tuple[np.ndarray, ...], dict[str, int]]:
        """What `nested_moments` takes after the data sets, of which there is `room` for so many."""
        route, top = self.route, len(metric)
        fits = _side_by_side(top, route)
        tiles = ceil_div(len(lams), fits)
        width = ceil_div(len(lams), tiles)
        if route.compiled:
            width = width if width < 3 else round_up(width, 4)
            longest = power_of_two(int(np.diff(edges).max()), least=32)
            batch_size = min(power_of_two(fits // width + 1, least=2) // 2, longest, room)
            edges = pad(edges, most_batches(room, route) + 1)
        else:
            batch_size = ceil_div(self.used, ceil_div(self.used * width, fits))
        penalty = self.space.penalty_root[:top, :top] if lams.any() else np.zeros((top, top))
        tiled = pad(lams, tiles * width).reshape(tiles, width)
        stages = top if top <= _UNROLLED else 6
        static = {"batch_size": batch_size, "stages": stages, "with_noise": self.with_noise}
        return (pad(self.weights, room), edges, penalty, metric, tiled), static

    def unpadded(self, moments: Moments, batches: int, lams: int) -> Moments:
        """From what `nested_moments` returns to the cells of the grid."""
        mean, scatter, sums = (part[:batches, ..., :lams] for part in moments)
        top = mean.shape[1]
        if self.with_noise:
            with np.errstate(all="ignore"):  # steps that will be solved apart may overflow
                sums = accumulate(sums)
        rows = np.minimum(self.sizes, top) - 1
        if np.array_equal(rows, np.arange(top)):
            return Moments(mean, scatter, sums)
        return Moments(mean[:, rows], scatter[:, rows], sums[:, :, rows])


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


def _side_by_side(terms: int, route: Route) -> int:
    """Fits in one elimination. They fill a GPU, outweigh NumPy's calls, or fill a core's cache."""
    if route.on_gpu:
        return max(1, devices.largest_array() // terms**2)
    if not route.compiled:
        return max(128, 400_000 // terms**2)
    return min(256, max(64, 25_000 // terms**2))
