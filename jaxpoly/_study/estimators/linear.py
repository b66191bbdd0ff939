"""Ridge regression, or plain descent stopped early, on a fixed basis: the case tuned hardest."""

import functools
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly import _inputs
from jaxpoly._engine.pivoting import quicker_alone
from jaxpoly._engine.problem import prepare
from jaxpoly._engine.reduce import reduce, reduction_work
from jaxpoly._engine.route import AT_ONCE, COMPILING, Route, choose_route
from jaxpoly._engine.shapes import CACHE, power_of_two, tiles
from jaxpoly._inputs import Sample
from jaxpoly._study.distributions import Columns, Function
from jaxpoly._study.estimators import chunk as chunks
from jaxpoly._study.estimators import on_gpu
from jaxpoly._study.estimators.apart import each_degree, moments_of
from jaxpoly._study.estimators.base import LEAST_STATE, Curves, Estimator, Plan
from jaxpoly._study.measure import Measure
from jaxpoly._study.sources import DataSets, Designed, Run, Source
from jaxpoly._study.tally import Tally
from jaxpoly.bases import Family, Space
from jaxpoly.bases.family import union
from jaxpoly.core.moments import Moments
from jaxpoly.core.nested import Noise

# Amounts of work, in operations on one number.
_COMPILING = 8 * COMPILING  # a study's kernels
_CALL = 2**24  # enough to outweigh the Python around a call
_PER_SET = 2**13  # whatever its size
_NOISE = 2  # how many times more it takes to average the noise out

_WIDEST = 128  # values of λ in a part, so that they stay in a core's cache
_LONGEST_BATCH = 1024  # data sets
_MEANS = 2**20  # numbers in one group's mean fits


def space_for(source: Source, family: Family, degree: int, least_lam: float) -> Space:
    # Terms that the data do not determine take their size from the whole domain.
    if source.fixed_x is not None or family.size(degree) > source.n:
        family = replace(family, span=union(source.span, family.domain))
    if source.fixed_x is None:
        return family.space(degree)
    sample = Sample(source.fixed_x, np.zeros(source.n))
    return prepare(sample, family, degree, least_lam).space.with_std(None)


def unpenalised_tails(
    source: Source, degrees: np.ndarray, sizes: np.ndarray, lams: np.ndarray, smooth: bool
) -> tuple[Bool[np.ndarray, "degrees lams"], Bool[np.ndarray, "degrees lams"]]:
    """With continuous inputs and λ = 0, rare data sets magnify the noise without bound.

    Any basis does so within one term of n. If it is `smooth`, in one input, all n points fall
    within a width h with probability hⁿ⁻¹, and the variance is then h⁻²⁽ᵗᵉʳᵐˢ⁻¹⁾.
    """
    inputs = getattr(source, "inputs", None)
    unpenalised = (lams == 0) & (inputs is not None and inputs.is_continuous())
    reach = (sizes - 1) / max(source.n - 1, 1) * (smooth and source.span.shape[1] == 1)
    infinite = (reach >= 1 / 2) | (np.abs(sizes - source.n) <= 1) & (degrees > 0)
    return infinite[:, None] & unpenalised, (reach >= 1 / 4)[:, None] & unpenalised


