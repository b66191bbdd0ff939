"""Derivatives and integrals of a curve in one input."""

import numpy as np

from jaxpoly._engine.quadrature import Uniform, nodes
from jaxpoly._engine.shapes import CACHE, tiles
from jaxpoly._model.curve import Curve, Values


def derivative(curve: Curve, x: Values, order: int) -> Values:
    slopes = np.empty(len(x))
    for tile in tiles(len(x), CACHE // (curve.space.size * (order + 1))):
        slopes[tile] = curve.coef @ curve.space.derivatives(x[tile].astype(float), order)
    return slopes


def integral(curve: Curve, low: float, high: float) -> float:
    x, weights = nodes(Uniform(low, high), lambda x: curve.terms(x[None]))
    return float((high - low) * (curve.at(x[None]) @ weights))
