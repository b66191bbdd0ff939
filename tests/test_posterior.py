import numpy as np
import pytest
from oracle import assert_close, noisy_sine
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import jaxpoly as jp

x, y = noisy_sine(15)
X, AT = np.vander(x, 5, increasing=True), np.linspace(0.1, 0.9, 4)
BOOK = {"basis": "monomial", "penalize_intercept": True}


def evidence(alpha, beta):
    return multivariate_normal(cov=X @ X.T / alpha + np.eye(15) / beta).logpdf(y)


def test_posterior_follows_the_textbook_equations():
    posterior, new = jp.posterior(x, y, 4, 0.005, 11.1, **BOOK), np.vander(AT, 5, increasing=True)
    cov = np.linalg.inv(0.005 * np.eye(5) + 11.1 * X.T @ X)
    std = np.sqrt(1 / 11.1 + np.diag(new @ cov @ new.T))
    assert_close(posterior.cov, cov, 1e-10)
    assert_close(posterior.mean, 11.1 * cov @ X.T @ y, 1e-10)
    assert_close(posterior.std(AT), std, 1e-10)
    assert_close(posterior.interval(AT)[1] - posterior(AT), 1.959963984540054 * std, 1e-10)
    assert_close(posterior.kernel(AT, x), 11.1 * new @ cov @ X.T, 1e-10)
    assert_close(np.cov(posterior.draw(AT, 100_000).T), new @ cov @ new.T, 0.02)
    assert posterior.log_evidence == pytest.approx(evidence(0.005, 11.1), rel=1e-9)


@pytest.mark.parametrize("given", [{}, {"alpha": 0.01}, {"beta": 5.0}])
def test_what_is_left_out_maximises_the_evidence(given):
    def settings(logs):
        return dict(zip(("alpha", "beta"), np.exp(logs), strict=True)) | given

    def cost(logs):
        return -evidence(**settings(logs))

    peaks = (minimize(cost, [start, 2], method="Nelder-Mead", tol=1e-9) for start in (-5, 2))
    best = min(peaks, key=lambda peak: peak.fun)
    posterior = jp.posterior(x, y, 4, **given, **BOOK)
    assert {"alpha": posterior.alpha, "beta": posterior.beta} == pytest.approx(
        settings(best.x), 1e-4
    )
    assert posterior.log_evidence == pytest.approx(-best.fun, rel=1e-9)


@pytest.mark.parametrize("alpha", [None, 0.01])
def test_bands_allow_for_an_estimated_beta(alpha):
    rng, points, hits = np.random.default_rng(0), np.linspace(0, 1, 5), []
    for _ in range(800):
        posterior = jp.posterior(points, 1 + 2 * points + 0.1 * rng.normal(size=5), 1, alpha)
        new = 1.6 + 0.1 * rng.normal()
        low, high = posterior.interval(0.3)
        least, most = posterior.interval(0.3, kind="confidence")
        hits.append([low < new < high, least < 1.6 < most])
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 800))
    drawn = posterior.draw(0.3, 100_000)
    assert np.mean((least < drawn) & (drawn < most)) == pytest.approx(0.95, abs=0.003)


def test_evidence_with_more_terms_than_points():
    wide = np.polynomial.legendre.legvander(2 * x - 1, 30)
    expected = multivariate_normal(cov=wide @ wide.T / 2 + np.eye(15) / 1e14).logpdf(y)
    posterior = jp.posterior(
        x, y, 30, 2, 1e14, basis="legendre", penalize_intercept=True, domain=(0, 1)
    )
    assert posterior.log_evidence == pytest.approx(expected, rel=1e-8)


def test_evidence_without_a_peak_is_reported():
    with pytest.warns(UserWarning, match="no trend"):
        assert jp.posterior([0, 1, 2, 3], [1, -1, -1, 1], 1).coef == pytest.approx([0, 0], abs=1e-9)
    with pytest.raises(ValueError, match="does not vary"):
        jp.posterior(x, np.ones(15), 2)
