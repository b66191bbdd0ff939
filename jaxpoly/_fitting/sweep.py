"""Every degree × λ on one data set, scored every way."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs, _progress, _text
from jaxpoly._engine import scoring
from jaxpoly._engine.cells import Grid
from jaxpoly._engine.leave_one_out import leave_one_out
from jaxpoly._fitting import automatic, search
from jaxpoly._fitting.candidates import Candidates, Cell, candidates_for
from jaxpoly._inputs import Values
from jaxpoly._model.model import Model
from jaxpoly.bases import Basis
from jaxpoly.core.scores import per_freedom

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


@_progress.reported
def sweep(
    x: Values,
    y: Values,
    degrees: _inputs.Grid | None = None,
    lams: _inputs.Grid | None = None,
    validation: tuple[Values, Values] | None = None,
    folds: int | Values = None,
    *,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    weights: Values = None,
    sigma: Values = None,
    missing: str = "raise",
    penalty: _inputs.PenaltyLike = None,
    beta: float | None = None,
    seed: _inputs.Seed = 0,
) -> Sweep:
    """Fit every degree × λ, and score each, by leave-one-out error Σ (eᵢ / (1 − hᵢ))² / N and more.

    Args:
        x, y, basis, penalize_intercept, domain, weights, sigma, missing, penalty: as in `fit`.
        degrees: by default 0 … 10, or fewer if the data cannot carry them.
        lams: by default 0, and 1e-8 … 1e3 times the mean weight; for a `Spline`, from
            interpolation to a line.
        validation: (x, y) to score on.
        folds: a number of folds, dealt at random from `seed`, or a fold label for each row.
        beta: the noise precision for `log_evidence`; by default the best in each cell.
        seed: a whole number or a JAX key.

    Returns:
        A `Sweep`, with the `scores` of every cell and the `best` model.

    >>> grid = sweep(range(8), [0.1, 0.9, 4.1, 9.0, 15.9, 25.1, 36.0, 48.9], range(4), [0, 1])
    >>> grid.scores.loo.shape, grid.best().degree
    ((4, 2), 2)
    """
    sample = _inputs.sample(x, y, weights, sigma, missing)
    family = _inputs.family(sample, basis, penalize_intercept, domain, penalty)
    if folds is not None:
        folds = _inputs.per_row("folds", folds, x, y, weights, sigma)
        labels = _fold_labels(folds, sample, np.size(y), seed)
    if validation is not None:
        held = _inputs.validation(validation, sample, missing)
    if beta is not None or sample.absolute:
        beta = 1.0 if beta is None else _inputs.number("beta", beta, positive=True)

    def fold_errors(grid: Grid) -> scoring.Cells:
        each = (labels == label for label in _progress.track(np.unique(labels), "folds"))
        return np.sum([scoring.refitted(grid.problem, grid.sizes, grid.lams, h) for h in each], 0)

    def held_errors(grid: Grid) -> scoring.Cells:
        return scoring.held_out(grid, grid.problem.on(held).triangle)

    candidates = candidates_for(sample, family, degrees, lams)
    problem, training = candidates.problem, candidates.training
    weight, n = problem.total_weight, problem.n
    errors = {
        "train": training.error / weight,
        "loo": candidates.gather(leave_one_out) / weight,
        "gcv": training.error / weight * (n * per_freedom(n - training.dof)) ** 2,
    }
    if folds is not None:
        errors["kfold"] = candidates.gather(fold_errors) / weight
    if validation is not None:
        errors["validation"] = candidates.gather(held_errors) / len(held.y)
    others = {
        "dof": training.dof,
        "log_evidence": scoring.log_evidence(problem, training, beta),
        "rank_deficient": candidates.deficient,
    }
    return Sweep(candidates, errors, others)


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
    used = np.asarray(folds) if sample.rows is None else np.asarray(folds)[sample.rows]
    _, labels = np.unique(used, return_inverse=True)
    if not labels.any():
        raise ValueError("folds must hold at least two different labels")
    return labels


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep` returns."""

    _candidates: Candidates
    _errors: dict[str, np.ndarray]  # in the problem's unit, so that they compare at any scale
    _others: dict[str, np.ndarray]

    @property
    def degrees(self) -> Int[np.ndarray, " degrees"]:
        return self._candidates.degrees

    @property
    def lams(self) -> Float[np.ndarray, " lams"]:
        return self._candidates.lams

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        unit = self._candidates.problem.unit
        with np.errstate(over="ignore"):
            return {name: e * unit * unit for name, e in self._errors.items()} | self._others

    @cached_property
    def scores(self) -> xr.Dataset:
        """Mean squared errors, `dof`, `log_evidence` and `rank_deficient`, over (degree, lam)."""
        import xarray as xr

        return xr.Dataset(
            {name: (("degree", "lam"), values) for name, values in self._scores.items()},
            coords={"degree": self.degrees, "lam": self.lams},
            attrs=self._candidates.problem.space.settings() | {"n": self._candidates.problem.n},
        )

    def _criterion(self, by: str | None) -> str:
        if by is None:
            return "validation" if "validation" in self._errors else "auto"
        return _inputs.one_of("by", by, ["auto", *(c for c in CRITERIA if c in self._scores)])

    def _best_cell(self, by: str) -> Cell | None:
        if by == "auto":
            return automatic.choose(self._candidates)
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

    def model(self, degree: int, lam: float = 0.0) -> Model:
        """The fit at any one cell, with the sweep's data and settings.

        Args:
            degree, lam: the cell, which need not be in the grid.

        Returns:
            The `Model` that `fit` would give.
        """
        degree = _inputs.degree(degree, self._candidates.family)
        return self._candidates.model(degree, _inputs.number("lam", lam))

    @_progress.reported
    def best(self, by: str | None = None) -> Model:
        """Choose a model, with a warning if it lies on the edge of the grid.

        Args:
            by: "auto" for the simplest adequate fit, as `fit(x, y)` chooses it, which on
                the default grid may be a spline; or the name of a score,
                such as "loo", for its best cell. By default "validation" if there is one,
                and otherwise "auto".

        Returns:
            The `Model`, whose notes say how it was chosen.
        """
        by = self._criterion(by)
        if by == "auto":
            candidates = self._candidates
            return search.best(candidates, candidates.problem.sample, _inputs.Method())
        if (cell := self._best_cell(by)) is None:
            raise ValueError(
                f"no cell has a defined {by} score: add points, a lower degree or a λ > 0"
            )
        note = f"Chosen by {CRITERIA[by]} from {self._candidates.size}."
        if by != "validation":
            note += " Errors are optimistic, since the same data chose the model."
        return self._candidates.chosen(cell, note)

    def plot(self, ax: Axes | None = None, *, by: str | None = None) -> Axes:
        """Draw a heat map of one score; or curves, if the grid has a single degree or λ.

        Args:
            ax: where to draw; by default a new figure.
            by: as in `best`, whose cell is starred. For "auto", leave-one-out error is shown.

        Returns:
            The axes.
        """
        from jaxpoly.plot.grids import plot_sweep

        by = self._criterion(by)
        return plot_sweep(self.scores, _shown(by), CRITERIA, self._best_cell(by), ax)

    @_text.printed
    def __repr__(self) -> str:
        by, candidates = self._criterion(None), self._candidates
        cell, title = self._best_cell(by), CRITERIA[_shown(by)].capitalize()
        lines = [
            f"{title} of {candidates.size}, on {candidates.problem.n:,} points",
            _text.grid_table(self._scores[_shown(by)], self.degrees, self.lams, cell),
        ]
        if cell:
            word = "The simplest adequate fit" if by == "auto" else "Best"
            lines.append(f"* {word}: degree {self.degrees[cell[0]]}, λ = {self.lams[cell[1]]:.3g}")
            lines.append(candidates.edge_note(cell))
            if by == "auto" and automatic.decide(candidates).family is not candidates.family:
                lines[-1] = "A smoothing spline follows the data better, and best() returns that."
        if count := self._others["rank_deficient"].sum():
            lines.append(f"{count} cells at λ = 0 are rank deficient, and are never chosen.")
        return "\n".join(filter(None, lines))


def _shown(by: str) -> str:
    return "loo" if by == "auto" else by
