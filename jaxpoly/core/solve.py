"""The exact minimiser of `loss`, for one problem or a whole degree × λ grid."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxpoly.core import ridge
from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.implicit import with_derivatives
from jaxpoly.core.objective import EXACT, as_floats, check_shapes
from jaxpoly.core.rank import compress, in_whole_batch, rounding
from jaxpoly.core.triangle import triangle

_einsum = functools.partial(jnp.einsum, precision=EXACT)

# A column counts as clearly independent if this many times its rounding lies outside the others.
_CLEAR_MARGIN = 30


def solve(
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lam: Float[ArrayLike, "*#terms"] = 0.0,
) -> Float[Array, " terms"]:
    """The θ that minimises `loss`, (XᵀX + diag λ)⁺ Xᵀy: where many do, the one of least norm.

    Args:
        X: the design matrix, of any shape and rank.
        y: one target for each row.
        lam: a scalar, or one value per coefficient; a 0 leaves that coefficient free.

    Returns:
        One coefficient for each column, in the dtype of the arguments.

    >>> [round(float(value), 4) for value in solve([[1, 0], [1, 5], [1, 10]], [1, 11, 21])]
    [1.0, 2.0]
    >>> [round(float(value), 4) for value in solve([[1, 2]], [5])]
    [1.0, 2.0]
    """
    X, y, lam = as_floats(X, y, lam)
    check_shapes(X, y, lam)
    return _solve(X, y, lam)


def solve_grid(
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lams: Float[ArrayLike, "lams *#terms"],
) -> Float[Array, "terms lams terms"]:
    """`solve` for every leading block of columns and every λ.

    All blocks together cost about as much as the largest alone, unless columns are dependent and
    some λ is too small to settle them. Then each block is solved on its own.

    Args:
        X: the design matrix, of any shape and rank.
        y: one target for each row.
        lams: for each λ, a scalar or one value per coefficient.

    Returns:
        An array whose entry [m, l] is the solution for `X[:, :m + 1]` at `lams[l]`, then zeros.

    >>> [round(float(value), 4) for value in solve_grid([[1, 0], [1, 2]], [1, 5], [0]).ravel()]
    [3.0, 0.0, 1.0, 2.0]
    """
    X, y, lams = as_floats(X, y, lams)
    check_shapes(X, y)
    terms = X.shape[1]
    if lams.ndim == 0 or lams.shape[1:] not in ((), (terms,)) or not len(lams):
        raise ValueError(f"lams must have shape (L,) or (L, {terms}), got {lams.shape}")
    rows, W, s, trusted = _eliminate(*lax.stop_gradient((X, y, lams)))
    quick = functools.partial(_running_sums, X, y, lams, W, s)
    careful = functools.partial(_block_by_block, X, y, lams, rows)
    if isinstance(trusted, jax.core.Tracer):
        return lax.cond(in_whole_batch(trusted), quick, jax.checkpoint(careful))
    return quick() if trusted else careful()  # so that only one of them is compiled


@jax.jit
def _solve(X: Array, y: Array, lam: Array) -> Array:
    return ridge.minimise(X, y, lam, ridge.relate(compress(X, y), lam, rounding(X)))


@jax.jit
def _eliminate(X: Array, y: Array, lams: Array) -> tuple[Array, Array, Array, Bool[Array, ""]]:
    """The compressed rows, `inverse_factor` for each λ, and whether that is safe from rounding."""
    terms, eps = X.shape[1], float(jnp.finfo(X.dtype).eps)
    rows = compress(X, y)
    lams = jnp.broadcast_to(lams.reshape(len(lams), -1), (len(lams), terms))
    R = triangle(rows)
    roots = jnp.pad(jnp.sqrt(lams), [(0, 1), (0, 0)])  # a last λ of 0 measures X itself
    T = jnp.eye(terms, dtype=R.dtype)[..., None] * roots.T[None]
    factor = inverse_factor(R[..., None], T, jnp.ones(1, R.dtype))
    W, s = factor[:, :terms], factor[:, terms]

    # (H⁻¹)ⱼⱼ ‖xⱼ‖², the variance inflation, is large where column j nearly depends on the others.
    squares = (R[:, :terms] ** 2).sum(axis=0)
    inflation = ((W**2).sum(axis=0) * squares[:, None]).max(axis=0)
    no_empty_pivot = ((jnp.diag(R)[:terms] ** 2)[None] + roots**2 > 0).all(axis=1)
    independent = no_empty_pivot[-1] & (inflation[-1] < (_CLEAR_MARGIN * rounding(X)) ** -2)
    settled = no_empty_pivot[:-1] & (inflation[:-1] < eps ** (-1 / 3))
    finite = jnp.isfinite(factor[..., :-1]).all()
    return rows, W[..., :-1], s[:, :-1], finite & (independent | settled.all())


@jax.jit
def _block_by_block(X: Array, y: Array, lams: Array, rows: Array) -> Array:
    terms = X.shape[1]

    @jax.checkpoint
    def block(last: Array) -> Array:
        kept = jnp.arange(terms) <= last
        part = jnp.where(kept[None], X, 0)
        part_rows = jnp.where(jnp.append(kept, True)[None], rows, 0)
        relate = functools.partial(ridge.relate, part_rows, tolerance=rounding(X))
        if lams.ndim == 2:
            return lax.map(lambda lam: ridge.minimise(part, y, lam, relate(lam)), lams)
        columns = relate(lams[0])
        return lax.map(lambda lam: ridge.minimise(part, y, lam, columns), lams)

    return lax.map(block, jnp.arange(terms))


@jax.jit
def _running_sums(X: Array, y: Array, lams: Array, W: Array, s: Array) -> Array:
    theta = jnp.cumsum(W * s[:, None], axis=0).swapaxes(1, 2)
    return with_derivatives(_gradients, _inverse_hessians, W, theta, (X, y, lams))


def _leading(values: Float[Array, "terms lams terms"]) -> Array:
    return jnp.tri(len(values), dtype=values.dtype)[:, None] * values


def _gradients(W: Array, theta: Array, X: Array, y: Array, lams: Array) -> Array:
    """∇loss in every cell of the grid."""
    residual = _einsum("nj,mlj->mln", X, _leading(theta)) - y[None, None]
    return _leading(_einsum("nj,mln->mlj", X, residual) + lams.reshape(1, len(lams), -1) * theta)


def _inverse_hessians(W: Array, values: Array) -> Array:
    return _einsum("kjl,mlk->mlj", W, _leading(_einsum("kjl,mlj->mlk", W, values)))
