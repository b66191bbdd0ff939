"""Logarithmic axes, and weights that follow from x or y."""

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._inputs.checks import one_of

# For each rule, the axis that it reads and the power of it that the noise's variance follows.
WEIGHT_RULES = {"1/x": ("x", 1), "1/x**2": ("x", 2), "1/y": ("y", 1), "1/y**2": ("y", 2)}
LOGS = ("x", "y", "xy")
_EXTREME = 1e200  # of a weight, or its inverse

Rows = Int[np.ndarray, " n"] | None  # positions in the input, if any were left out


class RowError(ValueError):
    """A fault in one row. The command line adds where that lies in the file."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def log_axes(log: str | None) -> str:
    return "" if log is None else one_of("log", log, LOGS)


def _refuse(need: str, name: str, values: np.ndarray, bad: np.ndarray, rows: Rows) -> RowError:
    """Rows lie along the last axis."""
    first = np.argwhere(bad.T)[0]
    row = int(first[0] if rows is None else rows[first[0]])
    return RowError(f"{need}, but {name}[{row}] is {values.T[*first]:.6g}", row)


def logarithm(name: str, values: Float[np.ndarray, "... n"], rows: Rows = None) -> np.ndarray:
    """ln, with gaps let through."""
    if (bad := values <= 0).any():
        raise _refuse(f"a log axis needs positive {name}", name, values, bad, rows)
    return np.log(values, dtype=float)


def rule_weights(
    rule: str, x: Float[np.ndarray, " n"], y: Float[np.ndarray, " n"], rows: Rows
) -> Float[np.ndarray, " n"]:
    name, power = WEIGHT_RULES[rule]
    values = x if name == "x" else y
    with np.errstate(all="ignore"):
        weights = 1 / values.astype(float) ** power
    if (bad := ~((weights > 1 / _EXTREME) & (weights < _EXTREME))).any():
        raise _refuse(f"weights of {rule} must be finite and positive", name, values, bad, rows)
    return weights
