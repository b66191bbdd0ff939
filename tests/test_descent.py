import jax
import numpy as np
import optax
import pytest
from oracle import assert_close, noisy_sine

import jaxpoly as jp

x, y = noisy_sine(23)
X, LAM = np.vander(x, 4, increasing=True), 0.01
RAW = {"basis": "monomial", "penalize_intercept": True}
OPTIMIZERS = {
    "plain": jp.plain_descent(0.02),
    "momentum": optax.sgd(0.02, 0.9),
    "nesterov": optax.sgd(0.02, 0.9, nesterov=True),
    "adam": optax.adam(optax.cosine_decay_schedule(0.05, 200)),
    "lbfgs": optax.lbfgs(),
}


def objective(theta):
    # Copies, or JAX would remember these arrays as float64 in the tests that run in float32.
    return 0.5 * ((X.copy() @ theta - y.copy()) ** 2).sum() + 0.5 * LAM * (theta**2).sum()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_paths_equal_a_python_loop(name):
    optimizer, steps = OPTIMIZERS[name], 10 if name == "lbfgs" else 150
    with jax.enable_x64(True):
        theta, losses = np.zeros(4), []
        state = optimizer.init(theta)
        update = jax.jit(
            optax.with_extra_args_support(optimizer).update, static_argnames="value_fn"
        )
        for _ in range(steps):
            slope = X.T @ (X @ theta - y) + LAM * theta
            change, state = update(
                slope, state, theta, value=objective(theta), grad=slope, value_fn=objective
            )
            theta = theta + np.asarray(change)
            losses.append(objective(theta))
        walk = jp.descend(np.zeros(4), X, y, LAM, optimizer, steps)
        assert_close(walk.theta, theta, 1e-8)
        np.testing.assert_allclose(walk.loss, losses, rtol=1e-8)
    race = (
        jp.compare_optimizers(x, y, [1, 3], LAM, {name: optimizer}, steps, **RAW)
        .scores.sel(degree=3)
        .squeeze()
    )
    assert_close(race.theta, theta, 1e-8)
    np.testing.assert_allclose(race.loss[1:], losses, rtol=1e-8)


@pytest.mark.parametrize("name", ["adam", "lbfgs"])
@pytest.mark.parametrize("x64", [False, True])
def test_float32_stays_float32(name, x64):
    with jax.enable_x64(x64):
        start = np.zeros(4, np.float32)
        walk = jp.descend(start, np.float32(X), np.float32(y), LAM, OPTIMIZERS[name], 20)
        assert walk.theta.dtype == walk.loss.dtype == np.float32
        assert walk.loss[-1] < objective(start)


def test_plain_descent_and_its_gap_follow_the_closed_form():
    xv, yv = noisy_sine(9, seed=1)
    race = jp.compare_optimizers(
        x, y, 3, 1.0, {"plain": OPTIMIZERS["plain"]}, 1200, validation=(xv, yv), **RAW
    )
    scores = race.scores.squeeze()
    curvature, axes = np.linalg.eigh(X.T @ X + np.eye(4))
    optimum = axes.T @ X.T @ y / curvature

    def miss(steps):
        return optimum * (1 - 0.02 * curvature) ** steps[:, None]

    gaps = 0.5 * miss(np.arange(1201)) ** 2 @ curvature
    assert gaps[-1] < 1e-20
    np.testing.assert_allclose(scores.gap, gaps[scores.step], rtol=1e-3)
    assert scores.steps_to_tolerance == np.argmax(gaps <= 1e-8 * 0.5 * ((y - y.mean()) ** 2).sum())
    assert scores.stable_step.item() == pytest.approx(2 / curvature[-1])
    assert scores.condition.item() == pytest.approx(curvature[-1] / curvature[0])
    assert scores.step.size <= 200
    assert (scores.step[0], scores.step[-1]) == (0, 1200)
    fits = (optimum - miss(scores.step.values)) @ axes.T @ np.vander(xv, 4, True).T
    np.testing.assert_allclose(scores.validation, ((fits - yv) ** 2).mean(axis=1), rtol=1e-10)
    assert_close(race.predict(xv).squeeze(), fits[-1], 1e-10)
    trained = (optimum - miss(scores.step.values)) @ axes.T @ X.T
    np.testing.assert_allclose(scores.train, ((trained - y) ** 2).mean(axis=1), rtol=1e-10)


def test_every_default_optimizer_reaches_the_optimum():
    race = jp.compare_optimizers(x, y, [0, 1, 3], [0, 1], steps=2000, basis="legendre")
    assert list(race.scores.optimizer) == ["plain", "momentum", "nesterov", "adam", "lbfgs"]
    assert abs(race.scores.theta - race.scores.optimum).max() < 1e-6
    assert str(race).count("6 of 6") == 5


