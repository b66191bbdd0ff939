"""The automatic choice, by simulation and on real data."""

import itertools

import numpy as np
import pandas as pd
import pytest
from oracle import assert_close, noisy_sine
from scipy.special import expit

import jaxpoly as jp
from jaxpoly.sklearn import PolynomialRidge

DILUTIONS = np.repeat([0, 1, 2, 5, 10, 20, 50, 100.0], 2)


def test_every_interface_applies_the_one_rule():
    x, y = noisy_sine(30)
    models = [
        jp.fit(x, y, "auto", "auto"),
        jp.sweep(x, y).best(),
        jp.sweep(x, y, validation=(x, y)).best("auto"),
        PolynomialRidge("auto", "auto").fit(x[:, None], y).model_,
    ]
    for model in models:
        assert np.array_equal(model(x), jp.fit(x, y)(x))


def test_replicates_do_not_make_it_swing():
    model = jp.fit(DILUTIONS, 2 * DILUTIONS + np.random.default_rng(7).normal(0, 2, 16))
    assert (model.degree, model.lam) == (1, 0)
    assert model(75) == pytest.approx(150, abs=3)


@pytest.mark.parametrize("x", [*(np.linspace(0, 100, n) for n in (6, 15, 100)), DILUTIONS], ids=len)
def test_a_true_line_is_kept_and_its_bands_cover(x):
    rng, at, runs = np.random.default_rng(0), np.linspace(0, 100, 41), []
    for _ in range(500):
        model = jp.fit(x, 2 * x + rng.normal(0, 2, len(x)))
        low, high = model.interval(at, kind="confidence")
        covered = np.mean((low < 2 * at) & (2 * at < high))
        runs.append([model.dof == 2, covered, np.abs(model(at) - 2 * at).max()])
    kept, covered, miss = np.transpose(runs)
    assert kept.mean() >= 0.9
    assert covered.mean() >= 0.93
    assert miss.max() < 6 * 2


def test_every_dnase_curve_stays_in_range(shared_data):
    runs = pd.read_csv(shared_data / "DNase.csv").groupby("Run")
    assert len(runs) == 11
    for _, run in runs:
        curve = jp.fit(run.conc, run.density)(np.linspace(run.conc.min(), run.conc.max(), 200))
        assert curve.min() > 0 and curve.max() < 2.1
        assert (np.diff(curve[50:], 2) < 1e-4).all()  # no bend upwards in the widest gaps


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_factorial_gets_its_interaction_with_error_bars(noise):
    X = np.array(2 * list(itertools.product([-1.0, 1], repeat=3)))
    truth = 5 + X[:, 0] + 2 * X[:, 0] * X[:, 1]
    model = jp.fit(X, truth + noise * np.random.default_rng(0).normal(size=16))
    low, high = model.interval(X, kind="confidence")
    assert model.degree == 2
    assert np.abs(model(X) - truth).max() < 1e-6 + 2 * noise
    assert (high - low).max() < 1e-3 + 4 * noise
    assert "misses" not in str(model)


def test_it_loses_little_against_the_best_cell():
    at, losses = np.linspace(0, 1, 201), []
    truth = np.sin(2 * np.pi * at)
    for seed in range(300):
        grid = jp.sweep(
            *noisy_sine(25, seed), range(13), np.logspace(-6, 1, 22), (at, truth), domain=(0, 1)
        )
        error = np.mean((grid.best("auto")(at) - truth) ** 2)
        losses.append(error - grid.scores.validation.values.min())
    assert np.mean(losses) < 0.05


def test_a_named_degree_is_penalised_only_on_request_and_where_that_helps():
    x = np.linspace(0, 1, 15)
    y = np.sin(2 * np.pi * x) + 0.3 * np.random.default_rng(0).normal(size=15)
    assert jp.fit(x, y, 9).lam == 0
    assert jp.fit(x, y, 9, "auto").lam > 0
    assert jp.fit(x, y, 1, "auto").lam == 0
    assert jp.fit(x, y, lam=1e-3).lam == 1e-3


