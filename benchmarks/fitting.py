"""Fits of one data set or many, through the library, the estimator and the command line.

A job imports its own peers, so that they do not count towards the memory of other jobs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyfit, polyvander

import jaxpoly as jp
from benchmarks.job import Job, noisy_sine
from jaxpoly.table import read_table

AT = np.linspace(0.2, 0.8, 50)


def leave_one_out(n):
    from sklearn.linear_model import RidgeCV

    (x, y), lams = noisy_sine(n), np.geomspace(1e-4, 10, 50)

    def ridge_cv():
        X, model = polyvander(2 * x - 1, 15), RidgeCV(lams, gcv_mode="svd", store_cv_results=True)
        return [model.fit(X[:, 1 : d + 1], y).cv_results_.mean(0) for d in range(1, 16)]

    yield {
        "jaxpoly": lambda: jp.sweep(x, y, range(1, 16), lams, domain=(0, 1)).scores.loo,
        "RidgeCV for each degree": ridge_cv,
    }


def high_degrees(n, degree):
    x, y = noisy_sine(n)
    yield {"jaxpoly": lambda: jp.sweep(x, y, range(degree + 1)).scores.loo}


def wide_sweep(n, columns):
    from sklearn.linear_model import RidgeCV

    (X, y), lams = noisy_sine(n, columns), np.geomspace(1e-2, 1e3, 23)
    y, model = y[:, 0], RidgeCV(lams, store_cv_results=True)
    yield {
        "jaxpoly": lambda: jp.sweep(X, y, lams=lams, basis=jp.Features()).scores.loo[-1],
        "RidgeCV": lambda: model.fit(X, y).cv_results_.mean(0),
    }


def dummy_columns(n):
    from sklearn.linear_model import RidgeCV
    from sklearn.preprocessing import PolynomialFeatures

    (X, y), lams = noisy_sine(n, 4), np.geomspace(1e-4, 10, 23)
    X[:, 2:] = np.eye(3)[np.arange(n) % 3, 1:]
    y, model = y.sum(axis=1), RidgeCV(lams, store_cv_results=True)

    def ridge_cv():
        designs = (PolynomialFeatures(d, include_bias=False).fit_transform(X) for d in range(1, 5))
        return [model.fit(design, y).cv_results_.mean(0) for design in designs]

    yield {
        "jaxpoly": lambda: jp.sweep(X, y, range(1, 5), lams, basis="monomial").scores.loo,
        "RidgeCV for each degree": ridge_cv,
    }


def wide_solve(n, columns):
    X, y = noisy_sine(n, columns)
    yield {
        "jaxpoly": lambda: jp.solve(X, y[:, 0]),
        "NumPy lstsq": lambda: np.linalg.lstsq(X, y[:, 0])[0],
    }


def long_fit(n, peer=True):
    x, y = noisy_sine(n)
    peers = {"Polynomial.fit": lambda: Polynomial.fit(x, y, 15)(AT)} if peer else {}
    yield {"jaxpoly": lambda: jp.fit(x, y, 15)(AT), **peers}


def small_fits():
    sets = [noisy_sine(n) for n in range(20, 221)]
    yield {
        "jaxpoly": lambda: [jp.fit(x, y, 3)(AT) for x, y in sets],
        "Polynomial.fit": lambda: [Polynomial.fit(x, y, 3)(AT) for x, y in sets],
    }


def many(count, n):
    x, y = noisy_sine(count, n)
    vmapped = jax.jit(jax.vmap(lambda x, y: jnp.polyfit(x, y, 4)[::-1]))
    yield {
        "jaxpoly": lambda: jp.fit_many(x, y, 4).coef,
        "vmap of jnp.polyfit": lambda: vmapped(x, y),
    }


def many_long(count, n):
    x, y = noisy_sine(count, n)
    yield {
        "jaxpoly": lambda: jp.fit_many(x, y, 4).coef,
        "a loop of polyfit": lambda: [polyfit(a, b, 4) for a, b in zip(x, y, strict=True)],
    }


def many_shared(count, n):
    x, y = noisy_sine(count, n)
    yield {
        "jaxpoly": lambda: jp.fit_many(x[0], y, 4).coef,
        "NumPy polyfit": lambda: polyfit(x[0], y.T, 4).T,
    }


def core_grid(n):
    (x, y), lams = noisy_sine(n), np.geomspace(1e-4, 10, 50)
    X = polyvander(2 * x - 1, 12)

    def numpy():
        grid = np.zeros((13, 50, 13))
        for size in range(1, 14):
            U, s, Vt = np.linalg.svd(X[:, :size], full_matrices=False)
            grid[size - 1, :, :size] = y @ U * s / (s**2 + lams[:, None]) @ Vt
        return grid

    yield {"jaxpoly": lambda: jp.solve_grid(X, y, lams), "NumPy, SVD": numpy}


def uncertainty(n):
    import statsmodels.api as sm

    x, y = noisy_sine(n)

    def ours():
        model = jp.fit(x, y, 5, weights=1 + x)
        return np.concatenate([model.stderr, *model.interval(AT, weights=1)])

    def theirs():
        model = sm.WLS(y, polyvander(x, 5), 1 + x).fit()
        band = model.get_prediction(polyvander(AT, 5), weights=np.ones(50)).conf_int(obs=True)
        return np.concatenate([model.bse, *band.T])

    yield {"jaxpoly": ours, "statsmodels WLS": theirs}


def calibration(count):
    x, y = noisy_sine(200)
    model, seen = jp.fit(x, 9 * x + y, 3), np.linspace(1, 8, count)
    series = model.to_numpy()

    def roots():
        found = np.array([(series - value).roots() for value in seen])
        return found.real[found.imag == 0]

    yield {
        "jaxpoly (with intervals)": lambda: model.invert(seen).x,
        "Polynomial.roots (without)": roots,
    }


def evidence(n):
    from sklearn.linear_model import BayesianRidge

    x, y = noisy_sine(n)
    flat = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), 0)
    theirs = BayesianRidge(fit_intercept=False, tol=1e-8, **flat)
    yield {
        "jaxpoly": lambda: jp.posterior(x, y, 9, penalize_intercept=True, domain=(0, 1))(AT),
        "BayesianRidge": lambda: theirs.fit(polyvander(2 * x - 1, 9), y).predict(
            polyvander(2 * AT - 1, 9)
        ),
    }


def estimator(n, inputs):
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    from jaxpoly.sklearn import PolynomialRidge

    X, y = noisy_sine(n, inputs)
    y, pipeline = (
        y.sum(axis=1),
        make_pipeline(PolynomialFeatures(3, include_bias=False), Ridge(solver="svd")),
    )
    normal = make_pipeline(PolynomialFeatures(3, include_bias=False), Ridge())
    yield {
        "jaxpoly": lambda: PolynomialRidge(3, basis="monomial").fit(X, y).predict(X[:50]),
        "pipeline, SVD": lambda: pipeline.fit(X, y).predict(X[:50]),
        "pipeline, normal equations": lambda: normal.fit(X, y).predict(X[:50]),
    }


def csv_file(n, dated=False):
    import pandas as pd

    x, y = noisy_sine(n)
    if dated:
        x = pd.date_range("2024-01-01", periods=n, freq="s")

    def as_numbers(x, y):
        return (x - x[0]) / np.timedelta64(1, "s") if dated else x, y

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        pd.DataFrame({"x": x, "y": y}).to_csv(path, index=False)

        def ours():
            table = read_table(path)
            return as_numbers(table.column("x"), table.column("y"))

        def theirs():
            frame = pd.read_csv(path, parse_dates=["x"] if dated else False)
            return as_numbers(frame.x.to_numpy(), frame.y.to_numpy())

        yield {"jaxpoly": ours, "pandas.read_csv": theirs}


def saved_model(degree):
    import pickle

    model = jp.fit(*noisy_sine(2000), degree)
    series = model.to_numpy(np.polynomial.Chebyshev)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"

        def ours():
            model.save(path)
            return jp.load(path)(AT)

        def pickled():
            path.write_bytes(pickle.dumps(series))
            return pickle.loads(path.read_bytes())(AT)

        yield {"jaxpoly": ours, "pickle of the curve alone": pickled}


def python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return np.nan


def study_command():
    with tempfile.TemporaryDirectory() as folder:
        words = ("-m", "jaxpoly", "study", "--datasets", "2000", "--out", folder)
        yield {
            "jaxpoly study": lambda: python(*words),
            "its imports": lambda: python("-c", "import jax,matplotlib.pyplot,scipy.stats,xarray"),
        }


def command_line():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        np.savetxt(path, np.transpose(noisy_sine(50)), delimiter=",")

        yield {
            "jaxpoly fit": lambda: python("-m", "jaxpoly", "fit", path),
            "import jax": lambda: python("-c", "import jax"),
        }


JOBS = [
    *(
        Job(
            f"leave-one-out sweep: {n:,} points × 15 × 50",
            leave_one_out,
            (n,),
            tolerance=1e-6,
            flops=n * 50 * (2 * 16**2 + 7 * 16),
        )
        for n in (53, 10_000, 100_003)
    ),
    Job("wide sweep: 200 rows × 300 columns × 23 λ", wide_sweep, (200, 300), compiles=False),
    Job("tall sweep: 20,000 rows × 200 columns × 23 λ", wide_sweep, (20_000, 200), compiles=False),
    Job("sweep to degree 100: 2,000 points × 24 λ", high_degrees, (2000, 100), compiles=False),
    Job("sweep: 392 rows × 4 inputs, 2 of them dummies", dummy_columns, (392,), tolerance=1e-6),
    Job("core solve: 200 rows × 1,000 columns", wide_solve, (200, 1000), compiles=False),
    *(
        Job(f"long fit: {n:,} points, degree 15", long_fit, (n,), flops=2 * n * 17**2)
        for n in (30_000, 3_000_000)
    ),
    Job("long fit: 30,000,000 points, degree 15", long_fit, (30_000_000, False)),
    Job("small fits and predictions: 20 … 220 points", small_fits),
    *(
        Job(f"many series: {c:,} × {n} points, degree 4", many, (c, n), flops=2 * c * n * 6**2)
        for c, n in ((211, 50), (50_000, 50), (500_009, 37))
    ),
    Job("long series: 40 × 50,000 points, degree 4", many_long, (40, 50_000), compiles=False),
    Job("many series, one x: 200,000 × 50 points", many_shared, (200_000, 50)),
    *(Job(f"core solve_grid: {n:,} points × 13 × 50", core_grid, (n,)) for n in (50, 50_000)),
    *(Job(f"errors and intervals: {n:,} points", uncertainty, (n,)) for n in (50, 500_000)),
    *(Job(f"invert: {count:,} readings", calibration, (count,)) for count in (3, 20_000)),
    *(
        Job(f"posterior, α and β estimated: {n:,} points", evidence, (n,), tolerance=1e-5)
        for n in (50, 500_000)
    ),
    *(
        Job(f"estimator: {n:,} rows × {d} inputs, degree 3", estimator, (n, d))
        for n, d in ((100, 2), (200_000, 4))
    ),
    *(Job(f"read CSV: {n:,} rows", csv_file, (n,), compiles=False) for n in (50, 1_000_000)),
    Job("read CSV: 1,000,000 rows, ISO timestamps", csv_file, (1_000_000, True), compiles=False),
    *(Job(f"save and load: degree {degree}", saved_model, (degree,)) for degree in (3, 60)),
    Job("command line: 50 rows, whole process", command_line, compiles=False),
    Job("command line: a study of 2,000 sets, whole process", study_command, compiles=False),
]
