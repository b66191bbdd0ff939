"""Solve a problem over a degree × λ grid, in as few blocks of cells as accuracy allows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly import _progress
from jaxpoly._engine import restate
from jaxpoly._engine.block import Block, Diagonal, Eliminated, Variables
from jaxpoly._engine.pivoting import LARGE, largest_term, needs_pivoting, quicker_alone
from jaxpoly._engine.problem import Problem
from jaxpoly._engine.reduce import Triangle
from jaxpoly._engine.route import AT_ONCE, Route, choose_route
from jaxpoly._engine.shapes import CACHE, bucket, pad, round_up, tiles
from jaxpoly.core.arrays import SLAB, AnyArray
from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.pivoting import plain_penalty
from jaxpoly.core.scores import squared_errors

_SPARE_ROWS = 256  # up to this many more rows than terms, the SVD is of the rows themselves
_WIDEST = 128  # values of λ in one compiled call

# The condition numbers up to which a spectrum is trusted. A user's penalty has no other route.
_FOR_MODELS, _FOR_SCORES, _FOR_PENALTIES = 1e3, 1e6, 1e10
_FOR_SPEED = 1e5  # where an elimination would do as well, only more slowly

Positions = Int[np.ndarray, " count"]


class Grid(NamedTuple):
    problem: Problem
    sizes: Int[np.ndarray, " degrees"]
    lams: Float[np.ndarray, " lams"]
    ranks: Int[np.ndarray, " degrees"]
    blocks: list[Block]  # a cell that none holds is unsolved, and scores NaN

    @property
    def deficient(self) -> Bool[np.ndarray, "degrees lams"]:
        """λ = 0, with terms that the data do not determine."""
        return (self.ranks < self.sizes)[:, None] & (self.lams == 0)

    def blank(self) -> Float[np.ndarray, "degrees lams"]:
        return np.full((len(self.sizes), len(self.lams)), np.nan)


def grid_of(
    problem: Problem,
    sizes: Int[np.ndarray, " degrees"],
    lams: Float[np.ndarray, " lams"],
    purpose: str = "scores",
    minimum_norm: bool = True,
) -> Grid:
    """Solve every cell; without `minimum_norm`, all but the rank-deficient ones.

    `purpose` is "scores", "model" or "variance". Each asks more of the factor than the one before.
    """
    space, weight = problem.space, problem.total_weight
    grid = Grid(problem, sizes, lams, problem.ranks(sizes), [])
    consistent = grid.ranks.max() >= problem.n and purpose != "variance"
    if space.penalty is None:
        scale = largest_term(problem.triangle, weight)
        pivoted = needs_pivoting(space, sizes, lams, grid.ranks, consistent, weight, scale)
        apart = pivoted.any(axis=1) | (grid.ranks < sizes) & (sizes > LARGE)
    else:
        apart = np.ones(len(sizes), bool)
    alone = quicker_alone(space, np.where(apart, 0, sizes), len(lams))
    limit = _FOR_SCORES if purpose == "scores" else _FOR_MODELS

    full_rank, every = grid.ranks == sizes, np.arange(len(lams))
    grid.blocks.extend(_in_degree_order(grid, np.flatnonzero(~apart & ~alone), every))
    grid.blocks.extend(_in_degree_order(grid, np.flatnonzero(apart & full_rank), every[lams == 0]))
    for row in np.flatnonzero(alone).tolist():
        rest = _by_spectrum(grid, row, every, min(limit, _FOR_SPEED))
        grid.blocks.extend(_in_degree_order(grid, np.array([row]), rest))
    for row in _progress.track(np.flatnonzero(apart).tolist(), "degrees"):
        rest = every[(lams > 0) | (minimum_norm and not full_rank[row])]
        if space.penalty is not None:
            _by_spectrum(grid, row, rest, _FOR_PENALTIES)
            continue
        if sizes[row] > LARGE:
            rest = _by_spectrum(grid, row, rest, limit)
        grid.blocks.extend(_by_pivoting(grid, row, rest))
    return grid


def _in_degree_order(grid: Grid, rows: Positions, columns: Positions) -> Iterator[Block]:
    if len(rows) and len(columns):
        space, top = grid.problem.space, grid.sizes[rows].max()
        R = restate.leading(grid.problem.triangle, top)
        T = space.penalty_root[:top, :top] if grid.lams[columns].any() else np.zeros((top, top))
        yield from _eliminated(grid, rows, columns, grid.sizes[rows] - 1, R, T, None)


def _by_spectrum(grid: Grid, row: int, columns: Positions, limit: float) -> Positions:
    """Add one degree's cells whose condition number is under `limit`, and return the rest."""
    if not len(columns):
        return columns
    problem, size, rank = grid.problem, grid.sizes[row], grid.ranks[row]
    of_rows = problem.n <= size + _SPARE_ROWS
    data = problem.rows() if of_rows else restate.leading(problem.triangle, size)
    whole = restate.spectrum_of(problem.space, data, size, rank)
    with np.errstate(divide="ignore", invalid="ignore"):
        trusted = whole.condition(grid.lams[columns]) < limit
    if trusted.any():
        R, variables = restate.by_spectrum(problem.space, whole)
        pivot = whole.pivots(grid.lams[columns[trusted]])
        gain = whole.s * whole.z[:rank] / np.sqrt(pivot)
        cells = problem.space, np.array([row]), columns[trusted], np.array([rank - 1])
        penalty = plain_penalty(rank, whole.free)
        grid.blocks.append(
            Diagonal(*cells, R, penalty, whole.free, variables, gain, pivot, whole, of_rows)
        )
    return columns[~trusted]


