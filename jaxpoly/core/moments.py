"""Means and scatters of fits over many data sets, without storing a fit.

A fit is held as u = metric · c, its coefficients in a basis that is orthonormal under the test
distribution. The average over x of a squared difference between two fits is then just ‖u − v‖².
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxpoly.core.eliminate import eliminate
from jaxpoly.core.pivoting import isolate, plain_penalty, separate_scales


class Moments(NamedTuple):
    count: Any  # type: ignore[assignment]
    mean: Float[Any, "degrees terms lanes"]
    scatter: Float[Any, "degrees lanes"]  # Σ ‖u − mean‖², centred so that nothing cancels

    def merge(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        gap, share = other.mean - self.mean, other.count / count
        between = self.count * share * (gap**2).sum(1)
        return Moments(count, self.mean + share * gap, self.scatter + other.scatter + between)


def moments_of(u: Float[Any, "degrees terms sets lanes"], counts: Int[Any, " sets"]) -> Moments:
    """Moments of NumPy or JAX fits, each of which stands for `counts` data sets."""
    weights = counts[:, None]
    mean = (weights * u).sum(2) / counts.sum()
    return Moments(counts.sum(), mean, (weights * (u - mean[:, :, None]) ** 2).sum(1).sum(1))


def nested_moments(
    triangles: Float[Array, "sets terms+1 terms+1"],
    spreads: Float[Array, "sets terms"] | None,
    edges: Int[Array, " batches+1"],
    penalty: Float[Array, "terms terms"],
    metric: Float[Array, "terms terms"],
    lams: Float[Array, "tiles lams"],
    abreast: int,
    stages: int,
) -> tuple[
    Float[Array, "batches degrees terms tiles lams"], Float[Array, "batches degrees tiles lams"]
]:
    """Mean and scatter at every degree and λ, for each batch of data sets between two `edges`.

    One tile of λ is solved at a time, for `abreast` data sets. `spreads` scales the penalty's rows
    for each data set, as the standardized basis needs. Empty batches come last, and are skipped.
    """
    size, (tiles, width), lanes = len(penalty), lams.shape, jnp.arange(abreast)
    places, stored = _places(size, stages)

    def fits(sets: Int[Array, " abreast"], tile: Array) -> Float[Array, "places abreast lams"]:
        R, T = triangles[sets].transpose(1, 2, 0)[..., None], penalty[..., None, None]
        if spreads is not None:
            T = T * spreads[sets].T[:, None, :, None]
        steps = eliminate(R, T, metric[..., None, None], tile[None], stages)
        return jnp.concatenate([stage.coef.reshape(-1, abreast, width) for stage in steps])

    def moments(start: Array, count: Array, tile: Array) -> tuple[Array, Array]:
        # Welford's update in each lane; the lanes meet only at the end.
        def absorb(turn: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
            (mean, scatter), sets = totals, turn * abreast + lanes
            real, u = (sets < count)[:, None], fits(start + jnp.minimum(sets, count - 1), tile)
            mean += real / (turn + 1.0) * (u - mean)
            return mean, scatter + real * (turn + 1.0) / jnp.maximum(turn, 1) * (u - mean) ** 2

        empty = jnp.zeros((places.max() + 1, abreast, width))
        means, within = lax.fori_loop(0, -(-count // abreast), absorb, (empty, empty))
        _, mean, between = moments_of(means[:, None], -((lanes - count) // abreast))
        scatter = jnp.where(stored, (between + within.sum(1))[places], 0).sum(1)
        return jnp.where(stored, mean[places, 0], 0), scatter

    def record(task: Array, done: tuple[Array, Array]) -> tuple[Array, Array]:
        batch, tile = jnp.divmod(task, tiles)
        mean, scatter = moments(edges[batch], edges[batch + 1] - edges[batch], lams[tile])
        return done[0].at[batch, :, :, tile].set(mean), done[1].at[batch, :, tile].set(scatter)

    batches = len(edges) - 1
    blank = jnp.zeros((batches, size, size, tiles, width)), jnp.zeros((batches, size, tiles, width))
    return lax.fori_loop(0, tiles * jnp.count_nonzero(jnp.diff(edges)), record, blank)


def _places(size: int, stages: int) -> tuple[Int[np.ndarray, "degrees terms"], np.ndarray]:
    """Where each degree's terms lie once the stages' fits are laid end to end, and which do."""
    width, terms = -(-size // stages), np.arange(size)
    lengths = np.minimum((terms // width + 1) * width, size)[:, None]
    starts = np.cumsum(lengths)[:, None] - lengths
    return starts + np.minimum(terms, lengths - 1), (terms < lengths)[..., None]


def pivoted_fits(
    triangles: Float[Array, "sets rows terms+1"],
    members: Float[Array, "#sets terms terms"],
    output: Float[Array, "terms terms"],
    ranks: Int[Array, " sets"],
    size: Int[Array, ""],
    lams: Float[Array, " lams"],
    free: int,
    abreast: int | None,
) -> Float[Array, "terms sets lams"]:
    """`output` times the fits of one degree, by the route that is safe for every cell."""
    scales = lax.map(lambda A: separate_scales(A, size, free)[0], members, batch_size=abreast)
    tasks = (triangles[..., :-1] @ scales, triangles[..., -1], jnp.minimum(ranks, size))
    R, turns = lax.map(
        lambda task: isolate(task[0], task[1], task[2], free), tasks, batch_size=abreast
    )
    new, count = turns.shape[-1], len(R) * len(lams)
    T, identity = jnp.asarray(plain_penalty(new, free))[..., None], jnp.eye(new)[..., None]

    def solve(cells: Int[Array, " lanes"]) -> Float[Array, "lanes new"]:
        sets, columns = jnp.divmod(cells % count, len(lams))
        steps = eliminate(R[sets].transpose(1, 2, 0), T, identity, lams[columns], stages=3)
        return steps[-1].coef[-1].T

    lanes = count if abreast else min(count, 64)  # on a CPU, few enough to stay in the cache
    solved = lax.map(solve, jnp.arange(-(-count // lanes) * lanes).reshape(-1, lanes))
    solved = solved.reshape(-1, new)[:count].reshape(len(R), len(lams), new)
    return (output @ scales @ (turns @ solved.swapaxes(1, 2))).swapaxes(0, 1)


def descent_fits(
    triangles: Float[Array, "sets rows terms+1"],
    members: Float[Array, "#sets terms terms"],
    output: Float[Array, "terms terms"],
    size: Int[Array, ""],
    steps: Float[Array, " counts"],
    abreast: int | None,
) -> Float[Array, "terms sets counts"]:
    """Where plain descent from 0, with step 1/L and no penalty, stands after each step count.

    Along a singular direction of size s it has covered 1 − (1 − s²/L)ᵗ of the way. The fits are
    mapped through `output`.
    """
    members = jnp.where(jnp.arange(members.shape[-1]) < size, members, 0)
    outputs = output @ members

    def path(i: Array) -> Array:
        R, own = triangles[i], i % len(members)
        U, s, Vt = jnp.linalg.svd(R[:, :-1] @ members[own], full_matrices=False)
        rate = jnp.log1p(-jnp.minimum((s / s[0]) ** 2, 1 - 2.0**-53))
        covered = -jnp.expm1(rate[:, None] * steps)
        return (outputs[own] @ Vt.T * (R[:, -1] @ U / jnp.where(s > 0, s, 1))) @ covered

    return lax.map(path, jnp.arange(len(triangles)), batch_size=abreast).swapaxes(0, 1)
