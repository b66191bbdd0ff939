"""PRML Figures 1.2 and 1.4, and Table 1.1: four polynomials through the book's ten points."""

import _common as common
from _common import GRID

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION, POINTS

# Table 1.1 as printed in Bishop (2006), where M = 3 is misprinted as 6.
PRINTED = {
    0: [0.19],
    1: [0.82, -1.27],
    3: [0.31, 7.99, -25.43, 17.37],
    9: common.BOOK_INTERPOLANT,
}


def main(out):
    fig, ax = figure()
    common.draw_sine(ax, "Ten noisy samples of a sine", *POINTS)
    ax.legend()
    save(fig, out / "prml_1_2")

    fig, axes = figure(2, 2)
    table, difference = {}, 0
    for ax, (degree, printed) in zip(axes.flat, PRINTED.items(), strict=True):
        model = jp.fit(*POINTS, degree, **CONVENTION)
        common.draw_sine(ax, f"M = {degree}", *POINTS)
        common.draw_fit(ax, model(GRID))
        table |= {f"M = {degree}": model.coef, f"book, {degree}": printed}
        difference = max(difference, abs(model.coef - printed).max())
    common.legend_below(fig)
    save(fig, out / "prml_1_4")

    common.print_coefficients("Table 1.1", table)
    print(f"The largest difference is {difference:.2f}; the targets are known to six decimals.")


if __name__ == "__main__":
    common.run(main)
