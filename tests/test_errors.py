import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from oracle import assert_close, noisy_sine
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import het_breuschpagan

import jaxpoly as jp

x, y = noisy_sine(40)


def ols(x, y, degree, weights=1.0, **settings):
    return sm.WLS(y, np.vander(x, degree + 1, increasing=True), weights).fit(**settings)


def wandering(rng, n, rho=0.85):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 100))[100:]


@pytest.mark.parametrize(("errors", "kind"), [(None, "nonrobust"), ("hc3", "HC3")])
@pytest.mark.parametrize("weights", [None, 0.2 + 4 * x], ids=["plain", "weighted"])
def test_errors_and_p_values_equal_statsmodels(errors, kind, weights):
    model = jp.fit(x, y, 3, errors=errors, weights=weights)
    theirs = ols(x, y, 3, 1.0 if weights is None else weights, cov_type=kind, use_t=True)
    np.testing.assert_allclose(model.cov, theirs.cov_params(), rtol=1e-9)
    np.testing.assert_allclose(model.pvalues, theirs.pvalues, rtol=1e-8)
    np.testing.assert_allclose(model.coef_interval(0.9), theirs.conf_int(0.1).T, rtol=1e-9)


def test_the_table_of_degrees_equals_statsmodels():
    table = jp.compare_degrees(x, y, weights="1/x")
    fits = [ols(x, y, degree, 1 / x) for degree in range(6)]
    tests = np.array([b.compare_f_test(a)[:2] for a, b in itertools.pairwise(fits)])
    np.testing.assert_allclose(np.c_[table.f, table.p][1:], tests, rtol=1e-7)
    np.testing.assert_allclose(table.aic, [fit.aic for fit in fits], rtol=1e-11)
    assert f"{fits[3].aic:.2f}" in str(table)
    with pytest.raises(ValueError, match="leave robust out"):
        jp.compare_degrees(x, y, robust=True)


def test_lack_of_fit_is_the_test_against_a_mean_for_each_x():
    levels = np.round(5 * x)
    means = sm.WLS(y, (levels[:, None] == np.unique(levels)).astype(float), 1 + x).fit()
    model = jp.fit(levels, y, 2, weights=1 + x)
    assert model.lack_of_fit == pytest.approx(means.compare_f_test(ols(levels, y, 2, 1 + x))[1])
    assert "misses a pattern" in str(model)
    assert np.isnan(jp.fit(x, y, 2).lack_of_fit)


def test_ar1_errors_are_the_sandwich_along_x(monkeypatch):
    monkeypatch.setattr("jaxpoly._model.errors.CACHE", 1)  # so that sums carry between runs
    grid, rng = np.linspace(0, 1, 600), np.random.default_rng(0)
    heights, order = wandering(rng, 600), rng.permutation(600)
    model = jp.fit(grid[order], heights[order], 2, errors="ar1")
    rho, solver = model.statistics.correlation, np.linalg.pinv(np.vander(grid, 3, increasing=True))
    expected = model.statistics.noise**2 * solver @ toeplitz(rho ** np.arange(600)) @ solver.T
    assert rho == pytest.approx(0.85, abs=0.05)
    assert_close(model.cov, expected, 1e-10)
    assert_close(model.coef, solver @ heights, 1e-12)


@pytest.mark.parametrize(
    ("settings", "least"),
    [({}, 0.88), ({"through": (0, 0)}, 0.88), ({"degree": 1, "errors": "ar1"}, 0.92)],
)
def test_bands_cover_a_line_under_correlated_noise(settings, least):
    grid, rng, covered = np.linspace(0, 10, 200), np.random.default_rng(0), []
    # At the pin the band has no width, and rounding would decide.
    unpinned = grid[1:] if "through" in settings else grid
    for _ in range(100):
        model = jp.fit(grid, grid + wandering(rng, 200), **settings)
        low, high = model.interval(unpinned, kind="confidence")
        covered.append((low < unpinned) & (unpinned < high))
    assert least < np.mean(covered) < 0.99


