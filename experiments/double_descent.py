"""Double descent: test error peaks where there are as many terms as points, unless λ is tuned.

The inputs are fixed, since with random ones the mean error is infinite near the peak. The basis
is Legendre, since powers show no second descent. Every value is exact: nothing is sampled.
"""

import _common as common
import numpy as np

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

POINTS = 15
LAMS = [0, *np.logspace(-4, 2, 61)]


def errors(n, degrees):
    """Expected test error over (degree, λ), for n evenly spaced inputs."""
    x = np.linspace(0, 1, n)
    study = jp.bias_variance(
        common.sine,
        x=x,
        noise=common.NOISE,
        degrees=degrees,
        lams=LAMS,
        basis="legendre",
    )
    return study.scores.error.values


def draw(ax, axis, places, error, threshold):
    unpenalised, tuned = error[:, 0], error.min(axis=1)
    ax.plot(places, unpenalised, color=COLORS["fit"], label="λ = 0 (minimum norm)")
    ax.plot(places, tuned, color=COLORS["data"], ls="--", label="best λ")
    common.draw_noise(ax, common.NOISE**2)
    ax.axvline(threshold, color=COLORS["noise"], lw=1, zorder=1, label="as many terms as points")
    ax.set(xlabel=axis, ylabel="expected test error", yscale="log")
    peak = unpenalised.argmax()
    print(
        f"At λ = 0 the error peaks at {axis} {places[peak]}, at {unpenalised[peak]:.3g}, where the "
        f"best λ gives {tuned[peak]:.3g}. By {axis} {places[-1]} it is {unpenalised[-1]:.3g}."
    )


def main(out):
    fig, (left, right) = figure(1, 2, sharey=True, figsize=(11, 4.8))
    degrees, sizes = range(4 * POINTS + 1), range(3, 4 * POINTS + 1)
    draw(left, "degree", degrees, errors(POINTS, degrees), POINTS - 1)
    left.set_title(f"{POINTS} points")
    draw(right, "sample size", sizes, np.vstack([errors(n, [POINTS - 1]) for n in sizes]), POINTS)
    right.set_title(f"Degree {POINTS - 1}")
    common.legend_below(fig)
    save(fig, out / "double_descent")


if __name__ == "__main__":
    common.run(main)
