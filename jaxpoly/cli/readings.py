"""What `predict` and `invert` share: finding a model's columns, and answering each row."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jaxpoly as jp
from jaxpoly._model.storage import plain
from jaxpoly.cli import options as shared
from jaxpoly.table import Table, write_csv


def add_options(parser: argparse.ArgumentParser, inputs: bool) -> None:
    parser.add_argument("model", metavar="MODEL", help="written by jaxpoly fit --save")
    shared.add_table_options(parser, inputs)
    shared.add_report_options(parser)
    parser.add_argument("--out", type=Path, metavar="CSV", help="write here instead")


def load_model(options: argparse.Namespace) -> jp.Model:
    shared.check_outputs({"--out": options.out}, [options.file, options.model])
    model = jp.load(options.model)
    if not isinstance(model, jp.Model):
        raise ValueError(f"{options.model} is a study, not a model")
    return model


def choose_columns(table: Table, model: jp.Model, names: tuple[str, ...], option: str) -> list[str]:
    """Those of these names, or else a lone column that is not another of the model's."""
    found = [_find(table, name) for name in names]
    if len(found) == 1 and found[0] is None:
        found = [_find(table, name) for name in names[0].split(shared.DATE_AND_TIME)]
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
        f"the model takes {', '.join(names)}, but the file has {labels}; "
        f"say which columns to use with {option}"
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


class Rows(NamedTuple):
    """Those that can be answered."""

    values: np.ndarray
    precision: dict[str, Any]
    lines: np.ndarray
    others: dict[str, np.ndarray]  # the file's other columns


def complete_rows(
    table: Table, keys: list[str], values: np.ndarray, options: argparse.Namespace
) -> Rows:
    precision = shared.precision_columns(table, options)
    if isinstance(precision.get("weights"), str):
        raise ValueError("--weights takes a column here; a model keeps its own rule, such as 1/x")
    keep = ~np.isnan(values).any(axis=1)
    for column in precision.values():
        keep &= ~np.isnan(column)
    if not keep.all():
        table.notes.append(f"rows left out as missing: {np.count_nonzero(~keep)}")
    precision = {name: column[keep] for name, column in precision.items()}
    others = {name: cells[keep] for name, cells in shared.other_columns(table, keys).items()}
    return Rows(values[keep], precision, shared.lines_of(table, keys[0])[keep], others)


def answer(
    table: Table,
    names: tuple[str, ...],
    rows: Rows,
    results: dict[str, np.ndarray],
    options: argparse.Namespace,
) -> None:
    if options.json:
        record = {name: _listed(values) for name, values in results.items()}
        others = {name: _listed(cells) for name, cells in rows.others.items()}
        whole = record | {"columns": others, "read": shared.describe(table)}
        print(json.dumps(whole, allow_nan=False))
    header = shared.distinct([*names, *results, *rows.others])
    columns = [*rows.values.T, *results.values(), *rows.others.values()]
    if options.out:
        shared.save_csv(options.out, header, columns)
    elif not options.json:
        write_csv(sys.stdout, header, columns)


def _listed(values: np.ndarray) -> list:
    if values.dtype.kind == "f":
        return plain(values)
    if values.dtype.kind in "bi":
        return values.tolist()
    return [str(value) for value in values]
