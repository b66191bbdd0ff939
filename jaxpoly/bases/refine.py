"""Win back the digits that coefficients lose on their way to raw powers of x."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

_MOST_POINTS = 20_000  # beyond this the step would cost far more than the fit


def refine(
    coef: Float[np.ndarray, " terms"],
    terms: Callable[[np.ndarray], np.ndarray],
    x: Float[np.ndarray, "1 n"],
    y: Float[np.ndarray, " n"],
    weights: Float[np.ndarray, " n"] | None,
    root: Float[np.ndarray, "terms terms"],
    root_in_powers: Float[np.ndarray, "terms terms"],
) -> Float[np.ndarray, " terms"]:
    """One step of iterative refinement at λ = 0: fit the residual, and add that fit."""
    if len(y) > _MOST_POINTS:
        return coef
    points = x[0].astype(float)
    residual = _residual(coef, points, y)
    # The step errs in proportion to this residual, as the fit did in proportion to y. Far from
    # 0, merely rounding the coefficients makes it the larger, and the step would do harm.
    if not np.abs(residual.value).max() <= 2 * np.abs(y).max():
        return coef
    weighted = residual if weights is None else residual.times(weights)

    # The residual's products with the terms nearly cancel. Those with raw powers can be had
    # exactly, but only the working terms are well conditioned. Take whichever errs less.
    working, moments = terms(x), _moments(weighted, points, len(coef))
    working_error = np.abs(root) @ (np.abs(working) @ np.abs(weighted.value))
    if (np.abs(root_in_powers) @ np.abs(moments)).max() < working_error.max():
        step = root_in_powers @ moments
    else:
        step = root @ (working @ weighted.value)
    better = coef + step @ root_in_powers
    return better if np.isfinite(better).all() else coef


class _Compensated(NamedTuple):
    """Numbers that carry their rounding errors along, and so have twice the digits."""

    value: Float[np.ndarray, " n"]
    error: Float[np.ndarray, " n"]

    def times(self, factor: np.ndarray) -> "_Compensated":
        (high, low), (other_high, other_low) = _halves(self.value), _halves(factor)
        product = self.value * factor
        lost = high * other_high - product + high * other_low + low * other_high + low * other_low
        return _Compensated(product, self.error * factor + lost)

    def plus(self, term: np.ndarray) -> "_Compensated":
        total = self.value + term
        absorbed = total - self.value
        lost = (self.value - (total - absorbed)) + (term - absorbed)
        return _Compensated(total, self.error + lost)


def _residual(coef: np.ndarray, x: np.ndarray, y: np.ndarray) -> _Compensated:
    """y − Σ coefₖ xᵏ, by Horner's rule."""
    zeros = np.zeros_like(x)
    negated = _Compensated(zeros - coef[-1], zeros)
    for constant in coef[-2::-1]:
        negated = negated.times(x).plus(-constant)
    value, error = negated.plus(y)
    return _Compensated(value, zeros).plus(error)


def _moments(residual: _Compensated, x: np.ndarray, count: int) -> Float[np.ndarray, " count"]:
    """Σ residual xᵏ, for each k."""
    moments = np.full(count, np.inf)
    for k in range(count):
        if not np.isfinite(np.abs(residual).sum()):  # which fsum would raise for
            break
        moments[k] = math.fsum([*residual.value.tolist(), residual.error.sum()])
        residual = residual.times(x)
    return moments


def _halves(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split into two 26-bit parts, whose products are exact."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high
