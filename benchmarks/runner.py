"""Time each contender in a fresh process, check that the answers agree, and print a table."""

import argparse
import datetime
import importlib.metadata
import multiprocessing
import os
import platform
import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import curves, descent, estimators, fitting, studies
from benchmarks.job import Job

JOBS = [*studies.JOBS, *estimators.JOBS, *fitting.JOBS, *curves.JOBS, *descent.JOBS]
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
MARK = "<!-- Everything below is written by the benchmark. -->"


class Timing(NamedTuple):
    cold: float
    warm: float
    mebibytes: float
    answer: np.ndarray


def measure(job: int, contender: str) -> Timing:
    with JOBS[job].contenders() as contenders:
        times: list[float] = []
        while len(times) < 2 or (sum(times[1:]) < 2.5 and len(times) < 30):
            start = time.perf_counter()
            answer = np.asarray(contenders[contender]())
            times.append(time.perf_counter() - start)
    scale = JOBS[job].sampled.get(contender, 1)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return Timing(
        scale * times[0],
        scale * min(times[1:]),
        peak / 2 ** (20 if sys.platform == "darwin" else 10),
        answer,
    )


def names(job: int) -> list[str]:
    with JOBS[job].contenders() as contenders:
        return list(contenders)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(function, *arguments).result()


def seconds(value: float) -> str:
    return (
        f"{value:,.3g} s"
        if 1 <= value < 1000
        else f"{value:,.0f} s"
        if value >= 1
        else f"{1000 * value:.3g} ms"
    )


def rows(index: int, job: Job, peak: float):
    """Table rows, each with whether its answer agrees with jaxpoly's."""
    timings = {name: apart(measure, index, name) for name in apart(names, index)}
    ours = next(iter(timings.values()))
    for name, timing in timings.items():
        title, difference = "", 0.0
        shared = ~np.isnan(timing.answer)
        if timing is ours:
            rates = [f"{job.fits / ours.warm / 1e6:.3g}M fits/s"] * bool(job.fits)
            rates += [f"{job.flops / ours.warm / peak:.0%} of peak"] * bool(job.flops)
            title, ratio, compared = job.title, ", ".join(rates), False
        else:
            times = timing.warm / ours.warm
            ratio, compared = f"{times:,.{0 if times > 100 else 2}f}×", shared.any()
        if compared:
            scale = np.abs(ours.answer[shared]).max()
            difference = np.abs(timing.answer - ours.answer)[shared].max() / scale
        cells = [title, name, seconds(timing.cold), seconds(timing.warm), ratio]
        cells += [f"{timing.mebibytes:,.0f}", f"{difference:.0e}" * int(compared)]
        yield f"| {' | '.join(cells)} |", difference <= job.tolerance


def peak_flops() -> float:
    """The machine's limit in practice: a large float64 matrix product, on every core."""
    square = np.ones((2000, 2000))
    return 2 * 2000**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))


def machine() -> str:
    import jax

    info = Path("/proc/cpuinfo")
    models = (
        [
            line.split(":")[1].strip()
            for line in info.read_text().splitlines()
            if "model name" in line
        ]
        if info.exists()
        else []
    )
    packages = ("jax", "numpy", "scipy", "scikit-learn", "statsmodels", "pandas")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return (
        f"Measured on {datetime.date.today()}: {models[0] if models else platform.processor()}, "
        f"{os.cpu_count()} cores, JAX device {jax.devices()[0].device_kind}; "
        f"Python {platform.python_version()}, {versions}."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only jobs whose title holds one of these")
    parser.add_argument("--write", action="store_true", help="put the table in docs/benchmarks.md")
    options = parser.parse_args()
    if options.words and options.write:
        parser.error("--write needs every job")
    peak = apart(peak_flops)
    lines = [
        f"{apart(machine)} Peak: {peak / 1e9:.0f} GFLOP/s.",
        "",
        "| job | contender | cold | warm | peer ÷ jaxpoly | peak MiB | difference |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    print(*lines, sep="\n", flush=True)
    agreed = True
    for index, job in enumerate(JOBS):
        if not options.words or any(word in job.title for word in options.words):
            for line, agrees in rows(index, job, peak):
                print(line + "  ANSWERS DISAGREE" * (not agrees), flush=True)
                lines.append(line)
                agreed &= agrees
    if options.write and agreed:
        method = PAGE.read_text(encoding="utf-8").split(MARK)[0]
        PAGE.write_text("\n".join([method + MARK, "", *lines, ""]), encoding="utf-8")
    return int(not agreed)
