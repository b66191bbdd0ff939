"""Studies of estimators other than the built-in ridge regression."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import oracle
import pytest
import xarray as xr
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import jaxpoly as jp
from jaxpoly.core.arrays import float64

X, Y = (a.reshape(45, 12) for a in oracle.noisy_sine(540))
AT = np.linspace(0.05, 0.95, 9)
GIVEN = {"data": (X, Y), "noise": 0.3, "domain": (0, 1)}
SCORES = ["bias2", "variance", "error", "error_se"]


def sine(x):
    return np.sin(2 * np.pi * x)


def ridge(key, x, y, x_test, degree, lam):
    """The degree fixes a shape, and λ does not."""
    theta = jnp.linalg.solve(
        (A := jp.design_matrix(x, degree)).T @ A + lam * jnp.eye(degree + 1), A.T @ y
    )
    return jp.design_matrix(x_test, degree) @ theta


def knn(key, x, y, x_test, k):
    nearest = y[jnp.argsort(abs(x_test[:, None] - x), axis=1)]
    return jnp.cumsum(nearest, axis=1)[:, k - 1] / k


def decomposed(fits):
    return [np.mean((np.mean(fits, axis=0) - sine(AT)) ** 2), np.var(fits, axis=0).mean()]


def test_ridge_written_by_a_user_equals_the_built_in_one():
    grid = {"degree": [1, 4], "lam": [1e-3, 0.1, 1]}
    built_in = {"degrees": [1, 4], "lams": grid["lam"], "basis": "monomial"}
    expected = jp.bias_variance(sine, penalize_intercept=True, **built_in, **GIVEN).scores[SCORES]
    xr.testing.assert_allclose(
        jp.bias_variance(sine, estimator=ridge, grid=grid, **GIVEN).scores[SCORES],
        expected,
        rtol=1e-7,
    )
    pipeline = make_pipeline(PolynomialFeatures(), Ridge(fit_intercept=False))
    grid = {"polynomialfeatures__degree": [1, 4], "ridge__alpha": grid["lam"]}
    theirs = jp.bias_variance(sine, estimator=pipeline, grid=grid, **GIVEN).scores[SCORES]
    np.testing.assert_allclose(theirs.to_dataarray(), expected.to_dataarray(), rtol=1e-7)


def test_one_seed_gives_estimators_the_same_data_sets():
    world = {"noise": 0.3, "datasets": 700, "seed": 5}
    ours = jp.bias_variance(sine, estimator=knn, grid={"k": [1, 3, 9]}, **world)
    theirs = jp.bias_variance(
        sine, estimator=KNeighborsRegressor(), grid={"n_neighbors": [1, 3, 9]}, **world
    )
    np.testing.assert_allclose(
        ours.scores.to_dataarray(), theirs.scores.to_dataarray(), rtol=1e-9, atol=1e-14
    )
    assert ours.best().k == 3
    # A mean of k neighbours has the variance σ²/k from noise, and n/k degrees of freedom.
    np.testing.assert_allclose(ours.scores.variance_noise, 0.09 / ours.scores.k, rtol=0.1)
    np.testing.assert_allclose(ours.scores.dof, 25 / ours.scores.k, rtol=0.1)
    assert ours.scores.train[0] < 1e-25 and not ours.scores.variance_seed.any()
    xr.testing.assert_allclose(
        ours.profile(3).fits, theirs.profile(n_neighbors=3).fits.rename(n_neighbors="k")
    )


def test_variance_is_split_among_inputs_noise_and_seed():
    def shaky(key, x, y, x_test):
        return jnp.full(len(x_test), y.mean() + 0.1 * jax.random.normal(key))

    scores = jp.bias_variance(lambda x: 2 * x, 10, noise=0.5, estimator=shaky, datasets=8000).scores
    found = [scores.variance_inputs, scores.variance_noise, scores.variance_seed]
    np.testing.assert_allclose(found, [4 / 12 / 10, 0.25 / 10, 0.01], rtol=0.12)
    assert sum(found).item() == pytest.approx(scores.variance.item())


def test_a_small_share_of_noise_is_found_beside_a_large_one_of_the_seed():
    def shaky(key, x, y, x_test):
        return jnp.full(len(x_test), y.mean() + 3 * jax.random.normal(key))

    scores = jp.bias_variance(sine, x=AT[:10], noise=0.5, estimator=shaky, datasets=4000).scores
    found = [scores.variance_noise, scores.variance_seed]
    np.testing.assert_allclose(found, [0.25 / 10, 9], rtol=0.25)


def test_one_data_set_has_no_degrees_of_freedom_to_show():
    assert jp.bias_variance(sine, noise=0.3, estimator=Ridge(), datasets=1).scores.dof.isnull()


def test_a_random_regressor_is_seeded_by_the_study():
    def study(seed):
        trees = ExtraTreesRegressor(1)
        return jp.bias_variance(sine, noise=0.3, estimator=trees, datasets=64, seed=seed).scores

    xr.testing.assert_identical(study(0), study(0))
    assert study(1).variance_seed > 0


@pytest.mark.parametrize(
    ("by", "compiled"), [("loo", False), ("loo", True), (["auto", "log_evidence"], False)]
)
def test_tuned_equals_a_loop_of_sweeps(by, compiled):
    grid = {"degrees": [9, 1, 3, 5], "lams": [1, 0, 1e-6, 1e-2]}
    with jp.compiling(compiled):
        scores = jp.bias_variance(sine, estimator=jp.Tuned(by), test=AT, **grid, **GIVEN).scores
    for name in scores.by.values.tolist():
        fits = [
            jp.sweep(x, y, domain=(0, 1), **grid).best(name)(AT) for x, y in zip(X, Y, strict=True)
        ]
        np.testing.assert_allclose(
            [scores.bias2.sel(by=name), scores.variance.sel(by=name)], decomposed(fits), rtol=1e-7
        )


def test_trained_equals_a_loop_of_descents():
    adam, steps = optax.adam(0.05), [30, 0, 5]
    study = jp.bias_variance(
        sine, estimator=jp.Trained(adam, steps), degrees=3, lams=[0.1], test=AT, **GIVEN
    )
    with float64():
        A = np.polynomial.polynomial.polyvander(2 * X - 1, 3)
        lam = np.array([0, 0.1, 0.1, 0.1])
        paths = np.array(
            [
                jp.descend(np.zeros(4), a, y, lam, adam, 30, path=True).path
                for a, y in zip(A, Y, strict=True)
            ]
        )
    for step in (5, 30):
        cell, fits = (
            study.scores.sel(step=step).squeeze(),
            paths[:, step - 1] @ np.vander(2 * AT - 1, 4, True).T,
        )
        np.testing.assert_allclose([cell.bias2, cell.variance], decomposed(fits), rtol=1e-9)
    assert study.scores.variance.sel(step=0) == 0


def test_a_random_start_is_variance_from_the_seed():
    trained = jp.Trained(optax.sgd(0.01), [0, 20], batch_size=5, start_range=0.6)
    scores = jp.bias_variance(
        sine, noise=0.3, degrees=0, estimator=trained, datasets=4000
    ).scores.squeeze()
    assert scores.variance_seed[0].item() == pytest.approx(0.6**2 / 3, rel=0.1)
    assert scores.variance_seed[1] < scores.variance_seed[0] / 3


@pytest.mark.parametrize(("xp", "least"), [(jnp, 0), (np, 0), (jnp, 1e-7)])
def test_random_features_equal_a_loop_of_fits_on_both_sides_of_interpolation(xp, least):
    def make(key):
        return jax.random.normal(key, (2, 30))

    def waves(parameters, x):
        return xp.cos(20 * x[:, None] * parameters[0] + parameters[1])

    grid = {"degrees": [4, 30], "lams": [least, 1e-2], "test": AT, "seed": 3}
    scores = jp.bias_variance(sine, basis=jp.Features(waves, draw=make), **grid, **GIVEN).scores
    with float64():
        drawn = [np.asarray(make(jax.random.fold_in(jax.random.key(3), i))) for i in range(45)]
    for degree, lam in ((4, least), (30, least), (30, 1e-2)):
        fits = []
        for parameters, x, y in zip(drawn, X, Y, strict=True):
            A, new = (
                np.cos(20 * p[:, None] * parameters[0] + parameters[1])[:, :degree] for p in (x, AT)
            )
            rows = np.vstack([A - A.mean(0), np.sqrt(lam) * np.eye(degree)])
            theta = np.linalg.pinv(rows, rtol=1e-13)[:, :12] @ (y - y.mean())
            fits.append(y.mean() + (new - A.mean(0)) @ theta)
        cell = scores.sel(degree=degree, lam=lam)
        np.testing.assert_allclose([cell.bias2, cell.variance], decomposed(fits), rtol=1e-6)
    assert scores.variance_seed.min() > 0


def test_a_failure_is_reported_with_its_cell_and_data_set_and_harms_no_other():
    def fragile(key, x, y, x_test, fault):
        if fault == "raises":
            raise KeyError("oops")
        mean = jnp.where((fault == "nan") & (x[0] == X[7, 0]), jnp.nan, y.mean())
        return jnp.full(3 if fault == "shape" else len(x_test), mean)

    grid = {"fault": ["nan", "none", "raises", "shape"]}
    with pytest.warns(UserWarning, match="fault = nan, on data set 7, the estimator returned NaN"):
        study = jp.bias_variance(sine, estimator=fragile, grid=grid, **GIVEN)
    assert study.scores.failed.values.tolist() == [True, False, True, True]
    assert study.best().variance.item() == pytest.approx(Y.mean(axis=1).var())
    assert "fault = raises, on data set 0, the estimator raised KeyError: 'oops'" in str(study)
    assert "returned shape (3,)" in str(study)
    with pytest.raises(ValueError, match="n_neighbors = 99, on data set 0, the estimator raised"):
        jp.bias_variance(sine, estimator=KNeighborsRegressor(), grid={"n_neighbors": [99]}, **GIVEN)


@pytest.mark.parametrize(
    "arguments",
    [
        {"estimator": knn, "grid": {"k": [2, 30]}},
        {
            "estimator": KNeighborsRegressor(),
            "grid": {"n_neighbors": [2, 30], "weights": ["uniform", None]},
        },
        {"estimator": jp.Tuned(["loo", "kfold"]), "degrees": [1, 3], "lams": [1e-3]},
        {"estimator": jp.Trained(optax.sgd(0.01), [1, 99]), "degrees": [3]},
    ],
    ids=["function", "regressor", "tuned", "trained"],
)
def test_each_works_in_a_bootstrap_and_is_drawn_saved_and_pickled(arguments, tmp_path):
    study = jp.bootstrap(X[:5].ravel(), Y[:5].ravel(), datasets=20, **arguments)
    assert 0.05 < study.best().error < 0.4
    study.save(tmp_path / "study.nc")
    for copy in (jp.load(tmp_path / "study.nc"), pickle.loads(pickle.dumps(study))):
        xr.testing.assert_equal(copy.best(), study.best())
        assert str(copy) == str(study)
    loaded = jp.load(tmp_path / "study.nc")
    for kind in (None, "fits", "sources"):
        assert all(ax.has_data() for ax in loaded.plot(kind))


def test_a_saved_study_keeps_its_settings_and_a_damaged_one_is_refused(tmp_path):
    path, grid = tmp_path / "study.nc", {"degrees": [1, 3], "lams": [0.01, 1], "datasets": 50}
    study = jp.bias_variance(sine, [10, 20], noise=[0.1, 0.3], seed=2**40, **grid)
    study.save(path)
    loaded = jp.load(path)
    xr.testing.assert_equal(loaded.scores, study.scores)
    assert (loaded.scores.seed, loaded.scores.jaxpoly) == (str(2**40), jp.__version__)
    (ax,) = loaded.plot("tradeoff", along="n", degree=3, lam=1, noise_level=0.1)
    np.testing.assert_allclose(ax.lines[3].get_ydata(), study.scores.error[:, 0, 1, 1])
    assert ax.get_yscale() == "linear"
    with pytest.raises(ValueError, match="loaded study"):
        loaded.profile(3, 1)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="damaged study"):
        jp.load(path)
    study.scores.to_netcdf(path, engine="scipy")
    with pytest.raises(ValueError, match="not a jaxpoly study"):
        jp.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": "knn"}, "estimator must be"),
        ({"estimator": Ridge}, "estimator must be"),
        ({"estimator": Ridge(), "grid": {"lam": [1]}}, "no parameter 'lam'"),
        ({"estimator": knn, "grid": {"n": [1]}}, "cannot have the key"),
        ({"estimator": knn, "grid": {"k": [1, 1]}}, "different values"),
        ({"estimator": knn, "degrees": 3}, "use grid"),
        ({"estimator": knn, "grid": {"mean": [1]}}, "cannot have the key"),
        ({"estimator": knn, "basis": "legendre"}, "do not apply"),
        ({"estimator": jp.Tuned(), "basis": jp.Features(abs, draw=abs)}, "ridge alone"),
        ({"grid": {"k": [1]}}, "use degrees and lams"),
        ({"estimator": knn, "grid": {"k": range(1, 9999)}}, "limit"),
        ({"estimator": jp.Tuned(), "x": AT, "exact": True}, "exact=True"),
        ({"dimension": 2}, "one value for each row"),
        ({"sampling": "sobol"}, "sampling must be"),
        ({"precision": 0}, "precision must be positive"),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jp.bias_variance(sine, noise=0.3, **change)
