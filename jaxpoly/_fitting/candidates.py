"""A solved degree × λ grid on one data set, from which a fit can be chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly import _inputs, _text
from jaxpoly._engine import scoring
from jaxpoly._engine.cells import Grid, grid_of
from jaxpoly._engine.problem import Problem, prepare
from jaxpoly._fitting.between import Between, between
from jaxpoly._fitting.one_cell import model_of
from jaxpoly._model.model import Model
from jaxpoly.bases import Family

Cell = tuple[int, int]  # the places of a degree and a λ

_SHRINKING = np.logspace(-8, 3, 23)  # the default λ, over the mean weight
_SMOOTHING = np.logspace(-18, 2, 61)  # over the total weight: from interpolation to a line
_HIGHEST = 10  # degree in a default grid
_MOST_TERMS = 300  # in a default grid of several inputs


@dataclass(frozen=True, eq=False)
class Candidates:
    family: Family
    degrees: Int[np.ndarray, " degrees"]
    lams: Float[np.ndarray, " lams"]
    nests: list[Int[np.ndarray, " rows"]]  # the degrees that each grid holds
    grids: list[Grid]
    between: Between
    room_above: bool  # the data could carry a degree higher than the grid's
    any_degree: bool  # the user left that axis out, so a choice need not lie on it
    any_lam: bool
    pins: int  # the last rows are not data, but points that the curve must pass through

    @property
    def problem(self) -> Problem:
        """For what all the degrees share: the rows, and the unit of y."""
        return self.grids[0].problem

    def restated(self, restate: Callable[[Problem], Problem]) -> "Candidates":
        """The same cells, solved for another form of the problem."""
        grids = [grid_of(restate(grid.problem), grid.sizes, grid.lams) for grid in self.grids]
        return replace(self, grids=grids)

    def on(self, sample: _inputs.Sample) -> "Candidates":
        return self.restated(lambda problem: problem.on(sample))

    def gather(self, score: Callable[[Grid], np.ndarray]) -> np.ndarray:
        """A score whose last axes are degree × λ, for the whole grid."""
        stacked = np.concatenate([score(grid) for grid in self.grids], axis=-2)
        return stacked[..., np.argsort(np.concatenate(self.nests)), :]

    @cached_property
    def training(self) -> scoring.Training:
        return scoring.Training(*self.gather(lambda grid: np.array(scoring.training(grid))))

    @cached_property
    def deficient(self) -> Bool[np.ndarray, "degrees lams"]:
        return self.gather(lambda grid: grid.deficient)

    @property
    def size(self) -> str:
        return f"{_text.counted(len(self.degrees), 'degree')} × {len(self.lams)} λ"

    def edge_note(self, cell: Cell) -> str:
        degrees = self.degrees
        if not self.room_above and len(degrees) > 1:
            degrees = np.append(degrees, degrees.max() + 1)
        return _text.edge_note(degrees, self.lams, cell, self.problem.space.free)

    def model(self, degree: int, lam: float, notes: tuple[str, ...] = ()) -> Model:
        sample = self.problem.sample
        sample.borrowed.require_unchanged()
        return model_of(prepare(sample, self.family, degree, lam), lam, self.family.span, notes)

    def chosen(self, cell: Cell, *notes: str) -> Model:
        """The model at a cell that some rule chose, with a warning if it lies on the edge."""
        if edge := self.edge_note(cell):
            _text.warn(edge)
            notes += (edge,)
        return self.model(int(self.degrees[cell[0]]), float(self.lams[cell[1]]), notes)


def candidates_for(
    sample: _inputs.Sample,
    family: Family,
    degrees: _inputs.Grid | None,
    lams: _inputs.Grid | None,
    pins: int = 0,
) -> Candidates:
    """Check the axes, filling in those that are None, and solve every cell."""
    by_default = degrees is None and family.default_degree is None
    highest = _highest_degree(sample, family) if by_default else _HIGHEST
    checked = _inputs.degrees(degrees, family, highest)
    any_lam = lams is None
    if lams is None:
        n = len(sample.y) - pins
        typical = 1 if sample.weights is None else sample.weights[:n].mean()
        lams = n * typical * _SMOOTHING if family.smooths else np.append(0, typical * _SHRINKING)
    values = _inputs.axis("lams", lams, _inputs.number)
    sizes, nests = family.sizes(checked), family.nests(checked)
    _inputs.cells(checked, values, terms=int(sizes.max()))

    grids = []
    for rows in nests:
        problem = prepare(sample, family, int(checked[rows].max()), values.min())
        grids.append(grid_of(problem, sizes[rows], values))
    room_above = highest == _HIGHEST and checked.max() != family.default_degree
    return Candidates(
        family,
        checked,
        values,
        nests,
        grids,
        between(sample),
        room_above,
        by_default,
        any_lam,
        pins,
    )


def _highest_degree(sample: _inputs.Sample, family: Family) -> int:
    """The highest that adds terms which the data can carry; at least 1 for several inputs."""
    inputs, n = sample.x.shape
    highest = int(inputs > 1)
    terms = family.distinct_terms(highest, sample.x) if inputs > 1 else 0
    for degree in range(highest + 1, _HIGHEST + 1):
        if family.size(degree) > _MOST_TERMS:
            break
        before, terms = terms, family.distinct_terms(degree, sample.x)
        # Terms in several inputs multiply fast, so past a quadratic they get half of the points.
        room = n - 1 if inputs == 1 or degree == 2 else n // 2
        if terms > room or terms == before or (inputs == 1 and terms < family.size(degree)):
            break
        highest = degree
    return highest
