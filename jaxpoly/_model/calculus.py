"""Derivatives, integrals and inverses of a fitted curve in one input, for any basis."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxpoly._engine.quadrature import Uniform, nodes
from jaxpoly._engine.runtime import kernel, pad, power_of_two, tiles
from jaxpoly._engine.space import Space
from jaxpoly.core.triangle import Terms


def _slopes(terms: Terms, parameters: Array, coef: Array, x: Array, order: int) -> Array:
    if order == 0:
        return coef @ terms(parameters, x[None])
    lower = functools.partial(_slopes, terms, parameters, coef, order=order - 1)
    return jax.jvp(lower, (x,), (jnp.ones_like(x),))[1]


_derivative = kernel(_slopes, "terms", "order")


def derivative(
    space: Space, coef: np.ndarray, x: Float[np.ndarray, " n"], order: int
) -> np.ndarray:
    result = np.empty(len(x))
    for tile in tiles(len(x), 4096):
        part = x[tile].astype(float)
        padded = pad(part, power_of_two(len(part), least=256))
        slopes = _derivative(space.basis.terms, space.parameters, coef, padded, order=order)
        result[tile] = slopes[: len(part)]
    return result


def integral(space: Space, coef: np.ndarray, low: float, high: float) -> float:
    x, weights = nodes(Uniform(low, high), lambda x: space.terms(x[None]))
    return float((high - low) * (coef @ space.terms(x[None]) @ weights))


def _roots(function: Callable, low: np.ndarray, high: np.ndarray, *args: np.ndarray) -> np.ndarray:
    from scipy.optimize.elementwise import find_root

    if not len(low):
        return low
    found = find_root(function, (np.minimum(low, high), np.maximum(low, high)), args=args)
    # A root on the end of its bracket can fall outside it by rounding.
    nearer = np.where(np.abs(function(low, *args)) <= np.abs(function(high, *args)), low, high)
    return np.where(found.success, found.x, nearer)


def solutions(
    space: Space, coef: np.ndarray, span: np.ndarray, y: Float[np.ndarray, " n"], shown: Callable
) -> Float[np.ndarray, " n"]:
    """The one x in `span` at which the curve takes each y; NaN where there is none."""

    def miss(x: np.ndarray, y: Any) -> np.ndarray:
        return coef @ space.terms(x[None]) - y

    # Cut the range at its turning points. Each piece then meets a level at most once.
    grid = Uniform(*span).ppf(np.sin(np.linspace(0, np.pi / 2, 1024 + 32 * len(coef))) ** 2)
    slope = functools.partial(derivative, space, coef, order=1)
    (turns,) = np.nonzero(np.diff(slope(grid) > 0))
    cuts = np.concatenate([span[:1], _roots(slope, grid[turns], grid[turns + 1]), span[1:]])
    heights = miss(cuts, 0)
    rounding = 1e-13 * np.abs(coef).sum()
    if np.ptp(heights) <= rounding:
        raise ValueError(f"the curve is constant at {heights[0]:.6g}, so y does not determine x")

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
        raise ValueError(
            f"several solutions for y = {y[row]:.6g}, at x = {found}; "
            "choose one with within=(low, high)"
        )
    result = np.full(len(y), np.nan)
    result[rows] = x
    return result


def beyond(
    curve: Callable, span: np.ndarray, open_ends: tuple[bool, bool], y: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """The x past an open end of `span` at which the curve takes each y, before it first turns.

    NaN where neither end leads to y, or both do.
    """
    distances = np.ptp(span) * np.array([-1e-6, 0, *np.geomspace(1e-6, 1e6, 1000)])
    x, count = np.full(len(y), np.nan), np.zeros(len(y), int)
    for end, side in itertools.compress(zip(span, (-1, 1), strict=True), open_ends):
        path = end + side * distances
        with np.errstate(all="ignore"):  # a high degree overflows far out
            heights = curve(path[None])
            direction = np.sign(heights[1] - heights[0])
            onward = (direction * np.diff(heights) >= 0) & np.isfinite(heights[1:])
        steps = np.logical_and.accumulate(onward).sum()
        path, heights = path[1 : steps + 1], heights[1 : steps + 1]
        after = np.searchsorted(direction * heights, direction * y)
        met = (after > 0) & (after < steps)
        brackets = path[after[met] - 1], path[after[met]]
        x[met] = _roots(lambda x, y: curve(x[None]) - y, *brackets, y[met])
        count += met
    return np.where(count == 1, x, np.nan)


@np.errstate(over="ignore", invalid="ignore")  # a high degree overflows far out
def bounds(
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
