"""One step of the elimination that every fit stands on. docs/numerics.md derives it.

To minimise ‖Rc − z‖² + λ‖Tc‖², with R and T upper triangular, make [R z; √λT 0] triangular, a
column at a time. Column k holds one entry of R and the penalty's rows up to k; one Householder
reflection folds those into row k. That solves the problem with k + 1 terms, so one pass serves
every degree. The batch (data sets, values of λ) is the last axes of every array.
"""

from typing import Any, NamedTuple

from jaxtyping import Float

from jaxpoly.core.arrays import AnyArray, column_dots, namespace


class State(NamedTuple):
    """The columns that are still to be eliminated. The last one belongs to z."""

    penalty: Float[Any, "rows columns *batch"]  # [T 0] after the reflections so far, without √λ
    inverse: Float[Any, "rows columns *batch"]  # grows into the factor's inverse, beside −coef


class Change(NamedTuple):
    """A step subtracts column ⊗ row from each half of the state."""

    column: Float[Any, "rows *batch"]
    row: Float[Any, "columns *batch"]

    def outer(self) -> Float[Any, "rows columns *batch"]:
        return self.column[:, None] * self.row[None]


class Step(NamedTuple):
    """With H = RᵀR + λTᵀT cut to k + 1 terms, and sums and products over the steps j ≤ k:

    H⁻¹ = Σ directionⱼ directionⱼᵀ / pivotⱼ,  det H = Π pivotⱼ,  coef = Σ gainⱼ directionⱼ.
    """

    direction: Float[Any, "rows *batch"]
    pivot: Float[Any, " *batch"]
    gain: Float[Any, " *batch"]
    coef: Float[Any, "rows *batch"]


def step(
    state: State, k: Any, data_row: Float[AnyArray, "columns *#batch"], lam: Float[Any, " *#batch"]
) -> tuple[Step, tuple[Change, Change]]:
    """Eliminate column k of the state, against the row of [R z] that leads it."""
    xp = namespace(state.penalty)
    column, direction, lead = state.penalty[:, k], state.inverse[:, k], data_row[k]
    dots = column_dots(column[:, None], state.penalty)
    pivot = lead * lead + lam * dots[k]
    pivot = xp.where(pivot == 0, 1, pivot)  # an empty column gets coefficient 0

    def row(shift: Any) -> AnyArray:
        scale = 1 / (pivot + shift * lead)
        # λ / pivot can overflow only where the column has no penalty, and so multiplies zeros.
        of_dots = xp.minimum(lam * scale, xp.finfo(dots.dtype).max)
        return of_dots[None] * dots + ((lead + shift) * scale)[None] * data_row

    # The reflection's share of each column, and the finished row of the factor over its diagonal.
    reflected, finished = row(xp.copysign(xp.sqrt(pivot), lead)), row(0)
    gain = finished[-1]
    coef = direction * gain[None] - state.inverse[:, -1]
    return Step(direction, pivot, gain, coef), (
        Change(column, reflected),
        Change(direction, finished),
    )
