"""Natural cubic splines, and the penalty on their curvature."""

import math
import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.polynomial.polynomial import polyder
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline, PchipInterpolator

from jaxpoly.bases.basis import Bounded, Design, Domain, Points, frame
from jaxpoly.bases.penalty import Penalty
from jaxpoly.core.arrays import AnyArray, namespace, put

CUBIC = 3
FEWEST_KNOTS, _MOST_KNOTS = 3, 2000
_DEFAULT_KNOTS = (35, 100)  # 3√n, within these limits
_MOST_PARTS = 4  # into which a gap between two x is cut
_WIDE = 0.1  # a gap, as a share of the range, that gets a knot however many x there are
_MOST_GROWTH, _MOST_HALVINGS = 4, 16  # from one part of such a gap to the next, and in all
_APART = 1e-10  # x that are closer, as a share of their range, get one knot between them


class Pieces(NamedTuple):
    """The B-splines on each stretch of x: before the first knot, between two, and past the last.

    At most four are not 0 on a stretch, and each is a cubic in t = (x − start) / width.
    """

    knots: Float[np.ndarray, " knots"]
    start: Float[np.ndarray, " knots+1"]
    width: Float[np.ndarray, " knots+1"]
    columns: Int[np.ndarray, "4 knots+1"]  # which four they are
    cubics: Float[np.ndarray, "powers 4 knots+1"]

    def locate(self, x: Float[AnyArray, " n"]) -> tuple[Int[Any, " n"], Float[Any, " n"]]:
        """The stretch of each x, and its t."""
        xp = namespace(x)
        knots, start, width = (xp.asarray(part, x.dtype) for part in self[:3])
        piece = xp.searchsorted(knots, x, side="right")
        return piece, (x - start[piece]) / width[piece]


def horner(cubics: Float[AnyArray, "powers ... pieces"], piece: AnyArray, t: AnyArray) -> Any:
    values = cubics[-1][..., piece]
    for row in cubics[-2::-1]:
        values = values * t + row[..., piece]
    return values


def _with_wide_gaps_filled(knots: Float[np.ndarray, " knots"]) -> Float[np.ndarray, " more"]:
    """Halve each wide gap, and then any that dwarfs a neighbour, so that the curve can bend."""
    cut = np.diff(knots) > _WIDE * np.ptp(knots)
    fresh = np.zeros(0)
    for _ in range(_MOST_HALVINGS):
        middles = (knots[:-1] + np.diff(knots) / 2)[cut]
        knots, fresh = np.union1d(knots, middles), np.append(fresh, middles)
        gaps, is_fresh = np.pad(np.diff(knots), 1, constant_values=np.inf), np.isin(knots, fresh)
        dwarfs = gaps[1:-1] > _MOST_GROWTH * np.minimum(gaps[:-2], gaps[2:])
        cut = dwarfs & (is_fresh[:-1] | is_fresh[1:])
        if not cut.any():
            break
    return knots


