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
from jaxpoly._study.measure import points_of
from jaxpoly._study.replay import Replay
from jaxpoly._study.table import OUTER, Table

if TYPE_CHECKING:
    import xarray as xr

_KINDS = ("maps", "curves", "fits", "tradeoff", "sources")
_CURVE_POINTS = 201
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
        world = []
        for name in OUTER:
            value = chosen.pop(name, None)
            axis = self._table.outer.get(
                name, [self._table.settings.get(name.removesuffix("_level"))]
            )
            if value is not None and value not in axis:
                raise ValueError(
                    f"{name} must be one of the study's, {np.array(axis).tolist()}; got {value}"
                )
            if name in self._table.outer:
                world.append(len(axis) - 1 if value is None else list(axis).index(value))
        return tuple(world)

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
        axes, replay = (
            list(self._table.grid),
            self._replays[self._table.worlds().index(self._world(named))],
        )
        if len(cell) == len(axes) + 1 and x is None:
            *cell, x = cell  # type: ignore[assignment]
        if "step" in axes and "lam" not in axes and "lam" in named:
            named["step"] = named.pop("lam")
        chosen = {name: values[0] for name, values in self._table.grid.items() if len(values) == 1}
        chosen |= dict(zip(axes, cell, strict=False)) | named
        if len(cell) > len(axes) or chosen.keys() != set(axes):
            raise TypeError(f"profile needs one value for each of {', '.join(axes)}")

        domain = replay.domain
        if x is None and domain.shape[1] > 1:
            raise ValueError(f"a profile of {domain.shape[1]} inputs needs the points x=")
        at = (
            np.linspace(domain[0], domain[1], _CURVE_POINTS).T
            if x is None
            else points_of("x", x, domain.shape[1])
        )
        most = replay.datasets if datasets is None else _inputs.whole("datasets", datasets, 1)
        call = functools.partial(replay.profile, chosen, at, _inputs.whole("fits", fits), most)
        return where_jax_runs(call) if replay.estimator.needs_jax else call()

    def _sample_fits(self, world: tuple[int, ...]) -> xr.Dataset:
        """The profiles of the cells with the most bias, the least error and the most variance."""
        import xarray as xr

        if self._stored is not None and world == self._world({}):
            return self._stored
        table, profiles = self._table.at(world), []
        places = {name: table.settings[name] for name in self._table.outer}
        bias = table.values.get("bias2", table.values.get("bias2_plus_noise"))
        for score in (bias, table.values["best"], table.values["variance"]):
            cell = np.unravel_index(np.nan_to_num(score, nan=-1).argmax(), np.shape(score))  # type: ignore[arg-type]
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
        kind = kind or ("maps" if len(table.grid) == 2 and along is None else "curves")
        held = dict(zip(table.outer, world, strict=True))
        if _inputs.one_of("kind", kind, _KINDS) == "fits":
            drawn = study.plot_fits(self._sample_fits(world), list(table.grid), axes)
        elif kind == "maps":
            drawn = study.plot_maps(self.scores.isel(held).sel(fixed), axes)
        else:
            best = table.at(world).best() or (0,) * len(table.grid)
            cell = dict(zip(table.grid, best, strict=True))
            cell |= {
                name: self.scores.indexes[name].get_loc(value) for name, value in fixed.items()
            }
            if kind == "curves" and along is None and not fixed and len(cell) == 2:
                drawn = study.plot_curves(self.scores.isel(held), cell, axes)
            else:
                free = [name for name in table.grid if name not in fixed] or list(table.outer)
                along = along or max(free, key=self.scores.sizes.__getitem__, default=None)
                _inputs.one_of("along", along, [*table.outer, *table.grid])
                held.pop(str(along), None)
                cut = self.scores.isel({k: i for k, i in (held | cell).items() if k != along})
                drawn = study.plot_along(cut, kind, [k for k in cell if k != along], axes)
        if held:
            where = ", ".join(
                f"{name.replace('_', ' ')} = {table.outer[name][i]:,g}" for name, i in held.items()
            )
            for ax in drawn:
                ax.title.set_text(f"{ax.get_title()}\n{where}".strip())
        return drawn

    def save(self, path: str | os.PathLike) -> None:
        """Write the scores, settings, seed and sample fits as netCDF, which `jaxpoly.load` reads.

        Args:
            path: the file. An earlier one is replaced only once the new one is complete.
        """
        drawable = self._replays and self._replays[0].domain.shape[1] == 1
        storage.write(
            self._table, self._sample_fits(self._world({})) if drawable else self._stored, path
        )

    @_text.printed
    def __repr__(self) -> str:
        return summary.describe(self._table)
