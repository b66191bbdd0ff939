"""Decide which of the rows below the header are data."""

import re

import numpy as np
import pandas as pd

from .cells import VALUES, Row, kind_of, listed, matching, rows_of, tidy, to_number
from .layout import Shape

_FOOT_ROWS = 12  # statistics below the data take at most this many rows
_TOTAL = r"(.* |sub-?)?(totals?|sum)\b"
_STATISTIC = rf"{_TOTAL}|(mean|average|avg|median|(min|max)(imum)?|st?d\W*(d?ev\w*)?|count|n)\W*$"
_SUMMARY = r"((sub-?|grand )?totals?|sum|mean|average)\W*$"  # hardly the name of a sample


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
            raise _question(f"a second table may start at row {frame.index[i]}", frame, i)
    _note(notes, repeats, "the header again")
    _note(notes, remarks, "comments or remarks")
    return frame


def without_totals(frame: pd.DataFrame, shape: Shape, mark: str, notes: list[str]) -> pd.DataFrame:
    """A label may suggest a total or statistic, but only arithmetic confirms it."""
    labels = frame[[j for j, kind in enumerate(shape.kinds) if kind not in ("date", "time")]]
    named, count = matching(labels, _STATISTIC), len(frame)
    if named.all() or (frame.size > 10**5 and not named.any()):  # too long to search unprompted
        return frame
    values, totals = (
        frame[shape.columns].map(tidy).map(to_number, mark=mark).to_numpy(),
        matching(labels, _TOTAL),
    )
    out, edges = np.zeros(count, bool), [-1, *np.flatnonzero(named), count]
    group, last = values[:0], 0  # the rows since a statistic, and the last one to sum up its group
    for before, i, after in zip(edges, edges[1:], edges[2:], strict=False):
        group = values[before + 1 : i] if i > before + 1 else group
        found = _statistics_of(group, values[i])
        if "sum" in found or (found and not totals[i]):
            out[i], last = True, i
        elif totals[i]:  # it may head its group, or be a grand total
            whole = values[~named] if before < 0 or after == count else values[:0]
            out[i] = any(
                "sum" in _statistics_of(r, values[i]) for r in (values[i + 1 : after], whole)
            )
    for i in range(max(count - _FOOT_ROWS, 4, last + 1), count):  # 0, 1, 2 add up to 3 by chance
        label, above = _label(rows_of(frame[i:])[0]), values[:i][~out[:i]]
        found = _statistics_of(above, values[i], exactly=True) & {"sum", "mean" if label else "sum"}
        has_sd = i + 1 < count and "sd" in _statistics_of(above, values[i + 1])
        if found and (np.isnan(values[i, 0]) or (label and ("sum" in found or has_sd))):
            out[i], last = True, i
        elif found and i + 1 == count and len(shape.columns) > 1:
            raise _question(f"row {frame.index[i]} may be the {max(found)} of the rest", frame, i)
    if last and count - last <= _FOOT_ROWS:  # so are the rows below it, if labelled unlike the data
        label, *below = map(_label, rows_of(frame[last:]))
        usual = {"", *map(_label, rows_of(frame[:last][~out[:last]][-50:]))}
        out[last:] |= not label.startswith("sub") and usual.isdisjoint(below)
    if 2 * named.sum() < count and (doubts := matching(labels, _SUMMARY) & ~out).any():
        i = int(doubts.argmax())
        raise _question(f"row {frame.index[i]} is named as a summary but does not add up", frame, i)
    _note(notes, frame.index[out], "totals or statistics of the others")
    return frame[~out]


def without_footer(frame: pd.DataFrame, shape: Shape, notes: list[str]) -> pd.DataFrame:
    """Leave out text below the data, and ask about a few numbers that are set apart from them."""
    rows = rows_of(frame[-200:])
    steps = np.diff([row.number for row in rows])
    for k in range(1, len(rows)):
        i, below, is_apart = len(frame) - len(rows) + k, rows[k:], steps[k - 1] > steps.min()
        is_text = all(_label(row) and not {*map(kind_of, row.cells)} & {*VALUES} for row in below)
        if is_text or (is_apart and all(kind_of(shape.cells(row)[0]) == "word" for row in below)):
            _note(notes, frame.index[i:], "below the data")
            return frame[:i]
        is_short = len(below) <= min(k // 2, 3) and all(steps[: k - 1] < steps[k - 1])
        if is_short and _turns_back(frame, shape, i):
            raise _question(f"{listed(frame.index[i:])} may not belong to the rest", frame, i)
    return frame


def _statistics_of(rows: np.ndarray, row: np.ndarray, exactly: bool = False) -> set[str]:
    """The statistics of `rows` that give all the numbers of `row`, or most of them as rounded."""
    votes = []
    for column, value in zip(rows.T, row, strict=True):
        column = column[np.isfinite(column)]
        is_key = len(column) > 1 and all(column == value)  # a constant proves nothing
        if np.isfinite(value) and len(column) and not is_key:
            rounding = 0.5 / 10 ** min(len(str(value).removesuffix(".0").partition(".")[2]), 20)
            with np.errstate(all="ignore"):
                sd = np.std(column, ddof=min(len(column) - 1, 1))
                others = [np.median(column), column.min(), column.max(), column.std(), len(column)]
                errors = abs(np.array([column.sum(), column.mean(), sd, *others]) - value)
            votes.append(errors <= sd / 100 + (0 if exactly else rounding))
    names = np.array(["sum", "mean", "sd", "median", "min", "max", "sd", "count"])
    return set(names[np.mean(votes, axis=0) > (0.99 if exactly else 0.5)]) if votes else set()


def _turns_back(frame: pd.DataFrame, shape: Shape, i: int) -> bool:
    """Whether the first column of values runs one way up to position `i`, and there turns back."""
    cells = frame[shape.columns[0]].iloc[max(i - 50, 0) : i + 1]
    *steps, last = np.diff([to_number(str(cell).replace(",", "."), ".") for cell in cells]).tolist()
    return len(steps) > 1 and sum(steps) * last < 0 and all(step * last <= 0 for step in steps)


def _label(row: Row) -> str:
    return re.sub(r"[\d\W]", "", "".join(str(c) for c in row.cells if kind_of(c) == "word")).lower()


def _question(doubt: str, frame: pd.DataFrame, i: int) -> ValueError:
    others = f"{frame.index[0]}:{frame.index[i - 1]}" if i else f"{frame.index[0] + 1}:"
    return ValueError(f"{doubt}; say which rows to read, as with --rows {others}")


def _note(notes: list[str], numbers: list[int], reason: str) -> None:
    if len(numbers):
        notes.append(f"left out {listed(numbers)}: {reason}")
