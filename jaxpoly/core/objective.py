"""The one objective: a sum of squared errors plus a quadratic penalty."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

# Left to itself, a GPU multiplies float32 in TF32, which keeps three digits.
EXACT = jax.lax.Precision.HIGHEST


def loss(
    theta: Float[ArrayLike, " terms"],
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lam: Float[ArrayLike, "*#terms"] = 0.0,
) -> Float[Array, ""]:
    """½‖Xθ − y‖² + ½ Σ lamⱼ θⱼ² (Bishop, PRML, eq. 1.4).

    Args:
        theta: the coefficients.
        X: the design matrix, with a row for each point.
        y: the targets.
        lam: a scalar, or one value per coefficient; a 0 leaves that coefficient free.

    Returns:
        The loss: a sum over the points, not a mean.

    >>> float(loss([1, 1], [[1, 0], [1, 1]], [0, 0], lam=2))
    4.5
    """
    theta, X, y, lam = as_floats(theta, X, y, lam)
    check_shapes(X, y, lam=lam, theta=theta)
    residual = jnp.dot(X, theta, precision=EXACT) - y
    return 0.5 * jnp.sum(residual**2) + 0.5 * jnp.sum(lam * theta**2)


def as_floats(*values: ArrayLike) -> list[Array]:
    """Arrays of the caller's floating type. Integers, whose powers overflow, become floats."""
    arrays = [jnp.asarray(value) for value in values]
    if any(jnp.iscomplexobj(array) for array in arrays):
        raise TypeError("jaxpoly fits real numbers, got a complex array")
    floats = [array for array in arrays if jnp.issubdtype(array.dtype, jnp.floating)]
    return [array.astype(jnp.result_type(float, *floats)) for array in arrays]


def check_shapes(X: Array, y: Array, lam: Array | None = None, theta: Array | None = None) -> None:
    """Refuse to broadcast: a column y would silently give an N × N residual."""
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must have shape (N, terms) and not be empty, got {X.shape}")
    rows, terms = X.shape
    if y.shape != (rows,):
        raise ValueError(f"y must have shape ({rows},) to match X {X.shape}, got {y.shape}")
    if lam is not None and lam.shape not in ((), (terms,)):
        raise ValueError(f"lam must be a scalar or have shape ({terms},), got {lam.shape}")
    if theta is not None and theta.shape != (terms,):
        raise ValueError(f"theta must have shape ({terms},) to match X, got {theta.shape}")
