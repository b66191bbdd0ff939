"""Solve a problem over a degree × λ grid, in as few blocks of cells as accuracy allows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine.problem import Problem
from jaxpoly._engine.runtime import bucket, kernel, pad, tiles
from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.pivoting import Restated, plain_penalty, restate

_factor = kernel(lambda R, T, lams: inverse_factor(R[..., None], T[..., None], lams))
_restate = kernel(restate, "free")


class Block(NamedTuple):
    """Cells that share a factorisation for each λ.

    Its variables are the working coefficients, or new ones if `restated` is set. After step k
    the minimiser is Σ gainⱼ rootⱼ and the inverse Hessian is Σ rootⱼ rootⱼᵀ, over j ≤ k.
    """

    rows: Int[np.ndarray, " degrees"]  # places in the grid
    columns: Int[np.ndarray, " lams"]
    valid: Bool[np.ndarray, "degrees lams"]  # the other cells belong to another block
    steps: Int[np.ndarray, " degrees"]  # the step at which each degree is solved
    triangle: Float[np.ndarray, "terms+1 terms+1"]
    penalty: Float[np.ndarray, "terms terms"]
    root: Float[np.ndarray, "lams terms terms"]
    gain: Float[np.ndarray, "lams terms"]
    pivot: Float[np.ndarray, "lams terms"]
    restated: Restated | None

    def minimisers(self) -> Float[np.ndarray, "lams degrees terms"]:
        return (self.root * self.gain[..., None]).cumsum(axis=1)[:, self.steps]

    def working(self, vectors: Float[np.ndarray, "*any terms"]) -> Float[np.ndarray, "*any terms"]:
        return vectors if self.restated is None else vectors @ self.restated.to_working.T

    def own(self, vectors: Float[np.ndarray, "*any terms"], to_own: np.ndarray) -> np.ndarray:
        return vectors @ (to_own if self.restated is None else self.restated.to_own).T

    def put(self, grid: np.ndarray, values: Float[np.ndarray, "lams degrees ..."]) -> None:
        rows, columns = np.nonzero(self.valid)
        grid[self.rows[rows], self.columns[columns]] = values[columns, rows]


def solve_cells(
    problem: Problem,
    sizes: Int[np.ndarray, " degrees"],
    lams: Float[np.ndarray, " lams"],
    ranks: Int[np.ndarray, " degrees"],
    wanted: Bool[np.ndarray, "degrees lams"] | bool = True,
    for_variance: bool = False,
) -> Iterator[Block]:
    """Blocks that between them hold each wanted cell once.

    A smoother's variance uses the inverse factor twice, so `for_variance` pivots sooner.
    """
    space, R = problem.space, problem.triangle
    size = len(R) - 1
    consistent = ranks.max() >= problem.n and not for_variance
    pivoted = space.needs_pivoting(sizes, lams, ranks, consistent, problem.total_weight)

    def blocks(
        rows: np.ndarray, cells: np.ndarray, steps: np.ndarray, T: np.ndarray, new: Restated | None
    ) -> Iterator[Block]:
        triangle = R if new is None else new.triangle
        needed = np.flatnonzero(cells.any(axis=0))
        for tile in tiles(len(needed), min(128, 2**22 // size**2)):
            columns = needed[tile]
            factor = _factor(triangle, T, pad(lams[columns], lanes(len(columns))))
            factor = np.ascontiguousarray(factor.transpose(2, 0, 1)[: len(columns)])
            parts = factor[..., :size], factor[..., size], factor[..., -1]
            yield Block(rows, columns, cells[:, columns], steps, triangle, T, *parts, new)

    T = space.penalty if lams.any() else np.zeros((size, size))
    yield from blocks(np.arange(len(sizes)), ~pivoted & wanted, sizes - 1, T, None)
    pivoted &= wanted
    for row in np.flatnonzero(pivoted.any(axis=1)):
        new = _restate(R, space.members, sizes[row], ranks[row], space.free)
        T = plain_penalty(size, space.free)
        yield from blocks(np.array([row]), pivoted[row : row + 1], np.array([size - 1]), T, new)


def solve_cell(
    problem: Problem, lam: float, rank: int
) -> tuple[np.ndarray, np.ndarray, Restated | None]:
    """The root, gain and change of variables of one fit at the problem's full size."""
    R = problem.triangle
    size = len(R) - 1
    if rank == size and not lam:  # no penalty to eliminate: the triangle is already the factor
        from scipy.linalg.lapack import dtrtri

        return dtrtri(R[:-1, :-1])[0].T, R[:-1, -1], None
    (block,) = solve_cells(problem, np.array([size]), np.array([lam]), np.array([rank]))
    return block.root[0], block.gain[0], block.restated


def lanes(count: int) -> int:
    """How many values of λ to compute for `count`: one, or one of a few widths."""
    return count if count == 1 else 8 * bucket(-(-count // 8))


def squared_errors(
    triangle: Float[np.ndarray, "terms+1 terms+1"], coef: Float[np.ndarray, "*cells terms"]
) -> Float[np.ndarray, "*cells"]:
    """Σ w (fit − y)² over the rows behind a triangle."""
    return ((coef @ triangle[:, :-1].T - triangle[:, -1]) ** 2).sum(axis=-1)
