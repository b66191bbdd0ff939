import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import noisy_sine

import jaxpoly as jp
from jaxpoly.plot.grids import heat_map

x, y = noisy_sine(30)


def sine(x):
    return np.sin(2 * np.pi * x)


def rendered(axes):
    np.ravel(axes)[0].figure.savefig(io.BytesIO(), dpi=30)
    return axes


def test_model_draws_its_curve_on_the_given_axes_and_leaves_settings_alone():
    before, (_, ax) = dict(mpl.rcParams), plt.subplots()
    model = jp.fit(pd.Series(x, name="$x_1^$"), y, 3, 0.1)
    assert rendered(model.plot(ax)) is ax
    points, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, model(points))
    assert ax.get_xlabel() == "$x_1^$"
    assert "95% Bayesian band" in ax.get_legend_handles_labels()[1]
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("inputs", [x, np.c_[x, y**2]])
def test_a_new_figure_shows_the_residuals(inputs):
    model = jp.fit(inputs, y, 2)
    below = rendered(model.plot()).figure.axes[1]
    np.testing.assert_allclose(below.collections[0].get_offsets()[:, 1], model.residuals)


def test_heat_maps_sort_their_axes_and_mark_the_best_cell():
    study = jp.bias_variance(sine, noise=0.3, x=x, exact=True, degrees=[9, 0, 3], lams=[5, 0])
    assert (study.best().degree, study.best().lam) == (3, 0)
    for ax in rendered(study.plot()):
        assert ax.collections[-1].get_offsets().tolist() == [[0, 1]]
    np.testing.assert_allclose(
        ax.images[0].get_array(), study.scores.error.sortby(["degree", "lam"])
    )


@pytest.mark.parametrize("kind", ["maps", "curves", "fits"])
@pytest.mark.parametrize(
    "study",
    [
        lambda: jp.bias_variance(lambda x: x, 3, noise=0, datasets=1, degrees=[1, 4], lams=0),
        lambda: jp.bias_variance(sine, [9, 20], noise=0.3, datasets=40, degrees=4, steps=[0, 99]),
        lambda: jp.bootstrap(x, y, [1, 4], [1e-3, 1], datasets=40),
    ],
)
def test_every_kind_of_study_draws(study, kind):
    assert all(ax.get_title() and ax.has_data() for ax in rendered(study().plot(kind)))


@pytest.mark.parametrize(
    ("grid", "label"), [({}, "ln λ"), ({"lams": 0}, "degree"), ({"degrees": 9}, "ln λ")]
)
@pytest.mark.parametrize("by", ["loo", "log_evidence"])
def test_sweeps_draw(grid, label, by):
    ax = rendered(jp.sweep(x[:10], y[:10], **grid).plot(by=by))
    assert ax.has_data()
    assert label in (ax.get_xlabel(), ax.get_ylabel())


def test_race_and_learning_curve_draw():
    optimizers = {"_$a^$": jp.plain_descent}
    race = jp.compare_optimizers(x, y, 3, 0, optimizers, 500, learning_rates=[0.01, 1])
    labels = [text.get_text() for text in rendered(race.plot()).get_legend().get_texts()]
    assert labels == ["_$a^$, rate 0.01", "_$a^$, rate 1 (diverged)"]
    assert "high bias" in rendered(jp.learning_curve(*noisy_sine(80), 1).plot()).get_title()


@pytest.mark.parametrize(
    ("degrees", "lams", "labels"),
    [
        ([0, 1, 3], 0, ["degree"]),
        (3, [0.01, 0.1, 1], ["ln λ"]),
        ([1, 3], [0.01, 1], ["degree", "ln λ", "ln λ"]),
    ],
)
def test_every_panel_of_curves_has_curves(degrees, lams, labels):
    study = jp.bias_variance(sine, noise=0.3, x=x, exact=True, degrees=degrees, lams=lams)
    for given in (None, plt.subplots(1, 3)[1]):
        axes = rendered(study.plot("curves", given))
        assert [ax.get_xlabel() for ax in axes] == labels
        assert [ax for ax in axes[0].figure.axes if ax.get_visible()] == list(axes)
        assert all(len(line.get_xdata()) > 1 for ax in axes for line in ax.lines)
        assert len({ax.get_title() for ax in axes}) == len(axes)


@pytest.mark.parametrize("kind", ["maps", "curves", "fits"])
def test_a_study_of_several_sizes_says_which_it_shows(kind):
    study = jp.bias_variance(sine, [9, 20], noise=0.3, datasets=40, degrees=4, steps=[0, 99])
    assert all("n = 20" in ax.get_title() for ax in study.plot(kind))
    assert all("n = 9" in ax.get_title() for ax in study.plot(kind, n=9))


