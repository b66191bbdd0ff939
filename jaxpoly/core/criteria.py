"""Leave-one-out error and evidence of one ridge problem, differentiable to fourth order."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float

from jaxpoly.core.implicit import change, divide
from jaxpoly.core.objective import as_floats, check_shapes
from jaxpoly.core.rank import compress, echelon, in_whole_batch, matmul, rounding

_DERIVATIVES = 4  # the highest order that is exact


def leave_one_out(
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lam: Float[ArrayLike, "*#terms"] = 0.0,
) -> Float[Array, ""]:
    """The mean squared error of predicting each row from all the others: mean (eᵢ / (1 − hᵢ))².

    e are the residuals of `solve`, and h is the diagonal of the hat matrix X(XᵀX + diag λ)⁻¹Xᵀ.

    Args:
        X: the design matrix, tall or wide.
        y: one target for each row.
        lam: a scalar, or one value per coefficient; a 0 leaves that coefficient free.

    Returns:
        The error, or NaN if leaving out some row leaves a free coefficient undetermined.

    >>> round(float(leave_one_out([[1], [1], [1]], [0, 0, 3])), 4)
    4.5
    """
    X, y, lam = as_floats(X, y, lam)
    check_shapes(X, y, lam)
    return _leave_one_out(X, y, lam)


def log_evidence(
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lam: Float[ArrayLike, "*#terms"],
    beta: Float[ArrayLike, ""],
) -> Float[Array, ""]:
    """ln p(y), for noise of precision β and priors θⱼ ~ N(0, 1 / λⱼβ) (Bishop, PRML, eq. 3.86).

    With m free coefficients, θ from `solve`, and the sum taken over the penalised coefficients,
    ln p(y) = ½ (n − m) ln(β / 2π) + ½ Σ ln λⱼ − ½ ln det(XᵀX + diag λ) − β loss(θ).

    Args:
        X: the design matrix, tall or wide.
        y: one target for each row.
        lam: one value per coefficient, where a 0 is a flat prior of unit density; or a scalar,
            where 0 is the limit of ever wider priors, and so gives −inf.
        beta: the precision of the noise, 1 / σ².

    Returns:
        The log evidence, or NaN if the data leave a free coefficient undetermined.

    >>> round(float(log_evidence([[1]], [0], lam=1, beta=2)), 4)  # ln N(0 | 0, 1)
    -0.9189
    """
    X, y, lam, beta = as_floats(X, y, lam, beta)
    check_shapes(X, y, lam)
    if beta.ndim:
        raise ValueError(f"beta must be a scalar, got shape {beta.shape}")
    return _log_evidence(X, y, lam, beta)


class _Fit(NamedTuple):
    errors: Float[Array, " n"]  # of predicting each row from the others
    slack: Float[Array, " n"]  # about 1 − h
    loss: Float[Array, ""]
    log_det: Float[Array, ""]  # ln det(XᵀX + diag λ) − Σ ln λⱼ, over the penalised j


@jax.jit
def _leave_one_out(X: Array, y: Array, lam: Array) -> Array:
    lam = jnp.broadcast_to(lam, X.shape[1:])
    fit = _fit(X, y, lam)
    # If any refit is undetermined, it is the one without the row of greatest leverage.
    others = jnp.where(jnp.arange(len(X))[:, None] == fit.slack.argmin(), 0, X)
    return jnp.mean(fit.errors**2) * _nan_unless_determined(others, lam)


@jax.jit
def _log_evidence(X: Array, y: Array, lam: Array, beta: Array) -> Array:
    each = jnp.broadcast_to(lam, X.shape[1:])
    fit, spare = _fit(X, y, each), len(X) - (each == 0).sum().astype(X.dtype)
    value = (spare * jnp.log(beta / (2 * jnp.pi)) - fit.log_det) / 2 - beta * fit.loss
    if lam.ndim == 0:
        return jnp.where(lam == 0, -jnp.inf, value)
    return value * _nan_unless_determined(X, lam)


def _fit(X: Array, y: Array, lam: Array) -> _Fit:
    return _tall(X, y, lam) if len(X) >= X.shape[1] else _wide(X, y, lam)


def _tall(X: Array, y: Array, lam: Array) -> _Fit:
    Q, W, log_det = _whiten(X, lam)
    along = matmul(y, Q)
    theta, residual, leverage = matmul(W, along), y - matmul(Q, along), (Q**2).sum(axis=1)

    # Where h nears 1, both e and 1 − h cancel. The hat matrix is part of a projection, so the rest
    # of its row gives h(1 − h) and he as plain sums. At most 2 × terms rows have h over ½.
    _, top = lax.top_k(leverage, min(len(X), 2 * len(lam)))
    hat = jnp.where(
        top[:, None] == jnp.arange(len(X), dtype=top.dtype)[None], 0, matmul(Q[top], Q.T)
    )
    influence = matmul(Q[top], W.T)
    scaled_slack = (hat**2).sum(axis=1) + matmul(influence**2, lam)
    scaled_residual = matmul(influence, lam * theta) - matmul(hat, residual)
    high = leverage[top] > 1 / 2
    slack = (1 - leverage).at[top].set(jnp.where(high, scaled_slack, 1 - leverage[top]))
    miss = residual.at[top].set(jnp.where(high, scaled_residual, residual[top]))

    loss = (matmul(residual, residual) + matmul(lam, theta**2)) / 2
    return _Fit(
        divide(miss, slack), slack, loss, log_det - jnp.log(jnp.where(lam == 0, 1, lam)).sum()
    )


def _wide(X: Array, y: Array, lam: Array) -> _Fit:
    """In n dimensions: the penalised columns act as noise of covariance K = I + X diag(λ)⁻¹ Xᵀ."""
    free = lam == 0
    scaled = jnp.where(free[None], 0, X / jnp.sqrt(jnp.where(free, 1, lam))[None])
    _, root, log_det = _whiten(scaled.T, jnp.ones_like(y))  # K⁻¹ = root rootᵀ

    # What is left is to fit the free columns, once that noise is made white.
    chosen = _free_first(X, lam)
    rest = jnp.where(free[chosen], lam[chosen], 1)
    Q, W, free_log_det = _whiten(
        matmul(root.T, jnp.where(free[None, chosen], X[:, chosen], 0)), rest
    )
    targets = jnp.column_stack([root.T, matmul(y, root)])  # the n unit vectors, then y
    along = matmul(Q.T, targets)
    theta, residual = matmul(W, along), targets - matmul(Q, along)
    slack = (residual**2).sum(axis=0) + matmul(rest, theta**2)
    miss = matmul(residual[:, -1], residual) + matmul(rest * theta[:, -1], theta)
    return _Fit(divide(miss, slack)[:-1], slack[:-1], miss[-1] / 2, log_det + free_log_det)


def _whiten(X: Array, lam: Array) -> tuple[Array, Array, Array]:
    """XW, W and ln det H, where H = XᵀX + diag λ and WᵀHW = I.

    As X and λ move, WᵀHW becomes I + D. D is zero here, so the first terms of the power series of
    (I + D)^(−½) and ln det(I + D) add nothing to the values, and give as many exact derivatives.
    """
    Q, W, log_det = _factor(*lax.stop_gradient((X, lam)))
    Q = Q + matmul(change(X), W)
    D = change(matmul(Q.T, Q) + matmul(W.T * lam[None], W))
    power = correction = jnp.eye(len(lam), dtype=X.dtype)
    binomial = 1.0
    for k in range(1, _DERIVATIVES + 1):
        power, binomial = -matmul(power, D), binomial * (k - 1 / 2) / k
        correction, log_det = correction + binomial * power, log_det - jnp.trace(power) / k
    return matmul(Q, correction), matmul(W, correction), log_det


def _factor(X: Array, lam: Array) -> tuple[Array, Array, Array]:
    """The values of `_whiten`. Sorted rows and pivoted columns keep the digits of every row."""
    rows = jnp.vstack([X, jnp.diag(jnp.sqrt(lam))])
    heaviest_first = jnp.argsort(-jnp.abs(rows).max(axis=1))
    Q, W, diagonal = lax.platform_dependent(rows[heaviest_first], cpu=_on_cpu, default=_on_gpu)
    Q = jnp.zeros_like(Q).at[heaviest_first].set(Q)[: len(X)]
    return Q, W, 2 * jnp.log(jnp.abs(diagonal)).sum()


@sequential_vmap  # batched LAPACK calls that run side by side can deadlock
def _on_cpu(rows: Array) -> tuple[Array, Array, Array]:
    return _inverted(*lax.linalg.qr(rows, pivoting=True, full_matrices=False))


def _on_gpu(rows: Array) -> tuple[Array, Array, Array]:
    """JAX would send a pivoted QR to the host, so the order of the columns is found first."""
    terms = rows.shape[1]
    form = echelon(jnp.pad(rows, [(0, 0), (0, 1)]), jnp.ones_like(rows[0]), tolerance=0.0)
    turns = jnp.where(form.used, jnp.arange(terms), terms)
    order = jnp.argsort(jnp.full(terms, terms).at[form.pivots].min(turns))
    Q, R = jnp.linalg.qr(rows[:, order])
    return _inverted(Q, R, order)


def _inverted(Q: Array, R: Array, order: Array) -> tuple[Array, Array, Array]:
    W = solve_triangular(R, jnp.eye(len(R), dtype=R.dtype))[jnp.argsort(order)]
    return Q, W, jnp.diag(R)


def _free_first(X: Array, lam: Array) -> Array:
    """At most n columns, which include the free ones unless those are too many to determine."""
    return jnp.argsort(lam != 0)[: len(X)]


def _nan_unless_determined(X: Array, lam: Array) -> Array:
    """1 if the free columns are independent, and else NaN, which also spoils the derivatives."""
    X, lam = lax.stop_gradient((X, lam))
    chosen, count = _free_first(X, lam), (lam == 0).sum()

    def independent() -> Array:
        columns = jnp.where(lam[None, chosen] == 0, X[:, chosen], 0)
        heights = jnp.abs(columns).max(axis=1, keepdims=True)  # a far point must not hide the rest
        rows = compress(columns / jnp.where(heights == 0, 1, heights), jnp.zeros_like(X[:, 0]))
        return echelon(rows, jnp.ones_like(X[0, chosen]), rounding(columns)).used.sum() == count

    determined = lax.cond(in_whole_batch(count == 0), lambda: jnp.array(True), independent)
    return jnp.where(determined, 1, jnp.nan).astype(X.dtype)
