"""Stream data sets through the core, a chunk at a time, keeping only moments."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxpoly._engine import devices, process
from jaxpoly._engine.reduce import reduction_work
from jaxpoly._engine.route import COMPILING, Route, choose_route
from jaxpoly._engine.shapes import CACHE, power_of_two, tiles
from jaxpoly._study.chunk import Batch, Chunk, most_batches, reduce_chunk
from jaxpoly._study.measure import Setup
from jaxpoly._study.sources import Source
from jaxpoly.core.arrays import ceil_div, float64
from jaxpoly.core.moments import Means, Moments, Scatters

# Data sets are dealt into this many groups, and the spread between groups gives the error bars.
GROUPS = 40

# Amounts of work, in operations on one number.
_COMPILING = 8 * COMPILING  # a study's kernels
_CALL = 2**24  # enough to outweigh the Python around a call
_PER_SET = 2**13  # whatever its size
_LAPACK = 60  # a small factorisation, for each entry of its matrix


def route_for(setup: Setup, axis: str, columns: int) -> Route:
    source, terms = setup.source, setup.space.size
    solving = columns * terms**2 * (terms + 10)
    if axis == "step" or terms > source.n:  # each degree takes a factorisation of its own
        solving = len(setup.sizes) * (columns + _LAPACK) * terms * min(terms, source.n)
    work = source.count * (reduction_work(source.n, terms) + solving)
    return choose_route(("study", axis, terms, columns, source.n), work, _COMPILING)


def capacity_for(source: Source, route: Route, terms: int, columns: int) -> int:
    """Data sets in a chunk: a few milliseconds' work on a CPU, a share of memory on a GPU."""
    if route.on_gpu:
        memory = (devices.in_use()[0].memory_stats() or {}).get("bytes_limit", 2**32)
        most = min(memory // (512 * terms * (terms * columns + source.n)), source.count)
    else:
        most = _CALL // (terms**2 * (terms * columns + 2 * source.n) + _PER_SET)
        most = max(most, min(64, CACHE // 4 // terms**2))
    return min(power_of_two(most, least=16), power_of_two(2 * CACHE // source.n + 1), 1024)


def batches(setup: Setup, groups: list[slice], most: int) -> Iterator[Batch]:
    for group in groups:
        for run in setup.source.runs(group):
            x, y = setup.source.read(run)
            for piece in tiles(len(y), most):
                yield Batch.of(setup.space, group.start, x[piece], y[piece])


def _bundles(batches: Iterator[Batch], most: int, slots: int) -> Iterator[list[Batch]]:
    """Small batches share a chunk, since a call costs as much as ten or more data sets."""
    held: list[Batch] = []
    for batch in batches:
        if len(held) == slots or sum(len(each.y) for each in [*held, batch]) > most:
            yield held
            held = []
        held.append(batch)
    if held:
        yield held


def groups_of(source: Source) -> list[slice]:
    edges = np.linspace(0, source.count, min(GROUPS, source.count) + 1).astype(int).tolist()
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def simulate(
    setup: Setup,
    route: Route,
    solver: Callable[[Chunk, np.ndarray], tuple[Means, Scatters]],
    values: np.ndarray,
    chunk: int | None,
    threads: int | None,
    advance: Callable[[int], Any],
) -> tuple[list[Moments], Bool[np.ndarray, " degrees"]]:
    """The moments of each group, and the degrees that some data set does not determine."""
    source, terms = setup.source, setup.space.size
    capacity = capacity_for(source, route, terms, len(values))
    capacity = capacity if chunk is None else power_of_two(min(chunk, source.count))

    def work(bundle: list[Batch]) -> tuple[list[tuple[int, Moments]], int]:
        reduced = reduce_chunk(setup, route, bundle, capacity)
        each = zip(bundle, *solver(reduced, values), strict=True)
        solved = [
            (batch.group, Moments(len(batch.y), mean.copy(), scatter))  # frees the chunk's padding
            for batch, mean, scatter in each
        ]
        return solved, reduced.ranks.min()

    groups, most = groups_of(source), chunk or capacity
    host, hosts = process.hosts()
    mine = groups[host::hosts]
    slots = max(1, min(most_batches(capacity), len(mine) // route.workers))
    bundles = _bundles(batches(setup, mine, most), most, slots)
    done: dict[int, Moments] = {}
    rank = terms
    for solved, least in route.map(work, bundles, threads):
        rank = min(rank, least)
        for group, moments in solved:
            done[group] = done[group].merge(moments) if group in done else moments
            advance(moments.count * hosts)
    if hosts > 1:
        shape = (len(setup.sizes), terms, len(values))
        done, rank = _exchange(done, rank, groups, shape)
    return [done[group.start] for group in groups], setup.sizes > rank


def _exchange(
    done: dict[int, Moments], rank: int, groups: list[slice], shape: tuple[int, int, int]
) -> tuple[dict[int, Moments], int]:
    """Give every process the moments of every group."""
    from jax.experimental.multihost_utils import process_allgather

    blank, hosts = Moments(0, np.zeros(shape), np.zeros(shape[::2])), process.hosts()[1]
    mine = [*done.values(), blank][: ceil_div(len(groups), hosts)]
    with float64():
        theirs, ranks = process_allgather((mine, rank))
    return {
        group.start: Moments(*(part[i % hosts] for part in theirs[i // hosts]))
        for i, group in enumerate(groups)
    }, ranks.min()
