"""Scores of every cell of a grid. Errors are weighted sums of squares, in the problem's unit."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine.cells import Block, lanes, solve_cells, squared_errors
from jaxpoly._engine.problem import Problem
from jaxpoly._engine.reduce import chunks, over_chunks
from jaxpoly._engine.runtime import kernel, pad
from jaxpoly._inputs import Sample
from jaxpoly.core.scores import leave_one_out

Cells = Float[np.ndarray, "degrees lams"]

_leave_one_out = kernel(leave_one_out, "terms")

# Where 1 − leverage is below this, e / (1 − h) has cancelled too many digits.
_LEAST_SLACK = 1e-5


class Grid(NamedTuple):
    problem: Problem
    sizes: Int[np.ndarray, " degrees"]
    lams: Float[np.ndarray, " lams"]
    deficient: Bool[np.ndarray, "degrees lams"]  # λ = 0 with too few distinct points
    blocks: list[Block]


def grid_of(
    problem: Problem, sizes: np.ndarray, lams: np.ndarray, minimum_norm: bool = True
) -> Grid:
    """Without `minimum_norm`, rank-deficient cells are left unsolved and score NaN."""
    ranks = problem.ranks(sizes)
    deficient = (ranks < sizes)[:, None] & (lams == 0)
    blocks = solve_cells(problem, sizes, lams, ranks, minimum_norm | ~deficient)
    return Grid(problem, sizes, lams, deficient, list(blocks))


class Fitted(NamedTuple):
    error: Cells
    dof: Cells
    twice_loss: Cells  # error plus penalty
    occam: Cells  # ln det(Hessian) − ln det(penalty): what evidence charges for flexibility


def fitted(grid: Grid) -> Fitted:
    scores = Fitted(*np.full((4, *grid.deficient.shape), np.nan))
    free = grid.problem.space.free
    for block in grid.blocks:
        lams = grid.lams[block.columns, None]
        with np.errstate(all="ignore"):  # cells that belong to other blocks may overflow
            coef = block.minimisers()
            error = squared_errors(block.triangle, coef)
            dof = ((block.root @ block.triangle[:, :-1].T) ** 2).sum(axis=2)
            penalty = lams * ((coef @ block.penalty.T) ** 2).sum(axis=2)
            occam = np.log(block.pivot)
            occam[:, free:] -= np.log(lams) + 2 * np.log(np.abs(block.penalty.diagonal()[free:]))
            block.put(scores.error, error)
            block.put(scores.dof, dof.cumsum(axis=1)[:, block.steps])
            block.put(scores.twice_loss, error + penalty)
            block.put(scores.occam, occam.cumsum(axis=1)[:, block.steps])
    return scores


def log_evidence(problem: Problem, scores: Fitted, beta: float | np.ndarray | None) -> Cells:
    """ln p(y) with α = λβ (PRML eq. 3.86), at the best β of each cell unless it is given.

    A free intercept is integrated out under a flat prior, which uses up one point.
    """
    points, weights, unit = problem.n - problem.space.free, problem.sample.weights, problem.unit
    with np.errstate(all="ignore"):
        if beta is None:
            misfit = points * (1 + np.log(scores.twice_loss / points) + 2 * np.log(unit))
        else:
            misfit = scores.twice_loss * unit * beta * unit - points * np.log(beta)
        evidence = -0.5 * (misfit + scores.occam + points * np.log(2 * np.pi))
    evidence += 0 if weights is None else 0.5 * np.log(weights).sum()
    return np.where(scores.occam == np.inf, -np.inf, evidence)


def held_out(grid: Grid, triangle: Float[np.ndarray, "terms+1 terms+1"]) -> Cells:
    """The error of each cell on the rows behind `triangle`."""
    errors = np.full(grid.deficient.shape, np.nan)
    for block in grid.blocks:
        with np.errstate(all="ignore"):
            block.put(errors, squared_errors(triangle, block.working(block.minimisers())))
    return errors


def refitted(grid: Grid, held: Bool[np.ndarray, " n"]) -> Cells:
    """The error on the `held` rows of a fit to the others; NaN where those do not determine it."""
    problem = grid.problem
    if held.all():
        return np.full(grid.deficient.shape, np.nan)
    rest = grid_of(
        problem.part(problem.sample.take(~held), grid.lams.min()), grid.sizes, grid.lams, False
    )
    return held_out(rest, rest.problem.on(problem.sample.take(held)).triangle)


def loo(grid: Grid) -> Cells:
    """Exact leave-one-out: by leverages, and by a real refit for the rows where those cancel."""
    sample = grid.problem.sample
    hopeless = grid.deficient | (grid.sizes >= len(sample.y))[:, None] & (grid.lams == 0)
    errors, slack = _shortcut(grid, sample, ~hopeless)
    (risky,) = np.nonzero(~(slack > _LEAST_SLACK))
    if len(risky):
        errors, _ = _shortcut(grid, sample.take(slack > _LEAST_SLACK), ~hopeless)
        errors += sum(refitted(grid, np.arange(len(slack)) == row) for row in risky)
    return errors


def _shortcut(
    grid: Grid, sample: Sample, wanted: Bool[np.ndarray, "degrees lams"]
) -> tuple[Cells, Float[np.ndarray, " n"]]:
    errors, slack = np.zeros(wanted.shape), np.ones(len(sample.y))
    space, unit = grid.problem.space, grid.problem.unit
    for block in grid.blocks:
        valid = block.valid & wanted[np.ix_(block.rows, block.columns)]
        # Steps past the last wanted one are blanked, so that they raise no false alarm.
        last = np.where(valid, block.steps[:, None], -1).max(axis=0)
        live = np.arange(space.size()) <= last[:, None]
        root = pad(np.where(live[..., None], block.working(block.root), 0), lanes(len(live)))
        gain = pad(np.where(live, block.gain, 0), len(root))
        parts = list(over_chunks(_leave_one_out, space, sample, unit, root, gain, blocks=16))
        total = sum((part.T for part, _ in parts), np.zeros(gain.shape))
        for rows, (_, least) in zip(chunks(len(slack), space.size(), 16), parts, strict=True):
            slack[rows] = np.minimum(slack[rows], least.ravel()[: len(slack[rows])])
        block.put(errors, total[:, block.steps])
    return np.where(wanted, errors, np.nan), slack
