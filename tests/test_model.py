import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from oracle import assert_close, noisy_sine
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

import jaxpoly as jp

x, y = noisy_sine(30)
WEIGHTS = np.random.default_rng(1).uniform(0.2, 5, 30)
AT = np.linspace(0.1, 0.9, 5)


def powers(x, degree=3):
    return np.vander(x, degree + 1, increasing=True)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_uncertainty_equals_statsmodels(weights):
    model = jp.fit(x, y, 3, weights=weights)
    theirs = sm.WLS(y, powers(x), 1 if weights is None else weights).fit()
    new = None if weights is None else np.arange(1.0, 6)
    prediction = theirs.get_prediction(powers(AT), weights=new)
    for ours, expected in [
        (model.coef, theirs.params),
        (model.stderr, theirs.bse),
        (model.cov, theirs.cov_params()),
        (model.r2, theirs.rsquared),
        (model.residual_se, np.sqrt(theirs.scale)),
        (model.interval(AT, 0.9, "confidence"), prediction.conf_int(alpha=0.1).T),
        (model.interval(AT, weights=new), prediction.conf_int(obs=True).T),
    ]:
        np.testing.assert_allclose(ours, expected, rtol=1e-9)


def test_sigma_gives_absolute_errors():
    sigma = WEIGHTS**-0.5
    model = jp.fit(x, y, 3, sigma=sigma)
    coef, cov = np.polyfit(x, y, 3, w=1 / sigma, cov="unscaled")
    np.testing.assert_allclose(model.cov, cov[::-1, ::-1], rtol=1e-9)
    assert model.chi2 == pytest.approx((((np.polyval(coef, x) - y) / sigma) ** 2).sum())
    half = 1.959963984540054 * np.sqrt(np.diag(powers(AT) @ model.cov @ powers(AT).T) + 4)
    np.testing.assert_allclose(model.interval(AT, sigma=2)[1] - model(AT), half, rtol=1e-9)
    with pytest.raises(ValueError, match="pass sigma="):
        model.interval(AT)


def test_a_new_points_sigma_is_in_the_units_of_y_though_the_fit_had_none():
    curve = sm.OLS(y, powers(x)).fit().get_prediction(powers(AT))
    half = stats.t.ppf(0.975, 26) * np.hypot(curve.se_mean, 2)
    assert_close(jp.fit(x, y, 3).interval(AT, sigma=2)[1], curve.predicted_mean + half, 1e-9)


def test_penalised_band_is_bayesian_and_says_so():
    model = jp.fit(x, y, 3, 0.01, "monomial", penalize_intercept=True)
    inverse = np.linalg.inv(powers(x).T @ powers(x) + 0.01 * np.eye(4))
    np.testing.assert_allclose(model.cov, model.residual_se**2 * inverse, rtol=1e-9)
    assert model.dof == pytest.approx(np.trace(powers(x) @ inverse @ powers(x).T))
    assert "Bayesian" in str(model)


def test_intervals_cover_95_percent():
    rng, points, hits = np.random.default_rng(0), np.linspace(0, 1, 8), []
    for _ in range(1500):
        model = jp.fit(points, 1 + 2 * points + 0.1 * rng.normal(size=8), 1)
        new = 1.6 + 0.1 * rng.normal()
        (low, high), (least, most) = model.interval(0.3), model.interval(0.3, kind="confidence")
        hits.append([low < new < high, least < 1.6 < most])
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 1500))


def test_influential_points_are_named_by_their_place_in_the_input():
    far, wrong = np.append(x, 1.6), np.append(y, 3)
    cook = sm.OLS(wrong, powers(far, 2)).fit().get_influence().cooks_distance[0]
    model = jp.fit(np.append(np.nan, far), np.append(0, wrong), 2, missing="drop")
    np.testing.assert_allclose(model.influence, cook, rtol=1e-8)
    assert model.influential.tolist() == [31]
    assert "at x = 1.6" in str(model)
    assert not len(jp.fit(x, 2 * x, 1).influential)


