"""`fit` as a scikit-learn regressor. Needs the `sklearn` extra."""

import warnings
from typing import Self

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import jaxpoly as jp

__all__ = ["PolynomialRidge"]


class PolynomialRidge(RegressorMixin, BaseEstimator):
    """Ridge regression on all terms up to a total degree.

    It minimises ‖y − Xθ‖² + lam ‖θ‖², so `lam` is on the scale of `Ridge`'s `alpha`.

    Args:
        degree, lam: numbers, or "auto" to have them chosen as `jaxpoly.fit` chooses. With both
            left to it, the fit may be a spline, which has no `intercept_` or `coef_`.
        basis, penalize_intercept, domain: as in `jaxpoly.fit`.

    Attributes:
        model_: the fitted `jaxpoly.Model`, with intervals, formula and plot.
        degree_, lam_: the values used.
        intercept_, coef_: in raw powers, in the order of `PolynomialFeatures`.

    >>> PolynomialRidge(1, 0).fit([[0], [5], [10]], [1, 11, 21]).coef_.round(12).tolist()
    [2.0]
    """

    def __init__(
        self,
        degree: int | str = 2,
        lam: float | str = 1.0,
        *,
        basis: str | jp.Basis = "scaled",
        penalize_intercept: bool = False,
        domain: ArrayLike | None = None,
    ) -> None:
        self.degree = degree
        self.lam = lam
        self.basis = basis
        self.penalize_intercept = penalize_intercept
        self.domain = domain

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        settings = self.get_params() | {"weights": sample_weight}
        fewest = 2 if "auto" in (self.degree, self.lam) else 1
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=fewest)
        self.model_ = jp.fit(X, y, **settings)
        self.degree_, self.lam_ = self.model_.degree, self.model_.lam
        return self

    def predict(self, X: ArrayLike) -> Float[np.ndarray, " n"]:
        check_is_fitted(self)
        with warnings.catch_warnings():
            # In cross-validation some held-out point nearly always lies outside the others.
            warnings.simplefilter("ignore", jp.ExtrapolationWarning)
            return self.model_(validate_data(self, X, reset=False))

    @property
    def intercept_(self) -> float:
        return self._coef()[0] if self.model_.space.basis.constant else 0.0

    @property
    def coef_(self) -> Float[np.ndarray, " terms"]:
        return self._coef()[int(self.model_.space.basis.constant) :]

    def _coef(self) -> Float[np.ndarray, " terms"]:
        if self.model_.space.is_piecewise:
            raise AttributeError("this fit is a spline, which has no coefficients in raw powers")
        return self.model_.coef
