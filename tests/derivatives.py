"""A check of first and second derivatives that compiles one program, where JAX's compiles ten."""

import jax
import numpy as np
from jax.flatten_util import ravel_pytree


def check_second_order(function, *arguments, step=1e-6):
    """The gradient, and the gradient of a slope, against central differences."""
    start, unravel = ravel_pytree(arguments)
    direction = np.random.default_rng(0).normal(size=len(start))

    def total(point):
        values = function(*unravel(point)).ravel()
        return values @ np.cos(np.arange(len(values)))

    def slope(point):
        value, gradient = jax.value_and_grad(total)(point)
        return gradient @ direction, (value, gradient)

    at = jax.jit(jax.grad(slope, has_aux=True))
    curvature, (_, gradient) = at(start)
    ahead, behind = (at(start + sign * step * direction)[1] for sign in (1, -1))
    np.testing.assert_allclose(gradient @ direction, (ahead[0] - behind[0]) / step / 2, 1e-6)
    np.testing.assert_allclose(curvature, (ahead[1] - behind[1]) / step / 2, 1e-6, 1e-6)
