"""A chunk of data sets for a linear estimator: reduce each, and solve them in one elimination."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine import devices
from jaxpoly._engine.pivoting import largest_term, needs_pivoting, quicker_alone
from jaxpoly._engine.reduce import reduce, reduce_sets
from jaxpoly._engine.route import HASTY, Route
from jaxpoly._engine.shapes import pad, power_of_two, round_up
from jaxpoly._inputs import Sample
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.sources import DataSets
from jaxpoly.bases import Space
from jaxpoly.core.arrays import ceil_div
from jaxpoly.core.moments import Moments, nested_moments
from jaxpoly.core.nested import Sets, accumulate
from jaxpoly.core.scores import column_std

GPU_BATCHES = 64  # in a chunk; enough for one from each of a study's groups
_CPU_BATCHES = 32
_LONG = 2**15  # points; a data set this long is worth a call of its own, and too long to pad
_LANES = 128  # values of λ that a compiled elimination takes at once; they outweigh XLA's calls
_UNROLLED = 24  # terms up to which a compiled elimination has a stage for each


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
    return min(GPU_BATCHES if route.on_gpu else _CPU_BATCHES, max(1, capacity // 16))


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
    return Chunk(space, plan, n, sizes, Sets(R, noise_roots, std), data.weights, ranks, with_noise)


class Chunk(NamedTuple):
    """Reduced data sets. Those past the length of `weights` are padding."""

    space: Space
    plan: Plan
    n: int
    sizes: Int[np.ndarray, " degrees"]
    sets: Sets
    weights: Float[np.ndarray, " used"]
    ranks: Int[np.ndarray, " used"]
    with_noise: bool

    @property
    def used(self) -> int:
        return len(self.weights)

    @property
    def real(self) -> slice:
        return slice(self.used)

    def noise_roots(self) -> Float[np.ndarray, "used terms terms"]:
        triangles, roots, _ = self.sets.take(self.real)
        return triangles[:, :-1, :-1] if roots is None else roots

    def apart(self, axis: str, values: np.ndarray) -> Bool[np.ndarray, "degrees values"]:
        """The cells that cannot share one elimination."""
        if axis == "lam" and self.space.penalty is None:
            cells = self._needs_pivoting(self.sizes, values)
            cells[quicker_alone(self.space, self.sizes, len(values))] = True
            return cells
        return np.ones((len(self.sizes), len(values)), bool)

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

    def nested(self, lams: np.ndarray, top: int, metric: np.ndarray, edges: np.ndarray) -> Moments:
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
        moments = self.plan.route.using(HASTY).run(nested_moments, sets, *arrays, **static)
        return self.unpadded(moments, len(edges) - 1, len(lams))

    def layout(
        self, lams: np.ndarray, metric: np.ndarray, edges: np.ndarray, room: int
    ) -> tuple[tuple[np.ndarray, ...], dict[str, int]]:
        """What `nested_moments` takes after the data sets, of which there is `room` for so many."""
        route, top = self.plan.route, len(metric)
        fits, batch_size = side_by_side(top, self.plan), self.used
        widest = max(fits, _LANES) if route.compiled else ceil_div(fits, self.used)
        tiles = ceil_div(len(lams), widest)
        width = ceil_div(len(lams), tiles)
        if route.compiled:
            width = width if width < 3 else round_up(width, 4 if width < 32 else 8)
            longest = power_of_two(int(np.diff(edges).max()), least=32)
            batch_size = min(power_of_two(fits // width + 1, least=2) // 2, longest, room)
            edges, lams = pad(edges, most_batches(room, route) + 1), pad(lams, tiles * width)
        penalty = self.space.penalty_root[:top, :top] if lams.any() else np.zeros((top, top))
        stages = top if top <= _UNROLLED else 6
        static = {"width": width, "batch_size": batch_size, "stages": stages}
        arrays = pad(self.weights, room), edges, penalty, metric, lams
        return arrays, static | {"with_noise": self.with_noise}

    def unpadded(self, moments: Moments, batches: int, lams: int) -> Moments:
        """From what `nested_moments` returns to the cells of the grid."""
        mean, scatter, sums = (part[:batches, ..., :lams] for part in moments)
        if 2 * mean.size < moments.mean.size:
            mean = mean.copy()  # or each group's tally would keep the padding alive
        top = mean.shape[1]
        if self.with_noise:
            with np.errstate(all="ignore"):  # steps that will be solved apart may overflow
                sums = accumulate(sums)
        rows = np.minimum(self.sizes, top) - 1
        if np.array_equal(rows, np.arange(top)):
            return Moments(mean, scatter, sums)
        return Moments(mean[:, rows], scatter[:, rows], sums[:, :, rows])


def side_by_side(terms: int, plan: Plan) -> int:
    """Fits in one elimination. They fill a GPU, outweigh NumPy's calls, or fill a core's cache."""
    if plan.route.on_gpu:
        return max(1, devices.largest_array() // terms**2)
    if not plan.route.compiled:
        return max(128, plan.state // terms**2)
    return min(256, max(64, 25_000 // terms**2))
