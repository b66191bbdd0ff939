"""Exact leave-one-out error, by the quickest of three ways that keeps its digits.

A row's residual when it is left out is e / (1 − h), with h its leverage. Where h is so near 1 that
this cancels, the same comes from a spectrum. Where that cannot be trusted either, from a refit.
"""

import collections
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly import _progress
from jaxpoly._engine import restate
from jaxpoly._engine.block import Block, Diagonal
from jaxpoly._engine.cells import Grid, lam_room
from jaxpoly._engine.pivoting import LARGE
from jaxpoly._engine.reduce import chunks, over_chunks
from jaxpoly._engine.route import AT_ONCE, choose_route
from jaxpoly._engine.scoring import Cells, refitted
from jaxpoly._engine.shapes import pad
from jaxpoly._inputs import Sample
from jaxpoly.core.arrays import ceil_div, namespace
from jaxpoly.core.scores import leave_one_out_by_axes, leave_one_out_sums
from jaxpoly.core.spectrum import Spectrum, left_out, spectrum
from jaxpoly.core.triangle import Terms

_LEAST_SLACK = 1e-5  # of 1 − h, for e / (1 − h)
_TOLERANCE = 1e-8  # on the bound of a spectrum's error, beside the size of a residual
_ROUNDING = 1e-13  # and beside the size of y, since an exact fit has no residuals
_BLOCKS = 16  # in one compiled call
_IN_CACHE = 128  # rows whose running sums, for every λ, stay in a core's cache


def leave_one_out(grid: Grid) -> Cells:
    problem, errors = grid.problem, grid.blank()
    hopeless = grid.deficient | (grid.sizes >= problem.n)[:, None] & (grid.lams == 0)
    doubts: dict[int, np.ndarray] = collections.defaultdict(lambda: np.zeros_like(hopeless))
    for block in _progress.track(grid.blocks, "blocks of cells"):
        wanted = ~hopeless[block.rows[:, None], block.columns]
        if not wanted.any():
            continue
        sums, risky, spectra = _without_risky_rows(grid, block, wanted)
        for i, whole in enumerate(spectra):
            residuals, trusted = _by_spectrum(grid, whole, len(risky), block.columns, sums[:, i])
            sums[:, i] += (np.where(trusted, residuals, 0) ** 2).sum(axis=1)
            doubtful = ~trusted & wanted[i, :, None]
            for j in np.flatnonzero(doubtful.any(axis=0)):
                doubts[risky[j]][block.rows[i], block.columns] = doubtful[:, j]
        block.put(errors, np.where(wanted.T, sums, np.nan))

    for row, doubtful in _progress.track(doubts.items(), "refits"):
        doubtful &= ~np.isnan(errors)
        if doubtful.any():
            degrees, lams = doubtful.any(axis=1), doubtful.any(axis=0)
            held = np.arange(problem.n) == row
            refit = refitted(problem, grid.sizes[degrees], grid.lams[lams], held)
            errors[doubtful] += refit[doubtful[np.ix_(degrees, lams)]]
    return errors


def _without_risky_rows(
    grid: Grid, block: Block, wanted: Bool[np.ndarray, "degrees lams"]
) -> tuple[Float[np.ndarray, "lams degrees"], Int[np.ndarray, " risky"], list[Spectrum]]:
    """The sums over the safe rows; the others; and for each degree, a spectrum that they lead."""
    problem, sample = grid.problem, grid.problem.sample
    if isinstance(block, Diagonal) and block.of_rows:
        return np.zeros((len(block.columns), 1)), np.arange(problem.n), [block.spectrum]
    sums, slack = _by_leverage(grid, block, wanted, sample)
    safe = slack > _LEAST_SLACK
    if safe.all():
        return sums, np.zeros(0, int), []
    rows, sums = problem._replace(sample=sample.take(~safe)).rows(), np.zeros_like(sums)
    if safe.any():
        sums, _ = _by_leverage(grid, block, wanted, sample.take(safe))
        rows = np.vstack([rows, problem.on(sample.take(safe)).triangle])

    def decompose(size: int, rank: int) -> Spectrum:
        if grid.lams[block.columns].any():
            return restate.spectrum_of(problem.space, rows, size, rank)
        return spectrum(rows[:, :size], rows[:, -1], rank, free=0)  # any basis gives the same fit

    spectra = map(decompose, grid.sizes[block.rows], grid.ranks[block.rows])
    return sums, np.flatnonzero(~safe), list(spectra)


