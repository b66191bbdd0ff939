"""What a cell holds, judged from its form alone. A file is a DataFrame of cells by row number."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

Cell = str | float  # a float was a number in a workbook, or has been parsed already
HEAD_ROWS = 1000  # the shape of a table is judged from this many rows
VALUES = ("number", "quantity", "date", "time")  # the other kinds are "gap" and "word"

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH, _DAY = f"({'|'.join(MONTHS)})[a-z]{{0,6}}", r"\d\d?(st|nd|rd|th)?"
_CALENDAR = (
    rf"\d{{4}}[-/]\d\d?|\d{{4}}([-/.]\d\d?){{2}}|(\d\d?([-/]|\. ?)){{2}}(\d\d){{1,2}}"
    rf"|\d{{4}}[- /]{_MONTH}[- /]\d\d?|([a-z]{{3,9}},? )?"
    rf"({_DAY}[-/. ]+{_MONTH}[-/., ]+(\d\d){{1,2}}|{_MONTH}[-/. ]+({_DAY},? )?\d{{4}})"
)
CLOCK = r"(?:t|,? +)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(?:z|utc|gmt|([+-][\d:]+))?"
DURATION = r"(?:(-?\d+) days?,? \+?)?(-)?(\d+):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d+))? ?([ap]m)?"
_FORMS = {
    "gap": r"|[-–—.?:]|--+|\.\.+|\*+|n/?a|n\.a\.|<na>|[+-]?nan|nat|null|none|missing|###+"
    r"|#(n/a|nv|div/0!|name\?|(value|ref|num|null|spill|calc|wert|zahl)!)",
    "date": rf"({_CALENDAR})({CLOCK})?",
    "time": DURATION,
    # Whatever was meant as a number, so that `1O.5` and `<0.01` are never taken for names.
    "number": r"([<>≤≥~]=? ?)?[$€£(]?[-+−–－]?[.,]?\d[-\dOl.,．'’_:/\s]*([ed][-+−]?\d+)?"
    r"\s?[^\w/]?[²³]?|[Ol][.,]\d+|[+-]?inf(inity)?",
    "quantity": r"[-+−–]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s?[^\d\s]\S{0,9}",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _FORMS.items()), re.I)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\uff0d\uff0e\xa0\u202f\u2009\u2019", "---.   '")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} '])\d{{3}}(\2\d{{3}})*)"
        rf"([{mark}]\d*)?([eEdD][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_FLOAT = {mark: str.maketrans(mark + "dD", ".ee", group + " '") for mark, group in (".,", ",.")}


class Row(NamedTuple):
    number: int  # the line of the file, or the row of the sheet
    cells: list[Cell]  # without the empty ones at its end


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """The rows that are not empty."""
    rows = []
    for number, values in zip(frame.index, frame.to_numpy(object), strict=True):
        cells = list(map(tidy, values))
        while cells and cells[-1] == "":
            cells.pop()
        rows.append(Row(number, cells))
    return [row for row in rows if row.cells]


def tidy(cell: object) -> Cell:
    if cell != cell:  # NaN or NaT
        return ""
    return float(cell) if type(cell) in (int, float, np.float64) else str(cell).strip()  # type: ignore[arg-type]


def listed(numbers: Sequence[object]) -> str:
    shown = [*numbers] if len(numbers) <= 8 else [*numbers[:4], "...", numbers[-1]]
    return ("rows " if len(numbers) > 1 else "row ") + ", ".join(map(str, shown))


def matching(frame: pd.DataFrame, pattern: str) -> np.ndarray:
    """A mask of the rows that have a cell of text that starts with `pattern`."""
    found, match = np.zeros(len(frame), bool), re.compile(pattern, re.I).match
    for cells in (column.tolist() for _, column in frame.items() if column.dtype == object):
        if hits := {cell for cell in set(cells) if isinstance(cell, str) and match(cell)}:
            found |= [cell in hits for cell in cells]
    return found


def kind_of(cell: Cell) -> str:
    form = _KIND.fullmatch(cell[:400] if isinstance(cell, str) else "0")
    return str(form.lastgroup) if form else "word"


def is_comment(cell: Cell) -> bool:
    return str(cell).startswith(("#", "%", "//", "```")) and kind_of(cell) != "gap"  # not `#N/A`


def to_number(cell: Cell, mark: str) -> float:
    """The value with this decimal mark, or NaN."""
    if isinstance(cell, str):
        text = (cell if cell.isascii() else cell.translate(_TYPOGRAPHY)).strip()
        cell = float(text.translate(_TO_FLOAT[mark]) if _NUMBER[mark].fullmatch(text) else "nan")
    return cell if math.isfinite(cell) else math.nan
