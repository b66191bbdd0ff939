"""PRML Figure 1.8: training and test error against ln λ, at M = 9.

The book's axis, −37.5 to −20, does not follow from eq. 1.4; this one shows the whole valley.
"""

import _common as common
import numpy as np

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION, POINTS


def main(out):
    log_lams, test_set = np.linspace(-35, 2, 149), common.noisy_sine(100, seed=0)
    grid = jp.sweep(*POINTS, [9], np.exp(log_lams), validation=test_set, **CONVENTION)
    rms = np.sqrt(grid.scores[["train", "validation"]].squeeze())
    finding = f"M = 9: test error is least at ln λ = {common.signed(np.log(grid.best().lam))}"
    print(f"{finding}, where it is {rms.validation.min().item():.3f}")

    fig, ax = figure()
    common.draw_errors(ax, log_lams, rms.train, rms.validation)
    common.draw_noise(ax, common.NOISE)
    ax.set(title=finding, xlabel="ln λ", ylabel="RMS error")
    ax.legend()
    save(fig, out / "prml_1_8")


if __name__ == "__main__":
    common.run(main)
