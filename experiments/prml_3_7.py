"""PRML Figure 3.7: the posterior of a straight line, as points arrive."""

import _common as common
import numpy as np
from scipy.stats import multivariate_normal, norm

import jaxpoly as jp
from jaxpoly.plot import figure, save
from jaxpoly.prml import CONVENTION

TRUE_WEIGHTS, NOISE, ALPHA = np.array([-0.3, 0.5]), 0.2, 2.0
AXIS = np.linspace(-1, 1, 201)
WEIGHTS = np.dstack(np.meshgrid(AXIS, AXIS))


def belief_after(x, t):
    if len(x) == 0:
        return multivariate_normal([0, 0], np.eye(2) / ALPHA)
    posterior = jp.posterior(x, t, 1, ALPHA, 1 / NOISE**2, domain=(-1, 1), **CONVENTION)
    return multivariate_normal(posterior.mean, posterior.cov)


def draw_density(ax, density, title):
    ax.imshow(density, origin="lower", extent=(-1, 1, -1, 1), aspect="auto")
    ax.plot(*TRUE_WEIGHTS, "P", color="white", mec="black", ms=9, label="true weights")
    ax.set(title=title, xlabel="w₀", ylabel="w₁")


def main(out):
    rng = np.random.default_rng(9)
    x = rng.uniform(-1, 1, 20)
    t = TRUE_WEIGHTS[0] + TRUE_WEIGHTS[1] * x + rng.normal(0, NOISE, 20)

    fig, axes = figure(3, 4, figsize=(13, 9.4))
    for (top, middle, bottom), n in zip(axes.T, (0, 1, 2, 20), strict=True):
        if n:
            likelihood = norm.pdf(t[n - 1], WEIGHTS @ [1, x[n - 1]], NOISE)
            draw_density(top, likelihood, f"Likelihood of point {n}")
        else:
            top.set_axis_off()
        belief = belief_after(x[:n], t[:n])
        draw_density(middle, belief.pdf(WEIGHTS), f"Posterior, N = {n}" if n else "Prior")
        lines = [w0 + w1 * AXIS for w0, w1 in belief.rvs(6, random_state=rng)]
        common.draw_curves(bottom, AXIS, lines, "six lines drawn from the density above")
        common.draw_points(bottom, x[:n], t[:n])
        bottom.set(xlabel="x", ylabel="t", xlim=(-1, 1), ylim=(-1.2, 1.2))
        spread = np.sqrt(np.diag(belief.cov))
        print(f"N = {n:2}: weights {belief.mean.round(2)} ± {spread.round(2)}")
    for ax in axes.flat:
        ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    common.legend_below(fig)
    save(fig, out / "prml_3_7")


if __name__ == "__main__":
    common.run(main)
