"""One fit: check, reduce, solve, and wrap the answer in a `Model`."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly import _inputs
from jaxpoly._engine.cells import solve_cell
from jaxpoly._engine.problem import Problem, prepare, union
from jaxpoly._model.model import Model, Statistics, noise_estimate
from jaxpoly.core.bases import Basis, Polynomial


def fit(
    x: ArrayLike,
    y: ArrayLike,
    degree: int | None = None,
    lam: float = 0.0,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    missing: str = "raise",
) -> Model:
    """Minimise ½ Σ wᵢ (fit(xᵢ) − yᵢ)² + ½ λ‖θ‖², where θ are the coefficients of `basis`.

    Args:
        x: numbers, dates, durations or periods of shape (N,); or several inputs, of shape
            (N, d) or as a dict of columns. Labelled arguments are aligned by their labels.
        degree: the highest total degree. Only a basis of fixed size may leave it out.
        basis: "scaled", "monomial", "standardized", "legendre", "chebyshev", or a `Fourier`,
            `Gaussian` or `Sigmoidal` object. It decides what λ penalises.
        domain: the (low, high) that the basis maps to [−1, 1]; by default the range of x.
        weights: relative precisions. The noise level is estimated.
        sigma: absolute errors of y, instead of weights.
        missing: "drop" leaves out rows with NaN or masked entries.

    >>> fit([0, 5, 10], [1, 11, 21], degree=1).coef.round(12).tolist()
    [1.0, 2.0]
    """
    sample = _inputs.sample(x, y, weights, sigma, missing)
    kind = _inputs.basis(basis, len(sample.x))
    degree, lam = _inputs.degree(degree, kind, len(sample.x)), _inputs.number("lam", lam)
    return fit_problem(prepare(sample, kind, degree, lam, penalize_intercept, domain), lam)


def fit_problem(problem: Problem, lam: float, notes: tuple[str, ...] = ()) -> Model:
    space, sample, unit, R = problem.space, problem.sample, problem.unit, problem.triangle
    size = len(R) - 1
    rank = problem.rank(size)
    root, gain, restated = solve_cell(problem, lam, rank)
    coef, solved = gain @ root, R if restated is None else restated.triangle

    if lam:
        dof = float(((root @ solved[:, :-1].T) ** 2).sum())
        residual = math.hypot(*(solved[:, :-1] @ coef - solved[:, -1]))
    else:
        dof, residual = rank, math.hypot(*solved[rank:, -1].tolist())
    noise = noise_estimate(unit * residual, problem.n - dof)
    if rank < size and not lam:
        notes += (
            f"Rank deficient: x determines only {rank} of the {size} coefficients, so this is the "
            "minimum-norm fit and has no error bars. Lower the degree or set lam > 0.",
        )
        warnings.warn(notes[-1], np.exceptions.RankWarning, stacklevel=3)
        root = np.full_like(root, np.nan)

    coef, powers = unit * coef, None
    if restated:
        if isinstance(space.basis, Polynomial) and space.basis.raw:
            # Far from 0 these would cancel if they were converted from the working basis.
            powers = np.vstack([coef, root]) @ restated.to_own.T
            powers = powers if space.spreads is None else powers / space.spreads
        coef, root = coef @ restated.to_working.T, root @ restated.to_working.T
    statistics = Statistics(
        n=problem.n,
        dropped=sample.dropped,
        rank=rank,
        dof=dof,
        residual=unit * residual,
        total=unit * math.hypot(*R[1:, -1].tolist()),
        noise=1.0 if sample.absolute else noise,
        noise_known=sample.absolute,
        weighting="sigma" if sample.absolute else None if sample.weights is None else "weights",
    )
    return Model(
        space=space,
        lam=lam,
        working=coef,
        root=root,
        statistics=statistics,
        span=problem.span if space.domain is problem.span else union(problem.span, space.domain),
        names=sample.names,
        y_name=sample.y_name,
        origin=sample.origin,
        notes=notes,
        powers=powers,
        sample=sample,
        named=sample.named,
    )
