"""A formula in x, as typed after --target, evaluated as arithmetic on real numbers."""

import ast
import functools
from collections.abc import Callable

import numpy as np

_CONSTANTS = {"pi": np.pi, "e": np.e}
_OF_ONE_ARGUMENT = "sin cos tan arctan sinh cosh tanh exp log sqrt abs sign sinc floor"
# NumPy would take one argument too many as the place to write its result.
_ARGUMENT_COUNTS = dict.fromkeys(_OF_ONE_ARGUMENT.split(), 1) | {
    "minimum": 2,
    "maximum": 2,
    "where": 3,
}
_ARITHMETIC: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}
_COMPARISONS: dict[type, Callable] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_LOGIC: dict[type, Callable] = {
    ast.BitAnd: np.logical_and,
    ast.And: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Or: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Not: np.logical_not,
}


def parse_target(formula: str) -> Callable[[np.ndarray], np.ndarray]:
    """The function of x that `formula` states. A comparison counts as 1 or 0.

    >>> parse_target("(x > 0.3) + (x > 0.6)")(np.array([0.0, 0.5, 1.0])).tolist()
    [0.0, 1.0, 2.0]
    """

    def target(x: np.ndarray) -> np.ndarray:
        # `where` evaluates both branches, and the study itself refuses values that are not finite.
        with np.errstate(all="ignore"):
            return np.broadcast_to(_number(tree, x), x.shape)

    try:
        tree = ast.parse(formula.replace("^", "**").strip(), mode="eval").body
        target(np.zeros(1))
    except SyntaxError as error:
        raise ValueError(f"--target {formula!r} is not a formula in x: {error.msg}") from None
    except (RecursionError, OverflowError):
        raise ValueError("--target is too long, or holds a number too large") from None
    target.__name__ = formula
    return target


def _number(node: ast.expr, x: np.ndarray) -> np.ndarray:
    return np.asarray(_evaluate(node, x), float)


def _condition(node: ast.expr, x: np.ndarray) -> np.ndarray:
    value = np.asarray(_evaluate(node, x))
    if value.dtype != bool:
        raise ValueError(
            f"--target uses the number {ast.unparse(node)} as a condition; "
            "put each comparison in brackets, as in (x > 0.3) & (x < 0.6)"
        )
    return value


def _evaluate(node: ast.expr, x: np.ndarray) -> np.ndarray | float:
    match node:
        case ast.Constant(int() | float() as value):
            return float(value)
        case ast.Name("x"):
            return x
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _ARITHMETIC:
            return _ARITHMETIC[type(sign)](_number(operand, x))
        case ast.UnaryOp(sign, operand):
            return _LOGIC[type(sign)](_condition(operand, x))
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            return _ARITHMETIC[type(sign)](_number(left, x), _number(right, x))
        case ast.BinOp(left, sign, right) if type(sign) in _LOGIC:
            return _LOGIC[type(sign)](_condition(left, x), _condition(right, x))
        case ast.BoolOp(sign, operands):
            return functools.reduce(_LOGIC[type(sign)], [_condition(part, x) for part in operands])
        case ast.Compare(first, signs, rest) if all(type(s) in _COMPARISONS for s in signs):
            sides = [_number(side, x) for side in (first, *rest)]
            links = [_COMPARISONS[type(s)](sides[i], sides[i + 1]) for i, s in enumerate(signs)]
            return functools.reduce(np.logical_and, links)
        case ast.Call(ast.Name(name), arguments, []) if name in _ARGUMENT_COUNTS:
            if len(arguments) != _ARGUMENT_COUNTS[name]:
                raise ValueError(
                    f"--target uses {ast.unparse(node)}, but the number of arguments that "
                    f"{name} takes is {_ARGUMENT_COUNTS[name]}"
                )
            return getattr(np, name)(*(_number(argument, x) for argument in arguments))
    raise ValueError(
        f"--target uses {ast.unparse(node)}; it may use x, real numbers, arithmetic, comparisons, "
        f"{', '.join([*_CONSTANTS, *_ARGUMENT_COUNTS])}"
    )
