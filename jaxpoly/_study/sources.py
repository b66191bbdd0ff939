"""Where a study's data sets come from: drawn from a known truth, given, or resampled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly._engine.quadrature import Uniform
from jaxpoly._engine.shapes import tiles
from jaxpoly.bases.family import span_of
from jaxpoly.core.arrays import float64

Sets = Float[np.ndarray, "sets n"]
Function = Callable[[np.ndarray], np.ndarray]
Sampler = Callable[[np.random.Generator, tuple], np.ndarray]

_PILOT = 2**16  # draws that stand in for a distribution known only by its sampler


class Source(NamedTuple):
    """`read` gives (x, y) for a run of data sets; the same run always gives the same numbers."""

    count: int  # type: ignore[assignment]
    n: int
    read: Callable[[slice], tuple[Sets, Sets]]
    span: Float[np.ndarray, "2 1"]  # where the x lie, bar the tails of an unbounded distribution
    fixed_x: Float[np.ndarray, " n"] | None = None
    borrowed: _inputs.Borrowed = _inputs.Borrowed()  # the user's arrays that `read` reads

    def runs(self, sets: slice) -> list[slice]:
        """The runs in which `sets` are read. They depend on no setting, so neither do draws."""
        runs = tiles(sets.stop - sets.start, min(1024, 2**18 // self.n))
        return [slice(sets.start + run.start, sets.start + run.stop) for run in runs]


def function(name: str, f: Any) -> Function:
    """A user's function of x, in float64 and with its answers checked."""
    if not callable(f):
        raise TypeError(f"{name} must be a function of an array, got {_inputs.show(f)}")

    def checked(x: np.ndarray) -> np.ndarray:
        flat = np.asarray(x, float).ravel()
        with float64(), np.errstate(all="ignore"):
            return _inputs.returned(name, f(flat.copy()), flat).reshape(x.shape)

    return checked


def noise_level(noise: Any) -> Function:
    if not callable(noise):
        constant = _inputs.number("noise", noise)
        return lambda x: np.broadcast_to(constant, x.shape)
    given = function("noise", noise)

    def level(x: np.ndarray) -> np.ndarray:
        if (values := given(x)).min() < 0:
            at = x.flat[values.argmin()]
            raise ValueError(
                f"noise must not be negative, but is {values.min():.6g} at x = {at:.6g}"
            )
        return values

    return level


def sampler(name: str, given: Any) -> Sampler:
    """Draws from a SciPy distribution, `Uniform`, or a function of (generator, shape)."""
    if not (callable(given) or hasattr(given, "ppf")):
        raise TypeError(
            f"{name} must be a SciPy distribution or a function of (rng, shape), "
            f"got {_inputs.show(given)}"
        )

    def draw(rng: np.random.Generator, shape: tuple) -> np.ndarray:
        if isinstance(given, Uniform):
            return given.ppf(rng.random(shape))
        made = (
            given.rvs(size=shape, random_state=rng) if hasattr(given, "rvs") else given(rng, shape)
        )
        if (values := _inputs.reals(name, made)).shape != shape:
            raise ValueError(
                f"{name} must return the shape {shape} it is given, got {values.shape}"
            )
        return values

    return draw


def pilot(name: str, given: Any) -> Float[np.ndarray, " draws"]:
    return sampler(name, given)(np.random.default_rng(0), (_PILOT,))


def unit_noise(given: Any) -> Sampler:
    """Noise of the given shape, shifted and scaled to mean 0 and variance 1."""
    if given is None:
        return lambda rng, shape: rng.standard_normal(shape)
    draw = sampler("noise_shape", given)
    known = given if hasattr(given, "std") else draw(np.random.default_rng(0), (16 * _PILOT,))
    mean, spread = known.mean(), known.std()
    if not 0 < spread < np.inf:
        raise ValueError(f"noise_shape must have a finite, positive variance, got {spread**2}")
    return lambda rng, shape: (draw(rng, shape) - mean) / spread


def distribution(name: str, given: Any) -> Any:
    """A (low, high) pair as `Uniform`; anything else as it is."""
    if isinstance(given, tuple | list) and len(given) == 2:
        return Uniform(*_inputs.span(name, given)[:, 0])
    return given


def bulk(inputs: Any) -> Float[np.ndarray, "2 1"]:
    """The support of a distribution, with an unbounded end cut at its last thousandth."""
    if not hasattr(inputs, "ppf"):
        return span_of(pilot("inputs", inputs)[None])
    ends, cut = (np.array([inputs.ppf(q), inputs.isf(q)]) for q in (0.0, 1e-3))
    return _inputs.span("inputs", np.where(np.isfinite(ends), ends, cut))


def _generator(seed: int, sets: slice) -> np.random.Generator:
    return np.random.default_rng([seed, sets.start])


def drawn(
    f: Function, level: Function, noise: Sampler, inputs: Any, n: int, count: int, seed: int
) -> Source:
    """y = f(x) + noise, at x drawn from `inputs`, or at `inputs` itself if it is an array."""
    fixed = isinstance(inputs, np.ndarray)
    draw_x = (lambda rng, shape: inputs[None]) if fixed else sampler("inputs", inputs)

    def read(sets: slice) -> tuple[Sets, Sets]:
        rng, shape = _generator(seed, sets), (sets.stop - sets.start, n)
        x = draw_x(rng, shape)
        return np.broadcast_to(x, shape), f(x) + level(x) * noise(rng, shape)

    return Source(
        count, n, read, span_of(inputs[None]) if fixed else bulk(inputs), inputs if fixed else None
    )


def given(data: Any) -> Source:
    x, y = map(_inputs.reals, ("data x", "data y"), _inputs.pair("data", data))
    if y.ndim != 2 or x.shape not in (y.shape, y.shape[1:]):
        raise ValueError(
            f"data must be x and y of the same shape (datasets, n), got {x.shape} and {y.shape}"
        )
    every = np.broadcast_to(x, y.shape)
    fixed = x.ndim == 1 or all(np.array_equal(row, x[0]) for row in x)

    def read(sets: slice) -> tuple[Sets, Sets]:
        return every[sets], y[sets].astype(float, copy=False)

    span, fixed_x = (
        np.array([[x.min()], [x.max()]], float),
        every[0].astype(float) if fixed else None,
    )
    return Source(len(y), y.shape[1], read, span, fixed_x, _inputs.borrow(x, y))


def resampled(sample: _inputs.Sample, count: int, seed: int) -> Source:
    n = len(sample.y)

    def read(sets: slice) -> tuple[Sets, Sets]:
        rows = _generator(seed, sets).integers(n, size=(sets.stop - sets.start, n))
        return sample.x[0, rows], sample.y[rows].astype(float, copy=False)

    return Source(count, n, read, span_of(sample.x), borrowed=sample.borrowed)
