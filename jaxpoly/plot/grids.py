"""Scores over degree × λ: as a heat map, or as curves along one axis."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import LogFormatter, LogLocator, MaxNLocator

from jaxpoly.plot._style import PLAIN, figure, style

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

Labelled = TypeVar("Labelled", "xr.Dataset", "xr.DataArray")

_NAMES = {"lam": "ln λ", "step": "steps", "noise_level": "noise level"}


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "fi"


def _order(values: np.ndarray) -> np.ndarray:
    """Numbers rise; any other settings stay as they were given."""
    return np.argsort(values) if is_numeric(values) else np.arange(len(values))


def _tick(value: Any, axis: str) -> str:
    if not isinstance(value, np.number):
        return str(value)
    if axis != "lam":
        return f"{value:,}" if isinstance(value, np.integer) else f"{value:.3g}"
    return f"{round(np.log(value), 1):zg}".replace("-", "−") if value else "−∞"


def _ticks(values: np.ndarray, axis: str, most: int) -> tuple[list[int], list[str]]:
    places = list(range(0, len(values), math.ceil(len(values) / most)))
    return places, [_tick(values[i], axis) for i in places]


class _PlainLog(LogFormatter):
    """0.2 in place of 2 × 10⁻¹."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


class _SparseMinorLog(LogLocator):
    """Over many decades, minor ticks only blur together, and take longer than all else to draw."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted([vmin, vmax])
        if high > 1e3 * low:
            return np.array([])
        ticks = np.asarray(super().tick_values(low, high))
        return ticks[(low <= ticks) & (ticks <= high)]


def _plain_ticks(axis: Any) -> None:
    axis.set_major_formatter(_PlainLog())
    axis.set_minor_formatter(_PlainLog(minor_thresholds=(1.5, 0.5)))
    axis.set_minor_locator(_SparseMinorLog(subs="auto"))


def _colour_scale(
    values: np.ma.MaskedArray, doubtful: np.ndarray, higher_is_better: bool
) -> Normalize:
    """Colours from the best value to past the typical one. A few wild cells may run off the end."""
    every = values.compressed() if values.count() else np.ones(1)
    trusted = values[~doubtful].compressed()
    trusted = trusted if len(trusted) else every
    if higher_is_better or every.min() < 0 or every.max() == 0:
        return Normalize(min(np.quantile(trusted, 0.2), np.median(every)), every.max())
    high = np.quantile(trusted, 0.9, method="higher") or every.max()
    above_rounding = trusted[trusted > 1e-20 * high]
    typical = np.median(above_rounding) if len(above_rounding) else high
    # Where most cells are doubtful, they too need colours that tell them apart.
    high = min(max(high, np.median(every), 3 * typical), 1e4 * typical, every.max())
    low = max(every.min(), 1e-8 * high)
    return LogNorm(low, max(high, 1.001 * low))


def _arrows(values: np.ndarray, norm: Normalize) -> str:
    """The ends of the colour bar that some values lie beyond."""
    below, above = np.any(values < norm.vmin), np.any(values > norm.vmax)
    if below:
        return "both" if above else "min"
    return "max" if above else "neither"


def heat_map(
    ax: Axes,
    scores: xr.DataArray,
    title: str,
    best: tuple[int, int] | None,
    doubtful: np.ndarray,
    infinite: np.ndarray | None = None,
) -> None:
    """Cells are drawn in rank order, so any spacing of λ, with or without 0, is legible."""
    rows, columns = (_order(scores[name].values) for name in scores.dims)
    values, doubtful = scores.values[rows][:, columns], doubtful[rows][:, columns]
    values = np.ma.masked_invalid(values)
    norm = _colour_scale(values, doubtful, higher_is_better=scores.name == "log_evidence")
    logarithmic = isinstance(norm, LogNorm)
    image = ax.imshow(
        np.clip(values, norm.vmin, None) if logarithmic else values,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        norm=norm,
    )
    bar = ax.figure.colorbar(image, ax=ax, extend=_arrows(values.compressed(), norm))
    if logarithmic:
        _plain_ticks(bar.ax.yaxis)

    if infinite is not None and infinite.any():
        infinite = infinite[rows][:, columns]
        doubtful = doubtful & ~infinite
        signs: Any = {"marker": r"$\infty$", "s": 90, "color": "black", "linewidths": 0}
        ax.scatter(*np.nonzero(infinite)[::-1], label="infinite variance", **signs)
    if doubtful.any():
        marks: Any = {"marker": "x", "s": 14, "color": "#D55E00", "linewidths": 1}
        ax.scatter(*np.nonzero(doubtful)[::-1], label="unreliable", **marks)
    if best is not None:
        place = np.argsort(columns)[best[1]], np.argsort(rows)[best[0]]
        ax.scatter(*place, marker="*", s=240, color="white", edgecolors="black", label="best")
    for side, name, order, most in zip(
        (ax.yaxis, ax.xaxis), map(str, scores.dims), (rows, columns), (11, 7), strict=True
    ):
        side.set_ticks(*_ticks(scores[name].values[order], name, most), **PLAIN)
        side.set_label_text(_NAMES.get(name, name), **PLAIN)
    ax.set_title(title)


def _spaced_by_ratio(x: np.ndarray) -> bool:
    """Whether rising values span a decade, with their median nearer its middle on a log scale."""
    if len(x) < 3 or x[0] <= 0 or x[-1] < 10 * x[0]:
        return False
    median, first, last = np.median(x), float(x[0]), float(x[-1])
    return bool(abs(median - math.sqrt(first * last)) < abs(median - (first + last) / 2))


def along_axis(ax: Axes, scores: Labelled, axis: str) -> tuple[np.ndarray, Labelled]:
    """Set up for one axis of the scores. Returns its positions, and the scores in order."""
    ax.set_xlabel(_NAMES.get(axis, axis), **PLAIN)
    ax.set_ylabel("mean squared error")
    if not is_numeric(scores[axis].values):
        x = np.arange(scores.sizes[axis])
        ax.set_xticks(x, map(str, scores[axis].values), **PLAIN)
        ax.set_xlim(-0.5, len(x) - 0.5)
        return x, scores
    scores = scores.sortby(axis)
    x = scores[axis].values
    if axis == "lam":
        scores, x = scores.isel({axis: x > 0}), np.log(x[x > 0])
    if axis == "step" and x.dtype.kind == "i":
        ax.set_xscale("symlog")
    elif axis != "lam" and _spaced_by_ratio(x):
        ax.set_xscale("log")
        _plain_ticks(ax.xaxis)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    return x, scores


def curves(ax: Axes, lines: dict[str, xr.DataArray], styles: dict[str, Any] | None = None) -> None:
    """Errors along one axis, on a log scale that shows their minima."""
    for label, line in lines.items():
        x, line = along_axis(ax, line, str(line.dims[0]))
        look = {"marker": "o" if len(x) < 25 else "", "ms": 4} | (styles or {}).get(label, {})
        if len(x) == 1 or not is_numeric(line[line.dims[0]].values):
            look |= {"marker": "o", "ms": 6, "ls": ""}  # nothing lies between the points
        ax.plot(x, line.values, label=label, **look)
    _log_scale(ax, np.concatenate([line.values for line in lines.values()]))
    ax.legend()


def _log_scale(ax: Axes, values: np.ndarray) -> None:
    """Log y, cut off where rounding noise or a blow-up would flatten everything else."""
    if len(values := values[np.isfinite(values) & (values > 0)]):
        middle = np.quantile(values, 0.6)
        shown = values[(values >= middle * 1e-4) & (values <= middle * 1e4)]
        ax.set(yscale="log", ylim=(shown.min() / 1.3, shown.max() * 1.3) if len(shown) else None)
        _plain_ticks(ax.yaxis)


def plot_sweep(
    scores: xr.Dataset, by: str, names: dict[str, str], best: tuple[int, int] | None, ax: Any
) -> Axes:
    with style():
        ax = ax or figure()[1]
        if min(scores[by].shape) > 1 or scores[by].size == 1 or by == "log_evidence":
            heat_map(ax, scores[by], names[by].capitalize(), best, scores.rank_deficient.values)
        else:
            curves(ax, {names[name]: scores[name].squeeze() for name in ("train", by)})
    return ax
