"""One λ for each of 20 inputs, tuned by gradient ascent on the evidence (PRML §7.2).

Only three inputs matter. The evidence sends the λ of the others up, which switches them off.
"""

import _common as common
import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxpoly as jp
from jaxpoly.plot import COLORS, figure, save

TRUTH = np.r_[1.5, -1.0, 0.5, np.zeros(17)]
POINTS, NOISE, STEPS = 40, 0.5, 300


def tune(X, y, log_lam):
    """ln λ after each step of Adam. It may be a scalar, or one value for each coefficient."""
    optimizer = optax.adam(0.1)
    slope = jax.grad(lambda log_lam: -jp.log_evidence(X, y, jnp.exp(log_lam), 1 / NOISE**2))

    def step(carry, _):
        log_lam, state = carry
        update, state = optimizer.update(slope(log_lam), state)
        return (log_lam + update, state), log_lam + update

    return np.asarray(jax.lax.scan(step, (log_lam, optimizer.init(log_lam)), length=STEPS)[1])


def main(out):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(POINTS, len(TRUTH)))
    y = X @ TRUTH + rng.normal(0, NOISE, POINTS)
    path = tune(X, y, jnp.zeros(len(TRUTH)))
    lams = {"one λ": np.exp(tune(X, y, jnp.zeros(()))[-1]), "a λ each": np.exp(path[-1])}
    thetas = {name: np.asarray(jp.solve(X, y, lam)) for name, lam in lams.items()}

    fig, (paths, coefficients) = figure(1, 2)
    for chosen, color, label in ((TRUTH == 0, "noise", "idle"), (TRUTH != 0, "truth", "useful")):
        first, *_ = paths.plot(path[:, chosen], color=COLORS[color], lw=1.5)
        first.set_label(f"{label} input")
    paths.set(title="Climbing the evidence", xlabel="step", ylabel="ln λ")
    inputs = np.arange(1, len(TRUTH) + 1)
    coefficients.bar(inputs, TRUTH, color=COLORS["truth"], alpha=0.35, label="truth")
    for (name, theta), marker in zip(thetas.items(), "ox", strict=True):
        coefficients.plot(inputs, theta, marker, fillstyle="none", mew=1.5, label=name)
    coefficients.set(
        title="The fits", xlabel="input", ylabel="coefficient", xticks=[1, 5, 10, 15, 20]
    )
    common.legend_below(fig)
    save(fig, out / "relevance")

    # For standard normal inputs, the expected error on a new point is noise² + ‖θ − truth‖².
    columns = {
        "log evidence": [float(jp.log_evidence(X, y, lam, 1 / NOISE**2)) for lam in lams.values()],
        "leave-one-out": [float(jp.leave_one_out(X, y, lam)) for lam in lams.values()],
        "test error": [NOISE**2 + np.sum((theta - TRUTH) ** 2) for theta in thetas.values()],
    }
    common.print_table(f"The noise alone gives an error of {NOISE**2}.", lams, columns, ".3f")


if __name__ == "__main__":
    common.run(main)
