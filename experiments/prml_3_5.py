"""PRML Figures 3.5 and 3.6: bias and variance of 24 Gaussians, over 100 data sets of 25 points.

The book states neither the width nor the inputs. A width of 1/23 and evenly spaced x put the
minimum where it has it. Its Figure 3.6 shows half these values.
"""

import _common as common
import numpy as np
from _common import signed

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save


def main(out):
    log_lams = np.linspace(-3, 3, 121)
    study = jp.bias_variance(
        common.sine,
        x=np.linspace(0, 1, 25),
        noise=common.NOISE,
        datasets=100,
        sampling="plain",
        lams=np.exp(log_lams),
        **common.book_gaussians(24),
    )

    fig, axes = figure(2, 3)
    for (top, bottom), log_lam in zip(axes.T, (2.6, -0.31, -2.4), strict=True):
        cell = study.profile(24, np.exp(log_lam), fits=20)
        common.draw_curves(top, cell.x, cell.fits, "20 of the 100 fits")
        common.draw_sine(top, f"ln λ = {signed(log_lam)}")
        bottom.plot(cell.x, cell["mean"], color=COLORS["error"], label="mean of the 100 fits")
        split = f"bias² {cell.bias2.mean().item():.3f}, variance {cell.variance.mean().item():.3f}"
        common.draw_sine(bottom, split)
    common.legend_below(fig)
    save(fig, out / "prml_3_5")

    best = np.log(study.best().lam.item())
    finding = f"Error is least at ln λ = {signed(best, '.2f')}"
    print(f"{finding}; the book has −0.31.")
    fig, ax = figure()
    common.draw_decomposition(ax, log_lams, study.scores.squeeze())
    ax.axvline(best, color=COLORS["noise"], lw=1)
    ax.set(title=finding, xlabel="ln λ", ylabel="mean squared error", ylim=(0, 0.3))
    ax.legend(loc="upper left")
    save(fig, out / "prml_3_6")


if __name__ == "__main__":
    common.run(main)
