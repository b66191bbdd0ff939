"""Running every entrant at every learning rate on every cell, in few compiled programs."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxpoly._engine import devices
from jaxpoly._engine.route import COMPILED
from jaxpoly._engine.shapes import bucket, pad, tiles
from jaxpoly._race.cells import Cells
from jaxpoly._race.optimizers import Entrant, Given, Tuning
from jaxpoly._race.sharing import can_pad, traces_rate
from jaxpoly.core.descent import Walker, race

_CELLS_AT_ONCE = 128


class Course(NamedTuple):
    """What all the runs of a race have in common."""

    rows: Float[np.ndarray, "n terms+1"]  # X beside y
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
    marks = len(course.marks)
    arrivals = np.empty((len(field), len(rates), len(cells.rate)))
    paths = np.zeros((*arrivals.shape, marks, cells.mask.shape[1]))
    course = course._replace(marks=pad(course.marks, bucket(marks)))

    def run(heat: Heat) -> tuple[np.ndarray, np.ndarray]:
        part = cells.take(pad(heat.cells, bucket(len(heat.cells))), heat.size)
        if heat.rate is not None:
            part = part._replace(rate=np.full_like(part.rate, heat.rate))
        with _blaming(heat.name):
            return COMPILED.in_haste().run(
                _race_cells, course, part, entrant=heat.entrant, batch_size=batch_size
            )

    heats = list(_heats(field, rates, cells, _cells_at_once(course)))
    for heat, (path, arrival) in zip(heats, COMPILED.map(run, heats), strict=True):
        count = len(heat.cells)
        paths[heat.slot][heat.cells, :, : heat.size] = path[:count, :marks]
        arrivals[heat.slot][heat.cells] = arrival[:count]
    return paths, arrivals


def _cells_at_once(course: Course) -> int:
    """Steps come one after another, so only the cells can fill a GPU."""
    if not COMPILED.on_gpu:
        return _CELLS_AT_ONCE
    n, columns = course.rows.shape
    return devices.largest_array() // ((n + len(course.marks)) * columns)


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


def _race_cells(
    course: Course, cells: Cells, entrant: Entrant, batch_size: int | None
) -> tuple[Array, Array]:
    rows, marks, tolerance, seed = map(jnp.asarray, course)
    X, y = rows[:, : cells.mask.shape[1]], rows[:, -1]

    def one(cell: Cells) -> tuple[Array, Array]:
        optimizer = entrant.make(Tuning(cell.rate, cell.scale, marks[-1]))
        key = jax.random.key(seed)
        # A user's optimiser may turn the padding into NaN, which a zero column would let through.
        mask = None if entrant.ignores_zeros else cell.mask
        walker = Walker(X * cell.mask, y, cell.penalty, optimizer, batch_size, key, mask)
        path, arrival = race(walker, cell.start, cell.optimum, marks, tolerance)
        return jnp.where(cell.mask, path, 0), arrival

    return jax.vmap(one)(cells)
