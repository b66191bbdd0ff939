"""A model as code that, pasted into Python, a spreadsheet or C, gives the model's predictions."""

import ast
import re
import string
from collections.abc import Sequence

import numpy as np

from jaxpoly import _inputs, _text
from jaxpoly._model import formula
from jaxpoly._model.fitted import Fitted
from jaxpoly._model.formula import minus, number
from jaxpoly.bases.space import Piecewise

STYLES = ("python", "spreadsheet", "c")
_MOST_CHARACTERS = 8192  # in one of Excel's formulas
_FIRST_DATE = np.datetime64("1904-01-02")  # that any workbook can hold
_LAST_DATE = np.datetime64("9999-12-31")
_PLUS = "\n        + "  # between the terms of a C function


def written(fit: Fitted, style: str, variables: Sequence[str] | None) -> str:
    _inputs.one_of("style", style, STYLES)
    if not (formula.has_formula(fit) or fit.space.is_piecewise):
        raise ValueError(f"basis {fit.space.basis} has no formula; use the model itself")
    count, sheet = len(fit.names), style == "spreadsheet"
    if variables is None:
        variables = [_cell(i) for i in range(count)] if sheet else formula.symbols(fit)
    names = [variables] if isinstance(variables, str) else list(variables)
    if len(names) != count:
        raise ValueError(f"variables must name {count} inputs, got {names}")
    names = [_operand(name) for name in names]
    if style == "c":
        return _c_function(fit, names)
    if sheet and isinstance(fit.origin, np.datetime64):
        names = [_days_since(name, fit.origin) for name in names]

    names = formula.as_fitted(fit, names, "LN" if sheet else "log")
    if pieces := fit.space.piecewise(fit.curve.coef):
        text = " + ".join(f"{where}*({value})" for where, value in _stretches(pieces, names[0]))
    else:
        text = formula.sum_of(*_terms(fit, names))
    if "y" in fit.curve.log:
        text = f"exp({text})"
    return _for_spreadsheet(text, tight=bool(pieces)) if sheet else text


def _terms(fit: Fitted, names: list[str]) -> tuple[np.ndarray, list[str]]:
    form, error = formula.shortest(fit)
    if not error < formula.FAITHFUL:
        raise formula.unfaithful("a formula", error, fit.space.degree)
    if form.in_u:
        names = [f"({shift})" for shift in formula.shifts_of(fit, names)]
    return form.coef, formula.term_names(fit, names)


def _horner(coef: np.ndarray, start: float, x: str) -> str:
    step = f"({minus(x, start)})"
    constant, *others = np.trim_zeros(coef, "b").tolist() or [0]
    if not others:
        return number(constant)
    # The constant keeps every digit, since the curve may vary by little about it.
    inner = f"{others[-1]:.12g}"
    for value in reversed(others[:-1]):
        inner = f"{value:.12g} + {step}*({inner})"
    return f"{number(constant)} + {step}*({inner})"


def _stretches(pieces: Piecewise, x: str) -> list[tuple[str, str]]:
    """For each piece, a factor that is 1 on its stretch and 0 elsewhere, and its polynomial."""
    past = [f"({x} >= {number(knot)})" for knot in pieces.starts[1:]]
    before = [f"({x} < {number(knot)})" for knot in pieces.starts[1:]]
    inside = (f"{low}*{high}" for low, high in zip(past, before[1:], strict=False))
    values = (_horner(coef, start, x) for start, coef in zip(*pieces, strict=True))
    return list(zip([before[0], *inside, past[-1]], values, strict=True))


def _operand(variable: str) -> str:
    """In brackets, unless it is a plain name or cell."""
    if not isinstance(variable, str) or not variable.strip():
        raise ValueError(f"variables must be names or expressions, got {_inputs.show(variable)}")
    return variable if re.fullmatch(r"[\w$.!]+", variable) else f"({variable})"


def _cell(column: int) -> str:
    letters = ""
    while column >= 0:
        column, letter = divmod(column, 26)
        letters, column = string.ascii_uppercase[letter] + letters, column - 1
    return f"{letters}2"


def _days_since(cell: str, origin: np.datetime64) -> str:
    """Workbooks count days from 1900 or from 1904, and DATE knows which."""
    day = min(max(origin.astype("datetime64[D]"), _FIRST_DATE), _LAST_DATE)
    year, month, date = map(int, str(day).split("-"))
    text = f"{cell} - DATE({year},{month},{date})"
    rest = float(_inputs.positions("origin", origin, day))
    if rest:
        text = minus(text, rest)
    return f"({text})"


def _for_spreadsheet(text: str, tight: bool) -> str:
    text = "=" + text.replace("**", "^")
    if tight:
        text = re.sub(r" ([-+<]|>=) (?=[-\d(]|LN|DATE|[A-Z$]+\d)", r"\1", text)
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(
            f"this formula has {len(text):,} characters, and a spreadsheet's limit is "
            f'{_MOST_CHARACTERS:,}; use a lower degree or fewer knots, or style="python"'
        )
    return text


class _ToC(ast.NodeTransformer):
    """Python's arithmetic is C's, but for powers and the division of whole numbers."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(float(node.value))  # type: ignore[arg-type]

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name("fabs") if node.id == "abs" else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow):
            return ast.Call(ast.Name("pow"), [node.left, node.right], [])
        return node


def _in_c(python: str) -> str:
    return ast.unparse(_ToC().visit(ast.parse(python, mode="eval")))


def _c_function(fit: Fitted, names: list[str]) -> str:
    if not all(name.isascii() and name.isidentifier() for name in names):
        raise ValueError(f"variables must be names in C, got {names}")
    result = "exp({})" if "y" in fit.curve.log else "{}"
    body = [f"{name} = log({name});" for name in names if "x" in fit.curve.log]
    if pieces := fit.space.piecewise(fit.curve.coef):
        tests = [f"if ({names[0]} < {knot!r}) " for knot in pieces.starts[1:].tolist()]
        for test, start, coef in zip([*tests, ""], *pieces, strict=True):
            body.append(f"{test}return {result.format(_in_c(_horner(coef, start, names[0])))};")
    else:
        coef, labels = _terms(fit, names)
        terms = [_in_c(formula.sum_of(coef[j : j + 1], [labels[j]])) for j in np.flatnonzero(coef)]
        body.append(f"return {result.format(_PLUS.join(terms) or '0.0')};")
    lines = ["#include <math.h>", ""]
    if fit.origin is not None:
        lines.append(f"/* {names[0]} is {_text.in_days(fit.origin)} */")
    arguments = ", ".join(f"double {name}" for name in names)
    return "\n".join(
        [*lines, f"double predict({arguments})", "{", *(f"    {line}" for line in body), "}"]
    )
