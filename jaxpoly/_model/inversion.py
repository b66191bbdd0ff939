"""Calibration: from readings of y back to x, for any basis of one input."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly._engine.quadrature import Uniform
from jaxpoly._engine.shapes import tiles
from jaxpoly._model import inference
from jaxpoly._model.curve import Curve, Values
from jaxpoly._model.fitted import Fitted


class _Estimate(NamedTuple):
    x: _inputs.Values
    low: _inputs.Values
    high: _inputs.Values


class Inversion(_Estimate):
    """What `invert` returns. It unpacks as (x, low, high)."""

    outside: _inputs.Values  # True where the fitted range holds no x for the reading


def invert(
    fit: Fitted, seen: np.ndarray, span: Float[np.ndarray, " 2"], level: float, own: Values | None
) -> Inversion:
    """`own` is the variance of each reading, as in `half_width`."""
    readings = _inputs.logarithm("y", seen.ravel()) if "y" in fit.curve.log else seen.ravel()
    x = _solutions(fit.curve, span, readings, fit.as_x)
    unmet = np.isnan(x) & ~np.isnan(readings)
    if unmet.any():
        open_ends = (span[0] <= fit.span[0, 0], span[1] >= fit.span[1, 0])
        x[unmet] = _beyond(fit.curve, span, open_ends, readings[unmet])
        if not seen.ndim and np.isnan(x).all():
            raise ValueError(
                f"no solution for y = {seen:.6g} from x = {fit.as_x(span[0])} to "
                f"{fit.as_x(span[1])}, and no single one where the curve continues"
            )

    def excess(at: Values, readings: Values, own: Values | None = None) -> Values:
        miss = np.abs(fit.curve.at(at[None], strict=False) - readings)
        return miss - inference.half_width(fit, at[None], level, own, strict=False)

    ends = _bounds(excess, x, float(np.ptp(fit.span)), readings, *([] if own is None else [own]))
    found = Inversion(*(fit.as_x(part.reshape(seen.shape)[()]) for part in (x, *ends)))
    found.outside = (unmet | fit.beyond_span(x[None])).reshape(seen.shape)[()]
    return found


def _roots(function: Callable, low: np.ndarray, high: np.ndarray, *args: np.ndarray) -> np.ndarray:
    from scipy.optimize.elementwise import find_root

    if not len(low):
        return low
    found = find_root(function, (np.minimum(low, high), np.maximum(low, high)), args=args)
    # A root on the end of its bracket can fall outside it by rounding.
    nearer = np.where(np.abs(function(low, *args)) <= np.abs(function(high, *args)), low, high)
    return np.where(found.success, found.x, nearer)


def _solutions(
    curve: Curve, span: np.ndarray, y: Float[np.ndarray, " n"], shown: Callable
) -> Float[np.ndarray, " n"]:
    """The one x in `span` at which the curve takes each y; NaN where there is none."""

    def miss(x: np.ndarray, y: Any) -> np.ndarray:
        return curve.at(x[None]) - y

    # Cut the range at its turning points. Each piece then meets a level at most once.
    grid = Uniform(*span).ppf(np.sin(np.linspace(0, np.pi / 2, 1024 + 32 * curve.space.size)) ** 2)
    step = (span[1] - span[0]) / len(grid) / 8

    def slope(x: np.ndarray) -> np.ndarray:
        """Up to a factor. A difference needs no derivative, which a basis may not have."""
        return miss(np.minimum(x + step, span[1]), 0) - miss(np.maximum(x - step, span[0]), 0)

    (turns,) = np.nonzero(np.diff(slope(grid) > 0))
    cuts = np.concatenate([span[:1], _roots(slope, grid[turns], grid[turns + 1]), span[1:]])
    heights = miss(cuts, 0)
    rounding = 1e-13 * np.abs(curve.coef) @ np.abs(curve.terms(grid[None])).max(axis=1)
    if np.ptp(heights) <= rounding:
        height = curve.as_y(heights)[0]
        raise ValueError(f"the curve is constant at {height:.6g}, so y does not determine x")

    gaps = heights - y[:, None]
    signs = np.sign(gaps) * (np.abs(gaps) > rounding)
    crosses = signs[:, :-1] * signs[:, 1:] < 0
    touches = (signs == 0) & (np.diff(signs, prepend=1) != 0)
    (rows, pieces), (touching, places) = np.nonzero(crosses), np.nonzero(touches)
    x = np.concatenate([_roots(miss, cuts[pieces], cuts[pieces + 1], y[rows]), cuts[places]])
    rows = np.concatenate([rows, touching])
    (ambiguous,) = np.nonzero(np.bincount(rows, minlength=len(y)) > 1)
    if len(ambiguous):
        row = ambiguous[0]
        found = ", ".join(map(str, shown(np.sort(x[rows == row]))))
        raise _inputs.RowError(
            f"several solutions for y = {curve.as_y(y)[row]:.6g}, at x = {found}; "
            "choose one with within=(low, high)",
            int(row),
        )
    result = np.full(len(y), np.nan)
    result[rows] = x
    return result


def _beyond(
    curve: Curve, span: np.ndarray, open_ends: tuple[bool, bool], y: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """The x past an open end of `span` at which the curve takes each y, before it first turns.

    NaN where neither end leads to y, or both do.
    """
    distances = np.ptp(span) * np.array([-1e-6, 0, *np.geomspace(1e-6, 1e6, 1000)])
    x, count = np.full(len(y), np.nan), np.zeros(len(y), int)
    for end, side in itertools.compress(zip(span, (-1, 1), strict=True), open_ends):
        path = end + side * distances
        with np.errstate(all="ignore"):  # a high degree overflows far out
            heights = curve.at(path[None], strict=False)
            direction = np.sign(heights[1] - heights[0])
            onward = (direction * np.diff(heights) >= 0) & np.isfinite(heights[1:])
        steps = np.logical_and.accumulate(onward).sum()
        path, heights = path[1 : steps + 1], heights[1 : steps + 1]
        after = np.searchsorted(direction * heights, direction * y)
        met = (after > 0) & (after < steps)
        brackets = path[after[met] - 1], path[after[met]]
        x[met] = _roots(lambda x, y: curve.at(x[None]) - y, *brackets, y[met])
        count += met
    return np.where(count == 1, x, np.nan)


@np.errstate(over="ignore", invalid="ignore")  # a high degree overflows far out
def _bounds(
    excess: Callable, x: Float[np.ndarray, " n"], reach: float, *args: np.ndarray
) -> list[Float[np.ndarray, " n"]]:
    """Where `excess` first turns positive on each side of x; ±inf if it never does."""
    near, far = np.geomspace(1e-4, 4, 60), np.geomspace(5, 1e12, 80)
    distances = reach * np.concatenate([near, far])
    undefined = np.isnan(excess(x, *args))
    marks, ends = np.array([0, *distances, np.inf]), []
    for side in (-1, 1):
        cleared = np.zeros(len(x), int)  # how many of the distances lie inside
        for tile in tiles(len(distances), 2048 // len(x)):  # a few points try many at once
            (rows,) = np.nonzero((cleared == tile.start) & ~undefined)
            if not len(rows):
                break
            trials = x[rows] + side * distances[tile, None]
            over = excess(trials.ravel(), *(np.tile(arg[rows], len(trials)) for arg in args))
            inside = ~(over.reshape(trials.shape) > 0)
            cleared[rows] += np.logical_and.accumulate(inside).sum(axis=0)
        inner, outer = x + side * marks[cleared], x + side * marks[cleared + 1]
        shut = np.isfinite(outer) & ~undefined
        own = [arg[shut] for arg in args]
        outer[shut] = _roots(excess, inner[shut], outer[shut], *own)
        ends.append(np.where(undefined, np.nan, outer))
    return ends
