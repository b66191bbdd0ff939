"""What the residuals say about the assumptions behind a fit's errors. Each test gives a p-value."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtrit

from jaxpoly._engine import robust
from jaxpoly._inputs import Sample
from jaxpoly._model import inference
from jaxpoly._model.curve import Values
from jaxpoly._model.fitted import Fitted

FAILED = 0.01  # a check with a smaller p-value has failed
_FALSE_ALARM = 1e-3  # the chance that an ordinary fit to normal noise names any outlier
_FALSE_ALARM_IF_ROBUST = 0.01
_MEDIAN_EFFICIENCY = 0.37  # of the median |residual| as an estimate of the noise
_FEWEST = 8  # residual degrees of freedom, for a test to mean anything
_MOST_TIES = 0.1  # as a share of the points: replicates have no order along x
_DENSE = 10**6  # points × terms, past which neighbours have all but the same terms
_SLIGHT = 1e-3  # a mean leverage too small to matter in a test

Rows = Int[np.ndarray, " rows"]


class Scatter(NamedTuple):
    """The rows that have a say in a fit: along x for one input, and otherwise as they came."""

    sample: Sample
    residuals: Values  # √w e, in units of the noise; a robust fit's are its bounded stand-ins
    dof: float
    smooth_dof: float  # Σ Hᵢ,ᵢ₊₁: as much of the dof as goes to what neighbours share

    @property
    def n(self) -> int:
        return len(self.residuals)


def along_x(sample: Sample) -> Rows | slice:
    x = sample.x[0]
    if len(sample.x) > 1 or (x[1:] >= x[:-1]).all():
        return slice(None)
    order = np.argsort(x)  # a stable sort is slower, and only ties need one
    return order if np.diff(x[order]).all() else np.argsort(x, kind="stable")


def scatter(fit: Fitted) -> Scatter:
    sample, statistics = fit.data(), fit.statistics
    residuals = inference.weighted_residuals(fit)
    if fit.method.robust:
        z = residuals / statistics.scale
        kept = robust.weights_of(fit.method.robust, z) > 0
        sample = sample.take(kept)
        residuals = statistics.scale * robust.pulls(fit.method.robust, z[kept], statistics.dof)
    order = along_x(sample)
    sample, residuals = sample.take(order), residuals[order] / (statistics.noise or 1)
    return Scatter(sample, residuals, statistics.dof, _smooth_dof(fit, sample))


def _smooth_dof(fit: Fitted, sample: Sample) -> float:
    if len(sample.y) * fit.space.size > _DENSE:
        return fit.statistics.dof if fit.space.inputs == 1 else 1
    q = fit.root @ fit.curve.terms(sample.x)
    q = q if sample.weights is None else q * np.sqrt(sample.weights)
    return float(np.vdot(q[:, 1:], q[:, :-1]))


def can_be_checked(fit: Fitted) -> bool:
    """Residuals that are few, or only rounding, say nothing."""
    statistics = fit.statistics
    return statistics.n - statistics.dof >= _FEWEST and not is_exact(fit)


def is_exact(fit: Fitted) -> bool:
    """Whether the residuals are no larger than rounding could leave them."""
    sample, statistics = fit.sample, fit.statistics
    assert sample is not None
    level = (
        abs(fit.curve.coef[0]) * math.sqrt(sample.total_weight) if fit.space.basis.constant else 0
    )
    return not statistics.residual > max(1e-10 * statistics.total, 1e-13 * level)


def lag_one(residuals: Values) -> float:
    return float(residuals[1:] @ residuals[:-1] / (residuals @ residuals or 1))


def independence(spread: Scatter) -> float:
    """Against neighbours that err alike. Fitting lowers their correlation by smooth_dof / n."""
    x, n = spread.sample.x, spread.n
    if len(x) == 1 and np.count_nonzero(np.diff(x[0]) == 0) > _MOST_TIES * n:
        return math.nan
    return float(ndtr(-(lag_one(spread.residuals) + spread.smooth_dof / n) * math.sqrt(n)))


def equal_variance(fit: Fitted, spread: Scatter) -> float:
    """Koenker's test, for squared residuals that follow a parabola in the rank of x or the fit."""
    sample, squares = spread.sample, spread.residuals**2
    if spread.dof > _SLIGHT * spread.n:
        squares = squares / np.maximum(1 - inference.hat_diagonal(fit, sample), _SLIGHT)
    key = sample.x[0]
    if len(sample.x) > 1:
        key = fit.curve.at(sample.x)
        key, squares = np.sort(key), squares[np.argsort(key)]
    # Ties share a rank.
    edges = np.concatenate([[0], np.flatnonzero(np.diff(key)) + 1, [spread.n]])
    ranks = np.repeat((edges[:-1] + edges[1:]) / spread.n - 1, np.diff(edges))
    trends = np.array([ranks, ranks**2 - (ranks**2).mean()])[: len(edges) - 2]
    squares = squares - squares.mean()
    if not (len(trends) and squares.any()):
        return math.nan
    moments = trends @ squares
    explained = moments @ np.linalg.solve(trends @ trends.T, moments) / (squares @ squares)
    return float(chdtrc(len(trends), spread.n * explained))


