"""Derivatives and integrals of a curve in one input, in the user's units. x is as it is fitted."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyfromroots

from jaxpoly._engine.quadrature import Uniform, nodes
from jaxpoly._engine.shapes import CACHE, tiles
from jaxpoly._model.curve import Curve, Values


def _as_fitted(curve: Curve, x: Values, order: int) -> Values:
    slopes = np.empty(len(x))
    for tile in tiles(len(x), CACHE // (curve.space.size * (order + 1))):
        slopes[tile] = curve.coef @ curve.space.derivatives(x[tile].astype(float), order)
    return slopes


def derivative(curve: Curve, x: Values, order: int) -> Values:
    if not curve.log:
        return _as_fitted(curve, x, order)
    slopes = [_as_fitted(curve, x, k) for k in range(order + 1)]
    if "y" in curve.log:  # Leibniz's rule on (exp g)′ = g′ exp g
        inner, slopes = slopes, [np.exp(slopes[0])]
        for m in range(order):
            parts = [math.comb(m, k) * inner[k + 1] * slopes[m - k] for k in range(m + 1)]
            slopes.append(np.sum(parts, axis=0))
    if "x" not in curve.log:
        return slopes[-1]
    # With D = d / d ln x, the m-th derivative in x is D (D − 1) … (D − m + 1) / xᵐ.
    return polyfromroots(range(order)) @ slopes * np.exp(-order * x)


def integral(curve: Curve, low: float, high: float) -> float:
    def heights(x: Values) -> Values:
        return curve.as_y(curve.at(x[None])) * (np.exp(x) if "x" in curve.log else 1)

    # The terms are smooth to their last digits, even where their sum cancels.
    x, weights = nodes(Uniform(low, high), heights if curve.log else lambda x: curve.terms(x[None]))
    return float((high - low) * (heights(x) @ weights))
