"""PRML Figure 1.5: training and test error against the degree M.

These are the RMS errors of eq. 1.3. The book plots its training errors divided by √2.
"""

import _common as common
import numpy as np

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION, POINTS


def main(out):
    degrees, test_set = range(10), common.noisy_sine(100, seed=0)
    grid = jp.sweep(*POINTS, degrees, [0], validation=test_set, **CONVENTION)
    rms = np.sqrt(grid.scores[["train", "validation"]].squeeze())

    fig, ax = figure()
    common.draw_errors(ax, degrees, rms.train, rms.validation, marker="o")
    common.draw_noise(ax, common.NOISE)
    title = f"Test error is least at M = {grid.best().degree}"
    ax.set(title=title, xlabel="M", ylabel="RMS error", xticks=degrees)
    ax.legend()
    save(fig, out / "prml_1_5")

    table = {"training": rms.train.values, "test": rms.validation.values}
    common.print_table("RMS error (eq. 1.3)", [f"M = {m}" for m in degrees], table, ".4f")


if __name__ == "__main__":
    common.run(main)
