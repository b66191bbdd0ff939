"""Predict with a saved model, at the x in a file. Prints CSV."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import jaxpoly as jp
from jaxpoly._files import replacing
from jaxpoly._model.storage import plain
from jaxpoly.cli import options as shared
from jaxpoly.table import Table, write_csv


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="written by jaxpoly fit --save")
    shared.add_table_options(parser)
    parser.add_argument(
        "--kind",
        choices=("prediction", "confidence"),
        help="of interval: prediction, unless the model needs weights and has none",
    )
    parser.add_argument("--out", type=Path, metavar="CSV", help="write here instead")


def _choose_columns(table: Table, model: jp.Model) -> list[str]:
    if {name.lower() for name in model.names} <= {name.lower() for name in table.names}:
        return list(model.names)
    if len(table.numeric_names()) == len(model.names) == 1:
        return table.numeric_names()
    raise ValueError(
        f"the model takes {', '.join(model.names)}, but the file has {', '.join(table.names)}; "
        "say which columns to use with --x"
    )


def execute(options: argparse.Namespace) -> None:
    shared.check_outputs({"--out": options.out}, [options.file, options.model])
    model, table = jp.load(options.model), shared.open_table(options)
    keys = options.x or _choose_columns(table, model)
    if len(keys) != len(model.names):
        raise ValueError(f"--x must name {len(model.names)} columns: {', '.join(model.names)}")
    x = shared.side_by_side([table.column(key, options.missing) for key in keys])
    precision = shared.precision_columns(table, options)
    keep = ~np.isnan(x).any(axis=1)
    for column in precision.values():
        keep &= ~np.isnan(column)
    if not keep.all():
        print(f"note: rows left out as missing: {np.count_nonzero(~keep)}", file=sys.stderr)
    x, precision = x[keep], {name: column[keep] for name, column in precision.items()}

    kind = options.kind or (
        "confidence" if model.statistics.weighting and not precision else "prediction"
    )
    low, high = model.interval(x, options.level, kind, **precision)
    results = {"prediction": model(x), f"{kind}_low": low, f"{kind}_high": high}
    if options.json:
        record = {name: plain(values) for name, values in results.items()}
        print(json.dumps(record | {"extrapolated": model.outside(x).tolist()}, allow_nan=False))
    header, columns = (
        [*model.names, *results, "extrapolated"],
        [*x.T, *results.values(), model.outside(x)],
    )
    if options.out:
        with replacing(options.out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, header, columns)
    elif not options.json:
        write_csv(sys.stdout, header, columns)
