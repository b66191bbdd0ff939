"""PRML Figure 3.14: the evidence for each degree, on the book's ten points.

The book's curve looks like eq. 3.86 less (M + 1)/2 · ln 2π, so both are drawn.
"""

import _common as common
import numpy as np
from _common import BOOK_ALPHA, BOOK_BETA

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION, POINTS


def main(out):
    degrees = np.arange(10)
    grid = jp.sweep(*POINTS, degrees, [BOOK_ALPHA / BOOK_BETA], beta=BOOK_BETA, **CONVENTION)
    evidence = grid.scores.log_evidence.values[:, 0]
    curves = {
        "eq. 3.86": evidence,
        "less (M + 1)/2 · ln 2π": evidence - (degrees + 1) / 2 * np.log(2 * np.pi),
    }
    common.print_table("Log evidence", [f"M = {m}" for m in degrees], curves)

    fig, ax = figure()
    for (name, curve), look in zip(curves.items(), ("o-", "s--"), strict=True):
        ax.plot(degrees, curve, look, label=f"{name}: highest at M = {curve.argmax()}")
    title = f"α = {BOOK_ALPHA}, β = {BOOK_BETA}"
    ax.set(title=title, xlabel="M", ylabel="log evidence", xticks=degrees)
    common.legend_below(fig, columns=1)
    save(fig, out / "prml_3_14")


if __name__ == "__main__":
    common.run(main)
