"""Bias² and variance in closed form. With fixed inputs a fit is linear in y."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxpoly._engine.cells import Block, lanes, solve_cells
from jaxpoly._engine.problem import Problem
from jaxpoly._engine.reduce import reduce
from jaxpoly._engine.runtime import kernel, pad
from jaxpoly._inputs import Sample
from jaxpoly._study.setup import Setup
from jaxpoly._study.world import Function
from jaxpoly.core.scores import smoother_norms

_smoother_norms = kernel(smoother_norms)


class Noiseless(NamedTuple):
    problem: Problem  # y is the truth, so its fit is the mean fit
    noise_root: Float[np.ndarray, "terms+1 terms"]  # Φᵀy has covariance noise_rootᵀ noise_root


def noiseless(setup: Setup, f: Function, level: Function) -> Noiseless:
    x, space = np.asarray(setup.source.fixed_x), setup.space
    sample, levels = Sample(x[None], f(x)), level(x) / setup.unit
    R = reduce(space, sample, setup.unit)
    if np.ptp(levels):
        noise_root = reduce(space, sample._replace(weights=levels**2), setup.unit)
    else:
        noise_root = levels[0] * R
    if space.standardized:
        space = space.with_spreads(space.spreads_from(R, len(x)))
    return Noiseless(Problem(sample, space, setup.source.span, setup.unit, R), noise_root[:, :-1])


def _responsive(block: Block) -> Float[np.ndarray, "lams steps terms"]:
    """The inverse factor, less the directions that the data cannot see and noise cannot move."""
    if block.restated is None:
        return block.root
    return block.working(block.root * np.any(block.triangle[:, :-1], axis=0, keepdims=True).T)


def exact_scores(
    setup: Setup, truth: Noiseless, lams: Float[np.ndarray, " lams"]
) -> tuple[dict[str, np.ndarray], Bool[np.ndarray, " degrees"]]:
    ranks = truth.problem.ranks(setup.sizes)
    bias2, variance = np.empty((2, len(setup.sizes), len(lams)))
    for block in solve_cells(truth.problem, setup.sizes, lams, ranks, for_variance=True):
        with np.errstate(all="ignore"):  # cells that belong to other blocks may overflow
            bias = block.working(block.minimisers()) @ setup.metric.T - setup.target
            root = pad(_responsive(block), lanes(len(block.root)))
            norms = _smoother_norms(root @ setup.metric.T, root @ truth.noise_root.T)
            block.put(bias2, (bias**2).sum(axis=2) + setup.beyond)
            block.put(variance, norms[block.steps].T)
    return {"bias2": bias2, "variance": variance}, ranks < setup.sizes


def exact_profile(
    setup: Setup, truth: Noiseless, size: int, lam: float, terms: Float[np.ndarray, "terms points"]
) -> tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]:
    """The mean and variance of one cell's fit at some points."""
    sizes = np.array([size])
    (block,) = solve_cells(
        truth.problem, sizes, np.array([lam]), truth.problem.ranks(sizes), for_variance=True
    )
    root = _responsive(block)[0, : block.steps[0] + 1]
    response = truth.noise_root @ root.T @ (root @ terms)
    return block.working(block.minimisers()[0, 0]) @ terms, (response**2).sum(axis=0)
