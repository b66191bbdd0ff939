"""A change of variables for the cells that elimination in degree order would get wrong.

Those are raw-power penalties far from 0, whose rows differ by tens of orders of magnitude, and
fits with more terms than the data can determine. Both need pivoting, which mixes the degrees,
so each degree is restated on its own as a ridge problem with the plain penalty ‖w‖².
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxpoly.core.recurrence import AnyArray, namespace
from jaxpoly.core.triangle import triangle

HUGE = 1e140  # its square still fits in float64


def steady_lam(T: Float[AnyArray, "terms terms *batch"], free: int) -> Float[Any, "terms *batch"]:
    """For each column of the penalty, the largest λ per point that needs no pivoting.

    A row does harm where it has grown far past its diagonal and also outweighs the data.
    """
    xp = namespace(T)
    size = xp.abs(T)
    diagonal = xp.einsum("ii...->i...", size)[:, None]
    steep = xp.where(size <= 1e8 * diagonal, 0, size)[free:].max(axis=0, initial=0)
    return xp.where(size.max(axis=0) < HUGE, 1e6 / steep**2, 0)


class Restated(NamedTuple):
    triangle: Float[Any, "new+1 new+1"]
    to_working: Float[Any, "terms new"]  # w → coefficients of the working basis
    to_own: Float[Any, "terms new"]  # w → the coefficients that λ penalises


def _rotate(B: Float[Array, "rows columns"]) -> tuple[Array, Array]:
    """Orthonormal Q and BQ, whose columns fall in size and keep their relative accuracy.

    Householder QR is accurate row by row once rows are sorted and columns pivoted.
    """
    order = jnp.argsort(-jnp.abs(B).max(axis=0))
    Q, U, pivots = lax.linalg.qr(B.T[order], pivoting=True, full_matrices=False)
    return Q.at[order].set(Q, unique_indices=True), U.T.at[pivots].set(U.T, unique_indices=True)


def _keep_intercept(block: Array, free: int) -> Array:
    return jnp.pad(block, ((free, 0), (free, 0))).at[:free, :free].set(1)


def separate_scales(
    members: Float[Array, "terms terms"], size: Int[Array, ""], free: int
) -> tuple[Float[Array, "terms terms"], Float[Array, "terms terms"]]:
    """Rotate the first `size` penalised functions into ones that differ in size, not direction.

    Column j of `members` is function j in the working basis. `free` is 1 if the intercept is not
    penalised, and so must stay apart. Returns the maps to working and to own coefficients.
    """
    members = jnp.where(jnp.arange(len(members)) < size, members, 0)
    if len(members) == free:
        return members, jnp.ones_like(members)
    Q, rotated = _rotate(members[free:, free:])
    # A free intercept absorbs the constant part of every other function.
    to_own = _keep_intercept(Q, free).at[:free, free:].set(-members[:free, free:] @ Q)
    return _keep_intercept(rotated, free), to_own


def isolate(
    B: Float[Array, "rows terms"], z: Float[Array, " rows"], rank: Int[Array, ""], free: int
) -> tuple[Float[Array, "new+1 new+1"], Float[Array, "terms new"]]:
    """The triangle of [B z] after a rotation that shows the data only the first `rank` variables.

    The rest are decided by the penalty alone and come out 0, even at λ = 0: the minimum norm.
    """
    if min(B.shape) > free:
        Q, rotated = _rotate(B[free:, free:])
        turn = _keep_intercept(Q, free)
        B = _keep_intercept(rotated, free).at[:free].set(B[:free] @ turn)
    else:
        B, turn = B[:, :free], jnp.eye(B.shape[1], free)
    return triangle(jnp.column_stack([jnp.where(jnp.arange(B.shape[1]) < rank, B, 0), z])), turn


def restate(
    R: Float[Array, "terms+1 terms+1"], members: Array, size: Array, rank: Array, free: int
) -> Restated:
    """Both rotations, for one data set."""
    to_working, to_own = separate_scales(members, size, free)
    R, turn = isolate(R[:, :-1] @ to_working, R[:, -1], rank, free)
    return Restated(R, to_working @ turn, to_own @ turn)


def plain_penalty(size: int, free: int) -> Float[np.ndarray, "size size"]:
    return np.diag((np.arange(size) >= free).astype(float))
