"""Make a solved fit rise, or fall, over its whole range.

That is a constraint at every x. It is imposed where the slope is most wrong, and then wherever it
is still wrong, until it is nowhere: the method of cutting planes.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy.optimize import nnls

from jaxpoly._engine.cells import Solution
from jaxpoly._engine.pins import moved
from jaxpoly._engine.problem import Problem
from jaxpoly._inputs import DIRECTIONS
from jaxpoly.bases import Space, Span

_MARGIN = 1e-9  # the least slope asked for at a cut, as a share of a typical slope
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

    # Two pins at one height force a level stretch, which leaves no room for a margin.
    for margin in (_MARGIN, -_MARGIN):
        cuts, v = np.zeros((space.size, 0)), np.zeros(space.size)
        for _ in range(_ROUNDS):
            coef = solved.coef + v @ solved.root
            lowest = slopes(_minima(lambda x, coef=coef: coef @ slopes(x), grid))  # type: ignore[misc]
            wrong = coef @ lowest < margin - _MARGIN
            if not wrong.any():
                return moved(problem, solved, v)
            cuts = np.hstack([cuts, lowest[:, wrong]])
            shortest = _shortest(solved.root @ cuts, margin - solved.coef @ cuts)
            if shortest is None:
                break
            v = shortest
    raise ValueError(
        f"contradictory constraints: no curve of degree {space.degree} was found that is "
        f"{direction} and passes through any points given. Try another degree, or a Spline"
    )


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
    size = h.max()
    dual, last = np.vstack([G, h / size]), np.eye(len(G) + 1)[-1]
    miss = dual @ nnls(dual, last, maxiter=30 * len(h))[0] - last
    return -size * miss[:-1] / miss[-1] if miss[-1] < -1e-13 else None
