"""Decide which of the rows below the header are data."""

import re

import numpy as np
import pandas as pd

from .cells import VALUES, Row, kind_of, listed, matching, rows_of, tidy, to_number
from .layout import Shape


def without_text(
    frame: pd.DataFrame, shape: Shape, header: list[Row], guess: bool, notes: list[str]
) -> pd.DataFrame:
    """Leave out empty rows, comments and repeated headers and, if `guess`, remarks."""
    first = frame[shape.columns[:1]]  # most rows have a plain value there, and need no closer look
    unusual = first.isna().to_numpy()[:, 0] | matching(first, r"(?![-+]?\d[-+\d.,:/ TZe]*$)")
    starts = [re.escape(str(line.cells[0])) + "$" for line in header]
    unusual |= matching(frame[[0]], "|".join(["[#%/`]", *starts]))
    kept, repeats, remarks, breaks = [], [], [], []
    for row in rows_of(frame[unusual]):
        kinds, values = list(map(kind_of, row.cells[shape.columns[0] :])), shape.tally(row, *VALUES)
        is_prose = kinds[:1] == ["word"] and kinds.count("word") > 2 * values
        if any(row.cells == line.cells for line in header):
            repeats.append(row.number)
        elif shape.is_comment(row) or (guess and is_prose and len(shape.columns) > 1):
            remarks.append(row.number)
            if guess and not values:
                breaks.append(row)
        else:
            kept.append(row.number)
    frame = frame[~unusual | frame.index.isin(kept)] if unusual.any() else frame
    for row in breaks:  # new names, or an x that starts again, may begin another table
        i = frame.index.searchsorted(row.number)
        is_inside = 0 < i < len(frame) and i not in frame.index.searchsorted(repeats)
        resumes = is_inside and kind_of(tidy(frame[shape.columns[0]].iloc[i])) != "word"
        if resumes and (shape.is_heading(row) or _turns_back(frame, shape, i)):
            raise question(f"a second table may start at row {frame.index[i]}", frame, i)
    note_left_out(notes, repeats, "the header again")
    note_left_out(notes, remarks, "comments or remarks")
    return frame


def without_footer(frame: pd.DataFrame, shape: Shape, notes: list[str]) -> pd.DataFrame:
    """Leave out text below the data, and ask about a few numbers that are set apart from them."""
    rows = rows_of(frame[-200:])
    steps = np.diff([row.number for row in rows])
    for k in range(1, len(rows)):
        i, below, is_apart = len(frame) - len(rows) + k, rows[k:], steps[k - 1] > steps.min()
        is_text = all(label_of(row) and not {*map(kind_of, row.cells)} & {*VALUES} for row in below)
        if is_text or (is_apart and all(kind_of(shape.cells(row)[0]) == "word" for row in below)):
            note_left_out(notes, frame.index[i:], "below the data")
            return frame[:i]
        is_short = len(below) <= min(k // 2, 3) and all(steps[: k - 1] < steps[k - 1])
        if is_short and _turns_back(frame, shape, i):
            raise question(f"{listed(frame.index[i:])} may not belong to the rest", frame, i)
    return frame


def _turns_back(frame: pd.DataFrame, shape: Shape, i: int) -> bool:
    """Whether the first column of values runs one way up to position `i`, and there turns back."""
    cells = frame[shape.columns[0]].iloc[max(i - 50, 0) : i + 1]
    *steps, last = np.diff([to_number(str(cell).replace(",", "."), ".") for cell in cells]).tolist()
    return len(steps) > 1 and sum(steps) * last < 0 and all(step * last <= 0 for step in steps)


def label_of(row: Row) -> str:
    return re.sub(r"[\d\W]", "", "".join(str(c) for c in row.cells if kind_of(c) == "word")).lower()


def question(doubt: str, frame: pd.DataFrame, i: int) -> ValueError:
    others = f"{frame.index[0]}:{frame.index[i - 1]}" if i else f"{frame.index[0] + 1}:"
    return ValueError(f"{doubt}; say which rows to read, as with --rows {others}")


def note_left_out(notes: list[str], numbers: list[int], reason: str) -> None:
    if len(numbers):
        notes.append(f"left out {listed(numbers)}: {reason}")
