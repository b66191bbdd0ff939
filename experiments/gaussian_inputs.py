"""Double descent on Gaussian inputs: a study of least squares, over its closed form.

The truth is linear in 100 inputs, of which a fit uses the first p. The setting is that of Belkin,
Hsu and Xu, "Two models of double descent for weak features" (2019).
"""

import _common as common
import numpy as np
from scipy import stats

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

POINTS, INPUTS, NOISE = 40, 100, 0.2
SLOPES = np.full(INPUTS, 1 / np.sqrt(INPUTS))
USED = [*range(4, 36, 4), 35, 39, 40, 41, 45, 48, *range(52, INPUTS + 1, 8)]


def closed_form(p):
    """The expected test error, from the moments of the inverse Wishart distribution."""
    seen = SLOPES[:p] @ SLOPES[:p]
    unseen = SLOPES[p:] @ SLOPES[p:] + NOISE**2
    if p <= POINTS - 2:
        return unseen * (1 + p / (POINTS - p - 1))
    if p >= POINTS + 2:
        return seen * (1 - POINTS / p) + unseen * (1 + POINTS / (p - POINTS - 1))
    return np.inf


def main(out):
    study = jp.bias_variance(
        lambda x: x @ SLOPES,
        n=POINTS,
        noise=NOISE,
        dimension=INPUTS,
        inputs=stats.norm(),
        basis=jp.Features(intercept=False),
        degrees=USED,
        lams=0,
    )
    scores = study.scores.squeeze()
    finite = np.isfinite(scores.error)
    print(f"The error is infinite at p = {scores.degree[~finite].values.tolist()}.")
    scores = scores.sel(degree=finite)
    expected = [closed_form(p) for p in scores.degree.values]
    misses = abs(scores.error - expected) / scores.error_se
    print(f"Elsewhere it is off the closed form by at most {misses.max():.1f} standard errors.")

    fig, ax = figure(figsize=(9, 5.4))
    every = range(1, INPUTS + 1)
    ax.plot(every, [closed_form(p) for p in every], color=COLORS["truth"], label="closed form")
    dots = {"fmt": "o", "ms": 5, "color": COLORS["error"], "label": "error ± 2 standard errors"}
    ax.errorbar(scores.degree, scores.error, 2 * scores.error_se, **dots)
    ax.plot(scores.degree, scores.bias2, "s", ms=4, color=COLORS["bias"], label="bias²")
    ax.plot(scores.degree, scores.variance, "^", ms=5, color=COLORS["variance"], label="variance")
    ax.axvline(POINTS, color=COLORS["noise"], lw=1)
    ax.set(xlabel="inputs used, p", ylabel="mean squared error", ylim=(0, 8))
    ax.set_title(f"Least squares on {POINTS} points, with the least norm past p = {POINTS}")
    ax.legend()
    save(fig, out / "gaussian_inputs")


if __name__ == "__main__":
    common.run(main)
