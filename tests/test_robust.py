import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import assert_close, noisy_sine

import jaxpoly as jp

NORMS = {"huber": sm.robust.norms.HuberT(), "bisquare": sm.robust.norms.TukeyBiweight()}


def rlm(X, y, loss):
    return sm.RLM(y, sm.add_constant(X), M=NORMS[loss]).fit(tol=1e-13, conv="coefs", maxiter=500)


@pytest.mark.parametrize("loss", NORMS)
def test_stackloss_agrees_with_statsmodels(shared_data, loss):
    table = pd.read_csv(shared_data / "stackloss.csv")
    X, y = table.iloc[:, -4:-1], table.iloc[:, -1]
    model, theirs = jp.fit(X, y, 1, robust=loss), rlm(X, y, loss)
    np.testing.assert_allclose(model.coef, theirs.params, rtol=1e-7)
    np.testing.assert_allclose(model.stderr, theirs.bse, rtol=1e-7)
    assert 20 in model.outliers


@pytest.mark.parametrize("loss", NORMS)
@pytest.mark.parametrize("n", [50, 5000])
def test_heavy_tails_agree_with_statsmodels(loss, n):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=n)
    y = 1 + x**2 + 0.1 * rng.standard_t(2, n)
    assert_close(jp.fit(x, y, 2, robust=loss).coef, rlm(np.c_[x, x**2], y, loss).params, 1e-7)


@pytest.mark.parametrize("n", [30, 3000])
def test_a_far_cluster_cannot_capture_the_bisquare(n):
    rng, bad = np.random.default_rng(0), n // 3
    x = np.r_[rng.normal(30, 0.1, bad), rng.uniform(0, 10, n - bad)]
    y = np.r_[np.zeros(bad), 2 * x[bad:]] + rng.normal(0, 0.5, n)
    model = jp.fit(x, y, 1, robust=True)
    assert rlm(x, y, "bisquare").params[1] < 0
    assert_close(model.coef, [0, 2], 0.2)
    assert set(range(bad)) <= set(model.outliers.tolist())


@pytest.mark.parametrize("settings", [{}, {"basis": jp.Spline()}, {"robust": "huber"}])
def test_spikes_are_set_aside_but_a_peak_is_followed(settings):
    x = np.linspace(-1, 1, 200)
    truth = np.exp(-50 * x**2)
    y = truth + 0.02 * np.random.default_rng(0).normal(size=200)
    y[[0, 40, 150]] += [5, -8, 600]
    model = jp.fit(x, y, **{"robust": True, **settings})
    assert np.abs(model(x) - truth).max() < 0.06
    assert model.outliers.tolist() == [0, 40, 150]


def test_the_top_of_a_saturating_series_is_not_set_aside():
    x, rng = np.repeat(2.0 ** np.arange(-4, 4), 3), np.random.default_rng(0)
    for _ in range(10):
        y = x / (1 + x) + 0.01 * rng.normal(size=24) + 0.5 * (np.arange(24) == 10)
        model = jp.fit(x, y, robust=True)
        assert np.abs(model(x) - x / (1 + x)).max() < 0.04
        assert 10 in model.outliers


def test_exact_data_with_one_spike():
    x = np.arange(10.0)
    model = jp.fit(x, np.where(x == 3, 1e6, 2 * x + 1), 1, robust=True)
    assert_close(model.coef, [1, 2], 1e-12)
    assert model.outliers.tolist() == [3]


@pytest.mark.parametrize("loss", NORMS)
def test_bands_cover_despite_outliers(loss):
    x, rng, covered = np.linspace(0, 1, 30), np.random.default_rng(0), []
    for _ in range(150):
        y = x + rng.normal(size=30) * np.where(rng.random(30) < 0.1, 30, 1)
        low, high = jp.fit(x, y, 1, robust=loss).interval(x, kind="confidence")
        covered.append((low < x) & (x < high))
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("spikes", [[50], [20, 35, 50, 60, 61, 62, 75, 80, 90]])
@pytest.mark.parametrize("degree", [3, None])
def test_an_ordinary_fit_names_gross_outliers_by_their_row(spikes, degree):
    x = np.linspace(0, 1, 100)
    y = x + 0.01 * np.random.default_rng(0).normal(size=100)
    y[spikes] += 3
    y[7] = np.nan
    model = jp.fit(x, y, degree, missing="drop")
    assert model.outliers.tolist() == spikes
    assert "position 50 (x = 0.505" in str(model)


def test_normal_noise_has_no_outliers():
    assert sum(len(jp.fit(*noisy_sine(40, seed), 5).outliers) for seed in range(300)) <= 2