def test_influence_under_weights_is_that_of_the_scaled_rows():
    roots = np.sqrt(WEIGHTS)
    cook = sm.OLS(roots * y, roots[:, None] * powers(x)).fit().get_influence().cooks_distance[0]
    np.testing.assert_allclose(jp.fit(x, y, 3, weights=WEIGHTS).influence, cook, rtol=1e-8)


def test_calculus_and_numpy_agree():
    model, theirs = jp.fit(2000 + 20 * x, y, 5), np.polynomial.Polynomial.fit(2000 + 20 * x, y, 5)
    at = 2000 + 20 * AT
    assert_close(model.to_numpy()(at), theirs(at), 1e-12)
    assert_close(model.derivative(at, order=2), theirs.deriv(2)(at), 1e-11)
    assert model.integral(2015, 2003) == pytest.approx(theirs.integ(lbnd=2015)(2003), rel=1e-11)


@pytest.mark.parametrize("count", [2, 97, 5003])
def test_invert_bounds_lie_on_the_prediction_band(count):
    model, seen = jp.fit(x, 5 * x + x**2 + 0.1 * y, 2), np.linspace(1, 4, count)
    found = model.invert(seen, weights=seen)
    assert_close(model(found.x), seen, 1e-13)
    assert_close(model.interval(found.low, weights=seen)[1], seen, 1e-12)
    assert_close(model.interval(found.high, weights=seen)[0], seen, 1e-12)


def test_invert_gives_no_bounds_where_the_noise_is_unknown():
    found = jp.fit([0, 1], [0, 2], 1).invert(1)
    assert found.x == pytest.approx(0.5) and np.isnan(found[1:]).all()


def test_invert_says_when_there_is_no_single_answer():
    points = np.linspace(-2, 2, 9)
    parabola = jp.fit(points, points**2, 2)
    with pytest.raises(ValueError, match="no solution"):
        parabola.invert(5)
    with pytest.raises(ValueError, match="several solutions"):
        parabola.invert(1e-9)
    with pytest.raises(ValueError, match="constant"):
        jp.fit(x, y, 0).invert(0)
    assert parabola.invert(4, within=(0, 2)).x == pytest.approx(2)
    assert parabola.invert(0).x == pytest.approx(0, abs=1e-12)
    flat = jp.fit(points, [1, -1, 1, -1, 0, 1, -1, 1, -0.9], 1)
    assert flat.invert(flat(0.5))[1:] == (-np.inf, np.inf)


@pytest.mark.parametrize("offset", [0, -3, 2000, 1.7e9])
def test_printed_and_pasted_formulas_give_the_predictions(offset):
    points = offset + 20 * x
    model = jp.fit(points, y, 5)
    assert_close(eval(model.formula(), {"x": points}), model(points), 1e-10)
    cell = model.formula("spreadsheet", "B7")
    assert cell.startswith("=") and "**" not in cell
    assert_close(eval(cell[1:].replace("^", "**"), {"B7": points}), model(points), 1e-10)
    printed, names = str(model).splitlines(), {"x": points}
    if "where" in printed[2]:
        exec(printed[2].replace("where", "").strip(), names)
    exec(printed[1], names)
    assert_close(names["y"], model(points), 1e-10)


def from_table(model, at):
    """Predictions from nothing but the printed table of coefficients."""
    _, table, _ = str(model).split("\n\n")
    rows, names = table.splitlines()[1:], {"x": at}
    if "where" in rows[-1]:
        exec(rows.pop().replace("where", "").strip(), names)
    return sum(float(row.split()[1]) * eval(row.split()[0], names) for row in rows)


@pytest.mark.parametrize("degree", range(1, 10))
def test_the_printed_table_gives_the_predictions(degree):
    years = 1959 + 65 * x
    model = jp.fit(years, 315 + 100 * x**2 + y, degree)
    np.testing.assert_allclose(from_table(model, years), model(years), atol=1e-4)


