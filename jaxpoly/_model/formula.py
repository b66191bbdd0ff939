"""A model as an expression that, pasted elsewhere, still gives the model's predictions."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly._text import thin
from jaxpoly.core.bases import POWERS, SCALED, conversion, frame

if TYPE_CHECKING:
    from jaxpoly._model.model import Model


FAITHFUL = 1e-6  # the largest error, as a share of the curve's variation, that may be handed out
_MOST_CHARACTERS = 8192  # in one of Excel's formulas
_FIRST_DATE, _LAST_DATE = (
    np.datetime64("1904-01-02"),
    np.datetime64("9999-12-31"),
)  # in any workbook


def symbols(model: Model, letter: str = "x") -> list[str]:
    return list(_inputs.default_names(len(model.names), letter))


class Probe(NamedTuple):
    """The model's predictions at points where any other form of it must agree."""

    points: Float[np.ndarray, "inputs n"]
    values: Float[np.ndarray, " n"]
    sizes: Float[np.ndarray, " n"]  # of the values, or of a typical one where they are near 0
    variation: Float[np.ndarray, " n"]  # the same, about the curve's typical level

    def error(self, values: np.ndarray, rounding: np.ndarray | float = 0.0) -> float:
        return float(((np.abs(values - self.values) + rounding) / self.variation).max())


def _landmarks(model: Model, grid: np.ndarray) -> Float[np.ndarray, "inputs n"]:
    """Points where the data lie, which may be a small corner of the fitted range."""
    sample = model.sample
    if sample is not None and not sample.borrowed.arrays:
        return sample.x[:, thin(len(sample.y), 64)]
    if model.space.single_polynomial and len(np.unique(nodes := model.space.parameters[:, 0])) > 1:
        return nodes.T  # a working basis built for clustered x has its nodes among them
    leverage = model._leverage(grid)  # which is large only far from the data
    return grid[:, ~(leverage > model.n * leverage.min())]


def probe(model: Model) -> Probe:
    low, high = model.span[:, :, None]
    shares = np.linspace(0, 1, 65) * np.sqrt(np.arange(len(low)) * 2 + 1)[:, None]
    grid = low + (high - low) * np.where(shares > 1, shares % 1, shares)
    points = np.hstack([grid, _landmarks(model, grid)])
    values = model._curve(points)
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


def _forms(model: Model, at: Probe) -> list[Form]:
    """The model in the terms of `coef`, and then in powers of u if it is a polynomial."""
    if not model.space.polynomial:
        return [Form(model.coef, model.stderr, model.space.terms(at.points), False)]
    raw, scaled = (basis.rule(model.degree, model.span) for basis in (POWERS, SCALED))
    to_u = conversion(model.space.parameters, scaled)
    stderr = model.statistics.noise * np.hypot.reduce(model.root @ to_u.T, axis=0, initial=0)
    return [
        Form(model.coef, model.stderr, POWERS.terms(raw, at.points), False),
        Form(to_u @ model.working, stderr, SCALED.terms(scaled, at.points), True),
    ]


@np.errstate(all="ignore")  # raw powers can overflow where the fit does not
def _shortest(model: Model) -> tuple[Form, float]:
    """The form that cancels least, rounded to the digits that matter, and its error."""
    at = probe(model)
    form, *others = _forms(model, at)
    cancels = not (form.magnitude < 1e4 * at.sizes).all()
    if others and cancels and not form.error(at) < others[0].error(at):
        form = others[0]
    reach = np.abs(form.coef[:, None] * form.terms / at.sizes).max(axis=1)
    form = form.rounded(np.clip(np.nan_to_num(np.log10(reach)) + 14, 0, 17).astype(int))
    return form, form.error(at)


@np.errstate(all="ignore")
def tabulated(model: Model) -> tuple[Form, int] | None:
    """Coefficients, and how many digits of them reproduce the fit; raw powers if they can."""
    at = probe(model)
    for form in _forms(model, at):
        if (least := form.error(at)) < FAITHFUL:
            target = max(1e-8, 2 * least)
            enough = (d for d in range(10, 17) if form.rounded(d).error(at) < min(target, FAITHFUL))
            return form, next(enough, 17)
    return None


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _sum(coef: np.ndarray, labels: list[str]) -> str:
    text = _number(coef[0])
    for value, label in zip(coef[1:], labels, strict=True):
        if value:
            text += f" {'-' if value < 0 else '+'} {_number(abs(value))}*{label}"
    return text


def _shifts(model: Model, names: Sequence[str]) -> list[str]:
    return [
        f"({name} {'+' if centre < 0 else '-'} {_number(abs(centre))})/{_number(half)}"
        for name, centre, half in zip(names, *frame(model.span), strict=True)
    ]


def meaning_of_u(model: Model) -> list[str]:
    shifts = zip(symbols(model, "u"), _shifts(model, symbols(model)), strict=True)
    return [f"  where {name} = {shift}" for name, shift in shifts]


def equation(model: Model) -> list[str]:
    """Lines for the summary: y = …, and what u stands for if raw powers would lose the fit."""
    form, error = _shortest(model)
    if not error < FAITHFUL:
        return ["No short formula keeps the digits of this fit; use the model itself."]
    names = symbols(model, "u" if form.in_u else "x")
    line = f"y = {_sum(form.coef, model.space.basis.labels(model.degree, names))}"
    return [line, *meaning_of_u(model)] if form.in_u else [line]


def _cell(column: int) -> str:
    letters = ""
    while column >= 0:
        column, letter = divmod(column, 26)
        letters, column = string.ascii_uppercase[letter] + letters, column - 1
    return f"{letters}2"


def _operand(variable: str) -> str:
    """In brackets, unless it is a plain name or cell."""
    if not isinstance(variable, str) or not variable.strip():
        raise ValueError(f"variables must be names or expressions, got {_inputs.show(variable)}")
    return variable if re.fullmatch(r"[\w$.!]+", variable) else f"({variable})"


def _days_since(cell: str, origin: np.datetime64) -> str:
    """Workbooks count days from 1900 or from 1904, and DATE knows which."""
    day = min(max(origin.astype("datetime64[D]"), _FIRST_DATE), _LAST_DATE)
    year, month, date = map(int, str(day).split("-"))
    text = f"{cell} - DATE({year},{month},{date})"
    rest = float(_inputs.positions("origin", origin, day))
    if rest:
        text += f" {'-' if rest > 0 else '+'} {_number(abs(rest))}"
    return f"({text})"


def expression(model: Model, style: str, variables: Sequence[str] | None) -> str:
    sheet = _inputs.one_of("style", style, ("python", "spreadsheet")) == "spreadsheet"
    count = len(model.names)
    if variables is None:
        variables = [_cell(i) for i in range(count)] if sheet else symbols(model)
    names = [variables] if isinstance(variables, str) else list(variables)
    if len(names) != count:
        raise ValueError(f"variables must name {count} inputs, got {names}")
    names = [_operand(name) for name in names]
    if sheet and isinstance(model.origin, np.datetime64):
        names = [_days_since(name, model.origin) for name in names]

    form, error = _shortest(model)
    if not error < FAITHFUL:
        raise unfaithful("a formula", error, model.degree)
    if form.in_u:
        names = [f"({shift})" for shift in _shifts(model, names)]
    text = _sum(form.coef, model.space.basis.labels(model.degree, names))
    if not sheet:
        return text
    text = "=" + text.replace("**", "^")
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(
            f"this formula has {len(text):,} characters, and a spreadsheet's limit is "
            f'{_MOST_CHARACTERS:,}; lower the degree, or use style="python"'
        )
    return text
