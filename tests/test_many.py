import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import assert_close, ridge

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


def test_a_crowded_series_keeps_all_its_digits():
    """No one term depends on those before it, but together they are nearly singular."""
    inputs, values = np.linspace(0, 1, 30) ** 6, np.cos(np.arange(30.0))
    expected = ridge(inputs, values, 14, 0, inputs)
    assert_close(jp.fit_many([inputs], [values], 14)(inputs)[0], expected, 1e-11)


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


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("lam", [0, 0.3])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_standard_errors_equal_single_fits(shared, lam, gaps):
    values = np.where(x[50:70] < 3 * gaps - 1, np.nan, y[:20])
    fits = jp.fit_many(x[0] if shared else x[:20], values, 2, lam)
    for row in range(20):
        model = jp.fit(x[0 if shared else row], values[row], 2, lam, missing="drop")
        np.testing.assert_allclose(fits.stderr[row], model.stderr, rtol=1e-9)
        np.testing.assert_allclose(fits.coef[row], model.coef, rtol=1e-9)


@pytest.mark.parametrize(
    "order", [("time", "lat", "lon"), ("lat", "time", "lon"), ("lon", "lat", "time")]
)
def test_a_cube_with_dates_and_gaps_keeps_its_labels(order):
    rng, time = np.random.default_rng(0), pd.date_range("2000-01-01", periods=40, freq="MS")
    values = np.where(rng.random((40, 3, 4)) < 0.2, np.nan, rng.normal(size=(40, 3, 4)))
    values[:, 0, 0], values[5:, 1, 1], values[7, 2, 2] = np.nan, np.nan, np.inf
    values[:5, 1, 1] = [1, 3, 2, 5, 4]
    coords = {"time": time, "lat": [10, 20, 30], "lon": list("abcd"), "zone": ("lat", [1, 1, 2])}
    cube = xr.DataArray(values, coords, ("time", "lat", "lon")).transpose(*order)
    fits = jp.fit_many(cube.time, cube, 2)
    assert fits.coef.dims == (*(dim for dim in order if dim != "time"), "term")
    assert fits.stderr.zone.values.tolist() == [1, 1, 2]
    assert int(fits.ok.sum()) == 10 and fits.coef.sel(lat=10, lon="a").isnull().all()
    curves, days = fits(cube.time), (time - time[0]).days.to_numpy()
    for place in ({"lat": 20, "lon": "b"}, {"lat": 30, "lon": "d"}):
        one = cube.sel(place)
        known = one.notnull().values
        coef, cov = np.polyfit(days[known], one.values[known], 2, cov=True)
        np.testing.assert_allclose(fits.coef.sel(place), coef[::-1], rtol=1e-9)
        assert fits.stderr.sel(**place, term="x") == pytest.approx(cov[1, 1] ** 0.5)
        assert_close(curves.sel(**place, time=time[3]).item(), np.polyval(coef, days[3]), 1e-9)
        np.testing.assert_allclose(jp.fit_many(one.time, one, 2).coef, coef[::-1], rtol=1e-9)


def test_long_series_with_gaps_equal_numpy():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(size=(2, 3, 1500))
    y[1, ::7] = np.nan
    expected = [np.polyfit(a[b == b], b[b == b], 3)[::-1] for a, b in zip(x, y, strict=True)]
    np.testing.assert_allclose(jp.fit_many(x, y, 3).coef, expected, rtol=1e-9)
