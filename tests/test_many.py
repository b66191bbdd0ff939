import numpy as np
import pytest
from oracle import assert_close

import jaxpoly as jp

pytestmark = pytest.mark.usefixtures("route")

rng = np.random.default_rng(0)
x, y = rng.uniform(-1, 2, (2203, 13)), rng.normal(size=(2203, 13))


@pytest.mark.parametrize("shared", [False, True])
def test_equals_numpy_on_uneven_chunks(shared):
    inputs = x[0] if shared else x
    X = np.polynomial.polynomial.polyvander(inputs, 3)
    expected = (np.linalg.pinv(X) @ y[..., None])[..., 0]
    fits = jp.fit_many(inputs, y, 3)
    curves = (X @ expected[..., None])[..., 0]
    np.testing.assert_allclose(fits.coef, expected, atol=1e-9)
    np.testing.assert_allclose(fits(inputs), curves, atol=1e-11)
    np.testing.assert_allclose(fits.residual_se**2, ((curves - y) ** 2).sum(axis=1) / 9)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("offset", "lam", "basis"),
    [(0, 0, "scaled"), (0, 0.3, "scaled"), (0, 0.3, "standardized"), (1.7e9, 1e-3, "monomial")],
)
def test_gaps_and_hard_series_equal_single_fits(offset, lam, basis, shared):
    inputs, values = offset + x[:12], np.where(x[100:112] < -0.8, np.nan, y[:12])
    inputs[1, 0] += 1e7 * (not offset)
    inputs[2, 3] = np.nan
    inputs = inputs[[2] * 12] if shared else inputs
    fits = jp.fit_many(
        inputs[0] if shared else inputs, np.ma.masked_invalid(values), 3, lam, basis=basis
    )
    for row in range(12):
        model = jp.fit(inputs[row], values[row], 3, lam, basis, missing="drop")
        np.testing.assert_allclose(fits.coef[row], model.coef, rtol=1e-7)
        assert_close(fits(inputs[:, :3])[row], model(inputs[row, :3]), 1e-9)
        assert (fits.n[row], fits.residual_se[row]) == pytest.approx((model.n, model.residual_se))


def test_hopeless_series_are_flagged_and_harm_no_other():
    inputs, values = x[:6].copy(), y[:6].copy()
    values[0], values[1, 2:], values[2, 0], inputs[3] = np.nan, np.nan, np.inf, 7
    fits = jp.fit_many(inputs, values, 3)
    assert fits.ok.tolist() == [False] * 4 + [True] * 2
    assert np.isnan(fits.coef[:4]).all()
    assert np.array_equal(fits.coef[4:], jp.fit_many(x[:6], y[:6], 3).coef[4:])
    assert "4 could not be fitted" in str(fits)


def test_shapes_are_checked():
    with pytest.raises(ValueError, match="x must have shape"):
        jp.fit_many(x[:, :5], y, 1)
    with pytest.raises(ValueError, match="series, n"):
        jp.fit_many(x[0], y[0], 1)
