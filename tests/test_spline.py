import numpy as np
import pytest
from oracle import assert_close, noisy_sine
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import minimize_scalar

import jaxpoly as jp

x, y = noisy_sine(60)
x, y = 10 + 4 * np.sort(x), y[np.argsort(x)]
AT = np.linspace(x[0], x[-1], 101)


@pytest.mark.parametrize("lam", [1e-7, 1e-3, 10])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 5, 60)])
def test_a_knot_at_every_x_gives_scipys_smoothing_spline(lam, weights):
    model = jp.fit(x, y, lam=lam, basis=jp.Spline(x), weights=weights)
    theirs = make_smoothing_spline(x, y, weights, lam=lam * (np.ptp(x) / 2) ** 3)
    assert_close(model(AT), theirs(AT), 1e-7)
    for order in (1, 2):
        assert_close(model.derivative(AT, order), theirs(AT, order), 1e-5)
    assert model.integral(11, 13) == pytest.approx(theirs.integrate(11, 13), abs=1e-7)


def test_without_a_penalty_it_interpolates_and_is_straight_beyond_the_ends():
    knots, heights = np.array([0, 1, 3, 4, 8.0]), np.array([2, 5, 1, 0, 3.0])
    model, natural = (
        jp.fit(knots, heights, lam=0, basis=jp.Spline(5)),
        CubicSpline(knots, heights, bc_type="natural"),
    )
    assert_close(model([0.5, 2, 7]), natural([0.5, 2, 7]), 1e-13)
    assert_close(model([-2, 11]), [2 - 2 * natural(0, 1), 3 + 3 * natural(8, 1)], 1e-13)


def test_lam_is_that_of_reml():
    """As a Gaussian process, the spline is a free line plus twice-integrated white noise."""
    u = 2 * (x - x[0]) / np.ptp(x)
    low, high = np.minimum.outer(u, u), np.maximum.outer(u, u)
    contrasts = np.linalg.svd(np.vander(u, 2))[0][:, 2:]
    kernel, z = contrasts.T @ (low**2 * (3 * high - low) / 6) @ contrasts, contrasts.T @ y

    def cost(log_lam):
        cov = np.eye(58) + kernel / np.exp(log_lam)
        return 58 * np.log(z @ np.linalg.solve(cov, z)) + np.linalg.slogdet(cov)[1]

    lam = np.exp(minimize_scalar(cost, bounds=(-12, 2), options={"xatol": 1e-8}).x)
    assert jp.fit(x, y, basis=jp.Spline(x)).lam == pytest.approx(lam, rel=1e-3)
    assert jp.sweep(x, y, basis=jp.Spline(x)).best().lam == pytest.approx(lam, rel=1e-3)
    assert jp.posterior(x, y, basis=jp.Spline(x)).lam == pytest.approx(lam, rel=1e-3)


def test_leave_one_out_equals_refits():
    basis, settings = jp.Spline(np.linspace(10, 14, 7)), {"domain": (10, 14)}
    misses = [
        jp.fit(np.delete(x, i), np.delete(y, i), None, 0.01, basis, **settings)(x[i]) - y[i]
        for i in range(60)
    ]
    loo = jp.sweep(x, y, lams=0.01, basis=basis, **settings).scores.loo.item()
    assert loo == pytest.approx(np.mean(np.square(misses)), rel=1e-9)


def test_long_data_take_a_shortcut_to_the_same_fit():
    long_x, long_y = noisy_sine(140_000)
    basis, weights = jp.Spline([0.1, 0.2, 0.5, 0.6, 0.9]), 1 + long_x
    terms = basis.design(long_x, 3, None) * np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(terms, long_y * np.sqrt(weights))[0]
    assert_close(jp.fit(long_x, long_y, lam=0, basis=basis, weights=weights).coef, expected, 1e-11)


def test_the_units_of_x_do_not_matter():
    plain, tiny = (jp.fit(unit * x, y, basis=jp.Spline())(unit * AT) for unit in (1, 1e-150))
    assert_close(tiny, plain, 1e-9)


def test_a_learning_curve_starts_where_the_line_is_determined():
    curve = jp.learning_curve(x, y, lam=0.01, basis=jp.Spline(6), sizes=[1, 2, 40])
    assert np.isnan(curve.scores.train.values).tolist() == [True, False, False]


def test_a_line_costs_nothing_however_uneven_its_x():
    uneven = 1e9 + np.geomspace(1e-3, 1e3, 30)
    model = jp.fit(uneven, 2 * (uneven - 1e9), lam=1e6, basis=jp.Spline())
    assert model(1e9 + 500) == pytest.approx(1000, rel=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jp.Spline(2), "3 to 2,000"),
        (lambda: jp.Spline([1, np.nan, 3]), "finite"),
        (lambda: jp.fit([0, 0, 1], [1, 2, 3], basis=jp.Spline()), "3 different x"),
        (lambda: jp.fit(x, y, 5, basis=jp.Spline()), "cubic"),
        (lambda: jp.fit(np.c_[x, x], y, basis=jp.Spline()), "one input"),
        (lambda: jp.fit(x, y, basis=jp.Spline()).to_numpy(), "polynomial"),
        (lambda: jp.fit_many(x, [y], basis=jp.Spline()), "spline"),
        (lambda: jp.compare_optimizers(x, y, basis=jp.Spline()), "spline"),
    ],
)
def test_what_a_spline_cannot_do_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_study_on_fixed_inputs_equals_the_smoother_matrix():
    grid, lams = np.linspace(0, 4, 15), [1e-4, 0.1]
    study = jp.bias_variance(
        np.sin, x=grid, test=AT / 4, noise=0.3, basis=jp.Spline(grid), lams=lams, domain=(0, 4)
    )
    for lam in lams:
        smoother = make_smoothing_spline(grid, np.eye(15), lam=8 * lam)(AT / 4)
        cell = study.scores.sel(lam=lam).squeeze()
        bias = smoother @ np.sin(grid) - np.sin(AT / 4)
        assert cell.bias2.item() == pytest.approx(np.mean(bias**2), rel=1e-6)
        assert cell.variance.item() == pytest.approx(0.09 * np.mean((smoother**2).sum(axis=1)))


@pytest.mark.parametrize("estimator", [None, jp.Tuned("log_evidence")])
def test_a_study_on_random_inputs_agrees_with_a_loop(estimator):
    basis, test, rng = jp.Spline(8), np.linspace(0, 1, 50), np.random.default_rng(0)
    settings = {"noise": 0.3, "lams": [0.01], "test": test, "datasets": 200}
    study = jp.bias_variance(np.exp, 30, basis=basis, estimator=estimator, **settings)
    errors = []
    for inputs in rng.random((300, 30)):
        model = jp.fit(
            inputs, np.exp(inputs) + 0.3 * rng.normal(size=30), None, 0.01, basis, domain=(0, 1)
        )
        errors.append(np.mean((model(test) - np.exp(test)) ** 2))
    assert study.scores.error.item() - 0.09 == pytest.approx(np.mean(errors), rel=0.15)
    with pytest.raises(ValueError, match="descent does not take a spline"):
        jp.bias_variance(np.exp, noise=0.3, basis=basis, steps=[10])
