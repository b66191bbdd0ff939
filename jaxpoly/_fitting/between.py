"""Points between those of a data set, where a fit has nothing to hold it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly._inputs import Sample

_POINTS = 100
_STEP = 12  # the widest gap over the next, in a series that is diluted up to tenfold
_ROWS = 1000  # of the data, that they are placed among


class Between(NamedTuple):
    x: Float[np.ndarray, "inputs points"]
    variance: Float[np.ndarray, " points"]  # 1 / weight of the data near each
    distinct: int  # rows of x, counted among at most `_ROWS`
    levels: Float[np.ndarray, " levels"]  # of the first input, among those

    @property
    def is_uneven(self) -> bool:
        """Whether one gap dwarfs the usual one, as in a dilution series."""
        gaps = np.diff(self.levels)
        return len(gaps) > 1 and bool(gaps.max() > max(gaps.sum() / 5, 3 * np.median(gaps)))

    @property
    def is_graded(self) -> bool:
        """Whether the gaps lead up to the widest by steps, so that it is no lone hole."""
        gaps = np.sort(np.diff(self.levels))
        return len(gaps) > 1 and bool(gaps[-1] < _STEP * gaps[-2])


def between(sample: Sample) -> Between:
    """Across the range of one input; for several, halfway between pairs of points.

    An input with two values is a switch, and has nothing in between.
    """
    n, rng = len(sample.y), np.random.default_rng(0)
    rows = np.arange(n) if n <= _ROWS else rng.integers(n, size=_ROWS)
    if len(sample.x) == 1:
        rows = np.append(rows, [sample.x[0].argmin(), sample.x[0].argmax()])
    x = sample.x[:, rows].astype(float)
    order = np.lexsort(x)  # so that the order of the rows does not matter
    x, variance = x[:, order], np.ones(len(rows))
    if sample.weights is not None:
        variance = 1 / sample.weights[rows[order]]
    distinct = 1 + int(np.diff(x).any(axis=0).sum())
    levels = np.unique(x[0])
    low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
    switches = ((x == low) | (x == high)).all(axis=1, keepdims=True)

    if len(x) == 1 and not switches.any():
        points = np.linspace(low[0], high[0], _POINTS).T
        return Between(points, np.interp(points[0], x[0], variance), distinct, levels)
    first, second = rng.integers(len(rows), size=(2, _POINTS))
    points = np.where(switches, x[:, first], x[:, first] / 2 + x[:, second] / 2)
    return Between(points, (variance[first] + variance[second]) / 2, distinct, levels)
