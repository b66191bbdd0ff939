"""What can be known of a GPU without one: its shapes are forced on the device at hand."""

import os
import re
import runpy
import subprocess
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest

import jaxpoly as jp
from jaxpoly._engine import devices, route
from jaxpoly.core.arrays import pivoted_qr

# In jax/_src/lax/linalg.py, `lapack_*` and `cuhybrid_*` targets run on the host, as callbacks do.
# `qr` lowers with an `orgqr` for Q, even where only R is used.
ON_DEVICE = {"cusolver_geqrf_ffi", "cusolver_orgqr_ffi", "cusolver_potrf_ffi"}


class Call(NamedTuple):
    kernel: str
    targets: set[str]
    returned: int  # numbers


def cuda_targets(program, *arrays, **static):
    text = program.trace(*arrays, **static).lower(lowering_platforms=("cuda",)).as_text()
    return set(re.findall(r"custom_call @([\w.$]+)", text))


@pytest.fixture
def on_both(monkeypatch):
    """Run a job on NumPy, and with a GPU's shapes. The answers must agree; returns its calls."""
    calls, jitted = [], route._jitted

    def recorded(kernel, *names):
        def call(*arrays, **static):
            program = jitted(kernel, *names)
            result = program(*arrays, **static)
            returned = sum(leaf.size for leaf in jax.tree.leaves(result))
            calls.append(Call(kernel.__name__, cuda_targets(program, *arrays, **static), returned))
            return result

        return call

    def run(job):
        with jp.compiling(False):
            expected = job()
        monkeypatch.setattr(route, "_jitted", recorded)
        monkeypatch.setattr(devices, "on_cpu", lambda: False)
        with jp.compiling(True):
            np.testing.assert_allclose(job(), expected, rtol=1e-8, atol=1e-13)
        assert all(call.targets <= ON_DEVICE for call in calls), calls
        return calls

    return run


def named(calls, kernel):
    return [call for call in calls if call.kernel == kernel]


def noisy_sine(*shape):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, shape)
    return x, np.sin(3 * x) + 0.3 * rng.normal(size=shape)


def study(**options):
    options = {"noise": 0.3, "degrees": [1, 3], "lams": [0, 0.1]} | options
    return lambda: jp.bias_variance(np.sin, **options).scores.to_dataarray()


def test_a_host_fallback_would_be_noticed():
    assert cuda_targets(jax.jit(pivoted_qr), np.eye(3, dtype="float32")) - ON_DEVICE


@pytest.mark.parametrize(
    "options",
    [
        {"data": noisy_sine(5000, 12)},
        {"n": 12, "datasets": 5000, "noise": lambda x: 1 + x**2, "basis": "standardized"},
    ],
)
def test_a_study_is_one_call_and_only_moments_come_back(on_both, options):
    calls = on_both(study(**options))
    (program,) = named(calls, "_program")
    assert len(calls) <= 3  # the others reduce the test points
    moments = 64 * 2 * (4 * 4 + 4 + 4 * 4)  # batches × lams × (mean, scatter and noise scores)
    assert program.returned <= moments + 8192  # and a flag for each data set


def test_a_small_card_takes_a_study_in_more_chunks(on_both, monkeypatch):
    monkeypatch.setattr(devices, "largest_array", lambda: 200_000)
    calls = on_both(study(data=noisy_sine(3000, 12)))
    assert len(named(calls, "_program")) == 4  # 40 groups of 75, and 13 fit in a chunk of 1,024


def test_one_deficient_data_set_is_noticed_among_many(on_both):
    x, y = noisy_sine(5000, 12)
    x[777] = np.resize([-0.5, 0.1, 0.7], 12)
    assert named(on_both(study(data=(x, y))), "_program")


@pytest.mark.parametrize("options", [{"degrees": [2, 14]}, {"lams": None, "steps": [1, 9]}])
def test_grids_that_need_pivoting_or_an_svd_stay_on_the_host(on_both, options):
    calls = on_both(study(data=noisy_sine(50, 12), **options))
    assert {call.kernel for call in calls} <= {"reduce_blocks"}  # of the test points