def test_exact_data_keep_their_degree_however_uneven():
    model = jp.fit(DILUTIONS, (DILUTIONS / 50 - 1) ** 5)
    assert_close(model(75), 0.5**5, 1e-6)


def test_weights_that_span_decades_do_not_rule_out_a_line():
    x = np.repeat(10.0 ** np.arange(5), 3)
    y = x * (1 + 0.02 * np.random.default_rng(0).normal(size=15))
    assert jp.fit(x, y, weights=x**-2).degree == 1


def test_a_grid_with_no_safe_cell_is_refused_but_the_textbook_minimum_is_not():
    grid = jp.sweep(DILUTIONS, np.cos(DILUTIONS), [6, 7], 0)
    with pytest.raises(ValueError, match="between the points"):
        grid.best()
    assert grid.best("loo").degree == grid.scores.loo.squeeze().idxmin()


@pytest.mark.parametrize(
    ("x", "truth", "noise"),
    [
        (np.linspace(-1, 1, 100), lambda x: 1 / (1 + 25 * x**2), 0.02),
        (np.linspace(-1, 1, 100), np.abs, 0.02),
        (np.repeat(2.0 ** np.arange(-4, 4), 2), lambda x: x / (1 + x), 0.01),
        (DILUTIONS, lambda x: x / (3 + x), 0.02),
    ],
    ids=["Runge", "kink", "doubling", "dilutions"],
)
def test_where_no_polynomial_will_do_a_splines_bands_cover(x, truth, noise):
    rng, at, covered = np.random.default_rng(0), np.linspace(x.min(), x.max(), 60), []
    for _ in range(60):
        model = jp.fit(x, truth(x) + noise * rng.normal(size=len(x)))
        low, high = model.interval(at, kind="confidence")
        covered.append((low < truth(at)) & (truth(at) < high))
    assert np.mean(covered) >= 0.9
    assert "smoothing spline" in model.notes[0]


def test_tenfold_dilutions_get_an_adaptive_spline():
    x, at = np.repeat(10.0 ** np.arange(-2, 4), 3), np.geomspace(0.01, 1000, 200)
    model = jp.fit(x, x / (1 + x) + 0.01 * np.random.default_rng(0).normal(size=18))
    assert model.basis.adaptive
    low, high = model.interval(at, kind="confidence")
    assert np.abs(model(at) - at / (1 + at)).max() < 0.1  # with no point in a tenfold gap
    assert np.mean((low < at / (1 + at)) & (at / (1 + at) < high)) > 0.9


@pytest.mark.parametrize(
    "x",
    [np.r_[np.linspace(0, 10, 20), 100], np.r_[np.linspace(0, 10, 15), np.linspace(90, 100, 15)]],
    ids=["one far point", "two clusters"],
)
def test_a_spline_does_not_overshoot_across_a_hole(x):
    rng, at = np.random.default_rng(0), np.linspace(0, 100, 200)
    for _ in range(5):
        model = jp.fit(x, expit(x - 8) + 0.02 * rng.normal(size=len(x)))
        assert np.abs(model(at) - expit(at - 8)).max() < 0.2


def test_mcycle_is_flat_before_the_impact(shared_data):
    table = pd.read_csv(shared_data / "mcycle.csv")
    model = jp.fit(table.times, table.accel)
    assert np.abs(model(np.linspace(2.4, 12, 100))).max() < 6
    assert np.array_equal(jp.sweep(table.times, table.accel).best().coef, model.coef)
    assert jp.fit(table.times, table.accel, range(11)).basis == "scaled"


def test_ten_points_of_a_sine_are_seldom_taken_for_a_line():
    x, rng = np.linspace(0, 1, 10), np.random.default_rng(0)
    fits = [jp.fit(x, np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=10)) for _ in range(200)]
    assert np.mean([model.dof <= 2 for model in fits]) < 0.2