def chi_squared(fit: Fitted) -> float:
    """Two-sided: the stated sigma may be too small or too large."""
    statistics = fit.statistics
    spare = statistics.n - statistics.dof
    if statistics.weighting != "sigma" or not statistics.noise_known or spare < 1:
        return math.nan
    tail = float(chdtrc(spare, statistics.residual * statistics.residual))
    return 2 * min(tail, 1 - tail)


def lack_of_fit(fit: Fitted) -> float:
    """The F test of the misfit at each x against the scatter among its replicates."""
    sample, residuals = fit.data(), inference.residuals(fit)
    if fit.method.robust:
        kept = np.delete(np.arange(len(residuals)), outliers(fit))
        sample, residuals = sample.take(kept), residuals[kept]
    if len(sample.x) == 1:
        _, first, level = np.unique(sample.x[0], return_index=True, return_inverse=True)
    else:
        _, first, level = np.unique(sample.x.T, return_index=True, return_inverse=True, axis=0)
    between, within = len(first) - fit.statistics.dof, len(level) - len(first)
    if between < 0.5 or not within or is_exact(fit):
        return math.nan
    weights = np.ones(len(level)) if sample.weights is None else sample.weights
    residuals = residuals / np.abs(residuals).max()
    means = (np.bincount(level, weights * residuals) / np.bincount(level, weights))[level]
    if (residuals == residuals[first][level]).all():  # copies of rows measure no noise
        return math.nan
    misfit, pure = weights @ means**2, weights @ (residuals - means) ** 2
    return float(fdtrc(between, within, misfit / between / (pure / within)))


def outliers(fit: Fitted) -> Rows:
    """Positions among the rows used of the points that normal noise cannot explain."""
    statistics, sizes = fit.statistics, np.abs(inference.weighted_residuals(fit))
    n, spare = statistics.n, statistics.n - statistics.dof
    if fit.method.robust:
        limit = max(3, -ndtri(_FALSE_ALARM_IF_ROBUST / 2 / n))
        return np.flatnonzero(sizes > limit * statistics.scale)
    if spare < 2 or is_exact(fit):
        return np.zeros(0, int)

    def limit_on(freedom: float) -> float:
        return float(-stdtrit(freedom, _FALSE_ALARM / 2 / n))

    slack = 1 - inference.hat_diagonal(fit, fit.data())
    sizes = sizes / statistics.residual / np.sqrt(np.where(slack > 1e-9, slack, np.inf))
    # Each against the noise of all the others, and against the median, as outliers hide each other.
    others = np.sqrt(np.maximum(1 - sizes**2, 0) / (spare - 1))
    gross = sizes > limit_on(spare - 1) * others
    typical = np.median(sizes) / robust.NORMAL_MEDIAN
    if spare >= _FEWEST and fit.method.errors != "hc3" and typical > 1e-9:
        gross |= sizes > limit_on(_MEDIAN_EFFICIENCY * spare) * typical
    return np.flatnonzero(gross)
