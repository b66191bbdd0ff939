"""Designed data sets, noise averaged out, precision, and several inputs."""

import numpy as np
import pytest
import xarray as xr
from scipy import integrate, stats
from sklearn.dummy import DummyRegressor

import jaxpoly as jp
from jaxpoly._study.sampling import uniform_points

NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2
GRID = {"degrees": [1, 3, 6], "lams": [1e-3, 1]}


def sine(x):
    return np.sin(2 * np.pi * x)


def rising(x):
    return 0.1 + x**2


@pytest.mark.parametrize("n", [2, 3, 9, 40])
def test_weighted_points_have_the_order_statistics_of_uniform_ones(n):
    points, weights = uniform_points(stats.qmc.Sobol(n, rng=0).random(2**14))
    ranks, ordered = np.arange(1, n + 1), np.sort(points)
    assert weights.mean() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(weights @ ordered / 2**14, ranks / (n + 1), rtol=5e-3)
    np.testing.assert_allclose(
        weights @ ordered**2 / 2**14, ranks * (ranks + 1) / (n + 1) / (n + 2), rtol=1e-2
    )


@pytest.mark.parametrize(
    ("n", "level", "settings", "compiled"),
    [
        (12, rising, {"lams": [0, 1e-3]}, False),
        (12, rising, {"lams": [0, 1e-3]}, True),
        (12, 0.3, {"lams": [1e-3, 2], "penalize_intercept": True}, False),
        (4, rising, {"lams": [0, 1e-9, 1]}, False),
        (4, 0.3, {"lams": [0, 1e-9, 1], "basis": "legendre"}, False),
        (12, rising, {"steps": [0, 7, 3000]}, False),
        (4, 0.3, {"steps": [7, 3000]}, False),
    ],
)
def test_scores_with_the_noise_averaged_out_equal_their_definitions(n, level, settings, compiled):
    x = np.linspace(0, 1, n) ** 1.5
    with jp.compiling(compiled):
        scores = jp.bias_variance(sine, x=x, noise=level, degrees=[2, 5], **settings).scores
    vander = np.polynomial.polynomial.polyvander
    if settings.get("basis") == "legendre":
        vander = np.polynomial.legendre.legvander
    variances = (level(x) if callable(level) else np.full(n, level)) ** 2
    for degree in (2, 5):
        X, new = vander(2 * x - 1, degree), vander(2 * NODES - 1, degree)
        for column, value in enumerate(settings.get("lams") or settings["steps"]):
            if "steps" in settings:
                solver = np.zeros_like(X.T)
                for _ in range(value):
                    solver += X.T @ (np.eye(n) - X @ solver) / np.linalg.norm(X, 2) ** 2
            else:
                T = np.eye(degree + 1)[int(not settings.get("penalize_intercept")) :]
                rows = np.vstack([X, np.sqrt(value or 1e-16) * T])
                solver = np.linalg.pinv(rows, rtol=1e-13)[:, :n]
            hat, cell = X @ solver, scores.sel(degree=degree)[{scores.error.dims[1]: column}]
            misfit = np.eye(n) - hat
            expected = {
                "bias2": (new @ solver @ sine(x) - sine(NODES)) ** 2 @ WEIGHTS,
                "variance_noise": (new @ solver) ** 2 @ variances @ WEIGHTS,
                "variance_inputs": 0,
                "dof": np.trace(hat),
                "train": np.mean((misfit @ sine(x)) ** 2 + misfit**2 @ variances),
            }
            assert {k: cell[k].item() for k in expected} == pytest.approx(expected, 1e-6, 1e-12)


def test_a_mean_on_random_inputs_has_its_variance_by_source():
    """With f = x² and a constant fit, the fit is mean(x²) + mean(noise)."""
    cell = jp.bias_variance(
        np.square, 10, noise=rising, degrees=0, lams=0, datasets=8192
    ).scores.squeeze()
    noise, _ = integrate.quad(lambda x: rising(x) ** 2, 0, 1)
    assert cell.variance_inputs.item() == pytest.approx((1 / 5 - 1 / 9) / 10, rel=0.05)
    assert cell.variance_noise.item() == pytest.approx(noise / 10, rel=0.005)
    assert cell.variance.item() == pytest.approx(
        (cell.variance_inputs + cell.variance_noise).item()
    )


def test_the_weights_of_designed_inputs_reach_any_estimator():
    """The least of n uniform points is beta(1, n), though the design favours gaps at the ends."""

    class Least(DummyRegressor):
        def fit(self, X, y):
            return super().fit(X, np.full(len(X), X.min()))

    cell = jp.bias_variance(np.zeros_like, 12, noise=1, estimator=Least(), datasets=512).scores
    assert cell.bias2.item() == pytest.approx(stats.beta(1, 12).mean() ** 2, rel=0.1)
    assert cell.variance.item() == pytest.approx(stats.beta(1, 12).var(), rel=0.1)


@pytest.mark.parametrize(
    "world",
    [
        {},
        {"inputs": stats.beta(2, 2), "n": 12},
        {"steps": [10, 300], "lams": None},
        {"basis": "standardized"},
    ],
)
def test_both_samplings_agree(world):
    designed, plain = (
        jp.bias_variance(sine, noise=rising, datasets=4000, sampling=name, **GRID | world).scores
        for name in ("designed", "plain")
    )
    assert (
        abs(designed.error - plain.error) < 3 * np.hypot(designed.error_se, plain.error_se)
    ).all()
    assert (designed.error_se < plain.error_se / 2).all()


