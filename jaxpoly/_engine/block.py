"""Solved cells that share a factorisation for each λ."""

import abc
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly.bases import Space
from jaxpoly.core.scores import dof_shares
from jaxpoly.core.spectrum import Spectrum

Vectors = Float[np.ndarray, "*any variables"]


class Variables(NamedTuple):
    """New variables w for one degree, whose penalty is the plain ‖w[free:]‖².

    The data see only the first few, as many as the rank. A block solves for those; the rest are 0.
    """

    to_working: Float[np.ndarray, "terms size"]
    to_own: Float[np.ndarray, "terms size"]


@dataclass(frozen=True)
class Block(abc.ABC):
    """A rectangle of the grid. Its variables are the working coefficients, unless `restated`.

    After step k the minimiser is Σ gainⱼ rootⱼ and the inverse Hessian is Σ rootⱼ rootⱼᵀ, over
    j ≤ k.
    """

    space: Space
    rows: Int[np.ndarray, " degrees"]  # places in the grid
    columns: Int[np.ndarray, " lams"]
    steps: Int[np.ndarray, " degrees"]  # the step at which each degree is solved
    triangle: Float[np.ndarray, "variables+1 variables+1"]
    penalty_root: Float[np.ndarray, "variables variables"]
    free: int
    restated: Variables | None
    gain: Float[np.ndarray, "lams variables"]
    pivot: Float[np.ndarray, "lams variables"]

    @property
    @abc.abstractmethod
    def root(self) -> Float[np.ndarray, "lams steps variables"]: ...

    @abc.abstractmethod
    def minimisers(self) -> Float[np.ndarray, "lams degrees variables"]: ...

    @abc.abstractmethod
    def dof(self) -> Float[np.ndarray, "lams degrees"]: ...

    def working(self, vectors: Vectors) -> Float[np.ndarray, "*any terms"]:
        count = vectors.shape[-1]
        if self.restated is not None:
            return vectors @ self.restated.to_working[:, :count].T
        higher = np.zeros((*vectors.shape[:-1], self.space.size - count))
        return np.concatenate([vectors, higher], axis=-1)

    def own(self, vectors: Vectors) -> Float[np.ndarray, "*any terms"]:
        to_own = self.space.to_own if self.restated is None else self.restated.to_own
        return vectors @ to_own[:, : vectors.shape[-1]].T

    def put(self, grid: np.ndarray, values: Float[np.ndarray, "lams degrees ..."]) -> None:
        grid[self.rows[:, None], self.columns] = values.swapaxes(0, 1)


@dataclass(frozen=True)
class Eliminated(Block):
    inverse: Float[np.ndarray, "lams steps variables"]

    @property
    def root(self) -> Float[np.ndarray, "lams steps variables"]:
        return self.inverse

    def minimisers(self) -> Float[np.ndarray, "lams degrees variables"]:
        return (self.root * self.gain[..., None]).cumsum(axis=1)[:, self.steps]

    def dof(self) -> Float[np.ndarray, "lams degrees"]:
        return dof_shares(self.triangle, self.root).cumsum(axis=1)[:, self.steps]


@dataclass(frozen=True)
class Diagonal(Block):
    """One degree, in the variables of its spectrum, where there is nothing to eliminate."""

    spectrum: Spectrum
    of_rows: bool  # the spectrum is that of the data's own rows, not of their triangle

    @property
    def root(self) -> Float[np.ndarray, "lams steps variables"]:
        return np.eye(self.pivot.shape[1]) / np.sqrt(self.pivot)[:, None]

    def minimisers(self) -> Float[np.ndarray, "lams 1 variables"]:
        return (self.gain / np.sqrt(self.pivot))[:, None]

    def dof(self) -> Float[np.ndarray, "lams 1"]:
        return (self.spectrum.s**2 / self.pivot).sum(axis=1, keepdims=True)
