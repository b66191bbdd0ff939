"""One contract that every basis keeps, through every call."""

import numpy as np
import optax
import oracle
import pytest
from oracle import FAMILIES, assert_close
from scipy.stats import multivariate_normal

import jaxpoly as jp

CENTRES = np.linspace(1.1, 2.9, 4)
BASES = [*FAMILIES, jp.Fourier(3.0), jp.Gaussian(CENTRES, 0.4), jp.Sigmoidal(CENTRES, 0.2)]
x, y = oracle.noisy_sine(24)
x, LAM, DOMAIN = 1 + 2 * x, 0.05, (1, 3)
AT = np.linspace(1.1, 2.9, 7)


@pytest.fixture(
    params=BASES, ids=lambda basis: basis if basis in FAMILIES else type(basis).__name__
)
def basis(request):
    return request.param


@pytest.fixture
def degree(basis):
    return 2 if isinstance(basis, jp.Fourier) else 4


@pytest.fixture
def design(basis, degree):
    rows = oracle.features(x, degree, basis, DOMAIN)
    return lambda points: rows(points).astype(float)


@pytest.fixture
def settings(basis):
    return {"basis": basis, "penalize_intercept": True, "domain": DOMAIN}


def ridge(X, y):
    return np.linalg.solve(X.T @ X + LAM * np.eye(X.shape[1]), X.T @ y)


def test_fit_and_what_a_model_does(degree, design, settings, tmp_path):
    model, theta = jp.fit(x, y, degree, LAM, **settings), ridge(design(x), y)
    expected = design(AT) @ theta
    assert_close(model(AT), expected, 1e-9)
    assert_close(eval(model.formula(), vars(np) | {"x": AT}), expected, 1e-9)
    terms = [eval(term, vars(np) | {"x": AT}) * np.ones(7) for term in model.terms]
    assert_close(model.coef @ terms, expected, 1e-9)
    slopes = (design(AT + 1e-5) - design(AT - 1e-5)) @ theta / 2e-5
    assert_close(model.derivative(AT), slopes, 1e-7)
    bends = (design(AT + 1e-4) - 2 * design(AT) + design(AT - 1e-4)) @ theta / 1e-8
    assert_close(model.derivative(AT, order=2), bends, 1e-5)
    nodes, weights = np.polynomial.legendre.leggauss(50)
    assert model.integral(2, 3) == pytest.approx(weights @ design(2.5 + nodes / 2) @ theta / 2)
    assert model.invert(model(2.05), within=(2, 2.1)).x == pytest.approx(2.05, rel=1e-12)
    model.save(tmp_path / "model.json")
    loaded = jp.load(tmp_path / "model.json")
    assert np.array_equal(loaded.interval(AT), model.interval(AT))
    assert loaded.basis == settings["basis"]


def test_sweep_and_posterior(degree, design, settings):
    X = design(x)
    evidence = multivariate_normal(cov=X @ X.T / (9 * LAM) + np.eye(24) / 9).logpdf(y)
    scores = jp.sweep(x, y, degree, LAM, beta=9, **settings).scores
    assert scores.train.item() == pytest.approx(np.mean((X @ ridge(X, y) - y) ** 2), rel=1e-9)
    assert scores.log_evidence.item() == pytest.approx(evidence, rel=1e-9)
    posterior = jp.posterior(x, y, degree, 9 * LAM, 9, **settings)
    assert posterior.log_evidence == pytest.approx(evidence, rel=1e-9)


def test_many_series_and_learning_curve(degree, design, settings):
    expected = design(AT) @ ridge(design(x), y)
    for inputs in (x, [x, x]):
        fits = jp.fit_many(inputs, [y, -y], degree, LAM, **settings)
        assert_close(fits(AT), [expected, -expected], 1e-9)
    curve = jp.learning_curve(x, y, degree, LAM, (AT, AT), sizes=[9], noise=0.3, **settings)
    early = design(AT) @ ridge(design(x[:9]), y[:9])
    assert curve.scores.validation.item() == pytest.approx(np.mean((early - AT) ** 2), rel=1e-9)


SGD = optax.sgd(1e-5)


def test_descent_moves_the_basis_own_coefficients(degree, design, settings):
    race = jp.compare_optimizers(x, y, degree, LAM, {"sgd": SGD}, steps=1, **settings)
    assert_close(race.scores.theta.squeeze(), 1e-5 * design(x).T @ y, 1e-12)
    assert_close(race.scores.optimum.squeeze(), ridge(design(x), y), 1e-8)


def test_studies(degree, design, settings):
    smoother = design(AT) @ ridge(design(x), np.eye(24))
    common = {"noise": 0.5, "degrees": degree, "lams": LAM, "test": AT, **settings}
    exact = jp.bias_variance(np.cos, x=x, exact=True, **common).scores
    assert exact.variance.item() == pytest.approx(0.25 * (smoother**2).sum() / 7, rel=1e-9)
    given = jp.bias_variance(np.cos, data=(x, [y, -y]), **common).scores
    assert given.variance.item() == pytest.approx(np.mean((smoother @ y) ** 2), rel=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jp.Fourier(0), "period"),
        (lambda: jp.Gaussian([], 1), "centres"),
        (lambda: jp.Sigmoidal([1], np.nan), "width"),
        (lambda: jp.fit(x, y, 2, basis=jp.Gaussian(CENTRES, 1)), "number of centres"),
        (lambda: jp.fit(np.c_[x, x], y, 2, basis=jp.Fourier(1)), "one input"),
        (lambda: jp.fit(x, y, 2, basis="hermite"), "basis must be one of"),
    ],
)
def test_bad_bases(call, message):
    with pytest.raises(ValueError, match=message):
        call()
