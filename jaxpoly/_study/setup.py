"""What all the data sets of a study share: the basis, and the measure of a fit's error."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs
from jaxpoly._engine import quadrature
from jaxpoly._engine.problem import prepare, union, unit_of
from jaxpoly._engine.reduce import reduce
from jaxpoly._engine.space import Space
from jaxpoly._inputs import Sample
from jaxpoly._study import world
from jaxpoly._study.world import Function, Source
from jaxpoly.core.bases import Basis, Span


class Setup(NamedTuple):
    """With c a fit's working coefficients, its mean squared distance from the truth, over the
    test distribution and in units of `unit`², is ‖metric · c − target‖² + beyond.
    """

    source: Source
    space: Space
    sizes: Int[np.ndarray, " degrees"]
    unit: float
    metric: Float[np.ndarray, "terms terms"]
    target: Float[np.ndarray, " terms"]
    beyond: float  # the part of the truth that no fit in this basis can reach
    noise: float


def space_for(
    source: Source,
    basis: Basis,
    degree: int,
    least_lam: float,
    penalize_intercept: Any,
    domain: Span,
) -> Space:
    if source.fixed_x is not None:
        sample = Sample(source.fixed_x[None], np.zeros(source.n))
        ends = domain[:, 0] if np.ptp(domain) else None
        space = prepare(sample, basis, degree, least_lam, penalize_intercept, ends).space
        return space.with_spreads(None)
    # Terms that the data do not determine take their size from the whole domain.
    span = union(source.span, domain) if basis.size(degree, 1) > source.n else source.span
    free = _inputs.free_intercept(penalize_intercept)
    return Space(basis, degree, basis.parameters(degree, span), domain, free)


def test_points(space: Space, test: Any, f: Function, level: Function) -> Sample:
    """Weighted points, and the truth at them, that stand for the test distribution."""
    if hasattr(test, "ppf"):
        rough = test.ppf(np.linspace(0.01, 0.99, 64))
        truth = f(rough)
        centre, unit = np.median(truth), unit_of(np.append(truth, level(rough)))

        def integrands(x: np.ndarray) -> np.ndarray:
            swing, terms = (f(x) - centre) / unit, space.terms(x[None])
            terms = terms[-1:] if space.polynomial else terms  # the highest power is the roughest
            squares = np.vstack([swing, level(x) / unit, terms]) ** 2
            # The small constants keep rounding noise in a flat f from counting as roughness.
            return np.vstack([swing + 1e-3, squares + 1e-6])

        x, weights = quadrature.nodes(test, integrands)
        return Sample(x[None], f(x), weights)
    x = world.pilot("test", test) if callable(test) else _inputs.reals("test", test).ravel()
    return Sample(x[None], f(x), np.full(len(x), 1 / len(x)))


def measure(
    source: Source, space: Space, degrees: np.ndarray, test: Sample, levels: np.ndarray
) -> Setup:
    """`levels` are the noise's standard deviations at the test points."""
    unit = unit_of(np.concatenate([test.y, levels, source.read(slice(0, 1))[1][0]]))
    R = reduce(space, test, unit)
    noise = np.average((levels / unit) ** 2, weights=test.weights)
    return Setup(
        source, space, space.sizes(degrees), unit, R[:-1, :-1], R[:-1, -1], R[-1, -1] ** 2, noise
    )
