"""Errors over a growing training set."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from jaxpoly.plot._style import COLORS, figure, style

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def plot_learning_curve(scores: xr.Dataset, diagnosis: str, ax: Any) -> Axes:
    scores = scores.sortby("n")
    with style():
        ax = ax or figure()[1]
        marks: Any = {"marker": "o" if scores.n.size < 30 else "", "ms": 4}
        ax.plot(scores.n, scores.train, color=COLORS["data"], label="training", **marks)
        ax.plot(
            scores.n, scores.validation, color=COLORS["fit"], ls="--", label="validation", **marks
        )
        ax.axhline(scores.noise_floor, color=COLORS["noise"], ls=":", label="noise floor")
        # The first few points can have errors so large that they would flatten the rest.
        largest = max(scores.train.max(), scores.validation.max(), scores.noise_floor)
        top = min(
            1.1 * largest,
            3 * max(scores.validation[scores.n.size // 2 :].max(), scores.train.max()),
        )
        if 0 < top < np.inf:
            ax.set_ylim(-0.02 * top, top)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        verdict = "balanced" if diagnosis == "neither" else diagnosis
        title = f"Degree {scores.degree}, λ = {scores.lam:.3g}: {verdict}"
        ax.set(xlabel="training points", ylabel="mean squared error", title=title)
        ax.legend()
    return ax
