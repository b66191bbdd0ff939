"""How much test error each way of choosing degree and λ gives away against the best cell.

The best cell is an oracle's choice, since finding it takes the truth. `Tuned` lets each data set
choose for itself.
"""

import _common as common
import numpy as np

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

SHARED = {"n": 25, "noise": common.NOISE, "degrees": range(13), "lams": np.logspace(-6, 1, 22)}
DATASETS = 320
NAMES = {
    "auto": "auto",
    "log_evidence": "evidence",
    "loo": "leave-one-out",
    "kfold": "5-fold",
    "gcv": "GCV",
}


def main(out):
    oracle = jp.bias_variance(common.sine, **SHARED).best()
    tuned = jp.bias_variance(common.sine, estimator=jp.Tuned([*NAMES]), datasets=DATASETS, **SHARED)
    scores = tuned.scores.assign(loss=tuned.scores.error - oracle.error.item())

    print(f"The best cell has an error of {oracle.error:.4f} and variance {oracle.variance:.4f}.\n")
    rows = {"loss": "mean loss", "error_se": "its standard error", "variance": "variance"}
    table = {name: [scores[row].sel(by=by) for row in rows] for by, name in NAMES.items()}
    common.print_table(f"Over {DATASETS} data sets", list(rows.values()), table, ".4f")

    fig, ax = figure(figsize=(9, 4.4))
    for unsettled, label, color in (
        (False, "± 2 standard errors", COLORS["bias"]),
        (True, "unsettled: a few wild fits make most of it", COLORS["variance"]),
    ):
        (places,) = np.nonzero(scores.unsettled.values == unsettled)
        some = scores.isel(by=places)
        margins = None if unsettled else 2 * some.error_se
        bars = ax.barh(places, some.loss, xerr=margins, color=color, label=label)
        ax.bar_label(bars, fmt="{:.2g}", padding=4)
    ax.set_yticks(range(len(NAMES)), NAMES.values())
    ax.set(xscale="log", xlim=(1e-3, 100), xlabel="mean test error above the best cell's")
    ax.set_title(f"Choosing degree and λ on each of {DATASETS} data sets of 25 points")
    ax.invert_yaxis()
    ax.legend(loc="upper right")
    save(fig, out / "selection_contest")


if __name__ == "__main__":
    common.run(main)
