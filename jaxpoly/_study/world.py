"""The world of a study with a known truth: where its x come from, and where it is tested."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxpoly import _inputs
from jaxpoly._engine.quadrature import Uniform
from jaxpoly._study import distributions
from jaxpoly._study.distributions import Columns, Distribution, DistributionLike, Function, Sampler
from jaxpoly._study.measure import Test, points_of
from jaxpoly._study.sources import Designed, Drawn, Given, Source, given
from jaxpoly.bases import Span
from jaxpoly.bases.family import span_of

Noise: TypeAlias = float | Callable  # a standard deviation, or a function of x that gives one

MAX_POINTS = 10**8  # numbers in the x of one drawn data set


def agree(name: str, value: object, actual: int, source: str) -> None:
    if value is not None and not np.array_equal(value, actual):  # type: ignore[arg-type]
        raise ValueError(f"{name} must be left out or be {actual}, as in {source}; got {value}")


def _uniform(span: Span, flat: bool) -> Distribution:
    ends = span[:, 0] if (span == span[:, :1]).all() else span
    low, high = ends.tolist() if ends.ndim == 1 else ends
    return Distribution.of("domain", Uniform(low, high), span.shape[1], flat)


class Place(NamedTuple):
    """Where the x of the data sets come from: one of `given`, `fixed_x` and `inputs`."""

    sizes: list[int]
    flat: bool  # functions of x take (N,), not (N, d)
    span: Span  # of the x
    domain: Span
    seed: int
    given: Given | None = None
    fixed_x: Columns | None = None
    inputs: Distribution | None = None


def place_of(
    data: _inputs.Values,
    x: _inputs.Values,
    n: _inputs.Grid | None,
    dimension: int | None,
    inputs: DistributionLike,
    domain: _inputs.Domain,
    seed: int,
) -> Place:
    if dimension is not None:
        dimension = _inputs.whole("dimension", dimension, 1, _inputs.MAX_TERMS)
    if data is not None:
        sets = given(data, seed)
        place = Place([sets.n], sets.flat, sets.span, sets.span, seed, given=sets)
    elif x is not None:
        if np.ndim(x) > 2:
            raise ValueError(f"x must have shape (n,) or (n, inputs), got {np.shape(x)}")
        fixed = points_of("x", x, np.shape(x)[1] if np.ndim(x) == 2 else 1)
        flat, span = len(fixed) == 1 and dimension is None, span_of(fixed)
        place = Place([fixed.shape[1]], flat, span, span, seed, fixed_x=fixed)
    else:
        place = _drawn(25 if n is None else n, dimension, inputs, domain, seed)
    count = place.span.shape[1]
    if place.inputs is None:
        agree("n", n, place.sizes[0], "x" if data is None else "data")
        agree("dimension", dimension, count, "x" if data is None else "data")
    return place if domain is None else place._replace(domain=_inputs.span("domain", domain, count))


def _drawn(
    n: _inputs.Grid,
    dimension: int | None,
    inputs: DistributionLike,
    domain: _inputs.Domain,
    seed: int,
) -> Place:
    dimension = dimension or distributions.dimension_of(inputs)
    flat, count = dimension is None, dimension or 1
    if inputs is None:
        drawn = _uniform(_inputs.span("domain", (0, 1) if domain is None else domain, count), flat)
    else:
        drawn = Distribution.of("inputs", inputs, count, flat)
    sizes = _inputs.axis("n", n, _inputs.whole, least=1, most=MAX_POINTS // count).tolist()
    span = drawn.bulk()
    return Place(sizes, flat, span, span, seed, inputs=drawn)


class World(NamedTuple):
    place: Place
    f: Function
    where: Distribution | Columns  # errors are averaged
    noise: Sampler  # of variance 1
    designed: bool
    averaged: bool  # the noise is, in closed form

    @classmethod
    def of(
        cls,
        place: Place,
        f: Callable,
        test: DistributionLike,
        noise_shape: DistributionLike,
        designed: bool,
        averaged: bool,
    ) -> "World":
        where: Distribution | Columns
        if test is None:
            where = place.inputs or _uniform(place.domain, place.flat)
        elif distributions.is_range(test) or callable(test) or hasattr(test, "rvs"):
            where = Distribution.of("test", test, place.span.shape[1], place.flat)
        else:
            where = points_of("test", test, place.span.shape[1])
        truth = distributions.function("f", f, place.flat)
        noise = distributions.unit_noise(noise_shape)
        return cls(place, truth, where, noise, designed, averaged)

    def test(self, noise: Noise) -> Test:
        return Test(
            self.where, self.f, distributions.noise_level(noise, self.place.flat), self.place.seed
        )

    def source(self, n: int, noise: Noise) -> Source:
        place = self.place
        if place.given is not None:
            return place.given
        shared: dict[str, Any] = {
            "n": n,
            "span": place.span,
            "flat": place.flat,
            "seed": place.seed,
            "fixed_x": place.fixed_x,
            "inputs": place.inputs,
            "f": self.f,
            "level": self.test(noise).level,
            "noise": self.noise,
        }
        return Designed(**shared, noiseless=self.averaged) if self.designed else Drawn(**shared)

    def settings(self) -> dict[str, Any]:
        where, place = self.where, self.place
        test = str(where) if isinstance(where, Distribution) else distributions.describe(where.T)
        if place.fixed_x is not None:
            return {"inputs": "fixed", "x": place.fixed_x.T.ravel(), "test": test}
        return {"inputs": str(place.inputs or "given"), "test": test}
