"""A spline is one cubic on each stretch of x, which spares most of the work on long data."""

import itertools
from dataclasses import dataclass, field

import jax
import numpy as np
from jaxtyping import Float

from jaxpoly.bases.space import STATIC, Piecewise, Space
from jaxpoly.bases.spline import CUBIC, Spline, horner
from jaxpoly.core.triangle import triangle

_RUN = 2**17  # points sorted into their stretches at a time
_FEW = 8  # points to a stretch, below which there is nothing to condense


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SplineSpace(Space):
    basis: Spline = field(metadata=STATIC)

    def _cubics(self, coef: Float[np.ndarray, " terms"]) -> Float[np.ndarray, "powers pieces"]:
        pieces = self.basis.pieces
        cubics = (pieces.cubics * np.append(0, coef[1:])[pieces.columns]).sum(axis=1)
        cubics[0] += coef[0]
        return cubics

    def shortcut(self, coef: np.ndarray, x: Float[np.ndarray, "1 n"]) -> Float[np.ndarray, " n"]:
        return horner(self._cubics(coef), *self.basis.pieces.locate(x[0].astype(float, copy=False)))

    def piecewise(self, coef: Float[np.ndarray, " terms"]) -> Piecewise:
        pieces = self.basis.pieces
        powers = pieces.width ** np.arange(CUBIC + 1)[:, None]
        return Piecewise(pieces.start, (self._cubics(coef) / powers).T)

    def joints(self) -> Float[np.ndarray, " knots"]:
        return self.basis.pieces.knots

    def condensed(
        self, x: Float[np.ndarray, "1 n"], y: np.ndarray, weights: np.ndarray | None, unit: float
    ) -> Float[np.ndarray, "rows terms+1"] | None:
        """The points of each stretch become the five rows of the triangle of [1 t t² t³ y]."""
        pieces, width = self.basis.pieces, CUBIC + 2
        if len(y) < _FEW * self.size:
            return None
        triangles = np.zeros((len(pieces.start), width, width))
        for first in range(0, len(y), _RUN):
            run = slice(first, first + _RUN)
            piece, t = pieces.locate(x[0, run].astype(float, copy=False))
            order = np.argsort(piece.astype(np.int16), kind="stable")
            t = t[order]
            local = np.array(
                [np.ones_like(t), t, t * t, t * t * t, y[run][order] / np.float64(unit)]
            )
            if weights is not None:
                local *= np.sqrt(weights[run][order])
            edges = np.bincount(piece + 1, minlength=len(triangles) + 1).cumsum().tolist()
            for i, (low, high) in enumerate(itertools.pairwise(edges)):
                if high > low:
                    triangles[i] = triangle(np.hstack([triangles[i].T, local[:, low:high]]).T)
        rows = np.zeros((len(triangles), width, self.size + 1))
        b_splines = triangles[..., :-1] @ pieces.cubics.transpose(2, 0, 1)
        np.put_along_axis(rows, pieces.columns.T[:, None], b_splines, axis=2)
        rows[..., 0], rows[..., -1] = triangles[..., 0], triangles[..., -1]
        return rows.reshape(-1, self.size + 1)
