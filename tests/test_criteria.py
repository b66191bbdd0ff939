"""`leave_one_out` against refits in high precision, and `log_evidence` against SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from derivatives import check_second_order
from oracle import noisy_sine
from scipy.stats import multivariate_normal
from test_rank import both_precisions, dummies, eps_of, exact

import jaxpoly as jp
from jaxpoly.core import criteria

pytestmark = pytest.mark.usefixtures("strict_float64")


def refits(X, y, lam):
    errors = [X[i] @ exact(np.delete(X, i, 0), np.delete(y, i), lam) - y[i] for i in range(len(y))]
    return np.mean(np.square(errors))


def problem(n, terms):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, terms)), rng.normal(size=n), rng.uniform(0.1, 3, terms)


SHAPES = pytest.mark.parametrize("shape", [(12, 4), (6, 6), (5, 9)], ids=["tall", "square", "wide"])


@both_precisions
@SHAPES
def test_leave_one_out_equals_refits(shape, dtype):
    X, y, lam = (part.astype(dtype) for part in problem(*shape))
    lam[[0, 2]] = 0
    for penalty in (lam, 1e-9 * lam, *(np.full_like(lam, value) for value in (1e-9, 1e9))):
        error = jp.leave_one_out(X, y, penalty)
        assert error.dtype == dtype
        assert float(error) == pytest.approx(refits(X, y, penalty), rel=1e3 * eps_of(dtype))


LEVERAGE_NEAR_ONE = [
    (np.linspace(0, 100, 12), 6, 1e-3),
    (np.r_[np.linspace(-1, 1, 11), 1e4], 6, 0.0),  # 1 − h is about 1e-51
    (np.r_[np.linspace(-1, 1, 10), -300, 1e4], 6, 1e-3),
]


@pytest.mark.parametrize(("x", "degree", "lam"), LEVERAGE_NEAR_ONE)
def test_leave_one_out_at_leverage_near_one(x, degree, lam):
    X, y = np.vander(x, degree + 1, increasing=True), noisy_sine(12)[1]
    assert jp.leave_one_out(X, y, lam) == pytest.approx(refits(X, y, lam), rel=1e-9)


def test_scores_that_are_undefined_are_nan():
    X, y, lam = problem(12, 4)
    lone, lam = np.c_[X[:, :3], np.eye(12)[5]], np.r_[lam[:3], 0]
    assert np.isnan(jp.leave_one_out(lone, y, lam))
    assert np.isfinite(jp.log_evidence(lone, y, lam, 1.0))
    trap, _ = dummies(12, np.random.default_rng(0))
    assert np.isnan(jp.log_evidence(trap, y, np.zeros(4), 1.0))
    assert np.isnan(jp.leave_one_out(trap, y, np.zeros(4)))
    assert jp.leave_one_out(trap, y, lam) == pytest.approx(refits(trap, y, lam), rel=1e-12)
    for shape in [(6, 6), (5, 9)]:
        X, y, lam = problem(*shape)
        assert np.isnan(jp.leave_one_out(X, y, 0 * lam))
        assert np.isnan(jp.leave_one_out(X, y, -lam))
    with pytest.raises(ValueError, match="beta must be a scalar"):
        jp.log_evidence(X, y, lam, np.ones(5))


@both_precisions
@SHAPES
def test_log_evidence_is_the_density_of_y(shape, dtype):
    X, y, lam = (part.astype(dtype).astype(float) for part in problem(*shape))

    def density(lam):
        return multivariate_normal.logpdf(y, cov=(np.eye(len(y)) + X / lam @ X.T) / 2.5)

    def evidence(lam):
        return float(jp.log_evidence(*(np.asarray(part, dtype) for part in (X, y, lam, 2.5))))

    assert evidence(lam) == pytest.approx(density(lam), rel=100 * eps_of(dtype))
    # A flat prior of unit density is a wide Gaussian, divided by its height.
    flat = density(np.r_[1e-7, lam[1:]]) - np.log(1e-7 * 2.5 / (2 * np.pi)) / 2
    assert evidence(np.r_[0, lam[1:]]) == pytest.approx(flat, rel=1e-5)


@pytest.mark.parametrize("free", [False, True])
def test_scores_agree_with_a_sweep_under_vmap(free):
    (x, y), lams = noisy_sine(12), np.array([0, 1e-3, 2])
    scores = jp.sweep(x, y, 3, lams, basis="monomial", penalize_intercept=not free, beta=9).scores
    X, lams = jp.design_matrix(x, 3), np.outer(lams, [0, 1, 1, 1]) if free else lams
    errors = jax.vmap(lambda lam: jp.leave_one_out(X, y, lam))(lams)
    evidence = jax.vmap(lambda lam: jp.log_evidence(X, y, lam, 9.0))(lams)
    np.testing.assert_allclose(errors, scores.loo[0], rtol=1e-10)
    first = 1 if free else 0  # a vector of zeros is flat, where the sweep's λ = 0 is a limit
    np.testing.assert_allclose(evidence[first:], scores.log_evidence[0, first:], rtol=1e-10)


@pytest.mark.parametrize("shape", [(7, 4), (4, 6)], ids=["tall", "wide"])
def test_derivatives_match_finite_differences(shape):
    X, y, lam = problem(*shape)
    X[:, 2], penalised = X[:, 1], np.arange(shape[1]) > 0

    def scores(X, y, lam, beta):
        lam = jnp.where(penalised, lam, 0)
        return jp.leave_one_out(X, y, lam) + jp.log_evidence(X, y, lam, beta)

    check_second_order(scores, X, y, lam, 2.0)
    step = 1e-7 * ~penalised
    slope = jax.grad(jp.leave_one_out, 2)(X, y, lam * penalised)[0]
    difference = refits(X, y, lam * penalised + step) - refits(X, y, lam * penalised)
    assert slope == pytest.approx(difference / 1e-7, rel=1e-5)


def test_fourth_derivative_of_the_evidence():
    derivative = lambda lam: jp.log_evidence([[1.0]], [0.0], lam, 1.0)  # noqa: E731
    for _ in range(4):
        derivative = jax.jacfwd(derivative)
    # The evidence is ½ ln λ − ½ ln(1 + λ), and a constant.
    assert jax.jit(derivative)(1.0) == pytest.approx(-3 + 3 / 16, rel=1e-12)


def test_the_factorisation_for_a_gpu_is_as_accurate(monkeypatch):
    monkeypatch.setattr(criteria, "_on_cpu", criteria._on_gpu)
    jax.clear_caches()
    try:
        for case in LEVERAGE_NEAR_ONE:
            test_leave_one_out_at_leverage_near_one(*case)
        test_leave_one_out_equals_refits((5, 9), np.float64)
        test_log_evidence_is_the_density_of_y((12, 4), np.float32)
        trap, _ = dummies(12, np.random.default_rng(0))
        assert np.isnan(jp.leave_one_out(trap, np.arange(12.0), np.zeros(4)))
    finally:
        jax.clear_caches()
