"""A chunk of a ridge study as one program: points go to the GPU, and moments come back."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int

from jaxpoly._engine import devices
from jaxpoly._engine.reduce import block_shape, pack
from jaxpoly._engine.route import AT_ONCE, COMPILED
from jaxpoly._engine.shapes import pad, power_of_two
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.estimators.chunk import Prepared, reduced
from jaxpoly.bases import Space
from jaxpoly.core.moments import Moments, nested_moments
from jaxpoly.core.nested import Sets
from jaxpoly.core.scores import column_std
from jaxpoly.core.triangle import Terms, reduce_blocks

_FULL_RANK = 1e9  # a triangle with a smaller condition number has full rank by any test


def capacity(n: int, terms: int) -> int:
    """How many data sets the device has room to reduce at once, as a power of two."""
    blocks, rows = block_shape(n, terms, COMPILED)
    most = devices.largest_array() // ((blocks * rows + terms) * (terms + 1))
    return power_of_two(most + 1, least=2) // 2


def solve(
    space: Space,
    data: Prepared,
    edges: Int[np.ndarray, " batches+1"],
    plan: Plan,
    sizes: Int[np.ndarray, " degrees"],
    lams: Float[np.ndarray, " lams"],
    metric: Float[np.ndarray, "terms terms"],
    with_noise: bool,
) -> tuple[Moments, Int[np.ndarray, " sets"]] | None:
    """Each batch's moments and each data set's rank; or None if some cell needs pivoting."""
    count, n = data.y.shape
    on_host = Plan(AT_ONCE, count, 1)
    # The first data set stands for the others in all but their ranks.
    chunk = reduced(space, data.take(slice(1)), on_host, sizes, with_noise)
    chunk = chunk._replace(plan=plan, weights=data.weights)

    padded = data.take(pad(np.arange(count), plan.capacity))
    inputs, shape = np.asarray(padded.inputs), block_shape(n, space.size, plan.route)
    points, _ = pack(inputs, padded.y, 1.0, shape)
    levels = None if padded.levels is None else pack(inputs, padded.y, padded.levels, shape)[0][-1]
    from_own = space.from_own if space.standardized else None
    arrays, static = chunk.layout(lams, metric, edges, plan.capacity)
    moments, full_rank = plan.route.run(
        _program, space.kernel_terms(), points, levels, from_own, n, *arrays, **static
    )

    ranks, doubtful = np.full(count, space.size), np.flatnonzero(~full_rank[:count])
    if len(doubtful):
        ranks[doubtful] = reduced(space, data.take(doubtful), on_host, sizes, with_noise).ranks
    if chunk._replace(ranks=ranks).apart("lam", lams).any():
        return None
    return chunk.unpadded(moments, len(edges) - 1, len(lams)), ranks


def _program(
    terms: Terms,
    points: Float[Array, "inputs+2 sets blocks rows"],
    levels: Float[Array, "sets blocks rows"] | None,
    from_own: Float[Array, "terms terms"] | None,
    n: Int[Array, ""],
    *arrays: Array,
    **static: Any,
) -> tuple[Moments, Bool[Array, " sets"]]:
    """The moments, and which data sets surely have full rank."""

    def triangles(points: Array) -> Array:
        return reduce_blocks(terms, points, points.shape[2], together=True)

    R = triangles(points)
    noise_roots = None if levels is None else triangles(points.at[-1].set(levels))[:, :-1, :-1]
    std = None if from_own is None else column_std(R.transpose(1, 2, 0), from_own[..., None], n).T
    sets = Sets(R, noise_roots, std)
    moments = nested_moments(sets, *arrays, **static)

    square = R[:, :-1, :-1]
    inverse = solve_triangular(square, jnp.broadcast_to(jnp.eye(square.shape[-1]), square.shape))
    condition = jnp.linalg.matrix_norm(square) * jnp.linalg.matrix_norm(inverse)
    return moments, condition < _FULL_RANK
