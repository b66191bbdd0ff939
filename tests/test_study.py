import jax
import jax.numpy as jnp
import numpy as np
import oracle
import pytest
import xarray as xr
from scipy import integrate, stats

import jaxpoly as jp

pytestmark = pytest.mark.filterwarnings("ignore::numpy.exceptions.RankWarning")

NODES, WEIGHTS = np.polynomial.legendre.leggauss(60)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2
FIXED = np.linspace(0, 1, 12)
GRID = {"degrees": [3, 0, 5], "lams": [1e-4, 0, 1]}


def sine(x):
    return np.sin(2 * np.pi * x)


def data_sets(count, n):
    x, y = oracle.noisy_sine(count * n)
    return x.reshape(count, n), y.reshape(count, n)


def decompose(curves):
    curves = np.array(curves)
    return (curves.mean(0) - sine(NODES)) ** 2 @ WEIGHTS, curves.var(0) @ WEIGHTS


@pytest.mark.parametrize(
    ("basis", "n", "low", "width", "repeats"),
    [
        ("scaled", 12, 0, 1, False),
        ("standardized", 12, 0, 1, False),
        ("monomial", 12, 1990, 30, False),
        ("standardized", 12, 1990, 30, False),
        ("legendre", 4, 0, 1, False),
        ("scaled", 12, 0, 1, True),
        ("scaled", 300, 0, 1, False),
    ],
)
def test_study_equals_a_loop_of_fits(basis, n, low, width, repeats):
    x, y = data_sets(91, n)
    x = low + width * (np.round(5 * x) / 5 if repeats else x)
    settings = {"basis": basis, "domain": (low, low + width)}
    study = jp.bias_variance(
        lambda x: sine((x - low) / width), data=(x, y), noise=0.3, **GRID, **settings
    )
    for degree in GRID["degrees"]:
        for lam in GRID["lams"]:
            fits = [jp.fit(a, b, degree, lam, **settings) for a, b in zip(x, y, strict=True)]
            bias2, variance = decompose([fit(low + width * NODES) for fit in fits])
            cell = study.scores.sel(degree=degree, lam=lam)
            expected = [bias2, variance, bias2 + variance + 0.09, bias2 - variance / 90]
            actual = [cell.bias2, cell.variance, cell.error, cell.bias2_unbiased]
            np.testing.assert_allclose(actual, expected, rtol=1e-7)
            assert cell.rank_deficient == any(fit.notes for fit in fits)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize(("count", "top", "width"), [(203, 13, 131), (83, 26, 131), (1803, 8, 7)])
def test_large_grid_equals_numpy_in_every_cell(count, top, width):
    """With few λ, several data sets are solved side by side."""
    (x, y), lams = data_sets(count, 40), np.geomspace(1e-6, 10, width)
    scores = jp.bias_variance(
        sine,
        data=(x, y),
        noise=0.3,
        domain=(0, 1),
        degrees=range(top + 1),
        lams=lams,
        penalize_intercept=True,
    ).scores
    for degree in (2, 8, top):
        U, s, Vt = np.linalg.svd(np.polynomial.polynomial.polyvander(2 * x - 1, degree), False)
        coef = (y[:, None] @ U * s[:, None] / (s[:, None] ** 2 + lams[:, None])) @ Vt
        expected = decompose(coef @ np.vander(2 * NODES - 1, degree + 1, True).T)
        np.testing.assert_allclose(
            [scores.bias2[degree], scores.variance[degree]], expected, rtol=1e-9
        )


def test_data_sets_that_take_several_chunks_of_rows_use_them_all():
    x, y = data_sets(3, 30_000)
    study = jp.bias_variance(sine, data=(x, y), noise=0.3, domain=(0, 1), degrees=9, lams=0)
    curves = [np.polynomial.Legendre.fit(a, b, 9)(NODES) for a, b in zip(x, y, strict=True)]
    cell = study.scores.squeeze()
    np.testing.assert_allclose([cell.bias2, cell.variance], decompose(curves), rtol=1e-8)


def test_error_matches_fresh_test_points():
    rng, errors = np.random.default_rng(5), []
    for _ in range(1000):
        x = rng.uniform(size=60)
        y = sine(x) + 0.3 * rng.normal(size=60)
        errors.append(np.mean((np.polyval(np.polyfit(x[:25], y[:25], 3), x[25:]) - y[25:]) ** 2))
    cell = jp.bias_variance(sine, noise=0.3, **GRID).scores.sel(degree=3, lam=0)
    assert abs(cell.error - np.mean(errors)) < 3 * np.hypot(cell.error_se, stats.sem(errors))


@pytest.mark.parametrize("sampling", ["designed", "plain"])
def test_seed_alone_decides_the_result(sampling):
    def study(**options):
        return jp.bias_variance(
            sine, noise=0.3, datasets=1303, sampling=sampling, **GRID, **options
        ).scores

    reference = study()
    xr.testing.assert_allclose(study(chunk=7, threads=3), reference, rtol=1e-9)
    xr.testing.assert_allclose(study(threads=1), reference, rtol=1e-9)
    assert not np.allclose(study(seed=1).variance, reference.variance, rtol=1e-6)


