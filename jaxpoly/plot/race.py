"""One cell of a race: its runs against step, or over the contours of the loss."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly.plot._style import PLAIN, figure, style

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase
    from matplotlib.typing import LineStyleType

_SCORES = {
    "gap": "gap to the least loss",
    "train": "training error",
    "validation": "validation error",
}
_DASHES: list[LineStyleType] = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
_FAR = 1e6  # a run is no longer drawn at this many times its start, or the frame's size
_SWINGS = 3  # how many of a path's points may lie outside the frame


class Run(NamedTuple):
    label: str
    where: dict[str, int]  # for `isel`
    dashes: LineStyleType


def runs_of(cell: xr.Dataset) -> Iterator[Run]:
    """Each optimiser at each learning rate."""
    dims = [str(dim) for dim in cell.diverged.dims]
    for index, dashes in zip(np.ndindex(cell.diverged.shape), itertools.cycle(_DASHES)):
        where = dict(zip(dims, index, strict=True))
        diverged = cell.diverged.isel(where)
        label = str(diverged.optimizer.item())
        if "learning_rate" in where:
            label += f", rate {diverged.learning_rate.item():g}"
        if diverged:
            label += " (diverged)"
        yield Run(label, where, dashes)


def title_of(cell: xr.Dataset) -> str:
    return f"Degree {int(cell.degree)}, λ = {float(cell.lam):.3g}"


def plain_legend(owner: Axes | FigureBase, entries: dict[Artist, str], **options: Any) -> None:
    """A legend of the user's own names, in which $ and _ are ordinary characters."""
    for text in owner.legend(list(entries), list(entries.values()), **options).get_texts():
        text.set(**PLAIN)


def plot_scores(cell: xr.Dataset, score: str, ax: Axes | None) -> Axes:
    with style():
        ax = ax or figure()[1]
        entries: dict[Artist, str] = {}
        for run in runs_of(cell):
            values = cell[score].isel(run.where).values
            # A diverged run leaves by the top of the frame, and does not set its scale.
            shown = np.where(values <= _FAR * values[0], values, np.nan)
            (line,) = ax.plot(cell.step[1:], shown[1:], ls=run.dashes)
            entries[line] = run.label
        ax.set(xscale="log", yscale="log", xlabel="step", ylabel=_SCORES.get(score, score))
        ax.set_ylim(bottom=max(ax.get_ylim()[0], 1e-24 * ax.get_ylim()[1]))
        ax.set_title(title_of(cell))
        plain_legend(ax, entries)
    return ax


def plot_paths(cell: xr.Dataset, root: Float[np.ndarray, "rows terms"], ax: Axes | None) -> Axes:
    """`root` is any A for which the gap is ½‖A(θ − optimum)‖²."""
    paths, optimum, names = cell.path.values, cell.optimum.values, ("θ₀", "θ₁")
    if len(optimum) > 2:
        plane = np.linalg.svd(root, full_matrices=False).Vh[[0, -1]].T
        plane *= np.where(optimum @ plane < 0, -1, 1)  # the SVD leaves the signs open
        with np.errstate(all="ignore"):  # diverged runs overflow
            paths, optimum, root = paths @ plane, optimum @ plane, root @ plane
        names = ("θ along the steepest direction", "θ along the flattest direction")
    start = paths.reshape(-1, 2)[0]
    low, high = _frame(np.vstack([start, optimum, paths[~cell.diverged.values].reshape(-1, 2)]))

    with style():
        ax = ax or figure(figsize=(8.4, 4.8))[1]
        _draw_contours(ax, root, optimum, low, high)
        entries: dict[Artist, str] = {}
        for run in runs_of(cell):
            path = paths[tuple(run.where.values())]
            # A diverged run would hatch the whole frame as it swings from side to side.
            outside = ~((low <= path) & (path <= high)).all(axis=1)
            path = path[np.cumsum(outside) <= _SWINGS]
            path = np.where(np.abs(path - optimum) < _FAR * (high - low), path, np.nan)
            (line,) = ax.plot(*path.T, ls=run.dashes, lw=1.5, marker=".", ms=5)
            entries[line] = run.label
        entries[ax.plot(*start, "o", color="black", mfc="white", ms=8)[0]] = "start"
        entries[ax.plot(*optimum, "*", color="black", mec="white", ms=16)[0]] = "optimum"
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel=names[0], ylabel=names[1])
        ax.set_title(f"{title_of(cell)}: condition number {float(cell.condition):.3g}")
        plain_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _frame(points: Float[np.ndarray, "points 2"]) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box round the points, with a margin."""
    low, high = points.min(axis=0), points.max(axis=0)
    extent = high - low
    # Along an axis where nothing moves, the extent is only rounding.
    still = extent <= 1e-12 * np.abs(points).max()
    margin = 0.15 * np.where(still, np.abs(points).max() or 1.0, extent)
    return low - margin, high + margin


def _draw_contours(
    ax: Axes, root: np.ndarray, optimum: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    mesh = np.stack(np.meshgrid(*np.linspace(low, high, 201).T), axis=-1)
    gap = 0.5 * (((mesh - optimum) @ root.T) ** 2).sum(axis=-1)
    # Levels that grow as squares are evenly spaced on a quadratic.
    levels = gap.max() * np.linspace(0, 1, 16)[1:-1] ** 2
    ax.contour(mesh[..., 0], mesh[..., 1], gap, levels, colors="0.75", linewidths=0.8, zorder=1)
