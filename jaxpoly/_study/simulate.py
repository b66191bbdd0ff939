"""Stream data sets through the core, a chunk at a time, keeping only moments."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool

from jaxpoly._engine.runtime import on_cpu, parallel, power_of_two, tiles, workers
from jaxpoly._study.chunk import Chunk, Means, Scatters, most_batches, reduce_chunk
from jaxpoly._study.setup import Setup
from jaxpoly._study.world import Sets, Source
from jaxpoly.core.moments import Moments

# Data sets are dealt into this many groups, and the spread between groups gives the error bars.
GROUPS = 40


class Batch(NamedTuple):
    """Consecutive data sets of one group."""

    group: int  # the number of the group's first data set
    x: Sets
    y: Sets


def capacity_for(source: Source, terms: int, lanes: int) -> int:
    """Data sets in a chunk: a few milliseconds' work on a CPU, a share of memory on a GPU."""
    if on_cpu():
        most = 2**24 // (terms**2 * (terms * lanes + 2 * source.n) + 2**13)
        most = max(most, min(64, 2**15 // terms**2))
    else:
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**32)
        most = memory // (512 * terms * (terms * lanes + source.n))
        most = min(most, source.count)
    return min(power_of_two(most, least=16), power_of_two(2**18 // source.n + 1), 1024)


def batches(source: Source, groups: list[slice], most: int) -> Iterator[Batch]:
    """Read in the calling thread, so that a user's functions need not be thread-safe."""
    for group in groups:
        for run in source.runs(group):
            x, y = source.read(run)
            for piece in tiles(len(y), most):
                yield Batch(group.start, x[piece], y[piece])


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
    solver: Callable[[Chunk, np.ndarray], tuple[Means, Scatters]],
    lanes: np.ndarray,
    chunk: int | None,
    threads: int | None,
    advance: Callable[[int], Any],
) -> tuple[list[Moments], Bool[np.ndarray, " degrees"]]:
    """The moments of each group, and the degrees that some data set does not determine."""
    source, terms = setup.source, setup.space.size()
    capacity = capacity_for(source, terms, len(lanes))
    capacity = capacity if chunk is None else power_of_two(min(chunk, source.count))

    def work(bundle: list[Batch]) -> tuple[list[tuple[int, Moments]], int]:
        reduced = reduce_chunk(setup, [(batch.x, batch.y) for batch in bundle], capacity)
        each = zip(bundle, *solver(reduced, lanes), strict=True)
        solved = [
            (batch.group, Moments(len(batch.y), mean.copy(), scatter))  # frees the chunk's padding
            for batch, mean, scatter in each
        ]
        return solved, reduced.ranks.min()

    groups, most = groups_of(source), chunk or capacity
    mine = groups[jax.process_index() :: jax.process_count()]
    slots = max(1, min(most_batches(capacity), len(mine) // workers()))
    bundles = _bundles(batches(source, mine, most), most, slots)
    done: dict[int, Moments] = {}
    rank = terms
    for solved, least in parallel(work, bundles, threads):
        rank = min(rank, least)
        for group, moments in solved:
            done[group] = done[group].merge(moments) if group in done else moments
            advance(moments.count * jax.process_count())
    if jax.process_count() > 1:
        shape = (len(setup.sizes), terms, len(lanes))
        done, rank = _exchange(done, rank, groups, shape)
    return [done[group.start] for group in groups], setup.sizes > rank


def _exchange(
    done: dict[int, Moments], rank: int, groups: list[slice], shape: tuple[int, int, int]
) -> tuple[dict[int, Moments], int]:
    """Give every process the moments of every group."""
    from jax.experimental.multihost_utils import process_allgather

    blank, hosts = Moments(0, np.zeros(shape), np.zeros(shape[::2])), jax.process_count()
    mine = [*done.values(), blank][: -(-len(groups) // hosts)]
    with jax.enable_x64(True):
        theirs, ranks = process_allgather((mine, rank))
    return {
        group.start: Moments(*(part[i % hosts] for part in theirs[i // hosts]))
        for i, group in enumerate(groups)
    }, ranks.min()
