"""How a fit departs from plain least squares: its constraints, its loss and its errors."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly._inputs.arrays import positions, reals, require_finite
from jaxpoly._inputs.checks import one_of, show
from jaxpoly._inputs.labels import by_name
from jaxpoly._inputs.limits import MAX_TERMS
from jaxpoly._inputs.samples import Sample
from jaxpoly._inputs.types import Values

DIRECTIONS = {"increasing": 1, "decreasing": -1}
LOSSES = ("bisquare", "huber")
ERRORS = ("classical", "hc3", "ar1")


class Method(NamedTuple):
    through: Float[np.ndarray, "points inputs+1"] | None = None  # (x…, y); times count in days
    monotone: str | None = None
    robust: str | None = None
    errors: str | None = None  # None until it is settled

    @property
    def is_least_squares(self) -> bool:
        return self.through is None and self.monotone is None and self.robust is None

    def pins(self, log: str) -> Sample:
        """The points of `through`, on the axes that are fitted."""
        assert self.through is not None
        x, y = self.through[:, :-1].T, self.through[:, -1]
        return Sample(np.log(x) if "x" in log else x, np.log(y) if "y" in log else y)

    def point(self, index: int) -> str:
        assert self.through is not None
        return f"({', '.join(f'{value:.12g}' for value in self.through[index])})"


def method(
    sample: Sample,
    through: Values,
    monotone: str | None,
    robust: str | bool | None,
    errors: str | None,
) -> Method:
    if isinstance(robust, bool | np.bool_):
        robust = "bisquare" if robust else None
    checked = Method(
        None if through is None else _through(through, sample),
        None if monotone is None else one_of("monotone", monotone, DIRECTIONS),
        None if robust is None else one_of("robust", robust, LOSSES),
        None if errors is None else one_of("errors", errors, ERRORS),
    )
    if monotone and len(sample.x) > 1:
        raise ValueError(f"monotone needs one input, but x has {len(sample.x)}")
    if checked.through is not None:
        _require_possible(checked, checked.through, sample.log)
    return checked


def _through(given: Values, sample: Sample) -> Float[np.ndarray, "points inputs+1"]:
    """One (x, y), or a list of them. With several inputs, x is a row."""

    def is_point(value: Values) -> bool:
        listed = isinstance(value, tuple | list) or np.ndim(value) > 0
        return listed and len(value) == 2 and np.isscalar(np.asarray(value[1], object)[()])

    def row(x: Values, y: Values) -> np.ndarray:
        place = positions(
            "through", by_name("through", x, sample.names, sample.named).values, sample.origin
        )
        if place.size != len(sample.x):
            raise ValueError(f"the x of through must have {len(sample.x)} entries, got {show(x)}")
        return np.append(place, reals("through", y))

    listed = isinstance(given, tuple | list) or (isinstance(given, np.ndarray) and given.ndim)
    points = [given] if not listed or is_point(given) else list(given)
    if not 0 < len(points) <= MAX_TERMS or not all(map(is_point, points)):
        raise ValueError(f"through must be a point (x, y) or a list of them, got {show(given)}")
    rows = np.array([row(*point) for point in points])
    require_finite("through", rows)
    return rows


def _require_possible(
    checked: Method, rows: Float[np.ndarray, "points inputs+1"], log: str
) -> None:
    logged = np.array([*["x" in log] * (rows.shape[1] - 1), "y" in log])
    if (bad := (rows[:, logged] <= 0).any(axis=1)).any():
        raise ValueError(
            f"a log axis needs positive values, but through has {checked.point(int(bad.argmax()))}"
        )
    if checked.monotone:
        order = np.argsort(rows[:, 0])
        against = DIRECTIONS[checked.monotone] * np.diff(rows[order, 1]) < 0
        if against.any():
            first, second = order[against.argmax() :][:2]
            raise ValueError(
                f"contradictory constraints: no {checked.monotone} curve passes through both "
                f"{checked.point(first)} and {checked.point(second)}"
            )
