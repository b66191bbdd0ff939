"""Stream data sets through an estimator, a chunk at a time, keeping a tally for each group."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxpoly._engine import process
from jaxpoly._study.estimators.base import Estimator, Plan
from jaxpoly._study.sources import DataSets, Run, Source
from jaxpoly._study.tally import Tally
from jaxpoly.core.arrays import ceil_div

_LEAST_SHARE = 64  # data sets that are worth a worker's call


class Batch(NamedTuple):
    """Consecutive data sets of one group."""

    group: int
    sets: DataSets


def batches(source: Source, runs: list[Run], most: int) -> Iterator[Batch]:
    for run in runs:
        sets = source.read(run)
        for start in range(0, run.count, most):
            yield Batch(run.group, sets.take(slice(start, start + most)))


def _bundles(batches: Iterator[Batch], most: int, slots: int) -> Iterator[list[Batch]]:
    """Small batches share a chunk, since a call costs as much as ten or more data sets."""
    held: list[Batch] = []
    for batch in batches:
        if len(held) == slots or sum(len(each.sets.y) for each in [*held, batch]) > most:
            yield held
            held = []
        held.append(batch)
    if held:
        yield held


def _add(tallies: dict[int, Tally], group: int, tally: Tally) -> None:
    tallies[group] = tallies[group].merge(tally) if group in tallies else tally


def simulate(
    estimator: Estimator,
    runs: list[Run],
    plan: Plan,
    threads: int | None,
    advance: Callable[[int], Any],
    tallies: dict[int, Tally],
) -> None:
    """Add these runs to the `tallies`. Hosts share them, and each ends with the whole."""
    host, hosts = process.hosts()
    mine, route = runs[host::hosts], plan.route
    # Even a small study gives every worker a share.
    share = sum(run.count for run in mine) // route.workers
    slots = plan.slots
    if _LEAST_SHARE <= share <= plan.capacity:
        slots = min(slots, ceil_div(len(mine), route.workers))

    def prepare(bundle: list[Batch]) -> tuple[list[int], np.ndarray, Any]:
        groups, parts = zip(*bundle, strict=True)
        edges = np.cumsum([0, *(len(part.y) for part in parts)])
        return list(groups), edges, estimator.prepare(DataSets.join(list(parts)), plan)

    def work(task: tuple[list[int], np.ndarray, Any]) -> tuple[list[int], int, list[Tally]]:
        groups, edges, prepared = task
        with np.errstate(over="ignore", invalid="ignore"):
            return groups, int(edges[-1]), estimator.tallies(prepared, edges, plan)

    bundles = _bundles(batches(estimator.source, mine, plan.capacity), plan.capacity, slots)
    new = tallies if hosts == 1 else {}
    for groups, count, solved in route.map(work, map(prepare, bundles), threads):
        for group, tally in zip(groups, solved, strict=True):
            _add(new, group, tally)
        advance(count * hosts)
    if hosts > 1:
        for theirs in _exchange(new):
            for group, tally in theirs.items():
                _add(tallies, group, tally)


def _exchange(tallies: dict[int, Tally]) -> list[dict[int, Tally]]:
    """Every host's tallies."""
    from jax.experimental.multihost_utils import process_allgather

    message = np.frombuffer(pickle.dumps(tallies), np.uint8)
    longest = int(np.max(process_allgather(np.int32(len(message)))))
    gathered = process_allgather(np.pad(message, (0, longest - len(message))))
    return [pickle.loads(row.tobytes()) for row in np.asarray(gathered)]
