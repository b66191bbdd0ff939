"""Labels are data. Where those of two arguments disagree, they are aligned or refused."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxpoly._inputs import dates
from jaxpoly._inputs.arrays import as_array
from jaxpoly._inputs.checks import show
from jaxpoly._inputs.types import Index, Values

_BY_POSITION = "To pair them by position, pass .to_numpy()"


class Axis(NamedTuple):
    dim: Hashable = None  # xarray's name for it
    index: Index = None


class Labelled(NamedTuple):
    values: Values
    axes: tuple[Axis, ...] = ()  # none for a plain array


def _is(value: Values, library: str, *classes: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, name, ())) for name in classes)


def labelled(value: Values) -> Labelled:
    if isinstance(value, Labelled):
        return value
    if value is None or isinstance(value, np.ndarray):
        return Labelled(value)
    if _is(value, "pandas", "Series", "DataFrame"):
        return Labelled(value, tuple(Axis(None, index) for index in value.axes))
    if _is(value, "xarray", "DataArray"):
        return Labelled(value, tuple(Axis(dim, value.indexes.get(dim)) for dim in value.dims))
    return Labelled(value)


def _transposed(value: Labelled, order: Sequence[int]) -> Labelled:
    return Labelled(np.asarray(value.values).transpose(order), tuple(value.axes[i] for i in order))


def _order(name: str, own: Axis, other: str, wanted: Axis) -> np.ndarray | None:
    """Where each of the wanted labels lies on an axis, or None if nothing need move."""
    if None not in (own.dim, wanted.dim) and own.dim != wanted.dim:
        raise ValueError(
            f"{name} lies along {own.dim!r}, but {other} along {wanted.dim!r}. {_BY_POSITION}"
        )
    if own.index is None or wanted.index is None or own.index.equals(wanted.index):
        return None
    if len(own.index) != len(wanted.index):
        raise ValueError(
            f"{other} and {name} must have the same length, "
            f"got {len(wanted.index)} and {len(own.index)}"
        )
    if not (own.index.is_unique and wanted.index.is_unique):
        raise ValueError(
            f"the labels of {other} and {name} differ and repeat, so they cannot be aligned. "
            f"{_BY_POSITION}"
        )
    order = own.index.get_indexer(wanted.index)
    if (order < 0).any():
        lacking = show(wanted.index[order < 0].tolist())
        raise ValueError(f"{name} lacks the labels {lacking} that {other} has. {_BY_POSITION}")
    return order


def aligned(name: str, given: Values, other: str, axes: Sequence[Axis]) -> Values:
    """The values of `given`, with its leading axes arranged like the `axes` of `other`."""
    value = labelled(given)
    dims, wanted = [axis.dim for axis in value.axes], [axis.dim for axis in axes]
    order = [dims.index(dim) if dim is not None and dim in dims else None for dim in wanted]
    if len(dims) > 1 and any(place not in (i, None) for i, place in enumerate(order)):
        rest = (i for i in range(len(dims)) if i not in order)
        front = [next(rest) if place is None else place for place in order[: len(dims)]]
        value = _transposed(value, [*front, *rest])
    values = value.values
    for i, (own, axis) in enumerate(zip(value.axes, axes, strict=False)):
        if (places := _order(name, own, other, axis)) is not None:
            values = np.asarray(values).take(places, axis=i)
    return values


def same_rows(arguments: Mapping[str, Values]) -> list[Values]:
    """Each argument's values, with the rows in the order of the first that labels them."""
    first, rows, results = "", Axis(), []
    for name, given in arguments.items():
        value = labelled(given)
        results.append(aligned(name, value, first, [rows]))
        if value.axes and rows.index is None:
            own = value.axes[0]
            first, rows = name, own if rows.dim is None else Axis(rows.dim, own.index)
    return results


def default_names(count: int, letter: str = "x") -> tuple[str, ...]:
    return (letter,) if count == 1 else tuple(f"{letter}{i + 1}" for i in range(count))


def _as_names(labels: Index) -> tuple[str, ...] | None:
    """The labels 0, 1, 2, … are what pandas gives to columns that have no names."""
    names = () if labels is None else tuple(map(str, labels))
    return None if names == tuple(map(str, range(len(names)))) else names


def column_names(value: Values) -> tuple[str, ...] | None:
    """What the user calls the columns of a table, or a single column; None if nothing."""
    if isinstance(value, np.ndarray | list):
        return None
    if isinstance(value, Mapping):
        return _as_names(value)
    if len(axes := labelled(value).axes) == 2:
        return _as_names(axes[1].index)
    if isinstance(name := getattr(value, "name", None), str):
        return (name,)
    return _as_names(getattr(value, "columns", None))


