"""All that a fit leaves behind. The other modules here are functions of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxpoly import _inputs
from jaxpoly._model.curve import Curve, Points
from jaxpoly.bases import Space, Span
from jaxpoly.core.scores import per_freedom


class Statistics(NamedTuple):
    n: int
    dropped: int
    rank: int
    dof: float
    residual: float  # √Σ w e². Roots, because the squares may not fit in a float.
    total: float  # the same about the mean of y, or about 0 if the basis has no constant
    noise: float  # standard deviation of a point of weight 1
    noise_known: bool
    weighting: str | None  # "weights", "sigma" or None


def noise_estimate(residual: float, spare: float) -> float:
    """From the root of the squared error, on `spare` degrees of freedom; NaN if there are none."""
    return residual * math.sqrt(per_freedom(np.array(spare)))


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    curve: Curve
    lam: float
    root: Float[np.ndarray, "terms terms"]  # the curve's coef have covariance noise² rootᵀroot
    statistics: Statistics
    span: Span  # the fitted range: that of x, widened to `domain`
    names: tuple[str, ...]
    y_name: str
    origin: _inputs.Time | None  # if set, x is times, counted in days from here
    notes: tuple[str, ...]
    known: Float[np.ndarray, "1+terms terms"] | None = None  # `reported`, if it is at hand
    sample: _inputs.Sample | None = None  # a loaded model has none
    named: bool = False  # the names are the user's own, even if they are x1, x2, …

    @property
    def space(self) -> Space:
        return self.curve.space

    @cached_property
    def reported(self) -> Float[np.ndarray, "1+terms terms"]:
        """The coefficients and then their root, in the terms that users see."""
        if self.known is not None:
            return self.known
        with np.errstate(all="ignore"):  # raw coefficients can overflow where the fit does not
            rows = np.vstack([self.curve.coef, self.root]) @ self.space.working_to_reported().T
            if (sample := self.sample) is not None and not self.lam:
                data = sample.x, sample.y, sample.weights
                rows[0] = self.space.refined(rows[0], *data, self.root, rows[1:])
        return rows

    def data(self) -> _inputs.Sample:
        if self.sample is None:
            raise ValueError("a loaded model does not hold the data that it was fitted to")
        self.sample.borrowed.require_unchanged()
        return self.sample

    def beyond_span(self, points: Points) -> Bool[np.ndarray, " n"]:
        return ((points < self.span[0, :, None]) | (points > self.span[1, :, None])).any(axis=0)

    def as_x(self, positions: _inputs.Values) -> _inputs.Values:
        """Back to dates or durations, if x was."""
        if self.origin is None:
            return positions
        return _inputs.from_days(positions, self.origin, float(np.ptp(self.span)))
