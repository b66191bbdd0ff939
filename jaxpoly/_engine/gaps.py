"""Many series on one x, each with its own gaps.

In terms that are orthonormal on the whole of x, a series with few gaps has a Gram matrix near the
identity. So matrix products give every series' triangle at once, and lose no digits.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly.core.eliminate import inverse_factor

_WELL_CONDITIONED = 1e3  # the Gram matrix's greatest stretch over its least


class Gapped(NamedTuple):
    gains: Float[np.ndarray, "terms series"]  # the coefficients of the orthonormal terms
    root: Float[np.ndarray, "terms terms series"]  # of their covariance, over noise²
    error: Float[np.ndarray, " series"]
    n: Int[np.ndarray, " series"]
    trusted: Bool[np.ndarray, " series"]


def _cholesky(gram: Float[np.ndarray, "terms terms+1 series"]) -> np.ndarray:
    """The triangle [R z] of each. A library's would stop at the first series that has none."""
    size = len(gram)
    R = np.zeros((size + 1, *gram.shape[1:]))
    for k in range(size):
        row = gram[k, k:] - np.einsum("is,ijs->js", R[:k, k], R[:k, k:])
        R[k, k:] = row / np.sqrt(row[0])
    return R


@np.errstate(all="ignore")
def fit_with_gaps(Q: Float[np.ndarray, "terms n"], y: Float[np.ndarray, "series n"]) -> Gapped:
    size, n = Q.shape
    y = np.array(y.T, float)
    missing = np.isnan(y)
    np.copyto(y, 0, where=missing)
    present = (~missing).astype(float)
    products = np.vstack([(Q[:, None] * Q).reshape(-1, n), np.ones(n)])
    sums = products @ present
    gram = np.concatenate([sums[:-1].reshape(size, size, -1), (Q @ y)[:, None]], axis=1)

    factor = inverse_factor(_cholesky(gram), np.zeros((size, size, 1)), np.zeros(1))
    root = factor[:, :size]
    gains = (root * factor[:, size, None]).sum(axis=0)
    y -= Q.T @ gains
    y *= present
    trusted = (root**2).sum(axis=(0, 1)) < _WELL_CONDITIONED
    return Gapped(gains, root, np.einsum("ns,ns->s", y, y), sums[-1].astype(int), trusted)
