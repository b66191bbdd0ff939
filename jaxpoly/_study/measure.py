"""What all the data sets of a study share: the basis, and the measure of a fit's error."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs
from jaxpoly._engine import quadrature
from jaxpoly._engine.problem import prepare, unit_of
from jaxpoly._engine.quadrature import Uniform
from jaxpoly._engine.reduce import reduce
from jaxpoly._inputs import Sample
from jaxpoly._study import sources
from jaxpoly._study.sources import Function, Source
from jaxpoly.bases import Family, Space, Span
from jaxpoly.bases.family import union


class Setup(NamedTuple):
    """With c a fit's working coefficients, its mean squared distance from the truth, over the
    test distribution and in units of `unit`², is ‖metric · c − target‖² + beyond.
    """

    source: Source
    family: Family
    space: Space
    sizes: Int[np.ndarray, " degrees"]
    unit: float
    metric: Float[np.ndarray, "terms terms"]
    target: Float[np.ndarray, " terms"]
    beyond: float  # the part of the truth that no fit in this basis can reach
    noise: float


def family_for(source: Source, basis: Any, penalize_intercept: Any, domain: Span) -> Family:
    inside = Uniform(*source.span[:, 0]).ppf(np.linspace(0.05, 0.95, 7))
    sample = Sample((inside if source.fixed_x is None else source.fixed_x)[None], np.zeros(0))
    family = _inputs.family(sample, basis, penalize_intercept)
    return replace(family, span=source.span, domain=domain)


def space_for(source: Source, family: Family, degree: int, least_lam: float) -> Space:
    # Terms that the data do not determine take their size from the whole domain.
    if source.fixed_x is not None or family.size(degree) > source.n:
        family = replace(family, span=union(source.span, family.domain))
    if source.fixed_x is None:
        return family.space(degree)
    sample = Sample(source.fixed_x[None], np.zeros(source.n))
    return prepare(sample, family, degree, least_lam).space.with_std(None)


def test_points(space: Space, test: Any, f: Function, level: Function) -> Sample:
    """Weighted points, and the truth at them, that stand for the test distribution."""
    if hasattr(test, "ppf"):
        rough = test.ppf(np.linspace(0.01, 0.99, 64))
        truth = f(rough)
        centre, unit = np.median(truth), unit_of(np.append(truth, level(rough)))

        def integrands(x: np.ndarray) -> np.ndarray:
            swing, terms = (f(x) - centre) / unit, space.terms(x[None])
            squares = np.vstack([swing, level(x) / unit, terms]) ** 2
            # The small constants keep rounding noise in a flat f from counting as roughness.
            return np.vstack([swing + 1e-3, squares + 1e-6])

        x, weights = quadrature.nodes(test, integrands)
        return Sample(x[None], f(x), weights)
    x = sources.pilot("test", test) if callable(test) else _inputs.reals("test", test).ravel()
    return Sample(x[None], f(x), np.full(len(x), 1 / len(x)))


def measure(
    source: Source,
    family: Family,
    space: Space,
    degrees: np.ndarray,
    test: Sample,
    levels: np.ndarray,
) -> Setup:
    """`levels` are the noise's standard deviations at the test points."""
    unit = unit_of(np.concatenate([test.y, levels, source.read(slice(0, 1))[1][0]]))
    R = reduce(space, test, unit)
    noise = np.average((levels / unit) ** 2, weights=test.weights)
    return Setup(
        source,
        family,
        space,
        family.sizes(degrees),
        unit,
        R[:-1, :-1],
        R[:-1, -1],
        R[-1, -1] ** 2,
        noise,
    )
