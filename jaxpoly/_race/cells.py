"""The problems that the optimisers race on, with their exact answers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine.cells import grid_of
from jaxpoly._engine.problem import Problem
from jaxpoly.core.pivoting import plain_penalty


class Cells(NamedTuple):
    """The grid, flattened. A degree is a mask over the columns of the largest design."""

    mask: Bool[Any, "cells terms"]
    penalty: Float[Any, "cells terms"]
    start: Float[Any, "cells terms"]
    optimum: Float[Any, "cells terms"]
    rate: Float[Any, " cells"]  # 1/L
    scale: Float[Any, " cells"]  # of y, or of the start if that is larger

    def take(self, chosen: Int[np.ndarray, " chosen"], size: int) -> Cells:
        """Some of the cells, cut to their first `size` terms."""
        return Cells(*(part[chosen, :size] if part.ndim == 2 else part[chosen] for part in self))


def in_own_basis(problem: Problem, triangle: np.ndarray) -> Float[np.ndarray, "terms+1 terms+1"]:
    return np.column_stack(
        [triangle[:, :-1] @ problem.space.from_own, triangle[:, -1] * problem.unit]
    )


def cells_of(
    problem: Problem, R: np.ndarray, sizes: np.ndarray, lams: np.ndarray, theta: np.ndarray
) -> tuple[Cells, Float[np.ndarray, "degrees lams 2"]]:
    """The cells, and the largest and smallest eigenvalue of each one's XᵀX + diag(λ)."""
    space, terms = problem.space, len(theta)
    optimum = np.zeros((len(sizes), len(lams), terms))
    for block in grid_of(problem, sizes, lams, "model").blocks:
        block.put(optimum, problem.unit * block.own(block.minimisers()))
    mask = np.broadcast_to(np.arange(terms) < sizes[:, None, None], optimum.shape)
    penalty = mask * lams[:, None] * plain_penalty(terms, space.free).diagonal()

    curvatures = np.empty((*mask.shape[:2], 2))
    for row, size in enumerate(sizes):
        roots = hessian_root(R, penalty[row, :, :size])
        curvatures[row] = np.linalg.svd(roots, compute_uv=False)[:, [0, -1]] ** 2

    masks, penalties = mask.reshape(-1, terms), penalty.reshape(-1, terms)
    starts, optima = masks * theta, masks * optimum.reshape(-1, terms)
    scales = np.maximum(np.abs(problem.sample.y).max(), np.abs(starts).max(axis=1))
    scales[scales == 0] = 1
    rates = 1 / curvatures[..., 0].ravel()
    return Cells(masks, penalties, starts, optima, rates, scales), curvatures


def hessian_root(
    R: np.ndarray, penalty: Float[np.ndarray, "*lams size"]
) -> Float[np.ndarray, "*lams 2*size size"]:
    """A with AᵀA = XᵀX + diag(λ). Its singular values keep the digits that squaring would lose."""
    size = penalty.shape[-1]
    ridge = np.sqrt(penalty[..., None]) * np.eye(size)
    return np.concatenate([np.broadcast_to(R[:size, :size], ridge.shape), ridge], axis=-2)
