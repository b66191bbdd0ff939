"""Parse cells: their spelling is made plain, and pandas does the rest. What fails is NaN or NaT."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .cells import TIME, kind_of

_TYPOGRAPHY = str.maketrans("−–－．\xa0\u202f\u2009’dD０１２３４５６７８９", "---.   'ee0123456789")
_THOUSANDS = r"[+-]?[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*(\.\d*)?([eE][+-]?\d+)?"
_SURE = ["%Y %m %d", "%Y %m", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %Y", "%Y %b %d"]
_FORMATS = {"dmy": ["%d %m %Y", "%d %m %y", *_SURE], "mdy": ["%m %d %Y", "%m %d %y", *_SURE]}


def to_numbers(cells: ArrayLike, mark: str, unit: str = "") -> np.ndarray:
    """Numbers with this decimal mark, from cells in an array of any shape."""
    cells = np.asarray(cells, object).copy()
    written = np.array([isinstance(cell, str) for cell in cells.flat], bool).reshape(cells.shape)
    text = pd.Series(cells[written], dtype=object)
    if unit:
        text = text.str.replace(unit, "")
    if mark == ",":
        text = text.str.translate(str.maketrans(",.", ".,"))
    odd = text[pd.to_numeric(text, errors="coerce").isna()].str.translate(_TYPOGRAPHY).str.strip()
    odd = odd.mask(odd.str.fullmatch(_THOUSANDS), odd.str.replace("[, ']", "", regex=True))
    text.loc[odd.index] = odd.where(pd.to_numeric(odd, errors="coerce").notna())
    cells[written] = text
    numbers = cells.astype(float)  # before pandas 3.1, to_numeric itself loses the last digit
    return np.where(np.isinf(numbers), np.nan, numbers)


def to_seconds(cells: np.ndarray) -> np.ndarray:
    """Times of day and durations. `1:30` is hours and minutes, but `1:30.5` is 90.5 seconds."""
    places, text = _distinct(cells)
    text = _plain_clock(text.where(text.str.fullmatch(TIME), ""))
    short = text.str.count(":") == 1
    text[short] = text[short].replace({r"(\d+:\d\d\.)": r"0:\1", r"(:\d\d)$": r"\1:00"}, regex=True)
    return pd.to_timedelta(text, errors="coerce").to_numpy()[places] / np.timedelta64(1, "s")


def to_dates(cells: np.ndarray, orders: list[str]) -> dict[str, np.ndarray]:
    """Dates in each order. Formats are spelled out, or pandas would swap what does not fit."""
    parts = pd.Series(cells, dtype=object).str.extract(r"(?i)(.*?)(?:[t, ]+(\d\d?:\d\d.*))?$")
    day_places, days = _distinct(parts[0].to_numpy())
    days = days.where(days.map(kind_of) == "date", "")  # or `1O/02/2024` would be the 1st
    days = days.str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)\w*", "", regex=True)
    days = days.str.findall(r"\d+|\b[a-z]{3}").str.join(" ")  # `February 1st` is `feb 1`
    clock_places, clocks = _distinct(parts[1].to_numpy(object, na_value="0:00"))
    clocks = _plain_clock(clocks).str.replace("(z|utc|gmt)$", "Z", regex=True)
    since_midnight = iso_dates(("1970-01-01 " + clocks).to_numpy()) - np.datetime64("1970-01-01")
    readings = {}
    for order in orders:
        tries = [pd.to_datetime(days, format=form, errors="coerce") for form in _FORMATS[order]]
        dates = np.fmin.reduce([dates.to_numpy("M8[us]") for dates in tries])  # at most one fits
        readings[order] = dates[day_places] + since_midnight[clock_places]
    return readings


def iso_dates(cells: np.ndarray) -> np.ndarray:
    moments = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce", cache=False)
    moments = moments.where(~pd.Index(cells).isin(["now", "today"]))  # which pandas would accept
    return moments.tz_localize(None).to_numpy("M8[us]", copy=True)


def _distinct(cells: np.ndarray) -> tuple[np.ndarray, pd.Series]:
    """The place of each cell among the distinct ones, and those in lower case."""
    places, distinct = pd.factorize(cells, use_na_sentinel=False)
    return places, pd.Series([str(cell).strip().lower() for cell in distinct], dtype=object)


def _plain_clock(clocks: pd.Series) -> pd.Series:
    def on_24_hours(clock: re.Match) -> str:
        return f"{int(clock[1]) % 12 + (12 if clock[3] == 'pm' else 0)}{clock[2]}"

    clocks = clocks.str.replace(r"^(\d+)([\d:.,]+) ?([ap]m)", on_24_hours, regex=True)
    return clocks.str.replace(r"(?<=\d),", ".", regex=True)
