"""Single numbers, choices, seeds and the axes of grids."""

import reprlib
from collections.abc import Callable, Collection, Sized

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxpoly._inputs.limits import MAX_CELLS, MAX_COUNT, MAX_SEED
from jaxpoly._inputs.types import Grid, Number, Seed, Values

show = reprlib.repr


def to_numpy(name: str, value: Values, dtype: DTypeLike | None = None) -> np.ndarray:
    try:
        return np.asarray(value, dtype)
    except jax.errors.TracerArrayConversionError:
        raise _traced(name) from None
    except ValueError:
        raise ValueError(f"{name} must have rows of equal length, got {show(value)}") from None


def _traced(name: str) -> TypeError:
    return TypeError(
        f"{name} is being traced by JAX, but this call needs its values. Under jit, grad or vmap, "
        "use the pure core: jaxpoly.design_matrix, solve, solve_grid, loss, leave_one_out, "
        "log_evidence and descend"
    )


def one_of(name: str, value: object, choices: Collection[object]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}; got {show(value)}"
        )
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {show(value)}")
    return bool(value)


def _scalar(name: str, value: Values) -> float:
    if isinstance(value, jax.core.Tracer):
        raise _traced(name)
    item = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(item, bool) or not isinstance(item, int | float):
        raise TypeError(f"{name} must be a number, got {show(value)}")
    return item


def whole(name: str, value: Number | None, least: int = 0, most: int = MAX_COUNT) -> int:
    value = _scalar(name, value)
    if value % 1 != 0:
        raise ValueError(f"{name} must be a whole number, got {value}")
    if value < least:
        raise ValueError(
            f"{name} must {f'be at least {least}' if least else 'not be negative'}, got {value}"
        )
    if value > most:
        raise ValueError(f"{name} must be at most {most:,} (the limit), got {value}")
    return int(value)


def seed(value: Seed) -> int:
    """A whole number, or the one that a JAX key holds: `jax.random.key(7)` is the seed 7."""
    if isinstance(value, jax.core.Tracer):
        raise _traced("seed")
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        if value.shape:
            raise ValueError(f"seed must be a single key, got keys of shape {value.shape}")
        value = jax.random.key_data(value)
    if getattr(value, "dtype", None) == np.uint32 and np.shape(value) in ((2,), (4,)):
        return int.from_bytes(np.asarray(value, ">u4").tobytes(), "big") % MAX_SEED
    return whole("seed", value, most=MAX_SEED)


def number(name: str, value: Number | str, positive: bool = False) -> float:
    """A finite number that is not negative."""
    value = _scalar(name, value)
    if not abs(value) < np.inf:
        raise ValueError(f"{name} must be finite, got {value}")
    if value < 0 or (positive and value == 0):
        raise ValueError(
            f"{name} must {'be positive' if positive else 'not be negative'}, got {value}"
        )
    return float(value)


def level(value: Number) -> float:
    if not number("level", value, positive=True) < 1:
        raise ValueError(f"level must lie between 0 and 1, like 0.95; got {value}")
    return float(value)


def axis(name: str, values: Grid, check: Callable, **limits: object) -> np.ndarray:
    """One axis of a grid, in the order given, with `check` applied to every entry."""
    if (
        isinstance(values, Sized)
        and getattr(values, "shape", None) != ()
        and len(values) > MAX_CELLS
    ):
        raise ValueError(f"{name} has {len(values):,} entries; the limit is {MAX_CELLS:,}")
    items = to_numpy(name, values, object)
    if items.ndim > 1 or not items.size:
        raise ValueError(f"{name} must be a flat list that is not empty, got {show(values)}")
    array = np.array([check(name, item, **limits) for item in items.flat])
    if len(set(array.tolist())) < len(array):
        raise ValueError(f"{name} must not repeat a value, got {show(array.tolist())}")
    return array
