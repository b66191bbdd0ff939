"""Bumps and steps, each at a centre of its own."""

import abc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Float
from numpy.polynomial import HermiteE, Polynomial

from jaxpoly.bases.basis import Bounded, Design, Points, require_positive
from jaxpoly.core.arrays import AnyArray, namespace


@dataclass(frozen=True)
class Local(Bounded):
    """A constant, and one function of z = (x − centre) / width for each centre."""

    EXPRESSION: ClassVar[str]
    centres: tuple[float, ...]
    width: float

    def __post_init__(self) -> None:
        centres = np.asarray(self.centres, dtype=float)
        if centres.ndim != 1 or not centres.size or not np.isfinite(centres).all():
            raise ValueError(f"centres must be a list of finite numbers, got {self.centres!r}")
        object.__setattr__(self, "centres", tuple(centres.tolist()))
        object.__setattr__(self, "width", require_positive("width", self.width))

    @abc.abstractmethod
    def shape(self, z: Float[AnyArray, "n centres"], order: int) -> Design:
        """The function of z, differentiated `order` times."""

    def default_degree(self, x: Points) -> int:
        return len(self.centres)

    def varying(self, x: Float[AnyArray, "n 1"], degree: int, order: int) -> Design:
        if degree != len(self.centres):
            raise ValueError(
                f"degree must be left out or be {len(self.centres)}, the number of centres; "
                f"got {degree}"
            )
        return self.shape((x - np.array(self.centres)) / self.width, order) / self.width**order

    def labels(self, degree: int, names: list[str]) -> list[str]:
        shifts = (f"{names[0]} {'+' if c < 0 else '-'} {abs(c)!r}" for c in self.centres)
        return ["1", *(self.EXPRESSION.format(z=f"(({s})/{self.width!r})") for s in shifts)]


class Gaussian(Local):
    """A constant and the bumps exp(−(x − centre)² / 2 width²) (PRML eq. 3.4).

    Args:
        centres: one for each bump. Their number is the degree.
        width: shared by all the bumps.

    >>> import jaxpoly as jp
    >>> jp.design_matrix([0.0], 1, Gaussian([0], width=1)).tolist()
    [[1.0, 1.0]]
    """

    EXPRESSION = "exp(-0.5*{z}**2)"

    def shape(self, z: Float[AnyArray, "n centres"], order: int) -> Design:
        bump = namespace(z).exp(-0.5 * z**2)
        return bump * HermiteE.basis(order)(-z) if order else bump


class Sigmoidal(Local):
    """A constant and the steps 1 / (1 + exp(−(x − centre) / width)) (PRML eq. 3.5).

    Args:
        centres: one for each step. Their number is the degree.
        width: shared by all the steps.

    >>> import jaxpoly as jp
    >>> jp.design_matrix([0.0], 1, Sigmoidal([0], width=1)).tolist()
    [[1.0, 0.5]]
    """

    EXPRESSION = "(0.5 + 0.5*tanh(0.5*{z}))"

    def shape(self, z: Float[AnyArray, "n centres"], order: int) -> Design:
        xp = namespace(z)
        s = xp.exp(-xp.logaddexp(0, -z))
        if order == 0:
            return s
        # s′ = s − s², so each derivative is a polynomial in s.
        in_s = slope = Polynomial([0, 1, -1])
        for _ in range(order - 1):
            in_s = in_s.deriv() * slope
        return in_s(s)