@pytest.mark.parametrize("errors", ["hc3", "ar1"])
def test_the_sandwich_of_a_penalised_fit_keeps_the_part_for_its_bias(errors):
    grid = np.linspace(0, 1, 60)
    heights = grid + wandering(np.random.default_rng(0), 60, 0.6)
    model = jp.fit(grid, heights, 3, 0.5, "monomial", penalize_intercept=True, errors=errors)
    X = np.vander(grid, 4, increasing=True)
    bread = np.linalg.inv(X.T @ X + 0.5 * np.eye(4))
    hat = X @ bread @ X.T
    residuals = heights - hat @ heights
    if errors == "hc3":
        noise = np.diag((residuals / (1 - hat.diagonal())) ** 2)
        prior = residuals @ residuals / (60 - np.trace(hat))
    else:
        rho, variance = model.statistics.correlation, model.statistics.noise**2
        noise = variance * toeplitz(rho ** np.arange(60))
        prior = variance * (1 + rho) / (1 - rho)  # the long-run variance
    assert_close(model.cov, bread @ (X.T @ noise @ X + prior * 0.5 * np.eye(4)) @ bread, 1e-9)


def test_a_step_is_not_taken_for_wandering_noise():
    grid = np.linspace(-1, 1, 200)
    model = jp.fit(grid, np.sign(grid) + 0.05 * np.random.default_rng(0).normal(size=200))
    assert_close(model([-0.2, 0.2]), [-1, 1], 0.1)


def test_under_unequal_noise_prediction_intervals_cover_at_both_ends():
    grid, rng, covered = np.linspace(0, 1, 200), np.random.default_rng(0), []
    for _ in range(50):
        seen, fresh = grid + (0.1 + grid) * rng.normal(size=(2, 200))
        low, high = jp.fit(grid, seen).interval(grid)
        covered.append((low < fresh) & (fresh < high))
    by_quarter = np.reshape(covered, (50, 4, 50)).mean(axis=(0, 2))
    assert (by_quarter > 0.92).all() and (by_quarter < 0.98).all()


def test_a_named_degree_reports_each_failed_check_and_the_automatic_fit_cures_it():
    grid, rng = np.linspace(0, 1, 200), np.random.default_rng(1)
    white = rng.normal(size=200)
    for noise, cure in ((wandering(rng, 200), "ar1"), (grid * white, "hc3")):
        named, chosen = jp.fit(grid, 9 * grid + noise, 1), jp.fit(grid, 9 * grid + noise)
        assert (named.errors, chosen.errors) == ("classical", cure)
        assert f'errors="{cure}"' in str(named) and "errors=" not in str(chosen)
        assert jp.fit(grid, 9 * grid + noise, errors="classical").errors == "classical"
    plain = jp.fit(grid, 9 * grid + white, 1)
    assert "errors" not in str(plain)
    assert "χ² does not match" in str(jp.fit(grid, 9 * grid + white, 1, sigma=0.2))
    assert_close(jp.fit(grid, 9 * grid + white, sigma=0.2).stderr, plain.stderr, 1e-12)


def test_the_check_of_equal_variance_is_koenkers():
    heights = x + x**3 * (-1) ** np.arange(40)
    standardised = sm.OLS(heights, np.vander(x, 2)).fit().get_influence().resid_studentized
    _, p, *_ = het_breuschpagan(standardised, np.vander(stats.rankdata(x), 3), robust=True)
    assert f"equal variance (p = {p:.2g})" in " ".join(str(jp.fit(x, heights, 1)).split())


@pytest.mark.parametrize("sigma", [0.15, 0.6], ids=["too small", "too large"])
def test_the_check_of_sigma_is_two_sided(sigma):
    chi2 = ols(x, y, 3).ssr / sigma**2
    p = 2 * min(stats.chi2.cdf(chi2, 36), stats.chi2.sf(chi2, 36))
    assert f"χ² does not match sigma (p = {p:.2g})" in str(jp.fit(x, y, 3, sigma=sigma))


def test_hc3_of_a_long_spline_is_the_sandwich():
    """Along x, each run of rows meets only some of the terms."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=20_000)
    y = np.sin(7 * x) + x * rng.normal(size=len(x))
    knots, at = np.linspace(0, 1, 30), np.linspace(0.05, 0.95, 7)
    basis = CubicSpline(knots, np.eye(30), bc_type="natural")
    theirs = sm.OLS(y, basis(x)).fit(cov_type="HC3", use_t=True).get_prediction(basis(at))
    ours = jp.fit(x, y, lam=0, basis=jp.Spline(knots), errors="hc3")
    np.testing.assert_allclose(ours.interval(at, kind="confidence"), theirs.conf_int().T, 1e-8)
