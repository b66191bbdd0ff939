"""A finished race: its scores, summary and plot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _text
from jaxpoly._engine.cells import squared_errors
from jaxpoly._engine.problem import Problem
from jaxpoly._race.cells import Cells

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def score_paths(
    problem: Problem,
    R: np.ndarray,
    held_R: np.ndarray | None,
    cells: Cells,
    curvatures: np.ndarray,
    paths: Float[np.ndarray, "optimizers rates degrees lams marks terms"],
    firsts: np.ndarray,
    coords: dict[str, Any],
) -> xr.Dataset:
    import xarray as xr

    penalty, optimum = (a.reshape(*paths.shape[2:4], 1, -1) for a in (cells.penalty, cells.optimum))
    along, cell, grid = tuple(coords), tuple(coords)[:4], ("degree", "lam")
    with np.errstate(all="ignore"):  # diverged cells overflow
        error, miss = squared_errors(R, paths), paths - optimum
        loss = 0.5 * (error + (penalty * paths**2).sum(axis=-1))
        # The loss is quadratic, so its excess over the least is a sum of squares.
        gap = 0.5 * (((miss @ R[:, :-1].T) ** 2).sum(axis=-1) + (penalty * miss**2).sum(axis=-1))
        worst_start = np.maximum(gap[..., 0], 0.5 * (R[:, -1] ** 2).sum())
        diverged = ~(gap[..., -1] <= 4 * worst_start)
        firsts = firsts.reshape(diverged.shape)
        scores = {
            "loss": (along, loss),
            "gap": (along, gap),
            "train": (along, error / problem.n),
            "steps_to_tolerance": (cell, np.where(np.isfinite(firsts), firsts, np.nan)),
            "diverged": (cell, diverged),
            "stable_step": (grid, 2 / curvatures[..., 0]),
            "condition": (grid, curvatures[..., 0] / curvatures[..., 1]),
            "theta": ((*cell, "term"), paths[..., -1, :]),
            "optimum": ((*grid, "term"), optimum[:, :, 0]),
        }
        if held_R is not None:
            scores["validation"] = (along, squared_errors(held_R, paths))
    return xr.Dataset(scores, coords)


@dataclass(frozen=True, eq=False, repr=False)
class Race:
    """What `compare_optimizers` returns."""

    scores: xr.Dataset
    _problem: Problem

    def predict(self, x: ArrayLike) -> xr.DataArray:
        """Every cell's final fit at x."""
        import xarray as xr

        sample, space = self._problem.sample, self._problem.space
        points = _inputs.points(x, sample.names, sample.named, sample.origin).x
        terms = _inputs.with_gaps(space.terms(points), points)
        design = xr.DataArray(space.members.T @ terms, dims=("term", "point"))
        return xr.dot(self.scores.theta, design, dim="term")

    def plot(self, ax: Axes | None = None, *, score: str = "gap", **cell: float) -> Axes:
        """A score against step, at `degree=` and `lam=` (by default the last of each)."""
        from jaxpoly.plot.curves import plot_race

        _inputs.one_of("score", score, [k for k, v in self.scores.items() if "step" in v.dims])
        last = {name: self.scores[name].values[-1] for name in ("degree", "lam")}
        return plot_race(self.scores.sel(last | cell), score, ax)

    @_text.printed
    def __repr__(self) -> str:
        scores = self.scores
        rows = [("optimizer", "arrived", "median steps", "worst final gap", "diverged")]
        for name in scores.optimizer.values:
            own = scores.sel(optimizer=name)
            steps, diverged = own.steps_to_tolerance.values, own.diverged.values
            arrived, gaps = steps[np.isfinite(steps)], own.gap.values[..., -1][~diverged]
            median = f"{np.median(arrived):.0f}" if len(arrived) else "-"
            worst = f"{gaps.max():.2g}" if len(gaps) else "-"
            rows.append(
                (str(name), f"{len(arrived)} of {steps.size}", median, worst, str(diverged.sum()))
            )
        lines = [
            f"{int(scores.step[-1]):,} steps on {_text.counted(scores.degree.size, 'degree')} × "
            f"{scores.lam.size} λ; a cell has arrived once its gap is at most {scores.tolerance:g}",
            _text.table(rows),
        ]
        if scores.diverged.any():
            limit = float(scores.stable_step.where(scores.diverged).min())
            lines.append(f"The stiffest diverged cell's largest stable step is {limit:.3g}.")
        return "\n".join(lines)
