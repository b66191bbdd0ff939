"""The automatic choice: the simplest adequate fit that the data determine between the points.

Leave-one-out error cannot do this job. It keeps a replicate's twin, so it rewards a curve that
swings wildly between them, and its minimum is too complex by chance in a third of all runs.
docs/fitting.md states the rule, and what it was measured to do.
"""

import math

import numpy as np
from jaxtyping import Bool
from scipy.special import fdtrc

from jaxpoly._engine import scoring
from jaxpoly._fitting.candidates import Candidates, Cell
from jaxpoly._model.model import Model

_MOST_LEVERAGE = 3  # between the points: the fit's variance there, over that of one point
_HARMLESS = 0.02  # a swing between the points, as a share of the standard deviation of y
_LEVEL = 0.012  # of the F tests against the next two degrees
_LEVEL_OF_TREND = 0.2  # of a constant against a line, since a constant claims far more
_ENOUGH_SPARE = 6  # degrees of freedom for the noise
_LEVEL_OF_MISFIT = 1e-3
_ROUNDING = 1e-27  # a mean squared error this far below y² is that of an exact fit
_CLOSE = 1e-14  # and this far below, that of an exact fit under a slight penalty


def best(candidates: Candidates) -> Model:
    cell = choose(candidates)
    if cell is None:
        raise ValueError(
            "no cell of the grid is determined by the data between the points: add points, a "
            'lower degree or a larger λ, or choose with best(by="loo")'
        )
    notes = [
        f"Chosen automatically from {candidates.size}: the simplest adequate fit. "
        "Its errors take that choice as given."
    ]
    if _misfits(candidates, cell):
        notes.append(
            "The curve misses a pattern in the data, but those that follow it are not determined "
            "between the points. Add points in the gaps, or transform x."
        )
    return candidates.chosen(cell, *notes)


def choose(candidates: Candidates) -> Cell | None:
    """Each degree fields one cell, and the lowest that no higher one rejects is taken."""
    evidence = scoring.log_evidence(candidates.problem, candidates.training, None)
    determined, lams, dof = _determined(candidates), candidates.lams, candidates.training.dof
    rows = [row for row in np.argsort(candidates.degrees).tolist() if determined[row].any()]
    evident = {row: _most_evident(lams, determined[row], evidence[row]) for row in rows}
    plain = determined & (lams == 0)
    cells = [(row, int(plain[row].argmax()) if plain[row].any() else evident[row]) for row in rows]
    for i, cell in enumerate(cells):
        row, rivals = cell[0], enumerate(cells[i + 1 :], 1)
        if not any(_rejects(candidates, cell, rival, ahead) for ahead, rival in rivals):
            # A penalty is worth its bias only if the evidence would have it undo a whole term.
            return (row, evident[row]) if dof[cell] - dof[row, evident[row]] >= 1 else cell
    return None


def _most_evident(lams: np.ndarray, allowed: np.ndarray, evidence: np.ndarray) -> int:
    """The column of the allowed λ with the greatest evidence; the smallest λ, if several tie."""
    (columns,) = np.nonzero(allowed)
    columns = columns[np.argsort(lams[columns])]
    return int(columns[np.argmax(np.nan_to_num(evidence[columns], nan=-np.inf))])


def _rejects(candidates: Candidates, cell: Cell, rival: Cell, ahead: int) -> bool:
    # Degrees go in pairs, since a symmetric curve gains from only every other one.
    level = _LEVEL / math.ceil(ahead / 2) ** 2
    # With few points to spare, a rival that wins by chance has far too narrow a band.
    level *= min(1, (candidates.problem.n - candidates.training.dof[rival]) / _ENOUGH_SPARE)
    if candidates.degrees[cell[0]] == 0 and ahead == 1:
        level = _LEVEL_OF_TREND
    return _p_value(candidates, cell, rival) < level


def _determined(candidates: Candidates) -> Bool[np.ndarray, "degrees lams"]:
    """Cells whose curve is pinned down everywhere between the points."""
    x, variance, distinct = candidates.between
    leverage = candidates.gather(lambda grid: scoring.largest_leverage(grid, x, variance))
    # High leverage only magnifies the misfit, so it does no harm where there is next to none.
    # That takes points to spare: a curve through every one has no misfit, whatever it does.
    error, dof = candidates.training.error, candidates.training.dof
    total = (candidates.problem.triangle[1:, -1] ** 2).sum() / candidates.problem.n
    with np.errstate(invalid="ignore", over="ignore"):
        harmless = (leverage * error <= _HARMLESS**2 * total) & (dof < distinct - 0.5)
    return ((leverage <= _MOST_LEVERAGE) | harmless) & ~candidates.deficient


def _p_value(candidates: Candidates, simple: Cell, richer: Cell) -> float:
    """Of the F test that the richer fit is no better; 1 if the data cannot tell."""
    error, dof = candidates.training.error, candidates.training.dof
    extra, spare = dof[richer] - dof[simple], candidates.problem.n - dof[richer]
    floor = _ROUNDING * candidates.problem.total_weight
    gained, left = error[simple] - max(error[richer], floor), max(error[richer], floor)
    if not (extra > 0.5 and spare > 0.5 and gained > 0):
        return 1.0
    return float(fdtrc(extra, spare, gained / extra / (left / spare)))


def _misfits(candidates: Candidates, cell: Cell) -> bool:
    """Whether some fit that was ruled out is clearly closer to the data."""
    column = int(candidates.lams.argmin())
    rows = np.flatnonzero(candidates.degrees > candidates.degrees[cell[0]]).tolist()
    if candidates.training.error[cell] < _CLOSE * candidates.problem.total_weight:
        return False
    return any(
        _p_value(candidates, cell, (row, column)) < _LEVEL_OF_MISFIT / len(rows) for row in rows
    )
