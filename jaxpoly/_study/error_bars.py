"""Scores and their standard errors, from the moments of independent groups of data sets."""

import numpy as np
from jaxtyping import Bool, Float

from jaxpoly._engine.shapes import tiles
from jaxpoly._study.measure import Setup
from jaxpoly.core.moments import Moments

Cells = Float[np.ndarray, "degrees lams"]


def _dot(a: Float[np.ndarray, "*groups degrees terms lams"], b: np.ndarray) -> np.ndarray:
    return np.einsum("...dtl,...dtl->...dl", a, b)


def standard_error(by_group: Float[np.ndarray, "groups degrees lams"]) -> Cells:
    """Of the mean over groups, whose sizes differ by at most one."""
    if len(by_group) < 2:
        return np.full(by_group.shape[1:], np.nan)
    return by_group.std(axis=0, ddof=1) / np.sqrt(len(by_group))


def summarise(setup: Setup, groups: list[Moments]) -> dict[str, np.ndarray]:
    """Bias² and variance as in PRML eq. 3.46 and 3.47, and each group's own error."""
    counts = np.array([group.count for group in groups], float)
    count, shares = counts.sum(), counts / counts.sum()
    spreads = np.array([group.scatter for group in groups]) / counts[:, None, None]
    bias2, (pulls, overlaps) = np.empty(spreads.shape[1:]), np.empty((2, *spreads.shape))
    # A few degrees at a time stay in the cache, and the low ones have few terms.
    for rows in tiles(len(bias2), 2**16 // (len(groups) * groups[0].mean[0].size)):
        top = setup.sizes[rows].max()
        offsets = np.array([group.mean[rows, :top] for group in groups])
        mean = np.einsum("g,gdtl->dtl", shares, offsets)
        offsets -= mean
        bias, missed = mean - setup.target[:top, None], setup.target[top:]
        bias2[rows] = _dot(bias, bias) + missed @ missed + setup.beyond
        spreads[:, rows] += _dot(offsets, offsets)
        pulls[:, rows] = 2 * _dot(bias, offsets)
        overlaps[1:, rows] = _dot(offsets[1:], offsets[:-1])
        overlaps[0, rows] = _dot(offsets[0], offsets[-1])
    variance = np.einsum("g,gdl->dl", shares, spreads)

    # With C the covariance of the mean fit, bias² has variance 4 bᵀCb + 2 tr C². The second
    # term is all that is left where the true bias b is 0.
    curvature = np.sqrt(2 * (overlaps**2).mean(axis=0)) / len(groups)
    bias2_se = np.hypot(standard_error(pulls), curvature)
    errors = spreads + pulls
    return {
        "bias2": bias2,
        "variance": variance,
        "bias2_unbiased": bias2 - variance / (count - 1 or np.nan),
        "bias2_se": bias2_se,
        "variance_se": standard_error(spreads),
        "bias2_unbiased_se": bias2_se,
        "error_se": standard_error(errors),
        "group_errors": bias2 + errors,
    }


def near_best(group_errors: np.ndarray, best: tuple[int, int]) -> Bool[np.ndarray, "degrees lams"]:
    """Cells within 2 standard errors of the best. All saw the same data, so the test is paired."""
    excess = group_errors - group_errors[:, best[0], best[1], None, None]
    return ~(excess.mean(axis=0) > 2 * standard_error(excess))
