import numpy as np
import pytest
import xarray as xr
from oracle import noisy_sine
from scipy.stats import multivariate_normal

import jaxpoly as jp

x, y = noisy_sine(30)
xv, yv = noisy_sine(50, seed=1)
DEGREES, LAMS = [5, 0, 3], [1e-2, 0, 1]


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_their_definitions(weighted):
    w, folds = np.linspace(0.5, 3, 30) if weighted else np.ones(30), np.arange(30) % 4
    scores = jp.sweep(
        x, y, DEGREES, LAMS, (xv, yv), folds, basis="monomial", weights=w if weighted else None
    ).scores
    assert (scores.degree.values.tolist(), scores.lam.values.tolist()) == (DEGREES, LAMS)
    for degree in DEGREES:
        for lam in LAMS:
            X = np.vander(x, degree + 1)

            def solver(rows, X=X, lam=lam):
                penalty = np.sqrt(lam) * np.eye(X.shape[1])[:-1]
                roots = np.sqrt(w * rows)
                return np.linalg.pinv(np.vstack([roots[:, None] * X, penalty]))[:, :30] * roots

            def held_out(labels, X=X, solver=solver):
                fits = [X[i] @ solver(labels != labels[i]) @ y for i in range(30)]
                return np.average((fits - y) ** 2, weights=w)

            whole = solver(np.ones(30))
            train, dof = np.average((X @ whole @ y - y) ** 2, weights=w), np.trace(X @ whole)
            expected = {
                "train": train,
                "dof": dof,
                "gcv": train / (1 - dof / 30) ** 2,
                "loo": held_out(np.arange(30)),
                "kfold": held_out(folds),
                "validation": np.mean((np.vander(xv, degree + 1) @ whole @ y - yv) ** 2),
            }
            cell = scores.sel(degree=degree, lam=lam)
            assert {name: cell[name].item() for name in expected} == pytest.approx(expected, 1e-9)


def test_one_fold_per_point_is_leave_one_out():
    scores = jp.sweep(x, y, DEGREES, LAMS, folds=30, basis="standardized").scores
    np.testing.assert_allclose(scores.kfold, scores.loo, rtol=1e-10)


def test_leave_one_out_over_many_blocks():
    points, values = noisy_sine(15_013)
    Q, _ = np.linalg.qr(np.vander(points, 6))
    expected = np.mean(((values - Q @ (Q.T @ values)) / (1 - (Q**2).sum(1))) ** 2)
    loo = jp.sweep(points, values, DEGREES, LAMS).scores.loo
    assert loo.sel(degree=5, lam=0).item() == pytest.approx(expected, rel=1e-11)


def test_evidence_integrates_out_a_free_intercept():
    X = np.vander(x, 4)[:, :-1]
    cov = X @ X.T / 0.07 + np.eye(30) / 7
    ones = np.linalg.solve(cov, np.ones(30))
    level = ones @ y / ones.sum()
    expected = multivariate_normal(cov=cov).logpdf(y - level) + np.log(2 * np.pi / ones.sum()) / 2
    scores = jp.sweep(x, y, [0, 3], [0, 0.01], beta=7, basis="monomial").scores.log_evidence
    assert scores[1, 1].item() == pytest.approx(expected, rel=1e-9)
    assert scores[1, 0] == -np.inf
    assert np.isfinite(scores[0, 0])


def test_evidence_under_weights_is_the_density_of_y():
    X, weights = np.vander(x, 4), np.linspace(0.5, 3, 30)
    expected = multivariate_normal(cov=X @ X.T / 0.07 + np.diag(1 / weights) / 7).logpdf(y)
    raw = {"basis": "monomial", "penalize_intercept": True}
    scores = jp.sweep(x, y, 3, 0.01, beta=7, weights=weights, **raw).scores
    assert scores.log_evidence.item() == pytest.approx(expected, rel=1e-9)


def test_evidence_takes_the_best_beta():
    def evidence(beta):
        return jp.sweep(x, 50 * y, 3, 0.01, beta=beta).scores.log_evidence.item()

    best = max(map(evidence, np.geomspace(1e-3, 1e-2, 200)))
    assert 0 <= evidence(None) - best < 1e-3


@pytest.mark.parametrize("by", ["loo", "gcv", "kfold", "validation", "log_evidence"])
def test_best_by_each_criterion(by):
    grid = jp.sweep(x, y, validation=(xv, yv), folds=5)
    cost = grid.scores[by] * (-1 if by == "log_evidence" else 1)
    model = grid.best() if by == "validation" else grid.best(by)
    assert cost.sel(degree=model.degree, lam=model.lam) == cost.min()
    assert ("optimistic" in str(model)) == (by != "validation")


def test_best_says_when_it_is_on_the_edge():
    grid = jp.sweep(x, y, range(4), 0)
    with pytest.warns(UserWarning, match="edge.*highest degree, 3"):
        assert "edge" in str(grid.best())
    assert "edge" in str(grid)
    assert "edge" not in str(jp.sweep(x, y, range(9), 0))


def test_undefined_cells_are_flagged_and_never_chosen():
    grid = jp.sweep(x[:5], y[:5], range(8), [0, 0.1], (x[:5], y[:5]))
    assert grid.scores.rank_deficient.sel(lam=0).values.tolist() == [False] * 5 + [True] * 3
    assert np.isnan(grid.scores[["loo", "gcv"]].to_dataarray()[:, 4:, 0]).all()
    assert np.isfinite(grid.scores.loo[:, 1]).all()
    assert (grid.best().degree, grid.best().lam) == (4, 0)
    with pytest.raises(ValueError, match="no cell"):
        jp.sweep([1], [2]).best("loo")


def test_exact_data_choose_the_simplest_model():
    model = jp.sweep(x, 1 + x**2).best()
    assert (model.degree, model.lam) == (2, 0)


def test_scores_reload_through_xarray(tmp_path):
    race = jp.compare_optimizers(x, y, 1, 0, ["plain"], steps=3)
    for result in (jp.sweep(x, y, DEGREES, LAMS), race, jp.learning_curve(x, y, 1)):
        result.scores.to_netcdf(tmp_path / "scores.nc")
        xr.testing.assert_identical(xr.load_dataset(tmp_path / "scores.nc"), result.scores)
