"""Whole data sets: x, y and weights that belong together."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._inputs.arrays import (
    all_finite,
    as_array,
    by_name,
    column,
    positions,
    precisions,
    require_finite,
)
from jaxpoly._inputs.settings import one_of, show


class Sample(NamedTuple):
    """Checked data. Rows that are missing or have weight 0 are gone."""

    x: Float[np.ndarray, "inputs n"]
    y: Float[np.ndarray, " n"]
    weights: Float[np.ndarray, " n"] | None = None
    absolute: bool = False  # the weights are 1/σ², so the noise level is known
    names: tuple[str, ...] = ("x",)
    y_name: str = "y"
    origin: np.datetime64 | None = None  # if x was dates, it now counts days from here
    rows: Int[np.ndarray, " n"] | None = None  # positions in the input, if any were left out
    dropped: int = 0

    def take(self, rows: Any) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(x=self.x[:, rows], y=self.y[rows], weights=weights, rows=None)


def sample(
    x: Any,
    y: Any,
    weights: Any = None,
    sigma: Any = None,
    missing: str = "raise",
    like: Sample | None = None,
) -> Sample:
    """Check one data set. A validation set names its training set as `like`."""
    one_of("missing", missing, ("raise", "drop"))
    x_label, y_label = ("x", "y") if like is None else ("validation x", "validation y")
    inputs = as_array(x_label, x if like is None else by_name(x, like.names))
    if not inputs.size:
        raise ValueError(f"{x_label} is empty")
    if inputs.ndim not in (1, 2):
        raise ValueError(f"{x_label} must have shape (N,) or (N, inputs), got {inputs.shape}")
    origin = None if like is None else like.origin
    if like is None and inputs.dtype.kind == "M" and not np.isnat(inputs).all():
        origin = np.nanmin(inputs).astype("datetime64[us]")
    if origin is not None or inputs.dtype.kind == "M":
        inputs = positions(x_label, inputs, origin)
    targets = column(y_label, y, len(inputs))
    w = precisions(weights, sigma, len(inputs))

    keep, dropped = None if w is None or w.all() else w != 0, 0
    for label, array in ((x_label, inputs), (y_label, targets), ("weights or sigma", w)):
        if array is not None and not all_finite(array):
            keep = np.ones(len(inputs), bool) if keep is None else keep
            counted = np.where(keep, array.T, 0).T
            require_finite(label, counted, missing == "drop", '; missing="drop" leaves it out')
            gaps = np.isnan(counted).reshape(len(inputs), -1).any(axis=1)
            keep, dropped = keep & ~gaps, dropped + int(gaps.sum())

    columns = inputs.reshape(len(inputs), -1).T
    if like is not None and len(columns) != len(like.x):
        raise ValueError(f"{x_label} must have {len(like.x)} columns like x, got {len(columns)}")
    names, y_name = _names(x, len(columns), "x"), _names(y, 1, "y")[0]
    checked = Sample(columns, targets, w, sigma is not None, names, y_name, origin, None, dropped)
    if keep is None:
        return checked
    if not keep.any():
        raise ValueError(
            f"no rows are left: each is missing in {x_label} or {y_label}, or has zero weight"
        )
    return checked.take(keep)._replace(rows=np.flatnonzero(keep))


def series(x: Any, y: Any) -> tuple[np.ndarray, Float[np.ndarray, "series n"]]:
    """Many series at once. Their values are not checked here, since one must not stop the rest."""
    x, y = as_array("x", x), as_array("y", y)
    if y.ndim != 2 or not y.size:
        raise ValueError(f"y must have shape (series, n) and not be empty, got {y.shape}")
    if x.shape not in (y.shape, y.shape[1:]):
        raise ValueError(f"x must have shape {y.shape[1:]} or {y.shape} to match y, got {x.shape}")
    if "M" in (x.dtype.kind, y.dtype.kind):
        raise TypeError("x and y must hold numbers here, not dates; subtract an origin first")
    return x, y


def _names(value: Any, count: int, letter: str) -> tuple[str, ...]:
    given = list(getattr(value, "columns", [getattr(value, "name", None)]))
    if len(given) == count and all(isinstance(name, str) for name in given):
        return tuple(given)
    return (letter,) if count == 1 else tuple(f"{letter}{i + 1}" for i in range(count))


def pair(name: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{name} must be a pair (x, y), got {show(value)}")
    return value[0], value[1]


def validation(value: Any, training: Sample, missing: str = "raise") -> Sample:
    return sample(*pair("validation", value), missing=missing, like=training)


def hold_out(data: Sample, given: Any, missing: str, seed: int) -> tuple[Sample, Sample]:
    """Training and validation rows: those `given`, or else a random quarter of the data."""
    if given is not None:
        return data, validation(given, data, missing)
    if len(data.y) < 4:
        raise ValueError(f"{len(data.y)} points are too few to hold some out; pass validation=")
    held = np.random.default_rng(seed).permutation(len(data.y)) % 4 == 0
    return data.take(~held), data.take(held)
