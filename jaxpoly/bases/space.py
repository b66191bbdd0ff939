"""The functions of one basis up to one degree, on one domain.

Fits are computed in a *working* basis, which is chosen to be well conditioned. λ penalises the
basis's *own* coefficients, and a model shows its *reported* ones. Here all three are the same;
`PolynomialSpace` tells them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Float, Int

from jaxpoly._pickling import HoldsFunctions
from jaxpoly.bases.basis import Basis, Bounded, Design, Span, traced
from jaxpoly.bases.penalty import Penalty
from jaxpoly.core.arrays import AnyArray, float64, namespace
from jaxpoly.core.triangle import Terms

HUGE = 1e140  # its square still fits in float64
_RUN = 8192  # points evaluated at a time
STATIC = {"static": True}  # marks a field that is no leaf of the pytree

Columns = Float[AnyArray, "inputs *points"]
Square = Float[Any, "terms terms *batch"]
PenaltyOfSize = Callable[[int], Penalty]


class Piecewise(NamedTuple):
    """Polynomials in x − start, each from its start to the next. The first lies before its own."""

    starts: Float[np.ndarray, " pieces"]
    coef: Float[np.ndarray, "pieces powers"]


def _as_given(terms: Float[AnyArray, "terms *points"]) -> AnyArray:
    return terms


def as_passed(x: Columns, flat: bool) -> AnyArray:
    """Points in the shape that a basis takes. They are a copy, which it cannot harm."""
    rows = x.reshape(len(x), -1).T
    return (rows[:, 0] if flat else rows).astype(float if namespace(x) is np else x.dtype)


def design_of(basis: Basis, x: Columns, degree: int, domain: Span, flat: bool) -> Design:
    """`basis.design`, with the type and shape of its answer checked."""
    points, ends = as_passed(x, flat), domain[:, 0] if flat else domain
    if namespace(x, domain) is np:
        with float64(), np.errstate(all="ignore"):
            design = np.asarray(basis.design(points, degree, ends))
    else:
        with traced(basis):
            design = basis.design(namespace(x, domain).asarray(points), degree, ends)
    if design.ndim != 2 or len(design) != len(points) or design.dtype.kind not in "fiub":
        raise ValueError(
            f"basis {basis} must give real numbers of shape ({len(points)}, terms), "
            f"got {design.dtype} of shape {design.shape}"
        )
    return design.astype(points.dtype)


def _plainly_independent(rows: Float[np.ndarray, "*sets rows columns"]) -> bool:
    """Whether no singular value is near 0. Cholesky's test takes a tenth of the time of an SVD."""
    gram = rows @ rows.mT
    margin = 1e-10 * np.einsum("...ii->...", gram)[..., None, None] * np.eye(rows.shape[-2])
    try:
        return bool(np.isfinite(np.linalg.cholesky(gram - margin)).all())
    except np.linalg.LinAlgError:
        return False


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Space(HoldsFunctions):
    basis: Basis = field(metadata=STATIC)
    degree: int = field(metadata=STATIC)
    size: int = field(metadata=STATIC)  # the number of terms
    flat: bool = field(metadata=STATIC)  # x was passed as (N,), not (N, d)
    free: int = field(metadata=STATIC)  # 1 if the first term is an intercept that λ leaves alone
    domain: Span
    parameters: Float[Any, "..."]  # what defines the working basis, beside the domain
    penalty: PenaltyOfSize | None = field(default=None, metadata=STATIC)  # if not the plain one
    column_std: Float[Any, "terms *batch"] | None = None  # what "standardized" divides by

    @property
    def inputs(self) -> int:
        return self.domain.shape[1]

    @property
    def standardized(self) -> bool:
        return False

    def with_std(self, column_std: Float[Any, "terms *batch"] | None) -> Self:
        return replace(self, column_std=column_std)

    # The working terms.

    def raw_terms(self, x: Columns) -> Float[Any, "terms *points"]:
        """The terms at NumPy or JAX points, whatever their values."""
        design = design_of(self.basis, x, self.degree, self.domain, self.flat)
        if design.shape[1] != self.size:
            raise ValueError(
                f"basis {self.basis} gave {self.size} terms at first, and then {design.shape[1]}"
            )
        return design.T.reshape(self.size, *x.shape[1:])

    def terms(self, x: Float[np.ndarray, "inputs *points"]) -> Float[np.ndarray, "terms *points"]:
        """The terms, held to what the basis promised wherever x is not a gap."""
        terms, known = self.raw_terms(x), np.isfinite(x).all(axis=0)
        wrong, promise = ~(np.abs(terms) < HUGE) & known, f"finite terms, under {HUGE:g}"
        if not wrong.any() and self.basis.constant:
            wrong, promise = (terms[:1] != 1) & known, "a first term of 1, as it declares"
        if wrong.any():
            term, *point = np.argwhere(wrong)[0]
            value = str(terms[term, *point]).replace("nan", "NaN")
            raise ValueError(
                f"basis {self.basis} must give {promise}, but term {term} is {value} at "
                f"x = {', '.join(f'{entry:.6g}' for entry in x[:, *point])}"
            )
        return terms

    def shortcut(self, coef: np.ndarray, x: Float[np.ndarray, "inputs n"]) -> np.ndarray | None:
        """coef · terms(x), if there is a quicker way to it than through the terms."""
        return None

    def values(self, coef: np.ndarray, x: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, " n"]:
        """coef · terms(x), a cache-sized run of points at a time."""
        values = np.empty(x.shape[1])
        for start in range(0, len(values), _RUN):
            run = x[:, start : start + _RUN]
            quick = self.shortcut(coef, run)
            values[start : start + _RUN] = coef @ self.terms(run) if quick is None else quick
        return values

    def condensed(
        self,
        x: Float[np.ndarray, "inputs n"],
        y: np.ndarray,
        weights: np.ndarray | None,
        unit: float,
    ) -> Float[np.ndarray, "rows terms+1"] | None:
        """A few rows with the triangle of √w [Φ y/unit], if there is a quick way to them."""
        return None

    @property
    def is_piecewise(self) -> bool:
        return len(self.joints()) > 0

    def joints(self) -> Float[np.ndarray, " knots"]:
        """The x at which the terms pass from one smooth piece to the next."""
        return np.zeros(0)

    def derivatives(self, x: Float[np.ndarray, " n"], order: int) -> Float[np.ndarray, "terms n"]:
        points, ends = as_passed(x[None], self.flat), as_passed(self.domain.T, self.flat)
        with float64():
            return np.asarray(self.basis.derivatives(points, self.degree, ends, order)).T

    def kernel_inputs(self, x: Float[np.ndarray, "inputs *points"]) -> np.ndarray:
        """What `kernel_terms` takes. A basis may be in NumPy, so it runs outside the kernel."""
        finite = np.isfinite(x).all(axis=0)  # where it is not, pass that on
        return self.terms(x) if finite.all() else np.where(finite, self.terms(x), x.sum(axis=0))

    def kernel_terms(self) -> Terms:
        return Partial(_as_given)

    # Changes of coefficients. Each is upper triangular.

    def working_to_own(self) -> Square:
        return np.eye(self.size)

    def own_to_working(self) -> Square:
        return np.eye(self.size)

    def working_to_reported(self) -> Square:
        return np.eye(self.size)

    def own_to_reported(self, own: Float[np.ndarray, "rows terms"]) -> np.ndarray | None:
        """None if the working coefficients are the better way there."""
        return None

    @cached_property
    def to_own(self) -> Square:
        with np.errstate(all="ignore"):  # columns that overflow are never used
            T = self.working_to_own()
            return T if self.column_std is None else self.column_std[:, None] * T

    @cached_property
    def from_own(self) -> Float[np.ndarray, "terms terms"]:
        """Column j is the function whose coefficient is own coefficient j."""
        with np.errstate(all="ignore"):
            A = self.own_to_working()
        if not np.abs(A).max() < HUGE:
            raise ValueError(
                f"degree {self.degree} is too high for this basis: its terms overflow at x near "
                f'{np.abs(self.domain).max():.3g}. Use basis="scaled" or rescale x'
            )
        return A if self.column_std is None else A / self.column_std

    @cached_property
    def penalty_root(self) -> Square:
        """T in the plain penalty λ‖Tc‖². Columns too large to square are 0, and are pivoted."""
        xp = namespace(self.to_own)
        T = xp.where(xp.abs(self.to_own).max(axis=0) < HUGE, self.to_own, 0)
        return xp.concatenate([0 * T[: self.free], T[self.free :]])

    def free_terms(self, size: int) -> int:
        """How many directions the penalty leaves alone, among the first `size` terms."""
        return self.free if self.penalty is None else self.penalty(size).free

    # What the data determine.

    def rank(
        self, x: Float[np.ndarray, "inputs *sets n"], R: Float[np.ndarray, "*sets size size"]
    ) -> Int[Any, " *sets"]:
        """How many of the first terms, whose triangle is R, the points x determine."""
        n = x.shape[-1]
        R = self._comparable(R[..., :n, :])
        if _plainly_independent(R):
            return np.full(R.shape[:-2], R.shape[-2])
        return np.linalg.matrix_rank(R, rtol=1e-14 * max(10, n**0.5))

    def _comparable(self, R: np.ndarray) -> np.ndarray:
        """Columns on one scale, so that one which is small only in its units still counts."""
        if isinstance(self.basis, Bounded):
            return R
        largest = np.abs(R).max(axis=-2, keepdims=True)
        return R / np.where(largest > 0, largest, 1)

    @property
    def adaptable(self) -> bool:
        """Whether `adapted` can find a better working basis."""
        return False

    def adapted(self, x: Float[np.ndarray, "inputs n"]) -> Self:
        """The same functions, in a working basis that is well conditioned on clustered points."""
        return self

    def for_series(self, span: Span, rescale: bool) -> Self:
        """A batch of spaces, for series that each have their own span, and domain if `rescale`."""
        return replace(self, parameters=namespace(span).zeros((0, span.shape[-1])))

    def check_pivoting(self) -> None:
        """Raise if a penalty that needs pivoting cannot be computed accurately even so."""

    def refined(self, reported: np.ndarray, *fit: Any) -> Float[np.ndarray, " terms"]:
        """An unpenalised fit's coefficients, with lost digits regained; `fit` as in `refine`."""
        return reported

    # Other ways to write a fit down.

    def reported_terms(self, x: Float[np.ndarray, "inputs n"]) -> Float[np.ndarray, "terms n"]:
        return self.terms(x)

    def in_u(self, span: Span, x: np.ndarray) -> tuple[Square, Float[np.ndarray, "terms n"]] | None:
        """The map to powers of u, which is x scaled from `span` to [−1, 1], and those at x."""
        return None

    def piecewise(self, coef: Float[np.ndarray, " terms"]) -> Piecewise | None:
        return None

    def nodes(self) -> Float[np.ndarray, "inputs few"] | None:
        """Some of the fitted x, if the working basis was adapted to them."""
        return None

    def numpy_series(
        self, coef: Float[np.ndarray, " terms"], span: Span
    ) -> np.polynomial.Chebyshev:
        raise ValueError("to_numpy needs a polynomial in one input")

    def settings(self) -> dict[str, Any]:
        """As attributes that any xarray file format can store."""
        return {
            "basis": repr(self.basis) if isinstance(self.basis, Bounded) else str(self.basis),
            "penalize_intercept": int(self.basis.constant and not self.free),
            "domain": self.domain.T.ravel(),
        }
