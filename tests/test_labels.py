"""Labels, times, gaps and ownership, through every call that can meet them."""

import datetime
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import assert_close

import jaxpoly as jp

rng = np.random.default_rng(0)
frame = pd.DataFrame(rng.uniform(1, 2, (12, 3)), list("abcdefghijkl"), ["heat", "flow", "w"])
inputs, heat, w = frame[["heat", "flow"]], frame.heat, frame.w
y = 2 * heat + 10 * frame.flow + 0.1 * rng.normal(size=12)
ORDER = rng.permutation(12)
STILL = {"still": jp.plain_descent(1e-300)}


def race(x, y, **options):
    return jp.compare_optimizers(x, y, 1, 0, STILL, 1, start_range=1, **options)


CALLS = {
    "fit": lambda x, y: jp.fit(x, y, 1).coef,
    "sweep": lambda x, y: jp.sweep(x, y, 1, 0).scores.loo,
    "validation": lambda a, b: jp.sweep(heat, y, 1, 0, (a, b)).scores.validation,
    "posterior": lambda x, y: jp.posterior(x, y, 1, 1, 1).coef,
    "curve": lambda x, y: jp.learning_curve(x, y, 1, sizes=[5], noise=1).scores.train,
    "bootstrap": lambda x, y: jp.bootstrap(x, y, [1], [0.1], datasets=4).scores.error,
    "race": lambda x, y: race(x, y).scores.optimum,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_rows_are_aligned_by_label_or_refused(call):
    expected, shuffled = call(heat.values, y.values), y.iloc[ORDER]
    for convert in (pd.Series, pd.DataFrame, xr.DataArray):
        np.testing.assert_array_equal(call(convert(heat), convert(shuffled)), expected)
    np.testing.assert_array_equal(call({"heat": heat}, xr.DataArray(shuffled)), expected)
    with pytest.raises(ValueError, match="lacks the labels"):
        call(heat, y.reset_index(drop=True))
    with pytest.raises(ValueError, match="repeat"):
        call(heat.rename({"a": "b"}), shuffled.rename({"a": "b"}))
    with pytest.raises(ValueError, match="lies along 'depth'"):
        call(xr.DataArray(heat.values, dims="time"), xr.DataArray(y.values, dims="depth"))


def test_equal_labels_may_repeat():
    twice = pd.concat([frame, frame])
    assert jp.fit(twice.heat, 2 * twice.heat, 1).coef == pytest.approx([0, 2])


@pytest.mark.parametrize("name", ["weights", "sigma"])
def test_weights_follow_their_labels(name):
    shuffled, plain = {name: w.iloc[ORDER]}, {name: w.values}
    model = jp.fit(heat, y, 1, **shuffled)
    assert np.array_equal(model.coef, jp.fit(heat.values, y.values, 1, **plain).coef)
    assert np.array_equal(model.interval(heat, **shuffled), model.interval(heat, **plain))
    assert np.array_equal(model.invert(y, **shuffled), model.invert(y, **plain), equal_nan=True)
    surface = jp.fit(inputs, y, 1, **plain)
    assert np.array_equal(surface.interval(frame, **shuffled), surface.interval(frame, **plain))


def test_folds_follow_their_labels():
    folds = pd.Series(list("pppqqqrrrsss"), frame.index)
    scores = [
        jp.sweep(heat, y, 1, 0, folds=f).scores.kfold for f in (folds.iloc[ORDER], folds.values)
    ]
    assert scores[0] == scores[1]


def as_data_array(table):
    return xr.DataArray(table, dims=("row", "input"))


TABLES = [pd.DataFrame, dict, xr.Dataset, as_data_array, lambda table: as_data_array(table).T]


@pytest.mark.parametrize("convert", TABLES)
def test_columns_are_found_by_name_or_refused(convert):
    model, swapped = jp.fit(inputs, y, 1), convert(frame[["w", "flow", "heat"]])
    target = xr.DataArray(y, dims="row") if isinstance(swapped, xr.DataArray) else y
    refitted = jp.fit(convert(inputs), target[::-1], 1)
    assert refitted.names == model.names and np.array_equal(refitted.coef, model.coef)
    assert np.array_equal(model(swapped), model(inputs.values))
    cells = jp.sweep(inputs, y, 1, 0, (swapped, y[::-1])).scores
    assert cells.validation.item() == pytest.approx(cells.train.item())
    raced = race(inputs, y)
    assert raced.predict(swapped).equals(raced.predict(inputs.values))
    wrong = convert(inputs.rename(columns={"heat": "Heat"}))
    for call in (model, raced.predict, lambda x: jp.sweep(inputs, y, 1, 0, (x, y))):
        with pytest.raises(ValueError, match=r"lacks the fitted columns \['heat'"):
            call(wrong)


@pytest.mark.parametrize("convert", [pd.Series, dict, xr.DataArray])
def test_one_row_is_read_by_name(convert):
    model, row = jp.fit(inputs, y, 1), frame.iloc[3, ::-1]
    assert model(convert(row)) == model(inputs.values[3])
    assert jp.fit(heat, y, 1)(convert(row)) == jp.fit(heat, y, 1)(row.heat)
    with pytest.raises(ValueError, match="lacks the fitted columns"):
        model(convert(row[["flow", "heat"]].rename({"heat": "Heat"})))


def test_a_row_called_x_is_not_the_column_x():
    column = heat.rename({"c": "x"})
    for points in (column.rename("x"), column.rename(None)):
        model = jp.fit(points, y.values, 1)
        assert np.array_equal(model(points), model(heat.values))


def test_names_that_look_like_none_are_still_names(tmp_path):
    jp.fit(inputs.set_axis(["x1", "x2"], axis=1), y, 1).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="lacks the fitted columns"):
        jp.load(tmp_path / "model.json")(inputs)
    for columns in ([0, 1], [400, 500]):
        numbered = inputs.set_axis(columns, axis=1)
        model = jp.fit(numbered, y, 1)
        assert np.array_equal(model(numbered.iloc[:, ::-1]), model(inputs.values))
    with pytest.raises(ValueError, match="lacks the fitted columns"):
        jp.fit(heat, y, 1)(frame[["flow"]])
    with pytest.raises(ValueError, match="different names"):
        jp.fit(frame[["heat", "heat"]], y, 1)


