"""The whole procedure, in which each data set picks its own degree and λ."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxpoly import _inputs
from jaxpoly._engine.pivoting import needs_pivoting
from jaxpoly._engine.reduce import pack, reduce_sets
from jaxpoly._engine.route import COMPILING, Route, choose_route
from jaxpoly._engine.shapes import pad, round_up
from jaxpoly._fitting.sweep import CRITERIA, sweep
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.estimators.pointwise import Job, Pointwise, Predictions, as_rows, raised
from jaxpoly.bases import Family
from jaxpoly.core.arrays import SLAB, AnyArray, each, namespace
from jaxpoly.core.eliminate import inverse_factor
from jaxpoly.core.scores import left_out_errors
from jaxpoly.core.triangle import Terms, weighted_columns

_LEAST_SLACK = 1e-9  # of 1 − h: enough to rank the cells, though not to report their scores
_ROUNDING = 1e-20  # a leave-one-out error this small is that of exact data
_SHORT = 512  # points, up to which data sets are swept side by side
_WIDTH = 16  # of them in a call


@dataclass(frozen=True)
class Tuned:
    """A study's estimator that is `sweep(x, y, degrees, lams).best(by)` on each data set.

    A grid's best cell is an oracle's choice. This is what choosing from the data really costs.

    Args:
        by: "auto", "loo", "gcv", "kfold" or "log_evidence", or several. They become the axis "by".
        folds: how many, for "kfold".

    >>> import jaxpoly as jp
    >>> study = jp.bias_variance(np.exp, noise=0.1, degrees=range(4), estimator=Tuned("loo"))
    >>> study.scores.by.values.tolist()
    ['loo']
    """

    by: str | Sequence[str] = "auto"
    folds: int = 5

    def __post_init__(self) -> None:
        names = ["auto", *(name for name in CRITERIA if name != "validation")]
        object.__setattr__(self, "by", _inputs.axis("by", self.by, _inputs.one_of, choices=names))
        _inputs.whole("folds", self.folds, least=2)


@dataclass(frozen=True, kw_only=True)
class Tuning(Pointwise):
    family: Family
    degrees: np.ndarray
    lams: np.ndarray
    folds: int

    def settings(self) -> dict[str, Any]:
        space = self.family.space(int(self.degrees.max()))
        return {
            "estimator": "Tuned",
            "degrees": self.degrees,
            "lams": self.lams,
            **space.settings(),
        }

    @property
    def random(self) -> bool:
        return "kfold" in self.axes["by"]

    @property
    def _side_by_side(self) -> bool:
        """Leave-one-out, in the plain case, is quick enough to be worth a kernel."""
        space = self.family.space(int(self.degrees.max()))
        alone = self.axes["by"].tolist() == ["loo"] and len(self.family.nests(self.degrees)) == 1
        plain = not space.standardized and space.penalty is None
        return alone and plain and self.source.n <= _SHORT

    def route(self, count: int) -> Route:
        if not (count and self._side_by_side):
            return Route(compiled=False)
        terms, n = self.family.size(int(self.degrees.max())), self.source.n
        work = count * len(self.lams) * terms * (terms**2 + 8 * n)
        return choose_route(("tuned", terms, len(self.lams), n), work, 3 * COMPILING)

    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        values, errors = np.full((len(job.y), self.cells, job.points.shape[2]), np.nan), {}
        doubtful = np.ones(len(job.y), bool)
        if self._side_by_side:
            values[:, 0], doubtful = self._by_leave_one_out(job, plan.route)
        for i in np.flatnonzero(doubtful).tolist():
            for cell, outcome in enumerate(self._by_sweep(job, i)):
                if isinstance(outcome, Exception):
                    values[i, cell], errors[i, cell] = np.nan, raised(outcome)
                else:
                    values[i, cell] = outcome
        return lambda: Predictions(values, errors)

    def _by_sweep(self, job: Job, i: int) -> list[np.ndarray | Exception]:
        family = self.family
        outcomes: list[np.ndarray | Exception] = []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a choice on the grid's edge is fair
            grid = sweep(
                as_rows(job.x[:, i], family.flat),
                job.y[i],
                self.degrees,
                self.lams,
                folds=self.folds if self.random else None,
                basis=family.basis,
                penalize_intercept=family.penalize_intercept,
                domain=family.domain.T,
                seed=self.whole_seed(job.seeds[i]),
            )
            for by in self.axes["by"].tolist():
                try:
                    outcomes.append(grid.best(by).curve.at(np.hstack([job.test, job.x[:, i]])))
                except ValueError as error:
                    outcomes.append(error)
        return outcomes

    def _by_leave_one_out(
        self, job: Job, route: Route
    ) -> tuple[Float[np.ndarray, "sets points+n"], Bool[np.ndarray, " sets"]]:
        """Each data set's predictions, and whether it needs the care of a sweep after all."""
        space, n = self.family.space(int(self.degrees.max())), self.source.n
        sizes, lams = np.sort(self.family.sizes(self.degrees)), np.sort(self.lams)
        inputs, y = space.kernel_inputs(job.x), job.y / self.unit
        points = np.moveaxis(pack(inputs, y, 1.0, (1, round_up(n, SLAB)))[0][:, :, 0], 1, 0)
        R = reduce_sets(Route(False), space, inputs, y, None, len(y))
        T = space.penalty_root if lams.any() else np.zeros_like(space.penalty_root)

        def choose(start: int) -> tuple:
            arrays = (a[start : start + _WIDTH] for a in (R, points))
            arrays = (pad(a, _WIDTH) if route.compiled else a for a in arrays)
            return route.run(
                _choose, space.kernel_terms(), *arrays, T, lams, sizes - 1, together=route.together
            )

        chosen = zip(*route.map(choose, range(0, len(y), _WIDTH)), strict=True)
        coef, sure = (np.concatenate(parts)[: len(y)] for parts in chosen)
        ranks = space.rank(job.x, R[:, :-1, :-1])
        for rank in np.unique(ranks).tolist():
            pivoted = needs_pivoting(space, sizes, lams, np.minimum(sizes, rank), rank >= n, n, 1.0)
            sure[ranks == rank] &= not pivoted.any()
        own = np.einsum("st,tsn->sn", coef, space.terms(job.x))
        return self.unit * np.hstack([coef @ space.terms(job.test), own]), ~sure


