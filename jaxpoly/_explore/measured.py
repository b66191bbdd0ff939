"""The view of a user's own data, over degree × λ."""

import numpy as np
from jaxtyping import Int

from jaxpoly import _inputs, _progress, _text
from jaxpoly._engine.problem import prepare
from jaxpoly._explore.content import Content, Frame, Range, Table, padded, rounded
from jaxpoly._fitting.one_cell import model_of
from jaxpoly._fitting.sweep import Sweep
from jaxpoly._model.model import Model
from jaxpoly.bases import Family

_MOST_DRAWN = 2000  # points; more would slow the sliders


def measured(sample: _inputs.Sample, family: Family, grid: Sweep, automatic: Model) -> Content:
    """`automatic` is the choice of `fit`, which may lie outside the grid."""
    x, y = sample.x[0], sample.y
    x_name = variable = sample.names[0]
    first_date = sample.origin if isinstance(sample.origin, np.datetime64) else None
    if first_date is not None:
        variable += f", {_text.in_days(first_date)}"
    elif sample.origin is not None:
        x_name = variable = f"{x_name} (days)"
    frame = Frame(
        span=(float(x.min()), float(x.max())),
        y_range=padded(float(y.min()), float(y.max()), 0.15),
        degree=int(grid.degrees.max()),
        x_name=x_name,
        y_name=sample.y_name,
        origin=first_date,
    )

    # Cells with more coefficients than the points determine are left out.
    determined = ~grid.scores.rank_deficient.values
    coef = np.full((*determined.shape, frame.degree + 1), np.nan)
    at_nodes = coef.copy()
    for row, degree in enumerate(_progress.track(grid.degrees.tolist(), "degrees")):
        problem = prepare(sample, family, degree, grid.lams.min())  # one pass serves every λ
        for column in np.flatnonzero(determined[row]):
            model = model_of(problem, float(grid.lams[column]), family.span)
            coef[row, column, : degree + 1] = model.coef
            at_nodes[row, column] = model.curve.at(frame.nodes[None])
    train, loo = np.sqrt(np.where(determined, [grid.scores.train, grid.scores.loo], np.nan))

    star = grid._best_cell("auto")  # None if every fit is too wild to be chosen
    drawn = _thinned(x, y)
    rows = f"{len(y):,} rows"
    if len(drawn) < len(y):
        rows += f" fitted, {len(drawn):,} drawn"
    axes = ("degree", "lam")
    return Content(
        frame,
        controls={"degree": grid.degrees, "lam": grid.lams},
        start=dict(zip(axes, star or (0, 0), strict=True)),
        tables={
            "x": Table((), frame.on_axis(x[drawn].astype(float))),
            "y": Table((), y[drawn]),
            "reference": Table((), automatic.curve.at(frame.points[None])),
            "curve": Table(axes, frame.weights(at_nodes)),
            "coef": Table(axes, coef),
            "train": Table(axes, rounded(train)),
            "held_out": Table(axes, rounded(loo)),
            "star": Table((), np.array(star or (np.nan, np.nan))),
        },
        ranges={"errors": _error_range(train, loo)},
        words={
            "title": f"{sample.y_name} against {sample.names[0]}",
            "rows": rows,
            "reference": f"automatic fit: {_describe(automatic)}",
            "held_out": "leave-one-out",
            "star": "automatic choice on this grid" if star else "",
            "variable": variable,
        },
    )


def _error_range(train: np.ndarray, loo: np.ndarray) -> Range:
    """For a logarithmic axis. It leaves out training errors near 0, and wild fits."""
    least_train, least_loo = (np.fmin.reduce(errors, axis=None) for errors in (train, loo))
    high = np.fmax(np.fmax.reduce(train, axis=None), least_loo)
    if not 0 < high < np.inf:
        high = 1.0
    low = np.nanmax([least_train, least_loo / 5, 1e-12 * high])
    return float(np.fmin(low, high)) / 1.3, 2 * float(high)


def _describe(model: Model) -> str:
    kind = f"degree {model.degree}" if isinstance(model.basis, str) else "a spline"
    return f"{kind}, λ = {model.lam:.3g}"


def _thinned(x: np.ndarray, y: np.ndarray) -> Int[np.ndarray, " drawn"]:
    """Rows at random, since every kth could follow a cycle in the data; and the four extremes."""
    if len(y) <= _MOST_DRAWN:
        return np.arange(len(y))
    extremes = np.unique([x.argmin(), x.argmax(), y.argmin(), y.argmax()])
    others = np.random.default_rng(0).choice(len(y), _MOST_DRAWN, replace=False)
    others = others[~np.isin(others, extremes)]
    return np.concatenate([extremes, others])[:_MOST_DRAWN]
