"""A model as a sum of terms, with the digits that it takes to give the model's predictions."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly._model import inference
from jaxpoly._model.fitted import Fitted
from jaxpoly._text import thin
from jaxpoly.bases.basis import frame

FAITHFUL = 1e-6  # the largest error, as a share of the curve's variation, that may be handed out


def symbols(fit: Fitted, letter: str = "x") -> list[str]:
    return list(_inputs.default_names(len(fit.names), letter))


def as_fitted(fit: Fitted, names: Sequence[str], function: str = "log") -> list[str]:
    return [f"{function}({name})" if "x" in fit.curve.log else name for name in names]


def has_formula(fit: Fitted) -> bool:
    return fit.space.basis.labels(fit.space.degree, symbols(fit)) is not None


def term_names(fit: Fitted, names: Sequence[str]) -> list[str]:
    """Each term as an expression in `names`, or as a number where the basis has no formula."""
    basis, size = fit.space.basis, fit.space.size
    labels = basis.labels(fit.space.degree, list(names))
    if labels is None:
        constant = ["1"] if basis.constant else []
        noun = "B-spline" if fit.space.is_piecewise else "feature"
        return [*constant, *(f"{noun} {j + 1}" for j in range(size - len(constant)))]
    if len(labels) != size:
        raise ValueError(f"basis {basis} has {size} terms, but gave {len(labels)} labels")
    return labels


class Probe(NamedTuple):
    """The model's predictions at points where any other form of it must agree."""

    points: Float[np.ndarray, "inputs n"]
    values: Float[np.ndarray, " n"]
    sizes: Float[np.ndarray, " n"]  # of the values, or of a typical one where they are near 0
    variation: Float[np.ndarray, " n"]  # the same, about the curve's typical level

    def error(self, values: np.ndarray, rounding: np.ndarray | float = 0.0) -> float:
        return float(((np.abs(values - self.values) + rounding) / self.variation).max())


def _landmarks(fit: Fitted, grid: np.ndarray) -> Float[np.ndarray, "inputs n"]:
    """Points where the data lie, which may be a small corner of the fitted range."""
    sample = fit.sample
    if sample is not None and not sample.borrowed.arrays:
        return sample.x[:, thin(len(sample.y), 64)]
    if (nodes := fit.space.nodes()) is not None:
        return nodes
    leverage = inference.leverage(fit, grid)  # which is large only far from the data
    return grid[:, ~(leverage > fit.statistics.n * leverage.min())]


def probe(fit: Fitted) -> Probe:
    low, high = fit.span[:, :, None]
    shares = np.linspace(0, 1, 65) * np.sqrt(np.arange(len(low)) * 2 + 1)[:, None]
    grid = low + (high - low) * np.where(shares > 1, shares % 1, shares)
    grid = grid[:, np.isfinite(fit.curve.at(grid, strict=False))]  # where the basis is defined
    points = np.hstack([grid, _landmarks(fit, grid)])
    values = fit.curve.at(points)
    # Between far points a curve can be vast, so only its values at the data say what is typical.
    typical = values[grid.shape[1] :]

    def sizes_about(level: float) -> np.ndarray:
        distances = np.abs(typical - level)
        least = max(np.median(distances), 1e-6 * distances.max(), 1e-5 * abs(level)) or 1.0
        return np.maximum(np.abs(values - level), least)

    return Probe(points, values, sizes_about(0), sizes_about(float(np.median(typical))))


def unfaithful(what: str, error: float, degree: int) -> ValueError:
    digits = -math.log10(error) if error < 1 else 0
    return ValueError(
        f"{what} would keep only {digits:.0f} digits of this degree-{degree} fit; "
        "use the model itself, or save it"
    )


class Form(NamedTuple):
    """One way to write the model as a sum of terms."""

    coef: Float[np.ndarray, " terms"]
    stderr: Float[np.ndarray, " terms"]
    terms: Float[np.ndarray, "terms n"]  # at the probe's points
    in_u: bool  # the terms are powers of u = (x − centre) / half-width

    @property
    def magnitude(self) -> Float[np.ndarray, " n"]:
        """What the sum would be if nothing cancelled."""
        return np.abs(self.coef) @ np.abs(self.terms)

    def rounded(self, digits: np.ndarray | int) -> Form:
        pairs = np.broadcast(self.coef, digits)
        return self._replace(coef=np.array([float(f"{c:.{d}g}") if d else 0.0 for c, d in pairs]))

    def error(self, at: Probe) -> float:
        return at.error(self.coef @ self.terms, np.finfo(float).eps * self.magnitude)


