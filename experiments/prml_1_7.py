"""PRML Figure 1.7 and Table 1.2: the penalty at M = 9.

The book's columns do not follow from eq. 1.4 at the λ that it states. Each is shown beside what
the equation gives there, and beside the λ that does reproduce it.
"""

import _common as common
import numpy as np
from _common import GRID, signed
from scipy.optimize import minimize_scalar

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save
from jaxpoly.prml import CONVENTION, POINTS

# Table 1.2 as printed in Bishop (2006), by stated ln λ.
PRINTED = {
    -18: [0.35, 4.74, -0.77, -31.97, -3.89, 55.28, 41.32, -45.95, -91.53, 72.68],
    0: [0.13, -0.05, -0.06, -0.05, -0.03, -0.02, -0.01, -0.00, 0.00, 0.01],
}


def fit(log_lam):
    return jp.fit(*POINTS, degree=9, lam=np.exp(log_lam), **CONVENTION)


def matching_log_lam(printed, stated):
    def miss(log_lam):
        return abs(fit(log_lam).coef - printed).max()

    # The book seems to have multiplied λ by N, so try that before searching.
    times_n = stated + np.log(len(POINTS[0]))
    if miss(times_n) < 0.005:
        return times_n
    return minimize_scalar(miss, bounds=(stated, stated + 4), options={"xatol": 1e-7}).x


def main(out):
    fig, axes = figure(1, 2)
    table = {"ln λ = -∞": fit(-np.inf).coef, "book, -∞": common.BOOK_INTERPOLANT}
    findings = []
    for ax, (stated, printed) in zip(axes, PRINTED.items(), strict=True):
        matched = matching_log_lam(printed, stated)
        ours, books = fit(stated), fit(matched)
        title = f"ln λ = {signed(stated)} (the book's table: {signed(matched, '.2f')})"
        common.draw_sine(ax, title, *POINTS)
        common.draw_fit(ax, ours(GRID), "fit at the stated λ")
        ax.plot(GRID, books(GRID), color=COLORS["error"], ls=":", label="fit at the table's λ")
        table[f"ln λ = {stated}"] = ours.coef
        table[f"book, {stated}"] = printed
        table[f"ln λ = {matched:.2f}"] = books.coef
        findings.append(
            f"The book's column for ln λ = {stated} is met to "
            f"{abs(books.coef - printed).max():.3f} at ln λ = {matched:.4f} (λ = {books.lam:.4g})."
        )
    common.legend_below(fig)
    save(fig, out / "prml_1_7")

    common.print_coefficients("Table 1.2", table)
    print(*findings, sep="\n")


if __name__ == "__main__":
    common.run(main)
