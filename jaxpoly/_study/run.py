"""Run an estimator on its source, for a number of data sets or until a precision is reached."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly import _progress
from jaxpoly._engine import devices
from jaxpoly._engine.process import where_jax_runs
from jaxpoly._engine.shapes import power_of_two, round_up
from jaxpoly._study.error_bars import groups_of, luck_of_test_points
from jaxpoly._study.estimators.base import Estimator
from jaxpoly._study.scores import Level, Outcome, Part, outcome_of, shortfall
from jaxpoly._study.simulate import simulate
from jaxpoly._study.tally import Tally, first_failures

_FIRST_ROUND = 1024  # data sets, before a study that runs to a precision first looks at it
_MOST_GROWTH = 8  # from one look to the next, since early error bars are rough
_MARGIN = 1.1  # on the number that they call for


class Options(NamedTuple):
    datasets: int  # or the most, if there is a precision
    precision: float | None
    chunk: int | None
    threads: int | None
    forced_bar: bool


def execute(estimator: Estimator, levels: list[Level], options: Options) -> list[Outcome]:
    """One run serves all the `levels`, which can be several only if noise is averaged out."""
    run = functools.partial(_run_parts, estimator, levels, options)
    parts = where_jax_runs(run) if estimator.needs_jax else run()
    return [outcome_of(estimator, parts, level) for level in levels]


def _run_parts(estimator: Estimator, levels: list[Level], options: Options) -> list[Part]:
    pieces = estimator.parts()
    total = None if options.precision else options.datasets * len(pieces)
    with (
        _progress.stage(total, "data sets", forced=options.forced_bar) as advance,
        np.errstate(over="ignore", invalid="ignore"),
    ):
        return [_run_part(piece, levels, options, advance) for piece in pieces]


def _run_part(
    estimator: Estimator, levels: list[Level], options: Options, advance: Callable[[int], None]
) -> Part:
    source, most, precision = estimator.source, options.datasets, options.precision
    wanted = source.group_sizes(min(most, _FIRST_ROUND) if precision else most)
    sizes, luck = [0] * len(wanted), None
    tallies: dict[int, Tally] = {}
    while wanted != sizes:
        plan = estimator.plan(sum(wanted) - sum(sizes), most, options.chunk)
        simulate(estimator, source.runs(sizes, wanted), plan, options.threads, advance, tallies)
        sizes, groups = wanted, groups_of(estimator, [tallies[i] for i in range(len(wanted))])
        luck = luck or luck_of_test_points(estimator, sum(sizes), groups.bias2.shape)
        device = devices.in_use()[0].device_kind if plan.route.compiled else "NumPy"
        part = Part(estimator, groups, luck, sum(sizes), first_failures(tallies.values()), device)
        if precision:
            wanted = _grown(sizes, max(shortfall(part, level, precision) for level in levels), most)
    return part


def _grown(sizes: list[int], growth: float, most: int) -> list[int]:
    """The groups' next sizes."""
    if growth <= 1 or sum(sizes) >= most:
        return sizes
    grain = max(2, power_of_two(max(sizes)) // 4)  # which keeps Sobol points balanced
    size = round_up(int(max(sizes) * min(_MARGIN * growth, _MOST_GROWTH)) + 1, grain)
    size = min(size, most // len(sizes) // 2 * 2)
    return [max(size, before) for before in sizes]
