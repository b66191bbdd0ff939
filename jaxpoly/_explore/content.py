"""What a page holds: tables of numbers over the positions of its controls."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.polynomial import chebyshev

MAX_DEGREE = 30  # a higher one would not show in the drawn points, nor fit in the table
MAX_NUMBERS = 5_000_000  # about 20 MB of page

_DRAWN_POINTS = 201
_DRAWN_BITS = 14  # a curve's weights are kept to this many binary places of the plot's height

Range = tuple[float, float]


class Table(NamedTuple):
    """`values` has an axis for each of `controls`, and perhaps a last one of its own."""

    controls: tuple[str, ...]
    values: np.ndarray


class Frame(NamedTuple):
    """The plane in which curves are drawn.

    A polynomial is stored as its weights on the Chebyshev polynomials of `span`, a few numbers in
    place of hundreds of points. The page draws `weights @ shapes`.
    """

    span: Range
    y_range: Range
    degree: int  # the highest
    x_name: str = "x"
    y_name: str = "t"
    origin: np.datetime64 | None = None  # if set, x counts days from here

    @property
    def points(self) -> Float[np.ndarray, " drawn"]:
        return np.linspace(*self.span, _DRAWN_POINTS)

    @property
    def shapes(self) -> Float[np.ndarray, "terms drawn"]:
        return chebyshev.chebvander(np.linspace(-1, 1, _DRAWN_POINTS), self.degree).T

    @property
    def nodes(self) -> Float[np.ndarray, " terms"]:
        """The x at which `weights` needs a curve's values."""
        return np.interp(chebyshev.chebpts1(self.degree + 1), (-1, 1), self.span)

    def weights(self, at_nodes: Float[np.ndarray, "... terms"]) -> Float[np.ndarray, "... terms"]:
        """Rounded to far less than a pixel, so that they compress."""
        terms = chebyshev.chebvander(chebyshev.chebpts1(self.degree + 1), self.degree)
        _, exponent = math.frexp(self.y_range[1] - self.y_range[0])
        unit = math.ldexp(1, exponent - _DRAWN_BITS)
        with np.errstate(all="ignore"):  # a diverged run overflows
            return np.round(at_nodes @ np.linalg.inv(terms).T / unit) * unit + 0.0  # no −0

    def on_axis(self, x: Float[np.ndarray, " points"]) -> Float[np.ndarray, " points"]:
        """A browser counts dates in milliseconds from 1970."""
        if self.origin is None:
            return x
        millisecond = np.timedelta64(1, "ms")
        start = (self.origin - np.datetime64(0, "ms")) / millisecond
        return start + x * (np.timedelta64(1, "D") / millisecond)


class Content(NamedTuple):
    """One view of the page."""

    frame: Frame
    controls: dict[str, np.ndarray]  # the values that each can take
    start: dict[str, int]  # the position that each opens at
    tables: dict[str, Table]
    ranges: dict[str, Range]  # of the plots' vertical axes, which stay put as the controls move
    words: dict[str, str]  # for the template


def require_room(degrees: Int[np.ndarray, " degrees"], numbers: int) -> None:
    if degrees.max() > MAX_DEGREE:
        raise ValueError(f"degrees reach {degrees.max()}; the limit for a page is {MAX_DEGREE}")
    if numbers > MAX_NUMBERS:
        raise ValueError(
            f"the page would hold {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}: "
            "use fewer degrees, values of λ or data sets"
        )


def rounded(values: np.ndarray, bits: int = 20) -> np.ndarray:
    """To this many significant bits, so that they compress. Twenty make six digits."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(mantissa, bits)), exponent - bits)


def padded(low: float, high: float, share: float) -> Range:
    """A range with a margin at both ends, which has a width even if low = high."""
    margin = share * ((high - low) or abs(high) or 1.0)
    return float(low - margin), float(high + margin)