def _forms(fit: Fitted, at: Probe) -> list[Form]:
    """The fit in the terms of `coef`, and then in powers of u if its basis has those."""
    space, coef, root = fit.space, fit.reported[0], fit.reported[1:]
    forms = [
        Form(coef, inference.standard_errors(fit, root), space.reported_terms(at.points), False)
    ]
    if (in_u := space.in_u(fit.span, at.points)) is not None:
        to_u, terms = in_u
        stderr = inference.standard_errors(fit, fit.root @ to_u.T)
        forms.append(Form(to_u @ fit.curve.coef, stderr, terms, True))
    return forms


@np.errstate(all="ignore")  # raw powers can overflow where the fit does not
def shortest(fit: Fitted) -> tuple[Form, float]:
    """The form that cancels least, rounded to the digits that matter, and its error."""
    at = probe(fit)
    form, *others = _forms(fit, at)
    cancels = not (form.magnitude < 1e4 * at.sizes).all()
    if others and cancels and not form.error(at) < others[0].error(at):
        form = others[0]
    reach = np.abs(form.coef[:, None] * form.terms / at.sizes).max(axis=1)
    form = form.rounded(np.clip(np.nan_to_num(np.log10(reach)) + 14, 0, 17).astype(int))
    return form, form.error(at)


@np.errstate(all="ignore")
def tabulated(fit: Fitted) -> tuple[Form, int] | None:
    """Coefficients, and how many digits of them reproduce the fit; raw powers if they can."""
    at = probe(fit)
    for form in _forms(fit, at):
        if (least := form.error(at)) < FAITHFUL:
            target = max(1e-8, 2 * least)
            enough = (d for d in range(10, 17) if form.rounded(d).error(at) < min(target, FAITHFUL))
            return form, next(enough, 17)
    return None


def numpy_series(fit: Fitted, kind: Any) -> Any:
    if fit.curve.log:
        raise ValueError("to_numpy needs a polynomial, and a fit on a log axis is not one")
    series, at = fit.space.numpy_series(fit.curve.coef, fit.span), probe(fit)
    series = series.convert(kind=kind, domain=series.domain)
    with np.errstate(all="ignore"):
        error = at.error(series(at.points[0]))
    if not error < FAITHFUL:
        raise unfaithful(f"a {kind.__name__} series", error, fit.space.degree)
    return series


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def minus(name: str, value: float) -> str:
    return f"{name} {'+' if value < 0 else '-'} {number(abs(value))}"


def _factor(label: str) -> str:
    """In brackets, if it is a sum."""
    outermost = label
    while "(" in outermost and (shorter := re.sub(r"\([^()]*\)", "", outermost)) != outermost:
        outermost = shorter
    return f"({label})" if re.search(r"[-+<>]", outermost) else label


def sum_of(coef: np.ndarray, labels: list[str]) -> str:
    labels = [_factor(label) for label in labels]
    text = number(coef[0]) if labels[0] == "1" else f"{number(coef[0])}*{labels[0]}"
    for value, label in zip(coef[1:], labels[1:], strict=True):
        if value:
            text += f" {'-' if value < 0 else '+'} {number(abs(value))}*{label}"
    return text


def shifts_of(fit: Fitted, names: Sequence[str]) -> list[str]:
    return [
        f"({minus(name, centre)})/{number(half)}"
        for name, centre, half in zip(names, *frame(fit.span), strict=True)
    ]


def meaning_of_u(fit: Fitted) -> list[str]:
    shifts = zip(symbols(fit, "u"), shifts_of(fit, as_fitted(fit, symbols(fit))), strict=True)
    return [f"  where {name} = {shift}" for name, shift in shifts]


def labels_of(fit: Fitted, form: Form) -> list[str]:
    return term_names(fit, symbols(fit, "u") if form.in_u else as_fitted(fit, symbols(fit)))


def equation(fit: Fitted) -> list[str]:
    """Lines for the summary: y = …, and what u stands for if raw powers would lose the fit."""
    if not has_formula(fit):
        return []
    form, error = shortest(fit)
    if not error < FAITHFUL:
        return ["No short formula keeps the digits of this fit; use the model itself."]
    left = "log(y)" if "y" in fit.curve.log else "y"
    line = f"{left} = {sum_of(form.coef, labels_of(fit, form))}"
    return [line, *meaning_of_u(fit)] if form.in_u else [line]
