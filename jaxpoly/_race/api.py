"""Optimiser × degree × λ in one call, each measured against its cell's exact optimum."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from jaxpoly import _inputs
from jaxpoly._engine.problem import prepare
from jaxpoly._engine.runtime import bucket, kernel, pad, parallel, tiles
from jaxpoly._race.cells import Cells, cells_of, in_own_basis
from jaxpoly._race.optimizers import Tuning, entrants
from jaxpoly._race.result import Race, score_paths
from jaxpoly.core.bases import Basis
from jaxpoly.core.descent import Walker, race

_MOST_RECORDED = 2**27  # coefficients, over all cells and recorded steps


def _race_cells(
    rows: Float[Array, "n terms+1"],
    cells: Cells,
    marks: Array,
    scale: Array,
    tolerance: Array,
    seed: Array,
    make: Callable[[Tuning], Any],
    batch_size: int | None,
) -> tuple[Array, Array]:
    def one(cell: Cells) -> tuple[Array, Array]:
        optimizer = make(Tuning(cell.rate, scale, marks[-1]))
        X, key = rows[:, :-1] * cell.mask, jax.random.key(seed)
        walker = Walker(X, rows[:, -1], cell.penalty, optimizer, batch_size, key)
        path, first = race(walker, cell.start, cell.optimum, marks, tolerance)
        return jnp.where(cell.mask > 0, path, 0), first

    return jax.vmap(one)(cells)


_run = kernel(_race_cells, "make", "batch_size")


def compare_optimizers(
    x: ArrayLike,
    y: ArrayLike,
    degrees: Any = None,
    lams: Any = 0.0,
    optimizers: dict[str, Any] | list[str] | None = None,
    steps: int = 5000,
    *,
    learning_rates: Any = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    start: ArrayLike | None = None,
    start_range: float | None = None,
    batch_size: int | None = None,
    tolerance: float = 1e-6,
    records: int = 200,
    seed: int = 0,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: Any = None,
    missing: str = "raise",
) -> Race:
    """Descend on `loss` in the coefficients of `basis`, for every optimiser × degree × λ.

    Args:
        optimizers: names and optax objects, or functions such as `optax.adam` that take each of
            `learning_rates`. Or a list of the defaults, which tune themselves to each cell:
            "plain", "momentum", "nesterov", "adam" and "lbfgs".
        start: θ for the highest degree; lower ones take its first entries. By default 0.
        start_range: start uniformly within ± this, from `seed`.
        batch_size: rows in a shuffled minibatch. By default each step sees all the data.
        tolerance: the gap to the least loss that counts as arrived.
        records: at most this many steps are kept, spread evenly in log step.
    """
    sample = _inputs.sample(x, y, missing=missing)
    kind = _inputs.basis(basis, len(sample.x))
    degrees = _inputs.degrees(degrees, kind, len(sample.x), 9)
    lams, steps = _inputs.axis("lams", lams, _inputs.number), _inputs.whole("steps", steps, 1)
    field = entrants(optimizers, learning_rates)
    given = 1.0 if learning_rates is None else learning_rates
    rates = _inputs.axis("learning_rates", given, _inputs.number, positive=True)
    tolerance, seed = _inputs.number("tolerance", tolerance, positive=True), _inputs.seed(seed)
    if batch_size is not None:
        batch_size = min(_inputs.whole("batch_size", batch_size, 1), len(sample.y))
    held = None if validation is None else _inputs.validation(validation, sample, missing)
    terms = kind.size(int(degrees.max()), len(sample.x))
    marks = _marks(steps, _inputs.whole("records", records, 2, 100_000))
    _inputs.cells(field, rates, degrees, lams, terms=terms)
    if len(field) * len(rates) * len(degrees) * len(lams) * len(marks) * terms > _MOST_RECORDED:
        raise ValueError(f"the limit is {_MOST_RECORDED:,} recorded coefficients: lower records=")
    theta = _start(start, start_range, seed, terms)

    if (scale := max(np.abs(sample.y).max(), np.abs(theta).max())) > 1e140:
        raise ValueError(f"y or start reaches {scale:.3g}, where the loss overflows; rescale it")

    problem = prepare(sample, kind, int(degrees.max()), lams.min(), penalize_intercept, domain)
    R = in_own_basis(problem, problem.triangle)
    cells, curvatures = cells_of(problem, R, degrees, lams, theta)
    # A full batch has the same loss and gradient on the triangle, whatever the number of points.
    rows = R
    if batch_size is not None:
        rows = np.column_stack([problem.space.terms(sample.x).T @ problem.space.members, sample.y])

    def run(task: tuple[Callable, float, slice]) -> tuple[np.ndarray, np.ndarray]:
        make, rate, tile = task
        part = Cells(*(array[tile] for array in cells))
        if learning_rates is not None:
            part = part._replace(rate=np.full_like(part.rate, rate))
        count = len(part.rate)
        padded = Cells(*(pad(array, bucket(count)) for array in part))
        legs = pad(marks, bucket(len(marks)))
        path, first = _run(
            rows, padded, legs, scale, tolerance, seed, make=make, batch_size=batch_size
        )
        return path[:count, : len(marks)], first[:count]

    parts = tiles(len(cells.rate), 128)
    tasks = [(make, rate, tile) for make in field.values() for rate in rates for tile in parts]
    paths, firsts = map(np.concatenate, zip(*parallel(run, tasks), strict=True))

    shape = (len(field), len(rates), len(degrees), len(lams))
    coords = {
        "optimizer": list(field),
        "learning_rate": rates,
        "degree": degrees,
        "lam": lams,
        "step": marks,
    }
    held_R = (
        None
        if held is None
        else in_own_basis(problem, problem.on(held).triangle) / np.sqrt(len(held.y))
    )
    scores = score_paths(
        problem,
        R,
        held_R,
        cells,
        curvatures,
        paths.reshape(*shape, len(marks), terms),
        firsts,
        coords,
    )
    scores.attrs = problem.space.settings() | {"n": problem.n, "tolerance": tolerance}
    if np.ndim(learning_rates) == 0:
        scores = scores.isel(learning_rate=0, drop=True)
    return Race(scores, problem)


def _marks(steps: int, records: int) -> np.ndarray:
    if steps < records:
        return np.arange(steps + 1)
    return np.unique([0, *np.geomspace(steps, 1, records - 1).round().astype(int)])


def _start(start: Any, start_range: Any, seed: int, terms: int) -> Float[np.ndarray, " terms"]:
    if start_range is not None:
        if start is not None:
            raise ValueError("give start or start_range, not both")
        reach = _inputs.number("start_range", start_range)
        return np.random.default_rng(seed).uniform(-reach, reach, terms)
    theta = np.zeros(terms) if start is None else _inputs.reals("start", start)
    if theta.shape != (terms,):
        raise ValueError(
            f"start must have the highest degree's {terms} entries, got shape {theta.shape}"
        )
    return theta
