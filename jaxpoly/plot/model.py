"""A model over its data."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxpoly.plot._style import COLORS, PLAIN, figure, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Line(NamedTuple):
    x: Shaped[np.ndarray, " points"]  # numbers or dates
    fit: Float[np.ndarray, " points"]
    bands: dict[str, Float[np.ndarray, "2 points"]]  # their edges, the narrower first
    truth: Float[np.ndarray, " points"] | None


class Data(NamedTuple):
    x: Shaped[np.ndarray, " n"]  # the fitted values, if there are several inputs
    y: Float[np.ndarray, " n"]
    residuals: Float[np.ndarray, " n"]
    residual_name: str
    every: int  # one point in this many is drawn
    influential: Int[np.ndarray, " rows"]
    outliers: Int[np.ndarray, " rows"]


def plot_model(
    ax: Any, line: Line | None, data: Data | None, title: str, x_name: str, y_name: str, log: str
) -> Axes:
    below = None
    with style():
        if ax is None and data:
            _, (ax, below) = figure(2, 1, sharex=True, height_ratios=[3, 1], figsize=(7, 5.6))
        elif ax is None:
            _, ax = figure()
        if line:
            _line(ax, line)
        if data:
            _data(ax, below, data, diagonal=line is None)
        if "x" in log:
            ax.set_xscale("log")
        if "y" in log:
            ax.set_yscale("log")
        ax.set_title(title)
        ax.set_ylabel(y_name, **PLAIN)
        (below or ax).set_xlabel(x_name, **PLAIN)
        if line and line.x.dtype.kind == "M":
            from matplotlib.dates import ConciseDateFormatter

            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        ax.legend()
    return ax


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A nearly square grid, with an axes for each of several fits."""
    columns = math.ceil(math.sqrt(count))
    drawn, axes = figure(math.ceil(count / columns), columns, squeeze=False)
    for spare in axes.flat[count:]:
        spare.remove()
    return drawn, list(axes.flat[:count])


def title_panel(ax: Axes, name: str, error: str, keep_legend: bool) -> None:
    """Put a group's name above what was drawn, or above the reason why nothing was."""
    with style():
        ax.set_title(f"{name}\n{ax.get_title()}", fontsize=11, **PLAIN)
        if error:
            ax.text(0.5, 0.5, textwrap.fill(error, 40), ha="center", va="center", **PLAIN)
            ax.set_axis_off()
        elif not keep_legend and (legend := ax.get_legend()):
            legend.remove()


def _line(ax: Axes, line: Line) -> None:
    ax.plot(line.x, line.fit, color=COLORS["fit"], label="fit", zorder=3)
    if line.truth is not None:
        ax.plot(line.x, line.truth, color=COLORS["truth"], ls="--", label="truth")
    for (label, (low, high)), alpha in zip(line.bands.items(), (0.3, 0.12), strict=False):
        ax.fill_between(line.x, low, high, color=COLORS["fit"], alpha=alpha, lw=0, label=label)


def _data(ax: Axes, below: Axes | None, data: Data, diagonal: bool) -> None:
    x, y, shown = data.x, data.y, slice(None, None, data.every)
    dots: Any = {"s": 28 if len(x) < 200 else 5, "color": COLORS["data"], "linewidths": 0}
    label = "data" if data.every == 1 else f"1 in {data.every} of the data"
    ax.scatter(x[shown], y[shown], label=label, zorder=2, **dots)
    if diagonal:
        ax.plot([x.min(), x.max()], [x.min(), x.max()], color=COLORS["fit"], label="fit")
    if len(worst := data.influential):
        rings: Any = {"s": 130, "facecolors": "none", "edgecolors": "black"}
        ax.scatter(x[worst], y[worst], label="high influence", **rings)
    if len(far := data.outliers):
        ax.scatter(x[far], y[far], s=60, marker="x", color="black", label="outlier", zorder=4)
    if below is not None:
        below.axhline(0, color=COLORS["fit"], lw=1)
        below.scatter(x[shown], data.residuals[shown], **dots)
        below.set_ylabel(data.residual_name)
