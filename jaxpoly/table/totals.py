"""Leave out totals and statistics. A label may suggest one, but only arithmetic confirms it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .cells import Shape, matching, rows_of
from .rows import label_of, note_left_out, question
from .values import to_numbers

_FOOT_ROWS = 12  # statistics below the data take at most this many rows
_MOST_CELLS = 100_000  # a larger table is searched only if a label suggests it
_SLACK = 0.005  # of a column's range: a published total may be that of the unrounded numbers
# Arithmetic alone cannot tell a maximum from a repeated reading, or a mean from a centre point.
_CLAIMS: dict[str, Callable] = {
    r"(.* |sub-?)?(totals?|sum)\b": np.sum,
    r"(mean|average|avg)\W*$": np.mean,
    r"median\W*$": np.median,
    r"st?d\W*(d?ev\w*)?\W*$": lambda column: [np.std(column), _sd(column)],
    r"min(imum)?\W*$": np.min,
    r"max(imum)?\W*$": np.max,
    r"(count|n)\W*$": len,
}
_SUMMARY = r"((sub-?|grand )?totals?|sum|mean|average)\W*$"  # hardly the name of a sample


def without_totals(frame: pd.DataFrame, shape: Shape, mark: str, notes: list[str]) -> pd.DataFrame:
    x, claims = shape.columns[:1], "|".join(_CLAIMS)
    others = [j for j in range(len(shape.kinds)) if j not in shape.columns]
    labels = frame[others + x]
    named = matching(frame[others], claims) | matching(frame[x], rf"(?!\d)(?:{claims})")
    if named.all() or (frame.size > _MOST_CELLS and not named.any()):
        return frame
    values = to_numbers(frame[[j for j in shape.columns if shape.kinds[j] == "number"]], mark)
    summaries = named.copy()
    summaries[named] = matching(labels[named], _SUMMARY)
    out, last = _confirm_claims(labels, named, summaries, values)

    start = max(len(frame) - 2 * _FOOT_ROWS, 0)  # far enough up to show how the data are labelled
    rows = dict(enumerate(rows_of(frame[start:]), start))
    for i in list(rows)[-_FOOT_ROWS:]:
        label, *below = (label_of(rows[k]) for k in rows if k >= i)
        usual = {"", *(label_of(rows[k]) for k in rows if k < i and not out[k])}
        if i > last and not out[i]:
            above = values[:i][~out[:i]]
            if _is_statistic(frame, i, values, above, label in usual, shape.has_x(rows[i])):
                out[i], last = True, i
        if i == last and not label.startswith("sub") and usual.isdisjoint(below):
            out[i:] = True
            break
    doubtful = np.flatnonzero(summaries & ~out).tolist()
    if doubtful and named.mean() < 0.5:  # more would be a category of data
        doubt = f"row {frame.index[doubtful[0]]} is named as a summary but does not add up"
        raise question(doubt, frame, doubtful[0])
    note_left_out(notes, frame.index[out], "totals or statistics of the others")
    return frame[~out]


def _confirm_claims(
    labels: pd.DataFrame, named: np.ndarray, summaries: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, int]:
    """A mask of the rows that are what their labels claim, and the last to sum up rows above it."""
    places = np.flatnonzero(named)
    claims: dict[int, Callable] = {}
    for pattern, statistic in _CLAIMS.items():
        claims |= dict.fromkeys(places[matching(labels[named], pattern)], statistic)
    out, last, group = np.zeros(len(values), bool), -1, values[:0]
    edges = [-1, *places, len(values)]
    for before, i, after in zip(edges, edges[1:], edges[2:], strict=False):
        if i > before + 1:  # else it stands below another statistic, and shares its group
            group = values[before + 1 : i]
        groups = [group]
        if claims[i] is np.sum:  # it may head its group or, at either end, be a grand total
            is_outer = before < 0 or after == len(values)
            groups += [values[i + 1 : after], values[~named] if is_outer else group]
        # A sample may be called `Max`, so a whole row of that name needs two rows and two columns.
        needed = 1 if summaries[i] or np.isnan(values[i]).any() else 2
        votes = [_votes(values[i], claims[i], rows, needed, _SLACK) for rows in groups]
        confirmed = [len(vote) >= needed and np.mean(vote) > 0.5 for vote in votes]
        out[i], last = any(confirmed), i if confirmed[0] else last
    return out, last


def _is_statistic(
    frame: pd.DataFrame, i: int, values: np.ndarray, above: np.ndarray, is_usual: bool, has_x: bool
) -> bool:
    """Whether row `i`, with no label that claims so, is the sum or mean of the rows above it."""

    def equals(statistic: Callable, row: np.ndarray) -> bool:
        votes = _votes(row, statistic, above, fewest=3, slack=0)
        return len(votes) >= (1 if statistic is np.sum and not has_x else 2) and all(votes)

    is_sum, is_mean = equals(np.sum, values[i]), equals(np.mean, values[i])
    if not has_x:
        return is_sum or is_mean
    is_last = i + 1 == len(frame)
    if not is_usual and is_mean and not is_last and equals(_sd, values[i + 1]):
        return True
    # Where y is in proportion to x, the sum of some rows is a point on the same line.
    if not is_usual and is_sum and np.linalg.matrix_rank(np.nan_to_num(above)) > 1:
        return True
    if is_last and (is_sum or (is_mean and not is_usual)):
        what = "sum" if is_sum else "mean"
        raise question(f"row {frame.index[i]} may be the {what} of the rest", frame, i)
    return False


def _votes(
    row: np.ndarray, statistic: Callable, rows: np.ndarray, fewest: int, slack: float
) -> list[bool]:
    """For each column that can tell, whether `row` holds that statistic of `rows`, as rounded."""
    votes = []
    for column, value in zip(rows.T, row, strict=True):
        column = column[np.isfinite(column)]
        is_constant = len(column) > 1 and np.all(column == value)
        if np.isfinite(value) and np.count_nonzero(column) >= fewest and not is_constant:
            decimals = len(np.format_float_positional(value).partition(".")[2])
            # Whole numbers meet by chance, so without a label they must agree exactly.
            rounding = 0.5 * 0.1**decimals if decimals or slack else 0
            with np.errstate(all="ignore"):
                tolerance = rounding + slack * np.ptp(column)
                votes.append(np.isclose(statistic(column), value, 1e-9, tolerance).any())
    return votes


def _sd(column: np.ndarray) -> float:
    return column.std(ddof=1) if len(column) > 1 else 0.0
