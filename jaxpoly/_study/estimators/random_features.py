"""Ridge regression on features that are drawn anew for each data set."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy.linalg import lapack

from jaxpoly._study.estimators import batched
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.estimators.linear import unpenalised_tails
from jaxpoly._study.estimators.pointwise import Job, Pointwise, Predictions, as_rows
from jaxpoly.bases.basis import Design, Points
from jaxpoly.bases.features import Features
from jaxpoly.core.arrays import float64
from jaxpoly.core.smoother import ridge_smoother
from jaxpoly.core.triangle import triangle

_WIDTH = 4  # data sets whose features are drawn in one call
_BLOCK = 16  # columns that LAPACK reflects at a time
_SVD_COST = 100  # of an SVD of m rows and more columns, in m³ operations of a blocked QR


def drawn_features(basis: Features, key: jax.Array, x: Points) -> Design:
    return basis.fixed(key).all_features(x)


@dataclass(frozen=True, kw_only=True)
class RandomFeatures(Pointwise):
    """Its axes are degree and lam."""

    basis: Features
    free: int
    needs_jax = True

    def settings(self) -> dict[str, Any]:
        return {"basis": str(self.basis), "penalize_intercept": self.basis.constant - self.free}

    def heavy_tails(self) -> tuple[np.ndarray, np.ndarray]:
        degrees, lams = self.axes.values()
        return unpenalised_tails(self.source, degrees, degrees + self.basis.constant, lams, False)

    def plan(self, count: int, expected: int, chunk: int | None) -> Plan:
        return super().plan(count, expected, chunk or 2 * _WIDTH)

    @property
    def random(self) -> bool:
        return True

    @cached_property
    def _program(self) -> batched.Program:
        return batched.Program(functools.partial(drawn_features, self.basis), self.source.seed)

    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        points = as_rows(job.points, self.source.flat)
        try:
            features = self._program.launch(_WIDTH, job.seeds, points)
        except jax.errors.JAXTypeError:  # written in NumPy
            drawn = self._one_at_a_time(job.seeds, points)
            return lambda: self._predict(drawn, job.y)
        return lambda: self._predict(features(), job.y)

    def _one_at_a_time(
        self, seeds: Int[np.ndarray, " sets"], points: Float[np.ndarray, "sets points *inputs"]
    ) -> Float[np.ndarray, "sets points features"]:
        drawn = []
        with float64():
            for number, x in zip(seeds.astype(np.uint32), points, strict=True):
                key = batched.key_of(self.source.seed, number)
                drawn.append(drawn_features(self.basis, key, x))
            return np.array(drawn, float)

    def _predict(
        self, features: Float[np.ndarray, "sets points features"], y: np.ndarray
    ) -> Predictions:
        sets, n = y.shape
        degrees, lams = self.axes.values()
        constant = int(self.basis.constant)
        own = features[:, -n:, : degrees.max()]
        if not np.isfinite(own).all():
            raise ValueError(f"basis {self.basis} must give finite terms, but gave NaN or inf")
        problems = np.dstack([np.ones((sets, n, constant)), own, y])
        coef = _ridge(problems, degrees + constant, lams, self.free)
        coef = coef.reshape(sets, self.cells, -1)
        values = coef[..., constant:] @ features[..., : degrees.max()].mT
        return Predictions(values + coef[..., :constant].sum(axis=2, keepdims=True), {})


def _ridge(
    problems: Float[np.ndarray, "sets n terms+1"],
    sizes: Int[np.ndarray, " widths"],
    lams: Float[np.ndarray, " lams"],
    free: int,
) -> Float[np.ndarray, "sets widths lams terms"]:
    """One SVD for each width serves every λ, and one QR for each λ serves every width."""
    sets, n, terms = problems[..., :-1].shape
    coef = np.zeros((sets, len(sizes), len(lams), terms))
    if len(lams) * 2 * n * terms**2 < _SVD_COST * (np.minimum(sizes, n) ** 3).sum():
        # Below this, λ cannot hold the directions that rounding alone has made.
        least = np.finfo(float).eps * (problems[..., :-1] ** 2).sum(axis=1).max()
        if lams.min() > least:
            for i, j in np.ndindex(sets, len(lams)):
                coef[i, :, j] = _every_width(problems[i], sizes, lams[j], free)
            return coef
    R = triangle(problems)[:, :n]
    for row, size in enumerate(sizes.tolist()):
        with np.errstate(all="ignore"):
            smoother, _ = ridge_smoother(R[:, :size, :size], R[:, :size, -1], lams, None, free)
        coef[:, row, :, :size] = smoother.coef()
    return coef


def _every_width(
    problem: Float[np.ndarray, "n terms+1"],
    sizes: Int[np.ndarray, " widths"],
    lam: float,
    free: int,
) -> Float[np.ndarray, "widths terms"]:
    """The triangle of √λ I over [Φ y] holds that of each narrower Φ in its corner."""
    places = np.arange(problem.shape[1])
    penalty = np.diag(np.sqrt(lam) * (places >= free)).T  # in the order that LAPACK takes
    R = lapack.dtpqrt(0, min(_BLOCK, len(places)), penalty, problem, overwrite_a=True)[0]
    sides = np.where(places < sizes[:, None], R[:, -1], 0)
    return lapack.dtrtrs(R, sides.T)[0].T[:, :-1]
