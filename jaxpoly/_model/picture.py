"""What a model's figure shows, as the plain arrays that `plot` draws."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from jaxpoly import _inputs
from jaxpoly._model import diagnostics, inference, summary
from jaxpoly._model.fitted import Fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000  # more would only darken the same pixels


def draw(fit: Fitted, ax: Axes | None, level: float | None, truth: Callable | None) -> Axes:
    """Without a `level`, no band is drawn."""
    from jaxpoly.plot.model import Data, Line, plot_model

    def on_axis(x: np.ndarray) -> np.ndarray:
        """Matplotlib draws dates, but not durations, which stay in days."""
        return x if isinstance(fit.origin, np.timedelta64) else fit.as_x(x)

    title, line, data = f"{summary.heading(fit)}, λ = {fit.lam:.3g}", None, None
    as_y, log = fit.curve.as_y, fit.curve.log
    if fit.space.inputs == 1:
        points = np.linspace(fit.span[0], fit.span[1], 400).T
        true, bands = None, {}
        if truth is not None:
            true = _inputs.returned("truth", truth(fit.as_x(points[0])), points[0])
        if level is not None and (reason := inference.why_no_band(fit)):
            title += f"\nNo band: {reason}"
        elif level is not None:
            bands = _bands(fit, points, level)
        line = Line(on_axis(points[0]), as_y(fit.curve.at(points, strict=False)), bands, true)
    if fit.sample is not None or line is None:
        sample = fit.data()
        x = as_y(fit.curve.at(sample.x)) if line is None else on_axis(sample.x[0])
        kind = "residual" if sample.weights is None else "weighted residual"
        data = Data(
            x=x,
            y=as_y(sample.y),
            residuals=inference.weighted_residuals(fit),
            residual_name=f"{kind}\nof log" if "y" in log else kind,
            every=math.ceil(len(x) / _MOST_POINTS),
            influential=inference.most_influential(fit)[:5],
            outliers=diagnostics.outliers(fit)[:_MOST_POINTS],
        )
    if line is None:  # both axes then show y
        log = "xy" if "y" in log else ""
    x_name = f"fitted {fit.y_name}" if line is None else fit.names[0]
    if isinstance(fit.origin, np.timedelta64):
        x_name += " (days)"
    return plot_model(ax, line, data, title, x_name, fit.y_name, log)


def _bands(fit: Fitted, points: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """The lower and upper edge of each band, by its label."""
    noises: dict[str, float | None] = {"Bayesian band" if fit.lam else "confidence band": 0}
    if inference.knows_new_points(fit):
        noises["Bayesian prediction band" if fit.lam else "prediction band"] = None
    centre, bands = fit.curve.at(points, strict=False), {}
    for name, own in noises.items():
        half = inference.half_width(fit, points, level, own, strict=False)
        bands[f"{100 * level:g}% {name}"] = fit.curve.as_y(np.array([centre - half, centre + half]))
    return bands
