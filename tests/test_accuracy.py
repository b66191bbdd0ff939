"""Fits and sweeps against ridge regression in 300-digit arithmetic, on both routes."""

import numpy as np
import oracle
import pytest
from oracle import FAMILIES, assert_close

import jaxpoly as jp
from jaxpoly._engine import reduce

pytestmark = [
    pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning"),
    pytest.mark.usefixtures("route"),
]

UNIT = np.linspace(0, 1, 45)
LAMS = [0, 1e-12, 1e-3, 10]
UNIX = 1.7e9 + 60 * np.arange(45)


def targets(n):
    return np.sin(6 * np.linspace(0, 1, n)) + 0.3 * np.random.default_rng(n).normal(size=n)


def check(x, degree, basis, at, lams=LAMS, domain=None):
    y = targets(len(x))
    for lam in lams:
        for intercept in (False, True):
            expected = oracle.ridge(x, y, degree, lam, at, basis, intercept, domain)
            assert_close(jp.fit(x, y, degree, lam, basis, intercept, domain)(at), expected, 1e-9)


@pytest.mark.parametrize("basis", FAMILIES)
@pytest.mark.parametrize(
    ("x", "degree"),
    [(UNIT, 15), (1980 + 44 * UNIT, 6), (UNIX, 6), (1e-7 * (1 + UNIT), 6), (1e4 * UNIT - 5e3, 6)],
    ids=["unit", "years", "unix", "tiny", "wide"],
)
def test_predictions(x, degree, basis):
    check(x, degree, basis, np.linspace(x[0], x[-1], 17))


def test_raw_power_penalty_at_high_degree():
    check(UNIT, 30, "monomial", UNIT[::4], lams=[1e-6])


@pytest.mark.parametrize("basis", FAMILIES)
@pytest.mark.parametrize(
    "x", [UNIT[::11], np.repeat(np.arange(4.0), 3), UNIX[:4], np.full(3, 2.0)], ids=str
)
def test_more_terms_than_distinct_points(x, basis):
    check(x, 6, basis, np.linspace(x[0], x[-1], 17))


def test_minimum_norm_far_past_the_interpolation_point():
    check(oracle.noisy_sine(8)[0], 32, "legendre", UNIT[::4], lams=[0, 1e-6], domain=(0, 1))


@pytest.mark.parametrize("basis", FAMILIES)
def test_one_far_outlier(basis):
    x = np.append(np.arange(10.0), 1e9)
    check(x, 4, basis, x, lams=[0, 1e-6, 1])


def test_outlier_that_defeats_a_raw_power_penalty_is_named():
    x = np.append(1e4 + np.arange(10.0), 1e12)
    with pytest.raises(ValueError, match="outlier"):
        jp.fit(x, targets(11), 6, 1.0, "monomial")


@pytest.mark.parametrize("basis", ["monomial", "standardized"])
@pytest.mark.parametrize("intercept", [False, True])
def test_raw_coefficients_far_from_zero(basis, intercept):
    x, y = 1980 + 44 * UNIT, targets(45)
    rows = oracle.features(x, 6, basis)
    expected = oracle.solve(rows(x), y, 1e-3, intercept) * rows([1.0])[0]
    coef = jp.fit(x, y, 6, 1e-3, basis, intercept).coef
    np.testing.assert_allclose(coef, expected.astype(float), rtol=1e-7)


@pytest.mark.parametrize(
    ("x", "basis", "degrees", "lams"),
    [
        (np.linspace(0, 100, 12), "monomial", [2, 6], [0, 1e-3]),
        (np.linspace(0, 1, 10), "monomial", [8, 9], [1e-16, 1e-9]),
        (UNIX[:9], "monomial", [1, 5], [1e-3]),
        (oracle.noisy_sine(9)[0], "standardized", [3, 7], [0, 1e-9, 1]),
        (oracle.noisy_sine(7)[0], "legendre", [5, 12], [1e-14, 1e-2]),
        (np.append(np.arange(9.0), 1e4), "scaled", [1, 3], [0, 1e-3]),
    ],
)
def test_leave_one_out_equals_refits(x, basis, degrees, lams):
    y = targets(len(x))
    expected = [[oracle.leave_one_out(x, y, d, lam, basis) for lam in lams] for d in degrees]
    scores = jp.sweep(x, y, degrees, lams, basis=basis).scores
    np.testing.assert_allclose(scores.loo, expected, rtol=1e-7)


@pytest.mark.parametrize("lam", [0, 0.01])
def test_huge_weights_pin_the_curve_without_spoiling_the_rest(lam):
    (x, y), weights = oracle.noisy_sine(30), np.ones(30)
    weights[[3, 17]] = 2.0**100
    rows, roots = oracle.features(x, 4), np.sqrt(weights)
    expected = rows(x) @ oracle.solve(rows(x) * roots[:, None], y * roots, lam)
    assert_close(jp.fit(x, y, 4, lam, weights=weights)(x), expected.astype(float), 1e-9)


def test_a_penalty_that_dwarfs_the_weights_leaves_the_mean():
    x, y = oracle.noisy_sine(30)
    model = jp.fit(x, y, 3, 1e250, weights=np.full(30, 1e-100))
    assert_close(model(x), np.full(30, y.mean()), 1e-12)
    for points in (x, 2000 + x, 1e-3 * x):
        assert_close(jp.fit(points, y, 8, 1e300, "monomial")(points), np.full(30, y.mean()), 1e-12)


@pytest.mark.parametrize(
    ("x", "basis"), [(UNIT, "scaled"), (UNIX, "monomial")], ids=["unit", "unix"]
)
@pytest.mark.parametrize("way", ["blocks", "chunks", "gram", "gram-schmidt", "data sets"])
def test_every_way_to_the_triangle(way, x, basis, monkeypatch):
    """Repeating each row k times is the same problem, with λ divided by k."""
    repeats = {"blocks": 37, "chunks": 1601, "gram": 6007}.get(way, 1)
    by_gram, grams = reduce._by_gram, []
    monkeypatch.setattr(reduce, "_by_gram", lambda *a: grams.append(by_gram(*a)) or grams[-1])
    y, at = targets(45), np.linspace(x[0], x[-1], 17)
    for lam in (0, 1e-3):
        expected = oracle.ridge(x, y, 6, lam, at, basis)
        if way == "gram-schmidt":
            curve = jp.fit_many([x], [y], 6, lam, basis=basis)(at)[0]
        elif way == "data sets":
            data = np.array([x, x[::-1]]), np.array([y, y[::-1]])
            grid = {"degrees": 6, "lams": lam, "basis": basis, "test": at}
            study = jp.bias_variance(np.zeros_like, data=data, noise=0, **grid)
            curve, expected = study.scores.bias2.item() ** 0.5, np.mean(expected**2) ** 0.5
        else:
            curve = jp.fit(np.tile(x, repeats), np.tile(y, repeats), 6, lam * repeats, basis)(at)
        assert_close(curve, expected, 1e-9)
    assert [R is not None for R in grams] == ([True, True] if way == "gram" else [])
