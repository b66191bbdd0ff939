"""A basis fixed to a data set: one `Space` for each degree, and the checks of what it declares."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._pickling import HoldsFunctions
from jaxpoly.bases.basis import Basis, Bounded, Span
from jaxpoly.bases.polynomial import CHEBYSHEV, Polynomial, exponents
from jaxpoly.bases.polynomial_space import PolynomialSpace, distinct
from jaxpoly.bases.space import PenaltyOfSize, Space, as_passed, design_of
from jaxpoly.bases.spline import Spline
from jaxpoly.bases.spline_space import SplineSpace
from jaxpoly.core.arrays import float64

_PROBES = 7  # points on which a basis is tried


def union(first: Span, second: Span) -> Span:
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])


def span_of(x: Float[np.ndarray, "inputs n"]) -> Span:
    return np.array([x.min(axis=1), x.max(axis=1)], dtype=float)


def probe_of(x: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, "inputs few"]:
    return x[:, :: len(x.T) // _PROBES + 1].copy()


@dataclass(frozen=True, eq=False)
class Family(HoldsFunctions):
    basis: Basis
    span: Span  # where the working basis must be well conditioned
    domain: Span  # what the basis scales by
    probe: Float[np.ndarray, "inputs few"]  # some of the points
    flat: bool  # x was passed as (N,), not (N, d)
    penalize_intercept: bool
    penalty: PenaltyOfSize | None = None
    smooths: bool = False  # the penalty is the basis's own, and evidence chooses its λ
    _designs: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def default_degree(self) -> int | None:
        with float64(), np.errstate(all="ignore"):
            return self.basis.default_degree(as_passed(self.probe, self.flat))

    @property
    def free(self) -> int:
        """1 if the first term is an intercept that λ leaves alone."""
        return int(self.basis.constant and not self.penalize_intercept)

    @property
    def smooth(self) -> bool:
        """Whether the terms are known to be independent on every interval, however short."""
        return isinstance(self.basis, Polynomial | Bounded)

    def _design(self, degree: int) -> Float[np.ndarray, "few terms"]:
        if degree not in self._designs:
            whole, part = (
                design_of(self.basis, x, degree, self.domain, self.flat)
                for x in (self.probe, self.probe[:, -2:])
            )
            if not _same(whole[-2:], part):
                raise ValueError(
                    f"basis {self.basis} gave other terms for the same points in other company. "
                    "Each row must depend on its own point alone: fix any scaling or random "
                    "draws beforehand"
                )
            self._designs[degree] = whole
        return self._designs[degree]

    def size(self, degree: int) -> int:
        """The number of terms."""
        ends = as_passed(self.domain.T, self.flat)
        known = self.basis.size(as_passed(self.probe, self.flat), degree, ends)
        return self._design(degree).shape[1] if known is None else known

    def sizes(self, degrees: Int[np.ndarray, " degrees"]) -> Int[np.ndarray, " degrees"]:
        return np.array([self.size(degree) for degree in degrees.tolist()])

    def distinct_terms(self, degree: int, x: Float[np.ndarray, "inputs n"]) -> int:
        """How many of the terms can differ on these points, going by each input's values."""
        if len(x) == 1:
            return distinct(x[0], self.size(degree))
        if not isinstance(self.basis, Polynomial):
            return self.size(degree)
        levels = [distinct(column, degree + 1) for column in x]
        return int((exponents(degree, len(x)) < levels).all(axis=1).sum())

    def nests(self, degrees: Int[np.ndarray, " degrees"]) -> list[Int[np.ndarray, " rows"]]:
        """The positions in `degrees`, in groups that can each share their highest one's space."""
        if not self.basis.nested:
            return list(np.arange(len(degrees))[:, None])
        if not isinstance(self.basis, Polynomial):
            self._require_nested(degrees.tolist())
        return [np.arange(len(degrees))]

    def _require_nested(self, degrees: list[int]) -> None:
        highest = max(degrees)
        for degree in degrees:
            lower = self._design(degree)
            if not _same(lower, self._design(highest)[:, : lower.shape[1]]):
                raise ValueError(
                    f"basis {self.basis} declares nested = True, but its terms of degree "
                    f"{highest} do not begin with those of degree {degree}"
                )

    def one_nest(self, degrees: Int[np.ndarray, " degrees"], call: str) -> None:
        if len(self.nests(degrees)) > 1:
            raise ValueError(
                f"basis {self.basis} is not nested, so {call} takes one degree at a time"
            )

    def plain_penalty(self, call: str) -> None:
        if self.smooths:
            raise ValueError(f"{call} does not take a {self.basis}, which has a penalty of its own")

    def space(self, degree: int) -> Space:
        shared = degree, self.size(degree), self.flat, self.free, self.domain
        if isinstance(self.basis, Polynomial):
            rule = CHEBYSHEV.rule(degree, self.span)
            return PolynomialSpace(self.basis, *shared, rule, self.penalty)
        if isinstance(self.basis, Spline):
            return SplineSpace(self.basis, *shared, np.zeros(0), self.penalty)
        return Space(self.basis, *shared, np.zeros(0), self.penalty)

    def covering(self, x: Float[np.ndarray, "inputs n"]) -> "Family":
        """With its span widened to these points."""
        return replace(self, span=union(self.span, span_of(x)))

    def fallback(self, adaptive: bool) -> Basis | None:
        """What to try where no degree is adequate: a spline, for plain polynomials in one input."""
        plain = self.penalty is None and not self.penalize_intercept
        one_input = len(self.probe) == 1
        suited = plain and one_input and isinstance(self.basis, Polynomial)
        return Spline(adaptive=adaptive) if suited else None

    def for_series(self, x: Float[np.ndarray, "1 n"], rescale: bool) -> "Family":
        """For one of many series, as `Space.for_series` is for a batch of them."""
        if not isinstance(self.basis, Polynomial):
            return self
        span = span_of(x)
        if rescale:
            return replace(self, span=span, domain=span)
        return replace(self, span=union(span, self.domain))


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    """Equal but for rounding, which may be that of float32."""
    if first.shape != second.shape:
        return False
    size = np.abs(np.nan_to_num(first, posinf=0, neginf=0)).max(initial=0)
    return np.allclose(first, second, rtol=0, atol=1e-5 * size, equal_nan=True)
