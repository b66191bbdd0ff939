"""The measure of a fit's error: weighted points that stand for the test distribution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly._engine import quadrature
from jaxpoly._engine.problem import unit_of
from jaxpoly._engine.shapes import power_of_two
from jaxpoly._inputs import Sample
from jaxpoly._study.distributions import Columns, Distribution, Function
from jaxpoly._study.sampling import even_points

_MOST_NUMBERS = 2**21  # in a sample of test points
_MOST_SOBOL_INPUTS = 1024


class Measure(NamedTuple):
    points: Sample  # y is the truth, or held-out data; the weights add up to 1
    levels: Float[np.ndarray, " points"]  # of the noise; 0 if y holds it already
    sampled: bool  # the points are a random sample, whose luck belongs in the error bars

    @property
    def weights(self) -> Float[np.ndarray, " points"]:
        return np.asarray(self.points.weights)


def _equally(x: Columns, y: np.ndarray, levels: np.ndarray, sampled: bool) -> Measure:
    return Measure(Sample(x, y, np.full(len(y), 1 / len(y))), levels, sampled)


def held_out(sample: Sample) -> Measure:
    return _equally(sample.x, sample.y, np.zeros(len(sample.y)), sampled=True)


class Test(NamedTuple):
    """What errors are averaged over, and the truth there."""

    where: Distribution | Columns
    f: Function
    level: Function
    seed: int

    def measure(self, terms: Callable[[Columns], np.ndarray] | None, most: int) -> Measure:
        """For fits that are sums of `terms`, if known. A sample has up to `most` points."""
        where = self.where
        if not isinstance(where, Distribution):
            return _equally(where, self.f(where), self.level(where), sampled=False)
        if where.inputs == 1 and where.has_quantiles:
            return self._by_quadrature(where, terms)
        rng = np.random.default_rng([self.seed, 0, 2])
        count = min(most, power_of_two(_MOST_NUMBERS // where.inputs, least=512))
        if where.has_quantiles and where.inputs <= _MOST_SOBOL_INPUTS:
            x = where.at(even_points(where.inputs, count, rng))
        else:
            x = where.draw(rng, (count,))
        return _equally(x, self.f(x), self.level(x), sampled=True)

    def _by_quadrature(self, where: Distribution, terms: Callable | None) -> Measure:
        rough = where.at(np.linspace(0.01, 0.99, 64)[:, None])
        truth = self.f(rough)
        centre, unit = np.median(truth), unit_of(np.append(truth, self.level(rough)))

        def integrands(x: np.ndarray) -> np.ndarray:
            swing = (self.f(x[None]) - centre) / unit
            rows = [swing, self.level(x[None]) / unit]
            if terms is not None:
                rows.append(terms(x[None]))
            # The small constants keep rounding noise in a flat f from counting as roughness.
            return np.vstack([swing + 1e-3, np.vstack(rows) ** 2 + 1e-6])

        # An estimator without terms must predict at every point, so it starts with fewer.
        x, weights = quadrature.nodes(where.given, integrands, panels=8 if terms is None else 32)
        return Measure(Sample(x[None], self.f(x[None]), weights), self.level(x[None]), False)


def points_of(name: str, given: _inputs.Values, inputs: int) -> Columns:
    x = _inputs.reals(name, given).astype(float)
    if inputs > 1 and x.shape[-1:] != (inputs,):
        raise ValueError(f"{name} must have {inputs} columns, got shape {x.shape}")
    return x.reshape(-1, inputs).T
