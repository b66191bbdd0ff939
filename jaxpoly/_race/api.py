"""Optimiser × degree × λ in one call, each measured against its cell's exact optimum."""

from __future__ import annotations

import functools

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _progress
from jaxpoly._engine.problem import prepare
from jaxpoly._engine.process import where_jax_runs
from jaxpoly._race.cells import cells_of, in_own_basis
from jaxpoly._race.optimizers import Optimizers, entrants
from jaxpoly._race.result import Race, score_paths
from jaxpoly._race.run import Course, run_race
from jaxpoly.bases import Basis

_MOST_RECORDED = 2**27  # coefficients, over all cells and recorded steps: 1 GiB
_RELATIVE_TOLERANCE = 1e-8  # the fit is then within 0.0001 standard deviations of y of the optimum


@_progress.reported
def compare_optimizers(
    x: ArrayLike,
    y: ArrayLike,
    degrees: _inputs.Grid | None = None,
    lams: _inputs.Grid = 0.0,
    optimizers: Optimizers | None = None,
    steps: int = 5000,
    *,
    learning_rates: ArrayLike | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    start: ArrayLike | None = None,
    start_range: float | None = None,
    batch_size: int | None = None,
    tolerance: float | None = None,
    records: int = 200,
    seed: _inputs.Seed = 0,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    missing: str = "raise",
) -> Race:
    """Descend on `loss` in the coefficients of `basis`, for every optimiser × degree × λ.

    Each run is measured by its gap, loss(θ) − loss(θ*), where θ* is its cell's exact optimum.

    Args:
        x, y, degrees, lams, basis, penalize_intercept, domain, missing: as in `sweep`.
        optimizers: a list of "plain", "momentum", "nesterov", "adam" and "lbfgs" (by default
            all). Or a dict of optax objects, or of functions such as `optax.adam` that make one
            from a learning rate.
        steps: how many updates each run takes.
        learning_rates: each named optimiser and each function runs at every one of these.
            Without them, the named optimisers tune themselves to each cell.
        validation: a pair (x, y) to score along the way.
        start: θ for the highest degree; lower ones take its first entries. By default 0.
        start_range: start uniformly within ± this, from `seed`.
        batch_size: rows in a shuffled minibatch. By default each step sees all the data.
        tolerance: the gap to the least loss that counts as arrived. By default it is
            10⁻⁸ × ½Σ(y − ȳ)², which follows the units of y.
        records: at most this many steps are kept, spread evenly in log step.
        seed: for `start_range` and the minibatches.

    Returns:
        A `Race`, with `.scores`, `.predict`, `.plot` and `.animate`.

    >>> race = compare_optimizers([0, 1, 2], [1, 3, 5], 1, 0, ["plain"], learning_rates=[0.3, 1])
    >>> race.scores.diverged.values.ravel().tolist()
    [False, True]
    """
    sample = _inputs.sample(x, y, missing=missing)
    family = _inputs.family(sample, basis, penalize_intercept, domain)
    family.plain_penalty("compare_optimizers")
    degrees = _inputs.degrees(degrees, family, 9)
    family.one_nest(degrees, "a race")
    lams, steps = _inputs.axis("lams", lams, _inputs.number), _inputs.whole("steps", steps, 1)
    field = entrants(optimizers, learning_rates)
    given = 1.0 if learning_rates is None else learning_rates
    rates = _inputs.axis("learning_rates", given, _inputs.number, positive=True)
    seed = _inputs.seed(seed)
    if batch_size is not None:
        batch_size = min(_inputs.whole("batch_size", batch_size, 1), len(sample.y))
    held = None if validation is None else _inputs.validation(validation, sample, missing)
    terms = family.size(int(degrees.max()))
    marks = _marks(steps, _inputs.whole("records", records, 2, 100_000))
    _inputs.cells(field, rates, degrees, lams, terms=terms)
    if len(field) * len(rates) * len(degrees) * len(lams) * len(marks) * terms > _MOST_RECORDED:
        raise ValueError(f"the limit is {_MOST_RECORDED:,} recorded coefficients: lower records=")
    theta = _start(start, start_range, seed, terms)

    if (scale := max(np.abs(sample.y).max(), np.abs(theta).max())) > 1e140:
        raise ValueError(f"y or start reaches {scale:.3g}, where the loss overflows; rescale it")
    if 0 < scale < 1e-140:
        raise ValueError(f"y reaches only {scale:.3g}, where the loss underflows; rescale it")
    if tolerance is None:
        tolerance = _default_tolerance(sample.y)
    tolerance = _inputs.number("tolerance", tolerance, positive=True)

    problem = prepare(sample, family, int(degrees.max()), lams.min())
    R = in_own_basis(problem, problem.triangle)
    cells, curvatures = cells_of(problem, R, family.sizes(degrees), lams, theta)
    rows = None
    if batch_size is not None:
        rows = np.column_stack([problem.space.terms(sample.x).T @ problem.space.from_own, sample.y])

    course = Course(R, rows, marks, tolerance, seed)
    tried = [None] if learning_rates is None else rates.tolist()
    paths, firsts = where_jax_runs(
        functools.partial(run_race, course, field, tried, cells, batch_size)
    )

    shape = (len(field), len(rates), len(degrees), len(lams))
    coords = {
        "optimizer": list(field),
        "learning_rate": rates,
        "degree": degrees,
        "lam": lams,
        "step": marks,
    }
    held_R = None
    if held is not None:
        held_R = in_own_basis(problem, problem.on(held).triangle) / np.sqrt(len(held.y))
    paths = paths.reshape(*shape, len(marks), terms)
    scores = score_paths(problem, R, held_R, cells, curvatures, paths, firsts, coords)
    scores.attrs = problem.space.settings() | {"n": problem.n, "tolerance": tolerance}
    if np.ndim(given) == 0:
        scores = scores.isel(learning_rate=0, drop=True)
    return Race(scores, problem, cells)


def _default_tolerance(y: Float[np.ndarray, " n"]) -> float:
    """A share of what there is to explain. About the mean, so that an offset cannot hide a miss."""
    y = y.astype(float)
    # A constant y has nothing to explain, and is fitted down to its rounding.
    variance = max(y.var(), np.finfo(float).eps * np.mean(y**2))
    return _RELATIVE_TOLERANCE * 0.5 * len(y) * (variance or 1.0)


def _marks(steps: int, records: int) -> np.ndarray:
    if steps < records:
        return np.arange(steps + 1)
    return np.unique([0, *np.geomspace(steps, 1, records - 1).round().astype(int)])


def _start(
    start: ArrayLike | None, start_range: float | None, seed: int, terms: int
) -> Float[np.ndarray, " terms"]:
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
