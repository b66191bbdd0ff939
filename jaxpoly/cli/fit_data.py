"""The columns that `jaxpoly fit` reads, and what it reports of a model fitted to them."""

import argparse
import contextlib
import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np

import jaxpoly as jp
from jaxpoly._model.inference import weighted_residuals
from jaxpoly._model.storage import plain
from jaxpoly.cli import options as shared
from jaxpoly.cli.fit_options import settings_of
from jaxpoly.table import Table


def choose_columns(table: Table, options: argparse.Namespace) -> tuple[list[str], str]:
    """Columns that were not named are taken only where there is no choice."""
    xs, y = options.x, options.y
    weights = None if shared.weight_rule(table, options) else options.weights
    keys = (*(xs or ()), y, weights, options.sigma, getattr(options, "by", None))
    named = {table.names[table.find(key)] for key in keys if key}
    spare = [name for name in table.numeric_names() if name not in named]
    unnamed = sum(not given for given in (xs, y))
    lettered = {name.lower(): name for name in spare}
    if (xs or "x" in lettered) and (y or "y" in lettered):
        xs, y = xs or [lettered["x"]], y or lettered["y"]
    elif len(spare) == unnamed:
        xs, y = xs or spare[:1], y or spare[-1]
    elif len(table.names) == 2 and not named:  # reading them will say what is wrong with them
        xs, y = table.names[:1], table.names[1]
    else:
        raise ValueError(
            f"say which columns to fit with --x and --y; the file has {', '.join(table.names)}"
        )
    if table.find(y) in map(table.find, xs):
        raise ValueError(f"--x and --y are the same column, {table.names[table.find(y)]}")
    return xs, y


class Data(NamedTuple):
    names: list[str]
    y_name: str
    x: np.ndarray
    y: np.ndarray
    precision: dict[str, Any]  # a column of weights or sigma, or a rule
    lines: np.ndarray  # the row of the file that each came from
    keys: list[str]  # of the columns of x and y

    def take(self, rows: np.ndarray) -> "Data":
        precision = {
            name: given if isinstance(given, str) else given[rows]
            for name, given in self.precision.items()
        }
        return self._replace(
            x=self.x[rows], y=self.y[rows], precision=precision, lines=self.lines[rows]
        )

    def settings(self, options: argparse.Namespace) -> dict[str, Any]:
        return settings_of(options, self.x.dtype.kind == "M") | self.precision

    def fit(self, options: argparse.Namespace) -> jp.Model:
        degree = options.degree if options.degrees is None else options.degrees
        with warnings.catch_warnings(), shared.naming_rows(self.lines):
            warnings.simplefilter("ignore", UserWarning)  # the summary says the same in its notes
            warnings.simplefilter("ignore", np.exceptions.RankWarning)
            model = jp.fit(self.x, self.y, degree, options.lam, **self.settings(options))
        return dataclasses.replace(
            model, names=tuple(self.names), y_name=self.y_name, lines=self.lines
        )

    def residuals(self, model: jp.Model) -> list[tuple[str, np.ndarray]]:
        """Columns with a row for each point that was used."""
        used = model.input_rows(np.arange(model.n))
        name = "log_residual" if "y" in (model.log or "") else "residual"
        columns = [("row", self.lines[used]), *zip(self.names, self.x[used].T, strict=True)]
        columns += [
            (self.y_name, self.y[used]),
            ("fitted", model(self.x[used])),
            (name, model.residuals),
        ]
        if self.precision:
            columns.append((f"weighted_{name}", weighted_residuals(model)))
        return [*columns, ("outlier", np.isin(used, model.outliers))]


def read(table: Table, options: argparse.Namespace, missing: str) -> Data:
    xs, y = choose_columns(table, options)
    names, inputs = shared.input_columns(table, xs, missing)
    y_name, outputs = table.columns[table.find(y)].label, table.column(y, missing)
    precision = shared.precision_columns(table, options, missing)
    return Data(names, y_name, inputs, outputs, precision, shared.lines_of(table, y), [*xs, y])


def record(model: jp.Model, options: argparse.Namespace) -> dict[str, Any]:
    numbers = ("coef", "stderr", "pvalues", "dof", "r2", "residual_se", "chi2", "lack_of_fit")
    formula = options.formula and model.formula(options.formula)
    with contextlib.suppress(ValueError):
        formula = formula or model.formula()
    assert model.lines is not None
    return {
        "degree": model.degree,
        "lam": model.lam,
        "basis": str(model.basis),
        "n": model.n,
        "dropped": model.dropped,
        "x": model.names,
        "y": model.y_name,
        "origin": None if model.origin is None else str(model.origin),
        "log": model.log,
        "errors": model.errors,
        "terms": model.terms,
        **{name: plain(getattr(model, name)) for name in numbers},
        "coef_interval": plain(np.array(model.coef_interval(options.level))),
        "outliers": model.lines[model.outliers].tolist(),
        "formula": formula,
        "notes": model.notes,
    }
