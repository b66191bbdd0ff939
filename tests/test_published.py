"""Published results. All but Bishop's need data files that are not in this repository."""

import re

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import jaxpoly as jp

# Bishop, Pattern Recognition and Machine Learning (2006), section 1.1.
X = np.arange(10) / 9
T = [
    0.349486,
    0.830839,
    1.007332,
    0.971507,
    0.133066,
    0.166823,
    -0.848307,
    -0.445686,
    -0.563567,
    0.261502,
]
BOOK = {"basis": "monomial", "penalize_intercept": True}


@pytest.mark.parametrize(
    ("lam", "printed", "tolerance"),
    [
        (0, "0.19", 0.005),
        (0, "0.82 -1.27", 0.005),
        (0, "0.31 7.99 -25.43 17.37", 0.005),
        (0, "0.35 232.37 -5321.83 48568.31 -231639.30 640042.26 -1061800.52 1042400.18 "
            "-557682.99 125201.43", 0.13),  # the ten points are rounded to six decimals
        (np.exp(-16.0813), "0.35 4.74 -0.77 -31.97 -3.89 55.28 41.32 -45.95 -91.53 72.68", 0.005),
        (10, "0.13 -0.05 -0.06 -0.05 -0.03 -0.02 -0.01 0.00 0.00 0.01", 0.005),
    ],
)  # fmt: skip
def test_prml_tables(lam, printed, tolerance):
    printed = np.array(printed.split(), float)
    coef = jp.fit(X, T, len(printed) - 1, lam, **BOOK).coef
    np.testing.assert_allclose(coef, printed, rtol=0, atol=tolerance)


def test_prml_training_error_and_evidence():
    scores = jp.sweep(X, T, range(10), [0, 0.005 / 11.1], beta=11.1, **BOOK).scores
    rms = [0.6143, 0.4622, 0.4587, 0.1870, 0.1868, 0.1850, 0.1817, 0.1797, 0.1682, 0]
    np.testing.assert_allclose(np.sqrt(scores.train[:, 0]), rms, atol=5e-5)
    evidence = [23.10, 17.88, 20.31, 13.93, 13.71, 14.36, 14.98, 15.48, 15.91, 16.29]
    np.testing.assert_allclose(-scores.log_evidence[:, 1], evidence, rtol=0, atol=0.005)
    assert np.abs(jp.fit(X, T, 9).residuals).max() < 1e-9


@pytest.mark.parametrize(
    "name", ["Norris", "Pontius", "Filip", *(f"Wampler{i}" for i in range(1, 6))]
)
def test_nist_statistical_reference_datasets(shared_data, name):
    path = shared_data / "nist" / f"{name}.dat"
    certified = re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)", path.read_text(), re.MULTILINE)
    coef, stderr = np.array(certified, float).T
    y, x = np.loadtxt(path, skiprows=60).T
    model = jp.fit(x, y, len(coef) - 1)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-13)
    np.testing.assert_allclose(model.stderr, stderr, rtol=1e-11, atol=0 if stderr.any() else 1e-9)


def test_auto_leave_one_out_from_isl(shared_data):
    cars = pd.read_csv(shared_data / "Auto.csv")
    published = [
        24.23151,
        19.24821,
        19.33498,
        19.42443,
        19.03321,
        18.97864,
        18.83305,
        18.96115,
        19.06863,
        19.49093,
    ]
    loo = jp.sweep(cars.horsepower, cars.mpg, range(1, 11), 0).scores.loo
    np.testing.assert_allclose(loo.squeeze(), published, rtol=0, atol=5e-6)


def test_ezekiel_stopping_distances(shared_data):
    cars = pd.read_csv(shared_data / "cars.csv")
    model = jp.fit(cars.speed, cars.dist, 2)
    assert model.coef.round(5).tolist() == [2.47014, 0.91329, 0.09996]
    assert (round(model.residual_se, 2), round(model.r2, 4)) == (15.18, 0.6673)


def test_prostate_from_esl(shared_data):
    data = pd.read_csv(shared_data / "prostate.data", sep="\t", index_col=0)
    inputs, train = data.iloc[:, :8], data.train == 1
    inputs = (inputs - inputs.mean()) / inputs.std()
    model = jp.fit(inputs[train], data.lpsa[train], 1)
    published = [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    assert model.coef.round(3).tolist() == published
    assert round(np.mean((model(inputs[~train]) - data.lpsa[~train]) ** 2), 3) == 0.521


def test_its90_thermocouple_table_is_fitted_to_its_rounding(shared_data):
    celsius, millivolts = pd.read_csv(shared_data / "its90_type_t.csv", comment="#").values.T
    for rows, degree in ((celsius >= 0, 8), (celsius <= 0, 14)):
        assert np.abs(jp.fit(celsius[rows], millivolts[rows], degree).residuals).max() < 0.001


def test_noaa_co2_formula_pastes_back(shared_data):
    years, ppm = pd.read_csv(shared_data / "co2-annmean-mlo.csv", comment="#").values.T[:2]
    expected = np.polynomial.Polynomial.fit(years, ppm, 3)(years)
    formula = jp.fit(years, ppm, 3).formula()
    np.testing.assert_allclose(eval(formula, {"x": years}), expected, rtol=1e-11)


def test_ng_exercise_5(shared_data):
    data = {k: v.ravel() for k, v in loadmat(shared_data / "ex5data1.mat").items() if k[0] != "_"}
    x, y, validation = data["X"], data["y"], (data["Xval"], data["yval"])

    with jax.enable_x64(True):
        value, slope = jax.value_and_grad(jp.loss)(np.ones(2), jp.design_matrix(x, 1), y, [0, 1])
        assert np.round([value / 12, *slope / 12], 6).tolist() == [
            303.993192,
            -15.303016,
            598.250744,
        ]

    curve = jp.learning_curve(x, y, 1, 0, validation, sizes=range(2, 13))
    train = [
        0,
        3.286595,
        2.842678,
        13.154049,
        19.443963,
        20.098522,
        18.172859,
        22.609405,
        23.261462,
        24.317250,
        22.373906,
    ]
    held = [
        110.300366,
        45.010231,
        48.368911,
        35.865165,
        33.829962,
        31.970986,
        30.862446,
        31.135998,
        28.936207,
        29.551432,
        29.433818,
    ]
    np.testing.assert_allclose(curve.scores.train / 2, train, rtol=0, atol=1e-6)
    np.testing.assert_allclose(curve.scores.validation / 2, held, rtol=0, atol=1e-6)
    assert curve.diagnosis == "high bias"
    assert jp.learning_curve(x, y, 8, 0, validation).diagnosis == "high variance"

    grid = jp.sweep(x, y, 8, [0, 0.1, 0.3, 1, 3, 10], validation, basis="standardized")
    errors = [53.881426, 7.587013, 4.636833, 4.260625, 3.822907, 9.945508]
    np.testing.assert_allclose(grid.scores.validation[0] / 2, errors, rtol=0, atol=1e-6)
    assert round(np.mean((grid.best()(data["Xtest"]) - data["ytest"]) ** 2) / 2, 4) == 3.8599


def test_a_residual_far_larger_than_the_curve_costs_no_digits():
    x = np.arange(21.0)
    # Sixth differences of a quintic vanish, so this residual leaves the fit exactly as it was.
    residual = 1e6 * np.convolve([1, -6, 15, -20, 15, -6, 1], np.arange(15) % 4)
    coef = jp.fit(x, np.polyval(np.ones(6), x) + residual, 5).coef
    np.testing.assert_allclose(coef, 1, rtol=1e-14)
