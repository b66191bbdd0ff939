"""One cell of a race in motion: the curves as they learn, beside their errors."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from jaxtyping import Float
from matplotlib.animation import FuncAnimation
from matplotlib.lines import Line2D

from jaxpoly._files import replacing
from jaxpoly.plot._style import COLORS, PLAIN, figure, style
from jaxpoly.plot.race import plain_legend, runs_of, title_of

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_POINTS = 2000  # they are drawn again in every frame
_FRAME_MILLISECONDS = 120
_LEGEND_CHARACTERS = 120  # across the figure; a key and its padding take about 8
_ERRORS = {"train": ("training", "-"), "validation": ("validation", "--")}


class Scene(NamedTuple):
    """What stays still: the data and the exact fit."""

    x: Float[np.ndarray, " n"]
    y: Float[np.ndarray, " n"]
    x_name: str
    y_name: str
    grid: Float[np.ndarray, " points"]
    exact: Float[np.ndarray, " points"]


class Film(FuncAnimation):
    """An animation that plays in a notebook, and needs no other program to write a GIF."""

    figure: Figure

    def _repr_html_(self) -> str:
        page = self.to_jshtml()
        plt.close(self.figure)  # or the notebook would show a still copy as well
        return page

    def save(self, filename: str | os.PathLike, *args: Any, **options: Any) -> None:
        if args or "writer" in options or Path(filename).suffix.lower() != ".gif":
            super().save(Path(filename), *args, **options)
            return
        with replacing(filename) as draft:
            super().save(draft, writer="pillow", **options)


def animate_race(cell: xr.Dataset, curves: xr.DataArray, scene: Scene) -> Film:
    """`curves` holds each run's fit on `scene.grid`, at the steps to show."""
    runs, steps = list(runs_of(cell)), cell.step.values
    scores = [score for score in _ERRORS if score in cell]
    with style():
        fig, (fits_ax, errors_ax) = figure(1, 2, figsize=(10, 4.6))
        entries = _draw_scene(fits_ax, scene)
        fits, errors = [], []
        for run in runs:
            (fit,) = fits_ax.plot([], [], ls=run.dashes)
            entries[fit] = run.label
            fits.append((fit, curves.isel(run.where).values))
            for score in scores:
                (line,) = errors_ax.plot([], [], ls=_ERRORS[score][1], color=fit.get_color())
                errors.append((line, cell[score].isel(run.where).values))
        _frame_errors(errors_ax, cell, scores)
        columns = max(1, _LEGEND_CHARACTERS // (max(map(len, entries.values())) + 8))
        plain_legend(fig, entries, loc="outside lower center", ncols=columns)
        title = fig.suptitle(title_of(cell))
        # Lay the figure out once, so that it neither shakes nor takes that time for each frame.
        fig.draw_without_rendering()
        fig.set_layout_engine("none")

    def draw(frame: int) -> list[Artist]:
        step = int(curves.step[frame])
        title.set_text(f"{title_of(cell)}, step {step:,}")
        for line, values in fits:
            line.set_data(scene.grid, _near(values[frame], fits_ax))
        for line, values in errors:
            line.set_data(steps[steps <= step], _near(values[steps <= step], errors_ax))
        return [title, *(line for line, _ in fits + errors)]

    film = Film(fig, draw, curves.step.size, interval=_FRAME_MILLISECONDS)
    film.figure = fig
    return film


def _draw_scene(ax: Axes, scene: Scene) -> dict[Artist, str]:
    stride = math.ceil(len(scene.y) / _MOST_POINTS)
    size = 20 if len(scene.y) < 200 else 5
    dots = ax.scatter(scene.x[::stride], scene.y[::stride], size, COLORS["noise"], linewidths=0)
    ax.margins(y=0.2)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the data set the frame, not a wild fit
    (exact,) = ax.plot(scene.grid, scene.exact, color=COLORS["error"], lw=1)
    ax.set_xlabel(scene.x_name, **PLAIN)
    ax.set_ylabel(scene.y_name, **PLAIN)
    return {dots: "data" if stride == 1 else f"1 in {stride} of the data", exact: "exact fit"}


def _frame_errors(ax: Axes, cell: xr.Dataset, scores: list[str]) -> None:
    errors = np.stack([cell[score].values for score in scores])
    first = errors[..., 0].max() or 1.0
    sound = errors[:, ~cell.diverged.values]
    top = min(sound.max(initial=first), 100 * first)
    bottom = max(sound.min(initial=first), 1e-12 * first)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)  # a log scale with room for step 0
    ax.set(yscale="log", xlim=(0, int(cell.step[-1])), ylim=(bottom / 1.5, 1.5 * top))
    ax.set(xlabel="step", ylabel="mean squared error")
    keys = [Line2D([], [], color="black", ls=_ERRORS[score][1]) for score in scores]
    ax.legend(keys, [_ERRORS[score][0] for score in scores], loc="upper right")


def _near(values: np.ndarray, ax: Axes) -> np.ndarray:
    """Without what lies so far outside the frame that drawing it would overflow."""
    return np.where(np.abs(values) < 1e6 * np.abs(ax.get_ylim()).max(), values, np.nan)
