"""The one figure style: legible in a lecture hall and to colour-blind eyes."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler

from jaxpoly._files import replacing

# The palette of Okabe and Ito, by role.
COLORS = {
    "data": "#0072B2",
    "fit": "#D55E00",
    "truth": "#009E73",
    "bias": "#0072B2",
    "variance": "#D55E00",
    "error": "#000000",
    "noise": "#777777",
    "other": "#CC79A7",
}

_SETTINGS: Any = {
    "axes.prop_cycle": cycler(
        color=["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
    ),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 13,
    "font.size": 12,
    "image.cmap": "viridis",
    "legend.fontsize": 11,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "lines.linewidth": 2,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}

# For a user's own text, in which $ and _ are ordinary characters.
PLAIN: Any = {"parse_math": False, "usetex": False}


def style() -> AbstractContextManager:
    """Apply the style inside a `with` block, or as a decorator, leaving matplotlib as it was."""
    return mpl.rc_context(_SETTINGS)


def figure(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Any, Any]:
    """`plt.subplots`, sized for its panels."""
    import matplotlib.pyplot as plt

    size = (6.4, 4.4) if rows == columns == 1 else (max(4.8 * columns, 6.4), 3.6 * rows + 0.6)
    with style():
        return plt.subplots(rows, columns, **{"figsize": size, "layout": "constrained", **options})


def save(fig: Any, path: str | os.PathLike) -> None:
    """Write a figure atomically; as both PNG and PDF if `path` has no extension."""
    path = Path(path)
    for target in [path] if path.suffix else [path.with_suffix(".png"), path.with_suffix(".pdf")]:
        with style(), replacing(target) as draft:
            fig.savefig(draft)
