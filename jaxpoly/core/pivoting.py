"""A change of variables for the cells that elimination in degree order would get wrong.

Those are raw-power penalties far from 0, whose rows differ by tens of orders of magnitude, and
fits with more terms than the data can determine. Both need pivoting, which mixes the degrees,
so each degree is restated on its own as a ridge problem with the plain penalty ‖w‖².

`free` is 1 if the first term is an intercept that λ leaves alone, and otherwise 0.
"""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxpoly.core.arrays import AnyArray, namespace, pivoted_qr, put
from jaxpoly.core.triangle import triangle


def plain_penalty(size: int, free: int) -> Float[np.ndarray, "size size"]:
    return np.diag((np.arange(size) >= free).astype(float))


def _rotate(B: Float[AnyArray, "*batch rows columns"]) -> tuple[AnyArray, AnyArray]:
    """Orthonormal Q and BQ, whose columns fall in size and keep their relative accuracy.

    Householder QR is accurate row by row once rows are sorted and columns pivoted.
    """
    xp = namespace(B)

    def reorder(A: AnyArray, rows: AnyArray) -> AnyArray:
        return xp.take_along_axis(A, rows[..., None], axis=-2)

    order = xp.argsort(-xp.abs(B).max(axis=-2), axis=-1)
    Q, U, pivots = pivoted_qr(reorder(B.mT, order))
    return reorder(Q, xp.argsort(order, axis=-1)), reorder(U.mT, xp.argsort(pivots, axis=-1))


def _keep_intercept(block: Float[AnyArray, "*batch rows columns"], free: int) -> AnyArray:
    *batch, rows, columns = block.shape
    whole = namespace(block).zeros((*batch, free + rows, free + columns))
    return put(put(whole, np.s_[..., free:, free:], block), np.s_[..., :free, :free], 1)


def separate_scales(
    from_own: Float[AnyArray, "*batch terms terms"], free: int
) -> tuple[Float[Any, "*batch terms terms"], Float[Any, "*batch terms terms"]]:
    """Rotate the penalised functions into ones that differ in size, not in direction.

    Column j of `from_own` is function j in the working basis. Returns the maps from the new
    variables to working coefficients, and to the basis's own.
    """
    if from_own.shape[-1] == free:
        return from_own, namespace(from_own).ones_like(from_own)
    Q, rotated = _rotate(from_own[..., free:, free:])
    # A free intercept absorbs the constant part of every other function.
    constants = from_own[..., :free, free:] @ Q
    to_own = put(_keep_intercept(Q, free), np.s_[..., :free, free:], -constants)
    return _keep_intercept(rotated, free), to_own


def isolate(
    B: Float[AnyArray, "*batch rows terms"],
    z: Float[AnyArray, "*batch rows"],
    rank: Int[AnyArray, " *batch"],
    free: int,
) -> tuple[Float[Any, "*batch new+1 new+1"], Float[Any, "*batch terms new"]]:
    """The triangle of [B z] after a rotation that shows the data only the first `rank` variables.

    The rest are decided by the penalty alone and come out 0, even at λ = 0: the minimum norm.
    """
    xp = namespace(B)
    *batch, rows, terms = B.shape
    if min(rows, terms) > free:
        Q, rotated = _rotate(B[..., free:, free:])
        turn = _keep_intercept(Q, free)
        B = put(_keep_intercept(rotated, free), np.s_[..., :free, :], B[..., :free, :] @ turn)
    else:
        B, turn = B[..., :free], xp.broadcast_to(xp.eye(terms, free), (*batch, terms, free))
    seen = xp.arange(B.shape[-1]) < rank[..., None, None]
    if free:  # an unseen function may be constant on the data, and the intercept then cancels it
        shifts = xp.where(seen, 0, B[..., :1, :] / B[..., :1, :1])
        turn = turn - turn[..., :1] * shifts
    return triangle(xp.concatenate([xp.where(seen, B, 0), z[..., None]], axis=-1)), turn