def test_noise_is_not_counted_as_bias_and_small_noise_does_not_cancel():
    line = jp.bias_variance(lambda x: 2 * x, noise=1, degrees=1, lams=0).best()
    assert line.bias2 < 1e-3
    assert line.noise == pytest.approx(1)
    common = {"x": FIXED, "noise": 1e-9, **GRID}
    sampled, exact = (
        jp.bias_variance(sine, sampling=s, **common).scores for s in ("plain", "designed")
    )
    np.testing.assert_allclose(sampled.variance, exact.variance, rtol=0.15)


@pytest.mark.parametrize("basis", ["scaled", "standardized", "legendre"])
def test_exact_study_equals_a_high_precision_smoother(basis):
    def level(x):
        return 0.1 + x**2

    study = jp.bias_variance(
        sine, x=FIXED, noise=level, exact=True, degrees=[4, 20], lams=[0, 1e-9, 0.1], basis=basis
    )
    for degree in (4, 20):
        for lam in (0, 1e-9, 0.1):
            smoother = oracle.ridge(FIXED, np.eye(12), degree, lam, NODES, basis)
            mean, variance = smoother @ sine(FIXED), smoother**2 @ level(FIXED) ** 2
            cell = study.scores.sel(degree=degree, lam=lam)
            expected = np.array([(mean - sine(NODES)) ** 2, variance, level(NODES) ** 2]) @ WEIGHTS
            np.testing.assert_allclose([cell.bias2, cell.variance, cell.noise], expected, rtol=1e-7)
            profile = study.profile(degree, lam, NODES, fits=1)
            oracle.assert_close(profile["mean"], mean, 1e-7)
            np.testing.assert_allclose(profile.variance, variance, rtol=1e-7)


def test_error_bars_cover_the_exact_values():
    common = {"x": FIXED, "noise": 0.3, **GRID}
    plain = {"datasets": 200, "sampling": "plain", **common}

    def cubic(x):  # so that some cells have no bias at all
        return 4 * x**3 - 3 * x

    exact = jp.bias_variance(cubic, exact=True, **common).scores
    runs = xr.concat([jp.bias_variance(cubic, seed=s, **plain).scores for s in range(200)], "seed")

    def coverage(score, truth):
        return (abs(runs[score] - exact[truth]) <= 1.96 * runs[f"{score}_se"]).mean("seed")

    for score in ("variance", "error"):
        assert 0.92 < coverage(score, score).mean() < 0.97
        assert coverage(score, score).min() > 0.88
    assert coverage("bias2_unbiased", "bias2").min() >= 0.9


def test_unsettled_cells_are_marked():
    study = jp.bias_variance(sine, noise=0.3, degrees=range(14), lams=[0, 1])
    unsettled = study.scores.unsettled
    assert unsettled.sel(lam=0)[6:].all()
    assert not unsettled.sel(lam=0)[:4].any()
    assert not unsettled.sel(lam=1).any()
    assert not jp.bias_variance(sine, x=FIXED, noise=0.3, **GRID).scores.unsettled.any()
    assert "unsettled" in str(study)


def test_near_best_holds_twins_and_not_clear_losers():
    study = jp.bias_variance(
        sine, noise=0.3, degrees=[0, 3], lams=[0.014, 0.02, 10], sampling="plain"
    )
    assert study.scores.near_best.values.tolist() == [[False] * 3, [True, True, False]]
    assert "Cannot be told from the best" in str(study)


@pytest.mark.parametrize(
    ("f", "points"),
    [
        (lambda x: 1.0 * (x > 1 / 3), [1 / 3]),
        (lambda x: 1.0 * (x > 0.500001), [0.500001]),
        (lambda x: np.abs(x - 0.7), [0.7]),
        (lambda x: jnp.sin(300 * x), None),
        (np.sqrt, None),
    ],
)
def test_averages_over_x_survive_steps_and_kinks(f, points):
    bias2 = jp.bias_variance(f, x=FIXED, noise=0, exact=True, degrees=3, lams=0).scores.bias2
    with jax.enable_x64(True):
        fit = np.polynomial.Polynomial.fit(FIXED, np.asarray(f(FIXED)), 3)
        expected, _ = integrate.quad(
            lambda x: (fit(x) - float(f(x))) ** 2,
            0,
            1,
            points=points,
            limit=500,
            epsabs=1e-14,
            epsrel=1e-12,
        )
    assert bias2.item() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("test", [stats.norm(0.5, 0.4), stats.beta(2, 5), stats.uniform(1, 1)])
