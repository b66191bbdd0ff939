"""Choose a curve as if neighbours along x erred alike, as an AR(1) series with correlation ρ.

Otherwise the slow swings of such noise pass for a pattern. Each row less ρ times the one before
it has independent noise, so the usual rule applies to those rows.
"""

import math
from collections.abc import Callable

import numpy as np

from jaxpoly._engine import scoring
from jaxpoly._engine.cells import grid_of, solve_cell
from jaxpoly._engine.pins import with_rows
from jaxpoly._engine.problem import Problem
from jaxpoly._engine.robust import NORMAL_MEDIAN
from jaxpoly._fitting.candidates import Candidates
from jaxpoly._fitting.smoothing import Smooth, most_evident, past_best
from jaxpoly._inputs import Sample
from jaxpoly._model.diagnostics import along_x
from jaxpoly.core.arrays import ceil_div
from jaxpoly.core.triangle import triangle

_LONGEST = 2000  # a longer series is averaged in runs, which leaves its slow swings as they are
_FEWEST_SWINGS = 8  # n (1 − ρ). Noise that wanders more slowly cannot be told from a curve
_STEP = 0.25  # of the search in artanh ρ
_CONVINCING = 2.7  # the gain in log evidence that chance gives 1% of the time
_JUMP = 6  # standard deviations: a step this large belongs to the curve


class _Whitened(Problem):
    def rows(self) -> np.ndarray:
        return self.triangle


def series_of(sample: Sample, pins: int) -> Sample:
    """The data along x, averaged in runs if there are many; and then the pins, which are last."""
    if pins:
        assert sample.weights is not None
        data, last = sample.take(slice(-pins)), sample.take(slice(-pins, None))
        return with_rows(series_of(data, 0), last, sample.weights[-1])
    sample = sample.take(along_x(sample))
    if (n := len(sample.y)) <= _LONGEST:
        return sample
    starts = np.arange(0, n, ceil_div(n, _LONGEST))
    weights = np.ones(n) if sample.weights is None else sample.weights
    totals = np.add.reduceat(weights, starts)
    x, y = (np.add.reduceat(weights * part, starts) / totals for part in (sample.x[0], sample.y))
    return sample._replace(x=x[None], y=y, weights=totals)


def whitener(problem: Problem, pins: int) -> Callable[[float], Problem]:
    """The problem at any ρ, scaled so that a smooth curve, and so λ, weighs what it did."""
    rows, pinned = np.split(problem.rows(), [problem.n - pins])
    now, before = np.hsplit(triangle(np.hstack([rows[1:], rows[:-1]])), 2)

    def whitened(rho: float) -> Problem:
        stacked = np.vstack([math.sqrt(1 - rho**2) * rows[0], now - rho * before]) / (1 - rho)
        return _Whitened(*problem._replace(triangle=triangle(np.vstack([stacked, pinned]))))

    return whitened


def correlation(splines: Candidates, suspected: bool) -> float | None:
    """The ρ of greatest evidence about a smooth curve, or None if the noise is not of this kind.

    Unless correlation is `suspected` on other grounds, the evidence for it must be convincing.
    """
    problem, whitened = splines.problem, whitener(splines.problem, splines.pins)
    n = problem.n - splines.pins

    def smooth_at(rho: float) -> Smooth:
        grid = grid_of(whitened(rho), splines.grids[0].sizes, splines.lams)
        smooth = most_evident(grid.problem, splines.lams, scoring.training(grid))
        jacobian = math.log(1 - rho**2) / 2 - n * math.log(1 - rho)
        return smooth._replace(evidence=smooth.evidence + jacobian)

    highest = 1 - _FEWEST_SWINGS / n
    if highest <= 0:
        return None
    rhos = np.tanh(np.arange(0, math.atanh(highest) + 2 * _STEP, _STEP)).tolist()
    smooths = [smooth_at(rho) for rho in rhos]
    evidence = np.array([smooth.evidence for smooth in smooths])
    best = int(evidence.argmax())
    if best == len(rhos) - 1 or not (suspected or evidence[best] - evidence[0] > _CONVINCING):
        return None
    rho = math.tanh(_STEP * (best + past_best(evidence)))

    coef = solve_cell(whitened(rho), smooths[best].lam).coef
    residuals = problem.rows()[:n] @ np.append(-coef, 1)
    steps = np.abs(residuals[1:] - rho * residuals[:-1])
    return None if steps.max() > _JUMP * np.median(steps) / NORMAL_MEDIAN else rho
