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

import jaxpoly as jp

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
loaded = sorted({"matplotlib", "optax", "pandas", "scipy", "xarray"} & set(sys.modules))
before = dict(jax.config.values), np.geterr()
jp.sweep(range(9), np.sin(range(9))).best()
changed = [name for name, value in before[0].items() if jax.config.values[name] != value]
print(json.dumps([loaded, changed, jax.config.jax_enable_x64, np.geterr() == before[1]]))
"""
    assert result(python(script)) == [[], [], False, True]


def test_an_xla_option_that_is_missing_does_no_harm():
    script = """
jp._engine.runtime._CPU_OPTIONS = {"xla_no_such_option": ""}
print(jp.fit([0, 1], [1, 3], 1).coef.tolist())
"""
    assert result(python(script)) == pytest.approx([1, 2])


def test_several_devices_give_the_result_of_one():
    script = f"""
placed, place = set(), jax.default_device
jax.default_device = lambda device: placed.add(device) or place(device)
{REPORT}
assert len(placed) == 7
"""
    shared = result(python(script, XLA_FLAGS="--xla_force_host_platform_device_count=7"))
    np.testing.assert_allclose(shared, eval(STUDY).to_dataarray(), rtol=1e-10)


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
        jax.clear_caches()
        studies = (
            jp.bias_variance(np.sin, **common, **axis) for axis in ({"lams": [0, 1]}, {"steps": 9})
        )
        return [jp.fit_many(x, y, 2).coef, *(study.scores.error for study in studies)]

    expected = results()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for batched, plain in zip(results(), expected, strict=True):
        np.testing.assert_allclose(batched, plain, rtol=1e-7)


@pytest.fixture
def compiles():
    events = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


def test_new_lengths_and_grids_reuse_programs(compiles):
    jax.clear_caches()
    for n in range(20, 221):
        jp.fit(*noisy_sine(n), 11)
    assert not compiles
    for n in range(20, 20_000, 97):
        jp.fit(*noisy_sine(n), 11, lam=1)
    assert 0 < len(compiles) <= 6
    compiles.clear()
    for count in range(2, 17):
        jp.sweep(*noisy_sine(40 + count), [2, 11], np.geomspace(1e-3, 1, count))
    assert len(compiles) <= 4
    compiles.clear()
    for n in range(40, 50):
        jp.bias_variance(np.sin, n, noise=1, datasets=3 * n, degrees=[0, 11], lams=[1, 2, n])
    assert len(compiles) <= 4


def test_a_second_race_does_not_compile(compiles):
    adam = optax.adam(0.1)
    for n in (20, 500):
        jp.fit(*noisy_sine(n), 3)  # compiles the reduction for this length
        compiles.clear()
        jp.compare_optimizers(
            *noisy_sine(n), 3, 0, {"a": adam, "b": optax.sgd}, 50, learning_rates=n**-2
        )
    assert not compiles