def test_other_test_distributions(test):
    fit = np.polynomial.Polynomial.fit(FIXED, sine(FIXED), 5)
    study = jp.bias_variance(sine, x=FIXED, noise=0, exact=True, degrees=5, lams=0, test=test)
    expected = test.expect(lambda x: (fit(x) - sine(x)) ** 2, epsabs=1e-14, epsrel=1e-12)
    assert study.scores.bias2.item() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "world",
    [
        {"inputs": stats.norm(0, 2), "noise_shape": stats.t(6)},
        {
            "inputs": lambda rng, shape: rng.normal(0, 2, shape),
            "noise_shape": lambda rng, shape: rng.exponential(5, shape),
        },
    ],
)
def test_own_world_over_sample_sizes(world):
    scores = jp.bias_variance(
        lambda x: x, [10, 40], noise=1, degrees=0, lams=0, datasets=4000, **world
    ).scores.squeeze()
    assert (abs(scores.variance - 5 / scores.n) < 3 * scores.variance_se).all()
    np.testing.assert_allclose(scores.bias2, 4, rtol=0.02)


@pytest.mark.parametrize("sampling", ["designed", "plain"])
def test_profile_averages_to_the_scores(sampling):
    study = jp.bias_variance(sine, noise=0.3, datasets=150, sampling=sampling, **GRID)
    profile, cell = study.profile(5, 1e-4, NODES, fits=150), study.scores.sel(degree=5, lam=1e-4)
    expected = [cell.bias2, cell.variance]
    np.testing.assert_allclose(
        [WEIGHTS @ profile.bias2.values, WEIGHTS @ profile.variance.values], expected
    )
    typical = jp.bias_variance(sine, noise=0.3, datasets=150, sampling="plain", **GRID)
    cell = typical.scores.sel(degree=5, lam=1e-4)
    np.testing.assert_allclose(decompose(profile.fits), [cell.bias2, cell.variance])


def test_early_stopping_equals_running_descent():
    x, y = data_sets(45, 12)
    scores = jp.bias_variance(
        sine,
        data=(x, y),
        noise=0.3,
        domain=(0, 1),
        degrees=[2, 5],
        steps=[0, 1, 40],
        basis="monomial",
    ).scores
    X, theta = np.polynomial.polynomial.polyvander(x, 5), np.zeros((45, 6))
    rate = np.linalg.norm(X, 2, axis=(1, 2))[:, None] ** -2
    for step in range(41):
        if step in scores.step:
            cell = scores.sel(degree=5, step=step)
            expected = decompose(theta @ np.vander(NODES, 6, True).T)
            np.testing.assert_allclose([cell.bias2, cell.variance], expected, rtol=1e-9, atol=1e-25)
        theta -= rate * np.einsum("dnp,dn->dp", X, np.einsum("dnp,dp->dn", X, theta) - y)


def test_bootstrap_of_a_mean():
    (x, y), (xv, yv) = oracle.noisy_sine(40), oracle.noisy_sine(30, seed=1)
    study = jp.bootstrap(x, y, [0, 3], 0, validation=(xv, yv), datasets=4000)
    cell = study.scores.sel(degree=0, lam=0)
    assert abs(cell.variance - y.var() / 40) < 3 * cell.variance_se
    assert cell.bias2_plus_noise.item() == pytest.approx(np.mean((yv - y.mean()) ** 2), rel=0.01)
    assert {"bias2", "noise"}.isdisjoint(study.scores)
    assert jp.bootstrap(x, y, [0, 3], 0).best().degree == 3


def test_scores_reload_with_their_settings(tmp_path):
    scores = jp.bias_variance(sine, [10, 20], noise=0.3, datasets=50, seed=7, **GRID).scores
    scores.to_netcdf(tmp_path / "study.nc")
    loaded = xr.load_dataset(tmp_path / "study.nc")
    xr.testing.assert_identical(loaded, scores)
    assert (loaded.seed, loaded.datasets, loaded.target, loaded.basis) == (7, 50, "sine", "scaled")


def test_progress_bar_and_interrupt(capsys):
    calls = []

    def impatient(x):
        calls.append(len(x))
        if sum(calls) > 200_000:
            raise KeyboardInterrupt
        return x

    with pytest.raises(KeyboardInterrupt):
        jp.bias_variance(impatient, noise=0.3, datasets=10**8, progress=True, **GRID)
    assert "data sets" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": lambda x: np.log(x - 0.5)}, "f must return finite.*NaN"),
        ({"f": lambda x: x[:, None]}, "f must return the shape"),
        ({"f": lambda x: np.random.default_rng().normal(size=x.shape)}, "does not converge"),
        ({"f": 3}, "f must be a function"),
        ({"noise": -1}, "noise must not be negative"),
        ({"noise": lambda x: x - 0.5}, "noise must not be negative"),
        ({"noise_shape": stats.cauchy()}, "finite, positive variance"),
        ({"inputs": stats.t(3)}, "tails"),
        ({"inputs": "normal"}, "inputs must be"),
        ({"lams": []}, "lams.*empty"),
        ({"degrees": []}, "degrees.*empty"),
        ({"n": 0}, "n must be at least 1"),
        ({"exact": True}, "needs fixed inputs"),
        ({"data": (FIXED, FIXED), "datasets": None}, "datasets, n"),
        ({"data": (FIXED, [FIXED])}, "datasets must be left out"),
        ({"domain": (1, 0)}, "low < high"),
    ],
)
def test_bad_settings_are_refused_before_the_work(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jp.bias_variance(**{"f": sine, "noise": 0.3, "datasets": 10**9} | change)
