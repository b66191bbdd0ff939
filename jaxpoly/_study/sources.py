"""Where a study's data sets come from: drawn from a known truth, given, or resampled.

They come in groups that are independent of each other, whose spread gives the error bars.
"""

import abc
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs
from jaxpoly._engine.shapes import CACHE, power_of_two, tiles
from jaxpoly._study.distributions import Distribution, Function, Sampler
from jaxpoly._study.sampling import Sobol, uniform_points
from jaxpoly.bases import Span
from jaxpoly.bases.family import span_of

PLAIN_GROUPS = 40
_FEWEST_GROUPS = 24  # of Sobol points, whose number in a group is a power of two
_LONGEST_RUN = 1024  # data sets


class Run(NamedTuple):
    """Consecutive data sets of one group. The same run always gives the same numbers."""

    group: int
    first: int  # the number of its first data set in the whole study
    offset: int  # and in its group
    count: int  # type: ignore[assignment]


class DataSets(NamedTuple):
    x: Float[np.ndarray, "inputs sets n"]
    y: Float[np.ndarray, "sets n"]
    weights: Float[np.ndarray, " sets"]  # how many plain data sets each stands for
    numbers: Int[np.ndarray, " sets"]  # in the whole study
    places: Int[np.ndarray, " sets"]  # in its group

    def take(self, sets: slice | np.ndarray) -> "DataSets":
        return DataSets(self.x[:, sets], *(array[sets] for array in self[1:]))

    @staticmethod
    def join(parts: list["DataSets"]) -> "DataSets":
        x, *others = zip(*parts, strict=True)
        return DataSets(np.concatenate(x, axis=1), *map(np.concatenate, others))


def _data_sets(
    run: Run, x: np.ndarray, y: np.ndarray, weights: np.ndarray | float = 1.0
) -> DataSets:
    counted = np.arange(run.count)
    x = np.broadcast_to(x, (len(x), *y.shape))
    return DataSets(x, y, weights * np.ones(run.count), run.first + counted, run.offset + counted)


