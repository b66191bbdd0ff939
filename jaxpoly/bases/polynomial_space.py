"""Polynomials are fitted as Chebyshev series on the data's range, and reported in raw powers."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Float, Int

from jaxpoly.bases.basis import Span
from jaxpoly.bases.polynomial import CHEBYSHEV, POWERS, SCALED, Polynomial, conversion, products
from jaxpoly.bases.recurrence import differentiate, leja_rule
from jaxpoly.bases.refine import refine
from jaxpoly.bases.space import STATIC, Columns, Space, Square
from jaxpoly.core.arrays import namespace
from jaxpoly.core.triangle import Terms

_RUN = 2**17  # points sorted at a time, so that a long x is never copied whole


def distinct(x: Float[np.ndarray, " n"], enough: int) -> int:
    """The number of different values, counted no further than `enough`."""
    seen = set(x[: 4 * enough].tolist())
    if len(seen) < enough < len(x) / 4:
        for start in range(0, len(x), _RUN):
            seen.update(np.unique(x[start : start + _RUN])[:enough].tolist())
    return min(len(seen), enough)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class PolynomialSpace(Space):
    """`parameters` is the rule of the working basis."""

    basis: Polynomial = field(metadata=STATIC)

    @property
    def standardized(self) -> bool:
        return self.basis.family == "standardized"

    def raw_terms(self, x: Columns) -> Float[Any, "terms *points"]:
        return products(self.parameters, x)

    def terms(self, x: Float[np.ndarray, "inputs *points"]) -> Float[np.ndarray, "terms *points"]:
        return self.raw_terms(x)

    def derivatives(self, x: Float[np.ndarray, " n"], order: int) -> Float[np.ndarray, "terms n"]:
        return differentiate(self.parameters[..., 0], x, order)

    def kernel_inputs(self, x: Float[np.ndarray, "inputs *points"]) -> np.ndarray:
        return x

    def kernel_terms(self) -> Terms:
        return Partial(products, self.parameters)

    def working_to_own(self) -> Square:
        return conversion(self.parameters, self.basis.rule(self.degree, self.domain))

    def own_to_working(self) -> Square:
        return conversion(self.basis.rule(self.degree, self.domain), self.parameters)

    def working_to_reported(self) -> Square:
        return conversion(self.parameters, POWERS.rule(self.degree, self.domain))

    def own_to_reported(self, own: Float[np.ndarray, "rows terms"]) -> np.ndarray | None:
        # Far from 0, raw coefficients would cancel if they were converted from working ones.
        if not self.basis.raw:
            return None
        return own if self.column_std is None else own / self.column_std

    def rank(
        self, x: Float[np.ndarray, "inputs *sets n"], R: Float[np.ndarray, "*sets size size"]
    ) -> Int[Any, " *sets"]:
        if self.inputs > 1:
            return super().rank(x, R)
        if x.ndim == 2:
            return distinct(x[0], R.shape[-1])
        return np.minimum(R.shape[-1], 1 + np.count_nonzero(np.diff(np.sort(x[0])), axis=-1))

    def _comparable(self, R: np.ndarray) -> np.ndarray:
        return R

    @property
    def adaptable(self) -> bool:
        return self.inputs == 1

    def adapted(self, x: Float[np.ndarray, "inputs n"]) -> Self:
        return replace(self, parameters=leja_rule(x[0].astype(float), self.degree)[..., None])

    def for_series(self, span: Span, rescale: bool) -> Self:
        domain = (
            span if rescale else namespace(span).broadcast_to(self.domain[..., None], span.shape)
        )
        return replace(self, parameters=CHEBYSHEV.rule(self.degree, span), domain=domain)

    def check_pivoting(self) -> None:
        # Powers of the other x vanish beside an outlier's, and pivoting would lose them.
        nodes = np.abs(self.parameters[:, 0, 0])
        if self.basis != POWERS or not len(nodes):
            return
        if nodes.max() > np.median(nodes) * max(100, 1e8 ** (1 / len(nodes))):
            raise ValueError(
                f"x has a far outlier near ±{nodes.max():.6g}, beside which a penalty on raw "
                'powers cannot be computed accurately. Remove it, or use basis="scaled"'
            )

    def refined(self, reported: np.ndarray, *fit: Any) -> Float[np.ndarray, " terms"]:
        return refine(reported, self.terms, *fit) if self.inputs == 1 else reported

    def reported_terms(self, x: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, "terms n"]:
        return products(POWERS.rule(self.degree, self.domain), x)

    def in_u(self, span: Span, x: np.ndarray) -> tuple[Square, Float[np.ndarray, "terms n"]]:
        rule = SCALED.rule(self.degree, span)
        return conversion(self.parameters, rule), products(rule, x)

    def nodes(self) -> Float[np.ndarray, "inputs few"] | None:
        nodes = self.parameters[:, 0].T
        return nodes if self.adaptable and len(np.unique(nodes)) > 1 else None

    def numpy_series(
        self, coef: Float[np.ndarray, " terms"], span: Span
    ) -> np.polynomial.Chebyshev:
        if self.inputs > 1:
            return super().numpy_series(coef, span)
        span = span if np.ptp(span) else span + np.array([[-1], [1]])
        to_series = conversion(self.parameters, CHEBYSHEV.rule(self.degree, span))
        return np.polynomial.Chebyshev(to_series @ coef, domain=span[:, 0])
