"""What the experiments share: the command line, the noisy sine, and a few ways to draw."""

import argparse
import codecs
import inspect
import io
import sys
from pathlib import Path

import numpy as np

import jaxpoly as jp
from jaxpoly._text import printable
from jaxpoly.plot import COLORS, style

NOISE = 0.3
GRID = np.linspace(0, 1, 401)

# From Bishop, Pattern Recognition and Machine Learning (2006): the coefficients at M = 9 in Tables
# 1.1 and 1.2, and the prior and noise precisions of Figure 1.17.
BOOK_INTERPOLANT = [0.35, 232.37, -5321.83, 48568.31, -231639.30,
                    640042.26, -1061800.52, 1042400.18, -557682.99, 125201.43]  # fmt: skip
BOOK_ALPHA, BOOK_BETA = 0.005, 11.1

# For random x, whose fits are still drawn over all of [0, 1].
BOOK_POWERS = jp.prml.CONVENTION | {"domain": (0, 1)}


def book_gaussians(count):
    """The same settings for evenly spaced Gaussians, each as wide as their spacing."""
    return BOOK_POWERS | {"basis": jp.Gaussian(np.linspace(0, 1, count), width=1 / (count - 1))}


def run(main, **files):
    """Call `main` in the figure style, with --out and a --NAME FILE option for each of `files`."""
    spell_out_missing_symbols()
    parser = argparse.ArgumentParser(description=inspect.getmodule(main).__doc__)
    parser.add_argument("--out", type=Path, default="results", metavar="DIR", help="for figures")
    for name, meaning in files.items():
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=meaning)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with style():
        main(**vars(options))


def spell_out_missing_symbols():
    """Print λ as "lambda" where the output cannot encode it, as in a pipe on Windows."""
    codecs.register_error(
        "spell", lambda error: (printable(error.object[error.start : error.end]), error.end)
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="spell")


def sine(x):
    return np.sin(2 * np.pi * x)


def noisy_sine(n, seed, even=False):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, n) if even else rng.random(n)
    return x, sine(x) + rng.normal(0, NOISE, n)


def print_table(title, labels, columns, form=".2f"):
    """One row for each label. Columns may stop short."""
    cells = [["", *(printable(str(label)) for label in labels)]]
    for heading, values in columns.items():
        blanks = [""] * (len(labels) - len(values))
        cells.append([printable(heading), *(format(value, form) for value in values), *blanks])
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    print(title, *("  ".join(row).rstrip() for row in zip(*aligned, strict=True)), "", sep="\n")


def print_coefficients(title, columns):
    print_table(title, [f"w{j}" for j in range(max(map(len, columns.values())))], columns)


def draw_points(ax, x, y, label="data"):
    ax.plot(x, y, "o", color=COLORS["data"], fillstyle="none", mew=1.5, zorder=3, label=label)


def draw_sine(ax, title, x=None, t=None):
    """The truth and any data, in the frame that every fit to the noisy sine is drawn in."""
    ax.plot(GRID, sine(GRID), color=COLORS["truth"], ls="--", label="sin 2πx")
    if x is not None:
        draw_points(ax, x, t)
    ax.set(title=title, xlabel="x", ylabel="t", ylim=(-1.7, 1.7))


def draw_fit(ax, curve, label="fit"):
    ax.plot(GRID, curve, color=COLORS["fit"], label=label)


def draw_curves(ax, x, curves, label):
    first, *_ = ax.plot(x, np.asarray(curves).T, color=COLORS["fit"], lw=1, alpha=0.6)
    first.set_label(label)


def draw_predictive(ax, posterior):
    mean, std = posterior(GRID), posterior.std(GRID)
    draw_fit(ax, mean, "predictive mean")
    band = {"color": COLORS["fit"], "alpha": 0.2, "lw": 0, "label": "± 1 standard deviation"}
    ax.fill_between(GRID, mean - std, mean + std, **band)


def draw_errors(ax, x, training, held_out, name="test", marker=""):
    ax.plot(x, training, color=COLORS["data"], marker=marker, label="training")
    ax.plot(x, held_out, color=COLORS["fit"], marker=marker, ls="--", label=name)


def draw_noise(ax, level):
    ax.axhline(level, color=COLORS["noise"], ls=":", label="noise")


def draw_decomposition(ax, x, scores):
    ax.plot(x, scores.bias2, color=COLORS["bias"], ls="--", label="bias²")
    ax.plot(x, scores.variance, color=COLORS["variance"], ls="-.", label="variance")
    ax.plot(x, scores.bias2 + scores.variance, color=COLORS["other"], label="bias² + variance")
    ax.plot(x, scores.error, color=COLORS["error"], label="expected test error")


def legend_below(fig, columns=None):
    """One legend for all panels, where it can hide nothing."""
    entries = {
        label: handle
        for ax in fig.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    fig.legend(entries.values(), entries, loc="outside lower center", ncols=columns or len(entries))


def signed(value, form="g"):
    """A number with a true minus sign, to match the tick labels."""
    return format(value, form).replace("-", "−")
