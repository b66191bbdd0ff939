"""Ridge regression of one size by the singular value decomposition, which serves every λ at once.

It works in the smaller dimension of a wide problem, and takes any number of free terms. Its
errors are relative to the largest column, so it reports how far it can be trusted.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly.core.arrays import AnyArray, namespace

EPSILON = float(np.finfo(float).eps)


class Spectrum(NamedTuple):
    """‖Bw − y‖² + λ‖w[free:]‖² is ‖s·v − z‖² + λ‖v[free:]‖², where w = Vv and z = Uᵀy."""

    U: Float[Any, "rows rows"]
    s: Float[Any, " rank"]
    V: Float[Any, "terms terms"]  # the data do not see its columns past the rank
    z: Float[Any, " rows"]
    free: int
    norm: float  # of B's penalised columns, and so of their rounding errors

    def pivots(self, lams: Float[AnyArray, " lams"]) -> Float[Any, "lams rank"]:
        penalised = namespace(self.s).arange(len(self.s)) >= self.free
        return self.s**2 + lams[:, None] * penalised

    def condition(self, lams: Float[AnyArray, " lams"]) -> Float[Any, " lams"]:
        return self.norm / self.pivots(lams)[:, self.free :].min(axis=1, initial=np.inf) ** 0.5


def spectrum(
    B: Float[AnyArray, "rows terms"], y: Float[AnyArray, " rows"], rank: int, free: int
) -> Spectrum:
    """Decompose the free columns, and then what they leave of the others."""
    xp = namespace(B)
    U0, s0, V0t = xp.linalg.svd(B[:, :free])
    fitted, left = xp.split(U0.T @ B[:, free:], [free])
    U1, s1, V1t = xp.linalg.svd(left)
    U = xp.concatenate([U0[:, :free], U0[:, free:] @ U1], axis=1)
    absorbed = V0t.T / s0 @ fitted @ V1t.T
    V = xp.block([[V0t.T, -absorbed], [xp.zeros((len(V1t), free)), V1t.T]])
    norm = max(s1.max(initial=0), xp.linalg.norm(fitted))
    return Spectrum(U, xp.concatenate([s0, s1])[:rank], V, y @ U, free, norm)


def left_out(
    whole: Spectrum, count: int, lams: Float[AnyArray, " lams"]
) -> tuple[Float[Any, "lams count"], Float[Any, "lams count"]]:
    """The residual of each of the first `count` rows when it is left out, and a bound on its error.

    It is e / (1 − h), but both are sums over the columns of U, of the share of each that the fit
    leaves over. So nothing cancels, however close the leverage h is to 1.
    """
    xp, rank = namespace(whole.U), len(whole.s)
    (seen, unseen), (z, z_unseen) = xp.split(whole.U[:count], [rank], 1), xp.split(whole.z, [rank])
    pivots = whole.pivots(lams)
    over, response = lams[:, None] * (xp.arange(rank) >= whole.free) / pivots, whole.s / pivots

    def length(weights: AnyArray, rows: AnyArray) -> AnyArray:
        return xp.sqrt(weights**2 @ (rows**2).T)

    # A row that alone decides some term has only rounding noise in the unseen columns.
    rounding = EPSILON * whole.norm * length(response, seen) + EPSILON
    beyond = xp.linalg.norm(unseen, axis=1)
    shared = beyond > 10 * rounding
    slack = over @ (seen**2).T + shared * beyond**2
    residuals = ((over * z) @ seen.T + shared * (unseen @ z_unseen)) / slack

    # To first order, the effect of changing B by its rounding errors.
    row_misfit = xp.hypot(length(over, seen), shared * beyond)
    misfit = xp.hypot(length(over, z[None]), shared * xp.linalg.norm(z_unseen))
    moved = EPSILON * whole.norm * length(response, z[None]) + 2 * rounding * xp.abs(residuals)
    return residuals, (rounding * misfit + moved * row_misfit) / slack
