"""A model in words."""

import numpy as np

from jaxpoly._model import formula, inference
from jaxpoly._model.fitted import Fitted, noise_estimate
from jaxpoly._text import table


def position(fit: Fitted, value: float) -> str:
    if fit.origin is None:
        return f"{value:.12g}"
    if isinstance(fit.origin, np.timedelta64):
        return f"{value:.12g} days"
    return str(np.datetime_as_string(fit.as_x(value), unit="auto"))


def fitted_range(fit: Fitted) -> str:
    return "; ".join(
        f"{name} from {position(fit, low)} to {position(fit, high)}"
        for name, low, high in zip(fit.names, *fit.span, strict=True)
    )


def _symbols(fit: Fitted) -> list[str]:
    """What y and each x stand for."""
    lines = [] if fit.y_name == "y" else [f"  y: {fit.y_name}"]
    for symbol, name in zip(formula.symbols(fit), fit.names, strict=True):
        meaning = [] if name == symbol else [name]
        if isinstance(fit.origin, np.datetime64):
            meaning.append(f"in days from {np.datetime_as_string(fit.origin, unit='auto')}")
        elif fit.origin is not None:
            meaning.append("in days")
        if meaning:
            lines.append(f"  {symbol}: {', '.join(meaning)}")
    return lines


def _coefficients(fit: Fitted) -> list[str]:
    if (tabulated := formula.tabulated(fit)) is None:
        return ["No table of coefficients does either, so do not predict from `coef`."]
    form, digits = tabulated
    symbols = formula.symbols(fit, "u" if form.in_u else "x")
    terms = formula.term_names(fit, symbols)
    header = ("term", "coefficient", "posterior sd" if fit.lam else "std. error")
    rows = zip(terms, form.coef, (f"{error:.4g}" for error in form.stderr), strict=True)
    lines = [table([header, *rows], digits=digits)]
    return [*lines, *formula.meaning_of_u(fit)] if form.in_u else lines


def _influence(fit: Fitted) -> list[str]:
    if fit.sample is None:
        return []
    if fit.sample.borrowed.changed():
        return ["The data have changed since the fit, so influential points cannot be named."]
    if not len(worst := inference.most_influential(fit)[:5]):
        return []
    points = (", ".join(position(fit, v) for v in fit.sample.x[:, i]) for i in worst)
    return [f"High influence (Cook's distance over 0.5) at x = {'; '.join(points)}"]


def _goodness(fit: Fitted) -> str:
    statistics = fit.statistics
    spare = statistics.n - statistics.dof
    about = "" if fit.space.basis.constant else " about 0"
    line = (
        f"R²{about} {inference.r_squared(fit):.6g}, residual standard error "
        f"{noise_estimate(statistics.residual, spare):.4g} on {spare:.6g} degrees of freedom"
    )
    if statistics.weighting == "sigma":
        line += f", χ² {statistics.residual * statistics.residual:.6g}"
    return line


def describe(fit: Fitted) -> str:
    space, statistics = fit.space, fit.statistics
    title = (
        f"Degree {space.degree}, λ = {fit.lam:.6g}, {space.basis} basis, {statistics.n:,} points"
    )
    if statistics.dropped:
        title += f" ({statistics.dropped:,} dropped as missing)"
    lines = [title, *formula.equation(fit), *_symbols(fit), "", *_coefficients(fit), ""]
    lines += [_goodness(fit), f"Fitted range: {fitted_range(fit)}"]
    if fit.lam:
        lines.append("Errors and intervals are Bayesian, with the penalty as the prior.")
    if reason := inference.why_no_band(fit):
        lines.append(f"No intervals: {reason}.")
    return "\n".join([*lines, *_influence(fit), *fit.notes])
