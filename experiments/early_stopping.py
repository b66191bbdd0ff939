"""Training time as a regulariser: plain descent stopped early, beside ridge, at degree 9."""

import _common as common
import numpy as np

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

# The same seed gives both the same data sets. Descent from 0 holds back the intercept too, so
# ridge penalises it.
SETTINGS = {"n": 25, "noise": common.NOISE, "degrees": [9], "penalize_intercept": True, "seed": 0}


def main(out):
    steps = np.unique(np.geomspace(1, 1e5, 61).round().astype(int))
    lams = np.geomspace(30, 3e-4, 61)
    stopped = jp.bias_variance(common.sine, steps=steps, **SETTINGS)
    ridge = jp.bias_variance(common.sine, lams=lams, **SETTINGS)

    fig, (left, right) = figure(1, 2, sharey=True, figsize=(11, 4.8))
    panels = [
        (left, "Early stopping", stopped, "step", "steps"),
        (right, "Ridge", ridge, "lam", "λ"),
    ]
    for ax, name, study, axis, label in panels:
        scores, best = study.scores.squeeze(), study.best()
        common.draw_decomposition(ax, scores[axis], scores)
        ax.plot(best[axis], best.error, "*", color=COLORS["error"], ms=15, label="least error")
        error = f"{best.error:.4f} ± {best.error_se:.4f}"
        ax.set(title=f"{name}: least error {error}", xlabel=label, xscale="log", ylim=(0, 0.55))
        print(f"{ax.get_title()}, at {label} = {best[axis].item():.4g}")
    left.set_ylabel("mean squared error")
    right.invert_xaxis()  # so that both models grow more flexible to the right
    common.legend_below(fig)
    save(fig, out / "early_stopping")


if __name__ == "__main__":
    common.run(main)
