"""Split error into bias² and variance over degree × λ, and write figures and tables."""

import argparse
import contextlib
import time
from pathlib import Path

import numpy as np

import jaxpoly as jp
from jaxpoly._files import replacing
from jaxpoly.cli import options as shared
from jaxpoly.cli.target import parse_target

_FIGURES = {"maps": "heat_maps.png", "curves": "curves.png", "fits": "sample_fits.png"}
_PRECISION = 0.01


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("results/study"), metavar="DIR", help="(results/study)")
    add("--target", default="sin(2*pi*x)", metavar="FORMULA", help="the truth (sin(2*pi*x))")
    add("--domain", type=float, nargs=2, default=(0, 1), metavar=("LOW", "HIGH"), help="of x (0 1)")
    add("--noise", type=float, default=0.3, metavar="SD", help="its standard deviation (0.3)")
    add("--n", type=int, default=25, help="points in a data set (25)")
    add("--datasets", type=int, help="how many to draw, instead of running to a precision")
    add("--precision", type=float, metavar="SHARE", help="of every error (0.01)")
    add("--sampling", choices=("designed", "plain"), default="designed", help="(designed)")
    add("--degrees", nargs="+", metavar="M", help="a list such as 0,1,3,9, or a range (0:15)")
    add("--lams", nargs="+", metavar="L", help="a list, or LOW:HIGH:COUNT spaced evenly in ln λ")
    shared.add_basis_options(parser)
    add("--spline", action="store_true", help="study a smoothing spline, over λ")
    add("--seed", type=int, default=0, help="(0)")


def execute(options: argparse.Namespace) -> None:
    existing = next(folder for folder in (options.out, *options.out.parents) if folder.exists())
    shared.require_writable(existing, "--out")
    precision = options.precision
    if precision is None and options.datasets is None:
        precision = _PRECISION
    start = time.perf_counter()
    # Running to a precision takes tens of thousands of data sets, so compiling will pay.
    with jp.compiling(True) if precision else contextlib.nullcontext():
        study = jp.bias_variance(
            parse_target(options.target),
            options.n,
            noise=options.noise,
            datasets=options.datasets,
            precision=precision,
            sampling=options.sampling,
            domain=options.domain,
            degrees=shared.grid_axis("--degrees", options.degrees),
            lams=shared.grid_axis("--lams", options.lams),
            seed=options.seed,
            basis=jp.Spline() if options.spline else options.basis,
            penalize_intercept=options.penalize_intercept,
        )
    seconds = time.perf_counter() - start
    print(f"{options.target} with noise {options.noise:g}: {study}", flush=True)
    print(_speed(study, seconds), flush=True)
    _write(study, options.out)
    print(f"Figures and tables are in {options.out}")


def _speed(study: jp.Study, seconds: float) -> str:
    fits = study.scores.datasets * study.scores.error.size
    return (
        f"{fits:,} fits in {seconds:.1f} s on {study.device}, any compiling included: "
        f"{fits / seconds:,.0f} a second"
    )


def _write(study: jp.Study, folder: Path) -> None:
    from jaxpoly import plot

    scores = study.scores
    cells = scores.stack(cell=("degree", "lam"))
    settings = {name: str(value) for name, value in scores.attrs.items()}
    tables = {
        "scores.csv": {
            str(name): cells[name].values for name in ("degree", "lam", *cells.data_vars)
        },
        "settings.csv": {
            "setting": np.array(list(settings)),
            "value": np.array(list(settings.values())),
        },
    }
    figures = {name: study.plot(kind)[0].figure for kind, name in _FIGURES.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as drafts:  # so that a folder never mixes two runs
        for name, figure in figures.items():
            plot.save(figure, drafts.enter_context(replacing(folder / name)))
        study.save(drafts.enter_context(replacing(folder / "study.nc")))
        for name, columns in tables.items():
            draft = drafts.enter_context(replacing(folder / name))
            shared.save_csv(draft, list(columns), list(columns.values()))
