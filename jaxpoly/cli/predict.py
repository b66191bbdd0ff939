"""Predict with a saved model, at the x in a file. Prints CSV."""

import argparse
import json
import re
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
    """The model's inputs by name, or else a lone column that is not its y or in other units."""
    found = [_find(table, name) for name in model.names]
    if len(found) == 1 and found[0] is None:
        found = [_find(table, name) for name in model.names[0].split(shared.DATE_AND_TIME)]
    if None not in found:
        return [name for name in found if name]
    lone = table.numeric_names()
    known = {_without_unit(name) for name in (*model.names, model.y_name)}
    if len(lone) == len(found) == 1:
        is_unnamed = re.fullmatch(r"column \d+", lone[0])
        if is_unnamed or _without_unit(lone[0]) not in known:
            return lone
    labels = ", ".join(column.label for column in table.columns)
    raise ValueError(
        f"the model takes {', '.join(model.names)}, but the file has {labels}; "
        "say which columns to use with --x"
    )


def _find(table: Table, wanted: str) -> str | None:
    """The column of this name. Its unit must agree, unless the file or the model gives none."""
    if wanted in (column.label for column in table.columns):
        return wanted
    for column in table.columns:
        spellings = {column.label.lower(), column.name.lower()}
        if wanted.lower() in spellings or column.label.lower() == _without_unit(wanted):
            return column.name
    return None


def _without_unit(label: str) -> str:
    return re.sub(r" \([^()]*\)$", "", label).lower()


def execute(options: argparse.Namespace) -> None:
    shared.check_outputs({"--out": options.out}, [options.file, options.model])
    model = jp.load(options.model)
    if not isinstance(model, jp.Model):
        raise ValueError(f"{options.model} is a study, not a model")
    with shared.open_table(options) as table:
        keys = options.x or _choose_columns(table, model)
        names, x = shared.input_columns(table, keys, options.missing)
        precision = shared.precision_columns(table, options)
    if len(names) != len(model.names):
        raise ValueError(f"--x must name {len(model.names)} columns: {', '.join(model.names)}")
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
        record |= {"extrapolated": model.outside(x).tolist(), "read": shared.describe(table)}
        print(json.dumps(record, allow_nan=False))
    header, columns = (
        [*model.names, *results, "extrapolated"],
        [*x.T, *results.values(), model.outside(x)],
    )
    if options.out:
        with replacing(options.out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, header, columns)
    elif not options.json:
        write_csv(sys.stdout, header, columns)
