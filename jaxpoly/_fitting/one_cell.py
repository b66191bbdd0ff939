"""Solve a problem at one λ, and wrap the answer in a `Model`."""

import functools
import math
from dataclasses import replace

import numpy as np

from jaxpoly import _text
from jaxpoly._engine.cells import Solution, solve_cell
from jaxpoly._engine.constrained import solve_constrained
from jaxpoly._engine.problem import Problem, prepare
from jaxpoly._engine.robust import solve_robustly
from jaxpoly._inputs import Method, Sample
from jaxpoly._model import diagnostics, inference
from jaxpoly._model.curve import Curve
from jaxpoly._model.fitted import Statistics, noise_estimate
from jaxpoly._model.model import Model
from jaxpoly.bases import Family, Span


def model_of(
    problem: Problem,
    lam: float,
    span: Span,
    notes: tuple[str, ...] = (),
    solution: Solution | None = None,
) -> Model:
    space, sample, unit = problem.space, problem.sample, problem.unit
    coef, root, own, rank, dof, error = solution or solve_cell(problem, lam)
    if rank < space.size and not lam:
        notes += (
            f"Rank deficient: x determines only {rank} of the {space.size} coefficients, so this "
            "is the minimum-norm fit and has no error bars. Lower the degree or set lam > 0.",
        )
        _text.warn(notes[-1], np.exceptions.RankWarning)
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
        weighting=sample.weighting,
    )
    return Model(
        curve=Curve(space, unit * coef, sample.log),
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


def model_by(
    method: Method,
    sample: Sample,
    family: Family,
    degree: int,
    lam: float,
    notes: tuple[str, ...] = (),
) -> Model:
    """The fit under a method's constraints and loss, with classical errors."""
    problem = prepare(sample, family, degree, lam)
    if method.is_least_squares:
        return model_of(problem, lam, family.span, notes)
    solve = functools.partial(solve_constrained, lam=lam, method=method, span=family.span)
    method = method._replace(errors="classical")
    if method.robust is None:
        model = replace(model_of(problem, lam, family.span, notes, solve(problem)), method=method)
        return _with_goodness(model, np.ones(problem.n, bool))

    found = solve_robustly(problem, solve, method.robust)
    if not found.converged:
        notes += ("The reweighting did not settle, so other curves fit about as well as this.",)
        _text.warn(notes[-1])
    model = model_of(found.problem, lam, family.span, notes, found.solution)
    spare = found.problem.n - model.dof
    statistics = model.statistics._replace(
        n=problem.n,
        noise=noise_estimate(model.statistics.residual, spare),
        noise_known=False,
        freedom=spare,
        scale=problem.unit * found.scale,
    )
    model = replace(model, method=method, sample=sample, statistics=statistics)
    counted = np.ones(problem.n, bool)
    counted[diagnostics.outliers(model)] = False
    return _with_goodness(model, counted)


def _with_goodness(model: Model, counted: np.ndarray) -> Model:
    """R² on the rows that count, against the flat line that the constraints would allow."""
    sample, baseline = model.data().take(counted), inference.baseline(model)
    if baseline is None:
        baseline = np.average(sample.y, weights=sample.weights)
    roots = 1 if sample.weights is None else np.sqrt(sample.weights)
    statistics = model.statistics._replace(total=_length(roots * (sample.y - baseline)))
    if model.method.robust:
        residual = _length(inference.weighted_residuals(model)[counted])
        statistics = statistics._replace(residual=residual)
    return replace(model, statistics=statistics)


def _length(values: np.ndarray) -> float:
    largest = float(np.abs(values).max()) or 1.0
    return largest * float(np.linalg.norm(values / largest))