@dataclass(frozen=True, kw_only=True)
class Linear(Estimator):
    """Its axes are degree, and lam or step. u = metric · c, for working coefficients c."""

    family: Family
    space: Space
    metric: Float[np.ndarray, "terms terms"]
    level: Function | None  # of noise that is averaged out and varies with x

    @classmethod
    def of(
        cls, axes: dict, source: Source, measure: Measure, unit: float, **others: Any
    ) -> "Linear":
        R = reduce(others["space"], measure.points, unit)
        reach: Any = {"metric": R[:-1, :-1], "target": R[:-1, -1], "beyond": R[-1, -1] ** 2}
        return cls(axes=axes, source=source, measure=measure, unit=unit, **reach, **others)

    @property
    def averaged(self) -> bool:
        return isinstance(self.source, Designed)

    @property
    def _axis(self) -> str:
        return "lam" if "lam" in self.axes else "step"

    @functools.cached_property
    def sizes(self) -> Int[np.ndarray, " degrees"]:
        return self.family.sizes(self.axes["degree"])

    def widths(self, rows: int) -> Int[np.ndarray, " rows"]:
        return self.sizes

    def settings(self) -> dict[str, Any]:
        return self.space.settings()

    def heavy_tails(self) -> tuple[np.ndarray, np.ndarray]:
        if self._axis == "step":
            return super().heavy_tails()
        degrees, smooth = self.axes["degree"], self.family.smooth
        return unpenalised_tails(self.source, degrees, self.sizes, self.axes["lam"], smooth)

    def parts(self) -> list[Self]:
        values, width = self.axes[self._axis], min(_WIDEST, _MEANS // self.space.size**2)
        if len(values) <= width:
            return [self]
        return [self._with(**{self._axis: values[tile]}) for tile in tiles(len(values), width)]

    def _with(self, **axes: np.ndarray) -> Self:
        return replace(self, axes=self.axes | axes)

    def narrowed(self, cell: dict[str, Any]) -> Self:
        degree = _inputs.whole("degree", cell["degree"], most=self.space.degree)
        self.family.one_nest(
            np.unique([_inputs.degree(degree, self.family), self.space.degree]), "it"
        )
        value = _inputs.number(self._axis, cell[self._axis])
        return self._with(**{"degree": np.array([degree]), self._axis: np.array([value])})

    def plan(self, count: int, expected: int, chunk: int | None) -> Plan:
        n, terms, columns = self.source.n, self.space.size, self.shape[1]
        shared = self.sizes[~quicker_alone(self.space, self.sizes, columns)].max(initial=0)
        nested = min(int(shared), n + 1) if self._axis == "lam" else 0  # the rest is LAPACK's work
        solving = columns * nested**2 * (nested + 10) * (_NOISE if self.averaged else 1)
        shape = ("study", terms, columns, n, self._axis, self.averaged)
        route = choose_route(shape, count * (reduction_work(n, terms) + solving), _COMPILING)
        if route.on_gpu and not self._suits_gpu():
            route = AT_ONCE
        capacity = self._capacity(route)
        if route.on_gpu:
            capacity = min(capacity, power_of_two(expected))
        if chunk is not None:
            capacity = power_of_two(min(chunk, expected))
        # Threads share NumPy well only in long calls, but a short study would not repay the memory.
        state = min(max(count * columns * nested**2 // 16, LEAST_STATE), 4 * LEAST_STATE)
        return Plan(route, capacity, chunks.most_batches(capacity, route), state=state)

    def _capacity(self, route: Route) -> int:
        """Data sets in a chunk, unless the user says otherwise."""
        n, terms, columns = self.source.n, self.space.size, self.shape[1]
        longest_batch = min(power_of_two(2 * CACHE // n + 1), _LONGEST_BATCH)
        if route.on_gpu:
            return min(on_gpu.capacity(n, terms), chunks.GPU_BATCHES * longest_batch)
        call = 4 * _CALL if route.compiled else _CALL
        most = call // (terms**2 * (terms * columns + 2 * n) + _PER_SET)
        most = max(most, min(64, CACHE // 4 // terms**2))
        if terms > n and not route.compiled:  # a call for each degree, so make them count
            most = max(most, 4 * CACHE // (terms * (n + columns)))
        return min(power_of_two(most, least=16), longest_batch)

    def _suits_gpu(self) -> bool:
        """Whether one elimination serves the whole grid of a typical data set.

        Cells that go apart need a pivoted QR, which JAX sends back to the host, or an SVD of each
        data set. NumPy does those on every core.
        """
        plan = Plan(AT_ONCE, 1, 1)
        typical = self.prepare(self.source.plain().read(Run(0, 0, 0, count=1)), plan)
        if typical.inputs is None:  # each long data set is reduced on a route of its own
            return False
        chunk = self._chunk(typical, plan, self.averaged)
        return not chunk.apart(self._axis, self.axes[self._axis]).any()

    def prepare(self, sets: DataSets, plan: Plan, averaged: bool = True) -> chunks.Prepared:
        levels = self.level(sets.x) / self.unit if self.level and averaged else None
        return chunks.prepare(self.space, sets, levels, self.unit)

    def _chunk(self, prepared: chunks.Prepared, plan: Plan, averaged: bool) -> chunks.Chunk:
        return chunks.reduced(self.space, prepared, plan, self.sizes, averaged)

    def tallies(self, prepared: chunks.Prepared, edges: np.ndarray, plan: Plan) -> list[Tally]:
        if plan.route.on_gpu:
            return self._on_gpu(prepared, edges, plan)
        chunk, values = self._chunk(prepared, plan, self.averaged), self.axes[self._axis]
        moments = moments_of(chunk, self._axis, values, self.metric, edges)
        return self._tallies(prepared, edges, moments, chunk.ranks)

    def _on_gpu(self, prepared: chunks.Prepared, edges: np.ndarray, plan: Plan) -> list[Tally]:
        grid = self.sizes, self.axes["lam"], self.metric
        if solved := on_gpu.solve(self.space, prepared, edges, plan, *grid, self.averaged):
            return self._tallies(prepared, edges, *solved)
        return [self._on_host(prepared.take(slice(*pair))) for pair in pairwise(edges)]

    def _on_host(self, batch: chunks.Prepared) -> Tally:
        """A GPU's batch is too large for NumPy, which takes it in pieces."""
        plan = Plan(AT_ONCE, self._capacity(AT_ONCE), 1)

        def tally(piece: slice) -> Tally:
            edges = np.array([0, piece.stop - piece.start])
            return self.tallies(batch.take(piece), edges, plan)[0]

        return functools.reduce(Tally.merge, AT_ONCE.map(tally, tiles(len(batch.y), plan.capacity)))

    def _tallies(
        self, prepared: chunks.Prepared, edges: np.ndarray, moments: Moments, ranks: np.ndarray
    ) -> list[Tally]:
        means, scatters, sums = moments
        unpenalised = (self.axes[self._axis] == 0) & (self._axis == "lam")
        tallies = []
        for i, batch in enumerate(map(slice, edges[:-1], edges[1:])):
            weights = prepared.weights[batch]
            scores = dict(zip(Noise._fields, sums[i], strict=False))
            scores["deficient"] = (self.sizes > ranks[batch].min())[:, None] & unpenalised
            if self.averaged:  # the noise's own sum of squares, less what the fit follows
                n, levels = self.source.n, prepared.levels
                squares = n if levels is None else (levels[batch] ** 2).sum(1)
                scores["train_noise"] = ((weights * squares).sum() - scores.pop("followed")) / n
                scores["train"] = scores.pop("misfit") / n
                scores["noise"] = scores.pop("variance")
            tallies.append(Tally(weights.sum(), means[i], scatters[i], scores, {}))
        return tallies

    def curves(self, sets: DataSets, x: Columns, averaged: bool) -> Curves:
        count, values, terms = len(sets.y), self.axes[self._axis], self.space.terms(x)
        plan = Plan(AT_ONCE, count, count)
        chunk = self._chunk(self.prepare(sets, plan, averaged), plan, averaged)
        if averaged:  # only `profile` asks, for one cell
            smoother = next(each_degree(chunk, self._axis, chunk.sizes, values)).working()
            noise = smoother.noise_at(terms, chunk.noise_roots())
            return Curves(self.unit * smoother.coef() @ terms, noise)
        each = moments_of(chunk, self._axis, values, np.eye(len(terms)), np.arange(count + 1)).mean
        return Curves(self.unit * each.mT.reshape(count, -1, len(terms)) @ terms, 0.0)
