"""What the commands share: options, reading columns, and checking where output will go."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from jaxpoly.bases import NAMES
from jaxpoly.table import Table, read_table


def add_basis_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--basis",
        choices=NAMES,
        default="scaled",
        help="which coefficients λ penalises (scaled)",
    )
    parser.add_argument(
        "--penalize-intercept", action="store_true", help="shrink the intercept too"
    )


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="text, .xlsx, .mat, .npy or .npz; - is stdin")
    parser.add_argument(
        "--x",
        metavar="COL",
        action="extend",
        nargs="+",
        help="input columns, by name or by number from 1",
    )
    precision = parser.add_mutually_exclusive_group()
    precision.add_argument("--weights", metavar="COL", help="column of relative precisions")
    precision.add_argument("--sigma", metavar="COL", help="column of absolute errors of y")
    parser.add_argument(
        "--missing",
        choices=("raise", "drop"),
        default="raise",
        help="stop at a missing value (the default), or leave its row out",
    )
    parser.add_argument("--level", type=float, default=0.95, help="of intervals and bands (0.95)")
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )
    spelling = parser.add_argument_group("for a file that can be read two ways")
    spelling.add_argument("--sheet", help="by name or number")
    spelling.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma"
    )
    spelling.add_argument("--dates", choices=("dmy", "mdy"), help="the order in 01/02/2024")
    spelling.add_argument("--encoding", help="such as cp1251")
    spelling.add_argument("--delimiter", help="one character, tab or space")


def open_table(options: argparse.Namespace) -> Table:
    table = read_table(
        options.file,
        options.sheet,
        options.decimal,
        options.dates,
        options.encoding,
        options.delimiter,
    )
    for note in table.notes:
        print(f"note: {note}", file=sys.stderr)
    return table


def precision_columns(table: Table, options: argparse.Namespace) -> dict[str, Any]:
    chosen = {name: getattr(options, name) for name in ("weights", "sigma")}
    return {name: table.column(key, options.missing) for name, key in chosen.items() if key}


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    if len(columns) > 1 and any(column.dtype.kind == "M" for column in columns):
        raise ValueError("dates can be used only as the single --x column")
    if len({len(column) for column in columns}) > 1:
        raise ValueError(f"the --x columns differ in length: {[len(c) for c in columns]}")
    return np.column_stack(columns)


def require_writable(folder: Path, option: str) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"{option}: cannot write in {folder}: {error.strerror}") from None


def check_outputs(outputs: dict[str, Path | None], inputs: list[str]) -> None:
    """Before the work starts: each output can be written, and would overwrite nothing in use."""
    taken = {Path(name).resolve() for name in inputs}
    for option, path in outputs.items():
        if path is not None:
            if path.resolve() in taken:
                raise ValueError(f"{option} {path} would overwrite a file that this command uses")
            if path.is_dir():
                raise OSError(f"{option} {path} is a folder, not a file")
            require_writable(path.resolve().parent, option)
            taken.add(path.resolve())
