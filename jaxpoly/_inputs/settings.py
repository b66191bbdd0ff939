"""Numbers, choices and grids, and the limits on their size."""

import math
import reprlib
from collections.abc import Sized
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxpoly.core.bases import Basis, Polynomial

MAX_DEGREE = 500
MAX_TERMS = 2_000
MAX_CELLS = 1_000_000  # in one grid
MAX_FACTORS = 100_000_000  # values of λ × terms², the numbers in a grid's factorisations
MAX_COUNT = 10**9  # of data sets, steps and the like

show = reprlib.repr


def one_of(name: str, value: Any, choices: Any) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}; got {show(value)}"
        )
    return value


def _scalar(name: str, value: Any) -> Any:
    item = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(item, bool) or not isinstance(item, int | float):
        raise TypeError(f"{name} must be a number, got {show(value)}")
    return item


def whole(name: str, value: Any, least: int = 0, most: int = MAX_COUNT) -> int:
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


def seed(value: Any) -> int:
    return whole("seed", value, most=2**63 - 1)


def number(name: str, value: Any, positive: bool = False) -> float:
    """A finite number that is not negative."""
    value = _scalar(name, value)
    if not abs(value) < np.inf:
        raise ValueError(f"{name} must be finite, got {value}")
    if value < 0 or (positive and value == 0):
        raise ValueError(
            f"{name} must {'be positive' if positive else 'not be negative'}, got {value}"
        )
    return float(value)


def level(value: Any) -> float:
    if not number("level", value, positive=True) < 1:
        raise ValueError(f"level must lie between 0 and 1, like 0.95; got {value}")
    return float(value)


def axis(name: str, values: Any, check: Any, **limits: Any) -> np.ndarray:
    """One axis of a grid, in the order given, with `check` applied to every entry."""
    if (
        isinstance(values, Sized)
        and getattr(values, "shape", None) != ()
        and len(values) > MAX_CELLS
    ):
        raise ValueError(f"{name} has {len(values):,} entries; the limit is {MAX_CELLS:,}")
    items = np.asarray(values, dtype=object)
    if items.ndim > 1 or not items.size:
        raise ValueError(f"{name} must be a flat list that is not empty, got {show(values)}")
    array = np.array([check(name, item, **limits) for item in items.flat])
    if len(set(array.tolist())) < len(array):
        raise ValueError(f"{name} must not repeat a value, got {show(array.tolist())}")
    return array


def cells(*axes: Sized, terms: int) -> None:
    count = math.prod(len(values) for values in axes)
    if count > MAX_CELLS:
        raise ValueError(f"the grid has {count:,} cells; the limit is {MAX_CELLS:,}")
    if (stored := len(axes[-1]) * terms**2) > MAX_FACTORS:
        raise ValueError(
            f"the grid is too large: {len(axes[-1]):,} values of λ × ({terms} terms)² is "
            f"{stored:,}, and the limit is {MAX_FACTORS:,}"
        )


def basis(value: Any, inputs: int = 1) -> Basis:
    if not isinstance(value, Basis):
        value = Polynomial(one_of("basis", value, Polynomial.FAMILIES))
    if inputs > 1 and not isinstance(value, Polynomial):
        raise ValueError(f"basis {type(value).__name__} takes one input column, but x has {inputs}")
    return value


def degree(value: Any, kind: Basis, inputs: int, name: str = "degree") -> int:
    fixed = kind.fixed_degree
    value = whole(name, fixed if value is None else value, most=MAX_DEGREE)
    if fixed not in (None, value):
        raise ValueError(
            f"{name} must be left out or be {fixed}, the number of centres; got {value}"
        )
    if (terms := kind.size(value, inputs)) > MAX_TERMS:
        count = f"{terms:,}" if terms < 10**15 else "over 10¹⁵"
        raise ValueError(
            f"{name} {value} in {inputs} inputs has {count} terms; the limit is {MAX_TERMS:,}"
        )
    return value


def degrees(values: Any, kind: Basis, inputs: int, highest: int) -> Int[np.ndarray, " degrees"]:
    """The degree axis; 0 … `highest` by default."""
    if values is None:
        values = kind.fixed_degree or range(highest + 1)
    return axis("degrees", values, lambda name, value: degree(value, kind, inputs, name))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {show(value)}")
    return bool(value)


def free_intercept(penalize_intercept: Any) -> int:
    """How many leading terms λ leaves alone: 1 or 0."""
    return int(not flag("penalize_intercept", penalize_intercept))
