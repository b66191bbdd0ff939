"""Sines and cosines."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxpoly.bases.basis import Bounded, Design, require_positive
from jaxpoly.core.arrays import AnyArray, namespace


@dataclass(frozen=True)
class Fourier(Bounded):
    """1, cos ωx, sin ωx, cos 2ωx, … with ω = 2π / `period`. The degree counts harmonics.

    Args:
        period: in the units of x; days, for dates.

    >>> import jaxpoly as jp
    >>> abs(jp.fit([0, 1, 2, 3], [5, 7, 5, 3], 1, basis=Fourier(4)).coef).round(12).tolist()
    [5.0, 0.0, 2.0]
    """

    period: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "period", require_positive("period", self.period))

    def varying(self, x: Float[AnyArray, "n 1"], degree: int, order: int) -> Design:
        xp, turns = namespace(x), 2 * np.pi * np.arange(1.0, degree + 1)
        angle = turns * (xp.fmod(x, self.period) / self.period)  # fmod is exact far from 0
        cos, sin = xp.cos(angle), xp.sin(angle)
        for _ in range(order):
            cos, sin = -sin * turns / self.period, cos * turns / self.period
        return xp.stack([cos, sin], axis=2).reshape(len(x), 2 * degree)

    def labels(self, degree: int, names: list[str]) -> list[str]:
        angles = (f"{2 * math.pi * k!r}*{names[0]}/{self.period!r}" for k in range(1, degree + 1))
        return ["1", *(f"{wave}({angle})" for angle in angles for wave in ("cos", "sin"))]
