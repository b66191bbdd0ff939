"""The variance of the noise, from how y differs between points that lie close together."""

import itertools
import math

import numpy as np
from jaxtyping import Float, Int

_ENOUGH_REPEATS = 100  # degrees of freedom that fix a variance to about 15%
_ENOUGH_RESIDUALS = 4000  # and to a few percent, which bounds the work on large data
_HIGHEST_DEGREE = 3
_MOST_CURVED_TERMS = 200


def noise_floor(x: Float[np.ndarray, "inputs n"], y: Float[np.ndarray, " n"]) -> float:
    """An estimate of Var(y | x) that assumes only that the truth is smooth between neighbours.

    Repeated x measure the noise directly. Without enough of them, it is the scatter about small
    polynomials, each fitted to one point's neighbours. Whatever those miss of the truth adds to
    the scatter, so the degree with the least scatter is taken.
    """
    points, first, group, counts = np.unique(
        x.T, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    offsets = y - y[first][group]
    mean_offsets = np.bincount(group, offsets) / counts
    pure_error, repeats = np.sum((offsets - mean_offsets[group]) ** 2), len(y) - len(points)
    if pure_error == 0:  # copies of rows, as when the training data also validate, tell nothing
        counts = np.ones_like(counts)
    elif repeats >= min(len(y) / 4, _ENOUGH_REPEATS):
        return float(pure_error / repeats)
    if len(points) == 1:
        return 0.0

    points = points[:, np.ptp(points, axis=0) > 0]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    points, means = points / points.std(axis=0), y[first] + mean_offsets
    estimates = []
    for degree in range(_HIGHEST_DEGREE + 1):
        terms = math.comb(points.shape[1] + degree, degree)
        if terms > 2 / 3 * len(points) or (degree > 1 and terms > _MOST_CURVED_TERMS):
            break
        estimates.append(_local_scatter(points, means, counts, degree, terms))
    return min(estimates)


def _local_scatter(
    points: Float[np.ndarray, "points inputs"],
    means: Float[np.ndarray, " points"],
    counts: Int[np.ndarray, " points"],
    degree: int,
    terms: int,
) -> float:
    """The residual variance, pooled over fits to twice as many neighbours as terms."""
    from scipy.spatial import KDTree

    size = min(2 * terms, len(points))
    fits = 1 if size == len(points) else min(len(points), math.ceil(_ENOUGH_RESIDUALS / terms))
    centres = np.linspace(0, len(points) - 1, fits).astype(int)
    _, near = KDTree(points).query(points[centres], size)

    steps = points[near] - points[centres, None]
    reach = np.abs(steps).max(axis=1, keepdims=True)
    steps = steps / np.where(reach > 0, reach, 1)
    # Every product of `degree` factors from (1, x₁, x₂, …) is one term of the polynomial.
    factors = np.concatenate([np.ones((fits, size, 1)), steps], axis=2)
    products = itertools.combinations_with_replacement(range(factors.shape[2]), degree)
    design = np.stack([factors[..., list(chosen)].prod(axis=2) for chosen in products], axis=2)

    root_weights = np.sqrt(counts[near])
    targets = root_weights * (means[near] - means[centres, None])
    directions, strengths, _ = np.linalg.svd(root_weights[..., None] * design, full_matrices=False)
    kept = strengths > 1e-10 * strengths[:, :1]
    fitted = np.einsum(
        "fnk,fk->fn", directions, kept * np.einsum("fnk,fn->fk", directions, targets)
    )
    return float(np.sum((targets - fitted) ** 2) / (fits * size - kept.sum()))
