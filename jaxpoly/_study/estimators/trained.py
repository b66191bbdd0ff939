"""A fixed basis, trained by any optax optimiser."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxpoly import _inputs
from jaxpoly._study.estimators import batched
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.estimators.pointwise import Job, Pointwise, Predictions
from jaxpoly.bases import Family
from jaxpoly.core.descent import Carry, Walker
from jaxpoly.core.pivoting import plain_penalty
from jaxpoly.core.scores import column_std
from jaxpoly.core.triangle import triangle

if TYPE_CHECKING:
    import optax

_WIDTH = 32  # data sets in a call


@dataclass(frozen=True)
class Trained:
    """A study's estimator that descends `loss`, θ ← θ + update(∇loss), and stops after some steps.

    The study's `basis`, `degrees` and `lams` (0 by default) say what is trained.

    Args:
        optimizer: an optax object, such as `optax.adam(0.01)`.
        steps: the step counts at which the fit is scored. They become the axis "step".
        batch_size: rows in a shuffled minibatch. By default each step sees all the data.
        start_range: each data set starts uniformly within ± this. By default all start at 0.

    >>> import jaxpoly as jp
    >>> trained = Trained(jp.plain_descent(0.02), steps=[1, 100])
    >>> study = jp.bias_variance(np.exp, noise=0.1, degrees=2, estimator=trained, datasets=64)
    >>> int(study.best().step)
    100
    """

    optimizer: optax.GradientTransformation
    steps: _inputs.Grid
    batch_size: int | None = None
    start_range: float | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.optimizer, "update"):
            raise TypeError(
                f"optimizer must be an optax object like optax.adam(0.01), got {self.optimizer}"
            )
        object.__setattr__(self, "steps", _inputs.axis("steps", self.steps, _inputs.whole))
        if self.batch_size is not None:
            object.__setattr__(self, "batch_size", _inputs.whole("batch_size", self.batch_size, 1))
        if self.start_range is not None:
            _inputs.number("start_range", self.start_range)


@dataclass(frozen=True, kw_only=True)
class Training(Pointwise):
    """Its axes are degree, lam if any were given, and step."""

    how: Trained
    family: Family
    needs_jax = True

    def settings(self) -> dict[str, Any]:
        options = {name: getattr(self.how, name) or 0 for name in ("batch_size", "start_range")}
        space = self.family.space(int(self.axes["degree"].max()))
        return {"estimator": "Trained", **options, **space.settings()}

    @cached_property
    def _program(self) -> batched.Program:
        return batched.Program(self._train, self.source.seed)

    def _train(
        self, key: Array, X: Float[Array, "n terms"], y: Float[Array, " n"]
    ) -> Float[Array, "lams steps terms"]:
        n, size = X.shape
        start_key, batch_key = jax.random.split(key)
        how = self.how
        batch_size = None if how.batch_size is None else min(how.batch_size, n)
        reach = how.start_range or 0.0
        theta = jax.random.uniform(start_key, (size,), minval=-reach, maxval=reach)
        penalised = plain_penalty(size, self.family.free).diagonal()
        marks = np.sort(self.axes["step"])

        def walk(lam: Array) -> Float[Array, "steps terms"]:
            walker = Walker(X, y, lam * penalised, how.optimizer, batch_size, batch_key)

            def advance(step: Array, carry: Carry) -> Carry:
                return walker.advance(carry, step)[0]

            def leg(carry: Carry, ends: Array) -> tuple[Carry, Array]:
                carry = lax.fori_loop(ends[0], ends[1], advance, carry)
                return carry, carry.position.theta

            legs = jnp.column_stack([np.append(0, marks[:-1]), marks])
            return lax.scan(leg, walker.start(theta), legs)[1]

        paths = jax.vmap(walk)(jnp.asarray(self.axes.get("lam", np.zeros(1))))
        return paths[:, np.searchsorted(marks, self.axes["step"])]

    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        running, n = [], job.y.shape[1]
        for degree in self.axes["degree"].tolist():
            space = self.family.space(degree)
            working = np.moveaxis(space.terms(job.points), 0, -1)
            design = working @ space.from_own
            if space.standardized:
                R = triangle(np.dstack([working[:, -n:], job.y])).transpose(1, 2, 0)
                design /= column_std(R, space.from_own[..., None], n).T[:, None]
            thetas = self._program.launch(_WIDTH, job.seeds, design[:, -n:], job.y)
            running.append((thetas, design))
        return functools.partial(_predict, running)


def _predict(running: list[tuple[Callable, np.ndarray]]) -> Predictions:
    with np.errstate(all="ignore"):  # a run may have diverged
        each = [thetas().reshape(len(X), -1, X.shape[2]) @ X.mT for thetas, X in running]
    return Predictions(np.concatenate(each, axis=1), {})
