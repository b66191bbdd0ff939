"""Many series side by side, each with its own x and its own gaps."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly._engine import devices
from jaxpoly._engine.pivoting import too_steep
from jaxpoly.bases import Space
from jaxpoly.core.arrays import SLAB, AnyArray, each, namespace
from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.scores import column_std, dof_shares, per_freedom, squared_errors
from jaxpoly.core.triangle import gram_schmidt, triangle, weighted_columns

LONG = 512  # points; too few such series fit in the cache side by side, so LAPACK takes each


class Series(NamedTuple):
    coef: Float[Any, "terms series"]
    stderr: Float[Any, "terms series"]
    working: Float[Any, "terms series"]
    parameters: Float[Any, "... series"]  # of each one's working basis
    residual_se: Float[Any, " series"]
    n: Int[Any, " series"]
    ok: Bool[Any, " series"]  # there are enough finite points to try
    trusted: Bool[Any, " series"]  # the answer is well conditioned and needed no pivoting


def lengths_of(root: Float[AnyArray, "rows terms series"]) -> Float[Any, "terms series"]:
    """Of each column, whose squares may not fit in a float."""
    xp = namespace(root)
    largest = xp.abs(root).max(0)
    return largest * xp.sqrt(((root / xp.where(largest > 0, largest, 1)) ** 2).sum(0))


def _reduce(space: Space, points: Float[AnyArray, "inputs+1 series n"]) -> tuple[AnyArray, ...]:
    """Each series' triangle, span of x, unit of y and number of points."""
    xp = namespace(points)
    x, y = points[:-1].mT, points[-1].T
    present = ~(xp.isnan(x[0]) | xp.isnan(y))
    y = xp.where(present, y, 0)
    low, high = xp.where(present, x, xp.inf).min(1), xp.where(present, x, -xp.inf).max(1)
    span, unit = xp.stack([low, high]), xp.abs(y).max(0)
    unit = xp.where(unit > 0, unit, 1)
    packed = xp.concatenate([xp.where(present, x, low[:, None]), xp.stack([y / unit, present])])
    terms = space.for_series(span[:, :, None], rescale=True).kernel_terms()
    columns = weighted_columns(terms, packed)
    if xp is np and len(y) > LONG:
        R = triangle(columns.T).transpose(1, 2, 0)
    else:  # only XLA on a CPU cannot sum a column in one go
        R = gram_schmidt(columns, SLAB if xp is not np and devices.on_cpu() else len(y))
    return R, span, unit, present.sum(0)


def fit_series(
    space: Space,
    points: Float[AnyArray, "blocks inputs+1 series n"],
    lam: Float[AnyArray, ""],
    *,
    rescale: bool,
    penalised: bool,
) -> Series:
    """Points are (kernel inputs…, y), with NaN for a gap. A block at a time stays in the cache."""
    xp, size = namespace(points), space.size
    if len(points) == 1:
        R, span, unit, n = _reduce(space, points[0])
    else:
        blocks = each(lambda block: _reduce(space, block), points, together=False)
        R, span, unit, n = (xp.moveaxis(a, 0, -2).reshape(*a.shape[1:-1], -1) for a in blocks)
    space = space.for_series(span, rescale)
    if penalised and space.standardized:
        space = space.with_std(column_std(R, space.own_to_working(), n))
    T = xp.atleast_3d(space.penalty_root) if penalised else xp.zeros((size, size, 1))
    factor = inverse_factor(R, T, lam[None])
    root = factor[:, :size]
    working = (root * factor[:, size, None]).sum(0)

    # Each term must add something to those before it, and the whole must not be near singular.
    lengths = xp.maximum(xp.sqrt((R[:, :-1] ** 2).sum(0)), xp.sqrt(n))
    trusted = (1e-7 * lengths < xp.abs(xp.diagonal(R)[:, :-1]).T).all(0)
    trusted &= ((root * lengths) ** 2).sum((0, 1)) < 1e10
    error, spare = R[-1, -1] ** 2, n - size
    if penalised:
        triangles = xp.moveaxis(R, -1, 0)
        error = squared_errors(triangles, working.T[:, None])[:, 0]
        spare = n - dof_shares(triangles, xp.moveaxis(root, -1, 0)).sum(1)
        trusted &= ~too_steep(space, lam[None], n)[-1]
    to_reported = xp.atleast_3d(space.working_to_reported())
    residual_se = unit * xp.sqrt(error * per_freedom(spare))
    return Series(
        coef=unit * (to_reported * working).sum(1),
        stderr=residual_se * lengths_of((to_reported * root[:, None]).sum(2)),
        working=unit * working,
        parameters=space.parameters,
        residual_se=residual_se,
        n=n,
        ok=(n >= (1 if penalised else size)) & xp.isfinite(span.sum((0, 1)) + unit),
        trusted=trusted,
    )