@dataclass(frozen=True, kw_only=True)
class Source(abc.ABC):
    n: int
    span: Span  # where the x lie, bar the tails of an unbounded distribution
    flat: bool  # x has shape (N,) for users, not (N, d)
    seed: int
    fixed_x: Float[np.ndarray, "inputs n"] | None = None
    # The user's arrays that `read` reads.
    borrowed: _inputs.Borrowed = field(default_factory=_inputs.Borrowed)

    @abc.abstractmethod
    def read(self, run: Run) -> DataSets: ...

    def plain(self) -> "Source":
        """Typical data sets of the same world, each with its own inputs and noise."""
        return self

    def first_plain(self, count: int) -> DataSets:
        """A few typical data sets, to try things on."""
        return self.plain().read(Run(group=0, first=0, offset=0, count=count))

    def group_sizes(self, count: int) -> list[int]:
        edges = np.linspace(0, count, min(PLAIN_GROUPS, count) + 1).astype(int)
        return np.diff(edges).tolist()

    def runs(self, before: list[int], after: list[int]) -> list[Run]:
        """Those that grow the groups from one list of sizes to another. No setting changes them."""
        runs, first = [], sum(before)
        longest = min(_LONGEST_RUN, 2 * CACHE // (self.n * self.span.shape[1]))
        for group, (start, stop) in enumerate(zip(before, after, strict=True)):
            for piece in self._pieces(stop - start, longest):
                count = piece.stop - piece.start
                runs.append(Run(group, first, start + piece.start, count))
                first += count
        return runs

    def _pieces(self, count: int, longest: int) -> list[slice]:
        return tiles(count, longest)

    def _generator(self, run: Run) -> np.random.Generator:
        return np.random.default_rng([self.seed, run.first])


@dataclass(frozen=True, kw_only=True)
class Drawn(Source):
    """y = f(x) + noise, the textbook's way: every x and every noise is drawn independently."""

    f: Function
    level: Function
    noise: Sampler
    inputs: Distribution | None  # None if x is fixed

    def read(self, run: Run) -> DataSets:
        rng, shape = self._generator(run), (run.count, self.n)
        if self.inputs is None:
            x = np.asarray(self.fixed_x)[:, None]
        else:
            x = self.inputs.draw(rng, shape)
        return _data_sets(run, x, self.f(x) + self.level(x) * self.noise(rng, shape))


@dataclass(frozen=True, kw_only=True)
class Designed(Drawn):
    """The same world, with x from `sampling` wherever its distribution has quantiles.

    For a linear fit there is no noise, since it is averaged out in closed form. For any other,
    each x serves two data sets in a row, whose difference shows what noise does.
    """

    noiseless: bool

    @cached_property
    def _sobol(self) -> Sobol:
        return Sobol(self.n * self.span.shape[1], self.seed)

    def plain(self) -> Drawn:
        names = ("n", "span", "flat", "seed", "fixed_x", "f", "level", "noise", "inputs")
        return Drawn(**{name: getattr(self, name) for name in names})

    def group_sizes(self, count: int) -> list[int]:
        """Sobol points are balanced in powers of two, so any odd ones go in a last group."""
        size = max(power_of_two(count // _FEWEST_GROUPS + 1) // 2, 1 if self.noiseless else 2)
        return [min(size, count - start) for start in range(0, count, size)]

    def _pieces(self, count: int, longest: int) -> list[slice]:
        step = max(2, longest - longest % 2)  # which keeps pairs together
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    def _inputs(self, group: int, places: np.ndarray, rng: np.random.Generator) -> tuple:
        """x for each place, and its weight."""
        weights = np.ones(len(places))
        if self.inputs is None:
            return np.asarray(self.fixed_x)[:, None].repeat(len(places), axis=1), weights
        if not self.inputs.has_quantiles:
            return self.inputs.draw(rng, (len(places), self.n)), weights
        U = self._sobol.points(group, places, rng)
        if self.inputs.inputs > 1 or self.n == 1:
            return self.inputs.at(U.reshape(len(U), self.n, -1)), weights
        quantiles, weights = uniform_points(U)
        if not self.noiseless:  # an estimator may care for the order of the rows
            quantiles = rng.permuted(quantiles, axis=1)
        return self.inputs.at(quantiles[..., None]), weights

    def read(self, run: Run) -> DataSets:
        rng, places = self._generator(run), run.offset + np.arange(run.count)
        if self.noiseless:
            x, weights = self._inputs(run.group, places, rng)
            return _data_sets(run, x, self.f(x), weights)
        x, weights = self._inputs(run.group, places[::2] // 2, rng)
        twice = np.arange(run.count) // 2
        y = self.f(x)[twice] + self.level(x)[twice] * self.noise(rng, (run.count, self.n))
        return _data_sets(run, x[:, twice], y, weights[twice])


@dataclass(frozen=True, kw_only=True)
class Given(Source):
    x: Float[np.ndarray, "inputs sets n"]
    y: Float[np.ndarray, "sets n"]

    def read(self, run: Run) -> DataSets:
        sets = slice(run.first, run.first + run.count)
        return _data_sets(run, self.x[:, sets], self.y[sets].astype(float, copy=False))


def given(data: _inputs.Values, seed: int) -> Given:
    x, y = map(_inputs.reals, ("data x", "data y"), _inputs.pair("data", data))
    flat = x.shape in (y.shape, y.shape[1:])
    if y.ndim != 2 or not (flat or x.shape[:-1] in (y.shape, y.shape[1:])):
        raise ValueError(
            "data must be x and y of the same shape (datasets, n), with a last axis on x for "
            f"several inputs; got {x.shape} and {y.shape}"
        )
    columns = x[None] if flat else np.moveaxis(x, -1, 0)
    every = np.broadcast_to(columns.reshape(len(columns), -1, y.shape[1]), (len(columns), *y.shape))
    fixed = columns.ndim == 2 or all(np.array_equal(one, x[0]) for one in x)
    return Given(
        n=y.shape[1],
        span=span_of(columns.reshape(len(columns), -1)),
        flat=flat,
        seed=seed,
        fixed_x=every[:, 0].astype(float) if fixed else None,
        borrowed=_inputs.borrow(x, y),
        x=every,
        y=y,
    )


@dataclass(frozen=True, kw_only=True)
class Resampled(Source):
    sample: _inputs.Sample

    def read(self, run: Run) -> DataSets:
        rows = self._generator(run).integers(self.n, size=(run.count, self.n))
        x, y = self.sample.x[:, rows], self.sample.y[rows]
        return _data_sets(run, x, y.astype(float, copy=False))


def resampled(sample: _inputs.Sample, seed: int) -> Resampled:
    return Resampled(
        n=len(sample.y),
        span=span_of(sample.x),
        flat=sample.flat,
        seed=seed,
        borrowed=sample.borrowed,
        sample=sample,
    )
