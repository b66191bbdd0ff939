"""Arrays of any kind, turned into finite floats."""

import numbers

import numpy as np
from jaxtyping import Float

from jaxpoly._inputs import dates
from jaxpoly._inputs.checks import show, to_numpy
from jaxpoly._inputs.limits import LONG
from jaxpoly._inputs.types import Domain, Time, Values

_EXACT_INTEGERS = 2**53  # float64 holds every whole number up to here
_MOST_OFFSET = 2**30  # times their range; past that, larger integers keep too few digits of it


def _position(bad: np.ndarray) -> str:
    return "[" + ", ".join(map(str, np.argwhere(bad)[0])) + "]" if bad.ndim else ""


def _is_gap(value: object) -> bool:
    if isinstance(value, float | np.datetime64 | np.timedelta64):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def _from_objects(name: str, array: np.ndarray) -> np.ndarray:
    """Numbers or times from an object array, with None and pandas' NA as missing values."""
    present = {i: value for i, value in enumerate(array.flat) if not _is_gap(value)}
    times = [dates.from_object(value) for value in present.values()]
    if times and all(time is not None for time in times):
        values = dates.gather(name, times)
    else:
        for (i, value), time in zip(present.items(), times, strict=True):
            number = isinstance(value, numbers.Number | np.bool_) and time is None
            if not number or np.iscomplexobj(value):
                raise TypeError(f"{name} must hold real numbers, but entry {i} is {show(value)}")
        values = np.array(list(present.values()), float)
    result = np.full(array.size, None, values.dtype)
    result[list(present)] = values
    return result.reshape(array.shape)


def as_array(name: str, value: Values) -> np.ndarray:
    """Floats, dates or durations, with NaN or NaT for whatever is missing."""
    array = to_numpy(name, value)
    if isinstance(value, list | tuple) and array.ndim > 1 and any(map(np.ma.isMA, value)):
        value = np.ma.stack(value)
    if array.dtype.kind == "O" and array.size:
        array = _from_objects(name, array)
    kind = array.dtype.kind
    if kind == "c":
        raise TypeError(f"{name} must be real, got complex numbers")
    if kind not in "fiubMmO" and array.dtype.name != "bfloat16":
        raise TypeError(f"{name} must hold numbers, got {array.dtype}: {show(value)}")
    if kind in "iu" and array.size:
        low, high = int(array.min()), int(array.max())
        if max(high, -low) > max(_EXACT_INTEGERS, (high - low) * _MOST_OFFSET) and high > low:
            raise ValueError(
                f"{name} holds integers near {high}, too large for float64 to tell apart; "
                "subtract an offset first"
            )
    if kind not in "Mm" and (kind != "f" or array.itemsize > 8 or array.size <= LONG):
        array = array.astype(float)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        array = np.where(np.ma.getmaskarray(value), np.array(None, array.dtype), array)
    return array


def all_finite(array: np.ndarray) -> bool:
    if array.size <= LONG:
        return np.count_nonzero(np.isfinite(array)) == array.size
    return bool(np.isfinite(array.min()) and np.isfinite(array.max()))  # takes no memory


def require_finite(name: str, array: np.ndarray, gaps: bool = False, cure: str = "") -> None:
    if all_finite(array):
        return
    bad = np.isinf(array) if gaps else ~np.isfinite(array)
    if bad.any():
        first = array[bad][0]
        cause = f"NaN (missing or masked){cure}" if np.isnan(first) else f"{first}"
        raise ValueError(f"{name} must be finite, but {name}{_position(bad)} is {cause}")


def reals(name: str, value: Values, gaps: bool = False) -> np.ndarray:
    array = as_array(name, value)
    if dates.is_time(array):
        raise TypeError(f"{name} must hold numbers, got {dates.noun(array)}")
    if not array.size:
        raise ValueError(f"{name} is empty")
    require_finite(name, array, gaps)
    return array


def positions(name: str, value: Values, origin: Time | None) -> np.ndarray:
    """Values of x, as days from `origin` if there is one. Gaps are let through."""
    if isinstance(origin, np.datetime64) and to_numpy(name, value).dtype.kind == "U":
        value = np.asarray(value, "datetime64")
    array = as_array(name, value)
    fitted, given = dates.noun(origin), dates.noun(array)
    if fitted == given:
        return array if origin is None else dates.to_days(name, array, origin)
    if np.isnan(array).all():  # None and NaT do not say what kind of value is missing
        return np.full(array.shape, np.nan)
    raise TypeError(f"{name} must hold {fitted}, like the x that was fitted, but holds {given}")


def with_gaps(values: np.ndarray, points: Float[np.ndarray, "inputs *points"]) -> np.ndarray:
    """NaN wherever a point is missing, even in values that do not depend on x."""
    gaps = np.isnan(points)
    return np.where(gaps.any(axis=0), np.nan, values) if np.count_nonzero(gaps) else values


def column(name: str, value: Values, n: int | None = None) -> np.ndarray:
    array = reals(name, value, gaps=True)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 0 and name == "sigma" and n:
        array = np.full(n, array)
    if array.ndim != 1:
        raise ValueError(f"{name} must have shape (N,), got {array.shape}")
    if n is not None and len(array) != n:
        raise ValueError(f"x and {name} must have the same length, got {n} and {len(array)}")
    return array


def precisions(weights: Values, sigma: Values, n: int) -> Float[np.ndarray, " n"] | None:
    if weights is None and sigma is None:
        return None
    if weights is not None and sigma is not None:
        raise ValueError("give weights or sigma, not both")
    name, limit = ("weights", 1e200) if sigma is None else ("sigma", 1e100)
    values = column(name, weights if sigma is None else sigma, n).astype(float, copy=False)
    bad = (values > limit) | ((values < 1 / limit) & ((values != 0) | (sigma is not None)))
    if bad.any():
        zero = "0 or " if sigma is None else ""
        raise ValueError(
            f"{name} must be {zero}positive ({1 / limit:g} to {limit:g}), "
            f"but {name}{_position(bad)} is {values[bad][0]}"
        )
    return values if sigma is None else values**-2.0


def span(
    name: str, value: Domain, inputs: int = 1, origin: Time | None = None
) -> Float[np.ndarray, "2 inputs"]:
    if inputs > 1 and hasattr(value, "to_numpy") and np.ndim(value) == 2:
        raise TypeError(f"{name} must be plain pairs in the order of x's columns, with no labels")
    ends = positions(name, value, origin)
    if ends.shape not in ((2,), (inputs, 2)):
        raise ValueError(
            f"{name} must be (low, high), or one such pair per input; got {show(value)}"
        )
    ends = np.broadcast_to(ends, (inputs, 2)).T
    if not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise ValueError(f"{name} must be finite with low < high, got {show(value)}")
    return ends


def returned(name: str, values: Values, x: np.ndarray) -> np.ndarray:
    """What a user's function gave for the points `x`."""
    array = as_array(f"{name}(x)", values).astype(float, copy=False)
    if array.shape != x.shape:
        raise ValueError(f"{name} must return the shape it is given, {x.shape}; got {array.shape}")
    if not all_finite(array):
        bad = np.argmin(np.isfinite(array))
        value = "NaN" if np.isnan(array[bad]) else array[bad]
        raise ValueError(f"{name} must return finite values, but gave {value} at x = {x[bad]:.6g}")
    return array
