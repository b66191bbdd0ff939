"""Bayesian curve fitting (PRML sections 3.3 and 3.5): ridge at λ = α/β, with its uncertainty."""

import dataclasses
import math

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs, _progress, _text
from jaxpoly._engine import scoring
from jaxpoly._engine.cells import grid_of
from jaxpoly._engine.problem import Problem, prepare
from jaxpoly._fitting.one_cell import model_of
from jaxpoly._inputs import Values
from jaxpoly._model import inference
from jaxpoly._model.model import Model
from jaxpoly.bases import Basis


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Model):
    """What `posterior` returns: a `Model` whose `coef` and `cov` describe the posterior."""

    alpha: float
    beta: float
    log_evidence: float

    @property
    def mean(self) -> Float[np.ndarray, " terms"]:
        return self.coef

    def std(self, x: Values) -> Values:
        """√(1/β + φ(x)ᵀ cov φ(x)): the predictive standard deviation at this β (PRML eq. 3.59).

        Args:
            x: the points.

        Returns:
            A value for each point.
        """
        points, shape, _ = self._points(x)
        std = self.statistics.noise * np.sqrt(1 + inference.leverage(self, points))
        return std.reshape(shape)[()]

    def draw(
        self, x: Values, count: int = 5, seed: _inputs.Seed = 0
    ) -> Float[np.ndarray, "count *x"]:
        """Sample curves from the posterior.

        Args:
            x: where to evaluate them.
            count: how many.
            seed: a whole number or a JAX key.

        Returns:
            A row for each curve.
        """
        points, shape, _ = self._points(x)
        size = (_inputs.whole("count", count, least=1), len(self.root))
        rng = np.random.default_rng(_inputs.seed(seed))
        deviates = rng.standard_normal(size)
        if not self.statistics.noise_known:  # each curve has its own noise level: Student's t
            freedom = inference.freedom(self)
            deviates /= np.sqrt(rng.chisquare(freedom, (size[0], 1)) / freedom)
        coef = self.curve.coef + self.statistics.noise * deviates @ self.root
        return (coef @ self.curve.terms(points)).reshape(-1, *shape)

    def kernel(self, x: Values, other: Values) -> Values:
        """β φ(x)ᵀ cov φ(x′): the equivalent kernel (PRML eq. 3.62).

        Args:
            x: where the fit is read.
            other: where a reading was taken, x′.

        Returns:
            The weight of each reading at each x.
        """
        (first, rows, _), (second, columns, _) = self._points(x), self._points(other)
        left, right = (self.root @ self.curve.terms(points) for points in (first, second))
        return (left.T @ right).reshape(rows + columns)[()]


@_progress.reported
def posterior(
    x: Values,
    y: Values,
    degree: int | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    missing: str = "raise",
    penalty: _inputs.PenaltyLike = None,
) -> Posterior:
    """The posterior under a prior N(0, 1/α) on each penalised coefficient and noise N(0, 1/β).

    Whichever of `alpha` and `beta` is left out is set to maximise the evidence. A free intercept
    has a flat prior. An estimated β is uncertain: it rests on n − dof degrees of freedom (PRML
    eq. 3.95), so intervals and draws then follow Student's t.

    Args:
        x, y, degree, basis, penalize_intercept, domain, missing, penalty: as in `fit`, but the
            degree is not chosen.
        alpha: the precision of the prior.
        beta: the precision of the noise.

    Returns:
        A `Posterior`, whose mean is the ridge fit at λ = α/β.

    >>> posterior([0, 1, 2, 3], [10, 11, 12, 13], 1, 1, 1, basis="monomial").mean.round(4).tolist()
    [10.25, 0.8333]
    """
    sample = _inputs.sample(x, y, missing=missing)
    family = _inputs.family(sample, basis, penalize_intercept, domain, penalty)
    degree = _inputs.degree(degree, family)
    alpha = None if alpha is None else _inputs.number("alpha", alpha, positive=True)
    beta = None if beta is None else _inputs.number("beta", beta, positive=True)
    least_lam = alpha / beta if alpha and beta else 0
    problem = prepare(sample, family, degree, least_lam)
    free = problem.space.free_terms(problem.space.size)
    lam = least_lam or _most_evident(problem, alpha, beta)

    evidence, twice_loss = (a.item() for a in _evidence(problem, np.array([lam]), alpha, beta))
    if beta:
        noise = math.sqrt(1 / beta)
    elif alpha:
        noise = math.sqrt(lam / alpha)
    else:
        noise = problem.unit * math.sqrt(twice_loss / (problem.n - free))
    noise_known = beta is not None
    beta = beta or 1 / noise / noise
    alpha = alpha or lam * beta
    note = f"α = {alpha:.6g}, β = {beta:.6g}, log evidence {evidence:.6g}"
    model = model_of(problem, lam, family.span, (note,))
    fields = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    fields["statistics"] = model.statistics._replace(noise=noise, noise_known=noise_known)
    return Posterior(**fields, alpha=alpha, beta=beta, log_evidence=evidence)


def _evidence(
    problem: Problem, lams: np.ndarray, alpha: float | None, beta: float | None
) -> tuple[Float[np.ndarray, " lams"], Float[np.ndarray, " lams"]]:
    fitted = scoring.training(grid_of(problem, np.array([problem.space.size]), lams))
    precision = beta if beta or alpha is None else alpha / lams
    return scoring.log_evidence(problem, fitted, precision)[0], fitted.twice_loss[0]


def _most_evident(problem: Problem, alpha: float | None, beta: float | None) -> float:
    """The λ = α/β of greatest evidence, by ever finer grids: there may be several local peaks."""
    space = problem.space
    variation = math.hypot(*problem.triangle[space.free :, -1])
    if beta is None and variation < 1e-14 * math.sqrt(problem.n):
        raise ValueError("beta cannot be estimated, since y does not vary; pass beta=")
    if space.size == space.free_terms(space.size) and alpha is None:
        return 1.0  # nothing is penalised, so α has no effect
    unit_cost = space.from_own
    if space.penalty is not None:
        unit_cost = unit_cost @ space.penalty(space.size).from_plain
    # How strongly the data see each function of unit penalty: λ matters only near those squared.
    seen = np.abs(problem.triangle[:-1, :-1]).max(axis=0) / math.sqrt(problem.n)
    lengths = np.log(np.abs(np.where(seen > 0, seen, 1)[:, None] * unit_cost).max(axis=0))
    low, high = 2 * lengths.min() - 70, 2 * lengths.max() + math.log(problem.n) + 35
    if alpha is not None:  # then λ = α × the noise variance
        centre = math.log(alpha) + 2 * math.log(problem.unit)
        low, high = min(low, centre - 70), max(high, centre + 10)
    logs = np.linspace(max(low, -650), min(high, 650), 256)
    for refinement in range(4):
        evidence, _ = _evidence(problem, np.exp(logs), alpha, beta)
        peak, ends = int(np.nanargmax(evidence)), np.flatnonzero(~np.isnan(evidence))[[0, -1]]
        if not refinement and evidence[peak] - np.nanmax(evidence[ends]) < 1e-9:
            lacking = "noise" if evidence[ends[0]] > evidence[ends[1]] else "trend"
            message = f"the evidence has no peak in α/β, since the data show no {lacking}"
            _text.warn(message)
            break
        if refinement < 3:
            logs = np.linspace(logs[max(peak - 1, 0)], logs[min(peak + 1, len(logs) - 1)], 128)
    return math.exp(logs[peak])
