"""Restate one degree as ridge regression with the plain penalty, in `rank` variables."""

import numpy as np
from jaxtyping import Float

from jaxpoly._engine.block import Variables
from jaxpoly._engine.reduce import Triangle
from jaxpoly.bases import Space
from jaxpoly.core.pivoting import isolate, separate_scales
from jaxpoly.core.spectrum import Spectrum, spectrum

Rows = Float[np.ndarray, "rows terms+1"]  # √w [Φ y], or anything with the same triangle


def leading(R: Triangle, size: int) -> Triangle:
    """The triangle of the first `size` terms alone."""
    if size == len(R) - 1:
        return R
    cut = np.zeros((size + 1, size + 1))
    cut[:size, :size], cut[:size, -1] = R[:size, :size], R[:size, -1]
    cut[-1, -1] = np.linalg.norm(R[size:, -1])
    return cut


def _among_all_terms(space: Space, to_first: np.ndarray) -> np.ndarray:
    return np.vstack([to_first, np.zeros((space.size - len(to_first), to_first.shape[1]))])


def by_pivoting(space: Space, R: Triangle, size: int, rank: int) -> tuple[Triangle, Variables]:
    R = leading(R, size)
    to_working, to_own = separate_scales(space.from_own[:size, :size], space.free)
    R, turn = isolate(R[:, :-1] @ to_working, R[:, -1], np.array(rank), space.free)
    maps = (_among_all_terms(space, each @ turn) for each in (to_working, to_own))
    return leading(R, rank), Variables(*maps)


def spectrum_of(space: Space, rows: Rows, size: int, rank: int) -> Spectrum:
    """In the basis's own coefficients, changed so that their penalty is the plain one."""
    B = rows[:, :size] @ space.from_own[:size, :size]
    if space.penalty is None:
        return spectrum(B, rows[:, -1], rank, space.free)
    penalty = space.penalty(size)
    B = B @ penalty.from_plain
    if penalty.free and np.linalg.matrix_rank(B[:, : penalty.free]) < penalty.free:
        raise ValueError(
            f"x does not determine the {penalty.free} terms that the penalty leaves free"
        )
    whole = spectrum(B, rows[:, -1], rank, penalty.free)
    return whole._replace(V=penalty.from_plain @ whole.V)


def by_spectrum(space: Space, whole: Spectrum) -> tuple[Triangle, Variables]:
    size, rank = len(whole.V), len(whole.s)
    R = np.diag(np.append(whole.s, np.linalg.norm(whole.z[rank:])))
    R[:rank, -1] = whole.z[:rank]
    return R, Variables(space.from_own[:, :size] @ whole.V, _among_all_terms(space, whole.V))