def test_an_epoch_of_uneven_minibatches_adds_up_to_one_full_gradient():
    theta, rate = np.arange(4.0), 1e-9
    with jax.enable_x64(True):
        walk = jp.descend(theta, X, y, 5.0, jp.plain_descent(rate), 3, batch_size=10)
    assert_close((theta - np.asarray(walk.theta)) / rate, X.T @ (X @ theta - y) + 5 * theta, 1e-6)


def test_minibatches_are_shuffled_by_the_seed():
    def final(seed):
        race = jp.compare_optimizers(
            x, y, 1, 0, {"sgd": OPTIMIZERS["plain"]}, 500, batch_size=5, seed=seed
        )
        assert race.scores.gap[..., -1] < 0.1
        return race.scores.theta.values

    assert np.array_equal(final(0), final(0))
    assert not np.array_equal(final(0), final(1))


def test_each_epoch_visits_every_row_once_in_an_order_of_its_own():
    # Each row moves only its own coefficient.
    walk = jp.descend(
        np.zeros(12), np.eye(12), np.ones(12), 0, jp.plain_descent(0.5), 24, batch_size=1, path=True
    )
    first, second = np.diff(walk.path, axis=0, prepend=0).argmax(axis=1).reshape(2, 12).tolist()
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second


def test_a_diverged_cell_is_flagged_and_harms_no_other():
    points = np.arange(11.0)
    race = jp.compare_optimizers(
        points,
        2 * points,
        [0, 2],
        0,
        {"sgd": optax.sgd},
        learning_rates=[0.01, 1e-6],
        basis="monomial",
    )
    scores = race.scores.squeeze()
    assert scores.diverged.values.tolist() == [[False, True], [False, False]]
    assert scores.theta[0, 0].values == pytest.approx([10, 0, 0])
    assert np.isnan(scores.steps_to_tolerance[:, 1]).all()
    limit = 2 / np.linalg.norm(np.vander(points, 3), 2) ** 2
    assert f"{limit:.3g}" in str(race)


@pytest.mark.parametrize("name", ["adam", "lookahead", "schedule_free"])
def test_ten_runs_of_20_steps_equal_one_of_200(name):
    optimizer = {
        "adam": OPTIMIZERS["adam"],
        "lookahead": optax.lookahead(optax.sgd(0.02), 7, 0.5),
        "schedule_free": optax.contrib.schedule_free_sgd(0.02),
    }[name]
    problem, options = (X, y, LAM, optimizer), {"batch_size": 9, "path": True}
    whole = jp.descend(np.zeros(4), *problem, 200, key=jax.random.key(5), **options)
    parts = [jp.descend(np.zeros(4), *problem, 20, key=jax.random.key(5), **options)]
    for _ in range(9):  # an epoch is 3 steps, so most of these begin in the middle of one
        parts.append(jp.descend(parts[-1].theta, *problem, 20, state=parts[-1].state, **options))
    np.testing.assert_array_equal(np.vstack([part.path for part in parts]), whole.path)
    np.testing.assert_array_equal(np.hstack([part.loss for part in parts]), whole.loss)


def test_a_state_from_another_kind_of_run_is_refused():
    walk = jp.descend(np.zeros(4), X, y, LAM, OPTIMIZERS["momentum"], 2)
    assert walk.path is None
    with pytest.raises(ValueError, match="another kind of run"):
        jp.descend(walk.theta, X, y, LAM, OPTIMIZERS["adam"], 2, state=walk.state)
    with pytest.raises(TypeError, match=r"\.state"):
        jp.descend(walk.theta, X, y, LAM, OPTIMIZERS["momentum"], 2, state=walk)


def test_resuming_works_under_vmap_and_grad():
    def twice(lam):
        first = jp.descend([0.0], [[1.0]], [1.0], lam, OPTIMIZERS["plain"], 1)
        rest = jp.descend(
            first.theta, [[1.0]], [1.0], lam, OPTIMIZERS["plain"], 1, state=first.state
        )
        return rest.theta[0]  # 2η − η²(1 + λ)

    assert_close(jax.vmap(jax.grad(twice))(np.array([0.0, 3.0])), [-(0.02**2)] * 2, 1e-5)


