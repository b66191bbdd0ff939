"""Leave out totals and statistics. A label may suggest one, but only arithmetic confirms it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .cells import matching, rows_of, tidy, to_number
from .layout import Shape
from .rows import label_of, note_left_out, question

_FOOT_ROWS = 12  # statistics below the data take at most this many rows
_STATISTICS: dict[str, Callable] = {  # labels, and what they claim
    r"(.* |sub-?)?(totals?|sum)\b": np.sum,
    r"(mean|average|avg)\W*$": np.mean,
    r"median\W*$": np.median,
    r"st?d\W*(d?ev\w*)?\W*$": lambda column: [column.std(), _sd(column)],
    r"min(imum)?\W*$": np.min,
    r"max(imum)?\W*$": np.max,
    r"(count|n)\W*$": len,
}
_SUMMARY = r"((sub-?|grand )?totals?|sum|mean|average)\W*$"  # hardly the name of a sample


def without_totals(frame: pd.DataFrame, shape: Shape, mark: str, notes: list[str]) -> pd.DataFrame:
    labels = frame[[j for j, kind in enumerate(shape.kinds) if kind not in ("date", "time")]]
    named, count = matching(labels, "|".join(_STATISTICS)), len(frame)
    if named.all() or (frame.size > 10**5 and not named.any()):  # too long to search unprompted
        return frame
    values = frame[shape.columns].map(lambda cell: to_number(tidy(cell), mark)).to_numpy()
    claims: dict[int, Callable] = {}
    for pattern, statistic in _STATISTICS.items():
        claims |= dict.fromkeys(np.flatnonzero(matching(labels, pattern)).tolist(), statistic)
    out, summaries = np.zeros(count, bool), matching(labels, _SUMMARY)
    edges = [-1, *sorted(claims), count]
    group, last = values[:0], 0  # the rows since a statistic, and the last one to sum up its group
    for before, i, after in zip(edges, edges[1:], edges[2:], strict=False):
        group = values[before + 1 : i] if i > before + 1 else group
        if _agrees(values[i], claims[i], group, summaries[i]):
            out[i], last = True, i
        elif claims[i] is np.sum:  # it may head its group, or be a grand total
            wider = [
                values[i + 1 : after],
                values[~named] if before < 0 or after == count else group,
            ]
            out[i] = any(_agrees(values[i], np.sum, rows, summaries[i]) for rows in wider)

    data = frame[: last or max(count - _FOOT_ROWS, 4)]
    usual = {"", *map(label_of, rows_of(data[~out[: len(data)]][-50:]))}
    for i in range(max(count - _FOOT_ROWS, 4, last + 1), count):  # 0, 1, 2 add up to 3 by chance
        label, above = label_of(rows_of(frame[i:])[0]), values[:i][~out[:i]]
        is_new, lacks_x = label not in usual, np.isnan(values[i, 0])
        is_sum = _agrees(values[i], np.sum, above, lacks_x, exactly=True)
        is_mean = is_new and _agrees(values[i], np.mean, above, lacks_x, exactly=True)
        has_sd = is_mean and i + 1 < count and _agrees(values[i + 1], _sd, above, True)
        if has_sd or (is_sum and is_new) or ((is_sum or is_mean) and lacks_x):
            out[i], last = True, i
            break
        if i + 1 == count and (is_mean or (is_sum and not label)):
            what = "mean" if is_mean else "sum"
            raise question(f"row {frame.index[i]} may be the {what} of the rest", frame, i)
        if not last:
            usual.add(label)
    if last and count - last <= _FOOT_ROWS:  # so are the rows below it, if labelled unlike the data
        label, *below = map(label_of, rows_of(frame[last:]))
        out[last:] |= not label.startswith("sub") and usual.isdisjoint(below)
    if 2 * named.sum() < count and (summaries & ~out).any():  # more would be a category of data
        i = int((summaries & ~out).argmax())
        raise question(f"row {frame.index[i]} is named as a summary but does not add up", frame, i)
    note_left_out(notes, frame.index[out], "totals or statistics of the others")
    return frame[~out]


def _agrees(
    row: np.ndarray, statistic: Callable, rows: np.ndarray, is_likely: bool, exactly: bool = False
) -> bool:
    """Whether most numbers of `row` are this statistic of `rows`, or with `exactly` all of them.

    Unless the claim is likely anyway, that takes two rows and two columns that are not constant.
    """
    votes = []
    for column, value in zip(rows.T, row, strict=True):
        column = column[np.isfinite(column)]
        is_constant = len(column) > 1 and all(column == value)
        if np.isfinite(value) and len(column) >= (1 if is_likely else 2) and not is_constant:
            rounding = 0.5 * 0.1 ** len(str(value).removesuffix(".0").partition(".")[2])
            with np.errstate(all="ignore"):
                spread = np.ptp(column)
                slack = min(rounding, spread / 1000) if exactly else rounding + spread / 200
                votes.append(np.isclose(statistic(column), value, 1e-9, slack).any())
    is_lone = np.isfinite(row).sum() == 1 and not exactly  # such as `Median,,3`
    if len(votes) < (1 if is_likely or is_lone else 2):
        return False
    return all(votes) if exactly else 2 * sum(votes) > len(votes)


def _sd(column: np.ndarray) -> float:
    return column.std(ddof=1) if len(column) > 1 else 0.0
