"""The three figures of a bias-variance study."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpoly.plot._style import COLORS, figure, style
from jaxpoly.plot.grids import curves, heat_map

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
}


def bias_name(scores: xr.Dataset) -> str:
    return "bias2" if "bias2" in scores else "bias2_plus_noise"


def _setting(cell: Any, axis: str) -> str:
    value = float(cell[axis])
    if axis == "lam":
        return f"ln λ = {np.log(value):.3g}".replace("-", "−") if value else "λ = 0"
    return f"degree {value:.0f}" if axis == "degree" else f"{value:,.0f} steps"


def _panels(axes: Any, count: int, **options: Any) -> Any:
    if axes is None:
        return np.atleast_1d(figure(1, count, **options)[1])
    if count == 1 and np.ndim(axes) == 0:
        return np.array([axes])
    if np.shape(axes) != (count,):
        raise ValueError(f"axes must be a row of {count} axes, got shape {np.shape(axes)}")
    return axes


def plot_maps(scores: xr.Dataset, best: tuple[int, int] | None, axes: Any) -> Any:
    doubtful = (scores.unsettled | scores.rank_deficient).values
    with style():
        new, axes = axes is None, _panels(axes, 3)
        for ax, name in zip(axes, (bias_name(scores), "variance", "error"), strict=True):
            # Sampled bias² runs high by variance / data sets, which can be most of it.
            swamped = (
                name == "bias2" and 2 * scores.get("bias2_unbiased", scores[name]) < scores[name]
            )
            heat_map(
                ax, scores[name], _LABELS[name].capitalize(), best, doubtful | np.asarray(swamped)
            )
        if new and (entries := axes[0].get_legend_handles_labels())[0]:
            ax.figure.legend(*entries, loc="outside lower center", ncols=2)
    return axes


def _cuts(scores: xr.Dataset, cell: tuple[int, int]) -> list[tuple[str, int]]:
    """The axis and position that each panel holds fixed. None runs along an axis of one value."""
    degree, other = map(str, scores.error.dims)
    along_degree, along_other = (other, cell[1]), (degree, cell[0])
    if scores.sizes[other] == 1:
        return [along_degree]
    if scores.sizes[degree] == 1:
        return [along_other]
    highest_of_the_rest = next(i for i in np.argsort(-scores.degree.values) if i != cell[0])
    return [along_degree, along_other, (degree, int(highest_of_the_rest))]


def plot_curves(scores: xr.Dataset, cell: tuple[int, int], axes: Any) -> Any:
    cuts = _cuts(scores, cell)
    with style():
        if np.shape(axes) == (3,):  # a row made for a full grid
            for spare in axes[len(cuts) :]:
                spare.set_visible(False)
            axes = axes[: len(cuts)]
        axes = _panels(axes, len(cuts))
        for ax, (fixed, index) in zip(axes, cuts, strict=True):
            cut = scores.isel({fixed: index})
            curves(ax, {label: cut[name] for name, label in _LABELS.items() if name in cut}, _LOOKS)
            ax.set_title(f"At {_setting(cut, fixed)}")
            ax.get_legend().remove()
        ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return axes


def plot_fits(profiles: dict[str, xr.Dataset], axes: Any) -> Any:
    with style():
        axes = _panels(axes, len(profiles), sharey=True)
        for ax, (title, cell) in zip(axes, profiles.items(), strict=True):
            first, *_ = ax.plot(cell.x, cell.fits.T, color=COLORS["fit"], lw=0.8, alpha=0.35)
            first.set_label(f"{cell.sizes['fit']} of the fits")
            ax.plot(cell.x, cell["mean"], color=COLORS["error"], label="mean fit")
            if "truth" in cell:
                ax.plot(cell.x, cell.truth, color=COLORS["truth"], ls="--", label="truth")
            settings = ", ".join(_setting(cell, a) for a in ("degree", "lam", "step") if a in cell)
            ax.set(title=f"{title}: {settings}", xlabel="x")
        # Wild fits leave the frame, so that the good ones stay legible.
        good = profiles["Least error"]
        shown = np.append(good.fits, good.get("truth", good["mean"]))
        margin = 0.3 * np.ptp(shown) or 1
        for ax in axes:
            ax.set_ylim(shown.min() - margin, shown.max() + margin)
        axes[0].set_ylabel("y")
        axes[0].legend()
    return axes
