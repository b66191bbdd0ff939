"""`solve` and `solve_grid` where X lacks full rank, in both precisions."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
from derivatives import check_second_order
from oracle import assert_close

import jaxpoly as jp

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


pytestmark = pytest.mark.usefixtures("strict_float64")


def eps_of(dtype):
    return float(np.finfo(dtype).eps)


def solve(dtype, X, y, lam=0.0):
    theta = jp.solve(*(np.asarray(value, dtype) for value in (X, y, lam)))
    assert theta.dtype == dtype
    return np.asarray(theta, float)


def exact(X, y, lam=0.0):
    """The normal equations in 300 digits, where λ = 1e-120 stands in for the limit λ → 0."""
    with mp.workdps(300):
        A, lam = mp.matrix(X.tolist()), np.broadcast_to(lam, X.shape[1])
        H = A.T * A + mp.diag([float(value) or mp.mpf("1e-120") for value in lam])
        return np.array(mp.lu_solve(H, A.T * mp.matrix(y.tolist())).tolist(), float).ravel()


def squared_error(X, y, theta):
    return np.sum((np.asarray(X, float) @ np.asarray(theta, float) - y) ** 2)


def dummies(n, rng):
    group = rng.permutation(np.arange(n) % 3)
    return np.c_[np.ones(n), np.eye(3)[group]], group + rng.normal(size=n)


def low_rank(rng, n, terms, rank):
    """Small whole numbers, so that the rank is exact in either precision."""
    return 1.0 * rng.integers(-3, 4, (n, rank)) @ rng.integers(-3, 4, (rank, terms))


@both_precisions
def test_relu_features_fit_as_well_as_lstsq(dtype):
    rng = np.random.default_rng(0)
    for _ in range(30):
        x = rng.uniform(-1, 1, 20)
        X = np.maximum(0, x[:, None] * rng.normal(size=60) + rng.normal(size=60)).astype(dtype)
        y = (np.sin(3 * x) + 0.1 * rng.normal(size=20)).astype(dtype)
        theta, peer = solve(dtype, X, y), jnp.linalg.lstsq(X, y)[0]
        assert squared_error(X, y, theta) <= squared_error(X, y, peer) + 1e-5
        if dtype == np.float64:
            assert_close(theta, peer, 1e-8)


@both_precisions
@pytest.mark.parametrize("n", [12, 250, 1000, 300_000])
def test_ones_beside_dummies_give_the_minimum_norm(dtype, n):
    rng = np.random.default_rng(n)
    for _ in range(3 if n > 1000 else 30):
        X, y = dummies(n, rng)
        X = X[np.argsort(X[:, 1])] if rng.random() < 0.5 else X
        X, y = (X * rng.uniform(0.5, 2, (1, 4))).astype(dtype), y.astype(dtype)
        expected = np.linalg.pinv(X.astype(float), 1e-10) @ y
        for lam in (0, 1e-20):
            assert_close(solve(dtype, X, y, lam), expected, 300 * eps_of(dtype))


def test_high_powers_in_float32_still_fit():
    rng = np.random.default_rng(0)
    for _ in range(100):
        x = rng.random(15).astype(np.float32)
        X, y = jp.design_matrix(x, 14), np.sin(6 * x) + 0.3 * rng.normal(size=15).astype(x.dtype)
        error = squared_error(X, y, jp.solve(X, y))
        assert error < squared_error(X, y, jnp.linalg.lstsq(X, y)[0]) + 0.005 * y @ y
        assert error < y @ y / 2


def test_prml_table_is_not_cut_short():
    t = [0.349486, 0.830839, 1.007332, 0.971507, 0.133066]
    t = np.array([*t, 0.166823, -0.848307, -0.445686, -0.563567, 0.261502])
    X = np.vander(np.arange(10) / 9, increasing=True)
    assert_close(jp.solve(X, t), exact(X, t), 1e-8)
    assert_close(jp.solve_grid(X, t, np.zeros(1))[9, 0], exact(X, t), 1e-8)
    assert jp.solve(X, t)[9] == pytest.approx(125201.43, abs=0.13)


@both_precisions
@pytest.mark.parametrize("shape", [(12, 7, 4), (5, 9, 5), (5, 9, 3)])
def test_any_scales_and_penalties_match_high_precision(dtype, shape):
    rng, eps = np.random.default_rng(1), eps_of(dtype)
    for trial in range(24):
        X, y = low_rank(rng, *shape), rng.normal(size=shape[0]).astype(dtype)
        X = X * 2.0 ** rng.integers(-20, 21, shape[1]) if trial % 2 else X
        lam = rng.choice([0, 1e-12, 1e-3, 1, 1e12], shape[1]).astype(dtype)
        lam = lam[0] if trial % 3 == 0 else lam
        theta, expected = solve(dtype, X, y, lam), exact(X, y, lam)
        assert_close(theta, expected, 3000 * eps)
        assert np.abs(X @ (theta - expected)).max() < 3000 * eps


@both_precisions
def test_a_tiny_column_is_kept_beside_dependent_large_ones(dtype):
    rng = np.random.default_rng(0)
    (X, y), year, born = (
        dummies(40, rng),
        rng.integers(2000, 2020, 40),
        rng.integers(1950, 1990, 40),
    )
    X, y = (
        np.c_[X, year, born, year - born, 1e-15 * rng.normal(size=40)].astype(dtype),
        y.astype(dtype),
    )
    np.testing.assert_allclose(solve(dtype, X, y), exact(X, y), rtol=1e5 * eps_of(dtype))


@both_precisions
def test_large_wide_problems(dtype):
    rng, eps = np.random.default_rng(0), eps_of(dtype)
    y = rng.normal(size=60)
    for X in (rng.normal(size=(60, 400)), low_rank(rng, 60, 400, 20)):
        assert_close(solve(dtype, X, y, np.zeros(400)), np.linalg.pinv(X, 1e-10) @ y, 200 * eps)
        centred, lam = X[:, 1:] - X[:, 1:].mean(0), np.r_[0, np.full(399, 300.0)]
        slopes = centred.T @ np.linalg.solve(centred @ centred.T + 300 * np.eye(60), y - y.mean())
        expected = np.r_[y.mean() - X[:, 1:].mean(0) @ slopes, slopes]
        assert_close(solve(dtype, np.c_[np.ones(60), X[:, 1:]], y, lam), expected, 1000 * eps)
    # The other columns' rounding is longer than this one, so LAPACK's pivots are of no use.
    X[:, 0] = 1e-18 * rng.normal(size=60)
    rest = np.linalg.pinv(X[:, 1:], 1e-10)
    outside = X[:, 0] - X[:, 1:] @ rest @ X[:, 0]
    first = outside @ y / (outside @ outside)
    theta = solve(dtype, X, y, np.zeros(400))
    assert theta[0] == pytest.approx(first, rel=1000 * eps)
    assert_close(theta[1:], rest @ (y - first * X[:, 0]), 1000 * eps)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_the_solution(bad):
    X, y = dummies(12, np.random.default_rng(0))
    assert np.isnan(jp.solve(np.where(np.eye(12, 4), bad, X), y)).all()
    assert np.isnan(jp.solve(X, np.r_[bad, y[1:]])).all()
    assert not jp.solve(0 * X, y).any()


@both_precisions
def test_derivatives_in_y_and_in_a_small_penalty(dtype):
    rng, eps = np.random.default_rng(0), eps_of(dtype)
    slopes = jax.jit(jax.grad(lambda X, y, lam: jp.solve(X, y, lam).sum(), (1, 2)))
    for X in (rng.normal(size=(20, 60)), low_rank(rng, 20, 60, 7)):
        X, y = X.astype(dtype), rng.normal(size=20).astype(dtype)
        U, s, Vt = np.linalg.svd(X.astype(float), full_matrices=False)
        s = np.where(s > 1e-9, s, 1e100)
        for lam in (0, 1e-20, 1e-4, 1):
            in_y, in_lam = slopes(X, y, dtype(lam))
            assert_close(in_y, U @ (Vt.sum(1) * s / (s**2 + lam)), 300 * eps)
            parts = Vt.sum(1) * (y @ U) / s**3 / (1 + lam / s**2) ** 2
            assert abs(float(in_lam) + parts.sum()) < 300 * eps * np.abs(parts).sum()


@pytest.mark.parametrize("lam", [0.0, np.array([0, 0, 0, 0.5, 0, 2])], ids=["none", "some"])
def test_derivatives_in_x_at_constant_rank(lam):
    rng = np.random.default_rng(0)
    arguments = rng.normal(size=(5, 3)), rng.normal(size=(3, 6)), rng.normal(size=5), 1.0
    check_second_order(lambda A, B, y, scale: jp.solve(A @ B, y, scale * lam), *arguments)


@both_precisions
@pytest.mark.parametrize("lams", [[0, 1e-9, 2], [[0, 0, 0, 0, 1], [0, 1e-9, 1e-9, 3, 0]]])
def test_grid_with_dependent_columns_under_jit_and_vmap(dtype, lams):
    rng, lams = np.random.default_rng(0), np.array(lams, dtype)
    X, y = dummies(30, rng)
    Xs = np.stack([np.c_[X, rng.normal(size=30)], rng.normal(size=(30, 5))]).astype(dtype)
    grids = jax.jit(jax.vmap(jp.solve_grid, (0, None, None)))(Xs, y.astype(dtype), lams)
    for problem, last, column in np.ndindex(2, 5, len(lams)):
        expected = exact(Xs[problem, :, : last + 1], y, np.resize(lams[column], last + 1))
        expected = np.pad(expected, (0, 4 - last))
        assert_close(grids[problem, last, column], expected, 100 * eps_of(dtype))


def test_derivatives_of_a_wide_grid():
    rng = np.random.default_rng(0)
    X, y = jnp.asarray(rng.normal(size=(2, 3))), jnp.asarray(rng.normal(size=2))
    check_second_order(lambda X, y, lam: jp.solve_grid(X, y, lam * jnp.arange(2.0)), X, y, 0.5)
    slope = jax.grad(lambda y: jp.solve_grid(X, y, jnp.zeros(1))[-1].sum())(y)
    assert_close(slope, np.linalg.pinv(X).sum(0), 1e-13)
