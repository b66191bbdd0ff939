"""Log axes, weights by rule, formulas, and every way that the parts of a fit combine."""

import ctypes
import itertools
import pickle
import re
import shutil
import subprocess

import jax
import numpy as np
import pytest
from oracle import assert_close
from scipy.integrate import quad

import jaxpoly as jp

x = np.repeat(np.geomspace(1, 50, 15), 2)
y = 3 * x**0.7 * np.exp(0.03 * np.random.default_rng(0).normal(size=30))
AT = np.array([1.5, 7, 30])
FUNCTIONS = {name: getattr(np, name) for name in ("log", "exp", "cos", "sin", "tanh")}


def test_a_log_fit_is_the_fit_of_the_logs_in_the_users_units():
    model, logs = jp.fit(x, y, 2, log="xy"), jp.fit(np.log(x), np.log(y), 2)
    assert_close(model.coef, logs.coef, 1e-14)
    assert_close(model.interval(AT), np.exp(logs.interval(np.log(AT))), 1e-14)
    assert_close(model.invert([5, 20]), np.exp(logs.invert(np.log([5, 20]))), 1e-12)
    assert model.outside([0.5, 1, 50, 51]).tolist() == [True, False, False, True]
    assert "x from 1 to 50" in str(model)


def test_sigma_becomes_a_relative_error_on_a_log_axis():
    model, logs = jp.fit(x, y, 1, log="y", sigma=0.03 * y), jp.fit(x, np.log(y), 1, sigma=0.03)
    expected = np.exp(logs.interval(AT, sigma=0.03))
    assert_close(model.interval(AT, sigma=0.03 * model(AT)), expected, 1e-13)


@pytest.mark.parametrize("log", ["x", "y", "xy"])
def test_calculus_on_log_axes(log):
    model = slope = jp.fit(x, y, 3, log=log)
    for order in range(1, 4):
        slope = jax.grad(slope)
        with jax.enable_x64(True):
            assert model.derivative(7.0, order) == pytest.approx(
                float(jax.jit(slope)(7.0)), rel=1e-9
            )
    assert model.integral(2, 40) == pytest.approx(quad(model, 2, 40)[0], rel=1e-10)


@pytest.mark.parametrize("rule", ["1/x", "1/x**2", "1/y", "1/y**2"])
def test_a_rule_of_weights_serves_new_points_too(rule):
    def weights(x, y):
        return eval(rule)

    model, by_hand = jp.fit(x, y, 2, weights=rule), jp.fit(x, y, 2, weights=weights(x, y))
    assert_close(model.interval(AT), by_hand.interval(AT, weights=weights(AT, model(AT))), 1e-13)
    _, low, high = model.invert(10)
    assert_close([model.interval(low)[1], model.interval(high)[0]], [10, 10], 1e-10)
    residuals = model.plot().figure.axes[1].collections[0].get_offsets()[:, 1]
    assert_close(residuals.data, model.residuals * np.sqrt(weights(x, y)), 1e-13)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"log": "x"}, r"positive x, but x\[2\] is 0"),
        ({"log": "y"}, r"positive y, but y\[3\] is -1"),
        ({"weights": "1/x**2"}, r"1/x\*\*2.*x\[2\] is 0"),
        ({"weights": "1/y"}, r"y\[3\] is -1"),
        ({"weights": "1/z"}, "one of"),
        ({"log": True}, "one of"),
    ],
)
def test_a_bad_row_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        jp.fit([np.nan, 1, 0, 2, 3], [1, 1, 2, -1, 4], 1, missing="drop", **settings)


def test_what_dates_and_several_inputs_cannot_do_is_refused():
    days = np.datetime64("2024-01-01") + np.arange(30).astype("timedelta64[D]")
    for inputs, settings, message in [
        (days, {"log": "x"}, "dates"),
        (days, {"weights": "1/x"}, "dates"),
        (np.c_[x, x**2], {"weights": "1/x"}, "one column"),
        (np.c_[x, x**2], {"monotone": "increasing"}, "one input"),
    ]:
        with pytest.raises(ValueError, match=message):
            jp.fit(inputs, y, 1, **settings)


PARTS = {
    "basis": jp.Spline(),
    "degree": 3,
    "through": (1, 3),
    "monotone": "increasing",
    "robust": True,
    "log": "xy",
    "weights": "1/y**2",
    "errors": "hc3",
}
COMBINATIONS = [
    *({name: PARTS[name] for name in pair} for pair in itertools.combinations(PARTS, 2)),
    PARTS,
    PARTS | {"errors": "ar1", "robust": "huber", "basis": "scaled", "degree": None},
]


@pytest.mark.parametrize("settings", COMBINATIONS, ids="-".join)
def test_the_parts_combine(settings, tmp_path):
    model = jp.fit(x, y, **settings)
    low, high = model.interval(AT)
    assert_close(model(AT) / AT**0.7, [3, 3, 3], 0.15)
    assert (low < model(AT)).all() and (model(AT) < high).all()
    assert_close(model.invert(model(AT)).x, AT, 1e-9)
    assert_close(eval(model.formula(), FUNCTIONS | {"x": AT}), model(AT), 1e-10)
    assert_close(jax.jit(model)(AT), model(AT), 1e-5)
    if "through" in settings:
        assert model(1) == pytest.approx(3, rel=1e-12)
    model.save(tmp_path / "model.json")
    for copy in (jp.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.interval(AT), (low, high))
        assert np.array_equal(copy.coef_interval(), model.coef_interval())
        assert (copy.errors, copy.log, copy.r2) == (model.errors, model.log, model.r2)
        assert re.findall("Method.*", str(copy)) == re.findall("Method.*", str(model))


def test_a_splines_spreadsheet_formula_fits_in_a_cell():
    rough = np.random.default_rng(0).uniform(1, 50, 100)
    model = jp.fit(rough, np.sin(rough / 5), basis=jp.Spline(), log="x")
    text = model.formula("spreadsheet")[1:]
    assert_close(eval(text, {"LN": np.log, "A2": AT}), model(AT), 1e-10)


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
@pytest.mark.parametrize(
    ("inputs", "settings"),
    [
        (x, {"degree": 3}),
        (x + 2000, {"degree": 4}),
        (x, {"degree": 2, "log": "xy"}),
        (x, {"basis": jp.Spline(), "log": "y"}),
        (x, {"basis": jp.Gaussian([-5, 20], 15)}),
        (x, {"basis": jp.Fourier(200), "degree": 2}),
        (np.c_[x, np.cos(x)], {"degree": 2}),
    ],
)
def test_the_c_function_gives_the_predictions(inputs, settings, tmp_path):
    model = jp.fit(inputs, y, **settings)
    (tmp_path / "fit.c").write_text(model.formula("c"))
    command = "cc -std=c99 -Wall -Werror -shared -fPIC fit.c -o fit.so -lm"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    predict = ctypes.CDLL(str(tmp_path / "fit.so")).predict
    predict.restype = ctypes.c_double
    points = np.reshape(inputs, (30, -1)) + np.linspace(-0.5, 0.5, 30)[:, None]
    assert_close([predict(*map(ctypes.c_double, row)) for row in points], model(points), 1e-10)
