"""Scores and their standard errors, from the tallies of independent groups of data sets."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxpoly._engine.shapes import CACHE, tiles
from jaxpoly._study.estimators.base import Estimator
from jaxpoly._study.tally import Cells, Tally

ByGroup = Float[np.ndarray, "groups rows columns"]

# How many data sets and test points show how much a score varies from point to point.
_FEW_SETS, _FEW_POINTS = 16, 512


def _dot(a: Float[np.ndarray, "*groups rows terms columns"], b: np.ndarray) -> np.ndarray:
    return np.einsum("...dtl,...dtl->...dl", a, b)


class Groups(NamedTuple):
    """Each group's own value of the scores, whose weighted means are the study's."""

    shares: Float[np.ndarray, " groups"]
    bias2: Cells  # of the mean fit of all the groups
    pulls: ByGroup  # how a group moves that, to first order
    spreads: ByGroup  # the mean squared distance of its fits from the mean fit
    wobble: Cells  # the variance of the mean fit, by which `bias2` runs high
    curvature: Cells  # the standard error of `bias2` where the true bias is 0
    others: dict[str, ByGroup]

    def mean(self, by_group: ByGroup) -> Cells:
        return np.tensordot(self.shares, by_group, 1)

    def standard_error(self, by_group: ByGroup) -> Cells:
        count = len(self.shares)
        if count < 2:
            return np.full(by_group.shape[1:], np.nan)
        squares = np.tensordot(self.shares**2, (by_group - self.mean(by_group)) ** 2, 1)
        return np.sqrt(squares * count / (count - 1))

    def near(
        self, errors: Float[np.ndarray, "groups *grid"], best: int
    ) -> Bool[np.ndarray, " *grid"]:
        """Cells within 2 standard errors of the best. All saw the same data, so they pair."""
        excess = errors.reshape(len(errors), -1, 1)
        excess = excess - excess[:, [best]]
        return ~(self.mean(excess) > 2 * self.standard_error(excess)).reshape(errors.shape[1:])


def groups_of(estimator: Estimator, tallies: list[Tally]) -> Groups:
    """Bias² and variance as in PRML eq. 3.46 and 3.47."""
    weights = np.array([tally.weight for tally in tallies])[:, None, None]
    shares, count, target = weights.ravel() / weights.sum(), len(tallies), estimator.target
    spreads = np.array([tally.scatter for tally in tallies]) / weights
    bias2, (pulls, strays, overlaps) = np.empty(spreads.shape[1:]), np.empty((3, *spreads.shape))
    widths = estimator.widths(len(bias2))
    # A few rows at a time stay in the cache, and the low degrees have few terms.
    for rows in tiles(len(bias2), CACHE // 2 // (count * tallies[0].mean[0].size)):
        top = widths[rows].max()
        offsets = np.array([tally.mean[rows, :top] for tally in tallies])
        mean = np.einsum("g,gdtl->dtl", shares, offsets)
        offsets -= mean
        bias, missed = mean - target[:top, None], target[top:]
        bias2[rows] = _dot(bias, bias) + missed @ missed + estimator.beyond
        strays[:, rows], pulls[:, rows] = _dot(offsets, offsets), 2 * _dot(bias, offsets)
        overlaps[1:, rows] = _dot(offsets[1:], offsets[:-1])
        overlaps[0, rows] = _dot(offsets[0], offsets[-1])

    # With C the covariance of the mean fit, bias² runs high by tr C, and has the variance
    # 4 bᵀCb + 2 tr C². Neighbouring groups' offsets give an estimate of tr C².
    wobble = np.tensordot(shares**2, strays, 1) * count / max(count - 1, 1)
    curvature = np.sqrt(2 * np.tensordot(shares * np.roll(shares, 1), overlaps**2, 1) / count)
    others = {name: np.array([t.sums[name] for t in tallies]) / weights for name in tallies[0].sums}
    return Groups(shares, bias2, pulls, spreads + strays, wobble, curvature, others)


class Luck(NamedTuple):
    """The relative standard errors that come from the test points being a sample."""

    bias2: Cells | float = 0.0
    variance: Cells | float = 0.0
    error: Cells | float = 0.0


def luck_of_test_points(estimator: Estimator, count: int, shape: tuple[int, ...]) -> Luck:
    """A few typical fits show how each score varies from one test point to another."""
    measure, total = estimator.measure, len(estimator.measure.levels)
    if not measure.sampled:
        return Luck()
    few = np.linspace(0, total - 1, min(total, _FEW_POINTS)).astype(int)
    sets = estimator.source.first_plain(min(count, _FEW_SETS))
    fits = estimator.curves(sets, measure.points.x[:, few], averaged=False).values / estimator.unit
    bias2 = (fits.mean(axis=0) - measure.points.y[few] / estimator.unit) ** 2
    variance, noise = fits.var(axis=0), (measure.levels[few] / estimator.unit) ** 2
    root_freedom = np.sqrt(total - 1) if total > 1 else np.nan

    def relative(score: Float[np.ndarray, "cells points"]) -> Cells:
        mean = score.mean(axis=1)
        spread = score.std(axis=1) / np.where(mean > 0, mean, 1)
        return spread.reshape(shape) / root_freedom

    return Luck(relative(bias2), relative(variance), relative(bias2 + variance + noise))
