"""What the product tells its user: targets, summaries, the noise floor, and printing."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracle import noisy_sine

import jaxpoly as jp
from jaxpoly._fitting.noise_floor import noise_floor
from jaxpoly.cli.target import parse_target


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("(x>0.3)+(x>0.6)", [0, 1, 2]),
        ("(x>0.3)-(x>0.6)", [0, 1, 0]),
        ("-(x>0.3)", [0, -1, -1]),
        ("0.3 < x < 0.6", [0, 1, 0]),
        ("(x>0.3) & ~(x>0.6)", [0, 1, 0]),
        ("x<0.3 or x>0.6", [1, 0, 1]),
        ("exp(x>0.6)", [1, 1, np.e]),
        ("-x^2 + 2^-1", [0.5, 0.25, -0.5]),
        ("where(x>0, x*log(x), 0)", [0, -np.log(2) / 2, 0]),
        ("pi", [np.pi] * 3),
        ("9^9^9^9", [np.inf] * 3),
    ],
)
def test_targets_are_arithmetic_on_real_numbers(formula, values):
    np.testing.assert_allclose(parse_target(formula)(np.array([0, 0.5, 1])), values, rtol=1e-15)


@pytest.mark.parametrize(
    "formula",
    ["arctan(1,x)", "sin(x,out=x)", "where(x)", "1j*x", "x[::-1]", "x>0.3 & x<0.6", "sin", "'1'"],
)
def test_other_targets_are_refused(formula):
    with pytest.raises(ValueError, match="--target uses"):
        parse_target(formula)


def test_a_summary_never_passes_over_a_lower_error_in_silence():
    grid = {"degrees": [0, 1, 2], "lams": 0, "datasets": 400}
    clean = jp.bias_variance(np.exp, 3, noise=0, **grid)
    assert clean.best().degree == 2
    assert "Passed over" not in str(clean)
    noisy = jp.bias_variance(np.exp, 3, noise=1e-9, **grid)
    assert noisy.best().degree == 0
    assert "Infinite variance in 2 of the cells, at degree 1 to 2" in str(noisy)
    few = jp.bias_variance(np.exp, x=[0, 0.5, 1], noise=0, exact=True, degrees=[0, 3], lams=0)
    assert "Passed over: degree 3" in str(few)
    assert "too few distinct x" in str(few)


def test_learning_curve_sees_a_truth_that_no_low_degree_follows():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    curve = jp.learning_curve(x, np.sin(12 * np.pi * x) + rng.normal(0, 0.05, 400), 1, sizes=[300])
    assert curve.scores.noise_floor == pytest.approx(0.0025, rel=0.25)
    assert curve.diagnosis == "high bias"


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng: rng.random((1, 40)), lambda x: np.sin(6 * x[0])),
        (lambda rng: np.repeat([[0, 1, 2, 5, 50, 100.0]], 3, 1), lambda x: 9 * np.sin(x[0])),
        (lambda rng: rng.random((2, 600)) * [[1], [1e6]], lambda x: np.sin(9 * x[0] + x[1] / 2e5)),
        (lambda rng: rng.normal(size=(8, 150)), lambda x: x.sum(0) + x[0] * x[1]),
        (lambda rng: np.array([rng.random(90), rng.random(90) > 0.5]), lambda x: x[0] * x[1]),
    ],
    ids=["few", "replicated", "two inputs", "eight inputs", "a dummy"],
)
def test_noise_floor_is_the_noise_variance(draw, truth):
    rng = np.random.default_rng(0)
    inputs = [draw(rng) for _ in range(20)]
    floors = [noise_floor(x, truth(x) + rng.normal(0, 0.1, x.shape[1])) for x in inputs]
    assert np.mean(floors) == pytest.approx(0.01, rel=0.2)


def test_copied_rows_are_not_taken_for_exact_replicates():
    x, y = noisy_sine(50)
    assert noise_floor(np.tile(x, 2)[None], np.tile(y, 2)) == noise_floor(x[None], y) > 0.03


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_results_print_on_any_encoding(encoding):
    x, y = noisy_sine(30)
    results = [
        jp.fit(pd.Series(x, name="温度"), y, 3, 0.1),
        jp.sweep(x, y, [1, 3], [0, 1]),
        jp.learning_curve(x, y, 1, sizes=[20]),
        jp.bias_variance(np.exp, x=x, noise=0.3, exact=True, degrees=[0, 3], lams=0),
        jp.compare_optimizers(x, y, 3, 0, {"η": jp.plain_descent}, 5, learning_rates=[0.01]),
    ]
    for result in results:
        pipe = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with contextlib.redirect_stdout(pipe):
            print(result, [result])
        assert b"lambda" in pipe.buffer.getvalue()
        assert pipe.errors == "strict"
        assert "λ" in str(result)


def test_an_experiment_prints_on_a_cp1252_pipe(tmp_path):
    script = Path(__file__).parents[1] / "experiments" / "prml_1_7.py"
    done = subprocess.run(
        [sys.executable, script, "--out", tmp_path],
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "MPLBACKEND": "Agg"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert b"ln lambda = -18" in done.stdout
