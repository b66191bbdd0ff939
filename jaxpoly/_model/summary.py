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
    if isinstance(model.origin, np.timedelta64):
        return f"{value:.12g} days"
    return str(np.datetime_as_string(model._as_x(value), unit="auto"))


def fitted_range(model: Model) -> str:
    return "; ".join(
        f"{name} from {position(model, low)} to {position(model, high)}"
        for name, low, high in zip(model.names, *model.span, strict=True)
    )


def why_no_band(model: Model) -> str | None:
    if np.isnan(model.root).any():
        return "the data do not determine every coefficient"
    if np.isnan(model._freedom):
        return f"{max(model.n - model.dof, 0):.2g} degrees of freedom cannot tell the noise level"
    return None


def _symbols(model: Model) -> list[str]:
    """What y and each x stand for."""
    lines = [] if model.y_name == "y" else [f"  y: {model.y_name}"]
    for symbol, name in zip(formula.symbols(model), model.names, strict=True):
        meaning = [] if name == symbol else [name]
        if isinstance(model.origin, np.datetime64):
            meaning.append(f"in days from {np.datetime_as_string(model.origin, unit='auto')}")
        elif model.origin is not None:
            meaning.append("in days")
        if meaning:
            lines.append(f"  {symbol}: {', '.join(meaning)}")
    return lines


def _coefficients(model: Model) -> list[str]:
    if (tabulated := formula.tabulated(model)) is None:
        return ["No table of coefficients does either, so do not predict from `coef`."]
    form, digits = tabulated
    symbols = formula.symbols(model, "u" if form.in_u else "x")
    terms = ["1", *model.space.basis.labels(model.degree, symbols)]
    header = ("term", "coefficient", "posterior sd" if model.lam else "std. error")
    rows = zip(terms, form.coef, (f"{error:.4g}" for error in form.stderr), strict=True)
    lines = [table([header, *rows], digits=digits)]
    return [*lines, *formula.meaning_of_u(model)] if form.in_u else lines


def _influence(model: Model) -> list[str]:
    if model.sample is None:
        return []
    if model.sample.borrowed.changed():
        return ["The data have changed since the fit, so influential points cannot be named."]
    if not len(worst := model._most_influential(5)):
        return []
    points = (", ".join(position(model, v) for v in model.sample.x[:, i]) for i in worst)
    return [f"High influence (Cook's distance over 0.5) at x = {'; '.join(points)}"]


def describe_model(model: Model) -> str:
    basis = model.basis if isinstance(model.basis, str) else type(model.basis).__name__
    lines = [
        f"Degree {model.degree}, λ = {model.lam:.6g}, {basis} basis, {model.n:,} points"
        + (f" ({model.dropped:,} dropped as missing)" if model.dropped else ""),
        *formula.equation(model),
        *_symbols(model),
        "",
        *_coefficients(model),
        "",
    ]
    lines.append(
        f"R² {model.r2:.6g}, residual standard error {model.residual_se:.4g} "
        f"on {model.n - model.dof:.6g} degrees of freedom"
        + (f", χ² {model.chi2:.6g}" if model.statistics.weighting == "sigma" else "")
    )
    lines.append(f"Fitted range: {fitted_range(model)}")
    if model.lam:
        lines.append("Errors and intervals are Bayesian, with the penalty as the prior.")
    if reason := why_no_band(model):
        lines.append(f"No intervals: {reason}.")
    return "\n".join([*lines, *_influence(model), *model.notes])
