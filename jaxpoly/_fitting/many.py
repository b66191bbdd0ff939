"""One fit for each of very many series."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs, _progress, _text
from jaxpoly._engine.gaps import fit_with_gaps
from jaxpoly._engine.problem import prepare
from jaxpoly._engine.route import AT_ONCE, COMPILING, Route, choose_route
from jaxpoly._engine.series import LONG, Series, fit_series, lengths_of
from jaxpoly._engine.shapes import CACHE, pad, power_of_two, tiles
from jaxpoly._fitting.one_cell import model_of
from jaxpoly._inputs import Values
from jaxpoly._model.model import Model
from jaxpoly.bases import Basis, Space
from jaxpoly.core.arrays import SLAB, ceil_div
from jaxpoly.core.scores import per_freedom

_MOST_PRODUCTS = 2**23  # of two terms at a point, that series with gaps may share


@_progress.reported
def fit_many(
    x: Values,
    y: Values,
    degree: int | None = None,
    lam: float = 0.0,
    *,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
) -> "Fits":
    """`fit` each of many series. NaN and masked entries are gaps in their own series only.

    Args:
        x: of y's shape, or shared, of shape (n,). Labels decide the axis: `fit_many(da.time, da)`
            and `fit_many(frame.index, frame)` fit along time.
        y: a row for each series, of shape (series, n) or (…, n); or a DataArray of any shape.
        degree, lam, basis, penalize_intercept: as in `fit`, but nothing is chosen.
        domain: as in `fit`. By default a polynomial takes each series' own range, and any other
            basis the range of them all.

    Returns:
        `Fits`, with `coef` and `stderr` for each series, labelled like a DataArray's other axes.

    >>> fit_many([0, 1, 2], [[1, 3, 5], [2, np.nan, 8]], 1).coef.round(12).tolist()
    [[1.0, 2.0], [2.0, 3.0]]
    """
    x, y, origin, layout = _inputs.series(x, y)
    extent = _inputs.Sample(_extent(x), np.zeros(0), origin=origin)
    family = _inputs.family(extent, basis, penalize_intercept, domain)
    family.plain_penalty("fit_many")
    degree, lam = _inputs.degree(degree, family), _inputs.number("lam", lam)
    space, count, rescale = family.space(degree), len(y), domain is None
    done = Series(
        coef=np.empty((space.size, count)),
        stderr=np.empty((space.size, count)),
        working=np.empty((space.size, count)),
        parameters=np.empty((*space.parameters.shape, count)),
        residual_se=np.empty(count),
        n=np.zeros(count, int),
        ok=np.zeros(count, bool),
        trusted=np.zeros(count, bool),
    )

    def single(x: np.ndarray, y: np.ndarray, needs_rank: bool) -> Model | None:
        sample = _inputs.sample(x, y, missing="drop")
        problem = prepare(sample, family.for_series(sample.x, rescale), degree, lam)
        if needs_rank and problem.rank(space.size) < space.size:
            return None
        return model_of(problem, lam, family.span)

    if x.ndim == 1 and np.isfinite(x).all() and (model := single(x, np.zeros(len(x)), True)):
        _share_factor(model, x, y, done)
    every_x = np.broadcast_to(x, y.shape)
    _side_by_side(space, every_x, y, lam, rescale, done)
    # The few series that are clustered, or need pivoting, take the careful route of `fit`.
    for row in _progress.track(np.flatnonzero(done.ok & ~done.trusted), "series"):
        model = single(every_x[row], y[row], lam == 0)
        done.ok[row] = model is not None
        if model is not None:
            done.coef[:, row], done.working[:, row] = model.coef, model.curve.coef
            done.stderr[:, row] = model.stderr
            done.parameters[..., row] = model.space.parameters
            done.residual_se[row] = model.residual_se
    if not done.ok.all():
        for array in (done.coef, done.stderr, done.working, done.parameters, done.residual_se):
            array[..., ~done.ok] = np.nan
    terms = space.basis.labels(degree, ["x"])
    coef, stderr = (layout.restore(array.T, "term", terms) for array in (done.coef, done.stderr))
    residual_se, n, ok = map(layout.restore, (done.residual_se, done.n, done.ok))
    hidden = space, done.working, done.parameters, layout
    return Fits(coef, stderr, residual_se, n, ok, origin, *hidden)


def _extent(x: np.ndarray) -> Float[np.ndarray, "1 points"]:
    """A few points across the range of the finite x."""
    low, high = np.fmin.reduce(x, axis=None), np.fmax.reduce(x, axis=None)
    if not np.isfinite([low, high]).all():
        finite = x[np.isfinite(x)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    return np.linspace(float(low), float(high), 5)[None]


def _share_factor(
    model: Model, x: np.ndarray, y: Float[np.ndarray, "series n"], done: Series
) -> None:
    """Series on the same x need one factorisation between them, unless their gaps are wide."""
    Q, to_reported = model.root @ model.space.terms(x[None]), model.reported[1:]
    done.parameters[:], done.n[:] = model.space.parameters[..., None], model.n
    spreads, gapped = lengths_of(to_reported[..., None]), False
    # Under a penalty, gaps can change a series' domain, and so what is penalised.
    takes_gaps = not model.lam and len(Q) * Q.size <= _MOST_PRODUCTS
    for rows in _progress.track(tiles(len(y), CACHE // len(x)), "blocks of series"):
        with np.errstate(all="ignore"):
            if not gapped:
                gains = Q @ y[rows].T
                gapped = takes_gaps and bool(np.isnan(gains[0]).any())
            if gapped:
                gains, root, errors, done.n[rows], trusted = fit_with_gaps(Q, y[rows])
                spreads = lengths_of(to_reported.T @ root)
            else:
                residuals = y[rows] - gains.T @ Q
                errors, trusted = np.einsum("sn,sn->s", residuals, residuals), np.array(True)
            noise = np.sqrt(errors * per_freedom(done.n[rows] - model.dof))
            done.working[:, rows], done.coef[:, rows] = model.root.T @ gains, to_reported.T @ gains
            done.residual_se[rows], done.stderr[:, rows] = noise, noise * spreads
        # Gaps show as NaN. They, and squares that left the range of floats, are done over.
        in_range = (errors > 1e-280) | (np.abs(gains).max(axis=0) > 1e-120) | ~gains.any(axis=0)
        done.ok[rows] = trusted & np.isfinite(errors) & in_range
        done.trusted[rows] = done.ok[rows] | (gapped & (done.n[rows] < len(Q)))


def _layout(route: Route, count: int, per_series: int) -> tuple[int, int]:
    """Blocks in a call, and series in a block."""
    if not route.compiled:
        return 1, ceil_div(count, ceil_div(count * per_series, 2 * CACHE))
    if route.on_gpu:
        return 1, min(power_of_two(32 * CACHE // per_series), power_of_two(count))
    # Fewer than 64 series vectorise badly, which costs more than overflowing the cache.
    width = min(128 if per_series < 512 else 64, power_of_two(4 * CACHE // per_series))
    if count <= 4 * width:
        return 1, width
    return min(32, 4 * CACHE // (width * per_series) + 1), width


def _side_by_side(
    space: Space, x: np.ndarray, y: np.ndarray, lam: float, rescale: bool, done: Series
) -> None:
    """Fit the series that are not yet `done`."""
    (rows,), n = np.nonzero(~done.trusted), y.shape[1]
    if not len(rows):
        return
    work = len(rows) * n * space.size * (4 * space.size + 20)
    route = choose_route(("series", space.size, n, lam > 0), work, 2 * COMPILING)
    if n > LONG and not route.on_gpu:
        route = AT_ONCE
    length = SLAB * route.room(ceil_div(n, SLAB))
    blocks, width = _layout(route, len(rows), length * (space.size + 1))

    def read(part: Int[np.ndarray, " series"]) -> tuple[Any, np.ndarray]:
        run = slice(part[0], part[-1] + 1) if part[-1] - part[0] < len(part) else part
        return run, space.kernel_inputs(x[run][None])

    def solve(task: tuple[Any, np.ndarray]) -> int:
        run, inputs = task
        points = np.empty((blocks, len(inputs) + 1, width, length))
        points[..., n:] = np.nan
        for i, values in enumerate([*inputs, y[run]]):
            points[:, i, :, :n] = pad(values, blocks * width).reshape(blocks, width, n)
        results = route.run(
            fit_series, space, points, np.array(lam), rescale=rescale, penalised=lam > 0
        )
        for target, result in zip(done, results, strict=True):
            target[..., run] = result[..., : inputs.shape[1]]
        return inputs.shape[1]

    step = blocks * width
    with _progress.stage(len(rows), "series") as advance:
        for count in route.map(
            solve, (read(rows[i : i + step]) for i in range(0, len(rows), step))
        ):
            advance(count)


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """What `fit_many` returns. A series that could not be fitted has `ok` False and NaNs."""

    coef: Values  # (…, terms), as `Model.coef`. Like the next four, a DataArray if y was one
    stderr: Values
    residual_se: Values
    n: Values  # points used
    ok: Values
    origin: _inputs.Time | None  # if set, x is times, counted in days from here
    _space: Space
    _working: Float[np.ndarray, "terms series"]
    _parameters: Float[np.ndarray, "... series"]
    _layout: _inputs.Layout

    def __call__(self, x: Values) -> Values:
        """Predict.

        Args:
            x: shared points, or a row of them for each series.

        Returns:
            Every series' curve at x.
        """
        layout = self._layout
        if len(_inputs.labelled(x).axes) > 1:
            x = _inputs.aligned("x", x, "the fitted y", layout.axes)
        points: np.ndarray = np.atleast_1d(_inputs.positions("x", x, self.origin))
        index = np.atleast_1d(x) if points.ndim == 1 else None
        if points.ndim == 1 or points.shape[:-1] == layout.shape:
            points = points.reshape(math.prod(points.shape[:-1]), points.shape[-1])
        _inputs.require_finite("x", points, gaps=True)
        count = self.ok.size
        if points.ndim != 2 or not points.size or len(points) not in (1, count):
            each = ", ".join(map(str, layout.shape))
            raise ValueError(f"x must have shape (points,) or ({each}, points), got {points.shape}")
        curves = np.empty((count, points.shape[1]))
        points = np.broadcast_to(points, curves.shape)
        for rows in tiles(count, CACHE // 4 // points.shape[1]):
            space = replace(self._space, parameters=self._parameters[..., rows])
            with np.errstate(invalid="ignore"):
                terms = space.terms(points[None, rows])
            curves[rows] = np.einsum("ts,tsp->sp", self._working[:, rows], terms)
        return layout.restore(_inputs.with_gaps(curves, points[None]), layout.along or "x", index)

    @_text.printed
    def __repr__(self) -> str:
        failed = np.flatnonzero(~np.asarray(self.ok))
        text = f"{self.ok.size:,} series, {self.coef.shape[-1]} coefficients each"
        if len(failed):
            text += (
                f"\n{len(failed):,} could not be fitted (too few distinct points, or an infinite "
                f"value): rows {_inputs.show(failed.tolist())}"
            )
        return text
