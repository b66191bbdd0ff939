"""Many short series at once, one in each lane, each with its own x and its own gaps."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxpoly.core.bases import POWERS, Basis, Polynomial, Span, conversion
from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.pivoting import steady_lam
from jaxpoly.core.triangle import triangles, weighted_columns


class Settings(NamedTuple):
    basis: Basis
    degree: int
    free: int  # 1 if the intercept is not penalised
    penalised: bool  # λ > 0


class Series(NamedTuple):
    coef: Float[Any, "terms lanes"]
    working: Float[Any, "terms lanes"]
    parameters: Float[Any, "... lanes"]  # of each lane's working basis
    residual_se: Float[Any, " lanes"]
    n: Int[Any, " lanes"]
    ok: Bool[Any, " lanes"]  # there are enough finite points to try
    trusted: Bool[Any, " lanes"]  # the answer is well conditioned and needed no pivoting


def _parameters(how: Settings, span: Span) -> Any:
    parameters = how.basis.parameters(how.degree, span)
    if isinstance(how.basis, Polynomial):
        return parameters
    return jnp.broadcast_to(parameters[..., None], (*parameters.shape, span.shape[-1]))


def _reduce(xy: Float[Array, "2 lanes n"], how: Settings) -> tuple[Array, ...]:
    """Each lane's triangle, span of x, unit of y and number of points."""
    x, y = xy.swapaxes(1, 2)
    present = ~(jnp.isnan(x) | jnp.isnan(y))
    y = jnp.where(present, y, 0)
    low, high = jnp.where(present, x, jnp.inf).min(0), jnp.where(present, x, -jnp.inf).max(0)
    span, unit = jnp.stack([low, high])[:, None], jnp.abs(y).max(0)
    unit = jnp.where(unit > 0, unit, 1)
    points = jnp.stack([jnp.where(present, x, low), y / unit, present])
    columns = weighted_columns(how.basis.terms, _parameters(how, span)[..., None, :], points)
    return triangles(columns), span, unit, present.sum(0)


def fit_series(
    xy: Float[Array, "blocks 2 lanes n"], lam: Array, domain: Span, how: Settings
) -> Series:
    """NaN marks a gap. A block at a time stays in the cache."""
    reduced = lax.map(lambda block: _reduce(block, how), xy)
    R, span, unit, n = (jnp.moveaxis(a, 0, -2).reshape(*a.shape[1:-1], -1) for a in reduced)
    basis, parameters = how.basis, _parameters(how, span)

    size = len(R) - 1
    to_powers = to_own = jnp.eye(size)[..., None]
    if isinstance(basis, Polynomial):
        powers = POWERS.rule(how.degree, span)
        to_powers = conversion(parameters, powers)
        if how.penalised:
            scale = span if domain is None else jnp.broadcast_to(domain[..., None], span.shape)
            to_own = conversion(parameters, basis.rule(how.degree, scale))
        if how.penalised and basis.family == "standardized":
            centred = (R[1:, :-1, None] * conversion(powers, parameters)).sum(1)
            to_own *= jnp.sqrt((centred**2).sum(0) / (n - 1)).at[0].set(1)[:, None]
    factor = inverse_factor(R, to_own.at[: how.free].set(0), lam[None])
    root = factor[:, :size]
    working = (root * factor[:, size, None]).sum(0)

    trusted = ((root**2).sum((0, 1)) * n < 1e10) & (jnp.abs(jnp.diagonal(R)[:, :-1]).min(1) > 1e-6)
    error, spare = R[-1, -1] ** 2, n - size
    if how.penalised:
        error = (((R[:, :-1] * working).sum(1) - R[:, -1]) ** 2).sum(0)
        spare = n - ((R[:, None, :-1] * root).sum(2) ** 2).sum((0, 1))
        trusted &= lam <= n * steady_lam(to_own, how.free).min(0)
    return Series(
        coef=unit * (to_powers * working).sum(1),
        working=unit * working,
        parameters=parameters,
        residual_se=unit * jnp.sqrt(error / jnp.where(spare > 1e-9, spare, jnp.nan)),
        n=n,
        ok=(n >= (1 if how.penalised else size)) & jnp.isfinite(span.sum((0, 1)) + unit),
        trusted=trusted,
    )
