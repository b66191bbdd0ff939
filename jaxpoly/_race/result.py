"""A finished race: its scores, summary and pictures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _text
from jaxpoly._engine.problem import Problem
from jaxpoly._race.cells import Cells, hessian_root, in_own_basis
from jaxpoly.core.scores import squared_errors

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

_MOST_FRAMES = 500
_CURVE_POINTS = 300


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
            "path": ((*along, "term"), paths),
            "optimum": ((*grid, "term"), optimum[:, :, 0]),
        }
        if held_R is not None:
            scores["validation"] = (along, squared_errors(held_R, paths))
    return xr.Dataset(scores, coords)


@dataclass(frozen=True, eq=False, repr=False)
class Race:
    """What `compare_optimizers` returns. `scores.path` holds θ at each recorded step."""

    scores: xr.Dataset
    _problem: Problem
    _cells: Cells

    def predict(self, x: ArrayLike) -> xr.DataArray:
        """Every cell's final fit, Σ θⱼ φⱼ(x).

        Args:
            x: points like those that were fitted.

        Returns:
            The fits, by optimiser, degree, λ and point.

        >>> import jaxpoly as jp
        >>> race = jp.compare_optimizers([0, 1, 2], [1, 3, 5], 1, 0, ["plain"])
        >>> round(race.predict([3]).item(), 6)
        7.0
        """
        sample = self._problem.sample
        points = _inputs.points(x, sample.names, sample.named, sample.origin).x
        return self._evaluate(self.scores.theta, points)

    def plot(
        self,
        kind: str | Axes | None = "scores",
        ax: Axes | None = None,
        *,
        score: str = "gap",
        degree: int | None = None,
        lam: float | None = None,
    ) -> Axes:
        """Draw the runs of one cell.

        Args:
            kind: "scores" draws `score` against step. "paths" draws each run over the contours of
                the loss: in the plane of θ if it has two entries, or else in that of the steepest
                and flattest directions.
            ax: where to draw. It may come first, in place of "scores".
            score: "gap", "loss", "train" or "validation".
            degree, lam: the cell, by default the last of each.

        Returns:
            The axes.

        >>> import jaxpoly as jp
        >>> race = jp.compare_optimizers([0, 1, 2], [1, 3, 5], 1, 0, ["plain"])
        >>> race.plot("paths").get_xlabel()
        'θ₀'
        """
        from jaxpoly.plot.race import plot_paths, plot_scores

        if not isinstance(kind, str):
            ax = kind or ax
            kind = "scores"
        _inputs.one_of("kind", kind, ("scores", "paths"))
        _inputs.one_of("score", score, [k for k, v in self.scores.items() if v.dims[-1] == "step"])
        cell, index = self._cell(degree, lam)
        if kind == "scores":
            return plot_scores(cell, score, ax)
        penalty = self._cells.penalty[index, self._cells.mask[index]]
        if len(penalty) < 2:
            raise ValueError(f"paths need two coefficients, and degree {int(cell.degree)} has one")
        root = hessian_root(in_own_basis(self._problem, self._problem.triangle), penalty)
        return plot_paths(cell.isel(term=slice(len(penalty))), root, ax)

    def animate(
        self, *, degree: int | None = None, lam: float | None = None, frames: int = 50
    ) -> FuncAnimation:
        """The curves of one cell as they learn, beside their training and validation errors.

        Args:
            degree, lam: the cell, by default the last of each.
            frames: at most this many of the recorded steps are shown.

        Returns:
            A matplotlib animation. It plays in a notebook, and `.save("race.gif")` writes it.

        >>> import jaxpoly as jp
        >>> race = jp.compare_optimizers([0, 1, 2], [1, 3, 5], 1, 0, ["plain"])
        >>> "<img" in race.animate(frames=2).to_jshtml()
        True
        """
        from jaxpoly.plot.race_film import Scene, animate_race

        sample, frames = self._problem.sample, _inputs.whole("frames", frames, 2, _MOST_FRAMES)
        if len(sample.x) != 1:
            raise ValueError(f"animate draws a curve over one input, and x has {len(sample.x)}")
        cell, _ = self._cell(degree, lam)
        shown = _spread_in_log(cell.step.values, frames)
        grid = np.linspace(sample.x.min(), sample.x.max(), _CURVE_POINTS)
        with np.errstate(all="ignore"):  # diverged runs overflow
            curves = self._evaluate(cell.path.isel(step=shown), grid[None])
        exact = self._evaluate(cell.optimum, grid[None]).values
        x_name = sample.names[0]
        if sample.origin is not None:
            x_name += f", {_text.in_days(sample.origin)}"
        scene = Scene(sample.x[0], sample.y, x_name, sample.y_name, grid, exact)
        return animate_race(cell, curves, scene)

    def _evaluate(
        self, theta: xr.DataArray, points: Float[np.ndarray, "inputs points"]
    ) -> xr.DataArray:
        import xarray as xr

        space = self._problem.space
        terms = _inputs.with_gaps(space.terms(points), points)
        design = xr.DataArray(space.from_own.T @ terms, dims=("term", "point"))
        return xr.dot(theta, design, dim="term")

    def _cell(self, degree: int | None, lam: float | None) -> tuple[xr.Dataset, int]:
        """One cell's scores, and its index in the flattened grid."""
        row = _index("degree", self.scores.degree.values, degree)
        column = _index("lam", self.scores.lam.values, lam)
        return self.scores.isel(degree=row, lam=column), row * self.scores.lam.size + column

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
            f"{scores.lam.size} λ; a cell has arrived once its gap is at most "
            f"{scores.tolerance:.3g}",
            _text.table(rows),
        ]
        if scores.diverged.any():
            limit = float(scores.stable_step.where(scores.diverged).min())
            lines.append(f"The stiffest diverged cell's largest stable step is {limit:.3g}.")
        return "\n".join(lines)


def _index(name: str, values: np.ndarray, wanted: float | None) -> int:
    if wanted is None:
        return len(values) - 1
    matches = np.flatnonzero(np.isclose(values, _inputs.number(name, wanted), rtol=1e-9, atol=0))
    if not len(matches):
        raise ValueError(f"{name}={wanted} was not raced; choose from {values.tolist()}")
    return int(matches[0])


def _spread_in_log(steps: Int[np.ndarray, " steps"], count: int) -> Int[np.ndarray, " chosen"]:
    """The indices of at most `count` steps, the first and the last among them."""
    if len(steps) <= count:
        return np.arange(len(steps))
    targets = np.geomspace(steps[-1], 1, count - 1).round()
    return np.unique([0, *np.searchsorted(steps, targets)])
