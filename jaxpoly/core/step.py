"""One step of the elimination that every fit stands on. docs/numerics.md derives it.

To minimise ‖Rc − z‖² + λ‖Tc‖², with R and T upper triangular, make [R z; √λT 0] triangular, a
column at a time. Column k holds one entry of R and the penalty's rows up to k; one Householder
reflection folds those into row k. That solves the problem with k + 1 terms, so one pass serves
every degree. The batch (data sets, values of λ) is the last axes of every array.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxtyping import Float

from jaxpoly.core.arrays import AnyArray, column_dots, namespace

# The columns that are still to be eliminated, the last of which belongs to z. The first matrix is
# [T 0] after the reflections so far, without √λ. Each of the others starts as [output 0], and
# becomes output × [directions, −coef].
State = Sequence[Float[Any, "rows columns *batch"]]


class Change(NamedTuple):
    """A step subtracts column ⊗ row from each matrix of the state."""

    column: Float[Any, "rows *batch"]
    row: Float[Any, "columns *batch"]

    def outer(self) -> Float[Any, "rows columns *batch"]:
        return self.column[:, None] * self.row[None]


class Step(NamedTuple):
    """With H = RᵀR + λTᵀT cut to k + 1 terms, and sums and products over the steps j ≤ k:

    H⁻¹ = Σ directionⱼ directionⱼᵀ / pivotⱼ,  det H = Π pivotⱼ,  coef = Σ gainⱼ directionⱼ.
    """

    directions: list[Float[Any, "rows *batch"]]  # times each output
    coefs: list[Float[Any, "rows *batch"]]
    pivot: Float[Any, " *batch"]
    gain: Float[Any, " *batch"]


def step(
    state: State, k: Any, data_row: Float[AnyArray, "columns *#batch"], lam: Float[Any, " *#batch"]
) -> tuple[Step, list[Change]]:
    """Eliminate column k of the state, against the row of [R z] that leads it."""
    penalty, *outputs = state
    xp, column, lead = namespace(penalty), penalty[:, k], data_row[k]
    dots = column_dots(column[:, None], penalty)
    pivot = lead * lead + lam * dots[k]
    pivot = xp.where(pivot == 0, 1, pivot)  # an empty column gets coefficient 0
    norm = xp.copysign(xp.sqrt(pivot), lead)

    def row(under_dots: AnyArray, of_data: AnyArray) -> AnyArray:
        # λ / pivot can overflow only where the column has no penalty, and so multiplies zeros.
        of_dots = xp.minimum(lam / under_dots, xp.finfo(dots.dtype).max)
        return of_dots[None] * dots + of_data[None] * data_row

    # Each later column's projection on this one, and on the reflection's vector.
    shares = row(pivot, lead / pivot)
    reflection = Change(column, row(pivot + lead * norm, 1 / norm))

    gain, directions = shares[-1], [output[:, k] for output in outputs]
    coefs = [d * gain[None] - output[:, -1] for d, output in zip(directions, outputs, strict=True)]
    changes = [reflection, *(Change(direction, shares) for direction in directions)]
    return Step(directions, coefs, pivot, gain), changes
