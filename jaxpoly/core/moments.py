"""Weighted means and scatters of fits over many data sets, without keeping a fit.

A fit is held as u = metric · c, its coefficients in a basis that is orthonormal under the test
distribution. The average over x of a squared difference between two fits is then just ‖u − v‖².
The data sets come in consecutive batches, between `edges`, and each batch has its own moments.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxpoly.core.arrays import AnyArray, ceil_div, column_dots, namespace
from jaxpoly.core.nested import Noise, Sets, nested_fits


class Moments(NamedTuple):
    mean: Float[Any, "*batches degrees terms lams"]
    scatter: Float[Any, "*batches degrees lams"]  # Σ w ‖u − mean‖², centred so that nothing cancels
    sums: Float[Any, "*batches scores degrees lams"]  # Σ w × each of some other scores


def batch_sums(
    values: Float[np.ndarray, "*any sets lams"],
    weights: Float[np.ndarray, " sets"],
    edges: Int[np.ndarray, " batches+1"],
) -> Float[np.ndarray, "batches *any lams"]:
    pieces = map(slice, edges[:-1], edges[1:])
    return np.array([weights[piece] @ values[..., piece, :] for piece in pieces])


def batch_moments(
    u: Float[np.ndarray, "terms sets lams"],
    weights: Float[np.ndarray, " sets"],
    edges: Int[np.ndarray, " batches+1"],
) -> tuple[Float[np.ndarray, "batches terms lams"], Float[np.ndarray, "batches lams"]]:
    """The mean and scatter of one degree's fits."""
    mean = batch_sums(u, weights, edges) / np.add.reduceat(weights, edges[:-1])[:, None, None]
    centred = u - mean.swapaxes(0, 1).repeat(np.diff(edges), axis=1)
    return mean, batch_sums(column_dots(centred, centred), weights, edges)


def nested_moments(
    sets: Sets,
    weights: Float[AnyArray, " sets"],
    edges: Int[Any, " batches+1"],
    penalty: Float[AnyArray, "terms terms"],
    metric: Float[AnyArray, "terms terms"],
    lams: Float[AnyArray, "tiles width"],
    *,
    batch_size: int,
    stages: int,
    with_noise: bool,
) -> Moments:
    """Moments of `nested_fits` at every degree and λ. Empty batches come last, and are skipped.

    To stay in the cache, `batch_size` data sets are solved at a time, for one tile of λ.
    """
    xp, size, (tiles, width) = namespace(weights), len(penalty), lams.shape
    scores = len(Noise._fields) if with_noise else 0
    shapes = (size, size), (size,), (scores, size)
    done = Moments(*(xp.zeros((len(edges) - 1, *shape, tiles, width)) for shape in shapes))

    def fits(chosen: Any, tile: Any) -> tuple:
        return nested_fits(sets.take(chosen), penalty, metric, lams[tile], stages, with_noise)

    def record(task: Array, done: Moments) -> Moments:
        batch, tile = jnp.divmod(task, tiles)
        start, count = edges[batch], edges[batch + 1] - edges[batch]
        new = _running_moments(lambda i: fits(i, tile), weights, start, count, batch_size)
        return Moments(*(a.at[batch, ..., tile, :].set(b) for a, b in zip(done, new, strict=True)))

    if xp is jnp:
        done = lax.fori_loop(0, tiles * jnp.count_nonzero(jnp.diff(edges)), record, done)
    else:
        for tile in range(tiles):
            pieces = [
                fits(np.s_[i : i + batch_size], tile) for i in range(0, edges[-1], batch_size)
            ]
            _store_moments(Moments(*(a[..., tile, :] for a in done)), pieces, weights, edges)
    return Moments(*(a.reshape(*a.shape[:-2], tiles * width) for a in done))


def _store_moments(into: Moments, pieces: list[tuple], weights: Any, edges: Any) -> None:
    runs, scores = zip(*pieces, strict=True)
    into.sums[:] = batch_sums(np.concatenate(scores, axis=2), weights, edges)
    for k, parts in enumerate(zip(*runs, strict=True)):
        u = np.concatenate(parts, axis=2)[0]
        into.mean[:, k, : k + 1], into.scatter[:, k] = batch_moments(u, weights, edges)


def _running_moments(
    fits: Callable, weights: Any, start: Int[Array, ""], count: Int[Array, ""], batch_size: int
) -> Moments:
    """Welford's update, in `batch_size` slots that meet only at the end, so no fit is stored."""
    slots = jnp.arange(batch_size)
    runs, scores = jax.eval_shape(fits, slots)
    # The runs lie end to end, each degree with as many rows as its run has.
    rows = np.concatenate([np.full(run.shape[0], run.shape[1]) for run in runs])[:, None]
    shape = (rows.sum(), *scores.shape[2:])

    def absorb(turn: Array, totals: tuple) -> tuple:
        before, mean, scatter, sums = totals
        places = turn * batch_size + slots
        chosen = start + jnp.minimum(places, count - 1)
        (runs, scores), weight = (
            fits(chosen),
            jnp.where(places < count, weights[chosen], 0)[:, None],
        )
        u, after = jnp.concatenate([run.reshape(-1, *shape[1:]) for run in runs]), before + weight
        gap, share = u - mean, weight / jnp.where(after > 0, after, 1)
        mean, scatter = mean + share * gap, scatter + before * share * gap**2
        return after, mean, scatter, sums + weight * scores

    empty = jnp.zeros((batch_size, 1)), jnp.zeros(shape), jnp.zeros(shape), jnp.zeros(scores.shape)
    totals, means, within, sums = lax.fori_loop(0, ceil_div(count, batch_size), absorb, empty)
    mean = (totals * means).sum(1) / totals.sum()
    scatter = (within + totals * (means - mean[:, None]) ** 2).sum(1)

    terms = np.arange(len(rows))
    index = np.cumsum(rows)[:, None] - rows + np.minimum(terms, rows - 1)
    stored = (terms < rows)[..., None]
    scatter = jnp.where(stored, scatter[index], 0).sum(1)
    return Moments(jnp.where(stored, mean[index], 0), scatter, sums.sum(2))
