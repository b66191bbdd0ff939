"""Arrays of any kind, turned into finite floats."""

import datetime
import numbers
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxpoly._inputs.settings import show

LONG = 2**17  # points; longer inputs are neither copied nor converted whole
DAY = np.timedelta64(1, "D")


def _position(bad: np.ndarray) -> str:
    return "[" + ", ".join(map(str, np.argwhere(bad)[0])) + "]" if bad.ndim else ""


def _from_objects(name: str, array: np.ndarray) -> np.ndarray:
    """Numbers or dates from an object array, with None and pandas' NA as missing values."""
    gaps = np.array([v is None or type(v).__name__ in ("NAType", "NaTType") for v in array.flat])
    values = array.ravel()[~gaps]
    dates = len(values) > 0 and all(isinstance(v, datetime.date | np.datetime64) for v in values)
    result = np.full(array.size, None, "datetime64[us]" if dates else float)
    for i, value in zip(np.flatnonzero(~gaps), values, strict=True):
        if dates and getattr(value, "tzinfo", None):
            value = value.astimezone(datetime.UTC).replace(tzinfo=None)
        elif not dates and (
            not isinstance(value, numbers.Number | np.bool_) or np.iscomplexobj(value)  # type: ignore[arg-type]
        ):
            raise TypeError(f"{name} must hold real numbers, but entry {i} is {show(value)}")
        result[i] = value
    return result.reshape(array.shape)


def as_array(name: str, value: Any) -> np.ndarray:
    """Floats or dates, with NaN or NaT for whatever is missing."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must have rows of equal length, got {show(value)}") from None
    if array.dtype.kind == "O" and array.size:
        array = _from_objects(name, array)
    kind = array.dtype.kind
    if kind == "c":
        raise TypeError(f"{name} must be real, got complex numbers")
    if kind not in "fiubMO" and array.dtype.name != "bfloat16":
        raise TypeError(f"{name} must hold numbers, got {array.dtype}: {show(value)}")
    if kind in "iu" and array.size:
        low, high = int(array.min()), int(array.max())
        if max(high, -low) > max(2**53, (high - low) << 30) and high > low:
            raise ValueError(
                f"{name} holds integers near {high}, too large for float64 to tell apart; "
                "subtract an offset first"
            )
    if kind != "M" and (kind != "f" or array.itemsize > 8 or array.size <= LONG):
        array = array.astype(float)
    if type(value).__name__ == "MaskedArray":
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


def reals(name: str, value: Any, gaps: bool = False) -> np.ndarray:
    array = as_array(name, value)
    if array.dtype.kind == "M":
        raise TypeError(f"{name} must hold numbers, got dates")
    if not array.size:
        raise ValueError(f"{name} is empty")
    require_finite(name, array, gaps)
    return array


def positions(name: str, value: Any, origin: np.datetime64 | None) -> np.ndarray:
    """Values of x, as days from `origin` if there is one. Gaps are let through."""
    if origin is not None and np.asarray(value).dtype.kind == "U":
        value = np.asarray(value, "datetime64[us]")
    array = as_array(name, value)
    if (array.dtype.kind == "M") != (origin is not None):
        fitted, given = ("numbers", "dates") if origin is None else ("dates", "numbers")
        raise TypeError(f"{name} must hold {fitted}, like the x that was fitted, but holds {given}")
    return array if origin is None else np.asarray((array - origin) / DAY)


def by_name(x: Any, names: tuple[str, ...]) -> Any:
    """A data frame's columns in the fitted order, if it has them all."""
    if isinstance(x, np.ndarray):
        return x
    columns = {str(column): column for column in getattr(x, "columns", ())}
    return x[[columns[name] for name in names]] if columns.keys() >= set(names) else x


def column(name: str, value: Any, n: int | None = None) -> np.ndarray:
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


def precisions(weights: Any, sigma: Any, n: int) -> Float[np.ndarray, " n"] | None:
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
    name: str, value: Any, inputs: int = 1, origin: np.datetime64 | None = None
) -> Float[np.ndarray, "2 inputs"]:
    ends = positions(name, value, origin)
    if ends.shape not in ((2,), (inputs, 2)):
        raise ValueError(
            f"{name} must be (low, high), or one such pair per input; got {show(value)}"
        )
    ends = np.broadcast_to(ends, (inputs, 2)).T
    if not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise ValueError(f"{name} must be finite with low < high, got {show(value)}")
    return ends


def returned(name: str, values: Any, x: np.ndarray) -> np.ndarray:
    """What a user's function gave for the points `x`."""
    array = as_array(f"{name}(x)", values).astype(float, copy=False)
    if array.shape != x.shape:
        raise ValueError(f"{name} must return the shape it is given, {x.shape}; got {array.shape}")
    if not all_finite(array):
        bad = np.argmin(np.isfinite(array))
        value = "NaN" if np.isnan(array[bad]) else array[bad]
        raise ValueError(f"{name} must return finite values, but gave {value} at x = {x[bad]:.6g}")
    return array
