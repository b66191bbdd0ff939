"""What the commands share: options, reading columns, and checking where output will go."""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from jaxpoly._files import replacing
from jaxpoly._inputs import MAX_CELLS, WEIGHT_RULES, RowError
from jaxpoly.bases import NAMES
from jaxpoly.table import Table, read_table, write_csv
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


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--level", type=float, default=0.95, help="of intervals and bands (0.95)")
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )


def add_table_options(
    parser: argparse.ArgumentParser, inputs: bool = True, optional: bool = False
) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?" if optional else None,
        help="text, .xlsx, .xls, .ods, .mat, .npy or .npz; - is stdin",
    )
    if inputs:
        parser.add_argument(
            "--x",
            metavar="COL",
            action="extend",
            nargs="+",
            help="input columns, by name or by number from 1; a date and a time make one",
        )
    precision = parser.add_mutually_exclusive_group()
    precision.add_argument(
        "--weights",
        metavar="COL",
        help="column of relative precisions; to fit, also 1/x, 1/x^2, 1/y or 1/y^2",
    )
    precision.add_argument("--sigma", metavar="COL", help="column of absolute errors of y")
    parser.add_argument(
        "--missing",
        choices=("raise", "drop"),
        default="raise",
        help="stop at a missing value (the default), or leave its row out",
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


def grid_axis(option: str, words: list[str] | None) -> Any:
    if words is None:
        return None
    text = ",".join(words)
    with suppress(ValueError):
        if ":" not in text:
            return [float(word) for word in text.split(",") if word]
        if option == "--degrees":
            low, high = map(int, text.split(":"))
            return range(low, high + 1)
        first, last, count = text.split(":")
        if min(float(first), float(last)) > 0 and int(count) <= MAX_CELLS:
            return np.geomspace(float(first), float(last), int(count))
    example = "0:15" if option == "--degrees" else "1e-6:10:30"
    raise ValueError(f"{option} must be a list of numbers or a range such as {example}, got {text}")


def row_range(text: str) -> tuple[int, int]:
    first, last = text.split(":")
    return int(first), int(last or MAX_BYTES)  # no file has more rows than bytes


@contextmanager
def open_table(options: argparse.Namespace, verbatim: bool = False) -> Iterator[Table]:
    """Read the columns within this block: the notes are printed at its end, even on an error."""
    settings = ("sheet", "decimal", "dates", "encoding", "delimiter", "header", "rows")
    table = read_table(
        options.file, verbatim=verbatim, **{name: getattr(options, name) for name in settings}
    )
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


def weight_rule(table: Table, options: argparse.Namespace) -> str | None:
    """What --weights says, if that is a rule and no column's name."""
    rule = (options.weights or "").replace("^", "**")
    return rule if rule in WEIGHT_RULES and options.weights not in table.names else None


def precision_columns(
    table: Table, options: argparse.Namespace, missing: str | None = None
) -> dict[str, Any]:
    if rule := weight_rule(table, options):
        return {"weights": rule}
    missing = missing or options.missing
    chosen = {"weights": options.weights, "sigma": options.sigma}
    return {name: table.column(key, missing) for name, key in chosen.items() if key}


def position(text: str, is_date: bool) -> Any:
    try:
        return np.datetime64(text.strip()) if is_date else float(text)
    except ValueError:
        wanted = "date like 2024-01-31" if is_date else "number"
        raise ValueError(f"{text!r} is not a {wanted}") from None


def lines_of(table: Table, key: str) -> np.ndarray:
    """The row of the file that each value of a column lies in."""
    return table.columns[table.find(key)].cells.index.to_numpy()


@contextmanager
def naming_rows(lines: np.ndarray) -> Iterator[None]:
    """Name a faulty row by its place in the file, not in the arrays."""
    try:
        yield
    except RowError as error:
        fault = as_options(str(error).replace(f"[{error.row}]", ""))
        raise ValueError(f"row {lines[error.row]}: {fault}") from None


def as_options(advice: str) -> str:
    """With the library's keywords spelled as the command's options."""
    advice = advice.replace("within=(low, high)", "--within LOW HIGH")
    return re.sub(r'\b(errors|missing|robust)="(\w+)"', r"--\1 \2", advice)


def as_written(cells: Any) -> np.ndarray:
    """A column's cells, with whole numbers whole and gaps blank."""

    def plain(cell: object) -> object:
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    return np.array([plain(cell) for cell in cells.astype(object).where(cells.notna(), "")], object)


def other_columns(table: Table, keys: list[str]) -> dict[str, np.ndarray]:
    """Those beside the columns in use, such as the names of samples."""
    used, rows = set(map(table.find, keys)), len(lines_of(table, keys[0]))
    others = [c for j, c in enumerate(table.columns) if j not in used and len(c.cells) == rows]
    labels = distinct([column.label for column in others])
    return {label: as_written(column.cells) for label, column in zip(labels, others, strict=True)}


def distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += " (file)"
        taken[name] = None
    return list(taken)


def save_csv(path: Path, names: Sequence[str], columns: Sequence[np.ndarray]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, names, columns)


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
