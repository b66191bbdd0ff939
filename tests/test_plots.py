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
