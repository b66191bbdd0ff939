"""Ridge regression at any rank, in the space of X's independent columns.

With B those columns, X = BC, so the fit depends on θ only through u = Cθ. Each u has one cheapest
θ, whose penalty is ½‖Tu‖². That leaves ½‖Bu − y‖² + ½‖Tu‖², which has full rank and at most
min(n, terms) unknowns. docs/numerics.md derives the steps.

Each LAPACK call here waits for the one before it, and all else multiplies by the inverses that
they leave. Under `vmap` on a CPU, two such calls that run side by side can deadlock.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxpoly.core.implicit import change, divide, with_derivatives
from jaxpoly.core.rank import Echelon, echelon, matmul
from jaxpoly.core.triangle import triangle


class Columns(NamedTuple):
    """How the columns of X depend on each other. Unused steps are padded with the identity."""

    form: Echelon
    B: Float[Array, "steps steps"]  # the triangle of the independent columns
    B_inverse: Float[Array, "steps steps"]
    C: Float[Array, "steps terms"]
    costs: Float[Array, " terms"]  # √λ, or ones if λ is a scalar
    weighted: Float[Array, "steps terms"]  # C for the coefficients costs × θ
    root: Float[Array, "steps steps"]  # rootᵀroot is the inverse of weighted · weightedᵀ


class Reduced(NamedTuple):
    """The problem in u."""

    T: Float[Array, "steps steps"]
    W: Float[Array, "steps steps"]  # WWᵀ = (BᵀB + TᵀT)⁻¹
    u: Float[Array, " steps"]


Factors = tuple[Columns, Reduced]


def relate(
    rows: Float[Array, "fewer terms+1"], lam: Float[Array, "*#terms"], tolerance: float
) -> Columns:
    """The `Columns` of the compressed [X y]. They are the same for every scalar λ."""
    costs = (
        jnp.sqrt(lax.stop_gradient(lam)) if lam.ndim else jnp.ones(rows.shape[1] - 1, rows.dtype)
    )
    form = echelon(rows, costs, tolerance)
    padding = jnp.diag(~form.used).astype(rows.dtype)
    B = jnp.where(form.used[None], form.R[:, form.pivots], padding)
    C, B_inverse = _solve_and_invert(B, form.R)
    C = jnp.where(_marks(form).any(axis=0)[None], _marks(form).astype(C.dtype), C)

    free, weights = costs == 0, jnp.where(costs == 0, 1, costs)
    alike = free[form.pivots, None] == free[None]
    weighted = jnp.where(alike, weights[form.pivots, None] * C / weights[None], 0)
    lower = jnp.linalg.cholesky(matmul(weighted, weighted.T) + padding)
    root = solve_triangular(lower, jnp.eye(len(B), dtype=B.dtype), lower=True)
    return Columns(form, B, B_inverse, C, costs, weighted, root)


def _solve_and_invert(upper: Array, right: Array) -> tuple[Array, Array]:
    size = len(upper)
    both = solve_triangular(upper, jnp.hstack([right, jnp.eye(size, dtype=upper.dtype)]))
    return both[:, :-size], both[:, -size:]


def _times_square(W: Array, values: Array) -> Array:
    """WWᵀ values."""
    return matmul(W, matmul(W.T, values))


def _marks(form: Echelon) -> Array:
    """True where a step (row) chose a column."""
    return (form.pivots[:, None] == jnp.arange(form.R.shape[1])[None]) & form.used[:, None]


def _reduce(columns: Columns, lam: Array) -> Reduced:
    form = columns.form
    roots = jnp.sqrt(jnp.broadcast_to(lam, columns.costs.shape))[form.pivots]
    T = columns.root * roots[None]
    data, penalty = jnp.column_stack([columns.B, form.z]), jnp.pad(T, [(0, 0), (0, 1)])
    # A reflection loses a light row's digits unless the heavy row is the one on the diagonal.
    heavy = (jnp.diag(T) > jnp.diag(columns.B))[:, None]
    R = triangle(jnp.vstack([jnp.where(heavy, penalty, data), jnp.where(heavy, data, penalty)]))
    u, W = _solve_and_invert(R[:-1, :-1], R[:-1, -1:])
    return Reduced(T, W, u[:, 0])


def _cheapest(columns: Columns, u: Array) -> Array:
    """The θ with Cθ = u that has the least penalty and, among those, the least norm."""
    form, weights = columns.form, jnp.where(columns.costs == 0, 1, columns.costs)
    theta = jnp.zeros_like(weights)
    # The turns settle the penalised coefficients, then the free ones, then the rounding.
    for _ in range(3):
        wanted = u - matmul(columns.C, theta)
        shares = _times_square(columns.root.T, weights[form.pivots] * wanted)
        theta = theta + matmul(shares, columns.weighted) / weights
    # The independent columns make up what rounding left of u, so the fit loses nothing.
    return theta + matmul(u - matmul(columns.C, theta), _marks(form).astype(u.dtype))


def minimise(X: Array, y: Array, lam: Array, columns: Columns) -> Float[Array, " terms"]:
    """The least θ that minimises the loss. `columns` describes X and y, and has no derivative."""
    reduced = _reduce(columns, lax.stop_gradient(lam))
    theta = _cheapest(columns, reduced.u)
    return with_derivatives(_conditions, _inverse, (columns, reduced), theta, (X, y, lam))


def _conditions(factors: Factors, theta: Array, X: Array, y: Array, lam: Array) -> Array:
    """Zero at the solution: ∇loss for an independent column, and for a dependent one the slope of
    the loss along its null direction, divided by its λ so that the limit λ → 0 remains.
    """
    columns, _ = factors
    form = columns.form
    residual = matmul(X, theta) - y
    C, outside = _moving_dependence(columns, X)
    free = columns.costs == 0
    own = theta[form.pivots]
    if lam.ndim:
        by_penalty = divide(matmul(lam[form.pivots] * own, C), jnp.where(free, 1, lam))
        share = jnp.where(free, matmul(jnp.where(free[form.pivots], own, 0), C), by_penalty)
    else:
        share = matmul(own, C)  # λ cancels, and must not be left to do so in rounding
    pull = jnp.where(lam == 0, 0, divide(matmul(residual, outside), jnp.where(lam == 0, 1, lam)))
    gradient = matmul(residual, X) + lam * theta
    return jnp.where(_marks(form).any(axis=0), gradient, theta - share + pull)


def _moving_dependence(columns: Columns, X: Array) -> tuple[Array, Array]:
    """C and X − BC as functions of X. At the X that was factored, the second is exactly zero."""
    form = columns.form
    B = jnp.where(form.used[None], X[:, form.pivots], 0)
    drift = change(X - matmul(B, columns.C))

    def gram(v: Array) -> Array:
        return jnp.where(form.used[:, None], matmul(B.T, matmul(B, v)), v)

    shift = lax.custom_linear_solve(
        gram, matmul(B.T, drift), lambda _, v: _times_square(columns.B_inverse, v), symmetric=True
    )
    spans_everything = form.used.sum() == len(X)
    return columns.C + shift, jnp.where(spans_everything, 0, drift - matmul(B, shift))


def _inverse(factors: Factors, values: Array) -> Array:
    """The θ at which `_conditions`, with y = 0, takes these values."""
    columns, reduced = factors
    form = columns.form
    dependent = jnp.where(_marks(form).any(axis=0), 0, values)
    offset = matmul(columns.C, dependent)
    right = jnp.where(form.used, values[form.pivots], 0)
    right = right + matmul(reduced.T.T, matmul(reduced.T, offset))
    return dependent + _cheapest(columns, _times_square(reduced.W, right) - offset)
