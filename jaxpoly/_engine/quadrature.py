"""Averages over a distribution of x, refined wherever the integrand steps, kinks or grows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly import _text

# Clenshaw–Curtis nodes include a panel's ends, so a step cannot hide beside one as it can with
# Gauss nodes. The ends are moved in by a hair, for targets such as log x on (0, 1).
_ORDER = 23
_NODES = -np.cos(np.pi * np.arange(_ORDER + 1) / _ORDER)
_TO_SERIES = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, _ORDER))
_WEIGHTS = 1 / (1 - np.arange(0, _ORDER, 2) ** 2.0) @ _TO_SERIES[::2]
_OFFSETS = np.clip((_NODES + 1) / 2, 1e-13, 1 - 1e-13)
_MOST_PANELS = 8192


class Uniform(NamedTuple):
    """As much of a SciPy distribution as jaxpoly uses, without SciPy's import time."""

    low: Any  # a number, or one for each input
    high: Any

    def ppf(self, q: np.ndarray) -> np.ndarray:
        return self.low + q * (self.high - self.low)

    def isf(self, q: np.ndarray) -> np.ndarray:
        return self.high - q * (self.high - self.low)


def nodes(
    distribution: Any,
    integrands: Callable[[np.ndarray], Float[np.ndarray, "functions points"]],
    panels: int = 32,
) -> tuple[Float[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]:
    """Points and weights that average all the integrands to about 1e-12 of their size.

    It works in quantiles, which needs no density. Negative ones count from the upper end, so
    that both tails lie at 0, where floats are dense.
    """
    edges = np.linspace(-0.5, 0.5, panels + 1)
    starts, widths = edges[:-1], np.diff(edges)
    points, weights = [], []
    settled: Any = 0.0
    for depth in range(300, -1, -1):
        q = starts[:, None] + widths[:, None] * _OFFSETS
        x = np.where(q < 0, distribution.isf(np.abs(q)), distribution.ppf(np.abs(q)))
        with np.errstate(over="ignore", invalid="ignore"):
            values = integrands(x.ravel()).reshape(-1, *x.shape)
            sizes = np.abs(values) @ _WEIGHTS * widths
            scale = settled + sizes.sum(axis=1, keepdims=True) + 1e-300
            errors = (np.abs(values @ _TO_SERIES[-2:].T).sum(axis=2) * widths / scale).max(axis=0)
        rough = errors > 1e-13
        if not depth or 2 * rough.sum() > _MOST_PANELS or np.isnan(errors).any():
            _report(errors.sum(), x[np.argmax(errors), 0])
            rough[:] = False
        points.append(x[~rough].ravel())
        weights.append((widths[~rough, None] * _WEIGHTS).ravel())
        if not rough.any():
            break
        settled = settled + sizes[:, ~rough].sum(axis=1, keepdims=True)
        half = widths[rough] / 2
        starts, widths = np.concatenate([starts[rough], starts[rough] + half]), np.tile(half, 2)
    return np.concatenate(points), np.concatenate(weights)


def _report(error: float, where: float) -> None:
    if not error < 1e-5:
        raise ValueError(
            f"the average over x does not converge near x = {where:.6g}: the function is random, "
            "unbounded or too rough there, or the distribution's tails are too heavy"
        )
    if error > 1e-9:
        message = f"averages over x are good to only {error:.0e}: the function is rough or rounded"
        _text.warn(message)