def _stacked(name: str, columns: Mapping[Hashable, Values]) -> Labelled:
    """A dict's columns side by side. A single value serves every row."""
    if not columns:
        raise ValueError(f"{name} is empty")
    parts = {f"{name}[{key!r}]": labelled(value) for key, value in columns.items()}
    first = max(parts, key=lambda key: len(parts[key].axes))
    axes = parts[first].axes
    arrays = [as_array(key, aligned(key, part, first, axes)) for key, part in parts.items()]
    if len(arrays) == 1:
        return Labelled(arrays[0], axes)
    if any(map(dates.is_time, arrays)):
        raise TypeError(f"dates and durations can only be the single column of {name}")
    if len(shapes := {array.shape for array in arrays if array.ndim}) > 1:
        raise ValueError(f"the columns of {name} must have one shape, got {sorted(shapes)}")
    return Labelled(np.stack(np.broadcast_arrays(*arrays), axis=-1), axes)


def table(x: Values, y: Values) -> tuple[Labelled, tuple[str, ...] | None]:
    """The x of a new fit with its rows first, and the names of its columns."""
    y_dims = [axis.dim for axis in labelled(y).axes]
    if _is(x, "xarray", "DataArray") and x.ndim == 2 and y_dims == [x.dims[1]]:
        x = x.T
    names = column_names(x)
    if names and len(set(names)) < len(names):
        raise ValueError(f"the columns of x must have different names, got {show(names)}")
    return _stacked("x", x) if isinstance(x, Mapping) else labelled(x), names


def _places(name: str, labels: Index, names: tuple[str, ...], named: bool) -> list[int]:
    """Where the fitted columns lie among `labels`."""
    given, places = list(map(str, labels)), list(range(len(labels)))
    if set(names) <= set(given):
        if any(given.count(wanted) > 1 for wanted in names):
            raise ValueError(f"{name} has several columns of one name: {show(given)}")
        return [given.index(wanted) for wanted in names]
    unnamed = list(map(str, places))
    if named and given != unnamed:
        lacking = [wanted for wanted in names if wanted not in given]
        raise ValueError(
            f"{name} lacks the fitted columns {show(lacking)}; it has {show(given)}. {_BY_POSITION}"
        )
    return [given.index(label) for label in unnamed] if set(given) == set(unnamed) else places


def by_name(name: str, x: Values, names: tuple[str, ...], named: bool) -> Labelled:
    """New points, with their columns last and in the fitted order.

    `named` says that the fit's names came from the user, even if they are x1, x2, ….
    """
    if isinstance(x, np.ndarray | float | list):
        return Labelled(x)
    named = named or names != default_names(len(names))
    if isinstance(x, Mapping):
        keys = list(x)
        return _stacked(name, {keys[i]: x[keys[i]] for i in _places(name, keys, names, named)})
    value = labelled(x)
    if not value.axes:
        if (columns := getattr(x, "columns", None)) is not None:  # a frame with no row labels
            return Labelled(x[[columns[i] for i in _places(name, columns, names, named)]])
        return value
    if len(value.axes) == len(names) == 1 and (not named or column_names(x) == names):
        return value  # a column of points, whatever its rows are called
    axis = _axis_of_columns(value.axes, names)
    if axis is None:
        return value
    places = _places(name, value.axes[axis].index, names, named)
    if len(value.axes) == 1 and len(names) == 1:
        return Labelled(np.asarray(x)[places[0]])
    if _is(x, "xarray", "DataArray"):
        return labelled(x.isel({x.dims[axis]: places}).transpose(..., x.dims[axis]))
    return labelled(x.take(places, axis=axis).T if axis == 0 else x.take(places, axis=axis))


def _axis_of_columns(axes: Sequence[Axis], names: tuple[str, ...]) -> int | None:
    """The last axis that holds the names, or else the one where the columns ought to be."""
    for i, axis in reversed(list(enumerate(axes))):
        if axis.index is not None and axis.index.dtype.kind == "O" and names[0] in set(axis.index):
            return i
    last = axes[-1]
    if last.index is None:
        return None
    is_table = len(axes) == 2 and (last.dim is None or len(last.index) == 1)
    return len(axes) - 1 if len(names) > 1 or is_table else None


def along_last_axis(x: Values, y: Values) -> tuple[Values, Labelled]:
    """Many series, along the last axis, and their x in the same order."""
    points, series = labelled(x), labelled(y)
    if not series.axes:
        return x, series
    *others, last = series.axes
    for i, axis in enumerate(others):
        if _runs_down(points, axis, last):
            series = _transposed(series, [*range(i), *range(i + 1, len(others) + 1), i])
            break
    axes = series.axes[-len(points.axes) :]
    return aligned("x", points, "y", axes), series


def _runs_down(x: Labelled, rows: Axis, columns: Axis) -> bool:
    """Whether the labels of x say that each series is a column."""
    if _is(x.values, "pandas", "Index"):  # it may be y's own labels, or unrelated numbers
        if _is(x.values, "pandas", "RangeIndex"):
            return x.values is rows.index and x.values is not columns.index
        return x.values.equals(rows.index) and not x.values.equals(columns.index)
    if not x.axes:
        return False
    dim, index = x.axes[-1]
    if dim is not None and rows.dim is not None:
        return dim == rows.dim

    def matches(axis: Axis) -> bool:
        if index is None or axis.index is None:
            return False
        return len(index) == len(axis.index) and bool(index.isin(axis.index).all())

    return matches(rows) and not matches(columns)
