"""Means and scatters of fits over many data sets, without keeping a fit.

A fit is held as u = metric · c, its coefficients in a basis that is orthonormal under the test
distribution. The average over x of a squared difference between two fits is then just ‖u − v‖².
The data sets come in consecutive batches, between `edges`, and each batch has its own moments.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxpoly.core.arrays import AnyArray, ceil_div, column_dots, namespace
from jaxpoly.core.eliminate import eliminate

Means = Float[Any, "batches degrees terms lams"]
Scatters = Float[Any, "batches degrees lams"]


class Moments(NamedTuple):
    count: int  # type: ignore[assignment]
    mean: Float[np.ndarray, "degrees terms lams"]
    scatter: Float[np.ndarray, "degrees lams"]  # Σ ‖u − mean‖², centred so that nothing cancels

    def merge(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        gap, share = other.mean - self.mean, other.count / count
        between = self.count * share * (gap**2).sum(1)
        return Moments(count, self.mean + share * gap, self.scatter + other.scatter + between)


def batch_moments(
    u: Float[np.ndarray, "terms sets lams"], edges: Int[np.ndarray, " batches+1"]
) -> tuple[Float[np.ndarray, "batches terms lams"], Float[np.ndarray, "batches lams"]]:
    """The mean and scatter of one degree's fits."""
    starts, counts = edges[:-1], np.diff(edges)
    mean = np.add.reduceat(u, starts, axis=1) / counts[:, None]
    centred = u - mean.repeat(counts, axis=1)
    return mean.swapaxes(0, 1), np.add.reduceat(column_dots(centred, centred), starts)


def nested_fits(
    triangles: Float[AnyArray, "sets terms+1 terms+1"],
    column_std: Float[AnyArray, "sets terms"] | None,
    penalty: Float[AnyArray, "terms terms"],
    metric: Float[AnyArray, "terms terms"],
    lams: Float[AnyArray, " lams"],
    stages: int = 1,
) -> list[Float[Any, "degrees rows sets lams"]]:
    """The fits of every degree, in runs of degrees.

    `column_std` scales the penalty's rows for each data set, as the standardized basis needs.
    """
    R, T = triangles.transpose(1, 2, 0)[..., None], penalty[..., None, None]
    if column_std is not None:
        T = T * column_std.T[:, None, :, None]
    return [run.coef for run in eliminate(R, T, metric[..., None, None], lams[None], stages)]


def nested_moments(
    triangles: Float[AnyArray, "sets terms+1 terms+1"],
    column_std: Float[AnyArray, "sets terms"] | None,
    edges: Int[AnyArray, " batches+1"],
    penalty: Float[AnyArray, "terms terms"],
    metric: Float[AnyArray, "terms terms"],
    lams: Float[AnyArray, "tiles width"],
    *,
    batch_size: int,
    stages: int,
) -> tuple[Means, Scatters]:
    """Moments at every degree and λ. Empty batches come last, and are skipped.

    To stay in the cache, `batch_size` data sets are solved at a time, for one tile of λ.
    """
    size, (tiles, width), batches = len(penalty), lams.shape, len(edges) - 1

    def fits(sets: Any, tile: Any) -> list:
        std = None if column_std is None else column_std[sets]
        return nested_fits(triangles[sets], std, penalty, metric, lams[tile], stages)

    xp = namespace(triangles)
    mean = xp.zeros((batches, size, size, tiles, width))
    scatter = xp.zeros((batches, size, tiles, width))
    if xp is np:
        for tile in range(tiles):
            pieces = [fits(slice(i, i + batch_size), tile) for i in range(0, edges[-1], batch_size)]
            for k, parts in enumerate(zip(*pieces, strict=True)):
                u = np.concatenate(parts, axis=2)[0]
                mean[:, k, : k + 1, tile], scatter[:, k, tile] = batch_moments(u, np.asarray(edges))
    else:

        def record(task: Array, done: tuple[Array, Array]) -> tuple[Array, Array]:
            batch, tile = jnp.divmod(task, tiles)
            start, count = edges[batch], edges[batch + 1] - edges[batch]
            new = _running_moments(lambda sets: fits(start + sets, tile), count, batch_size)
            return done[0].at[batch, :, :, tile].set(new[0]), done[1].at[batch, :, tile].set(new[1])

        tasks = tiles * jnp.count_nonzero(jnp.diff(edges))
        mean, scatter = lax.fori_loop(0, tasks, record, (mean, scatter))
    return mean.reshape(batches, size, size, -1), scatter.reshape(batches, size, -1)


def _running_moments(
    fits: Any, count: Int[Array, ""], batch_size: int
) -> tuple[Float[Array, "degrees terms lams"], Float[Array, "degrees lams"]]:
    """Welford's update, in `batch_size` slots that meet only at the end, so no fit is stored."""
    slots = jnp.arange(batch_size)
    shapes = [run.shape for run in jax.eval_shape(fits, slots)]
    width = shapes[0][-1]

    def absorb(turn: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        (mean, scatter), sets = totals, turn * batch_size + slots
        runs = fits(jnp.minimum(sets, count - 1))
        u = jnp.concatenate([run.reshape(-1, batch_size, width) for run in runs])
        real = (sets < count)[:, None]
        mean += real / (turn + 1.0) * (u - mean)
        return mean, scatter + real * (turn + 1.0) / jnp.maximum(turn, 1) * (u - mean) ** 2

    # The runs lie end to end, each degree with as many rows as its run has.
    rows = np.concatenate([np.full(shape[0], shape[1]) for shape in shapes])[:, None]
    empty = jnp.zeros((rows.sum(), batch_size, width))
    means, within = lax.fori_loop(0, ceil_div(count, batch_size), absorb, (empty, empty))

    weights = ceil_div(count - slots, batch_size)[:, None]
    mean = (weights * means).sum(1) / count
    scatter = (within + weights * (means - mean[:, None]) ** 2).sum(1)

    terms = np.arange(len(rows))
    index = np.cumsum(rows)[:, None] - rows + np.minimum(terms, rows - 1)
    stored = (terms < rows)[..., None]
    return jnp.where(stored, mean[index], 0), jnp.where(stored, scatter[index], 0).sum(1)
