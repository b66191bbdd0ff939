"""What jaxpoly does to the process it runs in, and how it spreads over devices and hosts."""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest
from oracle import noisy_sine
from threadpoolctl import threadpool_info, threadpool_limits

import jaxpoly as jp
from jaxpoly._engine import devices, route

STUDY = "jp.bias_variance(np.sin, noise=0.3, datasets=333, degrees=[1, 4], lams=[0, 1e-3]).scores"
REPORT = f"print(json.dumps({STUDY}.to_dataarray().values.tolist()))"


def python(script, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", f"import json, sys, jax, numpy as np, jaxpoly as jp\n{script}"],
        env=os.environ | {"JAX_PLATFORMS": "cpu"} | environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def result(process):
    try:
        output, _ = process.communicate(timeout=200)
    finally:
        process.kill()
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def test_import_is_light_and_no_global_setting_changes():
    script = """
loaded = sorted({"matplotlib", "optax", "pandas", "xarray"} & set(sys.modules))
before = dict(jax.config.values), np.geterr()
for always in (False, True):
    with jp.compiling(always):
        jp.sweep(range(9), np.sin(range(9))).best()
changed = [name for name, value in before[0].items() if jax.config.values[name] != value]
print(json.dumps([loaded, changed, jax.config.jax_enable_x64, np.geterr() == before[1]]))
"""
    assert result(python(script)) == [[], [], False, True]


def test_an_xla_option_that_is_missing_does_no_harm():
    script = """
from jaxpoly._engine import route
route._CPU_OPTIONS["xla_no_such_option"] = ""
with jp.compiling(True):
    coef = jp.fit([0, 1], [1, 3], 1).coef
assert route._unknown_options.cache_info().currsize  # so something was compiled
assert "xla_no_such_option" in route._unknown_options()
print(coef.tolist())
"""
    assert result(python(script)) == pytest.approx([1, 2])


def test_several_devices_give_the_result_of_one_and_a_default_device_is_respected():
    script = f"""
from jaxpoly._engine import route
used, jitted = set(), route._jitted

def spy(*key):
    def run(*args, **static):
        answer = jitted(*key)(*args, **static)
        used.update(jax.tree.leaves(answer)[0].devices())
        return answer
    return run

route._jitted = spy
with jp.compiling(True):
    with jax.default_device(jax.devices()[2]):
        {STUDY}
    assert used == {{jax.devices()[2]}}
    {REPORT}
assert len(used) == 3
"""
    shared = result(python(script, XLA_FLAGS="--xla_force_host_platform_device_count=3"))
    with jp.compiling(True):
        np.testing.assert_allclose(shared, eval(STUDY).to_dataarray(), rtol=1e-10)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_gets_its_answer():
    script = f"""
import multiprocessing

def work(_):
    with jp.compiling(True):
        race = jp.compare_optimizers([0, 1, 2], [1, 3, 5], 1, 0, ["plain"], 200)
        slope = jp.fit([0, 1, 2], [1, 3, 5], 1, 1e-12).derivative(1)
        return [race.scores.theta.values.ravel()[1], slope, float({STUDY}.error[0, 0])]

here = work(None)  # starts JAX's threads, which a fork does not copy
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(json.dumps([here, pool.apply_async(work, [None]).get(timeout=150)]))
"""
    here, forked = result(python(script))
    assert forked == pytest.approx(here, rel=1e-10)
    assert here[:2] == pytest.approx([2, 2])


def test_two_processes_give_the_result_of_one():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    start = (
        f"jax.distributed.initialize({address!r}, 2, {{}}, coordinator_bind_address={address!r})"
    )
    processes = [python(f"{start.format(i)}\n{REPORT}") for i in range(2)]
    for process in processes:
        np.testing.assert_allclose(result(process), eval(STUDY).to_dataarray(), rtol=1e-10)


def test_the_batching_chosen_for_a_gpu_gives_the_same_results(monkeypatch):
    x, y = (values.reshape(90, 7) for values in noisy_sine(630))
    common = {"data": (x, y), "noise": 1, "degrees": [2, 8], "threads": 1}

    def results():
        studies = (
            jp.bias_variance(np.sin, **common, **axis) for axis in ({"lams": [0, 1]}, {"steps": 9})
        )
        long = jp.fit(*noisy_sine(3000), 4).coef
        return [long, jp.fit_many(x, y, 2).coef, *(study.scores.error for study in studies)]

    expected = results()
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    with jp.compiling(True):
        for batched, plain in zip(results(), expected, strict=True):
            np.testing.assert_allclose(batched, plain, rtol=1e-7)


@pytest.fixture
def compiles():
    route._unknown_options()  # trying XLA's options compiles too, once in a process
    events = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    if hasattr(jax.monitoring, "unregister_event_duration_listener"):  # not in JAX 0.7
        jax.monitoring.unregister_event_duration_listener(listen)


def test_small_jobs_never_compile_however_often_they_recur(compiles):
    jax.clear_caches()
    x, y = noisy_sine(25)
    for degree in [*range(30)] * 10:
        jp.fit(x, y, degree, 1e-3).interval(0.5)
    jp.fit(x, x + y / 99, 1).invert(0.5)
    jp.fit(x, y, 3).derivative(0.5)
    jp.posterior(x, y, 9)
    jp.sweep(x, y).best()
    jp.fit_many([x, x], [y, y], 2)
    jp.learning_curve(x, y, 3)
    jp.bias_variance(np.sin, noise=1, x=x, exact=True)
    jp.bias_variance(np.sin, noise=1, datasets=200)
    assert not compiles


def test_a_job_compiles_once_its_work_adds_up():
    script = """
events = []
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
x = np.linspace(0, 1, 400_000)
counts = []
for _ in range(20):
    jp.fit(x, x**2, 15)
    counts.append(sum(event.endswith("backend_compile_duration") for event in events))
with jp.compiling(False):
    jp.fit(x, x**2, 16)
print(json.dumps([counts, sum(event.endswith("backend_compile_duration") for event in events)]))
"""
    counts, last = result(python(script))
    assert counts[:5] == [0] * 5
    assert 0 < counts[-3] == counts[-1] == last


@jp.compiling(True)
def test_new_lengths_and_grids_reuse_programs(compiles):
    jax.clear_caches()
    for n in range(20, 20_000, 97):
        jp.fit(*noisy_sine(n), 11, lam=1)
    assert 0 < len(compiles) <= 6 + 4  # four lengths of one block
    compiles.clear()
    for count in range(2, 17):
        jp.sweep(*noisy_sine(40 + count), [2, 11], np.geomspace(1e-3, 1, count))
    assert len(compiles) <= 1 + 4  # one reduction, and two kernels at two widths
    compiles.clear()
    for n in range(40, 50):
        jp.bias_variance(np.sin, n, noise=1, datasets=3 * n, degrees=[0, 11], lams=[1, 2, n])
    assert len(compiles) <= 4


def test_a_second_race_does_not_compile(compiles):
    adam = optax.adam(0.1)
    for n in (20, 500):
        compiles.clear()
        jp.compare_optimizers(
            *noisy_sine(n), 3, 0, {"a": adam, "b": optax.sgd}, 50, learning_rates=n**-2
        )
    assert not compiles


@pytest.mark.parametrize("batch_size", [None, 4])
def test_a_race_in_laps_is_the_same_race_and_compiles_no_more(compiles, monkeypatch, batch_size):
    field = {"adam": optax.adam(0.05), "noisy": optax.noisy_sgd(0.01, key=1)}

    def scores(steps):
        options = {"steps": steps, "batch_size": batch_size, "tolerance": 1e-3, "records": 9}
        return jp.compare_optimizers(*noisy_sine(10), [1, 2], 0.1, field, **options).scores

    whole = scores(320)
    monkeypatch.setattr("jaxpoly._race.run._LAP", 64)
    scores(100)
    compiles.clear()
    in_laps = scores(320)
    assert not compiles
    np.testing.assert_allclose(in_laps.path, whole.path, rtol=1e-9)
    np.testing.assert_array_equal(in_laps.steps_to_tolerance, whole.steps_to_tolerance)
    assert 64 < whole.steps_to_tolerance.where(np.isfinite).max() <= 320


def test_blas_has_one_thread_beside_ours_and_gets_the_rest_back():
    def blas_threads(_=None):
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2):
        assert all(found <= {1} for found in devices.parallel(blas_threads, range(3), 2, [None]))
        assert blas_threads() <= {2}
