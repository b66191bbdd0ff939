"""A model in words."""

import numpy as np

from jaxpoly import _inputs
from jaxpoly._model import diagnostics, formula, inference
from jaxpoly._model.fitted import Fitted
from jaxpoly._text import in_days, table

_MOST_NAMED = 10  # outliers


def position(fit: Fitted, value: float) -> str:
    if fit.origin is None:
        return f"{fit.as_x(value):.12g}"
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
        if fit.origin is not None:
            meaning.append(in_days(fit.origin))
        if meaning:
            lines.append(f"  {symbol}: {', '.join(meaning)}")
    return lines


def heading(fit: Fitted) -> str:
    if fit.space.is_piecewise:
        return f"Smoothing spline ({fit.statistics.dof:.3g} dof)"
    return f"Degree {fit.space.degree}"


def _method(fit: Fitted) -> list[str]:
    method, weighting, parts = fit.method, fit.statistics.weighting, []
    if fit.curve.log:
        parts.append(" and ".join(f"log({axis})" for axis in fit.curve.log) + " fitted")
    if weighting in _inputs.WEIGHT_RULES:
        parts.append(f"weights {weighting}")
    if method.through is not None:
        parts.append("through " + ", ".join(map(method.point, range(len(method.through)))))
    if method.monotone:
        parts.append(f"{method.monotone} throughout")
    if method.robust:
        parts.append(f"robust ({method.robust}), with R² on the rows that are not outliers")
    return [f"Method: {'; '.join(parts)}"] if parts else []


def _coefficients(fit: Fitted) -> list[str]:
    if fit.space.is_piecewise:
        return []
    if (tabulated := formula.tabulated(fit)) is None:
        return ["No table of coefficients does either, so do not predict from `coef`.", ""]
    form, digits = tabulated
    header = ["term", "coefficient", "posterior sd" if fit.lam else "std. error"]
    columns = [formula.labels_of(fit, form), form.coef, [f"{error:.4g}" for error in form.stderr]]
    if not fit.lam and not inference.why_no_band(fit):
        header += ["95% ±", "p"]
        columns.append([f"{half:.4g}" for half in inference.quantile(fit, 0.95) * form.stderr])
        p_values = inference.p_values(fit, form.coef, form.stderr)
        columns.append(["fixed" if np.isnan(p) else f"{p:.2g}" for p in p_values])
    lines = [table([header, *zip(*columns, strict=True)], digits=digits)]
    return [*lines, *(formula.meaning_of_u(fit) if form.in_u else []), ""]


def _place(fit: Fitted, row: int) -> str:
    assert fit.sample is not None
    return ", ".join(position(fit, value) for value in fit.sample.x[:, row])


def _outliers(fit: Fitted) -> list[str]:
    if not len(used := diagnostics.outliers(fit)):
        return []
    sizes = np.abs(inference.weighted_residuals(fit)[used])
    worst = np.sort(used[np.argsort(-sizes)[:_MOST_NAMED]])
    rows, unit = fit.input_rows(worst), "position"
    if fit.lines is not None:
        rows, unit = fit.lines[rows], "row"
    named = [f"{unit} {row} (x = {_place(fit, i)})" for row, i in zip(rows, worst, strict=True)]
    more = f", and {len(used) - len(worst):,} more" if len(used) > len(worst) else ""
    cure = "" if fit.method.robust else " A robust fit would set them aside."
    return [f"Outliers: {', '.join(named)}{more}.{cure}"]


def _failed_checks(fit: Fitted) -> list[str]:
    lines, failed = [], diagnostics.FAILED
    if not np.isnan(p := diagnostics.lack_of_fit(fit)):
        cures = "a smaller λ" if fit.space.is_piecewise else "a higher degree, a spline"
        verdict = f": the curve misses a pattern. Try {cures} or a log axis."
        lines.append(
            f"Lack of fit against the replicates, p = {p:.2g}{verdict if p < failed else ''}"
        )
    if (p := diagnostics.chi_squared(fit)) < failed:
        lines.append(
            f"χ² does not match sigma (p = {p:.2g}), so the errors are wrong. To take the noise "
            "from the scatter, give weights of 1/sigma² in its place."
        )
    if fit.method.errors != "classical" or not diagnostics.can_be_checked(fit):
        return lines
    spread = diagnostics.scatter(fit)
    if (p := diagnostics.independence(spread)) < failed:
        lines.append(
            f"Neighbouring residuals are not independent (p = {p:.2g}), so the errors are too "
            'small. Unless the curve misses a pattern, use errors="ar1".'
        )
    if (p := diagnostics.equal_variance(fit, spread)) < failed:
        lines.append(
            f"The residuals do not have equal variance (p = {p:.2g}), so the errors are wrong. "
            'Use weights, or errors="hc3".'
        )
    return lines


def _from_data(fit: Fitted) -> list[str]:
    if fit.sample is None:
        return []
    if fit.sample.borrowed.changed():
        return ["The data have changed since the fit, so influential points cannot be named."]
    lines = [*_failed_checks(fit), *_outliers(fit)]
    if len(worst := inference.most_influential(fit)[:5]):
        points = "; ".join(_place(fit, row) for row in worst)
        lines.append(f"High influence (Cook's distance over 0.5) at x = {points}")
    return lines


def _goodness(fit: Fitted) -> str:
    statistics = fit.statistics
    spare = statistics.n - statistics.dof
    baseline = inference.baseline(fit)
    about = "" if baseline is None else f" about {baseline:.6g}"
    line = (
        f"R²{about} {inference.r_squared(fit):.6g}, residual standard error "
        f"{inference.residual_se(fit):.4g} on {spare:.6g} degrees of freedom"
    )
    if statistics.weighting == "sigma":
        line += f", χ² {statistics.residual * statistics.residual:.6g}"
    return line


def describe(fit: Fitted) -> str:
    space, statistics = fit.space, fit.statistics
    kind = repr(space.basis) if fit.space.is_piecewise else f"{space.basis} basis"
    title = f"{heading(fit)}, λ = {fit.lam:.6g}, {kind}, {statistics.n:,} points"
    if statistics.dropped:
        title += f" ({statistics.dropped:,} dropped as missing)"
    lines = [title, *formula.equation(fit), *_symbols(fit), *_method(fit), "", *_coefficients(fit)]
    lines += [_goodness(fit), f"Fitted range: {fitted_range(fit)}"]
    if fit.lam:
        lines.append("Errors and intervals are Bayesian, with the penalty as the prior.")
    if fit.method.errors == "hc3":
        lines.append("Errors allow for noise of unequal variance (hc3).")
    if fit.method.errors == "ar1":
        rho = statistics.correlation
        lines.append(f"Errors allow for a correlation of {rho:.2f} between neighbours (ar1).")
    if reason := inference.why_no_band(fit):
        lines.append(f"No intervals: {reason}.")
    return "\n".join([*lines, *_from_data(fit), *fit.notes])
