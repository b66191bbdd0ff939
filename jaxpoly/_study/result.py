"""A finished study: its labelled scores, and one cell in detail."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxpoly import _inputs, _text
from jaxpoly._engine.process import where_jax_runs
from jaxpoly._pickling import HoldsFunctions
from jaxpoly._study import storage, summary
from jaxpoly._study.replay import Replay
from jaxpoly._study.table import OUTER, Table, plain

if TYPE_CHECKING:
    import xarray as xr

_KINDS = ("maps", "curves", "fits", "tradeoff", "sources")
_FOR_A_FIGURE = 500  # data sets behind a mean fit


@dataclass(frozen=True, eq=False, repr=False)
class Study(HoldsFunctions):
    """What `bias_variance` and `bootstrap` return. Print it for a summary."""

    _table: Table
    _replays: tuple[Replay, ...] = ()  # one for each place on the outer axes; none if loaded
    _stored: xr.Dataset | None = None  # a loaded study's sample fits
    device: str | None = None  # that did the work: "NumPy", or the kind of a JAX device

    @cached_property
    def scores(self) -> xr.Dataset:
        """Scores, standard errors and flags over the grid, with the settings as attributes."""
        return self._table.labelled()

    def best(self) -> xr.Dataset:
        """The cell with the least error, for each sample size and level of noise.

        Returns:
            Its scores. Coordinates such as `.degree` and `.lam` say which cell it is.
        """
        import xarray as xr

        table = self._table
        cells = [table.at(world).best() for world in table.worlds()]
        if None in cells:
            raise ValueError(
                "no cell can be chosen: each is rank deficient or has infinite variance"
            )
        shape = (*map(len, table.outer.values()), len(table.grid))
        places = np.moveaxis(np.reshape(np.array(cells, int), shape), -1, 0)
        chosen = (xr.DataArray(place, dims=tuple(table.outer)) for place in places)
        return self.scores.isel(dict(zip(table.grid, chosen, strict=True)))

    def _world(self, chosen: dict[str, Any]) -> tuple[int, ...]:
        """Take the outer axes out of `chosen`. By default it is the last value of each."""
        table, world = self._table, []
        for name, setting in zip(OUTER, ("n", "noise"), strict=True):
            value = chosen.pop(name, None)
            if name in table.outer:
                last = len(table.outer[name]) - 1
                world.append(last if value is None else table.position(name, value))
            elif value is not None and value != (only := table.settings.get(setting)):
                raise ValueError(f"{name} must be one of the study's, [{only}]; got {value}")
        return tuple(world)

    def _cell(self, given: tuple, named: dict[str, Any]) -> dict[str, Any]:
        """A value for each axis of the grid. One that has a single value may be left out."""
        grid = self._table.grid
        if "step" in grid and "lam" not in grid and "lam" in named:
            named["step"] = named.pop("lam")
        in_order = dict(zip(grid, given, strict=False))
        cell = {name: values[0] for name, values in grid.items() if len(values) == 1}
        cell |= in_order | named
        if len(given) > len(grid) or cell.keys() != grid.keys() or in_order.keys() & named.keys():
            raise TypeError(f"profile needs one value for each of the axes {list(grid)}")
        return {name: plain(cell[name]) for name in grid}

    def profile(
        self,
        *cell: Any,
        x: _inputs.Values = None,
        fits: int = 20,
        datasets: int | None = None,
        **named: Any,
    ) -> xr.Dataset:
        """One cell as functions of x. The data sets are fitted again.

        Args:
            cell: a value for each axis of the grid, such as (degree, lam), in order or by name;
                then, if you like, x. `n=` and `noise_level=` pick among the study's.
            x: the points; by default they span the domain of a single input.
            fits: how many sample fits to include.
            datasets: stop after about this many, for speed.

        Returns:
            `mean`, `variance` and `fits`; and `truth` and `bias2`, if the truth is known.
        """
        if not self._replays:
            raise ValueError("a loaded study does not hold its estimator, so it cannot fit again")
        replay = self._replays[self._table.worlds().index(self._world(named))]
        if len(cell) == len(self._table.grid) + 1 and x is None:
            cell, x = cell[:-1], cell[-1]
        chosen, at = self._cell(cell, named), replay.points(x)
        most = replay.datasets if datasets is None else _inputs.whole("datasets", datasets, 1)
        call = functools.partial(replay.profile, chosen, at, _inputs.whole("fits", fits), most)
        return where_jax_runs(call) if replay.estimator.needs_jax else call()

    @property
    def _draws_fits(self) -> bool:
        return bool(self._replays) and self._replays[0].domain.shape[1] == 1

    def _sample_fits(self, world: tuple[int, ...]) -> xr.Dataset:
        """The profiles of the cells with the most bias, the least error and the most variance."""
        import xarray as xr

        if self._stored is not None and world == self._world({}):
            return self._stored
        if not self._draws_fits:
            raise ValueError(
                "fits are drawn for one input only; a loaded study holds those of its last n "
                "and noise level"
            )
        table, profiles = self._table.at(world), []
        places = {name: table.settings[name] for name in self._table.outer}
        bias = "bias2" if "bias2" in table.values else "bias2_plus_noise"
        for name in (bias, "best", "variance"):
            score = np.nan_to_num(table.values[name], nan=-1)
            cell = np.unravel_index(score.argmax(), score.shape)
            values = (axis[i] for axis, i in zip(table.grid.values(), cell, strict=True))
            profiles.append(self.profile(*values, datasets=_FOR_A_FIGURE, **places))
        titles = xr.DataArray(["Most bias", "Least error", "Most variance"], dims="panel")
        return xr.concat(profiles, titles, coords=list(table.grid), compat="equals")

    def plot(
        self, kind: str | None = None, axes: Any = None, *, along: str | None = None, **fixed: Any
    ) -> Any:
        """Draw the scores, or some of the fits.

        Args:
            kind: heat "maps" over a grid of two axes, which is the default there; "curves" of
                the scores on a log scale; the textbook's "tradeoff", on linear axes; the
                "sources" of the error, stacked; or sample "fits".
            axes: matplotlib axes to draw on, one for each panel.
            along: the axis that curves run along, such as "n". By default, the grid's longest.
            fixed: where the other axes are held. By default that is at the best cell, and at the
                last `n` and `noise_level`.

        Returns:
            An array of the axes.
        """
        from jaxpoly.plot import study

        table, world = self._table, self._world(fixed)
        held = dict(zip(table.outer, world, strict=True))
        places = {name: table.position(name, value) for name, value in fixed.items()}
        if kind is None:
            kind = self._default_kind(along, places)
        _inputs.one_of("kind", kind, _KINDS)
        if along is not None and (kind in ("maps", "fits") or along in places):
            raise ValueError('along needs an axis that is not held, and no "maps" or "fits"')

        best = table.at(world).best() or (0,) * len(table.grid)
        cell = dict(zip(table.grid, best, strict=True)) | places
        if kind == "fits":
            if places:
                raise ValueError('"fits" chooses its own cells; `profile` gives any other')
            drawn = study.plot_fits(self._sample_fits(world), list(table.grid), axes)
        elif kind == "maps":
            drawn = study.plot_maps(self.scores.isel(held | places), axes)
        elif kind == "curves" and along is None and not places and len(cell) == 2:
            drawn = study.plot_curves(self.scores.isel(held), cell, axes)
        else:
            along = along or self._longest_axis(places)
            _inputs.one_of("along", along, [*table.outer, *table.grid])
            held.pop(along, None)
            cell.pop(along, None)
            drawn = study.plot_along(self.scores.isel(held | cell), kind, list(cell), axes)
        shown = held | places if kind == "maps" else held
        study.add_to_titles(drawn, self.scores.isel(shown), list(shown))
        return drawn

    def _default_kind(self, along: str | None, places: dict[str, int]) -> str:
        table = self._table
        if not (table.grid or table.outer):
            return "fits"
        return "maps" if len(table.grid) - len(places) == 2 and along is None else "curves"

    def _longest_axis(self, places: dict[str, int]) -> str:
        """Of the grid's that are not held, if any has several values; or else of the outer ones."""
        sizes = self.scores.sizes
        free = [name for name in self._table.grid if name not in places]
        if all(sizes[name] == 1 for name in free):
            free += self._table.outer
        if not free:
            raise ValueError("curves need an axis to run along, but here is a single cell")
        return max(free, key=lambda name: sizes[name])

    def save(self, path: str | os.PathLike) -> None:
        """Write the scores, settings, seed and sample fits as netCDF, which `jaxpoly.load` reads.

        Args:
            path: the file. An earlier one is replaced only once the new one is complete.
        """
        fits = self._sample_fits(self._world({})) if self._draws_fits else self._stored
        storage.write(self._table, fits, path)

    @_text.printed
    def __repr__(self) -> str:
        return summary.describe(self._table)