def test_a_tuned_study_stays_on_the_device(on_both):
    def scores():
        tuned = jp.Tuned("loo")
        grid = {"degrees": [1, 2], "lams": [0.01, 1], "estimator": tuned}
        result = jp.bias_variance(np.sin, noise=0.3, data=noisy_sine(40, 12), **grid)
        return result.scores.error

    assert named(on_both(scores), "_choose")


def test_a_long_sweep_takes_its_rows_in_one_call(on_both):
    x, y = noisy_sine(300_000)
    calls = on_both(lambda: jp.sweep(x, y, degrees=[2, 3], lams=[0, 1]).scores.to_dataarray())
    assert len(named(calls, "reduce_blocks")) == len(named(calls, "_sums_on_gpu")) == 1
    assert len(calls) <= 3


def test_three_series_are_padded_to_four(on_both):
    (call,) = on_both(lambda: jp.fit_many(*noisy_sine(3, 20), 2).coef)
    assert call.returned < 4 * 20


def test_a_race_runs_all_its_cells_in_one_call(on_both):
    options = {"degrees": [2], "lams": np.geomspace(0.01, 1, 150), "optimizers": ["adam"]}

    def losses():
        return jp.compare_optimizers(*noisy_sine(20), steps=10, **options).scores.path

    assert len(named(on_both(losses), "_race_cells")) == 1


@pytest.mark.parametrize("shape", [(9, 3), (3, 9), (300, 80)])
@pytest.mark.parametrize(
    "function",
    [
        lambda X, y, lam: jp.solve(X, y, lam).sum(),
        lambda X, y, lam: jp.solve_grid(X, y, lam[None]).sum(),
        jp.leave_one_out,
        lambda X, y, lam: jp.log_evidence(X, y, lam, 1.0),
    ],
    ids=["solve", "solve_grid", "leave_one_out", "log_evidence"],
)
def test_the_pure_core_stays_on_the_device(function, shape):
    X = np.ones(shape, "float32")
    program = jax.jit(jax.value_and_grad(function, 2))
    assert cuda_targets(program, X, X[:, 0], X[0, 0]) <= ON_DEVICE


@pytest.fixture
def run_gpu(tmp_path, monkeypatch):
    """`python3 run gpu` beside a fake nvidia-smi, recording what it would install and run."""
    if os.name == "nt":
        pytest.skip("the fake nvidia-smi is a shell script")
    main = runpy.run_path(str(Path(__file__).parents[1] / "run"))["main"]
    monkeypatch.setenv("PATH", str(tmp_path))
    done = []

    def run(script, status=0):
        if script is not None:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setitem(main.__globals__, "install", lambda _, extras, pins: extras)
        monkeypatch.setattr(subprocess, "call", lambda words, **_: done.append(words) or status)
        return main("gpu"), done

    return run


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "no NVIDIA GPU"),
        ("echo No devices were found; exit 6", "no NVIDIA GPU"),
        ("echo 470.256.02", "needs 525 or later"),
    ],
)
def test_run_gpu_says_when_there_is_no_card_to_use(run_gpu, script, message):
    with pytest.raises(SystemExit, match=message):
        run_gpu(script)


@pytest.mark.parametrize(("driver", "extra"), [("525.60.13", "cuda12"), ("580.65.06", "cuda13")])
def test_run_gpu_installs_the_extra_for_the_driver(run_gpu, driver, extra):
    status, (_, tests, benchmarks) = run_gpu(f"echo {driver}; echo {driver}")
    assert status == 0
    assert tests[:3] == [f"[test,{extra}]", "-m", "pytest"]
    assert benchmarks[1:] == ["-m", "benchmarks"]


def test_run_gpu_stops_if_jax_cannot_see_the_card(run_gpu):
    status, done = run_gpu("echo 580.65.06", status=1)
    assert (status, len(done)) == (1, 1)