@dataclass(frozen=True)
class Spline(Bounded):
    """A cubic smoothing spline, straight beyond its end knots.

    λ penalises ∫ f″(u)² du, where u is x scaled to [−1, 1], so lines cost nothing. Left out, λ
    maximises the evidence, which is REML. The terms are 1 and every B-spline but the first.

    Args:
        knots: how many to put at quantiles of the distinct x, or their positions on the axis that
            is fitted: days for dates, and ln x under `log`. By default 3√n of them, from 35 to
            100, or one at each x if those are fewer, with more in any wide gaps.
        adaptive: weigh the penalty between each two knots by the cube of their distance, so that
            the curve is stiff across wide gaps and supple among close points, as a dilution
            series needs.

    >>> import jaxpoly as jp
    >>> x = np.linspace(-1, 1, 101)
    >>> round(float(jp.fit(x, 1 / (1 + 25 * x**2), basis=Spline())(0.2)), 2)
    0.5
    """

    knots: int | ArrayLike | None = None
    adaptive: bool = False
    nested = False

    def __post_init__(self) -> None:
        if not isinstance(self.adaptive, bool):
            raise TypeError(f"adaptive must be True or False, got {self.adaptive!r}")
        if self.knots is None:
            return
        if isinstance(self.knots, numbers.Integral):
            count = knots = int(self.knots)
        else:
            given = np.asarray(self.knots)
            if given.ndim != 1 or given.dtype.kind not in "fiu" or not np.isfinite(given).all():
                raise ValueError(
                    f"knots must be a count or a list of finite numbers, got {self.knots!r}"
                )
            knots = tuple(np.unique(given.astype(float)).tolist())  # type: ignore[assignment]
            count = len(np.unique(given))
        if not FEWEST_KNOTS <= count <= _MOST_KNOTS:
            raise ValueError(
                f"a spline takes {FEWEST_KNOTS} to {_MOST_KNOTS:,} different knots, got {count:,}"
            )
        object.__setattr__(self, "knots", knots)

    def placed(self, x: Points) -> "Spline":
        self.require_one_input(x)
        if isinstance(self.knots, tuple):
            return self
        if isinstance(x, jax.core.Tracer):
            raise TypeError("under jit, grad or vmap, pass a spline's positions as knots=")
        levels = np.unique(x).astype(float)
        levels = levels[np.diff(levels, prepend=-np.inf) > _APART * np.ptp(levels)]
        if len(levels) < FEWEST_KNOTS:
            raise ValueError(f"a spline needs {FEWEST_KNOTS} different x, got {len(levels)}")
        gaps = len(levels) - 1
        if self.knots is None and (parts := min((_DEFAULT_KNOTS[0] - 1) // gaps, _MOST_PARTS)) > 1:
            # Knots in the gaps let the band show the doubt there. Their spacing changes smoothly.
            between = PchipInterpolator(range(gaps + 1), levels)(np.arange(gaps * parts) / parts)
            return replace(self, knots=np.append(between, levels[-1]))
        wanted = self.knots if isinstance(self.knots, int) else 0
        count = min(wanted or int(np.clip(3 * math.sqrt(len(x)), *_DEFAULT_KNOTS)), len(levels))
        knots = levels[np.linspace(0, gaps, count).round().astype(int)]
        if self.knots is None:
            knots = _with_wide_gaps_filled(knots)
        return replace(self, knots=knots)

    @cached_property
    def _positions(self) -> Float[np.ndarray, " knots"]:
        if not isinstance(self.knots, tuple):
            raise ValueError("this spline has no knots yet: pass their positions as knots=")
        return np.array(self.knots)

    def _derivatives(self, x: np.ndarray, order: int, unit: np.ndarray | float) -> np.ndarray:
        """Of the B-splines, in x / unit."""
        spline, scale = self._b_splines
        return spline(x / scale, order) * np.reshape(unit / scale, (-1, 1)) ** order

    @cached_property
    def _b_splines(self) -> tuple[BSpline, float]:
        """One for each knot, in x over a power of two that keeps their derivatives in range."""
        scale = math.ldexp(1, math.frexp(np.ptp(self._positions))[1])
        knots = self._positions / scale
        # The second from each end is shared out, so that f″ is 0 there.
        shares = np.insert(np.eye(len(knots)), [1, len(knots) - 1], 0, axis=0)
        for end, inward in ((0, 1), (-1, -1)):
            near, far = knots[[end + inward, end + 2 * inward]] - knots[end]
            shares[end + inward, [end, end + inward]] = np.array([far, near]) / (near + far)
        return BSpline(np.pad(knots, CUBIC, mode="edge"), shares, CUBIC), scale

    @cached_property
    def pieces(self) -> Pieces:
        knots = self._positions
        count, gaps = len(knots), np.diff(knots)
        start, width = np.append(knots[0], knots), np.pad(gaps, 1, mode="edge")
        stretches, reach = np.arange(count + 1), min(CUBIC + 1, count)
        columns = np.clip(stretches - 2, 0, count - reach) + np.arange(reach)[:, None]
        cubics = np.array([
            self._derivatives(start, k, width)[stretches, columns] / math.factorial(k)
            for k in range(CUBIC + 1)
        ])  # fmt: skip
        cubics[2:, :, [0, -1]] = 0
        return Pieces(knots, start, width, columns, cubics)

    def size(self, x: Points, degree: int, domain: Domain) -> int:
        if degree != CUBIC:
            raise ValueError(f"a spline is cubic, so leave its degree out; got {degree}")
        return len(self.pieces.knots)

    def default_degree(self, x: Points) -> int:
        return CUBIC

    def varying(self, x: Float[AnyArray, "n 1"], degree: int, order: int) -> Design:
        xp, pieces = namespace(x), self.pieces
        piece, t = pieces.locate(x[:, 0])
        cubics = xp.asarray(polyder(pieces.cubics, order) / pieces.width**order, x.dtype)
        terms = xp.zeros((len(x), self.size(x, degree, x)), x.dtype)
        places = xp.arange(len(x))[None], xp.asarray(pieces.columns)[:, piece]
        return put(terms, places, horner(cubics, piece, t))[:, 1:]

    def penalty(self, domain: Domain) -> Penalty:
        # f″ is straight between the knots, so its values there give the integral exactly.
        knots, half_width = self.pieces.knots, float(frame(np.ravel(domain))[1])
        curvature = self._derivatives(knots[1:-1], 2, half_width)
        curvature[:, 0] = 0  # the first term is the constant
        gaps = np.diff(knots) / half_width
        if self.adaptive:
            gaps = gaps * (gaps / gaps.mean()) ** 3
        overlap = np.diag(gaps[:-1] + gaps[1:]) / 3 + np.diag(gaps[1:-1], -1) / 6
        return Penalty.from_root(np.linalg.cholesky(overlap).T @ curvature)

    def __str__(self) -> str:
        return "spline"

    def __repr__(self) -> str:
        knots = f"{len(self.knots)} knots" if isinstance(self.knots, tuple) else self.knots
        return f"Spline({knots}, adaptive)" if self.adaptive else f"Spline({knots})"
