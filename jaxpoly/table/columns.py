"""One column of a table: what it holds, and its values under the convention that fits it."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import kind_of, tidy
from .values import iso_dates, to_dates, to_numbers, to_seconds

_OUT_OF_RANGE = re.compile(r"[<>≤≥].*|(?![+-]?inf)\D+", re.I)  # `<0.01` or `OVER`, not `1O.5`
_UNIT = re.compile(r"([$€£]).*|.*?\d\.?\s?(?![eEdD]\W?\d)((?:[^\W\d_]|[%‰°$€£])\S*)")
_SAMPLE = 200  # the kind of a column is judged from this many cells, spread over its length
_MOST_NOTES = 20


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
        readings, cells = self._readings(), self.cells.values
        ranked = sorted(readings, key=lambda k: (np.isnan(readings[k]).sum(), k != self.file_mark))
        best, other = ranked[0], ranked[-1]
        values, rival = readings[best], readings[other]
        noun = "number" if self.kind == "word" else self.kind
        option = "--dates" if noun == "date" else "--decimal"
        beyond = []
        for i in np.flatnonzero(np.isnan(values)).tolist():
            if hasattr(cells[i], "fault"):  # only a workbook's cells have one
                raise ValueError(f"{self._place(i)} {cells[i].fault}")
            is_gap = kind_of(tidy(cells[i])) == "gap"
            if not is_gap and not _OUT_OF_RANGE.fullmatch(str(cells[i])):
                clash = "" if np.isnan(rival[i]) else f" as this column is read ({option} {best})"
                raise ValueError(f"{self._place(i)} is not a {noun}{clash}")
            if missing == "raise":
                fault = "is a missing value" if is_gap else f"is not a {noun}"
                raise ValueError(f"{self._place(i)} {fault}; --missing drop leaves such rows out")
            if not is_gap:
                beyond.append(i)
        if best != self.file_mark and np.array_equal(np.isnan(values), np.isnan(rival)):
            for i in np.flatnonzero((values != rival) & ~np.isnan(values)).tolist():
                if noun == "date" or "," in str(cells[i]) or self.file_mark is None:
                    choices = f"{option} {best} or {option} {other}"
                    raise ValueError(f"{self._place(i)} can be read two ways; pass {choices}")
        notes += [f"left out {self._place(i)}" for i in beyond[:_MOST_NOTES]]
        if len(beyond) > _MOST_NOTES:
            notes.append(f"and {len(beyond) - _MOST_NOTES:,} more")
        return values

    def _place(self, i: int) -> str:
        return f"row {self.cells.index[i]}, column {self.name!r}: {tidy(self.cells.iloc[i])!r:.80}"

    def _readings(self) -> dict[str, np.ndarray]:
        cells = self.cells.values
        if cells.dtype.kind == "M":
            return {"ymd": cells.astype("M8[us]")}
        if cells.dtype != object:
            return {".": np.where(np.isinf(cells), np.nan, cells)}
        if self.kind == "time":
            return {".": to_seconds(cells)}
        if self.kind != "date":
            return {mark: to_numbers(cells, mark, self.unit) for mark in self.choice or ".,"}
        first = next(str(cell) for cell in cells if kind_of(tidy(cell)) == "date")
        if re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:[-+\d:.Z]+)?", first):
            return {"ymd": iso_dates(cells)}
        if re.match(r"\d\d-\d\d-\d\d\b", first) and not self.choice:
            raise ValueError(f"{first!r} may start or end with the year; if it ends, pass --dates")
        return to_dates(cells, [self.choice] if self.choice else ["dmy", "mdy"])


def kind_and_unit(column: pd.Series) -> tuple[str, str]:
    """What most of these cells hold, and the unit if all carry it, as in `3 kg`, `3%` or `$3`."""
    cells = [tidy(cell) for cell in column.iloc[:: len(column) // _SAMPLE + 1]]
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "gap")
    found = [_UNIT.fullmatch(str(c)[:80]) for c in cells if kind_of(c) in ("number", "quantity")]
    units = {match[1] or match[2] if match else "" for match in found}
    unit = units.pop() if len(units) == 1 else ""
    if unit:
        kinds["number"] += kinds.pop("quantity", 0)
    kind = max(("number", "date", "time"), key=kinds.__getitem__)
    if not kinds or kinds[kind] < kinds.total() / 2:
        return "word", ""
    return kind, "s" if kind == "time" else unit
