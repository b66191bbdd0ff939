"""The page's plots, styled and empty. Its script fills each layer, which it finds by name."""

from typing import Any

import numpy as np
from bokeh.models import BasicTicker, ColumnDataSource, LogColorMapper, PlainText, Range1d
from bokeh.palettes import Viridis256
from bokeh.plotting import figure
from jaxtyping import Float

from jaxpoly._explore.content import Content, Frame, Range, padded
from jaxpoly._explore.racing import OPTIMIZERS
from jaxpoly.plot import COLORS

MAP_COLORS = Viridis256[::-1]  # the least error is the brightest
STEP_ZERO = 0.5  # where step 0 is drawn on a logarithmic axis

# The colour and dashes of each line. No two in a plot differ by colour alone.
LINES: dict[str, tuple[str, list[int]]] = {
    "fit": (COLORS["fit"], []),
    "reference": (COLORS["truth"], [10, 6]),
    "mean": (COLORS["error"], []),
    "train": (COLORS["data"], []),
    "held_out": (COLORS["fit"], [10, 6]),
    "noise": (COLORS["noise"], [2, 5]),
    "bias2": (COLORS["bias"], [10, 6]),
    "variance": (COLORS["variance"], [12, 4, 3, 4]),
    "error": (COLORS["error"], []),
    "exact": ("#C4C4C4", []),
    "plain": (COLORS["data"], []),
    "momentum": (COLORS["fit"], [10, 6]),
    "adam": (COLORS["truth"], [12, 4, 3, 4]),
    "lbfgs": (COLORS["error"], [3, 5]),
}
_MOST_TICKS = {"degree": 11, "lam": 6}


def figures(fits: Content, race: Content | None) -> dict[str, figure]:
    known_truth = "mean" in fits.tables
    plots = {"data": _plane(fits), "map": _map(fits)}
    _lines(plots["data"], "fit", "reference")
    for control in ("degree", "lam"):
        scale = "linear" if known_truth else "log"
        errors = plots[f"errors-{control}"] = _along(control, fits, "errors", "RMS error", scale)
        _lines(errors, "noise")
        _scores(errors, "train", "held_out")
        if known_truth:
            split = plots[f"split-{control}"] = _along(control, fits, "split", "mean square", "log")
            _lines(split, "noise")
            _scores(split, "error", "bias2", "variance")
    if known_truth:
        many = plots["many"] = _empty_plane(fits.frame)
        curves = _source("fits", ("xs", "ys"))
        many.multi_line(source=curves, color=COLORS["fit"], alpha=0.7, line_width=1)
        _lines(many, "mean", "reference")
    if race is not None:
        plots["race"] = _plane(fits)
        _lines(plots["race"], "exact", width=10)
        plots["race"].renderers.reverse()  # the points lie on top of it
        _lines(plots["race"], *OPTIMIZERS)
        plots["gap"] = _over_steps(race)
    return plots


def _source(name: str, columns: tuple[str, ...] = ("x", "y")) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def _plot(x_range: Range, y_range: Range, x_name: str, y_name: str, **options: Any) -> figure:
    plot = figure(
        x_range=Range1d(start=x_range[0], end=x_range[1]),
        y_range=Range1d(start=y_range[0], end=y_range[1]),
        tools="",
        toolbar_location=None,
        sizing_mode="stretch_both",
        outline_line_color=None,
        min_border_right=14,
        **options,
    )
    # Bokeh would read a plain string between $$ as TeX.
    plot.xaxis.axis_label, plot.yaxis.axis_label = PlainText(text=x_name), PlainText(text=y_name)
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_color="#222222",
            major_label_text_color="#222222",
            minor_tick_line_color=None,
            axis_line_color="#777777",
            major_tick_line_color="#777777",
            major_tick_in=0,
        )
        if isinstance(axis.ticker, BasicTicker):
            axis.ticker.desired_num_ticks = 5  # labels are slow to redraw
    plot.xgrid.visible, plot.ygrid.grid_line_color = False, "#EEEEEE"
    return plot


