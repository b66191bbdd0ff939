"""Bias² and variance in closed form. With fixed inputs a fit is linear in y."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxpoly._engine.cells import grid_of, lam_room
from jaxpoly._engine.problem import Problem
from jaxpoly._engine.reduce import reduce
from jaxpoly._engine.route import choose_route
from jaxpoly._engine.shapes import pad
from jaxpoly._inputs import Sample
from jaxpoly._study.measure import Setup
from jaxpoly._study.sources import Function
from jaxpoly.core.scores import smoother_norms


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
    return Noiseless(Problem(sample, space, setup.unit, R).standardized(), noise_root[:, :-1])


def exact_scores(
    setup: Setup, truth: Noiseless, lams: Float[np.ndarray, " lams"]
) -> tuple[dict[str, np.ndarray], Bool[np.ndarray, " degrees"]]:
    grid = grid_of(truth.problem, setup.sizes, lams, "variance")
    bias2, variance = grid.blank(), grid.blank()
    for block in grid.blocks:
        route = choose_route(
            ("smoother", setup.space.size), 3 * block.gain.size * setup.space.size**2
        )
        with np.errstate(all="ignore"):  # the steps past a degree's own may overflow
            bias = block.working(block.minimisers()) @ setup.metric.T - setup.target
            root = pad(block.working(block.root), lam_room(len(block.columns), route))
            norms = route.run(smoother_norms, root @ setup.metric.T, root @ truth.noise_root.T)
            block.put(bias2, (bias**2).sum(axis=2) + setup.beyond)
            block.put(variance, norms[block.steps, : len(block.columns)].T)
    return {"bias2": bias2, "variance": variance}, grid.ranks < setup.sizes


def exact_profile(
    setup: Setup, truth: Noiseless, size: int, lam: float, terms: Float[np.ndarray, "terms points"]
) -> tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]:
    """The mean and variance of one cell's fit at some points."""
    (block,) = grid_of(truth.problem, np.array([size]), np.array([lam]), "variance").blocks
    root = block.working(block.root[0])
    response = truth.noise_root @ root.T @ (root @ terms)
    return block.working(block.minimisers()[0, 0]) @ terms, (response**2).sum(axis=0)
