"""Optax's optimisers against a plain loop. JAXPOLY_EVERY_OPTIMIZER=1 tries all that it ships."""

import functools
import inspect
import os

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from optax import contrib
from oracle import noisy_sine

import jaxpoly as jp

x, y = noisy_sine(23)
X, LAM, RATE, STEPS = np.vander(x, 4, increasing=True), 0.01, 0.01, 12
START = np.array([0.3, -0.2, 0.5, 0.1])
RAW = {"basis": "monomial", "penalize_intercept": True}


def sam(rate, **options):
    return contrib.sam(optax.sgd(rate), optax.chain(contrib.normalize(), optax.sgd(0.1)), **options)


def warm_up(rate):
    return optax.adam(optax.warmup_cosine_decay_schedule(0, rate, 3, STEPS, end_value=rate / 10))


def rate_over_length(rate):
    return optax.stateless(lambda gradient, _: -rate / gradient.size * gradient)


# One for each way of being called, and each way in which padding θ could change a run.
QUICK = {
    "adafactor": optax.adafactor,
    "sophia": contrib.sophia,
    "sam_opaque": functools.partial(sam, opaque_mode=True),
    "lookahead": lambda rate: optax.lookahead(optax.sgd(rate), 5, 0.5),
    "schedule_free_chained": lambda r: optax.chain(optax.clip(1), contrib.schedule_free_sgd(r)),
    "warm_up": warm_up,
    # Its precision follows the type of the rate. The oldest optax lacks it.
    **({"madgrad": contrib.madgrad} if hasattr(contrib, "madgrad") else {}),
    "rate_over_length": rate_over_length,
    "adam_without_epsilon": functools.partial(optax.adam, eps=0.0),
}
COMPOSED = {
    "sam": sam,
    "sam_chained": lambda rate: optax.chain(optax.clip(1), sam(rate)),
    "lookahead_chained": lambda rate: optax.chain(optax.clip(1), QUICK["lookahead"](rate)),
    "mechanize": lambda rate: contrib.mechanize(optax.adam(rate)),
    "schedule_free": lambda rate: contrib.schedule_free(optax.sgd(rate), rate),
    "reduce_on_plateau": lambda r: optax.chain(optax.sgd(r), contrib.reduce_on_plateau(patience=1)),
    "split_real_and_imaginary": lambda rate: contrib.split_real_and_imaginary(optax.adam(rate)),
    "noisy_sgd": functools.partial(optax.noisy_sgd, key=0),
    "multi_steps": lambda rate: optax.MultiSteps(optax.sgd(rate), 2),
    "inject_hyperparams": lambda rate: optax.inject_hyperparams(optax.adam)(rate),
    "backtracking": lambda r: optax.chain(optax.sgd(r), optax.scale_by_backtracking_linesearch(9)),
}


def shipped():
    """Every optimiser in optax and optax.contrib whose first argument is a learning rate."""
    for name, make in (vars(optax) | vars(contrib)).items():
        if not inspect.isfunction(make) or name.startswith(("_", "scale_by")) or name == "dpsgd":
            continue
        if next(iter(inspect.signature(make).parameters), "").endswith("learning_rate"):
            yield name, make


FACTORIES = QUICK
if os.environ.get("JAXPOLY_EVERY_OPTIMIZER"):
    FACTORIES = dict(shipped()) | COMPOSED | QUICK


def plain_loop(name, size):
    """θ and the loss after each update, as the optimiser's own documentation has it."""

    def objective(theta):
        return 0.5 * jnp.sum((X[:, :size] @ theta - y) ** 2) + 0.5 * LAM * theta @ theta

    optimizer, params = FACTORIES[name](RATE), jnp.asarray(START[:size])
    lookahead = name.startswith("lookahead")
    if lookahead:
        params = optax.LookaheadParams.init_synced(params)

    @jax.jit
    def step(params, state):
        value, grad = jax.value_and_grad(objective)(params.fast if lookahead else params)
        extras = {}
        if name in ("lbfgs", "backtracking"):
            extras = {"value": value, "grad": grad, "value_fn": objective}
        elif name in ("polyak_sgd", "momo", "momo_adam", "reduce_on_plateau"):
            extras = {"value": value}
        elif name == "sophia":
            extras = {"obj_fn": objective}
        elif name == "sam_opaque":
            extras = {"grad_fn": jax.grad(lambda theta, _: objective(theta))}
        updates, state = optimizer.update(grad, state, params, **extras)
        params = optax.apply_updates(params, updates)
        theta = params.slow if lookahead else params
        if name.startswith("schedule_free"):
            own = state[1] if name.endswith("chained") else state
            theta = contrib.schedule_free_eval_params(own, params)
        return params, state, theta, objective(theta)

    state, path, losses = optimizer.init(params), [], []
    for _ in range(STEPS):
        params, state, theta, value = step(params, state)
        path.append(theta)
        losses.append(value)
    assert np.isfinite(losses).all()
    return np.array(path), np.array(losses)


@pytest.mark.parametrize("name", FACTORIES)
def test_equals_a_plain_loop_whatever_the_rest_of_the_grid(name):
    make = FACTORIES[name]
    with jax.enable_x64(True):
        path, losses = plain_loop(name, 2)
        walk = jp.descend(START[:2], X[:, :2], y, LAM, make(RATE), STEPS, path=True)
    np.testing.assert_allclose(walk.path, path, rtol=1e-8)
    np.testing.assert_allclose(walk.loss, losses, rtol=1e-8)
    np.testing.assert_allclose(walk.theta, path[-1], rtol=1e-8)

    ridge = np.linalg.solve(X[:, :2].T @ X[:, :2] + LAM * np.eye(2), X[:, :2].T @ y)
    gaps = losses - 0.5 * (y @ y - y @ X[:, :2] @ ridge)
    tolerance = np.sort(gaps)[STEPS // 2] * (1 + 1e-9) + 1e-11
    options = {"learning_rates": RATE, "start": START, "tolerance": tolerance, **RAW}
    race = jp.compare_optimizers(x, y, [1, 3], LAM, {name: make}, STEPS, **options)
    line = race.scores.sel(degree=1).squeeze()
    np.testing.assert_allclose(line.path[1:], np.pad(path, [(0, 0), (0, 2)]), rtol=1e-8)
    np.testing.assert_allclose(line.loss[1:], losses, rtol=1e-8)
    assert line.steps_to_tolerance == np.argmax(np.r_[line.gap[0], gaps] <= tolerance)


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (contrib.dpsgd(0.1, 1.0, 0.1, 0), "dpsgd"),
        (optax.lookahead(contrib.schedule_free_sgd(0.1), 2, 0.5), "lookahead with schedule_free"),
    ],
)
def test_refused_by_name(optimizer, message):
    with pytest.raises(ValueError, match=message):
        jp.descend(START, X, y, LAM, optimizer, 2)
    with pytest.raises(ValueError, match=rf"optimizers\['mine'\].*{message}"):
        jp.compare_optimizers(x, y, 3, LAM, {"mine": optimizer}, 2)


def test_elementwise_optimizers_share_one_program_over_degrees():
    from jaxpoly._race.optimizers import Given
    from jaxpoly._race.sharing import can_pad

    for optimizer in (optax.adam(optax.cosine_decay_schedule(0.1, 9)), optax.sgd, optax.rmsprop):
        assert can_pad(Given(optimizer), 1, 10)
        assert can_pad(Given(optimizer), 9, 10)
