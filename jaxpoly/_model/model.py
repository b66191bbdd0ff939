"""A fitted model: predictions, coefficients and their uncertainty."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _text
from jaxpoly._engine.space import Space
from jaxpoly._model import calculus, formula, storage, summary
from jaxpoly._model.refine import refine
from jaxpoly.core.bases import CHEBYSHEV, POWERS, Basis, Span, conversion

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ExtrapolationWarning(UserWarning):
    """A prediction was asked for outside the range that the model was fitted on."""


class Statistics(NamedTuple):
    n: int
    dropped: int
    rank: int
    dof: float
    residual: float  # √Σ w e². Roots, because the squares may not fit in a float.
    total: float  # the same for a constant fit
    noise: float  # standard deviation of a point of weight 1
    noise_known: bool
    weighting: str | None  # "weights", "sigma" or None


def noise_estimate(residual: float, spare: float) -> float:
    """From the root of the squared error, on `spare` degrees of freedom; NaN if there are none."""
    return residual / math.sqrt(spare) if spare > 1e-9 else math.nan


class _Estimate(NamedTuple):
    x: _inputs.Values
    low: _inputs.Values
    high: _inputs.Values


class Inversion(_Estimate):
    """What `invert` returns. It unpacks as (x, low, high)."""

    outside: _inputs.Values  # True where the fitted range holds no x for the reading


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` returns. Call it to predict, and print it for a summary."""

    space: Space
    lam: float
    working: Float[np.ndarray, " terms"]  # coefficients in the working basis
    root: Float[np.ndarray, "terms terms"]  # their covariance is noise² rootᵀroot
    statistics: Statistics
    span: Span  # the fitted range: that of x, widened to `domain`
    names: tuple[str, ...]
    y_name: str
    origin: _inputs.Time | None  # if set, x is times, counted in days from here
    notes: tuple[str, ...]
    powers: Float[np.ndarray, "1+terms terms"] | None = None  # [working; root] in powers of x
    sample: _inputs.Sample | None = None  # a loaded model has none
    named: bool = False  # the names are the user's own, even if they are x1, x2, …

    @property
    def degree(self) -> int:
        return self.space.degree

    @property
    def basis(self) -> str | Basis:
        return getattr(self.space.basis, "family", self.space.basis)

    @property
    def n(self) -> int:
        return self.statistics.n

    @property
    def dropped(self) -> int:
        """How many rows `missing="drop"` left out."""
        return self.statistics.dropped

    @property
    def dof(self) -> float:
        """Effective degrees of freedom: the trace of the hat matrix."""
        return self.statistics.dof

    @property
    def r2(self) -> float:
        residual, total = self.statistics.residual, self.statistics.total
        constant = total <= 1e-14 * math.hypot(*self.working) / np.abs(self.root[0, 0])
        return math.nan if constant or not total else 1 - (residual / total) ** 2

    @property
    def residual_se(self) -> float:
        return noise_estimate(self.statistics.residual, self.n - self.dof)

    @property
    def chi2(self) -> float:
        """Σ (residual / sigma)², on n − dof degrees of freedom; NaN without `sigma`."""
        residual = self.statistics.residual
        return residual * residual if self.statistics.weighting == "sigma" else math.nan

    @property
    def terms(self) -> list[str]:
        """What each entry of `coef` multiplies."""
        return ["1", *self.space.basis.labels(self.degree, list(self.names))]

    @cached_property
    def _reported(self) -> Float[np.ndarray, "1+terms terms"]:
        if self.powers is not None:
            return self.powers
        space, rows = self.space, np.vstack([self.working, self.root])
        if not space.polynomial:
            return rows
        with np.errstate(all="ignore"):  # raw coefficients can overflow where the fit does not
            to_powers = conversion(space.parameters, POWERS.rule(self.degree, self.span))
            rows = rows @ to_powers.T
            if self.sample and space.single_polynomial and not self.lam:
                rows[0] = refine(rows[0], self.sample, space, self.root, rows[1:])
        return rows

    @property
    def coef(self) -> Float[np.ndarray, " terms"]:
        """Ascending powers of the user's own x, or the weights of a basis that is no polynomial."""
        return self._reported[0].copy()

    @property
    def cov(self) -> Float[np.ndarray, "terms terms"]:
        """Covariance of `coef`; at λ > 0, the posterior's."""
        root = self.statistics.noise * self._reported[1:]
        return root.T @ root

    @property
    def stderr(self) -> Float[np.ndarray, " terms"]:
        return self.statistics.noise * np.hypot.reduce(self._reported[1:], axis=0, initial=0)

    def _points(self, x: _inputs.Values, flag: bool = True) -> _inputs.Points:
        points = _inputs.points(x, self.names, self.named, self.origin)
        if flag and np.count_nonzero(outside := self._outside(points.x)):
            self._warn_outside(outside.any(axis=0), "points")
        return points

    def _warn_outside(self, outside: np.ndarray | np.bool_, what: str, stacklevel: int = 4) -> None:
        warnings.warn(
            f"{outside.sum()} of {outside.size} {what} lie outside the fitted range "
            f"({summary.fitted_range(self)}), where the fit is not to be trusted",
            ExtrapolationWarning,
            stacklevel=stacklevel,
        )

    def _terms(self, points: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, "terms n"]:
        with np.errstate(invalid="ignore"):
            return _inputs.with_gaps(self.space.terms(points), points)

    def _outside(self, points: Float[np.ndarray, "inputs n"]) -> Bool[np.ndarray, "inputs n"]:
        return (points < self.span[0, :, None]) | (points > self.span[1, :, None])

    def _map(self, of_terms: Callable, points: np.ndarray) -> Float[np.ndarray, " n"]:
        """Apply a function of the terms to a cache-sized run of points at a time."""
        step = max(256, 2**17 // len(self.working))
        if points.shape[1] <= step:
            return of_terms(self._terms(points))
        starts = range(0, points.shape[1], step)
        return np.concatenate([self._map(of_terms, points[:, i : i + step]) for i in starts])

    def _curve(self, points: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, " n"]:
        return self._map(self.working.__matmul__, points)

    def _leverage(self, points: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, " n"]:
        """Variance of the fit, in units of noise²."""
        return self._map(lambda terms: ((self.root @ terms) ** 2).sum(axis=0), points)

    @property
    def _freedom(self) -> float:
        """Of the noise level. Below 1, Student's t has quantiles like 1e57, which say nothing."""
        if self.statistics.noise_known:
            return math.inf
        return self.n - self.dof if self.n - self.dof > 1 - 1e-6 else math.nan

    def _half_width(self, points: np.ndarray, level: float, own: Any) -> Float[np.ndarray, " n"]:
        """Of the band for the curve plus noise of variance `own` × noise²."""
        from scipy.special import stdtrit

        quantile = -stdtrit(self._freedom, (1 - _inputs.level(level)) / 2)
        return quantile * self.statistics.noise * np.sqrt(self._leverage(points) + own)

    def _new_variance(
        self, weights: _inputs.Values, sigma: _inputs.Values, at: _inputs.Points
    ) -> Float[np.ndarray, " n"]:
        """Of new points, in units of noise²."""
        name, given = ("weights", weights) if sigma is None else ("sigma", sigma)
        shape = at.shape
        if given is None:
            if used := self.statistics.weighting:
                raise ValueError(
                    f"this fit used {used}, so a new point's error depends on its own: pass "
                    f'{used}=, or ask for kind="confidence"'
                )
            return np.ones(math.prod(shape))
        given = _inputs.reals(name, _inputs.aligned(name, given, "the points", at.axes), gaps=True)
        if np.ndim(given) and np.shape(given) != shape:
            raise ValueError(f"{name} must have shape {shape}, got {np.shape(given)}")
        each = np.broadcast_to(given, shape).ravel()
        weights, sigma = (each, None) if sigma is None else (weights, each)
        precision: Any = _inputs.precisions(weights, sigma, len(each))
        with np.errstate(divide="ignore"):
            return 1 / precision / (1 if sigma is None else np.square(self.statistics.noise))

    def _as_x(self, positions: _inputs.Values) -> _inputs.Values:
        """Back to dates or durations, if x was."""
        if self.origin is None:
            return positions
        return _inputs.from_days(positions, self.origin, float(np.ptp(self.span)))

    def _one_input(self, what: str) -> None:
        if len(self.names) > 1:
            raise ValueError(f"{what} needs a model of one input; this has {len(self.names)}")

    def __call__(self, x: ArrayLike) -> Any:
        points, shape, _ = self._points(x)
        return self._curve(points).reshape(shape)[()]

    def outside(self, x: ArrayLike) -> Any:
        """True where a prediction would be an extrapolation."""
        points, shape, _ = self._points(x, flag=False)
        return np.asarray(self._outside(points).any(axis=0)).reshape(shape)[()]

    def interval(
        self,
        x: ArrayLike,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        weights: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """(low, high) for a new observation ("prediction") or for the curve ("confidence").

        After a weighted fit, a prediction interval needs the new points' `weights` or `sigma`.
        At λ > 0 this is the Bayesian interval, with the penalty as the prior.
        """
        points, shape, _ = at = self._points(x)
        new = _inputs.one_of("kind", kind, ("prediction", "confidence")) == "prediction"
        own = self._new_variance(weights, sigma, at) if new else 0
        centre, half = self._curve(points), self._half_width(points, level, own)
        return (centre - half).reshape(shape)[()], (centre + half).reshape(shape)[()]

    def derivative(self, x: ArrayLike, order: int = 1) -> Any:
        """The `order`-th derivative at x (per day, for dates)."""
        self._one_input("derivative")
        points, shape, _ = self._points(x)
        order = _inputs.whole("order", order, most=8)
        slopes = calculus.derivative(self.space, self.working, points[0], order)
        return _inputs.with_gaps(slopes, points).reshape(shape)[()]

    def integral(self, low: _inputs.Values, high: _inputs.Values) -> float:
        """The area under the curve from `low` to `high`."""
        self._one_input("integral")
        ends, shape, _ = self._points([low, high])
        if shape != (2,):
            raise ValueError(f"low and high must be single values, got {_inputs.show(low)}")
        if np.isnan(ends).any():
            return math.nan
        return calculus.integral(self.space, self.working, *ends[0])

    def invert(
        self,
        y: ArrayLike,
        level: float = 0.95,
        *,
        within: _inputs.Domain = None,
        weights: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Inversion:
        """Calibration: the (x, low, high) at which a new reading `y` was taken.

        The interval holds the x around the solution whose prediction interval includes y.
        A reading past an end of the fitted range is traced along the curve until that turns, and
        is marked in `.outside`. One that the curve never meets is marked too, and gets NaN; alone,
        it raises ValueError. So does any reading that the curve meets several times;
        `within=(low, high)` picks a branch.
        """
        self._one_input("invert")
        seen = _inputs.reals("y", y, gaps=True)
        readings = seen.ravel()
        at = _inputs.Points(readings[None], seen.shape, _inputs.labelled(y).axes)
        own = self._new_variance(weights, sigma, at)
        span = self.span if within is None else _inputs.span("within", within, 1, self.origin)
        x = calculus.solutions(self.space, self.working, span[:, 0], readings, self._as_x)
        unmet = np.isnan(x) & ~np.isnan(readings)
        if unmet.any():
            open_ends = (span[0, 0] <= self.span[0, 0], span[1, 0] >= self.span[1, 0])
            x[unmet] = calculus.beyond(self._curve, span[:, 0], open_ends, readings[unmet])
            if not seen.ndim and np.isnan(x).all():
                raise ValueError(
                    f"no solution for y = {seen:.6g} from x = {self._as_x(span[0, 0])} to "
                    f"{self._as_x(span[1, 0])}, and no single one where the curve continues"
                )
        outside = unmet | self._outside(x[None])[0]
        if outside.any():
            self._warn_outside(outside, "readings", stacklevel=3)

        def excess(at: np.ndarray, seen: np.ndarray, own: np.ndarray) -> np.ndarray:
            miss = np.abs(self._curve(at[None]) - seen)
            return miss - self._half_width(at[None], level, own)

        ends = calculus.bounds(excess, x, float(np.ptp(self.span)), readings, own)
        found = Inversion(*(self._as_x(part.reshape(seen.shape)[()]) for part in (x, *ends)))
        found.outside = outside.reshape(seen.shape)[()]
        return found

    def to_numpy(self, kind: Any = np.polynomial.Polynomial) -> Any:
        """The same curve as a `numpy.polynomial` series of class `kind`, if one can hold it."""
        if not self.space.single_polynomial:
            raise ValueError("to_numpy needs a polynomial in one input")
        span = self.span if np.ptp(self.span) else self.span + np.array([[-1], [1]])
        to_series = conversion(self.space.parameters, CHEBYSHEV.rule(self.degree, span))
        series = np.polynomial.Chebyshev(to_series @ self.working, domain=span[:, 0])
        series = series.convert(kind=kind, domain=span[:, 0])
        probe = formula.probe(self)
        with np.errstate(all="ignore"):
            error = probe.error(series(probe.points[0]))
        if not error < formula.FAITHFUL:
            raise formula.unfaithful(f"a {kind.__name__} series", error, self.degree)
        return series

    def formula(self, style: str = "python", variables: Sequence[str] | None = None) -> str:
        """An expression that gives the model's predictions in "python" or a "spreadsheet".

        `variables` are the names or cells of the inputs: by default x (x1, x2, …) or A2 (B2, …).
        """
        return formula.expression(self, style, variables)

    def _data(self) -> _inputs.Sample:
        if self.sample is None:
            raise ValueError("a loaded model does not hold the data that it was fitted to")
        self.sample.borrowed.require_unchanged()
        return self.sample

    @property
    def residuals(self) -> Float[np.ndarray, " n"]:
        sample = self._data()
        return sample.y - self._curve(sample.x)

    @cached_property
    def influence(self) -> Float[np.ndarray, " n"]:
        """Cook's distance of each row used; inf where the fit must pass through the point."""
        sample = self._data()
        weights = 1.0 if sample.weights is None else sample.weights
        leverage = weights * self._leverage(sample.x)
        # Residuals that are only rounding say nothing about influence.
        noise = max(self.statistics.noise, 1e-12 * self.statistics.total)
        with np.errstate(all="ignore"):
            studentized = weights * (self.residuals / noise) ** 2 / (1 - leverage)
            cook = studentized * leverage / (1 - leverage) / self.dof
        return np.where((leverage > 1 - 1e-9) & (self.n > self.dof + 0.5), np.inf, cook)

    @property
    def influential(self) -> Int[np.ndarray, " rows"]:
        """Positions in the input of the rows whose Cook's distance is over 0.5, worst first."""
        rows, kept = self._most_influential(self.n), self._data().rows
        return rows if kept is None else kept[rows]

    def _most_influential(self, most: int) -> Int[np.ndarray, " rows"]:
        (rows,) = np.nonzero(self.influence > 0.5)
        return rows[np.argsort(-self.influence[rows], kind="stable")][:most]

    def save(self, path: str | os.PathLike) -> None:
        """Write the model as JSON, atomically. `jaxpoly.load` reads it."""
        storage.write(self, path)

    def plot(self, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
        """The data, the curve and its band. A new figure also shows the residuals."""
        from jaxpoly.plot.model import plot_model

        return plot_model(self, ax, _inputs.level(level), summary.why_no_band(self))

    @_text.printed
    def __repr__(self) -> str:
        return summary.describe_model(self)


def load(path: str | os.PathLike) -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(**storage.read(path, Statistics))
