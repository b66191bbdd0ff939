"""A fitted function, and nothing else: no data, names or uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxpoly import _inputs, _progress
from jaxpoly._engine.shapes import CACHE
from jaxpoly.bases import Space
from jaxpoly.bases.space import STATIC
from jaxpoly.core.objective import EXACT, as_floats

Points = Float[np.ndarray, "inputs n"]
Values = Float[np.ndarray, " n"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Curve:
    """f(x) = Σ coefⱼ φⱼ(x), as a pytree that passes through `jit`, `grad` and `vmap`.

    Its leaves are `coef` and the numbers that define φ, the working basis. Calling it takes
    and gives the user's own units; its other methods work on the axes that were fitted.
    """

    space: Space
    coef: Float[Any, " terms"]
    log: str = field(default="", metadata=STATIC)  # the axes that are fitted as logarithms

    def __call__(self, x: Float[ArrayLike, "*points inputs"]) -> Float[Array, " *points"]:
        """In JAX, in the dtype of x. Only shapes are checked. Times count days from `origin`."""
        (x,), inputs = as_floats(x), self.space.inputs
        shape = _inputs.shape_of_points(x.shape, inputs)
        x = jnp.log(x) if "x" in self.log else x
        with jax.numpy_rank_promotion("allow"):
            terms = self.space.raw_terms(x.reshape(-1, inputs).T)
        values = jnp.dot(jnp.asarray(self.coef, x.dtype), terms, precision=EXACT).reshape(shape)
        return jnp.exp(values) if "y" in self.log else values

    def as_y(self, values: Values) -> Values:
        if "y" not in self.log:
            return values
        with np.errstate(over="ignore"):
            return np.exp(values)

    def terms(self, points: Points, strict: bool = True) -> Float[np.ndarray, "terms n"]:
        """NaN at a gap. Unless `strict`, also wherever the basis is undefined."""
        with np.errstate(invalid="ignore"):
            terms = self.space.terms(points) if strict else self.space.raw_terms(points)
        return _inputs.with_gaps(terms, points)

    def over(self, points: Points, of_terms: Callable, strict: bool = True) -> Values:
        """Apply a function of the terms to a cache-sized run of points at a time."""
        step, count = max(256, CACHE // self.space.size), points.shape[1]
        if count <= step:
            return of_terms(self.terms(points, strict))
        starts = _progress.track(range(0, count, step), "blocks of points")
        runs = (points[:, start : start + step] for start in starts)
        return np.concatenate([of_terms(self.terms(run, strict)) for run in runs])

    def at(self, points: Points, strict: bool = True) -> Values:
        quick = self.space.shortcut(self.coef, points)
        return self.over(points, self.coef.__matmul__, strict) if quick is None else quick