@pytest.mark.parametrize(
    ("values", "doubtful", "low", "high"),
    [
        ([0.501, 0.504, 0.2, 30, 1e3, 1e6, 1e12], [0, 0, 1, 1, 1, 1, 1], 0.2, 30),
        ([0.501, 0.502, 0.503, 0.504, 1e12], [0, 0, 0, 0, 1], 0.501, 1.5),
        ([1e-32, 1e-31, 1e-31, 1e-30, 0.01, 0.3], [0] * 6, 1e-8, 0.3),
    ],
)
def test_colours_span_the_values(values, doubtful, low, high):
    coords = {"degree": range(len(values)), "lam": [0]}
    scores = xr.DataArray(np.c_[values], coords, name="error")
    _, ax = plt.subplots()
    heat_map(ax, scores, "Error", None, np.c_[doubtful] > 0)
    norm = ax.images[0].norm
    assert norm.vmin <= low
    assert high <= norm.vmax < 1e6


def scaled_mean(key, x, y, x_test, **settings):
    return 0 * x_test + settings["α"] * y.mean()


@pytest.fixture(scope="module")
def by_size():
    grid = {"degrees": [1, 3, 6], "lams": [0, 1e-3, 1], "datasets": 48}
    return jp.bias_variance(sine, [10, 20, 40, 160], noise=0.3, **grid)


def test_holding_an_axis_draws_curves_along_another(by_size):
    (ax,) = by_size.plot(lam=np.exp(np.log(1e-3)), n=20)
    assert ax.get_title() == "At ln λ = −6.91\nn = 20"
    np.testing.assert_array_equal(ax.lines[3].get_ydata(), by_size.scores.error[1, :, 1])
    (ax,) = by_size.plot(degree=by_size.scores.degree[1], lam=1)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("n", "log")
    np.testing.assert_array_equal(ax.lines[3].get_ydata(), by_size.scores.error[:, 1, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"degre": 3}, "'degree', 'lam'; got 'degre'"),
        ({"degree": 4}, r"degree must be one of the study's, \[1, 3, 6\]"),
        ({"noise_level": 1}, r"one of the study's, \[0.3\]"),
        ({"kind": "maps", "along": "n"}, "along needs"),
        ({"along": "degree", "degree": 3}, "along needs"),
        ({"kind": "fits", "degree": 3}, "chooses its own cells"),
    ],
)
def test_a_plot_never_ignores_an_argument(by_size, arguments, message):
    with pytest.raises(ValueError, match=message):
        by_size.plot(**arguments)


def test_maps_mark_infinite_variance_apart_from_doubt(by_size):
    for ax in rendered(by_size.plot(n=10)):
        marks = {each.get_label(): each.get_offsets().tolist() for each in ax.collections}
        assert marks["infinite variance"] == [[0, 2]]
        assert [0, 2] not in marks.get("unreliable", [])


def test_sources_over_named_settings_are_bars_that_add_up_to_the_error():
    tuned = jp.Tuned(["gcv", "auto"])
    study = jp.bias_variance(sine, noise=0.3, degrees=[1, 3], lams=1, estimator=tuned, datasets=8)
    (ax,) = rendered(study.plot("sources"))
    tops = [bar.get_y() + bar.get_height() for bar in ax.containers[-1]]
    np.testing.assert_allclose(tops, study.scores.error)


def test_a_saved_study_draws_an_axis_of_any_name(tmp_path):
    study = jp.bias_variance(sine, noise=1, estimator=scaled_mean, grid={"α": [1, 2]}, datasets=8)
    study.save(tmp_path / "study.nc")
    loaded = jp.load(tmp_path / "study.nc")
    assert rendered(loaded.plot())[0].get_xlabel() == "α"
    assert loaded.plot("fits")[2].get_title() == "Most variance: α = 2"


def test_a_profile_of_real_data_finds_columns_by_name_and_takes_dates():
    table, dates = pd.DataFrame({"a": x, "b": x**2}), pd.date_range("2020", periods=len(x))
    for inputs, labelled, plain in (
        (table, table[["b", "a"]], table.to_numpy()),
        (dates, dates, np.arange(len(x))),
    ):
        study = jp.bootstrap(inputs, y, 1, 0.1, datasets=8)
        expected = jp.bootstrap(plain, y, 1, 0.1, datasets=8).profile(x=plain)
        np.testing.assert_allclose(study.profile(x=labelled)["mean"], expected["mean"])


def test_a_user_may_name_settings_as_ridge_and_descent_do():
    def shrunk(key, x, y, x_test, degree, lam=0, step=1):
        return step * y.mean() * x_test**degree / (1 + lam)

    world = {"noise": 1, "estimator": shrunk, "datasets": 8}
    study = jp.bias_variance(sine, grid={"degree": [0, 1], "lam": [0, 1]}, **world)
    assert "Best: degree" in str(study)
    study = jp.bias_variance(sine, grid={"degree": [0, 1], "step": [0.25, 0.5]}, **world)
    assert rendered(study.plot(step=0.25))[0].get_title() == "At step = 0.25"
