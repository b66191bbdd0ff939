import jax
import jax.numpy as jnp
import numpy as np
import pytest
from derivatives import check_second_order
from jax.test_util import check_grads
from oracle import assert_close, noisy_sine

import jaxpoly as jp

x, y = noisy_sine(20)
x = 2 * x - 1
X = np.vander(x, 5, increasing=True)


pytestmark = pytest.mark.usefixtures("strict_float64")


def analytic(X, y, lam):
    return np.linalg.solve(X.T @ X + np.diag(lam * np.ones(X.shape[1])), X.T @ y)


def test_design_matrix_is_vandermonde():
    assert_close(jp.design_matrix(x, 4), X, 1e-15)
    assert jp.design_matrix(x, 0).shape == (20, 1)
    assert jp.design_matrix(np.array([2020], np.int32), 4)[0, 4] == 2020.0**4


def test_design_matrix_has_a_gradient_at_zero():
    slopes = jax.jacrev(lambda x: jp.design_matrix(x, 3))(jnp.zeros(1))
    assert slopes.ravel().tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("lam", [0.0, 0.3, np.array([0, 1, 2, 0, 4.0])])
def test_gradient_is_analytic_and_vanishes_at_the_solution(lam):
    theta = np.arange(5.0)
    assert_close(jax.grad(jp.loss)(theta, X, y, lam), X.T @ (X @ theta - y) + lam * theta, 1e-14)
    solution = jp.solve(X, y, lam)
    assert_close(solution, analytic(X, y, lam), 1e-12)
    assert np.abs(jax.grad(jp.loss)(solution, X, y, lam)).max() < 1e-13


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
def test_grid_under_jit_and_vmap_keeps_dtype(dtype, tolerance):
    lams, ys = np.array([0, 1e-3, 2], dtype), np.stack([y, y**2]).astype(dtype)
    grids = jax.jit(jax.vmap(jp.solve_grid, (None, 0, None)))(X.astype(dtype), ys, lams)
    assert grids.dtype == dtype
    assert jp.solve(X.astype(dtype), ys[0], 0.1).dtype == dtype
    assert jp.loss(grids[0, 0, 0], X.astype(dtype), ys[0], 0.1).dtype == dtype
    for series, degree, column in np.ndindex(2, 5, 3):
        expected = analytic(X[:, : degree + 1], ys[series], lams[column])
        assert_close(grids[series, degree, column], np.pad(expected, (0, 4 - degree)), tolerance)


@pytest.mark.parametrize(
    "problem", [(X, y, 0.5), (X * [1, 1, 0, 0, 0], y, 1.0)], ids=["tall", "masked"]
)
def test_derivatives_of_solve_match_finite_differences(problem):
    check_grads(jp.solve, tuple(map(jnp.asarray, problem)), order=2, eps=1e-5)


@pytest.mark.parametrize("X", [np.eye(3), X[:3]], ids=["identity", "wide"])
def test_derivatives_of_solve_with_few_rows(X):
    check_second_order(jp.solve, X, y[:3], 0.1)


@pytest.mark.parametrize("X", [X, np.eye(20, 5)])
def test_derivatives_at_zero_penalty(X):
    check_grads(lambda X, y: jp.solve_grid(X, y, jnp.zeros(1)), (jnp.array(X), jnp.array(y)), 1)
    slope = jax.jacrev(lambda lam: jp.solve(X, y, lam))(0.0)
    assert_close(slope, -np.linalg.solve(X.T @ X, analytic(X, y, 0)), 1e-10)


@pytest.mark.parametrize("rows", [[0, 1, 2], [0, 1, 2, 2, 1, 0]])
def test_too_few_points_give_the_minimum_norm(rows):
    assert_close(jp.solve(X[rows], y[rows]), np.linalg.pinv(X[rows]) @ y[rows], 1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jp.loss(np.zeros(5), X, y[:, None], 0), "y must have shape"),
        (lambda: jp.solve(X, y[:, None], 0), "y must have shape"),
        (lambda: jp.loss(np.zeros(4), X, y, 0), "theta must"),
        (lambda: jp.solve(X, y, np.zeros(4)), "lam must"),
        (lambda: jp.solve_grid(X, y, 1.0), "lams must"),
        (lambda: jp.solve(X[:0], y[:0]), "empty"),
        (lambda: jp.design_matrix(x, 1.5), "degree"),
        (lambda: jp.design_matrix(x, -1), "degree"),
        (lambda: jp.design_matrix(x * 1j, 1), "complex"),
    ],
)
def test_bad_shapes_are_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
