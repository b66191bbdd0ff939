"""Dates and durations as days from an origin, and back. A period counts as its first instant."""

import datetime

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._inputs.types import Time, Values

DAY = np.timedelta64(1, "D")
_NANOSECOND = np.timedelta64(1, "ns")
_MOST_TICKS = 9.2e18  # that an int64 holds


def is_time(array: np.ndarray) -> bool:
    return array.dtype.kind in "Mm"


def noun(value: np.ndarray | Time | None) -> str:
    """What an array holds, or what is counted from an origin."""
    kind = "f" if value is None else value.dtype.kind
    return {"M": "dates", "m": "durations"}.get(kind, "numbers")


def from_object(value: Values) -> Time | None:
    """NumPy's form of a date (in UTC), duration or period; None for anything else."""
    value = getattr(value, "start_time", value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value
    if not isinstance(value, datetime.date | datetime.timedelta):
        return None
    if hasattr(value, "to_numpy"):  # pandas, whose nanoseconds Python's own types would lose
        return value.to_numpy()
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value)


def _in_microseconds_if_exact(time: Time) -> Time:
    micro = time.astype(f"{time.dtype.kind}8[us]")
    return micro if micro.astype(time.dtype) == time else time


def gather(name: str, times: list) -> np.ndarray:
    """Single times of any units, in one array."""
    if len({time.dtype.kind for time in times}) > 1:
        raise TypeError(f"{name} mixes dates with durations")
    if len({time.dtype for time in times}) == 1:
        return np.array(times)
    times = [_in_microseconds_if_exact(time) for time in times]
    array = np.array(times)
    if any(kept.astype(time.dtype) != time for kept, time in zip(array, times, strict=True)):
        raise ValueError(f"{name} has nanoseconds beside times too distant to hold them; round it")
    return array


def origin_of(array: np.ndarray) -> Time | None:
    """Dates count from the earliest one, and durations from zero."""
    if array.dtype.kind == "m":
        return np.timedelta64(0, "us")
    if array.dtype.kind != "M":
        return None
    earliest = np.fmin.reduce(array, axis=None)
    return np.datetime64(0, "us") if np.isnat(earliest) else _in_microseconds_if_exact(earliest)


def _split(name: str, times: np.ndarray) -> tuple[Int[np.ndarray, "..."], Int[np.ndarray, "..."]]:
    """Whole days, and the nanoseconds left over. Unlike a count of ticks, neither can overflow."""
    unit, _ = np.datetime_data(times.dtype)
    if (times.dtype.kind == "M" and unit in ("Y", "M", "generic")) or unit == "W":
        unit = "D"
    if unit not in ("D", "h", "m", "s", "ms", "us", "ns"):
        raise ValueError(
            f"{name} must count in a unit from weeks to nanoseconds, got {times.dtype}"
        )
    tick = np.array(1, f"m8[{unit}]")
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    days, rest = np.divmod(ticks, DAY // tick)
    return days, rest * (tick // _NANOSECOND)


def to_days(name: str, times: np.ndarray, origin: Time) -> Float[np.ndarray, "..."]:
    """Days from `origin`, with NaN for NaT."""
    days, nanoseconds = _split(name, times)
    first_day, first_nanoseconds = _split(name, np.asarray(origin))
    per_day = DAY / _NANOSECOND
    elapsed = (days - first_day) * per_day + (nanoseconds - first_nanoseconds)
    return np.where(np.isnat(times), np.nan, elapsed / per_day)


def from_days(days: Values, origin: Time, width: float) -> Values:
    """Times to the microsecond, or to the nanosecond where the data's `width` is under a minute.

    NaT stands for NaN, for infinity, and for a time that NumPy cannot hold.
    """
    first_day, first_nanoseconds = map(int, _split("origin", np.asarray(origin)))
    per_day = int(DAY // _NANOSECOND)
    start = first_day * per_day + first_nanoseconds
    fine = width * DAY.astype("m8[m]").astype(int) < 1 and abs(start) < _MOST_TICKS
    unit, per_tick = ("ns", 1) if fine else ("us", 1000)
    start, rest = divmod(start, per_tick)
    ticks = np.round(np.multiply(days, per_day / per_tick) + rest / per_tick)
    held = (np.abs(ticks) < _MOST_TICKS) & (np.abs(ticks + start) < _MOST_TICKS)
    times = np.asarray(np.where(held, ticks, 0).astype(np.int64) + start)
    times = times.astype(f"{origin.dtype.kind}8[{unit}]")
    return np.where(held, times, np.array(None, times.dtype))[()]
