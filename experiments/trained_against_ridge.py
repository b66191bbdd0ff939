"""Plain descent, minibatch descent and Adam against ridge, by bias and variance, at degree 9.

Each traces a path as it trains, and ridge as λ falls. The lower path has less variance for a bias.
"""

import _common as common
import numpy as np
import optax

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

# Descent from 0 holds back the intercept too, so ridge penalises it.
SHARED = {"n": 25, "noise": common.NOISE, "degrees": 9, "penalize_intercept": True}
STEPS = np.unique(np.geomspace(1, 3000, 30).round().astype(int))
# The loss is a sum, so a fifth of the rows takes five times the rate.
TRAINED = {
    "plain descent": jp.Trained(jp.plain_descent(0.02), STEPS),
    "minibatches of 5": jp.Trained(jp.plain_descent(0.1), STEPS, batch_size=5),
    "Adam": jp.Trained(optax.adam(0.02), STEPS),
}


def main(out):
    studies = {"ridge": jp.bias_variance(common.sine, lams=np.geomspace(100, 1e-3, 41), **SHARED)}
    for name, trained in TRAINED.items():
        studies[name] = jp.bias_variance(common.sine, estimator=trained, **SHARED)

    fig, ax = figure(figsize=(9, 5.4))
    table = {}
    for (name, study), dashes in zip(studies.items(), ("-", "--", "-.", ":"), strict=True):
        scores, best = study.scores.squeeze(), study.best()
        label = f"{name}: least error {best.error:.3f}"
        (line,) = ax.plot(scores.bias2, scores.variance, ls=dashes, label=label)
        ax.plot(best.bias2, best.variance, "*", color=line.get_color(), ms=15, mec=COLORS["error"])
        table[name] = [best.error, best.error_se, best.bias2, best.variance, best.variance_seed]
    rows = ["error", "its standard error", "bias²", "variance", "of which from the seed"]
    common.print_table("At the least error", rows, table, ".4f")
    ax.set(xscale="log", yscale="log", xlabel="bias²", ylabel="variance", ylim=(3e-3, 0.3))
    ax.set_title("Training runs from right to left; a star marks the least error")
    ax.legend()
    save(fig, out / "trained_against_ridge")


if __name__ == "__main__":
    common.run(main)
