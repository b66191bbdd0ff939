"""What every estimator gives a study."""

import abc
import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine.route import Route
from jaxpoly._study.distributions import Columns
from jaxpoly._study.measure import Measure
from jaxpoly._study.sources import DataSets, Source
from jaxpoly._study.tally import Tally

Axes = dict[str, np.ndarray]

LEAST_STATE = 400_000


class Plan(NamedTuple):
    route: Route
    capacity: int  # data sets in a chunk
    slots: int  # batches in a chunk
    processes: int = 1  # for an estimator that is written in Python
    state: int = LEAST_STATE  # numbers in each matrix of an elimination on NumPy


class Curves(NamedTuple):
    values: Float[np.ndarray, "sets cells points"]
    noise: Float[np.ndarray, "sets cells points"] | float  # the variance that was averaged out


@dataclass(frozen=True, kw_only=True)
class Estimator(abc.ABC):
    """A grid of fits. Each is held as a vector u, whose squared distance from the truth, over the
    test distribution and in units of `unit`², is ‖u − target‖² + beyond.
    """

    axes: Axes
    source: Source
    measure: Measure
    unit: float
    target: Float[np.ndarray, " terms"]
    beyond: float = 0.0  # the part of the truth that no fit can reach
    needs_jax = False

    def __getstate__(self) -> dict[str, Any]:
        """Without any compiled programs that it has cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.axes.values())

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @abc.abstractmethod
    def plan(self, count: int, expected: int, chunk: int | None) -> Plan:
        """For `count` more data sets, of as many as `expected` in all."""

    @abc.abstractmethod
    def prepare(self, sets: DataSets, plan: Plan) -> Any:
        """Whatever calls a user's code, which runs in the calling thread."""

    @abc.abstractmethod
    def tallies(
        self, prepared: Any, edges: Int[np.ndarray, " batches+1"], plan: Plan
    ) -> list[Tally]:
        """The rest of the work on a chunk, in any thread. Each batch gets a tally."""

    @abc.abstractmethod
    def curves(self, sets: DataSets, x: Columns, averaged: bool) -> Curves:
        """Every cell's fits at x, in y's own units; with their noise if that is `averaged` out."""

    @abc.abstractmethod
    def narrowed(self, cell: dict[str, Any]) -> Self:
        """The same estimator, with one value on each axis."""

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]: ...

    def parts(self) -> list[Self]:
        """Pieces along the last axis, each small enough to run whole."""
        return [self]

    def widths(self, rows: int) -> Int[np.ndarray, " rows"]:
        """How many leading entries of u are used, in each row of a tally."""
        return np.full(rows, len(self.target))

    def heavy_tails(self) -> tuple[Bool[np.ndarray, "*grid"], Bool[np.ndarray, "*grid"]]:
        """The cells where noise is known to cause infinite variance, and nearly so."""
        return np.zeros(self.shape, bool), np.zeros(self.shape, bool)
