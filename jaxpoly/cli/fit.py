"""Fit columns of a file, choosing the degree and λ unless they are given."""

import argparse
import contextlib
import dataclasses
import json
import warnings
from pathlib import Path
from typing import Any

import jaxpoly as jp
from jaxpoly import _inputs
from jaxpoly._files import replacing
from jaxpoly._model.storage import plain
from jaxpoly.cli import options as shared
from jaxpoly.table import Table


def add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_table_options(parser)
    parser.add_argument("--y", metavar="COL", help="the column to fit")
    parser.add_argument(
        "--degree", type=number_or_auto, metavar="M", help="a whole number, or auto (the default)"
    )
    parser.add_argument(
        "--lam",
        type=number_or_auto,
        metavar="L",
        help="a number, or auto (the default; 0 if --degree is given)",
    )
    shared.add_basis_options(parser)
    parser.add_argument("--plot", type=Path, metavar="FIGURE", help="write a .png, .pdf or .svg")
    parser.add_argument("--save", type=Path, metavar="MODEL", help="write the model, as JSON")


def number_or_auto(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else float(text)


def _choose_columns(table: Table, options: argparse.Namespace) -> tuple[list[str], str]:
    """Columns that were not named are taken only where there is no choice."""
    xs, y = options.x, options.y
    named = {
        table.names[table.find(key)]
        for key in (*(xs or ()), y, options.weights, options.sigma)
        if key
    }
    spare = [name for name in table.numeric_names() if name not in named]
    lettered = {name.lower(): name for name in spare}
    if (xs or "x" in lettered) and (y or "y" in lettered):
        xs, y = xs or [lettered["x"]], y or lettered["y"]
    elif len(spare) == (not xs) + (not y):
        xs, y = xs or spare[:1], y or spare[-1]
    elif len(table.names) == 2 and not named:  # reading them will say what is wrong with them
        xs, y = table.names[:1], table.names[1]
    else:
        raise ValueError(
            f"say which columns to fit with --x and --y; the file has {', '.join(table.names)}"
        )
    if table.find(y) in map(table.find, xs):
        raise ValueError(f"--x and --y are the same column, {table.names[table.find(y)]}")
    return xs, y


def _fit(x: Any, y: Any, degree: Any, lam: Any, **settings: Any) -> jp.Model:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the summary says the same in its notes
        return jp.fit(x, y, degree, lam, **settings)


def execute(options: argparse.Namespace) -> None:
    level = _inputs.level(options.level)
    if options.plot and options.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot must end in .png, .pdf or .svg, got {options.plot}")
    shared.check_outputs({"--plot": options.plot, "--save": options.save}, [options.file])
    with shared.open_table(options) as table:
        xs, y = _choose_columns(table, options)
        names, inputs = shared.input_columns(table, xs, options.missing)
        y_name, outputs = table.columns[table.find(y)].label, table.column(y, options.missing)
        precision = shared.precision_columns(table, options)
    model = _fit(
        inputs,
        outputs,
        options.degree,
        options.lam,
        basis=options.basis,
        penalize_intercept=options.penalize_intercept,
        missing=options.missing,
        **precision,
    )
    model = dataclasses.replace(model, names=tuple(names), y_name=y_name)

    with contextlib.ExitStack() as drafts:  # both files, or neither
        if options.plot:
            from jaxpoly import plot

            plot.save(model.plot(level=level).figure, drafts.enter_context(replacing(options.plot)))
        if options.save:
            model.save(drafts.enter_context(replacing(options.save)))
    if options.json:
        print(json.dumps(_record(model) | {"read": shared.describe(table)}, allow_nan=False))
    else:
        print(f"Fitted {y_name} against {', '.join(names)}, using {model.n:,} rows\n\n{model}")


def _record(model: jp.Model) -> dict[str, Any]:
    numbers = ("coef", "stderr", "dof", "r2", "residual_se", "chi2")
    formula = None
    with contextlib.suppress(ValueError):
        formula = model.formula()
    return {
        "degree": model.degree,
        "lam": model.lam,
        "basis": model.basis,
        "n": model.n,
        "dropped": model.dropped,
        "x": model.names,
        "y": model.y_name,
        "origin": None if model.origin is None else str(model.origin),
        "terms": model.terms,
        **{name: plain(getattr(model, name)) for name in numbers},
        "formula": formula,
        "notes": model.notes,
    }
