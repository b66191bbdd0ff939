"""Every degree × λ on one data set, scored every way."""

from __future__ import annotations

import copy
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _text
from jaxpoly._engine import scoring
from jaxpoly._engine.problem import Problem, distinct, prepare
from jaxpoly._fitting.fit import fit_problem
from jaxpoly._model.model import Model
from jaxpoly.core.bases import Basis

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

CRITERIA = {
    "loo": "leave-one-out error",
    "gcv": "generalised cross-validation",
    "kfold": "k-fold error",
    "validation": "validation error",
    "log_evidence": "log evidence",
    "train": "training error",
}


def sweep(
    x: ArrayLike,
    y: ArrayLike,
    degrees: _inputs.Grid | None = None,
    lams: _inputs.Grid | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    folds: int | ArrayLike | None = None,
    *,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    missing: str = "raise",
    beta: float | None = None,
    seed: _inputs.Seed = 0,
) -> Sweep:
    """Fit and score every degree × λ. Arguments shared with `fit` mean the same.

    Args:
        degrees: by default 0 … 10, or fewer if the data cannot carry them.
        lams: by default 0, and 1e-8 … 1e3 times the mean weight.
        validation: (x, y) to score on.
        folds: a number of folds, dealt at random from `seed`, or a fold label for each row.
        beta: the noise precision for `log_evidence`; by default the best in each cell.
    """
    sample = _inputs.sample(x, y, weights, sigma, missing)
    kind = _inputs.basis(basis, len(sample.x))
    degrees = _inputs.degrees(degrees, kind, len(sample.x), _highest_degree(sample, kind))
    if lams is None:
        typical = 1 if sample.weights is None else sample.weights.mean()
        lams = [0, *typical * np.logspace(-8, 3, 23)]
    lams = _inputs.axis("lams", lams, _inputs.number)
    _inputs.cells(degrees, lams, terms=kind.size(degrees.max(), len(sample.x)))
    if folds is not None:
        folds = _inputs.per_row("folds", folds, x, y, weights, sigma)
    labels = None if folds is None else _fold_labels(folds, sample, np.size(y), seed)
    if validation is not None:
        held = _inputs.validation(validation, sample, missing)
    if beta is not None or sample.absolute:
        beta = 1.0 if beta is None else _inputs.number("beta", beta, positive=True)

    problem = prepare(sample, kind, int(degrees.max()), lams.min(), penalize_intercept, domain)
    grid = scoring.grid_of(problem, problem.space.sizes(degrees), lams)
    fitted, weight = scoring.fitted(grid), problem.total_weight
    spare = 1 - fitted.dof / problem.n
    errors = {
        "train": fitted.error / weight,
        "loo": scoring.loo(grid) / weight,
        "gcv": fitted.error / weight / np.where(spare > 1e-9, spare, np.nan) ** 2,
    }
    if labels is not None:
        parts = [scoring.refitted(grid, labels == label) for label in np.unique(labels)]
        errors["kfold"] = np.sum(parts, axis=0) / weight
    if validation is not None:
        errors["validation"] = scoring.held_out(grid, problem.on(held).triangle) / len(held.y)
    others = {
        "dof": fitted.dof,
        "log_evidence": scoring.log_evidence(problem, fitted, beta),
        "rank_deficient": grid.deficient,
    }
    return Sweep(problem, degrees, lams, errors, others, copy.deepcopy(domain))


