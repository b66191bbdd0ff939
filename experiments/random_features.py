"""Random ReLU features: the error peaks at interpolation, and the best λ removes the peak.

Each data set draws its own features, so the seed is a third source of variance.
"""

import _common as common
import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

POINTS, INPUTS = 40, 10
WIDTHS = [2, 4, 8, 14, 22, 30, 35, 40, 45, 54, 70, 100, 170, 300]
LAMS = [0.02, 0.1, 0.5, 2, 8, 32]


def target(x):
    return np.tanh(x.sum(axis=1) / np.sqrt(INPUTS))


def draw_weights(key):
    return jax.random.normal(key, (INPUTS, max(WIDTHS))) / np.sqrt(INPUTS)


def relu(weights, x):
    return jnp.maximum(x @ weights, 0)


def main(out):
    study = jp.bias_variance(
        target,
        n=POINTS,
        noise=common.NOISE,
        dimension=INPUTS,
        inputs=stats.norm(),
        basis=jp.Features(relu, intercept=False, draw=draw_weights),
        degrees=WIDTHS,
        lams=LAMS,
        datasets=512,
    )
    error = study.scores.error
    weak, tuned = error.sel(lam=LAMS[0]), error.min("lam")
    columns = {f"λ = {LAMS[0]:g}": weak.values, "best λ": tuned.values}
    common.print_table("Expected test error, by width", WIDTHS, columns, ".3f")
    peak = study.scores.sel(degree=weak.idxmax(), lam=LAMS[0])
    print(f"The peak is at width {peak.degree:.0f}. Its variance:")
    for source in ("inputs", "noise", "seed"):
        print(f"  from the {source} {peak[f'variance_{source}']:.2f}")

    fig, (left, right) = figure(1, 2, figsize=(11, 4.8))
    left.plot(WIDTHS, weak, "o-", color=COLORS["fit"], label=f"λ = {LAMS[0]:g}")
    left.plot(WIDTHS, tuned, "s--", color=COLORS["data"], label="best λ")
    left.set(title=f"{POINTS} points", xlabel="features", ylabel="expected test error")
    left.set(xscale="log", ylim=(0, 1.1 * weak.max()))
    left.xaxis.set_major_formatter("{x:g}")
    left.legend()
    study.plot("sources", right, lam=LAMS[0])
    right.set(title=f"At λ = {LAMS[0]:g}", xlabel="features", ylim=left.get_ylim())
    save(fig, out / "random_features")


if __name__ == "__main__":
    common.run(main)
