import re

import numpy as np
import pytest
import statsmodels.api as sm
from oracle import assert_close, noisy_sine
from scipy.optimize import lsq_linear

import jaxpoly as jp

x, y = noisy_sine(40)
DENSE = np.linspace(x.min(), x.max(), 20_001)


@pytest.mark.parametrize("name", ["NoInt1", "NoInt2"])
def test_nist_lines_through_zero(shared_data, name):
    text = (shared_data / "nist" / f"{name}.dat").read_text()
    slope, error = map(
        float, re.search(r"B1 +(\S+) +(\S+)\s", text[text.index("Estimate") :]).groups()
    )
    deviation = float(re.search(r"Standard Deviation +([\d.]+)", text)[1])
    r2 = float(re.search(r"R-Squared +([\d.]+)", text)[1])
    readings, inputs = np.loadtxt(text.splitlines()[60:]).T
    model = jp.fit(inputs, readings, 1, through=(0, 0))
    found = model.coef[1], model.stderr[1], model.residual_se, model.r2
    np.testing.assert_allclose(found, (slope, error, deviation, r2), rtol=1e-13)
    assert (model.coef[0], model.stderr[0], model.dof) == (0, 0, 1)


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_pins_equal_a_fit_in_terms_that_vanish_there(errors):
    weights, bubble = 1 + x, (x * (x - 1))[:, None] * np.vander(x, 3)
    theirs = sm.OLS((y - 2 * x) * weights**0.5, bubble * weights[:, None] ** 0.5)
    theirs = theirs.fit(cov_type={"classical": "nonrobust", "hc3": "HC3"}[errors], use_t=True)
    model = jp.fit(x, y, 4, weights=weights, through=[(0, 0), (1, 2), (0, 0)], errors=errors)
    expected = theirs.get_prediction(bubble).conf_int().T + 2 * x
    assert_close(model.interval(x, kind="confidence"), expected, 1e-11)
    assert model.dof == 3
    assert_close(model.interval([0, 1], kind="confidence"), [[0, 2], [0, 2]], 1e-13)


def test_a_penalised_fit_meets_the_lagrange_conditions():
    X, C = np.vander(x, 6, increasing=True), np.vander([0.5], 6, increasing=True)
    system = np.block([[X.T @ X + 0.1 * np.diag([0, 1, 1, 1, 1, 1]), C.T], [C, 0]])
    model = jp.fit(x, y, 5, 0.1, "monomial", through=(0.5, 1))
    assert_close(model.coef, np.linalg.solve(system, np.append(X.T @ y, 1))[:6], 1e-11)
    assert model.dof == pytest.approx(np.trace(np.linalg.inv(system)[:6, :6] @ X.T @ X))


def test_a_pin_can_be_what_determines_the_fit():
    model = jp.fit([2, 2, 2], [3.9, 4, 4.1], 1, through=(0, 0))
    assert_close([*model.coef, model.stderr[1]], [0, 2, 0.1 / 12**0.5], 1e-13)


def test_pins_take_dates_and_named_inputs():
    days = np.datetime64("2024-01-01") + np.arange(40).astype("timedelta64[D]")
    assert jp.fit(days, y, 2, through=("2024-01-05", 7))("2024-01-05") == pytest.approx(7)
    model = jp.fit({"a": x, "b": x**3}, y, 1, through=({"b": 1, "a": 0}, 5))
    assert model([0, 1]) == pytest.approx(5)


def test_the_degree_is_chosen_under_the_pins():
    grid, rng = np.linspace(1, 10, 20), np.random.default_rng(0)
    fits = [jp.fit(grid, 2 * grid + rng.normal(size=20), through=(0, 0)) for _ in range(100)]
    assert np.mean([model.dof == 1 for model in fits]) >= 0.9
    assert max(abs(model(0)) for model in fits) < 1e-12


def test_a_monotone_parabola_equals_bounded_least_squares():
    """A parabola rises throughout if it does at both ends."""
    u = (x - x.min()) / np.ptp(x)
    terms, heights = np.c_[u**0, u - u**2 / 2, u**2 / 2], (u - 0.3) ** 2 + 0.01 * y
    best = lsq_linear(terms, heights, ([-np.inf, 0, 0], np.inf), method="bvls").x
    assert_close(jp.fit(x, heights, 2, monotone="increasing")(x), terms @ best, 1e-8)


@pytest.mark.parametrize("settings", [{"degree": 3}, {"degree": 9}, {"basis": jp.Spline()}, {}])
@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
@pytest.mark.parametrize("seed", range(3))
def test_monotone_holds_between_the_points_and_is_the_best_such_fit(
    settings, direction, sign, seed
):
    heights = sign * (np.tanh(20 * (x - 0.5)) + 0.1 * np.random.default_rng(seed).normal(size=40))
    model = jp.fit(x, heights, monotone=direction, **settings)
    assert (sign * model.derivative(DENSE)).min() >= 0
    if not model.lam:  # the projection on a cone is at right angles to what it leaves
        assert abs(model.residuals @ model(x)) < 1e-6
    assert model.r2 > 0.8


def test_a_fit_that_is_already_monotone_is_left_alone():
    free, held = (jp.fit(x, 20 * x + y, 3, monotone=m) for m in (None, "increasing"))
    assert_close(held.interval(x), free.interval(x), 1e-13)


@pytest.mark.parametrize("settings", [{"degree": 5}, {"basis": jp.Spline()}])
def test_the_wrong_direction_gives_the_mean(settings):
    model = jp.fit(x, 20 * x + y, monotone="decreasing", **settings)
    assert_close(model(x), np.full(40, np.mean(20 * x + y)), 1e-7)


@pytest.mark.parametrize("n", [3, 5, 8])
@pytest.mark.parametrize("basis", ["scaled", jp.Spline(), jp.Spline(adaptive=True)], ids=repr)
def test_a_constant_is_always_possible_however_ill_conditioned_the_fit(n, basis):
    uneven = np.geomspace(0.01, 10, n)
    for seed in range(4):
        heights = np.sin(uneven) + 0.001 * np.random.default_rng(seed).normal(size=n)
        degree, pin = n - 1 if basis == "scaled" else None, (0.01, heights[0])
        model = jp.fit(uneven, heights, degree, basis=basis, monotone="decreasing", through=pin)
        assert model.derivative(np.linspace(0.01, 10, 2001)).max() <= 0


def test_level_pins_hold_a_monotone_spline_level_between_them():
    model = jp.fit(
        x, 5 * x + y, basis=jp.Spline(), monotone="increasing", through=[(0.3, 2), (0.5, 2)]
    )
    assert_close(model([0.3, 0.4, 0.5]), [2, 2, 2], 1e-7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"through": [(0, 0), (0, 1)]}, r"contradictory.*\(0, 1\) as well as \(0, 0\)"),
        ({"through": [(0, 0), (1, 1), (2, 2), (3, 4)]}, r"contradictory.*degree 2.*\(3, 4\)"),
        ({"through": [(0, 1), (1, 0)], "monotone": "increasing"}, r"contradictory.*\(1, 0\)"),
        ({"through": [(0, 0), (0.1, 5), (1, 6)], "monotone": "increasing"}, "contradictory"),
        ({"through": (0, 0), "log": "x"}, r"positive.*\(0, 0\)"),
        ({"through": (0, 0, 0)}, "a point"),
        ({"through": 0}, "a point"),
        ({"through": (np.nan, 0)}, "finite"),
        ({"monotone": "up"}, "increasing"),
    ],
)
def test_impossible_constraints_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        jp.fit(x, y, 2, **settings)
