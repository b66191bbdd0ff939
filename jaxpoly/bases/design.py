"""The design matrix of any basis, for the pure core."""

import numbers

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxpoly.bases.basis import Basis
from jaxpoly.bases.polynomial import as_basis
from jaxpoly.core.objective import as_floats


def design_matrix(
    x: Float[ArrayLike, "n *inputs"],
    degree: int,
    basis: str | Basis = "monomial",
    domain: Float[ArrayLike, "*inputs 2"] | None = None,
) -> Float[Array, "n terms"]:
    """The matrix Xᵢⱼ = φⱼ(xᵢ). By default its columns are 1, x, x², … up to `degree`.

    Args:
        x: points of shape (N,), or (N, d) for several inputs.
        degree: the highest total degree; static under `jit`.
        basis: a name or a `Basis`, as in `fit`. "standardized" scales by these very points.
        domain: the (low, high) that the basis maps to [−1, 1], or a pair for each input. By
            default it is the range of x, so pass it to make matrices that share coefficients.

    Returns:
        X, in the dtype of x.

    >>> design_matrix([2, 3], 2).tolist()
    [[1.0, 2.0, 4.0], [1.0, 3.0, 9.0]]
    >>> design_matrix([0, 5], 2, "legendre", domain=(0, 10)).tolist()
    [[1.0, -1.0, 1.0], [1.0, 0.0, -0.5]]
    """
    if isinstance(degree, bool) or not isinstance(degree, numbers.Integral):
        raise TypeError(f"degree must be a whole number (static under jit), got {degree!r}")
    if degree < 0:
        raise ValueError(f"degree must not be negative, got {degree}")
    basis, (x,) = as_basis(basis), as_floats(x)
    if x.ndim not in (1, 2) or not x.size:
        raise ValueError(f"x must have shape (N,) or (N, inputs) and not be empty, got {x.shape}")
    basis = basis.placed(x)
    if domain is None:
        ends = jnp.stack([x.min(axis=0), x.max(axis=0)])
    elif (pairs := jnp.asarray(domain, x.dtype)).shape in ((2,), (*x.shape[1:], 2)):
        ends = jnp.broadcast_to(pairs, (*x.shape[1:], 2)).T
    else:
        raise ValueError(f"domain must be (low, high), or one such pair per input; got {domain}")
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        X = jnp.asarray(basis.design(x, degree, ends), x.dtype)
    if X.ndim != 2 or len(X) != len(x):
        raise ValueError(f"basis {basis} must give shape ({len(x)}, terms), got {X.shape}")
    return X
