"""Estimators that are known only by their predictions. u is those at the test points, weighted."""

import abc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._engine.route import Route
from jaxpoly._engine.shapes import CACHE, power_of_two
from jaxpoly._study.distributions import Columns
from jaxpoly._study.estimators.base import Curves, Estimator, Plan
from jaxpoly._study.measure import Measure
from jaxpoly._study.sources import DataSets, Designed, Source
from jaxpoly._study.tally import Failures, Tally

MOST_PREDICTIONS = 2**20  # cells × test points, which each group keeps a mean of
_RESEEDED = 4  # one data set in this many is fitted again with another seed
_OTHER_SEED = 2**31  # added to a data set's number, for that


class Predictions(NamedTuple):
    values: Float[np.ndarray, "sets cells points+n"]  # at the test points, then at the set's own
    errors: dict[tuple[int, int], str]  # by (set, cell), where the estimator gave no values


class Job(NamedTuple):
    """Fits to make."""

    x: Float[np.ndarray, "inputs sets n"]
    y: Float[np.ndarray, "sets n"]
    seeds: Int[np.ndarray, " sets"]  # with the study's, these fix any randomness of each fit
    test: Float[np.ndarray, "inputs points"]

    @property
    def points(self) -> Float[np.ndarray, "inputs sets points+n"]:
        shared = np.broadcast_to(self.test[:, None], (*self.x.shape[:2], self.test.shape[1]))
        return np.concatenate([shared, self.x], axis=2)


class Started(NamedTuple):
    sets: DataSets
    reseeded: Int[np.ndarray, " some"]  # the sets whose second fits come after all the first
    levels: Float[np.ndarray, "sets n"] | None  # of the noise, if the sets come in pairs
    finish: Callable[[], Predictions]


def as_rows(x: Float[np.ndarray, "inputs *sets n"], flat: bool) -> np.ndarray:
    """Each set's points in the shape that users' functions take: (N,) or (N, d)."""
    return (x[0] if flat else np.moveaxis(x, 0, -1)).astype(float)


