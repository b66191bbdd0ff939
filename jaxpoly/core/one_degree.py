"""Fits of one degree to many data sets, where the degrees cannot share an elimination.

Each returns `output` times the working coefficients. Only the first `size` columns of `from_own`
are used, so that one compiled program serves every degree.
"""

from typing import Any

from jaxtyping import Float, Int

from jaxpoly.core.arrays import AnyArray, ceil_div, each, namespace, scan
from jaxpoly.core.eliminate import eliminate
from jaxpoly.core.pivoting import isolate, plain_penalty, separate_scales

_BELOW_ONE = 1 - 2.0**-53  # the largest float under 1


def _first(size: Any, from_own: AnyArray) -> AnyArray:
    xp = namespace(from_own)
    return xp.where(xp.arange(from_own.shape[-1]) < size, from_own, 0)


def pivoted_fits(
    triangles: Float[AnyArray, "sets rows terms+1"],
    from_own: Float[AnyArray, "#sets terms terms"],
    output: Float[AnyArray, "outputs terms"],
    size: Int[Any, ""],
    ranks: Int[AnyArray, " sets"],
    lams: Float[AnyArray, " lams"],
    *,
    free: int,
    together: bool,
    batch_size: int,
) -> Float[Any, "outputs sets lams"]:
    """Ridge regression, by the route that is safe for every cell, `batch_size` fits at a time."""
    xp = namespace(triangles)
    scales = each(lambda A: separate_scales(A, free)[0], _first(size, from_own), together=together)
    problems = triangles[..., :-1] @ scales, triangles[..., -1], xp.minimum(ranks, size)
    R, turns = each(lambda B, z, rank: isolate(B, z, rank, free), *problems, together=together)
    new, count = turns.shape[-1], len(R) * len(lams)
    T, identity = xp.asarray(plain_penalty(new, free))[..., None], xp.eye(new)[..., None]

    def solve(_: None, cells: Int[AnyArray, " batch"]) -> tuple[None, Float[Any, "batch new"]]:
        sets, columns = xp.divmod(cells % count, len(lams))
        chosen = (
            xp.take(R.transpose(1, 2, 0), sets, axis=2) if together else R[sets].transpose(1, 2, 0)
        )
        last = list(eliminate(chosen, T, identity, lams[columns], stages=3))[-1]
        return None, last.coef[-1].T

    batches = ceil_div(count, batch_size)
    cells = xp.arange(batches * ceil_div(count, batches)).reshape(batches, -1)
    solved = scan(solve, None, cells)[1].reshape(-1, new)[:count].reshape(len(R), len(lams), new)
    return (output @ scales @ (turns @ solved.mT)).swapaxes(0, 1)


def descent_fits(
    triangles: Float[AnyArray, "sets rows terms+1"],
    from_own: Float[AnyArray, "#sets terms terms"],
    output: Float[AnyArray, "outputs terms"],
    size: Int[Any, ""],
    steps: Float[AnyArray, " counts"],
    *,
    together: bool,
) -> Float[Any, "outputs sets counts"]:
    """Where plain descent from 0, with step 1/L and no penalty, stands after each step count.

    Along a singular direction of size s it has covered 1 − (1 − s²/L)ᵗ of the way.
    """
    xp, from_own = namespace(triangles), _first(size, from_own)

    def path(B: AnyArray, z: AnyArray) -> AnyArray:
        U, s, Vt = xp.linalg.svd(B, full_matrices=False)
        rate = xp.log1p(-xp.minimum((s / s[..., :1]) ** 2, _BELOW_ONE))
        whole_way = (z[..., None, :] @ U) / xp.where(s > 0, s, 1)[..., None, :]
        return (Vt.mT * whole_way) @ -xp.expm1(rate[..., None] * steps)

    thetas = each(path, triangles[..., :-1] @ from_own, triangles[..., -1], together=together)
    return (output @ from_own @ thetas).swapaxes(0, 1)
