"""Nearest neighbours, a lasso written in JAX, and ridge, on the same data sets.

Of 20 inputs, three matter. The lasso can drop the others, ridge can only shrink them, and they
make every neighbour a distant one.
"""

import _common as common
import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats
from sklearn.neighbors import KNeighborsRegressor

import jaxpoly as jp
from jaxpoly.plot import figure, save

POINTS, INPUTS, NOISE, DATASETS = 30, 20, 0.5, 200
LAMS = np.geomspace(0.1, 100, 16)


def target(x):
    return x[:, 0] - 0.7 * x[:, 1] + 0.5 * x[:, 2]


def lasso(key, x, y, x_test, lam):
    """Minimise ½‖xθ − y‖² + λ‖θ‖₁: take a gradient step, then shrink each θⱼ towards 0."""
    rate = 1 / jnp.linalg.norm(x, 2) ** 2

    def step(_, theta):
        theta -= rate * x.T @ (x @ theta - y)
        return jnp.sign(theta) * jnp.maximum(abs(theta) - rate * lam, 0)

    return x_test @ jax.lax.fori_loop(0, 1000, step, jnp.zeros(INPUTS))


ESTIMATORS = {
    "neighbours": {
        "estimator": KNeighborsRegressor(),
        "grid": {"n_neighbors": [1, 2, 3, 5, 8, 12, 20]},
    },
    "lasso": {"estimator": lasso, "grid": {"lam": LAMS}},
    "ridge": {"basis": jp.Features(intercept=False), "lams": LAMS},
}


def main(out):
    # With plain sampling ridge too is fitted to the noisy y, so one seed gives all the same data.
    shared = {"n": POINTS, "noise": NOISE, "dimension": INPUTS, "inputs": stats.norm()}
    shared |= {"datasets": DATASETS, "sampling": "plain", "seed": 0}
    fig, axes = figure(1, 3, sharey=True)
    for ax, (name, settings) in zip(axes, ESTIMATORS.items(), strict=True):
        study = jp.bias_variance(target, **shared, **settings)
        study.plot("tradeoff", ax)
        best = study.best()
        ax.set(title=f"{name.capitalize()}: least error {best.error:.2f}", ylim=(0, 3))
        ax.get_legend().remove()
        ax.label_outer()
        print(f"{ax.get_title()} ± {best.error_se:.2f}")
    common.legend_below(fig)
    save(fig, out / "three_estimators")


if __name__ == "__main__":
    common.run(main)
