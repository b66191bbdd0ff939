"""Whole data sets: x, y and weights that belong together."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly._inputs import dates, labels, scales
from jaxpoly._inputs.arrays import (
    all_finite,
    as_array,
    column,
    positions,
    precisions,
    require_finite,
)
from jaxpoly._inputs.checks import one_of, show
from jaxpoly._inputs.ownership import Borrowed, borrow
from jaxpoly._inputs.types import Time, Values


class Sample(NamedTuple):
    """Checked data. Rows that are missing or have weight 0 are gone."""

    x: Float[np.ndarray, "inputs n"]
    y: Float[np.ndarray, " n"]
    weights: Float[np.ndarray, " n"] | None = None
    absolute: bool = False  # the weights are 1/σ², so the noise level is known
    names: tuple[str, ...] = ("x",)
    y_name: str = "y"
    origin: Time | None = None  # if x was times, it now counts days from here
    rows: Int[np.ndarray, " n"] | None = None  # positions in the input, if any were left out
    dropped: int = 0
    named: bool = False  # the names are the user's own
    flat: bool = True  # x was passed as (N,), not (N, d)
    borrowed: Borrowed = Borrowed()  # those of x, y and weights that are too long to copy
    log: str = ""  # the axes that now hold logarithms
    rule: str | None = None  # that the weights follow, such as "1/x"

    @property
    def weighting(self) -> str | None:
        if self.absolute:
            return "sigma"
        return None if self.weights is None else self.rule or "weights"

    def logged(self, axes: str) -> "Sample":
        """With the logarithm of "x", "y" or both. Absolute errors become relative ones."""
        x, y, weights = self.x, self.y, self.weights
        if "x" in axes:
            if self.origin is not None:
                raise ValueError(f"a log axis needs numbers, but x holds {dates.noun(self.origin)}")
            x = scales.logarithm("x", x, self.rows)
        if "y" in axes:
            y = scales.logarithm("y", y, self.rows)
            if self.absolute and weights is not None:
                weights = weights * np.square(self.y, dtype=float)
        return self._replace(x=x, y=y, weights=weights, log=axes)

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    def take(self, rows: np.ndarray | slice) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(
            x=self.x[:, rows], y=self.y[rows], weights=weights, rows=None, borrowed=Borrowed()
        )


def sample(
    x: Values,
    y: Values,
    weights: Values = None,
    sigma: Values = None,
    missing: str = "raise",
    like: Sample | None = None,
) -> Sample:
    """Check one data set. A validation set names its training set as `like`."""
    one_of("missing", missing, ("raise", "drop"))
    if isinstance(weights, str):
        if sigma is not None:
            raise ValueError("give weights or sigma, not both")
        return _by_rule(sample(x, y, missing=missing), weights)
    x_label, y_label = ("x", "y") if like is None else ("validation x", "validation y")
    y_names = labels.column_names(y)
    if like is None:
        x, names = labels.table(x, y)
    else:
        x, names = labels.by_name(x_label, x, like.names, like.named), like.names
    x, y, weights, sigma = labels.same_rows(
        {x_label: x, y_label: y, "weights": weights, "sigma": sigma}
    )
    inputs = as_array(x_label, x) if like is None else positions(x_label, x, like.origin)
    if not inputs.size:
        raise ValueError(f"{x_label} is empty")
    if inputs.ndim not in (1, 2):
        raise ValueError(f"{x_label} must have shape (N,) or (N, inputs), got {inputs.shape}")
    origin = dates.origin_of(inputs) if like is None else like.origin
    if origin is not None and like is None:
        inputs = dates.to_days(x_label, inputs, origin)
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
    checked = Sample(
        x=columns,
        y=targets,
        weights=w,
        absolute=sigma is not None,
        names=names if names and len(names) == len(columns) else labels.default_names(len(columns)),
        y_name=y_names[0] if y_names else "y",
        origin=origin,
        dropped=dropped,
        named=bool(names),
        flat=inputs.ndim == 1,
    )
    if keep is None:
        return checked._replace(borrowed=borrow(columns.T, targets, w))
    if not keep.any():
        raise ValueError(
            f"no rows are left: each is missing in {x_label} or {y_label}, or has zero weight"
        )
    return checked.take(keep)._replace(rows=np.flatnonzero(keep))


def _by_rule(data: Sample, rule: str) -> Sample:
    axis, _ = scales.WEIGHT_RULES[one_of("weights", rule, scales.WEIGHT_RULES)]
    if axis == "x" and (len(data.x) > 1 or isinstance(data.origin, np.datetime64)):
        raise ValueError(f"weights of {rule} need x to be one column, and not of dates")
    return data._replace(weights=scales.rule_weights(rule, data.x[0], data.y, data.rows), rule=rule)


def per_row(name: str, value: Values, x: Values, *others: Values) -> Values:
    """One more value for each row, in the order that `sample(x, *others)` puts the rows in."""
    given = dict(zip(("y", "weights", "sigma"), others, strict=True))
    return labels.same_rows({"x": labels.table(x, given["y"])[0], **given, name: value})[-1]


class Points(NamedTuple):
    """Where a fit is to be evaluated. NaN is a gap."""

    x: Float[np.ndarray, "inputs n"]
    shape: tuple[int, ...]  # that answers should take
    axes: tuple[labels.Axis, ...]  # their labels


def shape_of_points(shape: tuple[int, ...], inputs: int) -> tuple[int, ...]:
    """The shape of an array of points, without the axis of their inputs."""
    if inputs > 1 and shape[-1:] != (inputs,):
        raise ValueError(f"x must have {inputs} columns, got shape {shape}")
    has_columns = inputs > 1 or (len(shape) == 2 and shape[1] == 1)
    return shape[:-1] if has_columns else shape


def points(x: Values, names: tuple[str, ...], named: bool, origin: Time | None) -> Points:
    given, inputs = labels.by_name("x", x, names, named), len(names)
    array = positions("x", given.values, origin)
    require_finite("x", array, gaps=True)
    shape = shape_of_points(array.shape, inputs)
    return Points(array.reshape(-1, inputs).T, shape, given.axes[: len(shape)])


def pair(name: str, value: Values) -> tuple[Values, Values]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{name} must be a pair (x, y), got {show(value)}")
    return value[0], value[1]


def validation(value: Values, training: Sample, missing: str = "raise") -> Sample:
    return sample(*pair("validation", value), missing=missing, like=training)


def hold_out(data: Sample, given: Values, missing: str, seed: int) -> tuple[Sample, Sample]:
    """Training and validation rows: those `given`, or else a random quarter of the data."""
    if given is not None:
        return data, validation(given, data, missing)
    if len(data.y) < 4:
        raise ValueError(f"{len(data.y)} points are too few to hold some out; pass validation=")
    held = np.random.default_rng(seed).permutation(len(data.y)) % 4 == 0
    return data.take(~held), data.take(held)
