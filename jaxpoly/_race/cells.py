"""The problems that the optimisers race on, with their exact answers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly._engine.problem import Problem
from jaxpoly._engine.scoring import grid_of
from jaxpoly.core.pivoting import plain_penalty


class Cells(NamedTuple):
    """The grid, flattened. A degree is a mask over the columns of the largest design."""

    mask: Float[Any, "cells terms"]
    penalty: Float[Any, "cells terms"]
    start: Float[Any, "cells terms"]
    optimum: Float[Any, "cells terms"]
    rate: Float[Any, " cells"]


def in_own_basis(problem: Problem, triangle: np.ndarray) -> Float[np.ndarray, "terms+1 terms+1"]:
    return np.column_stack(
        [triangle[:, :-1] @ problem.space.members, triangle[:, -1] * problem.unit]
    )


def cells_of(
    problem: Problem, R: np.ndarray, degrees: np.ndarray, lams: np.ndarray, theta: np.ndarray
) -> tuple[Cells, Float[np.ndarray, "degrees lams 2"]]:
    """The cells, and the largest and smallest eigenvalue of each one's XᵀX + diag(λ)."""
    space, terms = problem.space, len(theta)
    sizes = space.sizes(degrees)
    optimum = np.zeros((len(sizes), len(lams), terms))
    for block in grid_of(problem, sizes, lams).blocks:
        block.put(optimum, problem.unit * block.own(block.minimisers(), space.to_own))
    mask = np.broadcast_to(np.arange(terms) < sizes[:, None, None], optimum.shape).astype(float)
    penalty = mask * lams[:, None] * plain_penalty(terms, space.free).diagonal()

    curvatures = np.empty((*mask.shape[:2], 2))
    for row, size in enumerate(sizes):
        data = np.broadcast_to(R[:size, :size], (len(lams), size, size))
        stacked = np.hstack([data, np.sqrt(penalty[row, :, :size, None]) * np.eye(size)])
        curvatures[row] = np.linalg.svd(stacked, compute_uv=False)[:, [0, -1]] ** 2
    flat = (array.reshape(-1, terms) for array in (mask, penalty, mask * theta, mask * optimum))
    return Cells(*flat, rate=1 / curvatures[..., 0].ravel()), curvatures  # type: ignore[misc]