def test_a_labelled_domain_is_not_read_by_position():
    with pytest.raises(TypeError, match="no labels"):
        jp.fit(inputs, y, 1, 0.5, domain=inputs.agg(["min", "max"]))


def test_many_series_are_fitted_along_the_labelled_axis():
    time, slopes = np.array([0.0, 1, 3, 7]), np.arange(1.0, 5)
    coords = {"time": time, "site": list("pqrs")}
    cube = xr.DataArray(np.outer(time, slopes), coords)
    table, each = cube.to_pandas(), cube.time.broadcast_like(cube).transpose("site", "time")
    for x, series in [
        (cube.time, cube),
        (cube.time, cube.T),
        (cube.time[::-1], cube),
        (each[::-1], cube),
        (table.index, table),
        (table.index, table.T),
        (table.index.to_series()[::-1], table),
    ]:
        assert_close(jp.fit_many(x, series, 1).coef[:, 1], slopes, 1e-13)
    at = xr.DataArray(slopes[None], {"site": coords["site"]}, ("point", "site"))[:, ::-1]
    fits = jp.fit_many(cube.time, cube, 1)
    assert_close(fits(at)[:, 0], slopes**2, 1e-13)
    assert_close(fits(at.T.to_pandas())[:, 0], slopes**2, 1e-13)
    with pytest.raises(ValueError, match="lies along 'depth'"):
        jp.fit_many(cube.time.rename(time="depth"), cube, 1)


