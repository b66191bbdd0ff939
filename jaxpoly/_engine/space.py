"""A basis fixed to a data set: its terms, its penalty, and which cells need pivoting."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly.core.bases import POWERS, Basis, Polynomial, Span
from jaxpoly.core.pivoting import HUGE, steady_lam


@dataclass(frozen=True, eq=False)
class Space:
    basis: Basis
    degree: int
    parameters: np.ndarray  # of the working basis
    domain: Span
    free: int  # 1 if the intercept is not penalised
    spreads: Float[np.ndarray, " terms"] | None = None  # what "standardized" divides by

    def size(self, degree: int | None = None) -> int:
        return self.basis.size(self.degree if degree is None else degree, self.domain.shape[1])

    def sizes(self, degrees: Int[np.ndarray, " degrees"]) -> Int[np.ndarray, " degrees"]:
        return np.array([self.size(degree) for degree in degrees.tolist()])

    def with_spreads(self, spreads: np.ndarray | None) -> "Space":
        return replace(self, spreads=spreads)

    def terms(self, x: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, "terms n"]:
        return self.basis.terms(self.parameters, x)

    def settings(self) -> dict[str, Any]:
        """As attributes that any xarray file format can store."""
        basis = getattr(self.basis, "family", None) or repr(self.basis)
        return {
            "basis": basis,
            "penalize_intercept": 1 - self.free,
            "domain": self.domain.T.ravel(),
        }

    @property
    def polynomial(self) -> bool:
        return isinstance(self.basis, Polynomial)

    @property
    def single_polynomial(self) -> bool:
        return self.polynomial and self.domain.shape[1] == 1

    @property
    def standardized(self) -> bool:
        return isinstance(self.basis, Polynomial) and self.basis.family == "standardized"

    @cached_property
    def to_own(self) -> Float[np.ndarray, "terms terms"]:
        with np.errstate(all="ignore"):  # columns that overflow are never used
            T = self.basis.to_own(self.parameters, self.domain)
            return T if self.spreads is None else self.spreads[:, None] * T

    @cached_property
    def members(self) -> Float[np.ndarray, "terms terms"]:
        """Column j is the function whose coefficient is own coefficient j."""
        with np.errstate(all="ignore"):
            A = self.basis.from_own(self.parameters, self.domain)
        if not np.abs(A).max() < HUGE:
            raise ValueError(
                f"degree {self.degree} is too high for this basis: its terms overflow at x near "
                f'{np.abs(self.domain).max():.3g}. Use basis="scaled" or rescale x'
            )
        return A if self.spreads is None else A / self.spreads

    @cached_property
    def penalty(self) -> Float[np.ndarray, "terms terms"]:
        """T in λ‖Tc‖². Columns too large to square are zero; their cells are pivoted."""
        T = np.where(np.abs(self.to_own).max(axis=0) < HUGE, self.to_own, 0)
        T[: self.free] = 0
        return T

    @cached_property
    def _steady_lams(self) -> Float[np.ndarray, " terms"]:
        with np.errstate(all="ignore"):
            return np.minimum.accumulate(steady_lam(self.to_own, self.free))

    def spreads_from(
        self, triangles: Float[np.ndarray, "*sets terms+1 terms+1"], n: int
    ) -> Float[np.ndarray, "*sets terms"]:
        """Each member's standard deviation. Row 0 of a triangle is the mean, the rest centred."""
        centred = triangles[..., 1:, :-1] @ self.members
        spreads = np.hypot.reduce(centred, axis=-2) / np.sqrt(max(n - 1, 1))
        # A term that is constant on the data shows only rounding noise, and is left as it is.
        noise = 1e-13 * np.abs(self.members[1:]).sum(axis=0)
        return np.where(spreads > noise, spreads, 1.0)

    def too_weak(
        self, sizes: Int[np.ndarray, " degrees"], lams: Float[np.ndarray, " lams"], least: float
    ) -> Bool[np.ndarray, "degrees lams"]:
        """Cells where the penalty on some function of unit size is less than `least`."""
        largest = np.maximum.accumulate((self.members**2).sum(axis=0))[sizes - 1]
        return lams < least * largest[:, None]

    def needs_pivoting(
        self,
        sizes: Int[np.ndarray, " degrees"],
        lams: Float[np.ndarray, " lams"],
        ranks: Int[np.ndarray, " degrees"],
        consistent: bool,
        total_weight: float,
    ) -> Bool[np.ndarray, "degrees lams"]:
        cells = np.zeros((len(sizes), len(lams)), bool)
        if lams.any():
            cells = lams > self._steady_lams[sizes - 1, None] * total_weight
            if cells.any() and self.basis == POWERS:
                self._refuse_far_outlier()
        if (ranks < sizes).any():
            # The penalty alone decides some terms, so it must outweigh the data's rounding
            # errors. Those count twice over unless the fit can pass through every point.
            least = total_weight * (1e-12 if consistent else 1e-6)
            cells |= (ranks < sizes)[:, None] & self.too_weak(sizes, lams, least)
        return cells

    def _refuse_far_outlier(self) -> None:
        """Powers of the other x vanish beside an outlier's, and pivoting would lose them."""
        nodes = np.abs(self.parameters[:, 0, 0])
        if len(nodes) and nodes.max() > np.median(nodes) * max(100, 1e8 ** (1 / len(nodes))):
            raise ValueError(
                f"x has a far outlier near ±{nodes.max():.6g}, beside which a penalty on raw "
                'powers cannot be computed accurately. Remove it, or use basis="scaled"'
            )
