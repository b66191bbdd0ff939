"""One HTML file, with the plotting library, the script and every table inside it."""

import base64
import zlib
from importlib import resources
from typing import Any

import jinja2
from bokeh.embed import json_item
from bokeh.resources import Resources

from jaxpoly._explore import figures
from jaxpoly._explore.content import Content, Table
from jaxpoly._explore.racing import OPTIMIZERS


def render(fits: Content, race: Content | None, settings: dict[str, Any], as_book: bool) -> str:
    """`as_book` prints coefficients to two decimals, as in Table 1.1."""
    frame, controls, start, tables = fits.frame, fits.controls, fits.start, fits.tables
    if race is not None:
        controls, start, tables = controls | race.controls, start | race.start, tables | race.tables
    tables = tables | {
        "drawn_x": Table((), frame.on_axis(frame.points)),
        "shapes": Table(("term",), frame.shapes),
    }
    labels = {name: [f"{value:g}" for value in values] for name, values in controls.items()}
    labels["lam"] = [
        f"{log} (λ = {lam:.2g})"
        for log, lam in zip(figures.log_lams(controls["lam"]), controls["lam"], strict=True)
    ]
    if "dataset" in labels:
        labels["dataset"] = [f"{label} of {len(labels['dataset'])}" for label in labels["dataset"]]
    data = {
        "controls": {name: values.tolist() for name, values in controls.items()},
        "labels": labels,
        "start": start,
        "tables": {name: _packed(table) for name, table in tables.items()},
        "plots": {name: json_item(plot) for name, plot in figures.figures(fits, race).items()},
        "optimizers": list(OPTIMIZERS),
        "stepZero": figures.STEP_ZERO,
        "asBook": as_book,
    }
    templates = jinja2.Environment(autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {}  # unsorted: Bokeh defines a model at its first use
    return templates.from_string(_asset("page.html")).render(
        data=data,
        words=fits.words,
        settings=settings,
        lines=figures.LINES,
        map_colors=figures.MAP_COLORS[::15],
        optimizers=OPTIMIZERS,
        style=_asset("page.css"),
        script=_asset("page.js"),
        bokeh=Resources(mode="inline", components=["bokeh"], log_level="warn").render_js(),
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _packed(table: Table) -> dict[str, Any]:
    deflated = zlib.compress(table.values.astype("<f8").tobytes())
    return {
        "controls": table.controls,
        "shape": table.values.shape,
        "packed": base64.b64encode(deflated).decode(),
    }
