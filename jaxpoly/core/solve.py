"""The exact minimiser of `loss`, for one problem or a whole degree × λ grid."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.objective import EXACT, as_floats, check_shapes
from jaxpoly.core.triangle import triangle

_einsum = functools.partial(jnp.einsum, precision=EXACT)


def solve(
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lam: Float[ArrayLike, "*#terms"] = 0.0,
) -> Float[Array, " terms"]:
    """The θ that minimises `loss(θ, X, y, lam)`.

    >>> [round(float(value), 4) for value in solve([[1, 0], [1, 5], [1, 10]], [1, 11, 21])]
    [1.0, 2.0]
    """
    X, y, lam = as_floats(X, y, lam)
    check_shapes(X, y, lam)
    terms = X.shape[1]
    return _compiled(X, y, jnp.broadcast_to(lam, (1, terms)), terms - 1)[0, 0]


def solve_grid(
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lams: Float[ArrayLike, "lams *#terms"],
) -> Float[Array, "terms lams terms"]:
    """`solve` for every leading block of columns and every λ, zero-padded.

    Entry [m, l] minimises the loss of `X[:, :m + 1]` at `lams[l]`, which is a scalar or one
    value per coefficient. All degrees together cost about as much as the highest alone.
    """
    X, y, lams = as_floats(X, y, lams)
    check_shapes(X, y)
    terms = X.shape[1]
    if lams.ndim == 0 or lams.shape[1:] not in ((), (terms,)) or not len(lams):
        raise ValueError(f"lams must have shape (L,) or (L, {terms}), got {lams.shape}")
    return _compiled(X, y, jnp.broadcast_to(lams.reshape(len(lams), -1), (len(lams), terms)), 0)


def _factor(X: Array, y: Array, lams: Array) -> tuple[Array, Array]:
    terms, eps = X.shape[1], jnp.finfo(X.dtype).eps
    R = triangle(jnp.column_stack([X, y]))
    # Dependent columns leave rounding noise on the diagonal. Clearing it, and giving λ a floor
    # far below rounding, yields the limit λ → 0 where the plain solution is not unique.
    lengths = jnp.linalg.norm(R, axis=0)
    noise = jnp.abs(R[:, :-1]) <= 8 * eps * lengths[None, :-1]
    noise = jnp.column_stack([noise, noise.all(axis=1)])
    shortest = jnp.where(lengths[:-1] > 0, lengths[:-1], 1).min()
    roots = jnp.maximum(jnp.sqrt(lams), eps**2 * shortest)
    T = jnp.eye(terms, dtype=X.dtype)[..., None] * roots.T[None]
    factor = inverse_factor(jnp.where(noise, 0, R)[..., None], T, jnp.ones(1, X.dtype))
    return factor[:, :terms], factor[:, terms]


@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _minimise(X: Array, y: Array, lams: Array, lowest: int) -> Array:
    W, s = _factor(X, y, lams)
    return jnp.cumsum(W * s[:, None], axis=0)[lowest:].swapaxes(1, 2)


@_minimise.defjvp
def _minimise_jvp(lowest: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Differentiate the condition ∇loss = 0: QR and √λ have no derivative at ordinary points."""
    X, y, lams = primals
    theta = _minimise(X, y, lams, lowest)
    W, _ = _factor(*lax.stop_gradient(primals))
    mask = jnp.tri(X.shape[1], dtype=X.dtype)[lowest:, None]

    def gradient(theta: Array, X: Array, y: Array, lams: Array) -> Array:
        residual = _einsum("nj,mlj->mln", X, mask * theta) - y[None, None]
        return mask * (_einsum("nj,mln->mlj", X, residual) + lams[None] * theta)

    _, change = jax.jvp(functools.partial(gradient, theta), primals, tangents)
    return theta, lax.custom_linear_solve(
        lambda v: gradient(v, X, jnp.zeros_like(y), lams),
        -change,
        lambda _, v: _einsum("kjl,mlk->mlj", W, mask * _einsum("kjl,mlj->mlk", W, v)),
        symmetric=True,
    )


_compiled = jax.jit(_minimise, static_argnums=3)
