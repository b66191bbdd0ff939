"""`read_table` and the `Table` it returns."""

import os
import re
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from . import sources
from .cells import HEAD_ROWS
from .columns import Column, kind_and_unit
from .layout import Layout, Split, lay_out, names_and_units
from .rows import without_footer, without_text
from .sources import Options
from .text import TextFile
from .totals import without_totals
from .values import to_numbers
from .workbook import read_sheet

_INDEX_NAMES = ("", "#", "rownames", "row.names", "unnamed: 0")


@dataclass(frozen=True)
class Table:
    """Named columns. `source` says which rows were read, and `notes` grow as columns are parsed."""

    source: str
    notes: list[str]
    columns: list[Column] = field(repr=False)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, key: str | int) -> int:
        """The 0-based index of the column with this name, label or 1-based number."""
        labels = [column.label for column in self.columns]
        return sources.find_name(labels if key in labels else self.names, key, "column")

    def column(self, key: str | int, missing: str = "raise") -> np.ndarray:
        """A column as float64 or datetime64[us]. With `missing="drop"` gaps are NaN or NaT."""
        _check_choice("missing", missing, "raise", "drop")
        return self.columns[self.find(key)].parse(missing, self.notes)

    def numeric_names(self) -> list[str]:
        """The columns that mostly hold numbers, dates or times, without row numbers."""
        return [column.name for column in self.columns if column.kind != "word"]


def read_table(
    source: str | os.PathLike[str],
    sheet: str | int | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: int | None = None,
    rows: tuple[int, int] | None = None,
    verbatim: bool = False,
) -> Table:
    """Read a text file, workbook, .mat, .npy or .npz file, or standard input for "-".

    Options left as None are worked out from the file. Every failure is a ValueError or OSError.
    `verbatim` keeps the cells of a long text file as written, such as `007`, which is slower.
    """
    _check_choice("decimal", decimal, ".", ",")
    _check_choice("dates", dates, "dmy", "mdy")
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"delimiter must be one character, 'tab' or 'space', got {delimiter!r}")
    first, last = rows or ((header or 0) + 1, sources.MAX_BYTES)
    if not 0 <= (header or 0) < first <= last:
        raise ValueError("--header ROW and --rows A:B count from 1, and need ROW < A <= B")
    options = Options(
        decimal, dates, encoding, delimiter, header, first, last, guess=not rows, verbatim=verbatim
    )
    path = None if source == "-" else Path(source)
    notes: list[str] = []
    try:
        data = sources.load(path)
        kind = sources.format_of(data, path.suffix if path else "")
        if kind == "workbook":
            return _from_cells(read_sheet(data, sheet, notes).truncate, None, options, notes)
        if sheet is not None:
            raise ValueError("--sheet was given, but it is not a workbook")
        if kind == "text":
            text = TextFile(data, path, options)
            return _from_cells(text.split, text, options, notes)
        return _from_arrays(sources.array_columns(data, kind, notes), options, notes)
    except ValueError as error:
        raise ValueError(f"{path or 'standard input'}: {error}") from error


def _check_choice(name: str, value: str | None, *choices: str) -> None:
    if value not in (None, *choices):
        raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}")


def _from_arrays(arrays: list[tuple[str, np.ndarray]], options: Options, notes: list[str]) -> Table:
    longest, columns = max(len(array) for _, array in arrays), []
    for name, array in arrays:
        kind, dtype = ("date", "M8[us]") if array.dtype.kind == "M" else ("number", "float64")
        cells = pd.Series(array.astype(dtype), range(1, len(array) + 1))
        kind = "word" if len(array) == 1 < longest else kind  # a lone setting
        columns.append(Column(name, cells.loc[options.first : options.last], kind))
    return Table(f"rows {options.first}:{min(options.last, longest)} of its arrays", notes, columns)


def _from_cells(split: Split, text: TextFile | None, options: Options, notes: list[str]) -> Table:
    layout = lay_out(split, text, options)
    shape, mark = layout.shape, options.decimal or _decimal_mark(layout)
    header, names, units = names_and_units(layout, text, options.header)
    decimal = options.decimal
    if text and text.lines(HEAD_ROWS) and (mark or text.only_mark()):
        decimal = mark = mark or "."
        if not options.verbatim:  # in a long file, pandas can now parse as it splits
            split = partial(text.split, kinds=shape.kinds, mark=mark)
    frame = split(layout.data[0].number, options.last)
    frame = frame.reindex(columns=range(max(len(names), len(shape.kinds), frame.shape[1])))
    frame = without_text(frame, shape, layout.lines, options.guess, notes)
    if options.guess:
        frame = without_footer(without_totals(frame, shape, mark or ".", notes), shape, notes)
    if frame.empty:
        raise ValueError("found no rows of numbers")
    if text:
        names = text.align(frame, shape, header, names)

    columns: list[Column] = []
    file_mark = None if not mark and text and text.delimiter == ";" else mark
    for j, name, unit in zip_longest(frame, names, units[: len(names)], fillvalue=""):
        if name or j in shape.columns or (frame[j].notna() & (frame[j] != "")).any():
            kind, own_unit = kind_and_unit(frame[j])
            counts = (re.fullmatch(r"\d+(\.0)?", str(cell)) for cell in frame[j][:HEAD_ROWS])
            if names and not columns and name.lower() in _INDEX_NAMES and all(counts):
                kind = "word"
            choice = options.dates if kind == "date" else decimal
            title = name or f"column {len(columns) + 1}"
            columns.append(Column(title, frame[j], kind, own_unit or unit, choice, file_mark))
    named = f"names from row {header}" if names else "no header"
    return Table(f"rows {frame.index[0]}:{frame.index[-1]}, with {named}", notes, columns)


def _decimal_mark(layout: Layout) -> str:
    """The mark that the first values prove, if any: `1,5` proves one, but `1,234` does not."""
    cells = [cell for row in layout.data for cell in layout.shape.cells(row)][:HEAD_ROWS]
    point, comma = np.isfinite(to_numbers(cells, ".")), np.isfinite(to_numbers(cells, ","))
    if any(point & ~comma) == any(comma & ~point):
        return ""
    return "." if any(point & ~comma) else ","
