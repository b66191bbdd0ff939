"""Write a page on which sliders set the degree and λ, for a file or for a noisy sine."""

import argparse
from pathlib import Path
from typing import Any

import jaxpoly as jp
from jaxpoly.bases import NAMES
from jaxpoly.cli import options as shared
from jaxpoly.cli.fit_data import choose_columns
from jaxpoly.cli.target import parse_target


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("explore.html"), metavar="PAGE", help="(explore.html)")
    add("--degrees", nargs="+", metavar="M", help="a list such as 0,1,3,9, or a range (0:9)")
    add("--lams", nargs="+", metavar="L", help="a list, or LOW:HIGH:COUNT spaced evenly in ln λ")
    add("--basis", choices=NAMES, help="which coefficients λ penalises (scaled; PRML's: monomial)")
    add(
        "--penalize-intercept",
        action=argparse.BooleanOptionalAction,
        help="shrink the intercept too, as by default only PRML's sine does",
    )
    add("--no-race", action="store_true", help="leave out the optimisers, which is quicker")
    shared.add_table_options(parser, optional=True)
    add("--y", metavar="COL", help="the column to fit")
    parser.set_defaults(json=False)

    add = parser.add_argument_group("without a file").add_argument
    add("--target", metavar="FORMULA", help="the truth (PRML's sin(2*pi*x))")
    add("--domain", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of x (0 1)")
    add("--n", type=int, nargs="+", help="points in a data set (10 15 30 100)")
    add("--noise", type=float, nargs="+", metavar="SD", help="standard deviations (0.1 0.3 0.5)")
    add("--datasets", type=int, help="how many to draw (20)")
    add("--seed", type=int, default=0, help="(0)")


def _read(options: argparse.Namespace) -> dict[str, Any]:
    """The file's columns, as arguments of `explore`."""
    import pandas as pd

    with shared.open_table(options) as table:
        xs, y = choose_columns(table, options)
        names, inputs = shared.input_columns(table, xs, options.missing)
        y_name = table.columns[table.find(y)].label
        return {
            "x": dict(zip(names, inputs.T, strict=True)),
            "y": pd.Series(table.column(y, options.missing), name=y_name),
            "missing": options.missing,
            **shared.precision_columns(table, options),
        }


def execute(options: argparse.Namespace) -> None:
    shared.check_outputs({"--out": options.out}, [options.file] if options.file else [])
    if options.file and options.target:
        raise ValueError("--target is for simulated data, and cannot be given with a FILE")
    if not options.file and (options.x or options.y or options.weights or options.sigma):
        raise ValueError("--x, --y, --weights and --sigma name columns, so they need a FILE")
    page = jp.explore(
        **(_read(options) if options.file else {}),
        degrees=shared.grid_axis("--degrees", options.degrees),
        lams=shared.grid_axis("--lams", options.lams),
        truth=None if options.target is None else parse_target(options.target),
        domain=options.domain,
        n=options.n,
        noise=options.noise,
        datasets=options.datasets,
        seed=options.seed,
        basis=options.basis,
        penalize_intercept=options.penalize_intercept,
        race=not options.no_race,
    )
    page.save(options.out)
    print(f"Wrote {options.out} ({options.out.stat().st_size / 1e6:.1f} MB). Open it in a browser.")
