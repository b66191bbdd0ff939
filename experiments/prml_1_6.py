"""PRML Figure 1.6: more data tames the polynomial of degree 9."""

import _common as common
import numpy as np
from _common import GRID

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION


def main(out):
    fig, axes = figure(1, 2)
    for ax, n in zip(axes, (15, 100), strict=True):
        x, t = common.noisy_sine(n, seed=1, even=True)
        curve = jp.fit(x, t, degree=9, **CONVENTION)(GRID)
        common.draw_sine(ax, f"M = 9, N = {n}", x, t)
        common.draw_fit(ax, curve)
        distance = np.sqrt(np.mean((curve - common.sine(GRID)) ** 2))
        print(f"N = {n}: the RMS distance from the fit to the sine is {distance:.3f}")
    common.legend_below(fig)
    save(fig, out / "prml_1_6")


if __name__ == "__main__":
    common.run(main)
