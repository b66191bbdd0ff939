"""Run a study at one sample size, and mark the cells whose scores cannot be trusted."""

import itertools
import sys
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly._engine.route import AT_ONCE
from jaxpoly._engine.shapes import tiles
from jaxpoly._study import error_bars, simulate
from jaxpoly._study.chunk import descent_moments, reduce_chunk, ridge_moments
from jaxpoly._study.exact import Noiseless, exact_profile, exact_scores
from jaxpoly._study.measure import Setup
from jaxpoly.core.moments import Moments


class Options(NamedTuple):
    chunk: int | None
    threads: int | None
    progress: bool | None


class Run(NamedTuple):
    setup: Setup
    axis: str  # "lam", or "step" for gradient descent
    values: np.ndarray  # along it
    truth: Noiseless | None  # set in an exact study


class Outcome(NamedTuple):
    run: Run
    scores: dict[str, np.ndarray]  # over (degree, axis), in units of `setup.unit`²
    flags: dict[str, np.ndarray]
    best: tuple[int, int] | None


def execute(run: Run, options: Options) -> Outcome:
    setup, source = run.setup, run.setup.source
    if run.truth is None:
        scores, deficient = _sampled(run, options)
    else:
        scores, deficient = exact_scores(setup, run.truth, run.values)
    error = scores["bias2"] + scores["variance"]
    scores |= {"noise": np.full(error.shape, setup.noise), "error": error + setup.noise}

    unpenalised = (run.values == 0) & (run.axis == "lam")
    flags = {"rank_deficient": deficient[:, None] & unpenalised}
    # With random inputs and no penalty, a rare data set with a wide gap in x dominates: the true
    # variance is infinite from degree (n − 1)/2, and its estimate erratic from half of that.
    # The gap magnifies noise. With none, or among finitely many resamples, the variance is finite.
    reach = (setup.sizes[:, None] - 1) / max(source.n - 1, 1) * (source.fixed_x is None)
    wild = unpenalised & ~flags["rank_deficient"] & (setup.noise > 0)
    barred = flags["rank_deficient"] | wild & (reach >= 1 / 2) | ~np.isfinite(error)
    cell = np.unravel_index(np.where(barred, np.inf, error).argmin(), error.shape)
    best = None if barred.all() else (int(cell[0]), int(cell[1]))

    flags["unsettled"] = flags["near_best"] = np.zeros(error.shape, bool)
    if run.truth is None:
        # Gaussian fits give the variance a relative error of at most √(2 / data sets).
        allowed = np.clip(2.5 * np.sqrt(2 / source.count), 0.1, 0.3)
        settled = scores["variance_se"] <= allowed * scores["variance"] + 1e-24
        flags["unsettled"] = ~settled | wild & (reach >= 1 / 4)
        by_group = scores.pop("group_errors")
        if best:
            flags["near_best"] = (
                error_bars.near_best(by_group, best) & ~barred & ~flags["unsettled"]
            )
    if best:
        flags["near_best"] = flags["near_best"].copy()
        flags["near_best"][best] = True
    return Outcome(run, scores, flags, best)


def _sampled(run: Run, options: Options) -> tuple[dict[str, np.ndarray], np.ndarray]:
    from tqdm import tqdm

    setup = run.setup
    solver = ridge_moments if run.axis == "lam" else descent_moments
    # A tile of λ must fit in a core's cache, and its groups' mean fits in about 256 MiB.
    width = min(128, 2**25 // (simulate.GROUPS * setup.space.size**2))
    parts = tiles(len(run.values), width)
    route = simulate.route_for(setup, run.axis, len(run.values))
    shown = options.progress
    if shown is None:
        shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    total, delay = setup.source.count * len(parts), 0 if options.progress else 3
    scores = []
    with (
        tqdm(total=total, unit=" data sets", delay=delay, leave=False, disable=not shown) as bar,
        np.errstate(over="ignore", invalid="ignore"),
    ):
        for part in parts:
            groups, deficient = simulate.simulate(
                setup, route, solver, run.values[part], options.chunk, options.threads, bar.update
            )
            scores.append(error_bars.summarise(setup, groups))
    return {
        name: np.concatenate([s[name] for s in scores], axis=-1) for name in scores[0]
    }, deficient


def profile(
    run: Run, size: int, value: float, x: Float[np.ndarray, " points"], fits: int, datasets: int
) -> tuple[np.ndarray, np.ndarray, Float[np.ndarray, "fits points"]]:
    """One cell's mean and variance at x, and its first fits, by replaying the data sets."""
    setup, source = run.setup, run.setup.source
    terms, capacity = setup.space.terms(x[None]), 256
    curves: list[np.ndarray] = []
    total: Moments | None = None
    for batch in simulate.batches(setup, simulate.groups_of(source), capacity):
        chunk = reduce_chunk(setup, AT_ONCE, [batch], capacity)
        solve = chunk.ridge_fits if run.axis == "lam" else chunk.descent_fits
        values = solve(size, np.array([value]), np.eye(len(terms)))[..., 0].T @ terms
        curves += itertools.islice(values, fits - len(curves))
        moments = Moments(
            len(values), values.mean(0)[None, None], len(values) * values.var(0)[None]
        )
        total = moments if total is None else total.merge(moments)
        if total.count >= (max(fits, datasets) if run.truth is None else fits):
            break
    assert total is not None
    mean, variance = total.mean[0, 0], total.scatter[0] / total.count
    if run.truth is not None:
        mean, variance = exact_profile(setup, run.truth, size, value, terms)
    unit = setup.unit
    return unit * mean, unit * variance * unit, unit * np.reshape(curves, (len(curves), len(x)))
