"""The settings of a fit: its basis, its degrees and its intercept."""

from typing import Any

import numpy as np
from jaxtyping import Int

from jaxpoly._inputs.checks import axis, flag, one_of, whole
from jaxpoly._inputs.limits import MAX_DEGREE, MAX_TERMS
from jaxpoly.core.bases import Basis, Polynomial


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


def free_intercept(penalize_intercept: Any) -> int:
    """How many leading terms λ leaves alone: 1 or 0."""
    return int(not flag("penalize_intercept", penalize_intercept))
