"""Make a solved fit pass through given points.

Moving a fit by rootᵀv raises twice its loss by ‖v‖², whatever its basis and penalty. So the best
fit under a constraint is the shortest v that meets it.
"""

import numpy as np
from jaxtyping import Float

from jaxpoly._engine.cells import Solution
from jaxpoly._engine.problem import Problem
from jaxpoly._inputs import Method, Sample
from jaxpoly.core.scores import dof_shares, squared_errors
from jaxpoly.core.triangle import triangle

_ROUNDING = 1e-11  # below this share of its size, a point adds nothing to those before it


def with_rows(sample: Sample, pins: Sample, weight: float) -> Sample:
    weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
    return sample._replace(
        x=np.hstack([sample.x, pins.x]),
        y=np.append(sample.y, pins.y),
        weights=np.append(weights, np.full(len(pins.y), weight)),
    )


def observed(problem: Problem, pins: Sample) -> Problem:
    """With the pins as data too. A fit through them is the same, but they may be what fixes it."""
    weight = problem.total_weight / problem.n
    rows = np.sqrt(weight) * problem._replace(sample=pins).rows()
    return problem._replace(
        sample=with_rows(problem.sample, pins, weight),
        triangle=triangle(np.vstack([problem.triangle, rows])),
    )


def moved(
    problem: Problem,
    solved: Solution,
    v: Float[np.ndarray, " terms"],
    keep: np.ndarray | None = None,
) -> Solution:
    """The fit moved by rootᵀv, and left uncertain only in the directions that `keep` spans."""

    def apply(rows: Float[np.ndarray, "1+terms terms"]) -> np.ndarray:
        return np.vstack([rows[0] + v @ rows[1:], rows[1:] if keep is None else keep @ rows[1:]])

    rows = apply(np.vstack([solved.coef, solved.root]))
    return solved._replace(
        coef=rows[0],
        root=rows[1:],
        own=None if solved.own is None else apply(solved.own),
        error=squared_errors(problem.triangle, rows[:1]).item(),
    )


def pinned(problem: Problem, solved: Solution, lam: float, method: Method) -> Solution:
    """Each pin that says something new takes a degree of freedom from the fit."""
    rows = _independent(problem, method)
    terms, heights, count = rows[:, :-1], rows[:, -1], len(rows)
    Q, R = np.linalg.qr(solved.root @ terms.T, mode="complete")
    v = Q[:, :count] @ np.linalg.solve(R[:count].T, heights - terms @ solved.coef)
    keep = np.vstack([Q[:, count:].T, np.zeros((count, len(Q)))])
    solved = moved(problem, solved, v, keep)
    dof = dof_shares(problem.triangle, solved.root).sum() if lam else solved.rank - count
    return solved._replace(dof=float(dof))


def _independent(problem: Problem, method: Method) -> Float[np.ndarray, "pins terms+1"]:
    """[φ(x) y] of the pins, without those that the ones before them imply."""
    rows = problem._replace(sample=method.pins(problem.sample.log)).rows()
    kept: list[int] = []
    left = rows.copy()  # what the kept pins do not account for
    for i, row in enumerate(left):
        length = np.linalg.norm(row[:-1])
        if length > _ROUNDING * np.linalg.norm(rows[i, :-1]):
            kept.append(i)
            left[i + 1 :] -= np.outer(left[i + 1 :, :-1] @ row[:-1], row) / length**2
        elif abs(row[-1]) > 100 * _ROUNDING * np.abs(rows[:, -1]).max():
            others = f" as well as {', '.join(map(method.point, kept))}" if kept else ""
            raise ValueError(
                f"contradictory constraints: no curve of degree {problem.space.degree} passes "
                f"through {method.point(i)}{others}"
            )
    return rows[kept]
