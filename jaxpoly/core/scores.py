"""Scores of solved fits. `root` and `gain` are the rows of `inverse_factor`."""

from typing import Any

from jaxtyping import Float, Int

from jaxpoly.core.arrays import (
    SLAB,
    AnyArray,
    column_dots,
    loop,
    namespace,
    put,
    scan,
    short_product,
)
from jaxpoly.core.triangle import Terms, weighted_columns

_LEAST_FREEDOM = 1e-9  # below this, degrees of freedom are only rounding


def squared_errors(
    triangle: Float[AnyArray, "*#batch rows terms+1"], coef: Float[AnyArray, "*batch fits terms"]
) -> Float[Any, "*batch fits"]:
    """Σ w (fit − y)² over the rows behind a triangle."""
    return ((coef @ triangle[..., :-1].mT - triangle[..., None, :, -1]) ** 2).sum(axis=-1)


def dof_shares(
    triangle: Float[AnyArray, "*#batch rows terms+1"], root: Float[AnyArray, "*batch steps terms"]
) -> Float[Any, "*batch steps"]:
    """What each step adds to the effective degrees of freedom, the trace of the hat matrix."""
    return ((root @ triangle[..., :-1].mT) ** 2).sum(axis=-1)


def per_freedom(spare: Float[AnyArray, " *any"]) -> Float[Any, " *any"]:
    """1 / the residual degrees of freedom, or NaN where there are none."""
    xp = namespace(spare)
    return 1 / xp.where(spare > _LEAST_FREEDOM, spare, xp.nan)


def column_std(
    R: Float[AnyArray, "terms+1 terms+1 *batch"],
    from_own: Float[AnyArray, "terms terms *#batch"],
    n: Int[Any, " *#batch"],
) -> Float[Any, "terms *batch"]:
    """The standard deviation of each own term over the data, or 1 for one that is constant.

    Row 0 of a triangle holds the means, so the other rows are centred.
    """
    xp = namespace(R, from_own)
    size = xp.abs(from_own[1:]).sum(axis=0)
    unit = xp.where(size > 0, size, 1)  # keeps the squares in range
    centred = xp.einsum("ik...,kj...->ij...", R[1:, :-1], from_own / unit)
    std = xp.sqrt((centred**2).sum(axis=0) / xp.maximum(n - 1, 1))
    return xp.where(std > 1e-13, std * unit, 1.0)


def left_out_errors(
    columns: Float[AnyArray, "*sets terms+1 rows"],
    root: Float[AnyArray, "steps *sets lams terms"],
    gain: Float[AnyArray, "steps *sets lams"],
) -> tuple[Float[Any, "steps *sets lams SLAB"], Float[Any, "*sets lams rows"]]:
    """Parts of Σ (eᵢ / (1 − hᵢ))² after each step, and each row's slack, 1 − hᵢ, after the last.

    Residual e and leverage h are running sums over the steps, so every degree shares the work.
    """
    xp, shape = namespace(columns), (*gain.shape[1:], columns.shape[-1])

    def step(before: tuple, root: AnyArray, gain: AnyArray) -> tuple[tuple, AnyArray]:
        q = short_product(root, columns[..., :-1, :])
        slack, residual = before[0] - q * q, before[1] - q * gain[..., None]
        left_out = xp.moveaxis((residual / slack).reshape(*shape[:-1], -1, SLAB), -2, 0)
        return (slack, residual), column_dots(left_out, left_out)

    start = (xp.ones(shape), xp.broadcast_to(columns[..., -1:, :], shape))
    (slack, _), errors = scan(step, start, root, gain)
    return errors, slack


def leave_one_out_sums(
    terms: Terms,
    points: Float[AnyArray, "inputs+2 blocks rows"],
    used: Int[AnyArray, ""] | int,
    root: Float[AnyArray, "lams steps terms"],
    gain: Float[AnyArray, "lams steps"],
) -> tuple[Float[Any, "steps lams"], Float[Any, "blocks rows"]]:
    """`left_out_errors` a block of rows at a time, with each row's least slack."""
    xp, root, gain = namespace(points), root.swapaxes(0, 1), gain.T

    def add_block(block: Any, totals: tuple) -> tuple:
        errors, slack = left_out_errors(weighted_columns(terms, points[:, block]), root, gain)
        return totals[0] + errors, put(totals[1], block, slack.min(0))

    empty = xp.zeros((*gain.shape, SLAB)), xp.ones(points.shape[1:])
    errors, slack = loop(used, add_block, empty)
    return errors.sum(-1), slack


def leave_one_out_by_axes(
    terms: Terms,
    points: Float[AnyArray, "inputs+2 blocks rows"],
    _used: int,
    axes: Float[AnyArray, "steps terms"],
    scales: Float[AnyArray, "lams steps"],
    gain: Float[AnyArray, "lams steps"],
) -> tuple[Float[Any, "1 lams"], Float[Any, " blocks*rows"]]:
    """The same after the last step alone, if each λ's root is `scales` times the same `axes`.

    That holds for a spectrum, and the rows then meet the axes once, not once for each λ.
    """
    columns = weighted_columns(terms, points.reshape(len(points), -1))
    along = axes @ columns[:-1]
    slack = 1 - scales**2 @ along**2
    left_out = (columns[-1] - (scales * gain) @ along) / slack
    return (left_out**2).sum(axis=1)[None], slack.min(axis=0)
