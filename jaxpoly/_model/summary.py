"""A model in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jaxpoly._model import formula
from jaxpoly._text import table

if TYPE_CHECKING:
    from jaxpoly._model.model import Model


def position(model: Model, value: float) -> str:
    if model.origin is None:
        return f"{value:.12g}"
    return str(np.datetime_as_string(model._as_x(value), unit="auto"))


def fitted_range(model: Model) -> str:
    return "; ".join(
        f"{name} from {position(model, low)} to {position(model, high)}"
        for name, low, high in zip(model.names, *model.span, strict=True)
    )


def describe_model(model: Model) -> str:
    basis = model.basis if isinstance(model.basis, str) else type(model.basis).__name__
    lines = [
        f"Degree {model.degree}, λ = {model.lam:.6g}, {basis} basis, {model.n:,} points"
        + (f" ({model.dropped:,} dropped as missing)" if model.dropped else ""),
        *formula.equation(model),
    ]
    symbols = formula.symbols(model)
    days = "" if model.origin is None else f", in days from {position(model, 0)}"
    for symbol, name in zip(["y", *symbols], [model.y_name, *model.names], strict=True):
        if meaning := (name + days * (symbol != "y")).removeprefix(f"{symbol}, "):
            lines += [f"  {symbol}: {meaning}"] * (meaning != symbol)

    terms = ["1", *model.space.basis.labels(model.degree, symbols)]
    header = ("term", "coefficient", "posterior sd" if model.lam else "std. error")
    rows = zip(terms, model.coef, (f"{error:.4g}" for error in model.stderr), strict=True)
    lines += ["", table([header, *rows], digits=10), ""]
    lines.append(
        f"R² {model.r2:.6g}, residual standard error {model.residual_se:.4g} "
        f"on {model.n - model.dof:.6g} degrees of freedom"
        + (f", χ² {model.chi2:.6g}" if model.statistics.weighting == "sigma" else "")
    )
    lines.append(f"Fitted range: {fitted_range(model)}")
    if model.lam:
        lines.append("Errors and intervals are Bayesian, with the penalty as the prior.")
    if model.sample and len(worst := model._most_influential(5)):
        points = (", ".join(position(model, v) for v in model.sample.x[:, i]) for i in worst)
        lines.append(f"High influence (Cook's distance over 0.5) at x = {'; '.join(points)}")
    return "\n".join([*lines, *model.notes])
