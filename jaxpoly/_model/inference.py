"""How uncertain a fit is, and how much each point sways it."""

import math

import numpy as np
from jaxtyping import Float, Int
from scipy.special import stdtr, stdtrit

from jaxpoly import _inputs
from jaxpoly._engine import robust
from jaxpoly._model.curve import Points, Values
from jaxpoly._model.fitted import Fitted, noise_estimate

_INFLUENTIAL = 0.5  # Cook's distance


def standard_errors(fit: Fitted, root: Float[np.ndarray, "rows terms"]) -> Values:
    return fit.statistics.noise * np.hypot.reduce(root, axis=0, initial=0)


@np.errstate(invalid="ignore")  # raw coefficients may have overflowed
def p_values(fit: Fitted, coef: Values, stderr: Values) -> Values:
    """Two-sided, for each coefficient being 0; NaN for one that has no error."""
    return 2 * stdtr(freedom(fit), -np.abs(coef) / np.where(stderr > 0, stderr, np.nan))


def quantile(fit: Fitted, level: float) -> float:
    return -stdtrit(freedom(fit), (1 - level) / 2)


def baseline(fit: Fitted) -> float | None:
    """The level that R² is measured about, if that is not the mean of y."""
    if not fit.space.basis.constant:
        return 0.0
    if fit.method.through is None:
        return None
    heights = fit.method.pins(fit.curve.log).y
    return None if np.ptp(heights) else float(heights[0])


def residual_se(fit: Fitted) -> float:
    statistics = fit.statistics
    if fit.method.robust:
        return statistics.noise
    return noise_estimate(statistics.residual, statistics.n - statistics.dof)


def _classical_root(fit: Fitted) -> Float[np.ndarray, "terms terms"]:
    return fit.root if fit.hat_root is None else fit.hat_root


def r_squared(fit: Fitted) -> float:
    """NaN if y varies by no more than its rounding."""
    residual, total = fit.statistics.residual, fit.statistics.total
    rounding = 0.0
    root = _classical_root(fit)
    if fit.space.basis.constant and fit.method.through is None and root[0, 0]:
        rounding = 1e-14 * math.hypot(*fit.curve.coef) / np.abs(root[:, 0]).max()
    return math.nan if total <= rounding or not total else 1 - residual / total * (residual / total)


def leverage(fit: Fitted, points: Points, strict: bool = True) -> Values:
    """Variance of the fit, in units of noise²."""
    return fit.curve.over(points, lambda terms: ((fit.root @ terms) ** 2).sum(axis=0), strict)


def hat_diagonal(fit: Fitted, sample: _inputs.Sample) -> Values:
    """The weight of each row's y in its own fitted value."""
    root = _classical_root(fit)
    h = fit.curve.over(sample.x, lambda terms: ((root @ terms) ** 2).sum(axis=0))
    return h if sample.weights is None else sample.weights * h


def freedom(fit: Fitted) -> float:
    """Of the noise level. Below 1, Student's t has quantiles like 1e57, which say nothing."""
    if fit.statistics.noise_known:
        return math.inf
    spare = fit.statistics.freedom or fit.statistics.n - fit.statistics.dof
    return spare if spare > 1 - 1e-6 else math.nan


def why_no_band(fit: Fitted) -> str | None:
    if np.isnan(fit.root).any():
        return "the data do not determine every coefficient"
    if np.isnan(freedom(fit)):
        spare = max(fit.statistics.n - fit.statistics.dof, 0)
        return f"{spare:.2g} degrees of freedom cannot tell the noise level"
    return None


def half_width(
    fit: Fitted, points: Points, level: float, own: Values | float | None, strict: bool = True
) -> Values:
    """Of the band for the curve plus the noise of new points, on the fitted axis.

    `own` is their variance over noise²: 0 for the curve alone, or None to go by the fit's weights.
    """
    own = _by_rule(fit, points) if own is None else own
    if fit.profile is not None:
        own = own * np.interp(points[0], *fit.profile)
    variance = leverage(fit, points, strict) + own
    return quantile(fit, level) * fit.statistics.noise * np.sqrt(variance)


def knows_new_points(fit: Fitted) -> bool:
    """Whether a new point's noise follows from the model alone."""
    return fit.statistics.weighting not in ("weights", "sigma")


def _by_rule(fit: Fitted, points: Points) -> Values | float:
    if fit.statistics.weighting is None:
        return 1.0
    axis, power = _inputs.WEIGHT_RULES[fit.statistics.weighting]
    if axis == "y":
        return np.abs(fit.curve.as_y(fit.curve.at(points, strict=False))) ** power
    return np.abs(fit.as_x(points[0]) if "x" in fit.curve.log else points[0]) ** power


def new_variance(
    fit: Fitted, weights: _inputs.Values, sigma: _inputs.Values, at: _inputs.Points, y: Values
) -> Values | None:
    """`own`, from what a user says of new points whose readings are about y."""
    name, given = ("weights", weights) if sigma is None else ("sigma", sigma)
    used = fit.statistics.weighting
    if given is None:
        if knows_new_points(fit):
            return None
        raise ValueError(
            f"this fit used {used}, so a new point's error depends on its own: pass "
            f'{used}=, or ask for kind="confidence"'
        )
    given = _inputs.reals(name, _inputs.aligned(name, given, "the points", at.axes), gaps=True)
    if np.ndim(given) and np.shape(given) != at.shape:
        raise ValueError(f"{name} must have shape {at.shape}, got {np.shape(given)}")
    each = np.broadcast_to(given, at.shape).ravel()
    weights, sigma = (each, None) if sigma is None else (weights, each)
    precision = np.asarray(_inputs.precisions(weights, sigma, len(each)))
    if sigma is not None and "y" in fit.curve.log:
        precision = precision * y**2
    if sigma is not None and used != "sigma":
        precision = precision * np.square(fit.statistics.noise)
    with np.errstate(divide="ignore"):
        return 1 / precision


def residuals(fit: Fitted) -> Values:
    sample = fit.data()
    return sample.y - fit.curve.at(sample.x)


def weighted_residuals(fit: Fitted) -> Values:
    weights = fit.data().weights
    return residuals(fit) if weights is None else residuals(fit) * np.sqrt(weights)


def cooks_distance(fit: Fitted) -> Values:
    statistics, h, misses = fit.statistics, hat_diagonal(fit, fit.data()), weighted_residuals(fit)
    if fit.method.robust:  # a point sways the fit only as far as its weight lets it
        says = robust.weights_of(fit.method.robust, misses / statistics.scale)
        h, misses = says * h, np.sqrt(says) * misses
    # Residuals that are only rounding say nothing about influence.
    noise = max(statistics.noise, 1e-12 * statistics.total)
    with np.errstate(all="ignore"):
        cook = (misses / noise) ** 2 * h / (1 - h) ** 2 / statistics.dof
    return np.where((h > 1 - 1e-9) & (statistics.n > statistics.dof + 0.5), np.inf, cook)


def most_influential(fit: Fitted) -> Int[np.ndarray, " rows"]:
    """Positions among the rows used, worst first."""
    distances = cooks_distance(fit)
    (rows,) = np.nonzero(distances > _INFLUENTIAL)
    return rows[np.argsort(-distances[rows], kind="stable")]
