"""All that a fit leaves behind. The other modules here are functions of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly import _inputs
from jaxpoly._model.curve import Curve, Points
from jaxpoly.bases import Space, Span
from jaxpoly.core.scores import per_freedom

_PLAIN = _inputs.Method(errors="classical")


class Statistics(NamedTuple):
    n: int
    dropped: int
    rank: int
    dof: float
    residual: float  # √Σ w e². Roots, because the squares may not fit in a float.
    total: float  # the same about the mean of y, or about 0 if the basis has no constant
    noise: float  # standard deviation of a point of weight 1
    noise_known: bool
    weighting: str | None  # "weights", "sigma", a rule such as "1/x", or None
    freedom: float | None = None  # of the noise level, if that is not n − dof
    correlation: float = 0.0  # between neighbours, under "ar1"
    scale: float = 0.0  # by which a robust fit judges residuals


def noise_estimate(residual: float, spare: float) -> float:
    """From the root of the squared error, on `spare` degrees of freedom; NaN if there are none."""
    return residual * math.sqrt(per_freedom(np.array(spare)))


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    curve: Curve
    lam: float
    root: Float[np.ndarray, "terms terms"]  # the curve's coef have covariance noise² rootᵀroot
    statistics: Statistics
    span: Span  # the fitted range: that of x, widened to `domain`; of ln x, on a log axis
    names: tuple[str, ...]
    y_name: str
    origin: _inputs.Time | None  # if set, x is times, counted in days from here
    notes: tuple[str, ...]
    known: Float[np.ndarray, "1+terms terms"] | None = None  # `reported`, if it is at hand
    sample: _inputs.Sample | None = None  # a loaded model has none
    named: bool = False  # the names are the user's own, even if they are x1, x2, …
    method: _inputs.Method = _PLAIN
    profile: Float[np.ndarray, "2 bins"] | None = None  # x, and the variance there over noise²
    hat_root: Float[np.ndarray, "terms terms"] | None = None  # the classical `root`, if it differs
    lines: Int[np.ndarray, " input"] | None = None  # where each row lay in a file

    @property
    def space(self) -> Space:
        return self.curve.space

    @cached_property
    def reported(self) -> Float[np.ndarray, "1+terms terms"]:
        """The coefficients and then their root, in the terms that users see."""
        rows = self.known
        with np.errstate(all="ignore"):  # raw coefficients can overflow where the fit does not
            if rows is None:
                rows = np.vstack([self.curve.coef, self.root]) @ self.space.working_to_reported().T
                sample = self.sample
                if sample is not None and not self.lam and self.method.is_least_squares:
                    data = sample.x, sample.y, sample.weights
                    rows[0] = self.space.refined(rows[0], *data, self.root, rows[1:])
            return rows if self.method.through is None else self._with_exact_pins(rows.copy())

    def _with_exact_pins(self, rows: np.ndarray) -> np.ndarray:
        """A pin that fixes one coefficient, as (0, 0) does the intercept, fixes it exactly."""
        pins = self.method.pins(self.curve.log)
        for terms, height in zip(self.space.reported_terms(pins.x).T, pins.y, strict=True):
            if np.count_nonzero(terms) == 1:
                (term,) = np.flatnonzero(terms)
                rows[0, term], rows[1:, term] = height / terms[term], 0
        return rows

    def data(self) -> _inputs.Sample:
        if self.sample is None:
            raise ValueError("a loaded model does not hold the data that it was fitted to")
        self.sample.borrowed.require_unchanged()
        return self.sample

    def beyond_span(self, points: Points) -> Bool[np.ndarray, " n"]:
        return ((points < self.span[0, :, None]) | (points > self.span[1, :, None])).any(axis=0)

    def on_axis(self, name: str, x: np.ndarray) -> np.ndarray:
        """Numbers or days, as they are fitted."""
        return _inputs.logarithm(name, x) if "x" in self.curve.log else x

    def input_rows(self, used: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
        """From positions among the rows used, to those in the input."""
        kept = self.data().rows
        return used if kept is None else kept[used]

    def as_x(self, positions: _inputs.Values) -> _inputs.Values:
        """Back from the fitted axis to the user's numbers, dates or durations."""
        if "x" in self.curve.log:
            with np.errstate(over="ignore"):
                return np.exp(positions)
        if self.origin is None:
            return positions
        return _inputs.from_days(positions, self.origin, float(np.ptp(self.span)))