DAYS = np.array([0, 1, 2, 5, 9, 14])
TIMES = {
    "dates": np.datetime64("2024-02-25") + DAYS.astype("timedelta64[D]"),
    "durations": pd.to_timedelta(DAYS, "D"),
    "timedeltas": [datetime.timedelta(int(day)) for day in DAYS],
    "periods": pd.period_range("2024-02-25", periods=15, freq="D")[DAYS],
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_times_are_fitted_per_day_and_saved(times, tmp_path):
    line = 3.0 + 2 * DAYS
    model, fits = jp.fit(times, line, 1), jp.fit_many(times, [line], 1, domain=times[::5])
    assert model.coef == pytest.approx([3, 2]) and fits.coef[0] == pytest.approx([3, 2])
    assert fits(times[2:])[0] == pytest.approx(line[2:])
    model.save(tmp_path / "model.json")
    loaded = jp.load(tmp_path / "model.json")
    assert np.array_equal(loaded(times), model(times))
    assert loaded(times[3]) == pytest.approx(13) == loaded(loaded.invert(13).x)
    assert "in days" in str(loaded)
    assert np.isnan(loaded([times[1], None, pd.NaT])).tolist() == [False, True, True]
    model.plot().figure.canvas.draw()
    for call in (loaded, fits):
        with pytest.raises(TypeError, match=r"must hold (dates|durations)"):
            call([1.0])


def test_a_period_counts_from_its_start():
    months = pd.period_range("2023-01", periods=3, freq="M")
    assert jp.fit(months, [0, 31, 59], 1).coef == pytest.approx([0, 1], abs=1e-12)


def test_nanosecond_dates_centuries_apart():
    dates = np.array(["1680-01-01", "1900-01-01", "2260-01-01"], "M8[D]")
    days = (dates - dates[0]).astype(float)
    model = jp.fit(dates.astype("M8[ns]"), days, 1)
    assert model.coef == pytest.approx([0, 1], abs=1e-9)
    assert model(np.datetime64("1500-01-01")) == pytest.approx(-65744)
    assert abs(model.invert(days[2]).x - dates[2]) < np.timedelta64(1, "ms")
    assert "from 1680-01-01 to 2260-01-01" in str(model)


@pytest.mark.parametrize("convert", [list, pd.Series, lambda t: t.tz_localize("UTC")])
@pytest.mark.parametrize("start", ["2024-01-01 23:59:59.999999997", "2024-01-01 12:00"])
def test_nanoseconds_are_kept(convert, start, tmp_path):
    times = pd.date_range(start, periods=8, freq="ns")
    jp.fit(convert(times), np.arange(8), 1).save(tmp_path / "model.json")
    model = jp.load(tmp_path / "model.json")
    assert model.coef[1] == pytest.approx(86_400e9, rel=1e-12)
    assert [model(times[5]), model(str(times[5]))] == pytest.approx([5, 5])
    assert model.invert(5).x == times[5].to_numpy()


@pytest.mark.parametrize("degree", [0, 2])
@pytest.mark.parametrize(
    "at", [[1.5, np.nan], [1.5, None], np.ma.masked_equal([1.5, 1.6], 1.6), [1.5, pd.NA]]
)
def test_a_missing_x_is_a_gap_in_the_answer(at, degree):
    model, fits = jp.posterior(heat, y, degree, 1), jp.fit_many(heat, [y], degree)
    raced = jp.compare_optimizers(heat, y, degree, 0, STILL, 1)
    for call in (
        model,
        model.std,
        model.derivative,
        lambda x: model.interval(x)[0],
        lambda x: model.draw(x)[0],
        lambda x: model.kernel(x, 1.5),
        lambda x: fits(x)[0],
        lambda x: raced.predict(x).values.ravel(),
    ):
        np.testing.assert_allclose(call(at), [call([1.5])[0], np.nan], rtol=1e-13)
    with pytest.raises(ValueError, match="is inf"):
        model([1.5, np.inf])


CHANGES = {
    "detrended": lambda x, y, w: np.subtract(y, x, out=y),
    "negated": lambda x, y, w: np.negative(y, out=y),
    "sorted": lambda x, y, w: x.sort(),
    "one weight": lambda x, y, w: w.put(77_777, 2),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_long_arrays_that_change_later_give_no_wrong_answer(change):
    x, noise, weights = np.random.default_rng(1).uniform(1, 2, (3, 140_000))
    y = x + noise
    grid = jp.sweep(x, y, [0, 1], 0, weights=weights)
    model = grid.model(1)
    assert np.shares_memory(model.sample.x, x) and np.shares_memory(model.sample.y, y)
    before, residuals, copy = (model(1.5), model.formula()), model.residuals, pickle.dumps(model)
    change(x, y, weights)
    for call in (grid.best, lambda: model.residuals, lambda: model.influence, model.plot):
        with pytest.raises(ValueError, match="changed since the fit"):
            call()
    assert (model(1.5), model.formula()) == before and "changed since the fit" in str(model)
    assert np.array_equal(pickle.loads(copy).residuals, residuals)


def test_a_study_notices_that_its_long_data_have_changed():
    x, y = np.random.default_rng(1).uniform(size=(2, 140_000))
    grid = {"degrees": [1], "lams": [0.1]}
    studies = [
        jp.bootstrap(x, y, validation=(x[:5], y[:5]), datasets=2, **grid),
        jp.bias_variance(np.sin, data=(x[:70], y.reshape(-1, 70)), noise=1, **grid),
    ]
    y -= 1
    for study in studies:
        with pytest.raises(ValueError, match="changed since the fit"):
            study.profile(1, 0.1)


def test_short_arrays_and_settings_may_change_freely():
    x, values, domain = heat.to_numpy(copy=True), y.to_numpy(copy=True), [0, 3]
    grid = jp.sweep(x, values, 1, 1, domain=domain)
    before = grid.model(1, 1).residuals
    x[:], values[:], domain[1] = 0, 0, 30
    assert np.array_equal(grid.model(1, 1).residuals, before)


@pytest.mark.parametrize("make", [jax.random.key, jax.random.PRNGKey])
def test_a_jax_key_is_a_seed(make):
    model = jp.posterior(heat, y, 1, 1, 1)
    for call in (
        lambda seed: model.draw(1.5, seed=seed),
        lambda seed: jp.sweep(heat, y, 1, 0, folds=3, seed=seed).scores.kfold,
        lambda seed: jp.bootstrap(heat, y, [1], [0.1], datasets=4, seed=seed).scores.error,
        lambda seed: race(heat, y, seed=seed).scores.theta,
    ):
        assert np.array_equal(call(make(7)), call(7))
        assert not np.array_equal(*map(call, jax.random.split(make(7))))


@pytest.mark.parametrize("transform", [jax.jit, jax.grad])
@pytest.mark.parametrize(
    "call",
    [
        lambda t: jp.fit(heat, t * jnp.ones(12), 1),
        lambda t: jp.fit([0, t], [0, 1], 1),
        lambda t: jp.fit(heat, y, 1, t),
        lambda t: jp.sweep(heat, y, 1, [t]),
        lambda t: jp.fit_many(heat.values, t * jnp.ones((2, 12)), 1),
    ],
)
def test_tracers_are_sent_to_the_core(call, transform):
    with pytest.raises(TypeError, match="pure core"):
        transform(call)(1.0)