def test_error_bars_cover_even_where_rare_gaps_dominate():
    grid = {"noise": 0.3, "degrees": [1, 3, 5, 7], "lams": np.exp([-14, -9, -4, 1])}
    runs = xr.concat(
        [jp.bias_variance(sine, datasets=2000, seed=s, **grid).scores for s in range(100)], "seed"
    )
    for score in ("error", "variance"):
        covered = (abs(runs[score] - runs[score].mean("seed")) <= 2 * runs[f"{score}_se"]).mean(
            "seed"
        )
        assert 0.93 <= covered.mean() < 0.98
        assert covered.min() >= 0.85


def test_no_cell_of_the_default_grid_is_crossed_out():
    axes = jp.bias_variance(sine, noise=0.3, datasets=2000).plot()
    assert axes[0].get_legend_handles_labels()[1] == ["best"]


@pytest.mark.parametrize("sampling", ["designed", "plain"])
def test_infinite_variance_is_never_a_number(sampling):
    grid = {"degrees": [3, 4, 5], "lams": [0, 1e-3], "datasets": 64, "sampling": sampling}
    scores = jp.bias_variance(sine, 9, noise=[0, 0.3], **grid).scores
    assert np.isinf(scores.error[1]).values.tolist() == [
        [False, False],
        [True, False],
        [True, False],
    ]
    assert np.isfinite(scores.error[0]).all()
    assert np.isfinite(
        jp.bias_variance(sine, 9, noise=1, inputs=stats.randint(0, 9), **grid).scores.error
    ).all()


@pytest.mark.parametrize("sampling", ["designed", "plain"])
def test_noise_levels_add_an_axis(sampling):
    settings = {"datasets": 100, "sampling": sampling, **GRID}
    study = jp.bias_variance(sine, [10, 20], noise=[0.1, 0.5], **settings)
    alone = jp.bias_variance(sine, 20, noise=0.1, **settings)
    assert study.scores.error.dims == ("n", "noise_level", "degree", "lam")
    xr.testing.assert_allclose(study.scores.sel(n=20, noise_level=0.1, drop=True), alone.scores)
    best = study.best().sel(n=20, noise_level=0.1).drop_vars(["n", "noise_level"])
    xr.testing.assert_allclose(best, alone.best())
    xr.testing.assert_allclose(study.profile(3, 1, noise_level=0.1), alone.profile(3, 1))


@pytest.mark.parametrize(("sampling", "precision"), [("designed", 0.001), ("plain", 0.01)])
def test_a_study_runs_to_a_precision_or_says_what_it_reached(sampling, precision):
    settings = {"noise": 0.3, "precision": precision, "sampling": sampling, **GRID}
    scores = jp.bias_variance(sine, **settings).scores
    assert precision / 3 < (scores.error_se / scores.error).max() <= precision
    assert scores.datasets > 1024
    short = jp.bias_variance(sine, datasets=1500, **settings)
    assert short.scores.datasets <= 1500
    assert f"{100 * short.scores.precision_reached:.2g}%, short of" in str(short)


def test_double_descent_meets_its_closed_form():
    """Belkin, Hsu and Xu, "Two models of double descent for weak features" (2019)."""
    n, beta, p = 12, 1 / np.arange(1, 31), np.array([1, 4, 7, 11, 12, 13, 17, 22, 30])
    scores = jp.bias_variance(
        lambda x: x @ beta, n, noise=0.5, dimension=30, inputs=stats.norm(),
        basis=jp.Features(intercept=False), degrees=p, lams=0,
    ).scores.squeeze()  # fmt: skip
    finite = abs(p - n) > 1
    a, p = np.cumsum(beta**2)[p[finite] - 1], p[finite]
    b = 0.25 + beta @ beta - a
    expected = np.where(
        p < n, b * (1 + p / (n - p - 1)), a * (1 - n / p) + b * (1 + n / (p - n - 1))
    )
    assert np.isinf(scores.error[~finite]).all()
    assert (abs(scores.error[finite] - expected) < 3 * scores.error_se[finite]).all()
    assert (scores.error_se[finite] < 0.05 * expected).all()


def test_error_bars_include_the_luck_of_the_test_points():
    inputs, hits = stats.multivariate_normal(np.zeros(2), [[1, 0.5], [0.5, 1]]), []
    for seed in range(60):
        world = {"noise": 0, "inputs": inputs, "datasets": 48, "seed": seed}
        scores = jp.bias_variance(
            lambda x: x.sum(axis=1), 400, estimator=DummyRegressor(), **world
        ).scores
        hits.append(abs(scores.error - 3 * (1 + 1 / 400)) / scores.error_se)
    assert np.mean(np.array(hits) < 2) >= 0.88
    assert np.mean(hits) > 0.5  # so the bars are not merely wide


def test_several_inputs_given_as_data_or_resampled():
    rng = np.random.default_rng(0)
    x, y, at = rng.uniform(size=(30, 20, 2)), rng.normal(size=(30, 20)), rng.uniform(size=(9, 2))
    settings = {"degrees": 2, "lams": 0.1, "domain": (0, 1)}
    scores = jp.bias_variance(lambda x: x[:, 0], data=(x, y), noise=1, test=at, **settings).scores
    fits = np.array([jp.fit(a, b, 2, 0.1, domain=(0, 1))(at) for a, b in zip(x, y, strict=True)])
    assert scores.variance.item() == pytest.approx(fits.var(axis=0).mean(), rel=1e-9)
    points = x.reshape(-1, 2)
    assert jp.bootstrap(points, points.prod(axis=1), [1, 2], 1e-9, datasets=50).best().degree == 2
