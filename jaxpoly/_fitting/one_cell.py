"""Solve a problem at one λ, and wrap the answer in a `Model`."""

import math
import warnings

import numpy as np

from jaxpoly._engine.cells import solve_cell
from jaxpoly._engine.problem import Problem
from jaxpoly._model.curve import Curve
from jaxpoly._model.fitted import Statistics, noise_estimate
from jaxpoly._model.model import Model
from jaxpoly.bases import Span


def model_of(problem: Problem, lam: float, span: Span, notes: tuple[str, ...] = ()) -> Model:
    space, sample, unit = problem.space, problem.sample, problem.unit
    coef, root, own, rank, dof, error = solve_cell(problem, lam)
    if rank < space.size and not lam:
        notes += (
            f"Rank deficient: x determines only {rank} of the {space.size} coefficients, so this "
            "is the minimum-norm fit and has no error bars. Lower the degree or set lam > 0.",
        )
        warnings.warn(notes[-1], np.exceptions.RankWarning, stacklevel=3)
        root = np.full_like(root, np.nan)
    known = None if own is None else space.own_to_reported(own)
    if known is not None:
        known = np.vstack([unit * known[0], np.where(np.isnan(root), np.nan, known[1:])])

    residual = unit * math.sqrt(error)
    about_mean = problem.triangle[int(space.basis.constant) :, -1]
    statistics = Statistics(
        n=problem.n,
        dropped=sample.dropped,
        rank=rank,
        dof=dof,
        residual=residual,
        total=unit * math.hypot(*about_mean.tolist()),
        noise=1.0 if sample.absolute else noise_estimate(residual, problem.n - dof),
        noise_known=sample.absolute,
        weighting="sigma" if sample.absolute else None if sample.weights is None else "weights",
    )
    return Model(
        curve=Curve(space, unit * coef),
        lam=lam,
        root=root,
        statistics=statistics,
        span=span,
        names=sample.names,
        y_name=sample.y_name,
        origin=sample.origin,
        notes=notes,
        known=known,
        sample=sample,
        named=sample.named,
    )
