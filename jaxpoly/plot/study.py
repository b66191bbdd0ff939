"""The figures of a bias-variance study."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpoly.plot._style import COLORS, PLAIN, figure, style
from jaxpoly.plot.grids import along_axis, curves, heat_map, is_numeric

if TYPE_CHECKING:
    import xarray as xr

_LABELS = {
    "bias2": "bias²",
    "bias2_plus_noise": "bias² + noise",
    "variance": "variance",
    "noise": "noise",
    "error": "error",
}
_LOOKS = {
    "bias²": {"color": COLORS["bias"], "ls": "--"},
    "bias² + noise": {"color": COLORS["bias"], "ls": "--"},
    "variance": {"color": COLORS["variance"], "ls": "-."},
    "noise": {"color": COLORS["noise"], "ls": ":", "marker": ""},
    "error": {"color": COLORS["error"]},
    "training error": {"color": COLORS["truth"], "ls": (0, (5, 1, 1, 1, 1, 1))},
}
_SOURCES = {
    "variance_inputs": "variance from inputs",
    "variance_noise": "variance from noise",
    "variance_seed": "variance from the seed",
}
_FILLS = {
    "noise": "#BBBBBB",
    "bias2": COLORS["bias"],
    "bias2_plus_noise": COLORS["bias"],
    "variance": COLORS["variance"],
    "variance_inputs": "#E69F00",
    "variance_noise": COLORS["variance"],
    "variance_seed": COLORS["other"],
}
_SHORT_TITLE = 28  # characters of settings that fit on a panel's first line


def bias_name(scores: xr.Dataset) -> str:
    return "bias2" if "bias2" in scores else "bias2_plus_noise"


def _setting(cell: Any, axis: str) -> str:
    value = cell[axis].item()
    if axis == "lam" and isinstance(value, int | float) and value >= 0:
        return f"ln λ = {np.log(value):.3g}".replace("-", "−") if value else "λ = 0"
    if axis == "degree":
        return f"degree {value}"
    if axis == "step" and isinstance(value, int):  # a count, and not a user's step size
        return f"{value:,} steps"
    if axis in ("n", "noise_level"):
        return f"{axis.replace('_', ' ')} = {value:,g}"
    return f"{axis} = {value:.3g}" if isinstance(value, float) else f"{axis} = {value}"


def add_to_titles(axes: Any, cut: xr.Dataset, held: list[str]) -> None:
    """Say where the axes that no panel shows are held."""
    where = ", ".join(_setting(cut, axis) for axis in held)
    for ax in axes:
        ax.title.set(text=f"{ax.get_title()}\n{where}".strip(), **PLAIN)


def _panels(axes: Any, count: int, **options: Any) -> Any:
    if axes is None:
        return np.atleast_1d(figure(1, count, **options)[1])
    if count == 1 and np.ndim(axes) == 0:
        return np.array([axes])
    if np.shape(axes) != (count,):
        raise ValueError(f"axes must be a row of {count} axes, got shape {np.shape(axes)}")
    return axes


def plot_maps(scores: xr.Dataset, axes: Any) -> Any:
    if scores.error.ndim != 2:
        raise ValueError(
            f"heat maps need a grid of two axes, but this has {scores.error.ndim}: "
            'plot "curves", or hold the others fixed by name'
        )
    doubtful = (scores.unsettled | scores.rank_deficient | scores.failed).values
    infinite = np.isinf(scores.variance.values)
    best = next((tuple(cell) for cell in np.argwhere(scores.best.values)), None)
    with style():
        new, axes = axes is None, _panels(axes, 3)
        for ax, name in zip(axes, (bias_name(scores), "variance", "error"), strict=True):
            crossed = doubtful
            if name == "bias2":  # it runs high by the sampling error of the mean fit
                crossed = doubtful | (2 * scores.bias2_unbiased < scores.bias2).values
            heat_map(ax, scores[name], _LABELS[name].capitalize(), best, crossed, infinite)
        if new and (entries := axes[0].get_legend_handles_labels())[0]:
            ax.figure.legend(*entries, loc="outside lower center", ncols=3)
    return axes


def _cuts(scores: xr.Dataset, cell: dict[str, int]) -> list[tuple[str, int]]:
    """The axis and position that each panel holds fixed. None runs along an axis of one value."""
    first, second = cell
    along_first, along_second = (second, cell[second]), (first, cell[first])
    if scores.sizes[second] == 1:
        return [along_first]
    if scores.sizes[first] == 1:
        return [along_second]
    highest_of_the_rest = next(
        i for i in np.argsort(scores[first].values)[::-1] if i != cell[first]
    )
    return [along_first, along_second, (first, int(highest_of_the_rest))]


def _lines(cut: xr.Dataset, labels: dict[str, str]) -> dict[str, xr.DataArray]:
    return {label: cut[name] for name, label in labels.items() if name in cut}


def plot_curves(scores: xr.Dataset, cell: dict[str, int], axes: Any) -> Any:
    """Along each axis of a grid of two, through a cell."""
    cuts = _cuts(scores, cell)
    with style():
        if np.shape(axes) == (3,):  # a row made for a full grid
            for spare in axes[len(cuts) :]:
                spare.set_visible(False)
            axes = axes[: len(cuts)]
        axes = _panels(axes, len(cuts))
        for ax, (fixed, index) in zip(axes, cuts, strict=True):
            cut = scores.isel({fixed: index})
            curves(ax, _lines(cut, _LABELS), _LOOKS)
            ax.set_title(f"At {_setting(cut, fixed)}", **PLAIN)
            ax.get_legend().remove()
        ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return axes


def plot_along(cut: xr.Dataset, kind: str, fixed: list[str], axes: Any) -> Any:
    """One panel, for scores over a single axis."""
    with style():
        (ax,) = axes = _panels(axes, 1)
        if kind == "sources":
            _stack(ax, cut)
        else:
            labels = _LABELS | {"train": "training error"} if kind == "tradeoff" else _LABELS
            curves(ax, _lines(cut, labels), _LOOKS)
        if kind != "curves":
            # A blow-up leaves by the top of the frame, and does not flatten the rest.
            errors = cut.error.values[np.isfinite(cut.error.values)]
            top = min(errors.max(), 3 * np.median(errors)) if len(errors) else 0
            ax.set(yscale="linear", ylim=(0, 1.1 * top or 1))
        if fixed:
            ax.set_title("At " + ", ".join(_setting(cut, axis) for axis in fixed), **PLAIN)
    return axes


def _stack(ax: Any, cut: xr.Dataset) -> None:
    known = "variance_inputs" in cut and np.isfinite(cut.variance_inputs).any()
    names = ["noise", "bias2", "bias2_plus_noise", *(_SOURCES if known else ["variance"])]
    shown = [name for name in names if name in cut and (cut[name] > 0).any()]
    axis = str(cut.error.dims[0])
    x, cut = along_axis(ax, cut, axis)
    below = np.zeros(len(x))
    for name in shown:
        layer = cut[name].where(np.isfinite(cut.error)).values
        look = {"label": (_LABELS | _SOURCES)[name], "color": _FILLS[name], "lw": 0}
        if is_numeric(cut[axis].values) and len(x) > 1:
            ax.fill_between(x, below, below + layer, **look)
        else:
            ax.bar(x, layer, bottom=below, **look)
        below = below + layer
    ax.legend(reverse=True)


def plot_fits(panels: xr.Dataset, grid: list[str], axes: Any) -> Any:
    profiles = {str(title): panels.sel(panel=title) for title in panels.panel.values}
    with style():
        axes = _panels(axes, len(profiles), sharey=True)
        for ax, (title, cell) in zip(axes, profiles.items(), strict=True):
            first, *_ = ax.plot(cell.x, cell.fits.T, color=COLORS["fit"], lw=0.8, alpha=0.35)
            first.set_label(f"{cell.sizes['fit']} of the fits")
            ax.plot(cell.x, cell["mean"], color=COLORS["error"], label="mean fit")
            if "truth" in cell:
                ax.plot(cell.x, cell.truth, color=COLORS["truth"], ls="--", label="truth")
            settings = ", ".join(_setting(cell, a) for a in grid)
            gap = " " if len(settings) <= _SHORT_TITLE else "\n"
            ax.set_title(f"{title}:{gap}{settings}" if grid else title, **PLAIN)
            ax.set_xlabel("x")
        # Wild fits leave the frame, so that the good ones stay legible.
        good = profiles["Least error"]
        shown = np.append(good.fits, good.get("truth", good["mean"]))
        margin = 0.3 * np.ptp(shown) or 1
        for ax in axes:
            ax.set_ylim(shown.min() - margin, shown.max() + margin)
        axes[0].set_ylabel("y")
        axes[0].legend()
    return axes
