"""A study's world as users give it: functions of x, and distributions of x and of noise."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly._engine.quadrature import Uniform
from jaxpoly.bases import Span
from jaxpoly.bases.family import span_of
from jaxpoly.bases.space import as_passed
from jaxpoly.core.arrays import float64

Columns = Float[np.ndarray, "inputs *points"]
Function = Callable[[Columns], Float[np.ndarray, " *points"]]
Sampler = Callable[[np.random.Generator, tuple], np.ndarray]
# (low, high), a frozen SciPy distribution, or a function of (rng, shape).
DistributionLike: TypeAlias = Any

_PILOT = 2**16  # numbers that stand in for a distribution known only by its sampler


def function(name: str, f: Callable, flat: bool) -> Function:
    """A user's function of x, in float64 and with its answers checked."""
    if not callable(f):
        raise TypeError(f"{name} must be a function of an array, got {_inputs.show(f)}")

    def checked(x: Columns) -> np.ndarray:
        points = as_passed(x, flat)
        with float64(), np.errstate(all="ignore"):
            values = f(points)
        if not flat and np.shape(values) != points.shape[:1]:
            raise ValueError(
                f"{name} must return one value for each row of x, {points.shape}; "
                f"got shape {np.shape(values)}"
            )
        return _inputs.returned(name, values, x[0].reshape(-1)).reshape(x.shape[1:])

    return checked


def noise_level(noise: float | Callable, flat: bool) -> Function:
    if not callable(noise):
        return lambda x: np.broadcast_to(noise, x.shape[1:])
    given = function("noise", noise, flat)

    def level(x: Columns) -> np.ndarray:
        if (values := given(x)).min() < 0:
            at = x[0].flat[values.argmin()]
            raise ValueError(
                f"noise must not be negative, but is {values.min():.6g} at x = {at:.6g}"
            )
        return values

    return level


def _sampler(name: str, given: DistributionLike) -> Sampler:
    if not (callable(given) or hasattr(given, "rvs") or isinstance(given, Uniform)):
        raise TypeError(
            f"{name} must be a SciPy distribution or a function of (rng, shape), "
            f"such as scipy.stats.norm(); got {_inputs.show(given)}"
        )
    if getattr(given, "numargs", 0):
        raise TypeError(f"{name} lacks its parameters: call it, as {given.name}({given.shapes})")

    def draw(rng: np.random.Generator, shape: tuple) -> np.ndarray:
        if isinstance(given, Uniform):
            return given.ppf(rng.random(shape))
        if _is_multivariate(given):
            return np.reshape(given.rvs(size=shape[:-1], random_state=rng), shape)
        has_rvs = hasattr(given, "rvs")
        made = given.rvs(size=shape, random_state=rng) if has_rvs else given(rng, shape)
        if (values := _inputs.reals(name, made)).shape != shape:
            raise ValueError(
                f"{name} must return the shape {shape} it is given, got {values.shape}"
            )
        return values

    return draw


def _is_multivariate(given: DistributionLike) -> bool:
    return hasattr(given, "rvs") and not hasattr(given, "ppf")


def dimension_of(given: DistributionLike) -> int | None:
    """The number of inputs that a multivariate distribution fixes; None for any other."""
    if not _is_multivariate(given):
        return None
    return int(np.size(given.rvs(size=1, random_state=np.random.default_rng(0))))


def is_range(given: DistributionLike) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given) == 1


class Distribution(NamedTuple):
    """Of x. One in a single variable serves each input independently."""

    given: DistributionLike
    sampler: Sampler
    inputs: int
    flat: bool

    @classmethod
    def of(cls, name: str, given: DistributionLike, inputs: int, flat: bool) -> "Distribution":
        if is_range(given):
            given = Uniform(*_inputs.span(name, given)[:, 0].tolist())
        if dimension_of(given) not in (None, inputs):
            raise ValueError(f"{name} has {dimension_of(given)} variables, but x has {inputs}")
        return cls(given, _sampler(name, given), inputs, flat)

    @property
    def has_quantiles(self) -> bool:
        return hasattr(self.given, "ppf")

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Columns:
        if self.flat:
            return self.sampler(rng, shape)[None]
        return np.moveaxis(self.sampler(rng, (*shape, self.inputs)), -1, 0)

    def at(self, quantiles: Float[np.ndarray, "*points inputs"]) -> Columns:
        return np.moveaxis(self.given.ppf(quantiles), -1, 0)

    def _pilot(self) -> Columns:
        return self.draw(np.random.default_rng(0), (max(1024, _PILOT // self.inputs),))

    def bulk(self) -> Span:
        """The support, with an unbounded end cut at its last thousandth."""
        if not self.has_quantiles:
            return span_of(self._pilot())
        ends, cut = (np.array([self.given.ppf(q), self.given.isf(q)]) for q in (0.0, 1e-3))
        return _inputs.span("inputs", np.where(np.isfinite(ends), ends, cut).T, self.inputs)

    def is_continuous(self) -> bool:
        """Whether points can come arbitrarily close together without being equal."""
        if self.has_quantiles:
            return not hasattr(self.given, "pmf")
        pilot = self._pilot()[0]
        return len(np.unique(pilot)) > len(pilot) / 2

    def __str__(self) -> str:
        return describe(self.given)


def unit_noise(given: DistributionLike) -> Sampler:
    """Noise of the given shape, shifted and scaled to mean 0 and variance 1."""
    if given is None:
        return lambda rng, shape: rng.standard_normal(shape)
    draw = _sampler("noise_shape", given)
    known = given if hasattr(given, "std") else draw(np.random.default_rng(0), (16 * _PILOT,))
    mean, spread = known.mean(), known.std()
    if not 0 < spread < np.inf:
        raise ValueError(f"noise_shape must have a finite, positive variance, got {spread**2}")
    return lambda rng, shape: (draw(rng, shape) - mean) / spread


def describe(thing: Any) -> str:
    """A few words for a study's settings."""
    if isinstance(thing, Uniform):
        return f"uniform({thing.low}, {thing.high})"
    if hasattr(thing, "dist"):  # a frozen SciPy distribution
        arguments = [*map(str, thing.args), *(f"{k}={v}" for k, v in thing.kwds.items())]
        return f"{thing.dist.name}({', '.join(arguments)})"
    if hasattr(thing, "rvs"):
        return type(thing).__name__.removesuffix("_frozen")
    if isinstance(thing, str) or callable(thing):
        return getattr(thing, "__name__", str(thing))
    return f"{len(np.atleast_1d(thing))} points"
