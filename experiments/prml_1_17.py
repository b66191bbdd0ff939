"""PRML Figure 1.17: the predictive distribution of a Bayesian polynomial of degree 9."""

import _common as common
from _common import BOOK_ALPHA, BOOK_BETA, GRID

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION, POINTS


def main(out):
    posterior = jp.posterior(*POINTS, 9, BOOK_ALPHA, BOOK_BETA, **CONVENTION)
    std = posterior.std(GRID)
    print(f"The predictive standard deviation runs from {std.min():.3f} to {std.max():.3f}.")

    fig, ax = figure()
    common.draw_sine(ax, f"M = 9, α = {BOOK_ALPHA}, β = {BOOK_BETA}", *POINTS)
    common.draw_predictive(ax, posterior)
    ax.legend(loc="lower left")
    save(fig, out / "prml_1_17")


if __name__ == "__main__":
    common.run(main)
