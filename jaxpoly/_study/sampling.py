"""Choosing inputs well, so that few data sets stand for all. docs/studies.md has the method.

Everything here is in quantiles, between 0 and 1, and so serves any distribution.
"""

import numpy as np
from jaxtyping import Float
from scipy.special import betaincinv

_BITS = 30
_MOST_COORDINATES = 256  # of a point that come from Sobol's sequence; the rest are plainly random
_TABLE = 4096  # points of the sequence that are kept; a group that needs more starts it afresh

_TILT = 0.25  # how strongly wide gaps at the ends are favoured
_FULL_TILT = 12  # points; with fewer, such gaps are common enough to need less
_SPLITS = 3  # times that the points between the ends are halved at their median


def _open_interval(integers: np.ndarray) -> np.ndarray:
    return (integers + 0.5) / 2**_BITS


def _sobol(coordinates: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The first `count` points, a power of two, as whole numbers."""
    from scipy.stats import qmc

    points = qmc.Sobol(coordinates, bits=_BITS, rng=rng).random(count)
    return (points * 2**_BITS).astype(np.uint32)


def even_points(coordinates: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return _open_interval(_sobol(coordinates, count, rng))


class Sobol:
    """A scrambled sequence. Each group gets its own random digital shift, and so is independent."""

    def __init__(self, coordinates: int, seed: int) -> None:
        self.coordinates, self.seed = coordinates, seed
        self.table = _sobol(
            min(coordinates, _MOST_COORDINATES), _TABLE, np.random.default_rng(seed)
        )

    def points(
        self, group: int, places: np.ndarray, rng: np.random.Generator
    ) -> Float[np.ndarray, "places coordinates"]:
        """The points at rising `places` in one group's sequence."""
        laps, rows = np.divmod(places, _TABLE)
        integers = self.table[rows]
        for lap in range(laps[0], laps[-1] + 1):
            shifts = np.random.default_rng([self.seed, group, lap, 1])
            integers[laps == lap] ^= shifts.integers(
                2**_BITS, size=len(integers.T), dtype=np.uint32
            )
        rest = rng.integers(2**_BITS, size=(len(places), self.coordinates - len(integers.T)))
        return _open_interval(np.hstack([integers, rest]))


def uniform_points(
    U: Float[np.ndarray, "sets n"],
) -> tuple[Float[np.ndarray, "sets n"], Float[np.ndarray, " sets"]]:
    """n ≥ 2 uniform points for each row of U, with wide gaps at the ends made common; and weights.

    The first coordinates, which Sobol's sequence spreads best, decide what matters most to a fit:
    the two ends, and then the median and quartiles. The largest of n uniform points is v^(1/n),
    for a uniform v, and the rest are uniform below it.
    """
    n = U.shape[1]
    # v = exp(−t − a t²) with t = −ln u is small more often than u is. The weight dv/du undoes it.
    tilt, t = _TILT * min(1, n / _FULL_TILT), -np.log(U[:, :2])
    log_v, weights = -t - tilt * t**2, (1 + 2 * tilt * t) * np.exp(-tilt * t**2)
    high = np.exp(log_v[:, 0] / n)
    low = -high * np.expm1(log_v[:, 1] / (n - 1))

    points, stretches = [low, high], [(low, high, n - 2)]
    for _ in range(_SPLITS):
        halves = []
        for start, stop, count in (stretch for stretch in stretches if stretch[2]):
            rank = (count + 1) // 2  # of the median, which has a beta distribution
            median = start + (stop - start) * betaincinv(rank, count + 1 - rank, U[:, len(points)])
            points.append(median)
            halves += [(start, median, rank - 1), (median, stop, count - rank)]
        stretches = halves
    used = len(points)
    for start, stop, count in stretches:
        points.append(start[:, None] + (stop - start)[:, None] * U[:, used : used + count])
        used += count
    return np.column_stack(points), weights.prod(axis=1)
