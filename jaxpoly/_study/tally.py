"""All that is kept of some data sets' fits. Tallies merge, so no fit need be stored."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Cells = Float[np.ndarray, "rows columns"]  # the grid, as two axes however many it has
Failures = dict[int, tuple[int, str]]  # by cell: the first data set that failed, and how


class Tally(NamedTuple):
    weight: float
    mean: Float[np.ndarray, "rows terms columns"]  # of u; see `core/moments.py`
    scatter: Cells  # Σ w ‖u − mean‖²
    sums: dict[str, Cells]  # Σ w × each other score that the estimator measures
    failures: Failures

    def merge(self, other: "Tally") -> "Tally":
        weight = self.weight + other.weight
        gap, share = other.mean - self.mean, other.weight / weight
        scatter = self.scatter + other.scatter + self.weight * share * (gap**2).sum(1)
        sums = {name: total + other.sums[name] for name, total in self.sums.items()}
        return Tally(weight, self.mean + share * gap, scatter, sums, first_failures([self, other]))


def first_failures(tallies: Iterable[Tally]) -> Failures:
    every = sorted((item for tally in tallies for item in tally.failures.items()), reverse=True)
    return dict(every)  # of a cell's entries, the last is kept
