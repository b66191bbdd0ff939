"""A data set reduced to its triangular factor, which is all that a fit needs of it."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs
from jaxpoly._engine.reduce import reduce
from jaxpoly._engine.space import Space
from jaxpoly._inputs import Sample
from jaxpoly.core.bases import Basis, Span
from jaxpoly.core.recurrence import leja_rule


class Problem(NamedTuple):
    sample: Sample
    space: Space
    span: Span  # of the data
    unit: float  # y is divided by this power of two, so that its square stays in range
    triangle: Float[np.ndarray, "terms+1 terms+1"]

    @property
    def n(self) -> int:
        return len(self.sample.y)

    @property
    def total_weight(self) -> float:
        return self.n if self.sample.weights is None else float(self.sample.weights.sum())

    def on(self, sample: Sample) -> "Problem":
        """Other rows, in the same working basis."""
        return self._replace(sample=sample, triangle=reduce(self.space, sample, self.unit))

    def part(self, sample: Sample, least_lam: float) -> "Problem":
        """Some of the rows, to be fitted under the scaling that all of them fixed."""
        return _conditioned(self.on(sample), least_lam)

    def rank(self, size: int) -> int:
        """How many of the first `size` terms the data determine."""
        if self.space.single_polynomial:
            return distinct(self.sample.x[0], size)
        return int(numerical_rank(self.triangle[:size, :size], self.n))

    def ranks(self, sizes: Int[np.ndarray, " degrees"]) -> Int[np.ndarray, " degrees"]:
        if self.space.single_polynomial:
            return np.minimum(sizes, self.rank(int(sizes.max())))
        return np.array([self.rank(size) for size in sizes])


def distinct(x: Float[np.ndarray, " n"], enough: int) -> int:
    """The number of different values, counted no further than `enough`."""
    seen = set(x[: 4 * enough].tolist())
    if len(seen) < enough < len(x) / 4:
        for start in range(0, len(x), _inputs.LONG):
            seen.update(np.unique(x[start : start + _inputs.LONG])[:enough].tolist())
    return min(len(seen), enough)


def numerical_rank(R: Float[np.ndarray, "*sets size size"], n: int) -> Any:
    return np.linalg.matrix_rank(R, rtol=1e-14 * max(10, math.sqrt(n)))


def unit_of(y: np.ndarray) -> float:
    return math.ldexp(0.5, math.frexp(max(y.max(), -y.min()))[1])


def union(first: Span, second: Span) -> Span:
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def prepare(
    sample: Sample,
    basis: Basis,
    degree: int,
    least_lam: float,
    penalize_intercept: Any,
    domain: Any,
) -> Problem:
    """Choose a working basis up to `degree`, and reduce the data in it."""
    span = np.array([sample.x.min(axis=1), sample.x.max(axis=1)], dtype=float)
    scale = span if domain is None else _inputs.span("domain", domain, len(span.T), sample.origin)
    free = _inputs.free_intercept(penalize_intercept)
    parameters = basis.parameters(degree, span if domain is None else union(span, scale))
    space, unit = Space(basis, degree, parameters, scale, free), unit_of(sample.y)
    problem = _conditioned(
        Problem(sample, space, span, unit, reduce(space, sample, unit)), least_lam
    )
    space = problem.space
    if space.standardized:
        plain = problem if sample.weights is None else problem.on(sample._replace(weights=None))
        spreads = space.spreads_from(plain.triangle, problem.n)
        problem = problem._replace(space=space.with_spreads(spreads))
    return problem


def _conditioned(problem: Problem, least_lam: float) -> Problem:
    """The same problem, in a working basis built from its own points if it needs one."""
    space, sample = problem.space, problem.sample
    if not (space.single_polynomial and _clustered(problem, least_lam)):
        return problem
    rule = leja_rule(sample.x[0].astype(float), space.degree)[..., None]
    return problem._replace(space=dataclasses.replace(space, parameters=rule)).on(sample)


def _clustered(problem: Problem, lam: float) -> bool:
    """Whether x is so uneven, say from a far outlier, that Chebyshev terms would lose digits."""
    R, space = problem.triangle[:-1, :-1], problem.space
    diagonal = [abs(entry) for entry in R.diagonal().tolist()]
    if min(diagonal) > 1e-3 * diagonal[0]:
        return False
    values = np.linalg.svd(R, compute_uv=False)
    if values[problem.rank(len(R)) - 1] > 1e-5 * values[0]:
        return False
    weak = 1e-10 * problem.total_weight
    return (
        lam == 0
        or space.standardized
        or bool(space.too_weak(np.array([len(R)]), np.array([lam]), weak).any())
    )
