"""Turn a file of readings into values of x, with intervals. Prints CSV, with its other columns."""

import argparse

from jaxpoly._model.inference import knows_new_points
from jaxpoly.cli import options as shared
from jaxpoly.cli import readings


def add_options(parser: argparse.ArgumentParser) -> None:
    readings.add_options(parser, inputs=False)
    parser.add_argument("--y", metavar="COL", help="the column of readings")
    parser.add_argument(
        "--within", nargs=2, metavar=("LOW", "HIGH"), help="the branch of a curve that turns"
    )


def execute(options: argparse.Namespace) -> None:
    model = readings.load_model(options)
    with shared.open_table(options, verbatim=True) as table:
        if options.y:
            keys = [options.y]
        else:
            keys = readings.choose_columns(table, model, (model.y_name,), "--y")
        seen = table.column(keys[0], options.missing)[:, None]
        rows = readings.complete_rows(table, keys, seen, options)
    if not (rows.precision or knows_new_points(model)):
        used = model.statistics.weighting
        raise ValueError(f"this model was fitted with --{used}, so each reading needs its own")

    within = None
    if options.within:
        within = [shared.position(end, model.origin is not None) for end in options.within]
    with shared.naming_rows(rows.lines):
        found = model.invert(rows.values[:, 0], options.level, within=within, **rows.precision)
    results = {"estimate": found.x, "low": found.low, "high": found.high}
    readings.answer(
        table, (model.y_name,), rows, results | {"extrapolated": found.outside}, options
    )