def test_a_table_in_u_has_its_own_errors():
    years = np.linspace(1990, 2010, 30)
    rows = str(jp.fit(years, y, 8)).split("\n\n")[1].splitlines()[1:-1]
    theirs = sm.OLS(y, powers((years - 2000) / 10, 8)).fit()
    np.testing.assert_allclose([float(row.split()[2]) for row in rows], theirs.bse, rtol=1e-3)


@pytest.mark.parametrize("outlier", [100, 9999, -1e6])
def test_beside_a_far_outlier_other_forms_are_right_or_refused(outlier, tmp_path):
    points, given = np.r_[np.arange(20.0), outlier], set()
    for degree in range(1, 11):
        fitted = jp.fit(points, np.log1p(np.abs(points)), degree)
        fitted.save(tmp_path / "model.json")
        for model in (fitted, jp.load(tmp_path / "model.json")):
            for form in (
                lambda m: eval(m.formula(), {"x": points}),
                lambda m: m.to_numpy()(points),
            ):
                try:
                    values = form(model)
                except ValueError as error:
                    assert "use the model itself" in str(error)
                else:
                    np.testing.assert_allclose(values, model(points), atol=2e-5)
                    given.add(degree)
            if "No table" not in str(model):
                np.testing.assert_allclose(from_table(model, points), model(points), atol=2e-5)
    assert {1, 2} <= given


def test_formulas_bracket_their_variables_and_fit_in_a_cell():
    model = jp.fit(x, y, 3)
    assert_close(eval(model.formula(variables=["t-1"]), {"t": AT + 1}), model(AT), 1e-10)
    wide = jp.fit(np.random.default_rng(0).normal(size=(30, 30)), y, 2, 1)
    assert "*x30**2" in wide.formula()
    with pytest.raises(ValueError, match="limit is 8,192"):
        wide.formula("spreadsheet")


def test_invert_finds_fiellers_distant_bound():
    points, readings = np.arange(5.0), [0, 2, 1.1, 3.5, 3.7]
    (b, a), cov = np.polyfit(points, readings, 1, cov=True)
    t2, noise = 3.182446305284263**2, np.sum((a + b * points - readings) ** 2) / 3
    # (a + b x − 3.5)² = t² × the variance of a new reading at x
    variance = np.array([cov[0, 0], 2 * cov[0, 1], cov[1, 1] + noise])
    ends = np.sort(np.roots(np.polymul([b, a - 3.5], [b, a - 3.5]) - t2 * variance))
    assert jp.fit(points, readings, 1).invert(3.5)[1:] == pytest.approx(ends, rel=1e-9)
    assert ends[1] == pytest.approx(26.81, abs=0.005)


def test_invert_answers_each_reading_and_flags_those_outside():
    points = np.linspace(1, 3, 9)
    model = jp.fit(points, points**2 + 1e-9 * y[:9], 2)
    with pytest.warns(jp.ExtrapolationWarning, match="3 of 5 readings"):
        found = model.invert([4, 9.61, 0.25, -1, np.nan])
    for part in found:
        np.testing.assert_allclose(part, [2, 3.1, 0.5, np.nan, np.nan], rtol=1e-7)
    assert pickle.loads(pickle.dumps(found)).outside.tolist() == [False, True, True, True, False]
    assert model.invert(9.61).outside
    with pytest.raises(ValueError, match="no solution"):
        model.invert(9.61, within=(1, 2))


def test_no_band_where_the_noise_level_is_unknown():
    points = np.linspace(0, 1, 10)
    model = jp.fit(points, y[:10], 9, np.exp(-18))
    assert np.isnan(model.interval(0.5)).all() and "No intervals" in str(model)
    ax = model.plot()
    assert np.abs(ax.get_ylim()).max() < 2 * np.abs(model(np.linspace(0, 1, 400))).max()
    assert "No band" in ax.get_title() and "degrees of freedom" in ax.get_title()