def _by_pivoting(grid: Grid, row: int, columns: Positions) -> Iterator[Block]:
    if len(columns):
        space, rank = grid.problem.space, grid.ranks[row]
        R, variables = restate.by_pivoting(space, grid.problem.triangle, grid.sizes[row], rank)
        cells = np.array([row]), columns, np.array([rank - 1])
        yield from _eliminated(grid, *cells, R, plain_penalty(rank, space.free), variables)


def _eliminated(
    grid: Grid,
    rows: Positions,
    columns: Positions,
    steps: Positions,
    R: Triangle,
    T: Float[np.ndarray, "variables variables"],
    variables: Variables | None,
) -> Iterator[Block]:
    space, size = grid.problem.space, len(T)
    route = choose_route(("factor", size), len(columns) * size**3 / 4 * bool(T.any()))
    most = min(_WIDEST, 32 * CACHE // size**2) if route.compiled else 8 * CACHE // size**2
    for tile in _progress.track(tiles(len(columns), most), "tiles of λ"):
        root, gain, pivot = _factor(route, R, T, grid.lams[columns[tile]])
        yield Eliminated(
            space, rows, columns[tile], steps, R, T, space.free, variables, gain, pivot, root
        )


def _factor(
    route: Route, R: Triangle, T: np.ndarray, lams: Float[np.ndarray, " lams"]
) -> tuple[Float[np.ndarray, "lams steps variables"], np.ndarray, np.ndarray]:
    """The root, gain and pivot of each step."""
    if not lams.any() and R.diagonal()[:-1].all():  # nothing to eliminate: R is the factor
        return np.linalg.inv(R[:-1, :-1]).T[None], R[None, :-1, -1], R.diagonal()[None, :-1] ** 2
    padded = pad(lams, lam_room(len(lams), route))
    factor = route.run(_inverse_factor, R, T, padded).transpose(2, 0, 1)[: len(lams)]
    return np.ascontiguousarray(factor[..., :-2]), factor[..., -2], factor[..., -1]


def _inverse_factor(R: AnyArray, T: AnyArray, lams: AnyArray) -> AnyArray:
    return inverse_factor(R[..., None], T[..., None], lams)


def lam_room(count: int, route: Route) -> int:
    """How many values of λ to compute for `count`: if compiled, one of a few widths."""
    return bucket(round_up(count, SLAB)) if route.compiled and count > 1 else count


class Solution(NamedTuple):
    """One cell, in the problem's unit. The covariance of `coef` is noise² rootᵀroot."""

    coef: Float[np.ndarray, " terms"]
    root: Float[np.ndarray, "terms terms"]
    own: Float[np.ndarray, "1+terms terms"] | None  # [coef; root] in the own basis, if restated
    rank: int
    dof: float
    error: float


def solve_cell(problem: Problem, lam: float) -> Solution:
    """The one fit at the problem's full size, with all that its uncertainty needs."""
    space, R = problem.space, problem.triangle
    if not lam and problem.rank(space.size) == space.size:
        (root,), (gain,), _ = _factor(AT_ONCE, R, R, np.zeros(1))
        return Solution(gain @ root, root, None, space.size, space.size, R[-1, -1] ** 2)
    grid = grid_of(problem, np.array([space.size]), np.array([lam]), "model")
    if not grid.blocks:
        raise ValueError(
            f"the fit is too ill conditioned to compute with this penalty at λ = {lam:g}: raise λ, "
            "or use a basis whose terms are of like size"
        )
    (block,), rank = grid.blocks, int(grid.ranks[0])
    coef, root = block.minimisers()[0], block.root[0]
    error = squared_errors(block.triangle, coef).item() if lam else block.triangle[-1, -1] ** 2
    dof = block.dof().item() if lam else rank
    if block.restated is None:
        return Solution(coef[0], root, None, rank, dof, error)
    # Along the variables that the data do not see, only the penalty bounds the fit.
    vectors = np.zeros((1 + space.size, space.size))
    vectors[: 1 + rank, :rank] = np.vstack([coef, root])
    np.fill_diagonal(vectors[1 + rank :, rank:], lam**-0.5 if lam else 0)
    working = block.working(vectors)
    return Solution(working[0], working[1:], block.own(vectors), rank, dof, error)
