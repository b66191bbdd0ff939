"""Win back the digits that coefficients lose on their way to raw powers of x."""

from collections.abc import Callable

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
    residual = _exact_residual(coef, x[0].astype(float), y)
    # The step errs in proportion to this residual, as the fit did in proportion to y. Far from
    # 0, merely rounding the coefficients makes it the larger, and the step would do harm.
    if not np.abs(residual).max() <= np.abs(y).max():
        return coef
    weighted = residual if weights is None else weights * residual
    better = coef + root @ (terms(x) @ weighted) @ root_in_powers
    return better if np.isfinite(better).all() else coef


def _exact_residual(coef: np.ndarray, x: np.ndarray, y: np.ndarray) -> Float[np.ndarray, " n"]:
    """y − Σ coefₖ xᵏ by Horner's rule, carrying every rounding error along (compensated Horner)."""
    x_high, x_low = _halves(x)
    value, error = np.full_like(x, coef[-1]), np.zeros_like(x)
    for constant in coef[-2::-1]:
        high, low = _halves(value)
        product = value * x
        product_error = high * x_high - product + high * x_low + low * x_high + low * x_low
        value = product + constant
        absorbed = value - product
        sum_error = (product - (value - absorbed)) + (constant - absorbed)
        error = error * x + (product_error + sum_error)
    return y - value - error


def _halves(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split into two 26-bit parts, whose products are exact."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high
