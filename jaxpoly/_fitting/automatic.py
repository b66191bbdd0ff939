"""The automatic choice: the simplest adequate fit that the data determine between the points.

Leave-one-out error cannot do this job. It keeps a replicate's twin, so it rewards a curve that
swings wildly between them, and its minimum is too complex by chance in a third of all runs.
docs/fitting.md states the rule, and what it was measured to do.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.special import fdtrc

from jaxpoly import _inputs
from jaxpoly._engine import scoring
from jaxpoly._engine.cells import solve_cell
from jaxpoly._engine.problem import Problem
from jaxpoly._fitting.candidates import Candidates, Cell, candidates_for
from jaxpoly._fitting.smoothing import Smooth, smooth_of
from jaxpoly.bases import Family

_MOST_LEVERAGE = 3  # between the points: the fit's variance there, over that of one point
_HARMLESS = 0.02  # a swing between the points, as a share of the standard deviation of y
_LEVEL = 0.012  # of the F tests against the next two degrees
_LEVEL_OF_TREND = 0.2  # of a constant against a line, since a constant claims far more
_ENOUGH_SPARE = 6  # degrees of freedom for the noise
_LEVEL_OF_MISFIT = 1e-3
_ROUNDING = 1e-27  # a mean squared error this far below y² is that of an exact fit
_CLOSE = 1e-14  # and this far below, that of an exact fit under a slight penalty
_LEVEL_OF_SPLINE, _LEVEL_IF_NOT_SIMPLE = 0.004, 0.1
_SIMPLE = 5  # degrees of freedom, past which a polynomial has no claim to be simpler than a spline
_QUADRATIC = 3  # degrees of freedom
_FAVOUR = 5  # in log evidence, of the adaptive spline where x is uneven
_FEWEST_FOR_SPLINE = 5  # different x
_MOST_SWING = 0.15  # of a spline beyond the two points around it, as a share of the range of y


class Choice(NamedTuple):
    family: Family
    degree: int
    lam: float
    dof: float = math.nan
    notes: tuple[str, ...] = ()
    warning: str = ""


class Fit(NamedTuple):
    """What an F test needs to know of one."""

    error: float
    dof: float


def decide(given: Candidates, whiten: Callable[[Problem], Problem] | None = None) -> Choice:
    """The simplest adequate cell, or a spline if there is none. `whiten` undoes correlation."""
    candidates = given if whiten is None else given.restated(whiten)
    if candidates.family.smooths:
        return _smoothed(candidates, "λ was chosen by evidence (REML).")
    if (cell := choose(candidates, _determined(given))) is None:
        raise ValueError(
            "no cell of the grid is determined by the data between the points: add points, a "
            'lower degree or a larger λ, or choose with best(by="loo")'
        )
    misfits = _misfits(candidates, cell)
    if spline := _better_spline(candidates, _fit_at(candidates, cell), misfits, whiten):
        return spline
    notes: tuple[str, ...] = (
        f"Chosen automatically from {candidates.size}: the simplest adequate fit. "
        "Its errors take that choice as given.",
    )
    if misfits:
        notes += (
            "The curve misses a pattern in the data, but those that follow it are not determined "
            "between the points. Add points in the gaps, or transform x.",
        )
    degree, lam = int(candidates.degrees[cell[0]]), float(candidates.lams[cell[1]])
    dof, edge = candidates.training.dof[cell], candidates.edge_note(cell)
    return Choice(candidates.family, degree, lam, dof, notes, edge)


def _smoothed(splines: Candidates, note: str, smooth: Smooth | None = None) -> Choice:
    smooth = smooth or smooth_of(splines)
    return Choice(splines.family, int(splines.degrees[0]), smooth.lam, smooth.dof, (note,))


def splines_for(
    sample: _inputs.Sample, family: Family, pins: int, adaptive: bool = False
) -> Candidates | None:
    """Smoothing splines on the same range as a family, if it may give way to one."""
    if not family.smooths:
        if (basis := family.fallback(adaptive)) is None:
            return None
        if family.distinct_terms(_FEWEST_FOR_SPLINE, sample.x) < _FEWEST_FOR_SPLINE:
            return None
        try:
            family = replace(_inputs.family(sample, basis), span=family.span)
        except ValueError:  # the x differ only in their last digits, and can hold no knots
            return None
    return candidates_for(sample, family, None, None, pins)


def _better_spline(
    candidates: Candidates, chosen: Fit, misfits: bool, whiten: Callable[[Problem], Problem] | None
) -> Choice | None:
    problem, family = candidates.problem, candidates.family
    if not (candidates.any_degree and candidates.any_lam):
        return None
    if chosen.error < _CLOSE * problem.total_weight:
        return None
    uneven, rivals = candidates.between.is_uneven, []
    # Beside a lone hole the adaptive spline is a last resort, as its band there is too narrow.
    favour = _FAVOUR if candidates.between.is_graded else -math.inf
    for adaptive in (False, True) if uneven else (False,):
        if (splines := splines_for(problem.sample, family, candidates.pins, adaptive)) is None:
            return None
        splines = splines if whiten is None else splines.restated(whiten)
        smooth = smooth_of(splines)
        rivals.append((smooth.evidence + (favour if adaptive else 0), splines, smooth))
    # Across a wide gap, the bends of a cubic are its own and not the data's.
    doubtful = misfits or (uneven and round(chosen.dof) > _QUADRATIC)
    simple = round(chosen.dof) < _QUADRATIC if uneven else round(chosen.dof) <= _SIMPLE
    note = (
        "Chosen automatically: no simple polynomial is adequate, so this is a smoothing spline, "
        "with λ chosen by evidence (REML)."
    )
    for merit, splines, smooth in sorted(rivals, key=lambda rival: -rival[0]):
        if not _outdoes(problem, chosen, Fit(smooth.error, smooth.dof), simple, doubtful):
            return None
        if not _swings(splines, smooth.lam):
            guess = "Nothing in the data holds the curve in the widest gap in x: add points there."
            choice = _smoothed(splines, note, smooth)
            return choice if merit > -math.inf else choice._replace(notes=(note, guess))
    return None


def _outdoes(problem: Problem, polynomial: Fit, spline: Fit, simple: bool, doubtful: bool) -> bool:
    """A simple polynomial must be clearly rejected, and a `doubtful` one only beaten."""
    if doubtful or (not simple and spline.dof < polynomial.dof + 0.5):
        return spline.error < polynomial.error
    level = _LEVEL_OF_SPLINE if simple else _LEVEL_IF_NOT_SIMPLE
    return _beats(problem, polynomial, spline, level)


def _swings(splines: Candidates, lam: float) -> bool:
    """Whether the curve strays, in some gap, far beyond its own values at the two ends."""
    problem = splines.problem
    coef, levels = solve_cell(problem, lam).coef, splines.between.levels
    x = np.linspace(levels[:-1], levels[1:], 9)
    curve = problem.space.values(coef, x.reshape(1, -1)).reshape(x.shape)
    ends = curve[[0, -1]]
    beyond = np.maximum(curve.max(axis=0) - ends.max(axis=0), ends.min(axis=0) - curve.min(axis=0))
    return bool(beyond.max() > _MOST_SWING * np.ptp(ends))


def choose(candidates: Candidates, determined: np.ndarray | None = None) -> Cell | None:
    """Each degree fields one cell, and the lowest that no higher one rejects is taken."""
    problem, lams, dof = candidates.problem, candidates.lams, candidates.training.dof
    if candidates.family.smooths:
        return 0, int(np.abs(lams - smooth_of(candidates).lam).argmin())
    evidence = scoring.log_evidence(problem, candidates.training, None)
    determined = _determined(candidates) if determined is None else determined
    rows = [row for row in np.argsort(candidates.degrees).tolist() if determined[row].any()]
    evident = {row: _most_evident(lams, determined[row], evidence[row]) for row in rows}
    plain = determined & (lams == 0)
    cells = [(row, int(plain[row].argmax()) if plain[row].any() else evident[row]) for row in rows]
    fits = [_fit_at(candidates, cell) for cell in cells]
    for i, cell in enumerate(cells):
        row = cell[0]
        if not _rejected(problem, candidates.degrees[row], fits[i:]):
            # A penalty is worth its bias only if the evidence would have it undo a whole term.
            return (row, evident[row]) if dof[cell] - dof[row, evident[row]] >= 1 else cell
    return None


def _most_evident(lams: np.ndarray, allowed: np.ndarray, evidence: np.ndarray) -> int:
    """The column of the allowed λ with the greatest evidence; the smallest λ, if several tie."""
    (columns,) = np.nonzero(allowed)
    columns = columns[np.argsort(lams[columns])]
    return int(columns[np.argmax(np.nan_to_num(evidence[columns], nan=-np.inf))])


def _rejected(problem: Problem, degree: int, fits: list[Fit]) -> bool:
    """Whether any of the later fits is clearly better than the first."""
    if degree == 0 and len(fits) > 1:
        trend = _p_value(problem, *fits[:2]) < _LEVEL_OF_TREND
        if trend or _rejected(problem, 1, fits[1:]):
            return True
    # Each of the next two degrees is tested against the one before it, since a symmetric curve
    # gains from only every other one. Those beyond must do more, the further ahead they lie.
    steps = (_beats(problem, *pair, _LEVEL) for pair in itertools.pairwise(fits[:3]))
    leaps = (
        _beats(problem, fits[0], rival, _LEVEL / ahead**2)
        for ahead, rival in enumerate(fits[2:], 2)
    )
    return any(steps) or any(leaps)


def _beats(problem: Problem, simple: Fit, richer: Fit, level: float) -> bool:
    # With few points to spare, a rival that wins by chance has far too narrow a band.
    level *= min(1, (problem.n - richer.dof) / _ENOUGH_SPARE)
    return _p_value(problem, simple, richer) < level


def _determined(candidates: Candidates) -> Bool[np.ndarray, "degrees lams"]:
    """Cells whose curve is pinned down everywhere between the points."""
    x, variance, distinct, _ = candidates.between
    leverage = candidates.gather(lambda grid: scoring.largest_leverage(grid, x, variance))
    # High leverage only magnifies the misfit, so it does no harm where there is next to none.
    # That takes points to spare: a curve through every one has no misfit, whatever it does.
    error, dof = candidates.training.error, candidates.training.dof
    problem = candidates.problem
    if candidates.pins:  # whose great weight would count as variation
        problem = problem.on(problem.sample.take(slice(-candidates.pins)))
    total = (problem.triangle[1:, -1] ** 2).sum() / problem.n
    with np.errstate(invalid="ignore", over="ignore"):
        harmless = (leverage * error <= _HARMLESS**2 * total) & (dof < distinct - 0.5)
    sizes = candidates.family.sizes(candidates.degrees)
    meets_pins = sizes[:, None] >= min(candidates.pins, sizes.max())
    return ((leverage <= _MOST_LEVERAGE) | harmless) & ~candidates.deficient & meets_pins


def _fit_at(candidates: Candidates, cell: Cell) -> Fit:
    return Fit(candidates.training.error[cell], candidates.training.dof[cell])


def _p_value(problem: Problem, simple: Fit, richer: Fit) -> float:
    """Of the F test that the richer fit is no better; 1 if the data cannot tell."""
    extra, spare = richer.dof - simple.dof, problem.n - richer.dof
    left = max(richer.error, _ROUNDING * problem.total_weight)
    gained = simple.error - left
    if not (extra > 0.5 and spare > 0.5 and gained > 0):
        return 1.0
    return float(fdtrc(extra, spare, gained / extra / (left / spare)))


def _misfits(candidates: Candidates, cell: Cell) -> bool:
    """Whether some fit that was ruled out is clearly closer to the data."""
    column = int(candidates.lams.argmin())
    rows = np.flatnonzero(candidates.degrees > candidates.degrees[cell[0]]).tolist()
    if candidates.training.error[cell] < _CLOSE * candidates.problem.total_weight:
        return False
    chosen, level = _fit_at(candidates, cell), _LEVEL_OF_MISFIT / max(len(rows), 1)
    rivals = (_fit_at(candidates, (row, column)) for row in rows)
    return any(_p_value(candidates.problem, chosen, rival) < level for rival in rivals)