def test_the_default_tolerance_follows_the_units_of_y():
    def arrivals(y, **options):
        race = jp.compare_optimizers(x, y, [1, 3], 0, ["plain", "adam"], 2000, **options)
        return race.scores.steps_to_tolerance.values

    usual = arrivals(y)
    assert (usual > 10).all()
    for unit in (1e-4, 1e-30, 1e12):
        np.testing.assert_array_equal(arrivals(unit * y), usual)
    assert (arrivals(1e-4 * y, tolerance=1e-6) == 0).all()  # one that is given is absolute
    assert (arrivals(y + 1e4)[0] >= usual[0]).all()
    assert (arrivals(np.full(23, 0.1))[0] > 10).all()
    assert (arrivals(np.zeros(23)) == 0).all()
    with pytest.raises(ValueError, match="underflows"):
        arrivals(1e-200 * y)


def test_a_default_optimizer_ignores_the_start_of_higher_degrees():
    alone = jp.compare_optimizers(x, y, 1, 0, ["adam"], 30, start=[1, 2])
    beside = jp.compare_optimizers(x, y, [1, 3], 0, ["adam"], 30, start=[1, 2, 50, 90])
    assert_close(beside.scores.path[0, 0, 0, :, :2], alone.scores.path[0, 0, 0], 1e-10)


def test_named_optimizers_take_learning_rates():
    rates, names = [0.01, 0.03], ["plain", "nesterov", "adam"]
    race = jp.compare_optimizers(x, y, 3, LAM, names, 20, learning_rates=rates, **RAW)
    assert race.scores.path.dims[:2] == ("optimizer", "learning_rate")
    optimizers = [optax.sgd(0.03), optax.sgd(0.03, 0.9, nesterov=True), optax.adam(0.03)]
    for name, optimizer in zip(names, optimizers, strict=True):
        with jax.enable_x64(True):
            walk = jp.descend(np.zeros(4), X, y, LAM, optimizer, 20, path=True)
        path = race.scores.path.sel(optimizer=name, learning_rate=0.03).squeeze()
        assert_close(path[1:], walk.path, 1e-10)


def test_starts():
    def first_loss(**start):
        race = jp.compare_optimizers(x, y, 3, LAM, {"p": OPTIMIZERS["plain"]}, 1, **start, **RAW)
        return race.scores.loss.sel(step=0).item()

    assert first_loss(start=[1, 2, 3, 4]) == pytest.approx(objective(np.arange(1, 5)))
    drawn = np.random.default_rng(3).uniform(-0.12, 0.12, 4)
    assert first_loss(start_range=0.12, seed=3) == pytest.approx(objective(drawn))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": 0}, "steps"),
        ({"steps": 2.5}, "steps"),
        ({"batch_size": 0}, "batch_size"),
        ({"start": [0, 0]}, "start must have"),
        ({"start": [0, np.nan, 0, 0]}, "start must be finite"),
        ({"start_range": -1}, "start_range"),
        ({"optimizers": {"a": optax.adam}}, "needs learning_rates"),
        (
            {"optimizers": {"a": optax.adam}, "learning_rates": [0]},
            "learning_rates must be positive",
        ),
        ({"optimizers": {"a": optax.adam(1.0)}, "learning_rates": [1]}, "no effect"),
        ({"optimizers": {"a": "adam"}}, "optax object"),
        ({"optimizers": {}}, "optimizers"),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jp.compare_optimizers(x, y, 3, **change)


def test_an_error_reaches_a_forked_caller(monkeypatch):
    def broken(rate):
        raise ValueError("no such schedule")

    monkeypatch.setattr("jaxpoly._engine.process._stranded", True)  # as after a fork
    with pytest.raises(ValueError, match="no such schedule"):
        jp.compare_optimizers(x, y, 1, 0, {"broken": broken}, 3, learning_rates=[0.1])


@pytest.mark.parametrize("rate", [0, -1, np.nan])
def test_plain_descent_refuses_a_bad_rate(rate):
    with pytest.raises(ValueError, match="learning_rate"):
        jp.plain_descent(rate)


def test_learning_curve_diagnoses_and_averages():
    many, validation = noisy_sine(200), noisy_sine(200, seed=1)
    assert jp.learning_curve(*many, 1, 0, validation).diagnosis == "high bias"
    assert jp.learning_curve(*many, 5, 0, validation).diagnosis == "neither"
    curve = jp.learning_curve(x[:12], y[:12], 9, 0, validation)
    assert curve.diagnosis == "high variance"
    assert f"{curve.scores.validation[-1].item():.4g}" in curve.reason
    pairs = jp.learning_curve(x, y, 0, 0, validation, sizes=[2], repeats=400).scores.train
    assert pairs.item() == pytest.approx(y.var(ddof=1) / 2, rel=0.2)
