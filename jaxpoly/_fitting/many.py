"""One fit for each of very many series."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _text
from jaxpoly._engine.problem import prepare
from jaxpoly._engine.runtime import bucket, kernel, on_cpu, pad, parallel, power_of_two, tiles
from jaxpoly._fitting.fit import fit_problem
from jaxpoly._model.model import Model, noise_estimate
from jaxpoly.core.bases import Basis
from jaxpoly.core.series import Series, Settings, fit_series

_fit_chunk = kernel(fit_series, "how")


def fit_many(
    x: ArrayLike,
    y: ArrayLike,
    degree: int | None = None,
    lam: float = 0.0,
    *,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
) -> "Fits":
    """`fit` for each row of y, of shape (series, n); x has that shape too, or is shared, (n,).

    NaN and masked entries are gaps, and are left out of their own series only. Labels decide
    the axis: `fit_many(da.time, da)` and `fit_many(frame.index, frame)` fit along time.
    """
    x, y, origin, axis = _inputs.series(x, y)
    kind = _inputs.basis(basis)
    degree, lam = _inputs.degree(degree, kind, 1), _inputs.number("lam", lam)
    how = Settings(kind, degree, _inputs.free_intercept(penalize_intercept), lam > 0)
    scale = None if domain is None else _inputs.span("domain", domain, 1, origin)
    days = None if scale is None else scale[:, 0]  # the domain, as numbers like x
    count, size = len(y), kind.size(degree, 1)
    shape = kind.parameters(degree, np.zeros((2, 1))).shape
    done = Series(
        *(np.empty((*rows, count)) for rows in ((size,), (size,), shape, ())),
        *(np.zeros(count, dtype) for dtype in (int, bool, bool)),
    )

    def single(x: np.ndarray, y: np.ndarray, needs_rank: bool) -> Model | None:
        sample = _inputs.sample(x, y, missing="drop")
        problem = prepare(sample, kind, degree, lam, penalize_intercept, days)
        if needs_rank and problem.rank(size) < size:
            return None
        return fit_problem(problem, lam)

    if x.ndim == 1 and np.isfinite(x).all() and (model := single(x, np.zeros(len(x)), True)):
        _share_factor(model, x, y, done)
    every_x = np.broadcast_to(x, y.shape)
    _fit_lanes(every_x, y, np.flatnonzero(~done.ok), lam, scale, how, done)
    # The few series that are clustered, or need pivoting, take the careful route of `fit`.
    for row in np.flatnonzero(done.ok & ~done.trusted):
        done.ok[row] = bool(model := single(every_x[row], y[row], lam == 0))
        if model:
            done.coef[:, row], done.working[:, row] = model.coef, model.working
            done.parameters[..., row], done.residual_se[row] = (
                model.space.parameters,
                model.residual_se,
            )
    if not done.ok.all():
        for array in (done.coef, done.working, done.parameters, done.residual_se):
            array[..., ~done.ok] = np.nan
    return Fits(
        done.coef.T,
        done.residual_se,
        done.n,
        done.ok,
        kind,
        done.working,
        done.parameters,
        origin,
        axis,
    )


def _share_factor(
    model: Model, x: np.ndarray, y: Float[np.ndarray, "series n"], done: Series
) -> None:
    """Series with no gaps on the same x need one factorisation between them."""
    Q = model.root @ model.space.terms(x[None])
    done.parameters[:], done.n[:] = model.space.parameters[..., None], model.n
    per_root = noise_estimate(1.0, model.n - model.dof)
    for rows in tiles(len(y), 2**16 // len(x)):
        with np.errstate(all="ignore"):
            gains = y[rows] @ Q.T
            residuals = y[rows] - gains @ Q
            errors = np.einsum("sn,sn->s", residuals, residuals)
            done.working[:, rows], done.coef[:, rows] = (
                (gains @ model.root).T,
                (gains @ model._reported[1:]).T,
            )
        done.residual_se[rows] = per_root * np.sqrt(errors)
        # Gaps show as NaN. They, and squares that left the range of floats, are done over.
        in_range = (errors > 1e-280) | (np.abs(gains).max(axis=1) > 1e-120) | ~gains.any(axis=1)
        done.ok[rows] = done.trusted[rows] = np.isfinite(errors) & in_range


def _fit_lanes(
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    lam: float,
    domain: Any,
    how: Settings,
    done: Series,
) -> None:
    n, length = y.shape[1], 8 * bucket(-(-y.shape[1] // 8))
    per_series = length * (len(done.coef) + 1)
    lanes, blocks = power_of_two(2**22 // per_series), 1
    if on_cpu():
        # Fewer than 64 lanes vectorise badly, which costs more than overflowing the cache.
        lanes = min(128 if per_series < 512 else 64, power_of_two(2**19 // per_series))
        blocks = min(32, 2**19 // (lanes * per_series) + 1) if len(rows) > 4 * lanes else 1

    def work(part: Int[np.ndarray, " series"]) -> None:
        count, xy = len(part), np.empty((blocks, 2, lanes, length))
        xy[..., n:] = np.nan
        run: Any = slice(part[0], part[-1] + 1) if part[-1] - part[0] < count else part
        for i, values in enumerate((x, y)):
            xy[:, i, :, :n] = pad(values[run], blocks * lanes).reshape(blocks, lanes, n)
        results = _fit_chunk(xy, lam, domain, how=how)
        for target, result in zip(done, results, strict=True):
            target[..., run] = result[..., :count]

    step = blocks * lanes
    list(parallel(work, (rows[start : start + step] for start in range(0, len(rows), step))))


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """What `fit_many` returns. A series that could not be fitted has `ok` False and NaNs."""

    coef: Float[np.ndarray, "series terms"]  # as `Model.coef`
    residual_se: Float[np.ndarray, " series"]
    n: Int[np.ndarray, " series"]  # points used
    ok: Bool[np.ndarray, " series"]
    _basis: Basis
    _working: Float[np.ndarray, "terms series"]
    _parameters: Float[np.ndarray, "... series"]
    origin: _inputs.Time | None  # if set, x is times, counted in days from here
    _axis: _inputs.Axis  # the labels of the series

    def __call__(self, x: ArrayLike) -> Float[np.ndarray, "series points"]:
        """Every series' curve at x, of shape (points,) or (series, points)."""
        if len(_inputs.labelled(x).axes) == 2:
            x = _inputs.aligned("x", x, "the fitted y", [self._axis])
        points: np.ndarray = np.atleast_2d(_inputs.positions("x", x, self.origin))
        _inputs.require_finite("x", points, gaps=True)
        count = len(self.ok)
        if points.ndim != 2 or not points.size or len(points) not in (1, count):
            raise ValueError(
                f"x must have shape (points,) or ({count}, points), got {points.shape}"
            )
        curves = np.empty((count, points.shape[1]))
        points = np.broadcast_to(points, curves.shape)
        for rows in tiles(count, 2**15 // points.shape[1]):
            with np.errstate(invalid="ignore"):
                terms = self._basis.terms(self._parameters[..., rows], points[None, rows])
            curves[rows] = np.einsum("ts,tsp->sp", self._working[:, rows], terms)
        return _inputs.with_gaps(curves, points[None])

    @_text.printed
    def __repr__(self) -> str:
        failed = np.flatnonzero(~self.ok)
        text = f"{len(self.ok):,} series, {self.coef.shape[1]} coefficients each"
        if len(failed):
            text += (
                f"\n{len(failed):,} could not be fitted (too few distinct points, or an infinite "
                f"value): rows {_inputs.show(failed.tolist())}"
            )
        return text
