"""How uncertain a fit is, and how much each point sways it."""

import math

import numpy as np
from jaxtyping import Float, Int
from scipy.special import stdtrit

from jaxpoly import _inputs
from jaxpoly._model.curve import Points, Values
from jaxpoly._model.fitted import Fitted

_INFLUENTIAL = 0.5  # Cook's distance


def standard_errors(fit: Fitted, root: Float[np.ndarray, "rows terms"]) -> Values:
    return fit.statistics.noise * np.hypot.reduce(root, axis=0, initial=0)


def r_squared(fit: Fitted) -> float:
    """NaN if y varies by no more than its rounding."""
    residual, total = fit.statistics.residual, fit.statistics.total
    rounding = 0.0
    if fit.space.basis.constant and fit.root[0, 0]:
        rounding = 1e-14 * math.hypot(*fit.curve.coef) / np.abs(fit.root[0, 0])
    return math.nan if total <= rounding or not total else 1 - (residual / total) ** 2


def leverage(fit: Fitted, points: Points, strict: bool = True) -> Values:
    """Variance of the fit, in units of noise²."""
    return fit.curve.over(points, lambda terms: ((fit.root @ terms) ** 2).sum(axis=0), strict)


def freedom(fit: Fitted) -> float:
    """Of the noise level. Below 1, Student's t has quantiles like 1e57, which say nothing."""
    if fit.statistics.noise_known:
        return math.inf
    spare = fit.statistics.n - fit.statistics.dof
    return spare if spare > 1 - 1e-6 else math.nan


def why_no_band(fit: Fitted) -> str | None:
    if np.isnan(fit.root).any():
        return "the data do not determine every coefficient"
    if np.isnan(freedom(fit)):
        spare = max(fit.statistics.n - fit.statistics.dof, 0)
        return f"{spare:.2g} degrees of freedom cannot tell the noise level"
    return None


def half_width(
    fit: Fitted, points: Points, level: float, own: Values | float, strict: bool = True
) -> Values:
    """Of the band for the curve plus noise of variance `own` × noise²."""
    quantile = -stdtrit(freedom(fit), (1 - level) / 2)
    return quantile * fit.statistics.noise * np.sqrt(leverage(fit, points, strict) + own)


def new_variance(
    fit: Fitted, weights: _inputs.Values, sigma: _inputs.Values, at: _inputs.Points
) -> Values:
    """Of new points, in units of noise²."""
    name, given = ("weights", weights) if sigma is None else ("sigma", sigma)
    if given is None:
        if used := fit.statistics.weighting:
            raise ValueError(
                f"this fit used {used}, so a new point's error depends on its own: pass "
                f'{used}=, or ask for kind="confidence"'
            )
        return np.ones(math.prod(at.shape))
    given = _inputs.reals(name, _inputs.aligned(name, given, "the points", at.axes), gaps=True)
    if np.ndim(given) and np.shape(given) != at.shape:
        raise ValueError(f"{name} must have shape {at.shape}, got {np.shape(given)}")
    each = np.broadcast_to(given, at.shape).ravel()
    weights, sigma = (each, None) if sigma is None else (weights, each)
    precision = np.asarray(_inputs.precisions(weights, sigma, len(each)))
    with np.errstate(divide="ignore"):
        return 1 / precision / (1 if sigma is None else np.square(fit.statistics.noise))


def residuals(fit: Fitted) -> Values:
    sample = fit.data()
    return sample.y - fit.curve.at(sample.x)


def cooks_distance(fit: Fitted) -> Values:
    sample, statistics = fit.data(), fit.statistics
    weights = 1.0 if sample.weights is None else sample.weights
    h = weights * leverage(fit, sample.x)
    # Residuals that are only rounding say nothing about influence.
    noise = max(statistics.noise, 1e-12 * statistics.total)
    with np.errstate(all="ignore"):
        studentized = weights * (residuals(fit) / noise) ** 2 / (1 - h)
        cook = studentized * h / (1 - h) / statistics.dof
    return np.where((h > 1 - 1e-9) & (statistics.n > statistics.dof + 0.5), np.inf, cook)


def most_influential(fit: Fitted) -> Int[np.ndarray, " rows"]:
    """Positions among the rows used, worst first."""
    distances = cooks_distance(fit)
    (rows,) = np.nonzero(distances > _INFLUENTIAL)
    return rows[np.argsort(-distances[rows], kind="stable")]
