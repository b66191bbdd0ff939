"""`jaxpoly fit --by`: a fit, a row of results and a panel for each group of rows."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import jaxpoly as jp
from jaxpoly.cli import options as shared
from jaxpoly.cli.fit_data import Data, record
from jaxpoly.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 100
_FEWEST_TO_CHOOSE = 3  # rows: two cannot tell a line from a constant


class Group(NamedTuple):
    name: str
    data: Data
    model: jp.Model | None = None
    error: str = ""


def split(table: Table, key: str, data: Data) -> list[Group]:
    """In the order in which they first appear."""
    labels = shared.as_written(table.columns[table.find(key)].cells).tolist()
    if len(labels) != len(data.y):
        raise ValueError(f"--by {key} has {len(labels)} rows, but the data have {len(data.y)}")
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(str(label).strip(), []).append(row)
    return [Group(name, data.take(np.array(members))) for name, members in rows.items()]


def fitted(group: Group, options: argparse.Namespace) -> Group:
    """With its model, or else the reason why it has none."""
    try:
        return group._replace(model=_fit(group, options))
    except ValueError as error:
        return group._replace(error=shared.as_options(str(error)))


def _fit(group: Group, options: argparse.Namespace) -> jp.Model:
    data = group.data
    if not group.name:
        raise ValueError(f"row {data.lines[0]} has no {options.by}")
    columns = [*data.x.T, data.y, *(c for c in data.precision.values() if not isinstance(c, str))]
    gaps = np.any([np.isnan(column) for column in columns], axis=0)
    if gaps.any() and options.missing == "raise":
        raise ValueError(
            f"row {data.lines[gaps.argmax()]} has a missing value; --missing drop leaves it out"
        )
    model = data.fit(options)
    chosen = options.degree in (None, "auto")
    no_errors = np.isnan(model.coef_interval()).any()
    if no_errors or (chosen and model.n < _FEWEST_TO_CHOOSE):
        raise ValueError(f"too small: its {model.n} rows cannot fix the curve and its errors")
    if options.formula:
        model.formula(options.formula)  # if there is none, that is this group's error
    return model


def records(groups: list[Group], options: argparse.Namespace) -> list[dict[str, Any]]:
    return [
        {"group": group.name, "error": group.error or None}
        | ({} if group.model is None else record(group.model, options))
        for group in groups
    ]


def results(groups: list[Group], options: argparse.Namespace) -> list[tuple[str, np.ndarray]]:
    """Columns with a row for each group. A group leaves blank the terms that it lacks."""
    rows = []
    for found in records(groups, options):
        row = {}
        if not found["error"]:
            spline = found["basis"] == "spline"
            row = {"n": found["n"], "degree": "spline" if spline else found["degree"]}
            row |= {
                key: found[key] for key in ("lam", "errors", "r2", "residual_se", "lack_of_fit")
            }
            row["outliers"] = " ".join(map(str, found["outliers"]))
            row["notes"] = " ".join(n for n in found["notes"] if not n.startswith("Chosen auto"))
            if found["origin"]:
                row["origin"] = found["origin"]
            if not spline:
                terms = zip(found["terms"], found["coef"], found["stderr"], strict=True)
                for term, coef, stderr in terms:
                    row |= {f"coef {term}": coef, f"stderr {term}": stderr}
            if options.formula:
                row["formula"] = found["formula"]
        rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row)
    return [
        (options.by, np.array([group.name for group in groups], object)),
        *((name, np.array([row.get(name) for row in rows], object)) for name in names),
        ("error", np.array([group.error for group in groups], object)),
    ]


def model_paths(path: Path, groups: list[Group]) -> list[Path]:
    """curve.json becomes curve-A.json, curve-B.json, …."""
    names = [re.sub(r"[^\w.-]", "_", group.name) for group in groups]
    if len({name.lower() for name in names}) < len(names):
        raise ValueError("--save names a file after each group, and two of those names are alike")
    return [path.with_stem(f"{path.stem}-{name}") for name in names]


def figure(groups: list[Group], options: argparse.Namespace) -> "Figure":
    from jaxpoly.plot.model import panels, title_panel

    drawn, axes = panels(len(groups))
    first = True
    for group, ax in zip(groups, axes, strict=True):
        if group.model is not None:
            group.model.plot(ax, level=options.level)
        title_panel(ax, f"{options.by} {group.name}", group.error, keep_legend=first)
        first = first and group.model is None
    return drawn