def _highest_degree(sample: _inputs.Sample, kind: Basis) -> int:
    inputs, n = sample.x.shape
    room = min(distinct(sample.x[0], 21), n - 1) if inputs == 1 else min(n // 2, 300)
    least = int(inputs > 1)
    return max((d for d in range(11) if kind.size(d, inputs) <= room), default=least) or least


def _fold_labels(
    folds: _inputs.Values, sample: _inputs.Sample, given: int, seed: _inputs.Seed
) -> Int[np.ndarray, " n"]:
    n = len(sample.y)
    if np.ndim(folds) == 0:
        if (count := _inputs.whole("folds", folds, least=2)) > n:
            raise ValueError(f"folds must be at most the number of points, {n}; got {count}")
        return np.random.default_rng(_inputs.seed(seed)).permutation(n) % count
    if np.shape(folds) != (given,):
        raise ValueError(
            f"folds must have one label for each of {given} rows, got {np.shape(folds)}"
        )
    labels = np.unique(
        np.asarray(folds)[... if sample.rows is None else sample.rows], return_inverse=True
    )[1]
    if not labels.any():
        raise ValueError("folds must hold at least two different labels")
    return labels


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep` returns."""

    _problem: Problem
    degrees: Int[np.ndarray, " degrees"]
    lams: Float[np.ndarray, " lams"]
    _errors: dict[str, np.ndarray]  # in the problem's unit, so that they compare at any scale
    _others: dict[str, np.ndarray]
    _domain: _inputs.Domain

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        unit = self._problem.unit
        with np.errstate(over="ignore"):
            return {name: e * unit * unit for name, e in self._errors.items()} | self._others

    @cached_property
    def scores(self) -> xr.Dataset:
        """Mean squared errors, `dof`, `log_evidence` and `rank_deficient`, over (degree, lam)."""
        import xarray as xr

        return xr.Dataset(
            {name: (("degree", "lam"), values) for name, values in self._scores.items()},
            coords={"degree": self.degrees, "lam": self.lams},
            attrs=self._problem.space.settings() | {"n": self._problem.n},
        )

    @property
    def _size(self) -> str:
        return f"{_text.counted(len(self.degrees), 'degree')} × {len(self.lams)} λ"

    def _criterion(self, by: str | None) -> str:
        if by is None:
            return "validation" if "validation" in self._errors else "loo"
        return _inputs.one_of("by", by, [name for name in CRITERIA if name in self._scores])

    def _best_cell(self, by: str) -> tuple[int, int] | None:
        if by == "log_evidence":
            cost = -self._others[by]
            cost = np.where(cost == -np.inf, -1e300, cost)  # an exact fit
        else:
            # Below this, errors are rounding, and the simplest exact fit should win.
            cost = np.log(np.maximum(self._errors[by], 1e-27))
        cost = np.where(self._others["rank_deficient"] | np.isnan(cost), np.inf, cost)
        if cost.min() == np.inf:
            return None
        rows, columns = np.nonzero(cost <= cost.min() + 1e-11)
        simplest = np.lexsort((self.lams[columns], self.degrees[rows]))[0]
        return int(rows[simplest]), int(columns[simplest])

    def _edge_note(self, cell: tuple[int, int]) -> str:
        return _text.edge_note(self.degrees, self.lams, cell, self._problem.space.free)

    def model(self, degree: int, lam: float = 0.0) -> Model:
        """The fit at one degree and λ, with the sweep's data and settings."""
        return self._model(degree, lam, ())

    def _model(self, degree: int, lam: float, notes: tuple[str, ...]) -> Model:
        sample, space = self._problem.sample, self._problem.space
        sample.borrowed.require_unchanged()
        degree, lam = _inputs.degree(degree, space.basis, len(sample.x)), _inputs.number("lam", lam)
        problem = prepare(sample, space.basis, degree, lam, not space.free, self._domain)
        return fit_problem(problem, lam, notes)

    def best(self, by: str | None = None) -> Model:
        """The model that criterion `by` prefers: by default validation if given, else loo.

        Warns if it lies on the edge of the grid.
        """
        by = self._criterion(by)
        if (cell := self._best_cell(by)) is None:
            raise ValueError(
                f"no cell has a defined {by} score: add points, a lower degree or a λ > 0"
            )
        note = f"Chosen by {CRITERIA[by]} from {self._size}."
        if by != "validation":
            note += " Errors are optimistic, since the same data chose the model."
        notes = [note]
        if edge := self._edge_note(cell):
            warnings.warn(edge, stacklevel=2)
            notes.append(edge)
        return self._model(self.degrees[cell[0]], self.lams[cell[1]], tuple(notes))

    def plot(self, ax: Axes | None = None, *, by: str | None = None) -> Axes:
        """A heat map of one criterion; or curves, if the grid has a single degree or λ."""
        from jaxpoly.plot.grids import plot_sweep

        by = self._criterion(by)
        return plot_sweep(self.scores, by, CRITERIA, self._best_cell(by), ax)

    @_text.printed
    def __repr__(self) -> str:
        by = self._criterion(None)
        cell = self._best_cell(by)
        lines = [
            f"{CRITERIA[by].capitalize()} of {self._size}, on {self._problem.n:,} points",
            _text.grid_table(self._scores[by], self.degrees, self.lams, cell),
        ]
        if cell:
            lines.append(f"* Best: degree {self.degrees[cell[0]]}, λ = {self.lams[cell[1]]:.3g}")
            lines.append(self._edge_note(cell))
        if count := self._others["rank_deficient"].sum():
            lines.append(f"{count} cells at λ = 0 are rank deficient, and are never chosen.")
        return "\n".join(filter(None, lines))
