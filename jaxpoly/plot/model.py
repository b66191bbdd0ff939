"""A model over its data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpoly.plot._style import COLORS, PLAIN, figure, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxpoly._model.model import Model

_MOST_POINTS = 20_000  # more would only darken the same pixels


def plot_model(model: Model, ax: Any, level: float, no_band: str | None) -> Axes:
    """`no_band` is the reason why the model has no intervals, if it has none."""
    sample, single, below = model.sample, len(model.names) == 1, None
    with style():
        if ax is None and sample:
            _, (ax, below) = figure(2, 1, sharex=True, height_ratios=[3, 1], figsize=(7, 5.6))
        elif ax is None:
            _, ax = figure()
        if single:
            _curve(model, ax, None if no_band else level)
        if sample or not single:
            _data(model, ax, below)
        ax.set_ylabel(model.y_name, **PLAIN)
        label = model.names[0] if single else f"fitted {model.y_name}"
        if isinstance(model.origin, np.timedelta64):
            label += " (days)"
        (below or ax).set_xlabel(label, **PLAIN)
        title = f"Degree {model.degree}, λ = {model.lam:.3g}"
        ax.set_title(f"{title}\nNo band: {no_band}" if single and no_band else title)
        if isinstance(model.origin, np.datetime64):
            from matplotlib.dates import ConciseDateFormatter

            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        ax.legend()
    return ax


def _on_axis(model: Model, x: np.ndarray) -> np.ndarray:
    """Matplotlib draws dates, but not durations, which stay in days."""
    return model._as_x(x) if isinstance(model.origin, np.datetime64) else x


def _curve(model: Model, ax: Axes, level: float | None) -> None:
    points = np.linspace(model.span[0], model.span[1], 400).T
    x, curve = _on_axis(model, points[0]), model._curve(points)
    ax.plot(x, curve, color=COLORS["fit"], label="fit", zorder=3)
    if level is None:
        return
    bands = [("Bayesian band" if model.lam else "confidence band", 0, 0.3)]
    if not model.statistics.weighting:
        bands.append(("Bayesian prediction band" if model.lam else "prediction band", 1, 0.12))
    for name, own, alpha in bands:
        if np.isfinite(half := model._half_width(points, level, own)).all():
            label = f"{100 * level:g}% {name}"
            ax.fill_between(
                x, curve - half, curve + half, color=COLORS["fit"], alpha=alpha, lw=0, label=label
            )


def _data(model: Model, ax: Axes, below: Axes | None) -> None:
    sample, residuals = model._data(), model.residuals
    single = len(model.names) == 1
    x = _on_axis(model, sample.x[0]) if single else sample.y - residuals
    shown = slice(None, None, math.ceil(model.n / _MOST_POINTS))
    dots: Any = {"s": 28 if model.n < 200 else 5, "color": COLORS["data"], "linewidths": 0}
    thinned = "data" if shown.step == 1 else f"1 in {shown.step} of the data"
    ax.scatter(x[shown], sample.y[shown], label=thinned, zorder=2, **dots)
    if not single:
        ax.plot([x.min(), x.max()], [x.min(), x.max()], color=COLORS["fit"], label="fit")
    if len(worst := model._most_influential(5)):
        ax.scatter(
            x[worst],
            sample.y[worst],
            s=130,
            facecolors="none",
            edgecolors="black",
            label="high influence",
        )
    if below is not None:
        below.axhline(0, color=COLORS["fit"], lw=1)
        below.scatter(x[shown], residuals[shown], **dots)
        below.set_ylabel("residual")
