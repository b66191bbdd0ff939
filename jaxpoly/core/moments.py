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


class Batches(NamedTuple):
    """Sums over each batch as matrix products, for NumPy."""

    weights: Float[np.ndarray, "batches sets"]  # 0 outside each batch
    owners: Int[np.ndarray, " sets"]

    @classmethod
    def of(
        cls, weights: Float[np.ndarray, " sets"], edges: Int[np.ndarray, " batches+1"]
    ) -> "Batches":
        every = np.arange(len(edges) - 1)
        owners = every.repeat(np.diff(edges))
        return cls(weights * (owners == every[:, None]), owners)

    def sums(
        self, values: Float[np.ndarray, "*any sets lams"]
    ) -> Float[np.ndarray, "*any batches lams"]:
        return self.weights @ values

    def moments(
        self, u: Float[np.ndarray, "terms sets lams"]
    ) -> tuple[Float[np.ndarray, "batches terms lams"], Float[np.ndarray, "batches lams"]]:
        """The mean and scatter of one degree's fits."""
        mean = self.sums(u) / self.weights.sum(axis=1, keepdims=True)
        centred = mean.take(self.owners, axis=1)
        centred -= u
        return mean.swapaxes(0, 1), self.sums(column_dots(centred, centred))


def nested_moments(
    sets: Sets,
    weights: Float[AnyArray, " sets"],
    edges: Int[Any, " batches+1"],
    penalty: Float[AnyArray, "terms terms"],
    metric: Float[AnyArray, "terms terms"],
    lams: Float[AnyArray, " lams"],
    *,
    width: int,
    batch_size: int,
    stages: int,
    with_noise: bool,
) -> Moments:
    """Moments of `nested_fits` at every degree and λ.

    To stay in the cache, `width` values of λ are solved at a time. NumPy solves them for all the
    data sets. JAX takes `batch_size` of those at a time, needs `width` to divide the number of λ,
    and skips empty batches, which come last.
    """
    xp, size = namespace(weights), len(penalty)
    scores = len(Noise._fields) if with_noise else 0
    shapes = (size, size), (size,), (scores, size)
    done = Moments(*(xp.zeros((len(edges) - 1, *shape, len(lams))) for shape in shapes))

    def fits(chosen: Sets, tile: AnyArray) -> tuple:
        return nested_fits(chosen, penalty, metric, tile, stages, with_noise)

    if xp is np:
        batches = Batches.of(np.asarray(weights), edges)
        for start in range(0, len(lams), width):
            tile = slice(start, start + width)
            _store(Moments(*(a[..., tile] for a in done)), batches, *fits(sets, lams[tile]))
        return done

    def record(task: Array, done: Moments) -> Moments:
        batch, start = jnp.divmod(task * width, len(lams))
        tile = lax.dynamic_slice_in_dim(lams, start, width)
        first, count = edges[batch], edges[batch + 1] - edges[batch]
        new = _running_moments(
            lambda i: fits(sets.take(i), tile), weights, first, count, batch_size
        )

        def placed(whole: Array, part: Array) -> Array:
            corner: list[Any] = [batch, *[0] * (part.ndim - 1), start]
            return lax.dynamic_update_slice(whole, part[None], corner)

        return Moments(*map(placed, done, new))

    return lax.fori_loop(0, len(lams) // width * jnp.count_nonzero(jnp.diff(edges)), record, done)


def _store(into: Moments, batches: Batches, fits: list, scores: Any) -> None:
    into.sums[:] = np.moveaxis(batches.sums(scores), 2, 0)
    for k, (u,) in enumerate(fits):
        into.mean[:, k, : k + 1], into.scatter[:, k] = batches.moments(u)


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
