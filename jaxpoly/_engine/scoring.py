"""Scores of every cell of a grid. Errors are weighted sums of squares, in the problem's unit."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxpoly._engine.cells import Grid, grid_of
from jaxpoly._engine.problem import Problem
from jaxpoly._engine.reduce import Triangle
from jaxpoly.core.scores import squared_errors

Cells = Float[np.ndarray, "degrees lams"]


class Training(NamedTuple):
    error: Cells
    dof: Cells
    twice_loss: Cells  # error plus penalty
    occam: Cells  # ln det(Hessian) − ln det(penalty): what evidence charges for flexibility
    points: Cells  # those left once the terms with a flat prior are integrated out


def training(grid: Grid) -> Training:
    error, dof, twice_loss, occam = (grid.blank() for _ in range(4))
    for block in grid.blocks:
        lams, free = grid.lams[block.columns, None], block.free
        with np.errstate(all="ignore"):  # the steps past a degree's own may overflow
            coef = block.minimisers()
            misfit = squared_errors(block.triangle, coef)
            penalty = lams * ((coef @ block.penalty_root.T) ** 2).sum(axis=2)
            logs = np.log(block.pivot)
            logs[:, free:] -= np.log(lams) + 2 * np.log(
                np.abs(block.penalty_root.diagonal()[free:])
            )
            block.put(error, misfit)
            block.put(dof, block.dof())
            block.put(twice_loss, misfit + penalty)
            block.put(occam, logs.cumsum(axis=1)[:, block.steps])
    free_terms = np.array([grid.problem.space.free_terms(size) for size in grid.sizes.tolist()])
    occam[:, grid.lams == 0] = np.where(
        (grid.sizes > free_terms)[:, None], np.inf, occam[:, grid.lams == 0]
    )
    points = np.broadcast_to(grid.problem.n - free_terms[:, None], error.shape)
    return Training(error, dof, twice_loss, occam, points)


def log_evidence(problem: Problem, scores: Training, beta: float | np.ndarray | None) -> Cells:
    """ln p(y) with α = λβ (PRML eq. 3.86), at the best β of each cell unless it is given."""
    points, weights, unit = scores.points, problem.sample.weights, problem.unit
    with np.errstate(all="ignore"):
        if beta is None:
            misfit = points * (1 + np.log(scores.twice_loss / points) + 2 * np.log(unit))
        else:
            misfit = scores.twice_loss * unit * beta * unit - points * np.log(beta)
        evidence = -0.5 * (misfit + scores.occam + points * np.log(2 * np.pi))
    evidence += 0 if weights is None else 0.5 * np.log(weights).sum()
    return np.where(scores.occam == np.inf, -np.inf, evidence)


def held_out(grid: Grid, triangle: Triangle) -> Cells:
    """The error of each cell on the rows behind `triangle`."""
    errors = grid.blank()
    for block in grid.blocks:
        with np.errstate(all="ignore"):
            block.put(errors, squared_errors(triangle, block.working(block.minimisers())))
    return errors


def refitted(
    problem: Problem, sizes: np.ndarray, lams: np.ndarray, held: Bool[np.ndarray, " n"]
) -> Cells:
    """The error on the `held` rows of a fit to the others; NaN where those do not determine it."""
    if held.all():
        return np.full((len(sizes), len(lams)), np.nan)
    rest = problem.part(problem.sample.take(~held), lams.min())
    grid = grid_of(rest, sizes, lams, minimum_norm=False)
    return held_out(grid, rest.on(problem.sample.take(held)).triangle)


def largest_leverage(
    grid: Grid, x: Float[np.ndarray, "inputs points"], variance: Float[np.ndarray, " points"]
) -> Cells:
    """Each fit's greatest variance at the points x, in units of the noise's `variance` there."""
    largest = grid.blank()
    with np.errstate(all="ignore"):
        terms = grid.problem.space.raw_terms(x) / np.sqrt(variance)
        terms = terms[:, np.isfinite(terms).all(axis=0)]  # where the basis is defined
        for block in grid.blocks:
            count, lams = block.gain.shape[1], grid.lams[block.columns, None, None]
            seen = terms if block.restated is None else block.restated.to_working.T @ terms
            leverage = ((block.root @ seen[:count]) ** 2).cumsum(axis=1)[:, block.steps]
            if block.restated is not None and len(seen) > count:  # held by the penalty alone
                leverage += (seen[count:] ** 2).sum(axis=0) / lams
            block.put(largest, leverage.max(axis=2, initial=0))
    return largest
