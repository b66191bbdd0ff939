"""Running every entrant at every learning rate on every cell, in few compiled programs."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxpoly import _progress
from jaxpoly._engine import devices
from jaxpoly._engine.route import COMPILED, HASTY, UNSPLIT
from jaxpoly._engine.shapes import bucket, pad, tiles
from jaxpoly._race.cells import Cells
from jaxpoly._race.optimizers import Entrant, Given, Tuning
from jaxpoly._race.sharing import can_pad, traces_rate
from jaxpoly.core.descent import STRIDE, Carry, Standing, Walker, line_up, race

_ROUTE = COMPILED.using(HASTY, UNSPLIT)
_CELLS_AT_ONCE = 128
_LAP = 512 * STRIDE  # steps in one call; between laps, the bar moves and Ctrl-C is heard
_NEVER = np.iinfo(np.int64).max  # a mark that no run reaches
_BY_CELL: Any = Standing(Carry(position=0, order=None), path=0, mark=None, arrival=0)  # type: ignore[arg-type]


class Course(NamedTuple):
    """What all the runs of a race have in common."""

    triangle: Float[np.ndarray, "terms+1 terms+1"]  # of [X y], with the same loss and gradient
    rows: Float[np.ndarray, "n terms+1"] | None  # [X y] itself, for minibatches
    marks: Int[np.ndarray, " marks"]  # the steps to record
    tolerance: float
    seed: int


class Heat(NamedTuple):
    """The cells that one call of a compiled program runs."""

    name: str
    entrant: Entrant
    rate: float | None  # None leaves each cell its own
    size: int  # the length of θ
    cells: Int[np.ndarray, " cells"]
    slot: tuple[int, int]  # in the results, by entrant and rate


def run_race(
    course: Course,
    field: dict[str, Entrant],
    rates: list[float] | list[None],
    cells: Cells,
    batch_size: int | None,
) -> tuple[
    Float[np.ndarray, "entrants rates cells marks terms"], Float[np.ndarray, "entrants rates cells"]
]:
    """θ at each recorded step, and the step of arrival (or inf)."""
    marks, steps = len(course.marks), int(course.marks[-1])
    course = course._replace(marks=pad(np.append(course.marks, _NEVER), bucket(marks + 1)))
    heats = list(_heats(field, rates, cells, _cells_at_once(course, batch_size)))
    heats.reverse()  # L-BFGS is named last, but is the slowest both to compile and to run

    def launch(kernel: Callable, heat: Heat, *arguments: Any) -> Standing:
        part = cells.take(pad(heat.cells, bucket(len(heat.cells))), heat.size)
        if heat.rate is not None:
            part = part._replace(rate=np.full_like(part.rate, heat.rate))
        static = {"entrant": heat.entrant, "batch_size": batch_size}
        with _blaming(heat.name):
            return _ROUTE.launch(kernel, course, steps, part, *arguments, **static)

    def run_lap(start: int, stop: int, task: tuple[Heat, Standing | None]) -> Standing:
        heat, standing = task
        if standing is None and stop <= steps:  # or the later laps would compile the race again
            standing = launch(_line_up_cells, heat)
        return jax.block_until_ready(launch(_race_cells, heat, standing, start, stop))

    arrivals = np.empty((len(field), len(rates), len(cells.rate)))
    paths = np.zeros((*arrivals.shape, marks, cells.mask.shape[1]))

    def record(heat: Heat, standing: Standing) -> None:
        count, mask = len(heat.cells), cells.mask[heat.cells, None, : heat.size]
        path = np.asarray(standing.path)[:count, :marks]
        paths[heat.slot][heat.cells, :, : heat.size] = np.where(mask, path, 0)
        arrivals[heat.slot][heat.cells] = np.asarray(standing.arrival)[:count]

    running: dict[int, Standing] = {}
    with _progress.stage(len(heats) * (steps + 1), "steps") as advance:
        for start in range(0, steps + 1, _LAP):
            stop = min(start + _LAP, steps + 1)
            tasks = ((heat, running.pop(i, None)) for i, heat in enumerate(heats))
            for i, standing in enumerate(COMPILED.map(partial(run_lap, start, stop), tasks)):
                if stop <= steps:
                    running[i] = standing
                else:
                    record(heats[i], standing)
                advance(stop - start)
    return paths, arrivals


def _cells_at_once(course: Course, batch_size: int | None) -> int:
    """Steps come one after another, so only the cells can fill a GPU."""
    if not COMPILED.on_gpu:
        return _CELLS_AT_ONCE
    columns = len(course.triangle)
    return devices.largest_array() // ((columns + (batch_size or 0) + len(course.marks)) * columns)


def _heats(
    field: dict[str, Entrant], rates: list[float] | list[None], cells: Cells, most: int
) -> Iterator[Heat]:
    own_sizes, terms = cells.mask.sum(axis=1), cells.mask.shape[1]
    for row, (name, entered) in enumerate(field.items()):
        for column, rate in enumerate(rates):
            with _blaming(name):
                entrant = _at_rate(entered, rate, terms)
                padded = [size for size in set(own_sizes.tolist()) if can_pad(entrant, size, terms)]
            sizes = np.where(np.isin(own_sizes, padded), terms, own_sizes)
            for size in np.unique(sizes).tolist():
                chosen = np.flatnonzero(sizes == size)
                for tile in tiles(len(chosen), most):
                    yield Heat(name, entrant, rate, size, chosen[tile], (row, column))


def _at_rate(entrant: Entrant, rate: float | None, terms: int) -> Entrant:
    """One program serves all rates, unless the user's function needs a plain number."""
    if isinstance(entrant, Given) and entrant.takes_rate and not traces_rate(entrant, terms):
        return dataclasses.replace(entrant, fixed_rate=rate)
    return entrant


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"optimizers[{name!r}] cannot run: {error}") from error


