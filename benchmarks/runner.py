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

import jaxpoly as jp
from benchmarks import curves, descent, estimators, fitting, precision, studies
from benchmarks.job import Job

JOBS = [*studies.JOBS, *estimators.JOBS, *fitting.JOBS, *curves.JOBS, *descent.JOBS]
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
MARK = "<!-- Everything below is written by the benchmark. -->"
WORTH_COMPILING = 0.01  # seconds


class Timing(NamedTuple):
    first: float
    again: float
    compiled: float | None
    mebibytes: float
    answer: np.ndarray

    @property
    def warm(self) -> float:
        return min(self.again, self.compiled or self.again)


def first_and_later(function) -> tuple[float, float, np.ndarray]:
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < 1 and len(times) < 30 and times[-1] < 0.5):
        start = time.perf_counter()
        answer = np.asarray(function())
        times.append(time.perf_counter() - start)
    return times[0], min(times[1:]), answer


def measure(index: int, contender: str) -> Timing:
    import tqdm  # noqa: F401
    import xarray  # noqa: F401  (first calls are timed after imports, as the peers' are)

    job, compiled = JOBS[index], None
    with job.contenders() as contenders:
        first, again, answer = first_and_later(contenders[contender])
        peak = max(
            resource.getrusage(who).ru_maxrss
            for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        if contender.startswith("jaxpoly") and job.compiles and again > WORTH_COMPILING:
            with jp.compiling(True):
                _, compiled, answer = first_and_later(contenders[contender])
    scale, unit = job.sampled.get(contender, 1), 2 ** (20 if sys.platform == "darwin" else 10)
    return Timing(scale * first, scale * again, compiled, peak / unit, answer)


def names(job: int) -> list[str]:
    with JOBS[job].contenders() as contenders:
        return list(contenders)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(function, *arguments).result()


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    if value < 1:
        return f"{1000 * value:.3g} ms"
    return f"{value:.3g} s" if value < 1000 else f"{value:,.0f} s"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio > 100 else f"{ratio:.2f}×"


def rates(job: Job, warm: float, peak: float) -> str:
    shown = []
    if job.fits:
        shown.append(f"{job.fits / warm / 1e6:.3g}M fits/s")
    if job.flops:
        shown.append(f"{job.flops / warm / peak:.0%} of peak")
    return ", ".join(shown)


def rows(index: int, job: Job, peak: float):
    """Table rows, each with whether its answer agrees with jaxpoly's."""
    timings = {name: apart(measure, index, name) for name in apart(names, index)}
    ours = next(iter(timings.values()))
    for name, timing in timings.items():
        shared, difference = ~np.isnan(timing.answer), None
        if timing is ours:
            title, ratios = job.title, ["", rates(job, ours.warm, peak)]
        else:
            title, ratios = "", [times(timing.first / ours.first), times(timing.warm / ours.warm)]
            if shared.any():
                scale = np.abs(ours.answer[shared]).max()
                difference = np.abs(timing.answer - ours.answer)[shared].max() / scale
        cells = [title, name, *map(seconds, timing[:3]), *ratios, f"{timing.mebibytes:,.0f}"]
        cells.append("" if difference is None else f"{difference:.0e}")
        yield f"| {' | '.join(cells)} |", difference is None or difference <= job.tolerance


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
        "| job | who | first | again | compiled | first lead | warm lead | MiB | differs by |",
        "|---|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    print(*lines, sep="\n", flush=True)
    agreed = True
    for index, job in enumerate(JOBS):
        if not options.words or any(word in job.title for word in options.words):
            for line, agrees in rows(index, job, peak):
                print(line if agrees else f"{line}  ANSWERS DISAGREE", flush=True)
                lines.append(line)
                agreed &= agrees
    if not options.words or "precision" in options.words:
        lines += ["", apart(precision.report)]
        print(lines[-1])
    if options.write and agreed:
        method = PAGE.read_text(encoding="utf-8").split(MARK)[0]
        PAGE.write_text("\n".join([method + MARK, "", *lines, ""]), encoding="utf-8")
    return int(not agreed)
