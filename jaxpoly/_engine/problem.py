"""A data set reduced to its triangle, which is all that a fit needs of it."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._engine.pivoting import too_weak
from jaxpoly._engine.reduce import Triangle, reduce
from jaxpoly._inputs import Sample
from jaxpoly.bases import Family, Space
from jaxpoly.core.scores import column_std


class Problem(NamedTuple):
    sample: Sample
    space: Space
    unit: float  # y is divided by this power of two, so that its square stays in range
    triangle: Triangle

    @property
    def n(self) -> int:
        return len(self.sample.y)

    @property
    def total_weight(self) -> float:
        return self.sample.total_weight

    def on(self, sample: Sample) -> "Problem":
        """Other rows, in the same working basis."""
        return self._replace(sample=sample, triangle=reduce(self.space, sample, self.unit))

    def part(self, sample: Sample, least_lam: float) -> "Problem":
        """Some of the rows, to be fitted under the scaling that all of them fixed."""
        return _conditioned(self.on(sample), least_lam)

    def rows(self) -> Float[np.ndarray, "n terms+1"]:
        """√w [Φ y], in full."""
        x, y, weights = self.sample.x, self.sample.y, self.sample.weights
        rows = np.column_stack([self.space.terms(x).T, y / np.float64(self.unit)])
        return rows if weights is None else rows * np.sqrt(weights)[:, None]

    def rank(self, size: int) -> int:
        """How many of the first `size` terms the data determine."""
        return int(self.space.rank(self.sample.x, self.triangle[:size, :size]))

    def ranks(self, sizes: Int[np.ndarray, " degrees"]) -> Int[np.ndarray, " degrees"]:
        highest = self.rank(int(sizes.max()))
        # Below a set of terms that are independent, all are.
        if highest == sizes.max() or len(sizes) == 1 or self.rank(highest) == highest:
            return np.minimum(sizes, highest)
        return np.array([self.rank(size) for size in sizes.tolist()])

    def standardized(self) -> "Problem":
        """With each own term scaled by its spread over these points, if the basis asks for it."""
        space, sample = self.space, self.sample
        if not space.standardized:
            return self
        plain = self if sample.weights is None else self.on(sample._replace(weights=None))
        std = column_std(plain.triangle, space.from_own, self.n)
        return self._replace(space=space.with_std(std))


def unit_of(y: np.ndarray) -> float:
    return math.ldexp(0.5, math.frexp(max(y.max(), -y.min()))[1])


def prepare(sample: Sample, family: Family, degree: int, least_lam: float) -> Problem:
    """Choose a working basis up to `degree`, and reduce the data in it."""
    space, unit = family.space(degree), unit_of(sample.y)
    problem = Problem(sample, space, unit, reduce(space, sample, unit))
    return _conditioned(problem, least_lam).standardized()


def _conditioned(problem: Problem, least_lam: float) -> Problem:
    """The same problem, in a working basis built from its own points if it needs one."""
    space, sample = problem.space, problem.sample
    if space.adaptable and _clustered(problem, least_lam):
        return problem._replace(space=space.adapted(sample.x)).on(sample)
    return problem


def _clustered(problem: Problem, lam: float) -> bool:
    """Whether x is so uneven, say from a far outlier, that the working terms would lose digits."""
    R, space = problem.triangle[:-1, :-1], problem.space
    diagonal = [abs(entry) for entry in R.diagonal().tolist()]
    if min(diagonal) > 1e-3 * diagonal[0]:
        return False
    values = np.linalg.svd(R, compute_uv=False)
    if values[problem.rank(len(R)) - 1] > 1e-5 * values[0]:
        return False
    if lam == 0 or space.standardized or space.penalty is not None:
        return True
    weak = 1e-10 * problem.total_weight
    return bool(too_weak(space, np.array([len(R)]), np.array([lam]), weak).any())