def _walkers(
    course: Course, steps: Array, cell: Cells, entrant: Entrant, batch_size: int | None
) -> tuple[Walker, Walker]:
    """The one that runs, and the one that judges it by the whole data's loss."""
    size, optimizer = len(cell.mask), entrant.make(Tuning(cell.rate, cell.scale, steps))
    R, key = jnp.asarray(course.triangle), jax.random.key(course.seed)
    # A user's optimiser may turn the padding into NaN, which a zero column would let through.
    mask = None if entrant.ignores_zeros else cell.mask
    judge = Walker(R[:, :size] * cell.mask, R[:, -1], cell.penalty, optimizer, None, key, mask)
    if batch_size is None:
        return judge, judge
    rows = jnp.asarray(course.rows)  # which all the cells share, so the mask goes on θ
    walker = judge._replace(X=rows[:, :size], y=rows[:, -1], batch_size=batch_size, mask=cell.mask)
    return walker, judge


def _line_up_cells(course: Course, steps: Array, cells: Cells, **static: Any) -> Standing:
    def one(cell: Cells) -> Standing:
        walker, _ = _walkers(course, steps, cell, **static)
        return line_up(walker, cell.start, len(course.marks))

    return jax.vmap(one, out_axes=_BY_CELL)(cells)


def _race_cells(
    course: Course,
    steps: Array,
    cells: Cells,
    standings: Standing | None,
    start: Array,
    stop: Array,
    **static: Any,
) -> Standing:
    def one(cell: Cells, standing: Standing | None) -> Standing:
        (walker, judge), marks = _walkers(course, steps, cell, **static), jnp.asarray(course.marks)
        standing = standing or line_up(walker, cell.start, len(marks))
        return race(walker, judge, standing, start, stop, cell.optimum, marks, course.tolerance)

    return jax.vmap(one, (0, None if standings is None else _BY_CELL), _BY_CELL)(cells, standings)
