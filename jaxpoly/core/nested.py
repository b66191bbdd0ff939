"""Ridge fits of every degree and λ to many data sets, and what noise would add to them.

A linear fit is c = H⁻¹Φᵀy, so its response to noise is known without drawing any. With
H⁻¹ = Σ wⱼwⱼᵀ / pivotⱼ, and N the triangle of the rows scaled by their noise levels,

    E ‖M (c − E c)‖² = Σⱼₖ (Mwⱼ · Mwₖ) (Nwⱼ · Nwₖ) / (pivotⱼ pivotₖ).

With M the metric of the test distribution, that is the variance that noise causes. With M = R, it
is the part of the noise that the fit follows on its own points.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly.core.arrays import AnyArray, add_to, column_dots, namespace
from jaxpoly.core.eliminate import directions_of, eliminate
from jaxpoly.core.step import Step

_BLOCK = 4  # steps whose products are taken together; the rows past theirs are zero


class Sets(NamedTuple):
    """Data sets, reduced."""

    triangles: Float[Any, "sets terms+1 terms+1"]
    noise_roots: Float[Any, "sets terms terms"] | None  # N; None if the noise is 1 everywhere
    column_std: Float[Any, "sets terms"] | None  # scales the penalty, for the standardized basis

    def take(self, sets: Any) -> "Sets":
        return Sets(*(None if array is None else array[sets] for array in self))


class Noise(NamedTuple):
    """Scores of a fit whose data have had their noise averaged out."""

    variance: Any  # that noise adds, over the test distribution
    dof: Any
    misfit: Any  # the squared error on its own points, without noise
    followed: Any  # what the fit takes off the noise's own sum of squares


def nested_fits(
    sets: Sets,
    penalty: Float[AnyArray, "terms terms"],
    metric: Float[AnyArray, "terms terms"],
    lams: Float[AnyArray, " lams"],
    stages: int,
    with_noise: bool,
) -> tuple[list[Float[Any, "degrees rows sets lams"]], Float[Any, "scores degrees sets lams"]]:
    """`metric` times each degree's fit, in runs of degrees; and the `Noise` scores, stacked."""
    R, T = sets.triangles.transpose(1, 2, 0)[..., None], penalty[..., None, None]
    if sets.column_std is not None:
        T = T * sets.column_std.T[:, None, :, None]
    outputs = [metric[..., None, None]]
    if with_noise:
        outputs.append(R[:-1, :-1])
    if sets.noise_roots is not None:
        outputs.append(sets.noise_roots.transpose(1, 2, 0)[..., None])
    runs = eliminate(R, T, outputs, lams[None], stages)
    xp, fits = namespace(R), [run.coefs[0] for run in runs]
    if not with_noise:
        return fits, xp.zeros((0, len(T), *runs[0].pivot.shape[1:]))
    return fits, xp.stack(_noise(runs, R[:, -1]))


def _noise(runs: list[Step], z: Float[AnyArray, "terms+1 sets 1"]) -> Noise:
    """All but `misfit` are what each degree adds to the one before."""
    xp, outputs = namespace(z), range(len(runs[0].directions))
    directions = [directions_of(runs, output).swapaxes(0, 1) for output in outputs]
    weight = 1 / xp.concatenate([run.pivot for run in runs])
    size = len(weight)
    variance, kept = xp.zeros_like(weight), xp.zeros_like(weight)
    for start in range(0, size, _BLOCK):
        stop = min(start + _BLOCK, size)
        # Products of the steps j in this block with the steps k ≥ j, counted both ways round.
        products = [
            column_dots(D[:stop, start:stop, None], D[:stop, None, start:]) for D in directions
        ]
        tested, trained, noisy = products[0], products[1], products[-1]
        ahead = (np.arange(start, size) - np.arange(start, stop)[:, None])[..., None, None]
        shared = noisy * (weight[start:stop, None] * np.where(ahead > 0, 2.0, ahead == 0))
        variance = add_to(variance, np.s_[start:], column_dots(tested, shared))
        kept = add_to(kept, np.s_[start:], column_dots(trained, shared))

    misfits = []
    for run in runs:
        rows = run.coefs[1].shape[1]
        miss = run.coefs[1].swapaxes(0, 1) - z[:rows, None]
        misfits.append(column_dots(miss, miss) + (z[rows:] ** 2).sum(0))
    dof, own = (column_dots(D, D) * weight for D in (directions[1], directions[-1]))
    return Noise(variance * weight, dof, xp.concatenate(misfits), 2 * own - kept * weight)


def accumulate(
    added: Float[AnyArray, "*batch 4 degrees lams"],
) -> Float[Any, "*batch 4 degrees lams"]:
    """From what each degree adds to its totals. That commutes with an average over data sets."""
    xp = namespace(added)
    is_total = np.array([name == "misfit" for name in Noise._fields])[:, None, None]
    return xp.where(is_total, added, added.cumsum(axis=-2))