def _by_spectrum(
    grid: Grid, whole: Spectrum, count: int, columns: np.ndarray, others: Float[np.ndarray, " lams"]
) -> tuple[Float[np.ndarray, "lams count"], Bool[np.ndarray, "lams count"]]:
    """The residuals of the first `count` rows, and which of them can be trusted."""
    n = grid.problem.n
    with np.errstate(all="ignore"):
        residuals, bound = left_out(whole, count, grid.lams[columns])
        typical = np.maximum(np.sqrt(others / n), np.median(np.abs(residuals), axis=1))
        allowed = _TOLERANCE * np.fmax(np.abs(residuals), typical[:, None])
        allowed += _ROUNDING * np.linalg.norm(whole.z) / np.sqrt(n)
    return residuals, (bound <= allowed) & np.isfinite(bound)


def _by_leverage(
    grid: Grid, block: Block, wanted: Bool[np.ndarray, "degrees lams"], sample: Sample
) -> tuple[Float[np.ndarray, "lams degrees"], Float[np.ndarray, " n"]]:
    """Σ (e / (1 − h))² over the rows of `sample`, and the least 1 − h of each."""
    space, unit, count = grid.problem.space, grid.problem.unit, len(block.columns)
    # Steps past the last wanted one are blanked, so that they raise no false alarm.
    last = np.where(wanted, block.steps[:, None], -1).max(axis=0)
    live = np.arange(block.gain.shape[1]) <= last[:, None]
    gain = np.where(live, block.gain, 0)
    if isinstance(block, Diagonal):
        route, roots, scored = AT_ONCE, np.where(live, block.pivot**-0.5, 0), np.zeros(1, int)
        kernel: Callable = leave_one_out_by_axes
        factor: tuple = block.working(np.eye(roots.shape[1])), roots, gain
    else:
        work = len(sample.y) * gain.size * (6 + space.size / 16)
        route = choose_route(("leave one out", space.size, gain.shape[1], len(sample.x)), work)
        if space.size > LARGE and not route.on_gpu:
            route = AT_ONCE  # it is all matrix products, and NumPy's are several times faster
        root = pad(np.where(live[..., None], block.working(block.root), 0), lam_room(count, route))
        kernel = _sums_on_gpu if route.on_gpu else _sums
        factor, scored = (root, pad(gain, len(root))), block.steps

    parts = chunks(len(sample.y), space.size, route, _BLOCKS, fits=len(factor[-1]))
    each = over_chunks(kernel, route, space, sample, unit, parts, *factor)
    sums, slack = np.zeros((count, len(scored))), np.empty(len(sample.y))
    for rows, (errors, least) in zip(parts, each, strict=True):
        with np.errstate(all="ignore"):
            sums += errors[scored, :count].T
        slack[rows] = least.ravel()[: rows.stop - rows.start]
    return sums, slack


def _sums(
    terms: Terms, points: Float[Any, "inputs+2 blocks rows"], used: Any, *factor: Any
) -> tuple[Float[Any, "steps lams"], Float[Any, "parts length"]]:
    """Compiled, shorter blocks are quicker. Padding has no weight, so it adds nothing."""
    _, blocks, rows = points.shape
    length = rows if namespace(points) is np else math.gcd(blocks * rows, _IN_CACHE)
    points = points.reshape(len(points), -1, length)
    return leave_one_out_sums(terms, points, ceil_div(used * rows, length), *factor)


def _sums_on_gpu(
    terms: Terms, points: Float[Any, "inputs+2 blocks rows"], _used: Any, *factor: Any
) -> tuple[Float[Any, "steps lams"], Float[Any, "1 blocks*rows"]]:
    """All the rows side by side."""
    return leave_one_out_sums(terms, points.reshape(len(points), 1, -1), 1, *factor)
