"""Many series at once, as the rows of a matrix, and the way back to the shape they came in."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly._inputs import dates, labels
from jaxpoly._inputs.arrays import as_array
from jaxpoly._inputs.types import Time, Values


class Layout(NamedTuple):
    """How the series were arranged."""

    shape: tuple[int, ...]
    axes: tuple[labels.Axis, ...]  # their labels, if they had any
    coords: dict | None  # of a DataArray, but for those that run along x
    along: Hashable  # its name for the axis of x

    def restore(self, values: np.ndarray, last: Hashable = None, index: Values = None) -> Values:
        """A result with a row for each series. `last` names its second axis, if it has one."""
        values = values.reshape(self.shape + values.shape[1:])
        if self.coords is None:
            return values
        import xarray as xr

        dims = [axis.dim for axis in self.axes]
        if last is None:
            return xr.DataArray(values, self.coords, dims)
        while last in dims or last in self.coords:
            last = f"{last}_"
        coords = self.coords if index is None else {**self.coords, last: index}
        return xr.DataArray(values, coords, [*dims, last])


class ManySeries(NamedTuple):
    x: Float[np.ndarray, "*series n"]
    y: Float[np.ndarray, "series n"]
    origin: Time | None
    layout: Layout


def series(x: Values, given: Values) -> ManySeries:
    """Their values are not checked here, since one must not stop the rest."""
    x, (y, axes) = labels.along_last_axis(x, given)
    x, y = as_array("x", x), as_array("y", y)
    along, coords = axes[-1].dim if axes else None, None
    if along is not None:
        coords = {name: c.variable for name, c in given.coords.items() if along not in c.dims}
    if (y.ndim < 2 and coords is None) or not y.size:
        raise ValueError(f"y must have shape (series, n) and not be empty, got {y.shape}")
    if x.shape not in (y.shape, y.shape[-1:]):
        raise ValueError(f"x must have shape {y.shape[-1:]} or {y.shape} to match y, got {x.shape}")
    if dates.is_time(y):
        raise TypeError(f"y must hold numbers, got {dates.noun(y)}")
    if (origin := dates.origin_of(x)) is not None:
        x = dates.to_days("x", x, origin)
    layout, n = Layout(y.shape[:-1], axes[:-1], coords, along), y.shape[-1]
    return ManySeries(x if x.ndim == 1 else x.reshape(-1, n), y.reshape(-1, n), origin, layout)
