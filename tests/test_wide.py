"""More terms than the data determine, at sizes where one SVD replaces the elimination."""

import mpmath as mp
import numpy as np
import oracle
import pytest
from oracle import assert_close
from scipy.stats import multivariate_normal
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import PolynomialFeatures

import jaxpoly as jp
from jaxpoly._engine import leave_one_out

rng = np.random.default_rng(0)
LAMS = [1e-8, 1e-3, 10]


def dual(X, y, lam):
    """Ridge with every term penalised, from the n × n system, where nothing cancels."""
    inverse = np.linalg.inv(X @ X.T + lam * np.eye(len(X)))
    return X.T @ inverse @ y, inverse @ y / inverse.diagonal()


@pytest.fixture
def few_refits(monkeypatch):
    """A refit for every row would be right too, but would take minutes on a larger problem."""
    refit, calls = leave_one_out.refitted, []
    monkeypatch.setattr(leave_one_out, "refitted", lambda *a: calls.append(a) or refit(*a))
    yield
    assert len(calls) <= 1


@pytest.mark.usefixtures("few_refits")
def test_a_wide_sweep_and_its_models():
    X, new, y = rng.normal(size=(50, 90)), rng.normal(size=(5, 90)), rng.normal(size=50)
    grid = jp.sweep(X, y, None, LAMS, (new, y[:5]), basis=jp.Features(intercept=False), beta=2)
    for lam in LAMS:
        (theta, residuals), cell = dual(X, y, lam), grid.scores.sel(lam=lam).squeeze()
        evidence = multivariate_normal(cov=X @ X.T / (2 * lam) + np.eye(50) / 2).logpdf(y)
        expected = [np.mean(residuals**2), np.mean((new @ theta - y[:5]) ** 2), evidence]
        np.testing.assert_allclose([cell.loo, cell.validation, cell.log_evidence], expected, 1e-9)
        assert_close(grid.model(90, lam).coef, theta, 1e-11)
    model = jp.fit(X, y, lam=10, basis=jp.Features(intercept=False), sigma=1)
    assert_close(model.cov, np.linalg.inv(X.T @ X + 10 * np.eye(90)), 1e-11)
    with pytest.warns(np.exceptions.RankWarning):
        assert_close(grid.model(90, 0).coef, np.linalg.pinv(X) @ y, 1e-11)


@pytest.mark.usefixtures("few_refits")
@pytest.mark.parametrize("n", [120, 700])
def test_dummy_columns_with_a_level_of_one_row(n):
    X = np.c_[rng.uniform(-1, 1, (n, 2)), rng.integers(2, size=n), np.arange(n) == 0]
    y, settings = X[:, 0] ** 2 + X[:, 2] + 0.1 * rng.normal(size=n), {"basis": "monomial"}
    loo = jp.sweep(X, y, [1, 2, 4], [0, 1e-3, 1], **settings).scores.loo
    assert np.isnan(loo.sel(lam=0)).all()  # without row 0, its dummy is undetermined
    for degree in (1, 2, 4):
        peer = RidgeCV([1e-3, 1], gcv_mode="svd", store_cv_results=True)
        peer.fit(PolynomialFeatures(degree, include_bias=False).fit_transform(X), y)
        np.testing.assert_allclose(loo.sel(degree=degree)[1:], peer.cv_results_.mean(0), 1e-8)


def test_a_high_degree_against_300_digits():
    (x, y), basis = oracle.noisy_sine(6), "scaled"
    expected = [oracle.leave_one_out(x, y, 40, lam, basis) for lam in (1e-8, 1)]
    np.testing.assert_allclose(
        jp.sweep(x, y, 40, [1e-8, 1], basis=basis).scores.loo[0], expected, 1e-8
    )


@pytest.mark.parametrize("lam", [1e-9, 1])
def test_the_band_of_an_undetermined_fit_is_narrow_at_the_data(lam):
    x, at = np.repeat([-1.0, 0.5, 1], 3), np.array([-1, 0, 0.5, 1])
    X = oracle.features(x, 5)
    hessian = mp.matrix(X(x).T @ X(x)) + lam * mp.diag([0, 1, 1, 1, 1, 1])
    expected = [float(row @ list(mp.lu_solve(hessian, list(row)))) for row in X(at)]
    model = jp.fit(x, np.arange(9), 5, lam, sigma=1)
    half = (model.interval(at, kind="confidence")[1] - model(at)) / 1.959963984540054
    np.testing.assert_allclose(half**2, expected, rtol=1e-9)


@pytest.mark.parametrize("n", [150, 900])  # the SVD is of the rows, and of their triangle
def test_large_degrees_that_go_alone_equal_ridge_cv(n):
    X, lams = rng.uniform(-1, 1, (n, 4)), np.geomspace(1e-4, 100, 9)
    y = np.sin(3 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=n)
    scores = jp.sweep(X, y, [2, 3, 4], lams, domain=(-1, 1)).scores
    for degree in (2, 3, 4):
        terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
        peer = RidgeCV(lams, gcv_mode="svd", store_cv_results=True).fit(terms, y)
        np.testing.assert_allclose(scores.loo.sel(degree=degree), peer.cv_results_.mean(0), 1e-10)


@pytest.mark.parametrize(
    ("scale", "basis"), [(1, "scaled"), (1, "legendre"), (1e6, "monomial")], ids=str
)
def test_many_values_of_lam_score_as_each_does_alone(scale, basis):
    """Together they take a spectrum, but not where it is ill conditioned or would overflow."""
    x, y = oracle.noisy_sine(400)
    x, lams = scale * (2 * x - 1), np.append(0, np.geomspace(1e-12, 10, 8))
    together = jp.sweep(x, y, 44, lams, basis=basis).scores
    for lam in lams:
        alone = jp.sweep(x, y, 44, lam, basis=basis).scores
        for name in ("train", "loo", "dof", "log_evidence"):
            np.testing.assert_allclose(together[name].sel(lam=[lam]), alone[name], 1e-10)


@pytest.mark.parametrize("spread", [1, 1e-2, 1e-6])  # by a Gram matrix, an SVD, and pivoting
def test_an_exact_study_of_many_columns_equals_its_smoother(spread, route):
    scales, lams = np.geomspace(1, spread, 45), np.geomspace(1e-11, 10, 8)
    X, test = rng.normal(size=(120, 45)), rng.normal(size=(30, 45))
    basis = jp.Features(lambda x: x * scales, intercept=False)
    world = {"x": X, "test": test, "noise": 0.5, "lams": lams, "basis": basis}
    scores = jp.bias_variance(lambda x: np.sin(x[:, 0]), **world).scores.squeeze()
    for lam in lams:  # in the columns of X, the penalty is λ / scale²
        smoother = test @ np.linalg.solve(X.T @ X + np.diag(lam / scales**2), X.T)
        bias = smoother @ np.sin(X[:, 0]) - np.sin(test[:, 0])
        cell = scores.sel(lam=lam)
        expected = [np.mean(bias**2), 0.25 * (smoother**2).sum() / 30]
        np.testing.assert_allclose([cell.bias2, cell.variance], expected, 1e-11)
