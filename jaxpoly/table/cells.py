"""What a cell holds, judged from its form alone. A file is a DataFrame of cells by row number."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

Cell = str | float  # a float was a number in a workbook, or has been parsed already
HEAD_ROWS = 1000  # the shape of a table is judged from this many rows
VALUES = ("number", "quantity", "date", "time")  # the other kinds are "gap" and "word"

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY, _YEAR = r"\d\d?(st|nd|rd|th)?", r"(\d\d){1,2}"
TIME = r"(?:-?\d+\ days?,?\ \+?)?-?\d{1,6}(?::[0-5]\d){1,2}(?:[.,]\d+)?(?:\ ?[ap]m)?"
_KIND = re.compile(
    rf"""(?P<gap> | [-–—.?:] | --+ | \.\.+ | \*+ | n/?a | n\.a\. | <na> | [+-]?nan | nat | null
        | none | missing | \#\#\#+ | \#(n/a | nv | div/0! | [a-z]+[!?]) )
    | (?P<date> ([a-z]{{3,9}},?\ )?                                # Tuesday,
        ( \d{{4}} [-/] \d\d? | \d{{4}} ([-/.]\d\d?){{2}}           # 2024-02, 2024-02-13
        | (\d\d? ([-/] | \.\ ?)){{2}} {_YEAR}                      # 13.02.2024
        | {_DAY} [-/. ]+ {_MONTH} [-/., ]+ {_YEAR}                 # 13 Feb 2024
        | {_MONTH} [-/. ]+ ({_DAY},?\ )? \d{{4}}                   # February 13, 2024
        | \d{{4}} [-/ ] {_MONTH} [-/ ] \d\d? )                     # 2024-Feb-13
        ((t | ,?\ +) {TIME} \ ? (z | utc | gmt | [+-][\d:]+)?)? )
    | (?P<time> {TIME} )
    | (?P<number>  # whatever was meant as one, so that `1O.5` and `<0.01` are never names
        ([<>≤≥~]=?\ ?)? [$€£(]? [-+−–－]? [.,]? \d [-\dOl.,．'’_:/\s]* ([ed][-+−]?\d+)?
        \s? [^\w/]? [²³]? | [Ol][.,]\d+ | [+-]?inf(inity)? )
    | (?P<quantity> [-+−–]? [.,]? \d [\d.,]* (e[-+]?\d+)? \s? [^\d\s]\S{{0,9}} )  # 3 kg""",
    re.IGNORECASE | re.VERBOSE,
)


class Row(NamedTuple):
    number: int  # the line of the file, or the row of the sheet
    cells: list[Cell]  # without the empty ones at its end


class Shape(NamedTuple):
    kinds: tuple[str, ...]  # of the cells in a typical row of data
    columns: list[int]  # those that hold values; the first is called x

    def cells(self, row: Row) -> list[Cell]:
        """What the row has where the data have values."""
        return [row.cells[j] if j < len(row.cells) else "" for j in self.columns]

    def tally(self, row: Row, *kinds: str) -> int:
        return sum(kind_of(cell) in kinds for cell in self.cells(row))

    def fits(self, row: Row) -> list[bool]:
        """For each of those cells that is not a gap, whether it is of the data's kind."""
        pairs = zip(map(kind_of, self.cells(row)), self.columns, strict=True)
        return [kind == self.kinds[j] for kind, j in pairs if kind != "gap"]

    def has_x(self, row: Row) -> bool:
        return kind_of(self.cells(row)[0]) in VALUES

    def is_comment(self, row: Row) -> bool:
        """`#3` is a label, not a comment, where rows have labels and this one has values."""
        is_label = self.kinds[0] == "word" and not re.match(r"[#%/]+(\s|$)", str(row.cells[0]))
        return is_comment(row.cells[0]) and not (is_label and self.tally(row, *VALUES) > 1)

    def is_heading(self, row: Row) -> bool:
        return self.tally(row, "word") == len(self.columns) and not self.is_comment(row)


def kind_of(cell: Cell) -> str:
    form = _KIND.fullmatch(cell[:400] if isinstance(cell, str) else "0")  # no value is longer
    return str(form.lastgroup) if form else "word"


def is_comment(cell: Cell) -> bool:
    return str(cell).startswith(("#", "%", "//", "```")) and kind_of(cell) != "gap"  # not `#N/A`


def tidy(cell: object) -> Cell:
    if cell != cell:  # NaN or NaT
        return ""
    return float(cell) if type(cell) in (int, float, np.float64) else str(cell).strip()  # type: ignore[arg-type]


def as_text(cell: Cell) -> str:
    return " ".join(cell.split()) if isinstance(cell, str) else f"{cell:.15g}"


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """The rows that are not empty."""
    rows = []
    for number, values in zip(frame.index, frame.to_numpy(object), strict=True):
        cells = list(map(tidy, values))
        while cells and cells[-1] == "":
            cells.pop()
        rows.append(Row(number, cells))
    return [row for row in rows if row.cells]


def matching(frame: pd.DataFrame, pattern: str) -> np.ndarray:
    """A mask of the rows that have a cell of text that starts with `pattern`."""
    found, match = np.zeros(len(frame), bool), re.compile(pattern, re.IGNORECASE).match
    for _, column in frame.loc[:, frame.dtypes == np.object_].items():
        texts = [cell for cell in column.to_numpy() if isinstance(cell, str)]
        repeats = len(set(texts[:HEAD_ROWS])) < HEAD_ROWS / 2  # as labels do, and values do not
        if hits := set(filter(match, set(texts) if repeats else texts)):
            found |= column.isin(hits).to_numpy()
    return found


def listed(numbers: Sequence[object]) -> str:
    shown = [*numbers] if len(numbers) <= 8 else [*numbers[:4], "...", numbers[-1]]
    return ("rows " if len(numbers) > 1 else "row ") + ", ".join(map(str, shown))
