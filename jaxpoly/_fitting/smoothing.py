"""The λ of a smoothing spline: that of greatest evidence, which for a free line is REML."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly._engine import scoring
from jaxpoly._engine.cells import grid_of
from jaxpoly._engine.problem import Problem
from jaxpoly._fitting.candidates import Candidates

_FINE = 33  # values of λ between the best one's neighbours


class Smooth(NamedTuple):
    lam: float
    evidence: float
    error: float
    dof: float


def most_evident(problem: Problem, lams: np.ndarray, scores: scoring.Training) -> Smooth:
    """Of those that leave a degree of freedom to tell the noise by, if any do."""
    evidence = _evidence(problem, scores)
    best = int(evidence.argmax()) if evidence.max() > -np.inf else int(lams.argmax())
    return Smooth(float(lams[best]), evidence[best], scores.error[0, best], scores.dof[0, best])


def _evidence(problem: Problem, scores: scoring.Training) -> Float[np.ndarray, " lams"]:
    # Below this, the misfit is rounding, and the smoothest exact fit should win.
    floor = 1e-26 * problem.total_weight
    exact = scores._replace(twice_loss=np.maximum(scores.twice_loss, floor))
    evidence = scoring.log_evidence(problem, exact, None)[0]
    return np.where((problem.n - scores.dof[0] >= 1) & ~np.isnan(evidence), evidence, -np.inf)


def smooth_of(candidates: Candidates) -> Smooth:
    """The best λ of a user's grid; or the best there is, which the default grid brackets."""
    problem, lams = candidates.problem, candidates.lams
    coarse = most_evident(problem, lams, candidates.training)
    if not candidates.any_lam or coarse.lam in (lams[0], lams[-1]):
        return coarse
    step = lams[1] / lams[0]
    lams = coarse.lam * np.geomspace(1 / step, step, _FINE)
    scores = scoring.training(grid_of(problem, candidates.grids[0].sizes, lams))
    fine, evidence = most_evident(problem, lams, scores), _evidence(problem, scores)
    return fine._replace(lam=fine.lam * math.pow(lams[1] / lams[0], past_best(evidence)))


def past_best(scores: Float[np.ndarray, " places"]) -> float:
    """How far past the best place a parabola through it and its neighbours peaks; 0 at an edge."""
    best = int(scores.argmax())
    around = scores[max(best - 1, 0) : best + 2]
    if len(around) < 3 or not np.isfinite(around).all() or np.diff(around, 2)[0] >= 0:
        return 0.0
    return (around[0] - around[2]) / 2 / np.diff(around, 2)[0]
