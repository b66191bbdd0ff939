"""Predict with a saved model, at the x in a file. Prints CSV, with the file's other columns."""

import argparse

from jaxpoly._model.inference import knows_new_points
from jaxpoly.cli import options as shared
from jaxpoly.cli import readings


def add_options(parser: argparse.ArgumentParser) -> None:
    readings.add_options(parser, inputs=True)
    parser.add_argument(
        "--kind",
        choices=("prediction", "confidence"),
        help="of interval: prediction, unless the model needs weights and has none",
    )


def execute(options: argparse.Namespace) -> None:
    model = readings.load_model(options)
    with shared.open_table(options, verbatim=True) as table:
        keys = options.x or readings.choose_columns(table, model, model.names, "--x")
        names, x = shared.input_columns(table, keys, options.missing)
        rows = readings.complete_rows(table, keys, x, options)
    if len(names) != len(model.names):
        raise ValueError(f"--x must name {len(model.names)} columns: {', '.join(model.names)}")

    x, precision = rows.values, rows.precision
    kind = options.kind or ("prediction" if precision or knows_new_points(model) else "confidence")
    with shared.naming_rows(rows.lines):
        low, high = model.interval(x, options.level, kind, **precision)
    results = {"prediction": model(x), f"{kind}_low": low, f"{kind}_high": high}
    readings.answer(table, model.names, rows, results | {"extrapolated": model.outside(x)}, options)
