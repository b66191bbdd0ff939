"""Decide which of the rows below the header are data."""

import re

import numpy as np
import pandas as pd

from .cells import VALUES, Row, Shape, kind_of, listed, matching, rows_of
from .values import to_numbers

_FOOTER_ROWS = 200
_MOST_RESULTS = 3  # more rows than this, set apart below the data, are taken for another run


def without_text(
    frame: pd.DataFrame, shape: Shape, header: list[Row], guess: bool, notes: list[str]
) -> pd.DataFrame:
    """Leave out empty rows, comments and repeated headers and, if `guess`, remarks."""
    x = frame[shape.columns[:1]]  # most rows have a plain value there, and need no closer look
    starts = "|".join(["[#%/`]", *(re.escape(str(line.cells[0])) + "$" for line in header)])
    unusual = x.isna().to_numpy()[:, 0] | matching(x, rf"{starts}|(?![-+$]?\d)")
    if shape.columns[0] > 0:
        unusual |= matching(frame[[0]], starts)
    kept, repeats, remarks = [], [], []
    for row in rows_of(frame[unusual]):
        if any(row.cells == line.cells for line in header):
            repeats.append(row.number)
        elif shape.is_comment(row) or (guess and _is_remark(row, shape)):
            remarks.append(row)
        else:
            kept.append(row.number)
    if unusual.any():
        frame = frame[~unusual | frame.index.isin(kept)]
    if guess:
        _check_one_table(frame, shape, remarks, repeats)
    note_left_out(notes, repeats, "the header again")
    note_left_out(notes, [row.number for row in remarks], "comments or remarks")
    return frame


def _is_remark(row: Row, shape: Shape) -> bool:
    """A row that starts with a word, and has no values or else is prose that overruns the table."""
    if len(shape.columns) == 1 or kind_of(shape.cells(row)[0]) != "word":
        return False
    values = shape.tally(row, *VALUES)
    words = [kind_of(cell) for cell in row.cells[len(shape.kinds) :]].count("word")
    return not values or (words > 0 and words + shape.tally(row, "word") > 2 * values)


def _check_one_table(frame: pd.DataFrame, shape: Shape, remarks: list[Row], repeats: list) -> None:
    """New names, or an x that starts again after a remark, may begin another table."""
    places = frame.index.searchsorted([row.number for row in remarks]).tolist()
    harmless = {0, len(frame), *frame.index.searchsorted(repeats)}
    breaks = [(i, row) for i, row in zip(places, remarks, strict=True) if i not in harmless]
    x = _x_of(frame, shape) if breaks else np.empty(0)
    for i, row in breaks:
        is_new = shape.is_heading(row) or (
            not shape.tally(row, *VALUES) and _turns_back(x[: i + 1])
        )
        if is_new and shape.has_x(rows_of(frame[i : i + 1])[0]):
            raise question(f"a second table may start at row {frame.index[i]}", frame, i)


def without_footer(frame: pd.DataFrame, shape: Shape, notes: list[str]) -> pd.DataFrame:
    """Leave out text below the data, and ask about a few numbers that are set apart from them."""
    rows = rows_of(frame[-_FOOTER_ROWS:])
    spacing = np.diff([row.number for row in rows])
    for k in range(1, len(rows)):
        i, below = len(frame) - len(rows) + k, rows[k:]
        is_text = all(label_of(row) and not {*map(kind_of, row.cells)} & {*VALUES} for row in below)
        is_apart = spacing[k - 1] > spacing.min() and not any(map(shape.has_x, below))
        if is_text or (is_apart and any(kind_of(shape.cells(row)[0]) == "word" for row in below)):
            note_left_out(notes, frame.index[i:], "below the data")
            return frame[:i]
        is_few = len(below) <= min(k // 2, _MOST_RESULTS) and all(spacing[: k - 1] < spacing[k - 1])
        if is_few and _turns_back(_x_of(frame[i - k : i + 1], shape)):
            raise question(f"{listed(frame.index[i:])} may not belong to the rest", frame, i)
    return frame


def _x_of(frame: pd.DataFrame, shape: Shape) -> np.ndarray:
    if shape.kinds[shape.columns[0]] != "number":
        return np.full(len(frame), np.nan)
    x = frame[shape.columns[0]]
    return np.fmin(to_numbers(x, "."), to_numbers(x, ","))


def _turns_back(x: np.ndarray) -> bool:
    """Whether x runs one way, and then its last value turns back."""
    signs = np.sign(np.diff(x[-_FOOTER_ROWS:]))
    return len(signs) > 2 and signs[-1] != 0 and {*signs[:-1]} - {0} == {-signs[-1]}


def label_of(row: Row) -> str:
    """The letters of the row's words, so that `Std 1` and `Std 2` are labelled alike."""
    return re.sub(r"[\d\W]", "", "".join(str(c) for c in row.cells if kind_of(c) == "word")).lower()


def question(doubt: str, frame: pd.DataFrame, i: int) -> ValueError:
    others = f"{frame.index[0]}:{frame.index[i - 1]}" if i else f"{frame.index[0] + 1}:"
    return ValueError(f"{doubt}; say which rows to read, as with --rows {others}")


def note_left_out(notes: list[str], numbers: list[int], reason: str) -> None:
    if len(numbers):
        notes.append(f"left out {listed(numbers)}: {reason}")
