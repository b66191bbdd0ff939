"""Turn the cells of one column into numbers, seconds or dates."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import CLOCK, DURATION, MONTHS, kind_of, tidy, to_number

_OUT_OF_RANGE = re.compile(r"[<>≤≥].*|(?![+-]?inf)\D+", re.I)  # `<0.01` or `OVER`, not `1O.5`
_UNIT = re.compile(r"([$€£]).*|.*?\d\.?\s?(?![eEdD][-+]?\d)((?:[^\W\d_]|[%‰°$€£])\S*)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[-+\d:.Z]+)?")


class Column(NamedTuple):
    name: str
    cells: pd.Series  # by row number
    kind: str  # "number", "date", "time" or "word"
    unit: str = ""
    choice: str | None = None  # the decimal mark or the order of dates, if that is settled
    file_mark: str | None = "."  # "" if nothing shows it; None if even `1.234` is then in doubt

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def parse(self, missing: str, notes: list[str]) -> np.ndarray:
        """Read the column under each convention, and keep the reading that fits the most cells."""
        cells, noun = self.cells.values, "number" if self.kind == "word" else self.kind
        option = "--dates" if noun == "date" else "--decimal"

        def place(i: int) -> str:
            return f"row {self.cells.index[i]}, column {self.name!r}: {tidy(cells[i])!r:.80}"

        readings = self._readings(cells)
        key, *others = sorted(
            readings, key=lambda k: (np.isnan(readings[k]).sum(), k != self.file_mark)
        )
        values, rival = readings[key], readings[others[0] if others else key]
        beyond = []
        for i in np.flatnonzero(np.isnan(values)).tolist():
            if fault := getattr(cells[i], "fault", None):  # only a workbook's cells have one
                raise ValueError(f"{place(i)} {fault}")
            is_gap = kind_of(tidy(cells[i])) == "gap"
            if not is_gap and not _OUT_OF_RANGE.fullmatch(str(cells[i])):
                clash = "" if np.isnan(rival[i]) else f" as this column is read ({option} {key})"
                raise ValueError(f"{place(i)} is not a {noun}{clash}")
            if missing == "raise":
                fault = "is a missing value" if is_gap else f"is not a {noun}"
                raise ValueError(f"{place(i)} {fault}; --missing drop leaves such rows out")
            if not is_gap:
                beyond.append(f"left out {place(i)}")
        if others and key != self.file_mark and np.array_equal(np.isnan(values), np.isnan(rival)):
            for i in np.flatnonzero((values != rival) & ~np.isnan(values)).tolist():
                if noun == "date" or "," in str(cells[i]) or self.file_mark is None:
                    choices = f"{option} {key} or {option} {others[0]}"
                    raise ValueError(f"{place(i)} can be read two ways; pass {choices}")
        notes += [*beyond[:20], f"and {len(beyond) - 20:,} more"] if len(beyond) > 20 else beyond
        return values

    def _readings(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        if self.cells.dtype.kind == "M":
            return {"ymd": _moments(pd.DatetimeIndex(self.cells))}
        if cells.dtype != object:
            return {".": np.where(np.isinf(cells), np.nan, cells)}
        if self.kind == "time":
            return {".": np.array([_seconds(str(cell).strip().lower()) for cell in cells])}
        if self.kind != "date":
            bare = [c.replace(self.unit, "") if isinstance(c, str) else c for c in cells.tolist()]
            return {key: np.array([to_number(c, key) for c in bare]) for key in self.choice or ".,"}
        first = next(cell for cell in cells if kind_of(tidy(cell)) == "date")
        if re.match(r"\d\d-\d\d-\d\d\b", first) and not self.choice:
            raise ValueError(
                f"{first!r} may start or end with the year: write it in full, or --dates"
            )
        if _ISO_DATE.fullmatch(first):
            return {"ymd": _moments(cells)}
        orders = [self.choice] if self.choice else ["dmy", "mdy"]
        return {
            key: _moments([_as_iso(str(c).strip().lower(), key) for c in cells]) for key in orders
        }


def kind_and_unit(column: pd.Series) -> tuple[str, str]:
    """What most of these cells hold, and the unit if all carry it, as in `3 kg`, `3%` or `$3`."""
    cells = [tidy(cell) for cell in column.iloc[:: len(column) // 200 + 1]]
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "gap")
    found = [_UNIT.fullmatch(str(c)[:80]) for c in cells if kind_of(c) in ("number", "quantity")]
    units = {match[1] or match[2] if match else "" for match in found}
    unit = units.pop() if len(units) == 1 else ""
    kinds["number"] += kinds.pop("quantity", 0) if unit else 0
    kind = max(("number", "date", "time"), key=kinds.__getitem__)
    return kind if 2 * kinds[kind] >= kinds.total() > 0 else "word", "s" if kind == "time" else unit


def _seconds(cell: str) -> float:
    """A time of day or a duration. `1:30` is hours and minutes, but `1:30.5` is 90.5 seconds."""
    if not (parts := re.fullmatch(DURATION, cell)):
        return np.nan
    days, minus, hours, minutes, seconds, fraction, half = parts.groups("")
    if fraction and not seconds:
        hours, minutes, seconds = "0", hours, minutes
    clock = 3600 * _hour(hours, half) + 60 * int(minutes) + float(f"0{seconds}.{fraction}")
    return 86400 * float(days or 0) + (-clock if minus else clock)


def _hour(hours: str, half: str) -> int:
    return int(hours) % 12 + (12 if half == "pm" else 0) if half else int(hours)


def _moments(texts: np.ndarray | pd.Index | list[str]) -> np.ndarray:
    moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce", cache=False)
    return moments.tz_localize(None).to_numpy("M8[us]", copy=True)


def _as_iso(cell: str, order: str) -> str:
    if not (clock := re.search(CLOCK + "$", cell)):
        return _iso_day(cell, order)
    (hours, rest, half, offset), day = clock.groups(""), _iso_day(cell[: clock.start()], order)
    return f"{day}T{_hour(hours, half):02}{rest.replace(',', '.')}{offset}"


@lru_cache(maxsize=1024)  # a log repeats each day many times
def _iso_day(text: str, order: str) -> str:
    """pandas would swap a day and a month that do not fit, so they are put in order here."""
    if kind_of(text) != "date":
        return "?"
    numbers, words = re.findall(r"\d+", text), re.findall("|".join(MONTHS), text)
    year = numbers.pop(0) if len(numbers[0]) == 4 else numbers.pop()
    if words:
        numbers.insert(0, str(MONTHS.index(words[-1]) + 1))
    elif order == "dmy" and not re.match(r"\d{4}", text):
        numbers.reverse()
    month, day, *_ = [*numbers, "1"]
    century = "" if len(year) == 4 else "19" if year >= "69" else "20"
    return f"{century}{year}-{month:0>2}-{day:0>2}"
