"""Splines, robust fits and cubes, against the tools that people use for them."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import jaxpoly as jp
from benchmarks.job import Job, noisy_sine

AT = np.linspace(0.2, 0.8, 50)
KNOTS = 40

# R starts and reads the data once. It then fits whenever it is sent a line, so only that is timed.
BAM = f"""
suppressMessages(library(mgcv))
values <- readBin(commandArgs(TRUE)[1], "double", 1e9)
points <- data.frame(matrix(values, ncol = 2, dimnames = list(NULL, c("x", "y"))))
requests <- file("stdin", "r")
cat("ready\\n")
while (length(readLines(requests, 1))) {{
    model <- bam(y ~ s(x, bs = "cr", k = {KNOTS}), data = points, method = "fREML")
    cat(format(predict(model, data.frame(x = seq(0.2, 0.8, length = 50))), digits = 17), "\\n")
    flush(stdout())
}}
"""


def has_mgcv():
    command = ["Rscript", "-e", "library(mgcv)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def spline(n, peer=True):
    x, y = noisy_sine(n)
    ours = {"jaxpoly": lambda: jp.fit(x, y, basis=jp.Spline(KNOTS))(AT)}
    if not (peer and has_mgcv()):
        yield ours
        return
    with tempfile.TemporaryDirectory() as folder:
        script, points = Path(folder, "bam.R"), Path(folder, "points")
        script.write_text(BAM)
        np.append(x, y).tofile(points)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(["Rscript", script, points], **pipes) as r:
            r.stdout.readline()

            def bam():
                print(file=r.stdin, flush=True)
                return np.array(r.stdout.readline().split(), float)

            yield {**ours, "R's mgcv::bam": bam}


def automatic(n):
    x, y = noisy_sine(n)
    yield {"jaxpoly": lambda: jp.fit(x, y)(AT)}


def robust(n, loss, peer=True):
    x, y = noisy_sine(n)
    y[::20] += 10
    peers = {}
    if peer:
        import statsmodels.api as sm

        norm = sm.robust.norms.HuberT() if loss == "huber" else sm.robust.norms.TukeyBiweight()

        def rlm():
            fitted = sm.RLM(y, np.vander(x, 4), M=norm).fit()
            return fitted.predict(np.vander(AT, 4))

        peers["statsmodels' RLM"] = rlm
    yield {"jaxpoly": lambda: jp.fit(x, y, 3, robust=loss)(AT), **peers}


def cube(months, side, peer=True):
    import pandas as pd
    import xarray as xr

    rng = np.random.default_rng(0)
    values = rng.normal(size=(months, side, side))
    values[rng.random(values.shape) < 0.1] = np.nan
    time = pd.date_range("1990-01-01", periods=months, freq="MS")
    cells = xr.DataArray(values, {"time": time}, ("time", "lat", "lon"))

    def polyfit():
        per_nanosecond = cells.polyfit("time", 1).polyfit_coefficients.sel(degree=1)
        return per_nanosecond.values * 86_400e9

    peers = {"xarray's polyfit": polyfit} if peer else {}
    yield {"jaxpoly": lambda: jp.fit_many(cells.time, cells, 1).coef.sel(term="x").values, **peers}


JOBS = [
    # The two place their knots a little differently.
    *(Job(f"spline, λ chosen: {n:,} points", spline, (n,), tolerance=1e-3) for n in (100, 100_000)),
    Job("spline, λ chosen: 1,000,000 points", spline, (1_000_000, False)),
    *(Job(f"automatic fit: {n:,} points", automatic, (n,)) for n in (100, 1_000_000, 10_000_000)),
    *(
        Job(f"robust cubic, {loss}: {n:,} points", robust, (n, loss), tolerance=1e-6)
        for n, loss in ((100, "huber"), (1_000_000, "huber"), (1_000_000, "bisquare"))
    ),
    Job("robust cubic, bisquare: 10,000,000 points", robust, (10_000_000, "bisquare", False)),
    *(Job(f"cube with gaps: 240 × {side} × {side}", cube, (240, side)) for side in (10, 150)),
    Job("cube with gaps: 240 × 475 × 475", cube, (240, 475, False)),
]
