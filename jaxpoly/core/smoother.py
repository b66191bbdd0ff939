"""Linear fits of one degree to many data sets, where the degrees cannot share an elimination."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly.core.arrays import AnyArray, ceil_div, each, namespace, scan
from jaxpoly.core.eliminate import eliminate, inverse_factor
from jaxpoly.core.nested import Noise
from jaxpoly.core.pivoting import isolate, plain_penalty, separate_scales

_BELOW_ONE = 1 - 2.0**-53  # the largest float under 1
_VANISHED = -37  # e to this power is rounding beside 1, and lower ones are slow to compute
GRAM_CONDITION = 1e6  # up to here, a Gram matrix keeps ten digits


class Smoother(NamedTuple):
    """The fit Σ weightⱼ directionⱼ directionⱼᵀ Φᵀy, for each data set and each λ or step count."""

    directions: Float[Any, "sets #lams terms j"]
    weights: Float[Any, "sets lams j"]
    signal: Float[Any, "sets #lams j"]  # directionⱼᵀ Φᵀy

    def mapped(self, to: Float[AnyArray, "*sets outputs terms"]) -> "Smoother":
        return self._replace(directions=to[..., None, :, :] @ self.directions)

    def coef(self) -> Float[Any, "sets lams terms"]:
        return self._combine(self.directions.mT, self.weights * self.signal)

    def _combine(self, rows: AnyArray, amounts: Float[AnyArray, "sets lams j"]) -> AnyArray:
        if rows.shape[1] == 1:  # shared by every λ, so one product serves them all
            return amounts @ rows[:, 0]
        return (amounts[:, :, None] @ rows)[:, :, 0]

    def noise(
        self,
        metric: Float[AnyArray, "outputs terms"],
        triangles: Float[AnyArray, "sets rows terms+1"],
        noise_roots: Float[AnyArray, "sets rows terms"] | None,
    ) -> Noise:
        """Over (sets, lams), as `core/nested.py` derives them."""
        R, z = triangles[..., :-1], triangles[:, None, :, -1]
        images = (self.mapped(to).directions for to in (metric, R, noise_roots) if to is not None)
        tested, trained, *others = (D.mT @ D for D in images)
        noisy = others[0] if others else trained

        def paired(products: AnyArray) -> AnyArray:
            return (self._combine(products * noisy, self.weights) * self.weights).sum(-1)

        dof, own = ((A.diagonal(0, -2, -1) * self.weights).sum(-1) for A in (trained, noisy))
        misfit = ((self.coef() @ R.mT - z) ** 2).sum(-1)
        return Noise(paired(tested), dof, misfit, 2 * own - paired(trained))

    def noise_at(
        self,
        terms: Float[AnyArray, "terms points"],
        noise_roots: Float[AnyArray, "sets rows terms"],
    ) -> Float[Any, "sets lams points"]:
        """The variance that noise causes at each point."""
        response = (
            self.mapped(noise_roots).directions * self.weights[:, :, None]
        ) @ self.directions.mT
        return ((response @ terms) ** 2).sum(axis=-2)


class Axes(NamedTuple):
    """The right singular vectors of B, in falling order of the singular values s."""

    directions: Float[np.ndarray, "sets terms j"]
    squares: Float[np.ndarray, "sets j"]
    signal: Float[np.ndarray, "sets j"]  # directionsᵀ Bᵀz


def _axes(
    B: Float[np.ndarray, "sets rows terms"],
    z: np.ndarray,
    floor: float = 0,
    share: float = 0,
    gram_condition: float = GRAM_CONDITION,
) -> Axes:
    """From the smaller Gram matrix where that is well conditioned, and otherwise by SVD.

    The caller makes no distinctions between squares below `floor`, or that `share` of the largest.
    """
    wide = B.shape[1] < B.shape[2]
    negated, vectors = np.linalg.eigh(-(B @ B.mT if wide else B.mT @ B))  # so that they fall
    squares = -negated
    if wide:
        s = np.sqrt(np.maximum(squares, np.finfo(float).tiny))
        axes = Axes(B.mT @ (vectors / s[:, None]), squares, s * (z[:, None] @ vectors)[:, 0])
    else:
        axes = Axes(vectors, squares, (z[:, None] @ B @ vectors)[:, 0])
    largest = squares.max(axis=1, initial=0)
    least = np.maximum(squares.min(axis=1, initial=np.inf), 0) + floor + share * largest
    poor = ~(least * gram_condition >= largest)
    if poor.any():
        U, s, Vt = np.linalg.svd(B[poor], full_matrices=False)
        axes.directions[poor], axes.squares[poor] = Vt.mT, s**2
        axes.signal[poor] = s * (z[poor, None] @ U)[:, 0]
    return axes


def ridge_smoother(
    B: Float[np.ndarray, "sets rows terms"],
    z: Float[np.ndarray, "sets rows"],
    lams: Float[np.ndarray, " lams"],
    ranks: Int[np.ndarray, " sets"] | None,
    free: int,
    gram_condition: float = GRAM_CONDITION,
) -> tuple[Smoother, Float[np.ndarray, " sets"]]:
    """Ridge under the plain penalty, and each problem's condition number at the least λ.

    The `free` first columns must be upper triangular. Without `ranks`, singular values that
    are only rounding count as 0, and only the fits are accurate, not their noise.
    """
    floor = lams.min() if ranks is None else 0
    axes = _axes(B[:, free:, free:], z[:, free:], floor, gram_condition=gram_condition)
    largest = axes.squares.max(axis=1, keepdims=True, initial=0)
    if ranks is None:
        seen = axes.squares > (np.finfo(float).eps * max(B.shape[1:])) ** 2 * largest
    else:
        seen = np.arange(axes.squares.shape[1]) < ranks[:, None] - free
    weights = np.where(seen[:, None], 1 / (axes.squares[:, None] + lams[:, None]), 0)
    longest = np.einsum("srj,srj->sj", B[..., free:], B[..., free:]).max(1, initial=0)
    condition = np.sqrt(longest * weights.max((1, 2), initial=0))
    directions, signal = axes.directions, axes.signal
    if free:  # these are fitted outright, and cancel their own part of every other direction
        lead = 1 / B[:, :1, :1] if free == 1 else np.linalg.pinv(B[:, :free, :free])
        directions = np.pad(directions, [(0, 0), (free, 0), (free, 0)])
        directions[:, :free] = np.concatenate(
            [lead, -lead @ B[:, :free, free:] @ axes.directions], 2
        )
        weights = np.pad(weights, [(0, 0), (0, 0), (free, 0)], constant_values=1)
        signal = np.hstack([z[:, :free], signal])
    return Smoother(directions[:, None], weights, signal[:, None]), condition


def descent_smoother(
    B: Float[np.ndarray, "sets rows terms"],
    z: Float[np.ndarray, "sets rows"],
    steps: Float[np.ndarray, " counts"],
) -> Smoother:
    """Where plain descent from 0, with step 1/L and no penalty, stands after each step count.

    Along a singular direction of size s it has covered 1 − (1 − s²/L)ᵗ of the way. So t steps
    make no distinctions below s² = L/t.
    """
    scale = np.abs(B).max(axis=(1, 2), keepdims=True)
    scale[scale == 0] = 1
    tall = B.shape[1] >= B.shape[2]  # or the directions of small s would be inaccurate
    directions, squares, signal = _axes(B / scale, z, share=tall / max(steps.max(), 1))
    shares = np.clip(squares / np.maximum(squares[:, :1], 1), np.finfo(float).tiny, _BELOW_ONE)
    weights = np.expm1(np.maximum(np.log1p(-shares)[..., None] * steps, _VANISHED))
    weights /= -(shares * np.maximum(squares[:, :1], 1))[..., None]
    return Smoother((directions / scale)[:, None], weights.mT, signal[:, None])


def pivoted_smoother(
    triangles: Float[AnyArray, "sets rows terms+1"],
    from_own: Float[AnyArray, "#sets terms terms"],
    size: Int[Any, ""],
    ranks: Int[AnyArray, " sets"],
    lams: Float[AnyArray, " lams"],
    *,
    free: int,
    together: bool,
    batch_size: int,
    with_noise: bool,
) -> Smoother:
    """Ridge in the working basis, by the route that is safe for every cell.

    Only the first `size` own terms are used, so that one compiled program serves every degree.
    Unless `with_noise`, the one direction is the fit itself.
    """
    xp = namespace(triangles)
    from_own = xp.where(xp.arange(from_own.shape[-1]) < size, from_own, 0)
    scales = each(lambda A: separate_scales(A, free)[0], from_own, together=together)
    problems = triangles[..., :-1] @ scales, triangles[..., -1], xp.minimum(ranks, size)
    R, turns = each(lambda B, z, rank: isolate(B, z, rank, free), *problems, together=together)
    new, count = turns.shape[-1], len(R) * len(lams)
    T, identity = xp.asarray(plain_penalty(new, free))[..., None], xp.eye(new)[..., None]

    def solve(_: None, cells: Int[AnyArray, " batch"]) -> tuple[None, Float[Any, "batch j new+"]]:
        sets, columns = xp.divmod(cells % count, len(lams))
        chosen = R[sets].transpose(1, 2, 0)
        if with_noise:
            return None, inverse_factor(chosen, T, lams[columns]).transpose(2, 0, 1)
        runs = eliminate(chosen, T, [identity], lams[columns], stages=3)
        return None, runs[-1].coefs[0][-1].T[:, None]

    batches = ceil_div(count, batch_size)
    cells = xp.arange(batches * ceil_div(count, batches)).reshape(batches, -1)
    solved = scan(solve, None, cells)[1]
    solved = solved.reshape(-1, *solved.shape[2:])[:count].reshape(
        len(R), len(lams), *solved.shape[2:]
    )
    directions = solved[..., :new].reshape(len(R), -1, new) @ (scales @ turns).mT
    directions = directions.reshape(*solved.shape[:3], -1).mT
    if not with_noise:
        return Smoother(directions, xp.ones(solved.shape[:3]), xp.ones((len(R), 1, 1)))
    seen = xp.arange(new) < problems[2][:, None, None]  # noise cannot move the others
    return Smoother(directions, seen * xp.ones(solved.shape[:3]), solved[..., new])