def _choose(
    terms: Terms,
    R: Float[AnyArray, "sets terms+1 terms+1"],
    points: Float[AnyArray, "sets inputs+2 n"],
    T: Float[AnyArray, "terms terms"],
    lams: Float[AnyArray, " lams"],
    steps: Int[AnyArray, " degrees"],
    *,
    together: bool,
) -> tuple[Float[AnyArray, "sets terms"], Bool[AnyArray, " sets"]]:
    """Each data set's fit of least leave-one-out error, and whether no rounding could change it."""
    xp, size = namespace(R), len(T)

    def choose(R: AnyArray, points: AnyArray) -> tuple[AnyArray, AnyArray]:
        factor = inverse_factor(R.transpose(1, 2, 0)[..., None], T[..., None, None], lams[None])
        root, gain = xp.moveaxis(factor[:, :size], 1, -1), factor[:, size]
        columns = weighted_columns(terms, points.swapaxes(0, 1)).swapaxes(0, 1)
        errors, slack = left_out_errors(columns, root, gain)
        errors = errors.sum(-1)[steps].swapaxes(0, 1).reshape(len(R), -1)
        best = xp.argmin(errors, axis=1)
        (degree, lam), sets = xp.divmod(best, len(lams)), xp.arange(len(R))
        reached = xp.arange(size)[:, None] <= steps[degree]
        coef = (xp.where(reached, gain[:, sets, lam], 0)[..., None] * root[:, sets, lam]).sum(0)
        # Exact data tie in many cells, and a sweep has the rule for that.
        sure = (slack[sets, lam].min(axis=1) > _LEAST_SLACK) & (errors[sets, best] > _ROUNDING)
        return coef, sure

    if together:
        return choose(R, points)
    in_pairs = (array.reshape(-1, 2, *array.shape[1:]) for array in (R, points))
    coef, sure = each(choose, *in_pairs, together=False)
    return coef.reshape(-1, size), sure.ravel()
