"""Reduce each of many data sets of one length to its triangle."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxpoly._engine.reduce import block_shape, pack, reduce
from jaxpoly._engine.runtime import kernel, on_cpu, pad
from jaxpoly._engine.space import Space
from jaxpoly._inputs import Sample
from jaxpoly._study.world import Sets
from jaxpoly.core.triangle import Terms, reduce_blocks

Triangles = Float[np.ndarray, "capacity terms+1 terms+1"]


def _triangles(terms: Terms, parameters: Array, points: Array, blocks: Array, used: Array) -> Array:
    def one(index: Array) -> Array:
        return reduce_blocks(terms, parameters, points[:, index], blocks)

    sets = jnp.arange(points.shape[1])
    if not on_cpu():
        return jax.vmap(one)(sets)
    # One at a time, since batched LAPACK calls from several threads can deadlock XLA's pool.
    empty = jnp.zeros((len(sets), *jax.eval_shape(one, used).shape))
    return lax.fori_loop(0, used, lambda i, done: done.at[i].set(one(i)), empty)


_reduce_each = kernel(_triangles, "terms")


def reduce_sets(space: Space, x: Sets, y: Sets, unit: float, capacity: int) -> Triangles:
    """Entries past the last data set are padding."""
    count, n = y.shape
    if n > 2**15:  # long enough to be worth a call each, and too long to pad
        each = [reduce(space, Sample(a[None], b), unit) for a, b in zip(x, y, strict=True)]
        return pad(np.array(each), capacity)
    shape = block_shape(n, space.size())
    points, blocks = pack(pad(x, capacity)[None], pad(y / unit, capacity), 1.0, shape)
    return _reduce_each(space.basis.terms, space.parameters, points, blocks, count)
