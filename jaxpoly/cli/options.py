"""What the commands share: options, reading columns, and checking where output will go."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxpoly.bases import NAMES
from jaxpoly.table import Table, read_table
from jaxpoly.table.sources import MAX_BYTES

DATE_AND_TIME = " + "  # joins their names in a model
SECONDS_PER_DAY = 86_400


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
    parser.add_argument(
        "file", metavar="FILE", help="text, .xlsx, .xls, .ods, .mat, .npy or .npz; - is stdin"
    )
    parser.add_argument(
        "--x",
        metavar="COL",
        action="extend",
        nargs="+",
        help="input columns, by name or by number from 1; a date and a time make one",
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
    spelling.add_argument("--header", type=int, metavar="ROW", help="the row of names; 0 for none")
    spelling.add_argument(
        "--rows",
        type=row_range,
        metavar="A:B",
        help="the first and last row of data; A: to the end",
    )
    spelling.add_argument("--sheet", help="by name or number")
    spelling.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma"
    )
    spelling.add_argument("--dates", choices=("dmy", "mdy"), help="the order in 01/02/2024")
    spelling.add_argument("--encoding", help="such as cp1251")
    spelling.add_argument("--delimiter", help="one character, tab or space")


def row_range(text: str) -> tuple[int, int]:
    first, last = text.split(":")
    return int(first), int(last or MAX_BYTES)  # no file has more rows than bytes


@contextmanager
def open_table(options: argparse.Namespace) -> Iterator[Table]:
    """Read the columns within this block: the notes are printed at its end, even on an error."""
    settings = ("sheet", "decimal", "dates", "encoding", "delimiter", "header", "rows")
    table = read_table(options.file, **{name: getattr(options, name) for name in settings})
    try:
        yield table
    finally:
        if not options.json:
            print(f"read {describe(table)}", file=sys.stderr)
        for note in dict.fromkeys(table.notes):
            print(f"note: {note}", file=sys.stderr)


def describe(table: Table) -> str:
    """One line that says which rows and names were used."""
    names = table.names if len(table.names) <= 12 else [*table.names[:10], "...", table.names[-1]]
    return f"{table.source}: {', '.join(names)}"


def input_columns(table: Table, keys: list[str], missing: str) -> tuple[list[str], np.ndarray]:
    """The labels of the x columns, and their values side by side. A date and a time make one."""
    columns = [table.columns[table.find(key)] for key in keys]
    values = [table.column(key, missing) for key in keys]
    kinds = [column.kind for column in columns]
    if sorted(kinds) == ["date", "time"]:
        days, seconds = values[kinds.index("date")], values[kinds.index("time")]
        moments = days + np.round(seconds * 1e6).astype("m8[us]")
        return [DATE_AND_TIME.join(column.name for column in columns)], moments[:, None]
    if len(keys) > 1 and "date" in kinds:
        raise ValueError("dates can be used only as the single --x column, or with a time")
    if len({len(column) for column in values}) > 1:
        raise ValueError(f"the --x columns differ in length: {[len(c) for c in values]}")
    if kinds == ["time"] and all(column.kind != "date" for column in table.columns):
        _count_past_midnight(values[0], table.notes)
    return [column.label for column in columns], np.column_stack(values)


def _count_past_midnight(seconds: np.ndarray, notes: list[str]) -> None:
    """With no dates to go by, a log that runs from 23:59 to 00:00 has reached the next day."""
    known = np.isfinite(seconds)
    clock, running = seconds[known], np.unwrap(seconds[known], period=SECONDS_PER_DAY)
    if (
        np.all(clock < SECONDS_PER_DAY)
        and np.any(np.diff(clock) < 0)
        and np.all(np.diff(running) >= 0)
    ):
        notes.append("the times pass midnight, so their seconds count on into the next day")
        seconds[known] = running


def precision_columns(table: Table, options: argparse.Namespace) -> dict[str, Any]:
    chosen = {name: getattr(options, name) for name in ("weights", "sigma")}
    return {name: table.column(key, options.missing) for name, key in chosen.items() if key}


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
