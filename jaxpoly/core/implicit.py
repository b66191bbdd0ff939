"""Derivatives of a solution that was computed without them.

QR, a choice of pivots and √λ have no derivative at ordinary points. So θ is found from constants,
and takes its derivatives from the linear conditions that it meets.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree

Problem = tuple[Array, Array, Array]  # X, y and λ
Conditions = Callable[[PyTree, Array, Array, Array, Array], Array]  # (factors, θ, X, y, λ)
Inverse = Callable[[PyTree, Array], Array]  # (factors, values) → θ


def change(value: Array) -> Array:
    """Zero, with the derivatives of `value`."""
    return value - lax.stop_gradient(value)


def divide(top: Array, bottom: Array) -> Array:
    """top / bottom, without the bottom⁻² that overflows in the usual derivative."""
    size = lax.stop_gradient(bottom)
    return top / size / (bottom / size)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def with_derivatives(
    conditions: Conditions, inverse: Inverse, factors: PyTree, theta: Array, problem: Problem
) -> Array:
    """θ, as a function of the problem that keeps `conditions` at zero.

    The conditions are linear in θ and y together. `inverse` gives the θ at which they take given
    values, for y = 0. Neither `factors` nor θ may carry a derivative of its own.
    """
    return theta


@with_derivatives.defjvp
def _jvp(conditions: Conditions, inverse: Inverse, primals: tuple, tangents: tuple) -> tuple:
    factors, theta, problem = primals
    undo = functools.partial(inverse, factors)

    # One Newton step is exact for linear conditions, so this has every derivative. Calling
    # `with_derivatives` again would not: inside a scan, JAX drops a custom rule once it is used.
    def moved(X: Array, y: Array, lam: Array) -> Array:
        return theta - lax.custom_linear_solve(
            lambda v: conditions(factors, v, X, jnp.zeros_like(y), lam),
            change(conditions(factors, theta, X, y, lam)),
            solve=lambda _, v: undo(v),
            transpose_solve=lambda _, v: jax.linear_transpose(undo, v)(v)[0],
        )

    return jax.jvp(moved, problem, tangents[2])
