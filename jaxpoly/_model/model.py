"""`Model`: the thin front that checks what users pass, and calls the functions beside it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs, _progress, _text
from jaxpoly._inputs import Values
from jaxpoly._model import (
    calculus,
    diagnostics,
    expression,
    formula,
    inference,
    inversion,
    picture,
    storage,
    summary,
)
from jaxpoly._model.fitted import Fitted
from jaxpoly._model.inversion import Inversion
from jaxpoly.bases import NAMES, Basis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ExtrapolationWarning(UserWarning):
    """A prediction was asked for outside the range that the model was fitted on."""


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
    """What `fit` returns. Call it to predict, and print it for a summary.

    `jax.jit`, `jax.grad` and `jax.vmap` take a model as they do a function. To pass one as an
    argument of a transformed function, use `model.curve`, which is a pytree.

    >>> import jaxpoly as jp
    >>> model = jp.fit([0, 1, 2, 3], [0, 1, 4, 9], 2)
    >>> round(float(model(2.5)), 9), round(float(jax.grad(model)(2.5)), 4)
    (6.25, 5.0)
    """

    @property
    def degree(self) -> int:
        return self.space.degree

    @property
    def basis(self) -> str | Basis:
        """As it was passed to `fit`."""
        basis = self.space.basis
        return str(basis) if str(basis) in NAMES else basis

    @property
    def errors(self) -> str:
        """The kind of errors that the intervals use: "classical", "hc3" or "ar1"."""
        return self.method.errors or "classical"

    @property
    def log(self) -> str | None:
        """The axes that are fitted as natural logarithms, as `coef` and `residuals` then are."""
        return self.curve.log or None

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
        """1 − Σ w e² / Σ w (y − ȳ)²; ȳ is 0 if there is no constant, and a lone pin's y."""
        return inference.r_squared(self)

    @property
    def residual_se(self) -> float:
        """√(Σ w e² / (n − dof)); for a robust fit, the like of it that outliers cannot inflate."""
        return inference.residual_se(self)

    @property
    def chi2(self) -> float:
        """Σ (residual / sigma)², on n − dof degrees of freedom; NaN without `sigma`."""
        residual = self.statistics.residual
        return residual * residual if self.statistics.weighting == "sigma" else math.nan

    @property
    def terms(self) -> list[str]:
        """What each entry of `coef` multiplies."""
        return formula.term_names(self, formula.as_fitted(self, self.names))

    @property
    def coef(self) -> Float[np.ndarray, " terms"]:
        """Ascending powers of the user's own x, or the weights of a basis that is no polynomial."""
        return self.reported[0].copy()

    @property
    def cov(self) -> Float[np.ndarray, "terms terms"]:
        """Covariance of `coef`; at λ > 0, the posterior's."""
        root = self.statistics.noise * self.reported[1:]
        return root.T @ root

    @property
    def stderr(self) -> Float[np.ndarray, " terms"]:
        return inference.standard_errors(self, self.reported[1:])

    @property
    def pvalues(self) -> Float[np.ndarray, " terms"]:
        """Of the t test that each coefficient is 0; at λ > 0, twice the posterior's tail."""
        return inference.p_values(self, self.coef, self.stderr)

    def coef_interval(self, level: float = 0.95) -> tuple[Values, Values]:
        """coef ± t stderr.

        Args:
            level: the share of cases that each interval should cover.

        Returns:
            (low, high), each with an entry for each coefficient.

        >>> import jaxpoly as jp
        >>> np.round(jp.fit([0, 1, 2, 3], [0, 1.1, 1.9, 3], 1).coef_interval(), 2).tolist()
        [[-0.31, 0.8], [0.37, 1.16]]
        """
        half = inference.quantile(self, _inputs.level(level)) * self.stderr
        return self.coef - half, self.coef + half

    @property
    def lack_of_fit(self) -> float:
        """The p-value of the misfit, against the scatter of repeated x; NaN without any."""
        return diagnostics.lack_of_fit(self)

    @property
    def outliers(self) -> Int[np.ndarray, " rows"]:
        """Positions in the input of the rows that lie too far off for normal noise."""
        return self.input_rows(diagnostics.outliers(self))

    @property
    def residuals(self) -> Float[np.ndarray, " n"]:
        return inference.residuals(self)

    @property
    def influence(self) -> Float[np.ndarray, " n"]:
        """Cook's distance of each row used; inf where the fit must pass through the point."""
        return inference.cooks_distance(self)

    @property
    def influential(self) -> Int[np.ndarray, " rows"]:
        """Positions in the input of the rows whose Cook's distance is over 0.5, worst first."""
        return self.input_rows(inference.most_influential(self))

    def _placed(self, x: Values) -> _inputs.Points:
        points = _inputs.points(x, self.names, self.named, self.origin)
        return points._replace(x=self.on_axis("x", points.x))

    def _points(self, x: Values) -> _inputs.Points:
        points = self._placed(x)
        self._warn_outside(self.beyond_span(points.x), "points")
        return points

    def _warn_outside(self, outside: np.ndarray, what: str) -> None:
        if count := np.count_nonzero(outside):
            _text.warn(
                f"{count} of {np.size(outside)} {what} lie outside the fitted range "
                f"({summary.fitted_range(self)}), where the fit is not to be trusted",
                ExtrapolationWarning,
            )

    def _one_input(self, what: str) -> None:
        if len(self.names) > 1:
            raise ValueError(f"{what} needs a model of one input; this has {len(self.names)}")

    def __call__(self, x: Values) -> Values:
        """Predict.

        Args:
            x: points like those fitted, in any shape; several inputs lie along the last axis.

        Returns:
            A NumPy value for each point, with NaN for a missing one. If JAX is tracing x, a JAX
            array in its dtype, with nothing checked but the shape.
        """
        if isinstance(x, jax.core.Tracer):
            return self.curve(x)
        points, shape, _ = self._points(x)
        return self.curve.as_y(self.curve.at(points)).reshape(shape)[()]

    def outside(self, x: Values) -> Values:
        """True where a prediction would be an extrapolation.

        >>> import jaxpoly as jp
        >>> jp.fit([0, 1, 2], [0, 1, 2], 1).outside([1, 3]).tolist()
        [False, True]
        """
        points, shape, _ = self._placed(x)
        return self.beyond_span(points).reshape(shape)[()]

    def interval(
        self,
        x: Values,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        weights: Values = None,
        sigma: Values = None,
    ) -> tuple[Values, Values]:
        """fit(x) ± t σ √(h + 1/w), where h is the leverage of x and w a new point's weight.

        At λ > 0 this is the Bayesian interval, with the penalty as the prior.

        Args:
            x: the points.
            level: the share of cases that the interval should cover.
            kind: "prediction" for a new observation; "confidence" for the curve, without the 1/w.
            weights, sigma: those of the new points, which a weighted fit needs for "prediction"
                unless its weights were a rule such as "1/x".

        Returns:
            (low, high).

        >>> import jaxpoly as jp
        >>> np.round(jp.fit([0, 1, 2, 3], [0, 1.1, 1.9, 3], 1).interval(1.5), 2).tolist()
        [1.04, 1.96]
        """
        points, shape, _ = at = self._points(x)
        new = _inputs.one_of("kind", kind, ("prediction", "confidence")) == "prediction"
        centre, as_y = self.curve.at(points), self.curve.as_y
        own = inference.new_variance(self, weights, sigma, at, as_y(centre)) if new else 0
        half = inference.half_width(self, points, _inputs.level(level), own)
        return as_y(centre - half).reshape(shape)[()], as_y(centre + half).reshape(shape)[()]

    def derivative(self, x: Values, order: int = 1) -> Values:
        """The derivative of the curve, per day if x is times.

        Args:
            x: the points.
            order: how many times to differentiate, up to 8.

        Returns:
            A value for each point.

        >>> import jaxpoly as jp
        >>> round(float(jp.fit([0, 1, 2], [0, 1, 4], 2).derivative(1.5)), 9)
        3.0
        """
        self._one_input("derivative")
        points, shape, _ = self._points(x)
        slopes = calculus.derivative(self.curve, points[0], _inputs.whole("order", order, most=8))
        return _inputs.with_gaps(slopes, points).reshape(shape)[()]

    def integral(self, low: Values, high: Values) -> float:
        """∫ fit(x) dx.

        Args:
            low, high: the limits.

        Returns:
            The area under the curve, with times counted in days.

        >>> import jaxpoly as jp
        >>> round(jp.fit([0, 1, 3], [0, 1, 9], 2).integral(0, 3), 9)
        9.0
        """
        self._one_input("integral")
        ends, shape, _ = self._points([low, high])
        if shape != (2,):
            raise ValueError(f"low and high must be single values, got {_inputs.show(low)}")
        if np.isnan(ends).any():
            return math.nan
        return calculus.integral(self.curve, *ends[0])

    @_progress.reported
    def invert(
        self,
        y: Values,
        level: float = 0.95,
        *,
        within: _inputs.Domain = None,
        weights: Values = None,
        sigma: Values = None,
    ) -> Inversion:
        """Calibration: the x at which fit(x) equals a new reading.

        Its interval holds the x around the solution whose prediction interval includes y.

        Args:
            y: the readings.
            level: the share of cases that the interval should cover.
            within: (low, high), to pick a branch. A reading that the curve meets several times
                raises ValueError.
            weights, sigma: those of the readings, after a weighted fit.

        Returns:
            (x, low, high), with `.outside` marking the readings that lie past the fitted range.
            Those are traced along the curve until it turns. One that the curve never meets gets
            NaN, or raises ValueError if it came alone.

        >>> import jaxpoly as jp
        >>> np.round(jp.fit([0, 1, 2, 3], [0, 1.1, 1.9, 3], 1).invert(1.5), 2).tolist()
        [1.5, 1.03, 1.97]
        """
        self._one_input("invert")
        seen = _inputs.reals("y", y, gaps=True)
        at = _inputs.Points(seen.reshape(1, -1), seen.shape, _inputs.labelled(y).axes)
        own = inference.new_variance(self, weights, sigma, at, seen.ravel())
        span = self.span
        if within is not None:
            span = self.on_axis("within", _inputs.span("within", within, 1, self.origin).T).T
        found = inversion.invert(self, seen, span[:, 0], _inputs.level(level), own)
        self._warn_outside(found.outside, "readings")
        return found

    def to_numpy(self, kind: Any = np.polynomial.Polynomial) -> Any:
        """The same polynomial as one of NumPy's series.

        Args:
            kind: a class from `numpy.polynomial`.

        Returns:
            A series of that class. If it would lose the fit's digits, ValueError is raised.

        >>> import jaxpoly as jp
        >>> jp.fit([0, 1, 2], [-1, 0, 3], 2).to_numpy().roots().round(9).tolist()
        [-1.0, 1.0]
        """
        return formula.numpy_series(self, kind)

    def formula(self, style: str = "python", variables: Sequence[str] | None = None) -> str:
        """An expression that gives the model's predictions.

        Args:
            style: "python", "spreadsheet", or "c" for a whole function named `predict`.
            variables: the names or cells of the inputs: by default x (x1, x2, …) or A2 (B2, …).

        Returns:
            The text. If it would lose the fit's digits, ValueError is raised.

        >>> import jaxpoly as jp
        >>> jp.fit([0, 5, 10], [1, 11, 21], 1).formula("spreadsheet")
        '=1 + 2*A2'
        """
        return expression.written(self, style, variables)

    def save(self, path: str | os.PathLike) -> None:
        """Write the model as JSON, which `jaxpoly.load` reads. See `load` for an example.

        Args:
            path: the file. An earlier one is replaced only once the new one is complete.
        """
        storage.write(self, path)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        level: float = 0.95,
        bands: bool = True,
        truth: Callable | None = None,
    ) -> Axes:
        """Draw the data, the curve and its bands.

        Args:
            ax: where to draw. By default a new figure, which also shows the residuals.
            level: of the bands.
            bands: False leaves them out.
            truth: a function of x, to draw beside the fit.

        Returns:
            The axes of the curve.
        """
        if truth is not None:
            self._one_input("truth")
        shown = _inputs.level(level) if _inputs.flag("bands", bands) else None
        return picture.draw(self, ax, shown, truth)

    @_text.printed
    def __repr__(self) -> str:
        return summary.describe(self)
