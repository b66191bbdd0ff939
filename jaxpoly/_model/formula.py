"""A model as an expression that, pasted elsewhere, still gives the model's predictions."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from jaxpoly import _inputs
from jaxpoly.core.bases import POWERS, SCALED, conversion, frame

if TYPE_CHECKING:
    from jaxpoly._model.model import Model


def symbols(model: Model, letter: str = "x") -> list[str]:
    count = len(model.names)
    return [letter] if count == 1 else [f"{letter}{i + 1}" for i in range(count)]


def _probe(model: Model) -> Float[np.ndarray, "inputs points"]:
    """Points across the fitted range, and some of the data, which may huddle in a corner of it."""
    low, high = model.span[:, :, None]
    shares = np.linspace(0, 1, 65) * np.sqrt(np.arange(len(low)) * 2 + 1)[:, None]
    grid = low + (high - low) * np.where(shares > 1, shares % 1, shares)
    return grid if model.sample is None else np.hstack([grid, model.sample.x[:, :64]])


def _choose(model: Model) -> tuple[np.ndarray, bool, float]:
    """Coefficients rounded to the digits that matter, whether they are in u, and their error."""
    space, points = model.space, _probe(model)
    values = np.abs(model._curve(points))
    scale = max(np.median(values[-64:]), 1e-6 * values.max()) or 1.0
    if space.polynomial:
        coef, in_u = model.coef, False
        with np.errstate(all="ignore"):
            terms = POWERS.terms(POWERS.rule(model.degree, model.span), points)
            if not (np.abs(coef) @ np.abs(terms) < 1e4 * np.maximum(values, scale)).all():
                rule = SCALED.rule(model.degree, model.span)
                shifted = conversion(space.parameters, rule) @ model.working
                scaled = SCALED.terms(rule, points)
                if (
                    not (np.abs(coef) @ np.abs(terms)).mean()
                    < (np.abs(shifted) @ np.abs(scaled)).mean()
                ):
                    coef, in_u, terms = shifted, True, scaled
    else:
        coef, in_u, terms = model.coef, False, space.terms(points)
    reach = np.abs(coef[:, None] * terms / np.maximum(values, scale))
    digits = np.clip(np.log10(reach.max(axis=1) + 1e-300) + 14, 0, 17).astype(int)
    rounded = [float(f"{c:.{d}g}") if d else 0.0 for c, d in zip(coef, digits, strict=True)]
    return np.array(rounded), in_u, 2e-16 * reach.sum(axis=0).max()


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


def equation(model: Model) -> list[str]:
    """Lines for the summary: y = …, and what u stands for if raw powers would lose the fit."""
    coef, in_u, error = _choose(model)
    if not error < 1e-6:
        return ["No short formula keeps the digits of this fit; use the model itself."]
    names = symbols(model, "u" if in_u else "x")
    lines = [f"y = {_sum(coef, model.space.basis.labels(model.degree, names))}"]
    if in_u:
        shifts = zip(names, _shifts(model, symbols(model)), strict=True)
        lines += [f"  where {name} = {shift}" for name, shift in shifts]
    return lines


def expression(model: Model, style: str, variables: Sequence[str] | None) -> str:
    sheet = _inputs.one_of("style", style, ("python", "spreadsheet")) == "spreadsheet"
    count = len(model.names)
    if variables is None:
        letters = string.ascii_uppercase
        cells = [f"{letters[i // 26 - 1] * (i >= 26)}{letters[i % 26]}2" for i in range(count)]
        variables = cells if sheet else symbols(model)
    names = [variables] if isinstance(variables, str) else list(variables)
    if len(names) != count:
        raise ValueError(f"variables must name {count} inputs, got {names}")
    if sheet and model.origin is not None:  # a spreadsheet counts days from its own origin
        serial = (model.origin - np.datetime64("1899-12-30")) / _inputs.DAY
        names = [f"({name} - {_number(serial)})" for name in names]

    coef, in_u, error = _choose(model)
    if not error < 1e-6:
        raise ValueError(
            f"a formula in powers would keep only {max(0, -math.log10(error)):.0f} digits of "
            f"this degree-{model.degree} fit; use the model itself, or save it"
        )
    names = [f"({shift})" for shift in _shifts(model, names)] if in_u else names
    text = _sum(coef, model.space.basis.labels(model.degree, names))
    return "=" + text.replace("**", "^") if sheet else text
