"""Any positive semi-definite quadratic penalty."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

_ROUNDING = 1e-14  # relative to the largest eigenvalue, for each row


class Penalty:
    """The penalty ½ λ θᵀSθ on a basis's own coefficients θ, in place of ½ λ‖θ‖².

    As a prior it is flat, with unit density, along the null space of S, and a Gaussian of
    precision αS across it. So the evidence is finite even where S is singular.

    Args:
        matrix: S, symmetric and positive semi-definite, with a row for every term. That includes
            the intercept, which a row of zeros leaves free.

    Attributes:
        null_space: orthonormal columns that span the θ which cost nothing.
        log_determinant: the sum of the logarithms of the positive eigenvalues of S.

    >>> differences = np.diff(np.eye(3), axis=0)
    >>> penalty = Penalty(differences.T @ differences)
    >>> penalty.null_space.shape, round(float(np.exp(penalty.log_determinant)), 12)
    ((3, 1), 3.0)
    """

    def __init__(self, matrix: ArrayLike) -> None:
        S = _checked(matrix)
        # With a unit diagonal, a term that is penalised lightly is not mistaken for a free one.
        scale = np.sqrt(np.where(S.diagonal() > 0, S.diagonal(), 1))[:, None]
        values, vectors = np.linalg.eigh(S / scale / scale.T)
        rounding = _ROUNDING * len(S) * values[-1]
        if values[0] < -rounding or (S.diagonal() < 0).any():
            raise ValueError("penalty must be positive semi-definite, but it can be negative")
        free, vectors = values <= rounding, vectors / scale
        self.matrix = S
        self.null_space: Float[np.ndarray, "terms free"] = np.linalg.qr(vectors[:, free]).Q
        self._restate(vectors[:, ~free] / np.sqrt(values[~free]))

    @classmethod
    def from_root(cls, D: Float[np.ndarray, "rows terms"]) -> "Penalty":
        """‖Dθ‖², for a D whose rows are independent. It keeps digits that DᵀD would lose."""
        penalty, (Q, R) = cls.__new__(cls), np.linalg.qr(D.T, mode="complete")
        penalty.matrix, penalty.null_space = D.T @ D, Q[:, len(D) :]
        penalty._restate(np.linalg.solve(R[: len(D)], Q[:, : len(D)].T).T)
        return penalty

    def _restate(self, unit_cost: Float[np.ndarray, "terms penalised"]) -> None:
        # With θ = from_plain · w, the penalty is the plain one on all but the first `free` of w.
        self.from_plain = np.hstack([self.null_space, unit_cost])
        self.log_determinant = -2 * float(np.linalg.slogdet(self.from_plain).logabsdet)

    @property
    def free(self) -> int:
        return self.null_space.shape[1]

    def __repr__(self) -> str:
        return f"Penalty on {len(self.matrix)} terms, which leaves {self.free} free"


def _checked(matrix: ArrayLike) -> Float[np.ndarray, "terms terms"]:
    S = np.array(matrix)
    if S.dtype.kind not in "fiub" or S.ndim != 2 or len(S) != len(S.T) or not S.size:
        raise ValueError(f"penalty must be a square matrix of numbers, got {S.dtype} {S.shape}")
    S = S.astype(float)
    if not np.isfinite(S).all():
        raise ValueError("penalty must be finite")
    if np.abs(S - S.T).max() > 1e-12 * np.abs(S).max():
        raise ValueError("penalty must be symmetric; for the penalty ‖Dθ‖², pass D.T @ D")
    return S
