"""The options of `jaxpoly fit`, and the arguments of `fit` that they stand for."""

import argparse
from pathlib import Path
from typing import Any

import jaxpoly as jp
from jaxpoly import _inputs
from jaxpoly._model.expression import STYLES
from jaxpoly.cli import options as shared


def add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_table_options(parser)
    shared.add_report_options(parser)
    parser.add_argument("--y", metavar="COL", help="the column to fit")
    parser.add_argument(
        "--by", metavar="COL", help="fit each group apart, and print a row for each"
    )

    curve = parser.add_argument_group("the curve, which is chosen unless you say")
    shape = curve.add_mutually_exclusive_group()
    shape.add_argument("--degree", type=number_or_auto, metavar="M", help="a whole number, or auto")
    shape.add_argument("--degrees", type=degree_range, metavar="A:B", help="choose among these")
    shape.add_argument("--spline", action="store_true", help="a smoothing spline")
    shape.add_argument("--knots", type=int, metavar="N", help="a spline with this many knots")
    curve.add_argument(
        "--lam",
        type=number_or_auto,
        metavar="L",
        help="a number, or auto (the default; 0 if --degree is given)",
    )
    shared.add_basis_options(parser)
    curve.add_argument(
        "--through", action="append", metavar="X,Y", help="a point on the curve; may be repeated"
    )
    curve.add_argument("--monotone", choices=_inputs.DIRECTIONS, help="over the whole range")
    curve.add_argument("--log", choices=_inputs.LOGS, help="the axes to fit as logarithms")
    curve.add_argument(
        "--robust", nargs="?", const="bisquare", choices=_inputs.LOSSES, help="resist outliers"
    )
    curve.add_argument(
        "--errors", choices=_inputs.ERRORS, help="hc3 for unequal noise, ar1 for correlated noise"
    )

    output = parser.add_argument_group("output")
    output.add_argument("--compare", action="store_true", help="add a table of degrees: F, p, AIC")
    output.add_argument("--formula", choices=STYLES, help="print only the formula")
    output.add_argument("--residuals", type=Path, metavar="CSV", help="write a row for each point")
    output.add_argument("--plot", type=Path, metavar="FIGURE", help="write a .png, .pdf or .svg")
    output.add_argument("--save", type=Path, metavar="MODEL", help="write the model, as JSON")


def number_or_auto(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else float(text)


def degree_range(text: str) -> range:
    first, last = text.split(":")
    return range(int(first), int(last) + 1)


def settings_of(options: argparse.Namespace, dates: bool) -> dict[str, Any]:
    """All but the data, the degree and λ."""
    basis = options.basis
    if options.spline or options.knots is not None:
        if basis != "scaled":
            raise ValueError("--basis is for polynomials, so leave it out with a spline")
        basis = jp.Spline(options.knots)
    through = options.through and [_point(text, dates) for text in options.through]
    names = ("penalize_intercept", "missing", "monotone", "log", "robust", "errors")
    return {"basis": basis, "through": through} | {name: getattr(options, name) for name in names}


def _point(text: str, dates: bool) -> tuple[list, float]:
    *x, y = text.split(",")
    if not x:
        raise ValueError(f"--through takes X,Y, as in 0,0; got {text!r}")
    return [shared.position(part, dates) for part in x], float(shared.position(y, False))