def test_extrapolation_is_flagged():
    model = jp.fit([0, 1, 2], [0, 1, 4], 2)
    with pytest.warns(jp.ExtrapolationWarning, match="1 of 2 points"):
        assert model([1, 3]) == pytest.approx([1, 9])
    assert model.outside([-1, 0, 2]).tolist() == [True, False, False]
    assert not jp.fit([0, 1, 2], [0, 1, 4], 2, domain=(-1, 5)).outside(4)


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days.values.astype("datetime64[ns]"),
        lambda days: days.values.astype("datetime64[D]"),
        lambda days: pd.Series(days.tz_localize("UTC").tz_convert("Etc/GMT-9")),
        lambda days: [day.date() for day in days],
        xr.DataArray,
    ],
)
def test_dates_count_days_from_a_stored_origin(convert):
    days = pd.date_range("2024-02-25", periods=10)
    model = jp.fit(convert(days), 3 + np.arange(10), 1)
    assert model.coef == pytest.approx([3, 1])
    assert model(convert(days[6:8])) == pytest.approx([9, 10])
    assert model(datetime.datetime(2024, 2, 26, 12)) == pytest.approx(4.5)
    assert model.invert(5).x == np.datetime64("2024-02-27")
    for epoch in (datetime.date(1899, 12, 30), datetime.date(1904, 1, 1)):  # both kinds of workbook

        def serial(*date, epoch=epoch):
            return (datetime.date(*date) - epoch).days

        sheet = {"A2": serial(2024, 2, 26), "DATE": serial}
        assert eval(model.formula("spreadsheet")[1:], sheet) == pytest.approx(4)
    with pytest.raises(TypeError, match="must hold dates"):
        model(3)


@pytest.mark.parametrize("lam", [0, 0.5])
def test_several_inputs_equal_scikit_learn(lam):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (30, 3)), columns=["a", "b", "c"])
    model, expand = jp.fit(frame, y, 2, lam, "monomial"), PolynomialFeatures(2, include_bias=False)
    theirs = Ridge(lam, solver="svd").fit(expand.fit_transform(frame), y)
    np.testing.assert_allclose(model.coef, [theirs.intercept_, *theirs.coef_], rtol=1e-9)
    assert model.terms[3:6] == ["c", "a**2", "a*b"]
    assert_close(model(frame[["c", "a", "b"]]), theirs.predict(expand.transform(frame)), 1e-10)
    train = jp.sweep(frame, y, [1, 2], lam, basis="monomial").scores.train
    assert train[1].item() == pytest.approx(np.mean(model.residuals**2))


def test_dependent_columns_give_the_minimum_norm():
    inputs = np.c_[x, x > 0.5, 2 * x]
    with pytest.warns(np.exceptions.RankWarning, match="only 5 of the 10"):
        model = jp.fit(inputs, y, 2, basis="monomial", penalize_intercept=True)
    expected = np.linalg.pinv(PolynomialFeatures(2).fit_transform(inputs), rtol=1e-12) @ y
    assert_close(model.coef, expected, 1e-10)
    assert np.isnan(model.stderr).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_fit_from_a_memory_map(tmp_path, dtype):
    np.save(tmp_path / "data.npy", np.array(noisy_sine(200_003), dtype))
    points, values = np.load(tmp_path / "data.npy", mmap_mode="r")
    theirs = np.polynomial.Polynomial.fit(points.astype(float), values.astype(float), 7)
    assert_close(jp.fit(points, values, 7)(points), theirs(points.astype(float)), 1e-11)


@pytest.mark.parametrize("noise", [0.3, 1e-9])
@pytest.mark.parametrize(
    "spread", [lambda x: x, lambda x: (2 * x - 1) ** 9], ids=["even", "bunched"]
)
def test_very_long_fit_keeps_its_residual(spread, noise):
    points = np.sort(spread(noisy_sine(300_007)[0]))
    errors = noise * np.random.default_rng(1).normal(size=len(points))
    model, theirs = (
        jp.fit(points, 5 + points**3 + errors, 6),
        sm.OLS(errors, powers(points, 6)).fit(),
    )
    assert_close(model(points), 5 + points**3 + theirs.fittedvalues, 1e-12)
    np.testing.assert_allclose(model.stderr, theirs.bse, rtol=1e-6)