@dataclass(frozen=True, kw_only=True)
class Pointwise(Estimator):
    @classmethod
    def of(cls, axes: dict, source: Source, measure: Measure, unit: float, **others: Any) -> Self:
        target = np.sqrt(measure.weights) * measure.points.y / unit
        made = cls(axes=axes, source=source, measure=measure, unit=unit, target=target, **others)
        if made.cells * len(target) > MOST_PREDICTIONS:
            raise ValueError(
                f"{made.cells:,} cells × {len(target):,} test points is past the limit of "
                f"{MOST_PREDICTIONS:,} predictions; use a smaller grid or fewer test points"
            )
        return made

    @abc.abstractmethod
    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        """Call the user's code, and return whatever remains to be done, in any thread."""

    def cell_settings(self) -> list[dict[str, Any]]:
        values = [axis.tolist() for axis in self.axes.values()]
        return [
            {name: axis[i] for name, axis, i in zip(self.axes, values, cell, strict=True)}
            for cell in np.ndindex(self.shape)
        ]

    def narrowed(self, cell: dict[str, Any]) -> Self:
        axes = {}
        for name, values in self.axes.items():
            places = [
                i
                for i, value in enumerate(values.tolist())
                if str(value) == str(cell[name]) or value == cell[name]
            ]
            if not places:
                raise ValueError(f"{name} must be one of {values.tolist()}, got {cell[name]!r}")
            axes[name] = values[places[:1]]
        return replace(self, axes=axes)

    def whole_seed(self, number: int) -> int:
        """The seed of one fit, for an estimator that takes no JAX key."""
        return int(np.random.SeedSequence([self.source.seed, number]).generate_state(1)[0])

    def route(self, count: int) -> Route:
        return Route(compiled=self.needs_jax)

    def plan(self, count: int, expected: int, chunk: int | None) -> Plan:
        per_set = self.cells * (len(self.target) + self.source.n)
        capacity = power_of_two(chunk or min(4 * CACHE // per_set, 128), least=2)
        return Plan(self.route(count), capacity, capacity)

    @cached_property
    def random(self) -> bool:
        """Whether another seed changes a fit."""
        x, y, *_ = self.source.first_plain(1)
        job = Job(x[:, [0, 0]], y[[0, 0]], np.array([0, _OTHER_SEED]), self.measure.points.x)
        first, second = self.start(job, self.plan(0, 0, None))().values
        return not np.allclose(first, second, rtol=1e-12, atol=0, equal_nan=True)

    def prepare(self, sets: DataSets, plan: Plan) -> Started:
        # Any eight places in a row are a fair sample of the inputs, even of Sobol's.
        (again,) = np.nonzero((sets.places // 8 % _RESEEDED == 0) & self.random)
        levels, other_seeds = None, sets.numbers[again] + _OTHER_SEED
        if isinstance(self.source, Designed):  # the two sets on one x swap their seeds
            pairs = again[sets.places[again] % 2 == 1, None] + np.array([-1, 0])
            again, other_seeds = pairs.ravel(), sets.numbers[pairs[:, ::-1].ravel()]
            levels = self.source.level(sets.x)
        order = np.append(np.arange(len(sets.y)), again)
        seeds = np.append(sets.numbers, other_seeds)
        job = Job(sets.x[:, order], sets.y[order], seeds, self.measure.points.x)
        return Started(sets, again, levels, self.start(job, plan))

    def tallies(self, started: Started, edges: np.ndarray, plan: Plan) -> list[Tally]:
        (sets, again, levels, finish), points = started, len(self.target)
        values, errors = finish()
        u = values[..., :points] * (np.sqrt(self.measure.weights) / self.unit)
        own = values[: len(sets.y), :, points:]
        scores = {"train": (((own - sets.y[:, None]) / self.unit) ** 2).mean(axis=2)}
        if self.random:
            scores["seed"], scores["reseeded"] = np.zeros((2, len(sets.y), self.cells))
            scores["seed"][again] = _squares(u[again] - u[len(sets.y) :]) / 2
            scores["reseeded"][again] = 1
        if levels is not None:
            scores |= self._from_pairs(u, own, sets, levels)
        if levels is not None and self.random:
            # What another draw of the noise changes under both seeds owes nothing to the seed.
            first, second, swapped = again[::2], again[1::2], u[len(sets.y) :]
            changes = u[second] - swapped[::2], swapped[1::2] - u[first]
            scores["noise_alone"] = np.zeros((len(sets.y), self.cells))
            scores["noise_alone"][second] = np.einsum("scp,scp->sc", *changes)

        tallies = []
        for batch in map(slice, edges[:-1], edges[1:]):
            weights = sets.weights[batch]
            mean = np.tensordot(weights / weights.sum(), u[batch], 1)
            scatter = weights @ _squares(u[batch] - mean)
            sums = {name: (weights @ each[batch])[:, None] for name, each in scores.items()}
            failures = _failures(values, errors, batch, sets.numbers, scatter + sums["train"][:, 0])
            tallies.append(Tally(weights.sum(), mean[..., None], scatter[:, None], sums, failures))
        return tallies

    def _from_pairs(
        self, u: np.ndarray, own: np.ndarray, sets: DataSets, levels: np.ndarray
    ) -> dict[str, Float[np.ndarray, "sets cells"]]:
        """Two fits on one x differ by twice the variance there. The second set counts for both.

        The degrees of freedom are Σ Cov(fitᵢ, yᵢ) / σᵢ², which for a linear fit is the hat's trace.
        """
        (second,) = np.nonzero(sets.places % 2)
        at_one_x, dof, paired = np.zeros((3, len(sets.y), self.cells))
        paired[second] = 2
        at_one_x[second] = _squares(u[second] - u[second - 1])
        with np.errstate(divide="ignore"):
            change = (sets.y[second] - sets.y[second - 1]) / levels[second] / levels[second]
        dof[second] = np.einsum("scn,sn->sc", own[second] - own[second - 1], change)
        return {"at_one_x": at_one_x, "dof": dof, "paired": paired}

    def curves(self, sets: DataSets, x: Columns, averaged: bool) -> Curves:
        job = Job(sets.x, sets.y, sets.numbers, x)
        values = self.start(job, self.plan(len(sets.y), 0, None))().values
        return Curves(values[..., : x.shape[1]], 0.0)


def _squares(vectors: Float[np.ndarray, "sets cells points"]) -> Float[np.ndarray, "sets cells"]:
    return np.einsum("scp,scp->sc", vectors, vectors)


def _failures(
    values: np.ndarray, errors: dict, batch: slice, numbers: np.ndarray, totals: np.ndarray
) -> Failures:
    """The first failure in each cell whose total shows that it had one."""
    failures = {}
    for cell in np.flatnonzero(~np.isfinite(totals)).tolist():
        i = batch.start + int(np.argmin(np.isfinite(values[batch, cell]).all(axis=1)))
        gave = "NaN" if np.isnan(values[i, cell]).any() else "values that overflow"
        failures[cell] = int(numbers[i]), errors.get((i, cell), f"returned {gave}")
    return failures


def raised(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"raised {type(error).__name__}: {first_line}"
