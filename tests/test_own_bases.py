"""Users' own features, bases and penalties, against plain NumPy."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import assert_close, noisy_sine
from scipy.stats import multivariate_normal

import jaxpoly as jp
from jaxpoly.sklearn import PolynomialRidge

x, y = noisy_sine(24)
AT, LAM = np.linspace(0.1, 0.9, 7), 0.05


class Bumps(jp.Basis):
    """No constant, and no nesting: the centres move with their number."""

    constant = nested = False

    def design(self, x, degree, domain):
        return np.exp(-9 * (x[:, None] - np.linspace(*domain, degree)) ** 2)

    def labels(self, degree, names):
        centres = np.linspace(x.min(), x.max(), degree).tolist()
        return [f"exp(-9*({names[0]} - {centre!r})**2)" for centre in centres]


def bumps(points, degree):
    return Bumps().design(points, degree, (x.min(), x.max()))


def ridge(X, y, S):
    return np.linalg.solve(X.T @ X + S, X.T @ y)


def left_out(X, y, S):
    fits = [X[i] @ ridge(np.delete(X, i, 0), np.delete(y, i), S) for i in range(len(y))]
    return np.mean((fits - y) ** 2)


def test_a_model_with_no_constant_equals_statsmodels():
    model, theirs = jp.fit(x, y, 4, basis=Bumps()), sm.OLS(y, bumps(x, 4)).fit()
    assert_close([model.coef, model.stderr], [theirs.params, theirs.bse], 1e-10)
    assert model.r2 == pytest.approx(theirs.rsquared)
    assert "R² about 0" in str(model)
    assert_close(eval(model.formula(), vars(np) | {"x": AT}), theirs.predict(bumps(AT, 4)), 1e-10)
    assert model.invert(model(0.5), within=(0.4, 0.6)).x == pytest.approx(0.5)


def test_degrees_that_do_not_nest_are_each_solved():
    degrees, folds = [5, 2, 3], np.arange(24)
    grid = jp.sweep(x, y, degrees, [0, LAM], (AT, AT), folds, basis=Bumps(), beta=9)
    for degree in degrees:
        X, S, cell = bumps(x, degree), LAM * np.eye(degree), grid.scores.sel(degree=degree, lam=LAM)
        evidence = multivariate_normal(cov=X @ X.T / (9 * LAM) + np.eye(24) / 9).logpdf(y)
        held = np.mean((bumps(AT, degree) @ ridge(X, y, S) - AT) ** 2)
        expected = [left_out(X, y, S), left_out(X, y, S), held, evidence]
        np.testing.assert_allclose(
            [cell.loo, cell.kfold, cell.validation, cell.log_evidence], expected
        )
    assert jp.fit(x, y, basis=Bumps()).degree in (2, 3, 4, 5)


@pytest.mark.usefixtures("route")
def test_the_other_calls_take_it_or_say_why_not():
    X, settings = bumps(x, 4), {"basis": Bumps(), "domain": (x.min(), x.max())}
    theta = ridge(X, y, LAM * np.eye(4))
    assert_close(jp.posterior(x, y, 4, 9 * LAM, 9, **settings).mean, theta, 1e-10)
    for inputs in (x, [x, x]):
        fits = jp.fit_many(inputs, [y, -y], 4, LAM, basis=Bumps())
        assert_close(fits(AT)[1], -bumps(AT, 4) @ theta, 1e-10)
    curve = jp.learning_curve(x, y, 4, LAM, (x, y), **settings)
    assert curve.scores.train[-1].item() == pytest.approx(np.mean((X @ theta - y) ** 2))
    race = jp.compare_optimizers(x, y, 4, LAM, ["plain"], 1, **settings)
    assert_close(race.scores.optimum.squeeze(), theta, 1e-10)
    world = {"noise": 1, "lams": LAM, "test": AT, **settings}
    study = jp.bias_variance(np.cos, data=([x, x[::-1]], [y, -y[::-1]]), degrees=4, **world)
    assert study.scores.variance.item() == pytest.approx(np.mean((bumps(AT, 4) @ theta) ** 2))
    with pytest.raises(ValueError, match="not nested"):
        jp.compare_optimizers(x, y, [3, 4], **settings)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize("intercept", [True, False])
def test_features_of_several_inputs(xp, intercept):
    X, W = np.c_[x, y**2], np.random.default_rng(0).normal(size=(2, 5))
    basis = jp.Features(lambda X: xp.tanh(X @ W), intercept)
    scores = jp.sweep(X, y, [2, 5], LAM, basis=basis).scores
    for degree in (2, 5):
        design = np.c_[np.ones((24, int(intercept))), np.tanh(X @ W)[:, :degree]]
        S = LAM * np.diag([0.0] * intercept + [1.0] * degree)
        assert scores.loo.sel(degree=degree).item() == pytest.approx(left_out(design, y, S))
    assert_close(jp.fit(X, y, lam=LAM, basis=basis).coef, ridge(design, y, S), 1e-10)
    assert_close(
        PolynomialRidge(5, LAM, basis=basis).fit(X, y).coef_, ridge(design, y, S)[-5:], 1e-10
    )


def test_plain_columns_in_any_units_keep_their_names_and_save(tmp_path):
    frame = pd.DataFrame({"tiny": 1e-12 * x, "huge": 1e12 * x**2})
    model = jp.fit(frame, y, basis=jp.Features())
    assert model.terms == ["1", "tiny", "huge"]
    np.testing.assert_allclose(model.coef * [1, 1e-12, 1e12], np.polyfit(x, y, 2)[::-1])
    model.save(tmp_path / "model.json")
    assert np.array_equal(jp.load(tmp_path / "model.json").interval(frame), model.interval(frame))


def test_code_is_pickled_but_never_saved(tmp_path):
    model = jp.fit(x, y, basis=jp.Features(lambda x: np.c_[np.log(x)]))
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="no formula"):
        model.formula()
    with pytest.raises(TypeError, match=r"jax\.numpy"):
        model.derivative(0.5)
    assert "feature 1" in str(model)
    assert pickle.loads(pickle.dumps(model))(0.5) == model(0.5)


def test_features_in_jax_differentiate():
    model = jp.fit(x, 3 * np.sin(x), basis=jp.Features(lambda x: jnp.sin(x)[:, None]))
    assert_close(model.derivative(AT, 2), -3 * np.sin(AT), 1e-12)
    assert jax.grad(model)(0.5) == pytest.approx(3 * np.cos(0.5), rel=1e-6)


def transposed(x):
    return np.array([x, x**2])


def logarithm(x):
    return np.c_[np.log(x - 0.2)]


def centred(x):
    return np.c_[x - x.mean()]


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (jp.Features(transposed), r"Features\(transposed\) must return a row for each point"),
        (jp.Features(np.sin), r"Features\(sin\) must return a row"),
        (jp.Features(logarithm), r"Features\(logarithm\) must give finite terms.*NaN at x = 0\.0"),
        (jp.Features(centred), "its own point alone"),
        (type("Liar", (Bumps,), {"constant": True})(), "Liar must give a first term of 1"),
        (type("Liar", (Bumps,), {"nested": True})(), "Liar declares nested"),
        (type("Shy", (Bumps,), {"nested": None})(), "Shy must declare nested"),
    ],
)
def test_broken_promises_are_named(basis, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jp.sweep(x, y, None if isinstance(basis, jp.Features) else [3, 4], basis=basis)


def second_differences(size):
    D = np.diff(np.eye(size), 2, axis=0)
    return D.T @ D


@pytest.mark.parametrize("basis", [Bumps(), "legendre"])
def test_a_singular_penalty_has_its_fit_and_a_finite_evidence(basis):
    grid = jp.sweep(x, y, [4, 6], [0, LAM], basis=basis, penalty=second_differences, beta=9)
    for degree in (4, 6):
        u = 2 * (x - x.min()) / np.ptp(x) - 1
        X = np.polynomial.legendre.legvander(u, degree) if basis == "legendre" else bumps(x, degree)
        S, cell = second_differences(len(X.T)), grid.scores.sel(degree=degree)
        # A flat prior of unit density on the null space, and a Gaussian one across it.
        values, vectors = np.linalg.eigh(S)
        free, across = X @ vectors[:, :2], X @ vectors[:, 2:] / np.sqrt(9 * LAM * values[2:])
        cov = across @ across.T + np.eye(24) / 9
        precision = free.T @ np.linalg.solve(cov, free)
        level = free @ np.linalg.solve(precision, free.T @ np.linalg.solve(cov, y))
        evidence = multivariate_normal(level, cov).logpdf(y)
        evidence -= np.linalg.slogdet(precision / (2 * np.pi)).logabsdet / 2
        assert cell.log_evidence.values.tolist() == pytest.approx([-np.inf, evidence])
        assert cell.loo.values == pytest.approx([left_out(X, y, lam * S) for lam in (0, LAM)])
        assert_close(grid.model(degree, LAM)(x), X @ ridge(X, y, LAM * S), 1e-10)
        assert jp.Penalty(S).log_determinant == pytest.approx(np.log(values[2:]).sum())
        assert_close(jp.Penalty(S).null_space.T @ S + 1, np.ones((2, len(S))), 1e-12)
    peak = jp.posterior(x, y, 6, beta=9, basis=basis, penalty=S)
    lams = peak.lam * np.array([0.99, 1, 1.01])
    around = jp.sweep(x, y, 6, lams, basis=basis, penalty=S, beta=9).scores.log_evidence
    assert around.values.argmax() == 1


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (-np.eye(3), "semi-definite"),
        (np.triu(np.ones((3, 3))), "symmetric"),
        (np.eye(2), "each of the 3 terms"),
        ([1, 2, 3], "square matrix"),
    ],
)
def test_bad_penalties(penalty, message):
    with pytest.raises(ValueError, match=message):
        jp.fit(x, y, 2, 1, penalty=penalty)
