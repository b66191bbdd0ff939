"""Robust fits: least squares, reweighted until points far from the curve have little say.

Residuals are judged against their median size, and errors follow Huber (1981), as in statsmodels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from jaxpoly._engine.cells import Solution
from jaxpoly._engine.problem import Problem

_HUBER, _BISQUARE = 1.345, 4.685  # each loses 5% of the precision on normal noise
NORMAL_MEDIAN = float(ndtri(0.75))  # of |noise|, in standard deviations
_NEGLIGIBLE = 1e-7  # a bisquare weight that counts as 0
_ROUNDING = 1e-13  # of a typical y: the least scale, so that exact data have no outliers
_TOLERANCE = 1e-10  # of the last step, in standard errors, for each point
_STEPS, _CREEP = 300, 1e-4  # after so many, a step this small is as good as none
_STEADY = 0.7  # the slowest rate of convergence that is extrapolated
_PILOT = 2000  # rows on which a start is sought
_TRIALS, _MOST_TERMS = 500, 20  # exact fits to random rows, and the size up to which one is clean

Values = Float[np.ndarray, " n"]
Solver = Callable[[Problem], Solution]


def weights_of(loss: str, z: Values) -> Values:
    """ψ(z) / z, for residuals z in units of the scale."""
    if loss == "huber":
        return _HUBER / np.maximum(np.abs(z), _HUBER)
    weights = (1 - np.minimum(np.abs(z) / _BISQUARE, 1) ** 2) ** 2
    return np.where(weights < _NEGLIGIBLE, 0, weights)


def pulls(loss: str, z: Values, dof: float) -> Values:
    """Bounded stand-ins for the residuals z, from which the usual formulas give the errors."""
    if loss == "huber":
        slopes = (np.abs(z) <= _HUBER).astype(float)  # ψ′(z)
    else:
        squares = np.minimum(np.abs(z) / _BISQUARE, 1) ** 2
        slopes = (1 - squares) * (1 - 5 * squares)
    small_sample = 1 + dof / len(z) * slopes.var() / slopes.mean() ** 2
    return small_sample * weights_of(loss, z) * z / slopes.mean()


def _residuals(problem: Problem, coef: Float[np.ndarray, " terms"]) -> Values:
    sample = problem.sample
    residuals = sample.y / np.float64(problem.unit) - problem.space.values(coef, sample.x)
    return residuals if sample.weights is None else residuals * np.sqrt(sample.weights)


def _scale(residuals: Values, dof: float, least: float) -> float:
    """The median |residual|, as a standard deviation.

    A fit can zero `dof` residuals, and so the median of few. The median of the rest prevents that.
    """
    n = len(residuals)
    middle, of_rest = [(n - 1) // 2, n // 2], min((n + round(dof)) // 2, n - 1)
    sizes = np.sort(np.abs(residuals))
    return max(max(sizes[middle].mean(), sizes[of_rest] / 2) / NORMAL_MEDIAN, least)


def _reweighted(problem: Problem, weights: Values) -> Problem:
    sample = problem.sample
    sample = sample._replace(
        weights=weights if sample.weights is None else weights * sample.weights
    )
    return problem.on(sample if weights.all() else sample.take(weights > 0))


class Settled(NamedTuple):
    coef: Float[np.ndarray, " terms"]
    scale: float
    converged: bool


def _settle(problem: Problem, solve: Solver, loss: str, coef: np.ndarray, dof: float) -> Settled:
    """Iteratively reweighted least squares, from `coef`."""
    typical = np.abs(_residuals(problem, 0 * coef))
    least = _ROUNDING * (np.median(typical[:: len(typical) // _PILOT + 1]) or 1e-3)
    # A spline has so many terms that its residuals are much smaller than the noise.
    shrunk = 1 if problem.space.penalty is None else np.sqrt(problem.n / (problem.n - dof))
    last = None
    for step in range(_STEPS):
        residuals = _residuals(problem, coef)
        if step < _STEPS // 3:  # a scale that is left to move for ever can cycle
            scale = shrunk * _scale(residuals, dof, least)
        weighted = _reweighted(problem, weights_of(loss, residuals / scale))
        before, coef = coef, solve(weighted).coef
        move = weighted.triangle[:-1, :-1] @ (coef - before)
        change = np.linalg.norm(move)
        if change <= max(_TOLERANCE * problem.n * scale, least * problem.n**0.5):
            return Settled(coef, scale, True)
        # On long data the moves shrink by a steady rate, so they can be summed at once (Aitken).
        rate = 0 if last is None or problem.n <= _PILOT else move @ last / (last @ last)
        last = move
        if 0 < rate < _STEADY and step < _STEPS // 3:
            coef, last = coef + (coef - before) * rate / (1 - rate), None
    return Settled(coef, scale, bool(change < _CREEP * scale))


def _least_median(problem: Problem) -> Float[np.ndarray, " terms"]:
    """Of many exact fits to random rows, the one that passes closest to half of the others."""
    every = max(problem.n // _PILOT, 1)
    rows = problem._replace(sample=problem.sample.take(slice(None, None, every))).rows()
    size = problem.space.size
    rows = rows[np.lexsort(rows.T)]  # so that their order does not matter
    draws = np.random.default_rng(0).random((_TRIALS, len(rows)))
    chosen = rows[np.argpartition(draws, size, axis=1)[:, :size]]
    fits = (np.linalg.pinv(chosen[..., :-1]) @ chosen[..., -1:])[..., 0]
    misses, half = np.abs(fits @ rows[:, :-1].T - rows[:, -1]), (len(rows) + size) // 2
    return fits[np.partition(misses, half, axis=1)[:, half].argmin()]


def _start(problem: Problem, solve: Solver, loss: str, plain: Solution) -> np.ndarray:
    """Huber's loss has one minimum. The bisquare has several, and outliers can hold the nearest."""
    size, dof = problem.space.size, plain.dof
    if size > _MOST_TERMS or size >= problem.n or problem.space.penalty is not None:
        if loss == "huber":
            return plain.coef
        return _settle(problem, solve, "huber", plain.coef, dof).coef
    if problem.n > _PILOT:
        rows = np.random.default_rng(0).choice(problem.n, _PILOT, replace=False)
        pilot = problem.on(problem.sample.take(rows))
        problem = pilot if pilot.rank(size) == problem.rank(size) else problem
    usual = _settle(problem, solve, loss, plain.coef, dof)
    if loss == "huber":
        return usual.coef
    resistant = _settle(problem, solve, loss, _least_median(problem), dof)
    # Among few points, some half lies close to a curve by chance. So it must be clearly closer.
    clearly = 1 + 4 / np.sqrt(problem.n - dof)
    return resistant.coef if clearly * resistant.scale < usual.scale else usual.coef


class Robust(NamedTuple):
    problem: Problem  # of the rows that have any say, at their own weights
    solution: Solution  # whose error is Σ pulls²
    scale: float
    converged: bool


def solve_robustly(problem: Problem, solve: Solver, loss: str) -> Robust:
    plain = solve(problem)
    if problem.n < plain.dof + 0.9:
        raise ValueError(
            f"a robust fit needs more points than its {plain.dof:.3g} degrees of freedom, "
            f"got {problem.n}"
        )
    start = _start(problem, solve, loss, plain)
    coef, scale, converged = _settle(problem, solve, loss, start, plain.dof)
    z = _residuals(problem, coef) / scale
    weights = weights_of(loss, z)
    if not weights.all():  # a rejected point far out in x must not narrow the band
        problem = problem.on(problem.sample.take(weights > 0))
        plain, z = solve(problem), z[weights > 0]
    error = float(((scale * pulls(loss, z, plain.dof)) ** 2).sum())
    return Robust(problem, plain._replace(coef=coef, own=None, error=error), scale, converged)