def _lines(plot: figure, *names: str, width: float = 3.5) -> None:
    for name in names:
        color, dashes = LINES[name]
        plot.line(source=_source(name), color=color, line_dash=dashes, line_width=width)


def _scores(plot: figure, *names: str) -> None:
    """Lines, each with a dot at the control's position."""
    _lines(plot, *names)
    for name in names:
        dot = _source(f"{name} now")
        plot.scatter(source=dot, size=14, fill_color=LINES[name][0], line_color="white")


def _empty_plane(frame: Frame) -> figure:
    low, high = frame.on_axis(np.array(frame.span))
    x_range = padded(low, high, 0.03)
    kind = "linear" if frame.origin is None else "datetime"
    return _plot(x_range, frame.y_range, frame.x_name, frame.y_name, x_axis_type=kind)


def _plane(fits: Content) -> figure:
    plot, color = _empty_plane(fits.frame), COLORS["data"]
    look: dict[str, Any] = {"size": 10, "line_color": color, "line_width": 2.5, "fill_color": None}
    if fits.tables["x"].values.shape[-1] > 150:
        look = {"size": 4, "line_color": None, "fill_color": color, "fill_alpha": 0.5}
    plot.scatter(source=_source("points"), **look)
    return plot


def log_lams(lams: Float[np.ndarray, " lams"]) -> list[str]:
    with np.errstate(divide="ignore"):
        logs = np.log(lams).round(1) + 0.0  # no −0
    return [f"{log:g}".replace("-", "−").replace("inf", "∞") for log in logs]


def _label_positions(axis: Any, control: str, values: np.ndarray) -> None:
    """An axis counts a control's positions, so that λ = 0 has a place on it."""
    labels = log_lams(values) if control == "lam" else [str(value) for value in values]
    ticks = list(range(0, len(values), int(np.ceil(len(values) / _MOST_TICKS[control]))))
    axis.ticker, axis.major_label_overrides = ticks, {tick: labels[tick] for tick in ticks}
    axis.axis_label = "ln λ" if control == "lam" else "degree M"


def _positions(values: np.ndarray) -> Range:
    return -0.5, len(values) - 0.5


def _along(control: str, fits: Content, name: str, y_name: str, scale: str) -> figure:
    values = fits.controls[control]
    plot = _plot(_positions(values), fits.ranges[name], "", y_name, y_axis_type=scale)
    _label_positions(plot.xaxis, control, values)
    return plot


def _map(fits: Content) -> figure:
    degrees, lams = fits.controls["degree"], fits.controls["lam"]
    # The margins leave room for a star in an outer cell.
    plot = _plot(padded(*_positions(degrees), 0.01), padded(*_positions(lams), 0.03), "", "")
    _label_positions(plot.xaxis, "degree", degrees)
    _label_positions(plot.yaxis, "lam", lams)
    plot.ygrid.visible = False
    mapper = LogColorMapper(palette=MAP_COLORS, low=1, high=2, nan_color="#DDDDDD", name="colors")
    cells = _source("cells", ("x", "y", "error"))
    plot.rect(width=1, height=1, source=cells, color={"field": "error", "transform": mapper})
    picked = _source("picked")
    for outline, width in (("white", 7), ("black", 3)):
        plot.rect(
            width=1, height=1, source=picked, fill_color=None, line_color=outline, line_width=width
        )
    plot.scatter(source=_source("star"), marker="star", size=20, color="black", fill_color="white")
    return plot


def _over_steps(race: Content) -> figure:
    steps = (0.8 * STEP_ZERO, 1.3 * float(race.controls["step"][-1]))
    scales = {"x_axis_type": "log", "y_axis_type": "log"}
    plot = _plot(steps, race.ranges["gap"], "step", "loss above the least", **scales)
    ticks: dict[Any, Any] = {STEP_ZERO: "0", 1: "1", 10: "10", 100: "100", 1000: "1000"}
    plot.xaxis.ticker, plot.xaxis.major_label_overrides = list(ticks), ticks
    _scores(plot, *OPTIMIZERS)
    return plot
