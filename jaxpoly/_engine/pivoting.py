"""The one policy for which cells cannot share the elimination in degree order, or should not."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly.bases import Space
from jaxpoly.bases.space import HUGE
from jaxpoly.core.arrays import namespace

LARGE = 40  # terms, past which one SVD is much quicker than an elimination for each λ
_MANY = 8  # values of λ, from which that holds even where no pivoting is needed
_STEEP = 1e8  # how far a row of the penalty may grow past its diagonal
_OUTWEIGHS = 1e6  # and how far such a row may then outweigh a point


def too_steep(
    space: Space, lams: Float[Any, "*lams"], total_weight: Any
) -> Bool[Any, "terms *lams"]:
    """For each number of terms, whether the penalty's rows would swamp one another, or overflow.

    `lams` broadcasts against the space's batch, if it has one.
    """
    xp = namespace(space.to_own, lams)
    T = xp.abs(xp.atleast_3d(space.to_own))
    diagonal = xp.einsum("ii...->i...", T)[:, None]
    steep = xp.where(_STEEP * diagonal >= T, 0, T)[space.free :].max(axis=0, initial=0)
    largest = T.max(axis=0)
    safe = (largest < HUGE) & (xp.sqrt(lams) * largest < HUGE)
    safe = safe & (lams * steep**2 <= _OUTWEIGHS * total_weight)
    return (xp.cumsum(~safe, axis=0) > 0) & (lams > 0)


def too_weak(
    space: Space, sizes: Int[np.ndarray, " degrees"], lams: Float[np.ndarray, " lams"], least: float
) -> Bool[np.ndarray, "degrees lams"]:
    """Cells where the penalty on some function of unit size is less than `least`."""
    largest = np.maximum.accumulate((space.from_own**2).sum(axis=0))[sizes - 1]
    return lams < least * largest[:, None]


def needs_pivoting(
    space: Space,
    sizes: Int[np.ndarray, " degrees"],
    lams: Float[np.ndarray, " lams"],
    ranks: Int[np.ndarray, " degrees"],
    consistent: bool,
    total_weight: float,
    term_size: float,
) -> Bool[np.ndarray, "degrees lams"]:
    """`consistent` says that the fit can pass through every point.

    `term_size` is the root mean square of the largest working term.
    """
    cells = np.zeros((len(sizes), len(lams)), bool)
    if lams.any():
        with np.errstate(all="ignore"):
            cells = too_steep(space, lams, total_weight)[sizes - 1]
        if cells.any():
            space.check_pivoting()
    if (ranks < sizes).any():
        # The penalty alone decides some terms, so it must outweigh the data's rounding errors.
        # Those count twice over unless the fit can pass through every point.
        least = total_weight * term_size**2 * (1e-12 if consistent else 1e-6)
        cells |= (ranks < sizes)[:, None] & (too_weak(space, sizes, lams, least) | (lams == 0))
    return cells


def quicker_alone(
    space: Space, sizes: Int[np.ndarray, " degrees"], lams: int
) -> Bool[np.ndarray, " degrees"]:
    """Large degrees that lie so far apart, as in several inputs, that they share little work."""
    large = sizes > LARGE
    if lams < _MANY or not large.any() or (sizes[large] ** 2).sum() > 3 * sizes.max() ** 2:
        return np.zeros_like(large)
    # A spectrum is taken in the basis's own terms, which can overflow where working ones do not.
    return large & (np.abs(space.to_own.diagonal()).min() > HUGE**-0.5)


def largest_term(triangles: Float[np.ndarray, "*sets rows terms+1"], total_weight: float) -> float:
    return float(np.sqrt((triangles[..., :-1] ** 2).sum(axis=-2).max() / total_weight))
