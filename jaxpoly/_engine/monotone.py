"""Make a solved fit rise, or fall, over its whole range.

That is a constraint at every x. It is imposed where the slope is most wrong, and then wherever it
is still wrong, until it is nowhere: the method of cutting planes.
"""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls

from jaxpoly._engine.cells import Solution
from jaxpoly._engine.pins import moved
from jaxpoly._engine.problem import Problem
from jaxpoly._inputs import DIRECTIONS
from jaxpoly.bases import Space, Span

# The least slope asked for at a cut, as a share of a typical one. Rounding may call for a wider
# margin, and two pins at one height force a level stretch, which leaves room for none.
_MARGINS = (1e-9, 1e-7, 1e-5, -1e-9, -1e-6)
_REFINEMENTS = 4
_ROUNDS = 100
_ZOOMS, _ZOOM = 6, np.linspace(0, 1, 17)  # each narrows the search for a minimum eightfold

Values = Float[np.ndarray, " points"]


def monotone(problem: Problem, solved: Solution, span: Span, direction: str) -> Solution:
    """The errors stay those of the free fit, since the data may lie on either side of a bound."""
    space, sign, width = problem.space, DIRECTIONS[direction], float(np.ptp(span))
    if not width:
        return solved
    grid = _grid(space, span)
    typical = max(np.ptp(problem.sample.y) / problem.unit, 1e-6) / width

    def slopes(x: Values) -> Float[np.ndarray, "terms points"]:
        return sign * space.derivatives(x, 1) / typical

    def slope(coef: np.ndarray, x: Values) -> Values:
        return coef @ slopes(x)

    for margin in _MARGINS:
        cuts, fit = np.zeros((space.size, 0)), solved
        for _ in range(_ROUNDS):
            lowest = slopes(_minima(functools.partial(slope, fit.coef), grid))
            wrong = fit.coef @ lowest < margin - abs(margin)
            if not wrong.any():
                return fit
            cuts = np.hstack([cuts, lowest[:, wrong]])
            if (nearest := _nearest(problem, solved, cuts, margin)) is None:
                break
            fit = nearest
    raise ValueError(
        f"contradictory constraints: no curve of degree {space.degree} was found that is "
        f"{direction} and passes through any points given. Try another degree, or a Spline"
    )


def _nearest(
    problem: Problem, fit: Solution, cuts: Float[np.ndarray, "terms cuts"], margin: float
) -> Solution | None:
    """The best fit with that slope at every cut. Later moves only mend the first one's rounding."""
    for _ in range(_REFINEMENTS):
        shortfall = margin - fit.coef @ cuts
        if shortfall.max() < abs(margin) / 2:
            return fit
        if (v := _shortest(fit.root @ cuts, shortfall)) is None:
            return None
        fit = moved(problem, fit, v)
    return None


def _grid(space: Space, span: Span) -> Values:
    """Points close enough together that the slope has at most one minimum among three."""
    low, high = span[:, 0]
    joints = space.joints()
    edges = np.concatenate([[low], joints[(joints > low) & (joints < high)], [high]])
    count = 4 + 32 * space.size // len(edges) ** 2
    shares = np.sin(np.linspace(0, np.pi / 2, 4 * count, endpoint=False)) ** 2
    return np.append(edges[:-1, None] + np.diff(edges)[:, None] * shares, high)


def _minima(function: Callable[[Values], Values], grid: Values) -> Values:
    values = np.pad(function(grid), 1, constant_values=np.inf)
    (dips,) = np.nonzero((values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:]))
    low, high = grid[np.maximum(dips - 1, 0)], grid[np.minimum(dips + 1, len(grid) - 1)]
    for _ in range(_ZOOMS):
        step = (high - low) * _ZOOM[1]
        trials = low[:, None] + (high - low)[:, None] * _ZOOM
        best = low + step * function(trials.ravel()).reshape(trials.shape).argmin(axis=1)
        low, high = np.maximum(best - step, low), np.minimum(best + step, high)
    return best


def _shortest(
    G: Float[np.ndarray, "terms cuts"], h: Float[np.ndarray, " cuts"]
) -> np.ndarray | None:
    """The shortest v with vᵀG ≥ h, if there is one: least distance programming, by its dual."""
    lengths = np.linalg.norm(G, axis=0)
    if not lengths.all():
        return None
    G, h = G / lengths, h / lengths
    size, last = h.max(), np.eye(len(G) + 1)[-1]
    for _ in range(_REFINEMENTS):  # it is accurate only once h is scaled to make ‖v‖ about 1
        dual = np.vstack([G, h / size])
        miss = dual @ nnls(dual, last, maxiter=30 * len(h))[0] - last
        if miss[-1] < -1e-4:  # this is −1 / (1 + ‖v‖²)
            return -size * miss[:-1] / miss[-1]
        size /= np.sqrt(max(-miss[-1], 1e-12))
    return None
