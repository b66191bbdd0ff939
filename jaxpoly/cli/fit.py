"""Fit columns of a file, choosing the curve and its errors unless they are given."""

import argparse
import contextlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import jaxpoly as jp
from jaxpoly import _inputs, _progress
from jaxpoly._files import replacing
from jaxpoly._model.storage import plain
from jaxpoly.cli import fit_data, groups
from jaxpoly.cli import options as shared
from jaxpoly.cli.fit_data import Data
from jaxpoly.cli.fit_options import add_options
from jaxpoly.table import Table, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["add_options", "execute"]


def execute(options: argparse.Namespace) -> None:
    _inputs.level(options.level)
    if options.plot and options.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--plot must end in .png, .pdf or .svg, got {options.plot}")
    if options.compare and (options.by or options.formula or options.spline or options.knots):
        raise ValueError(
            "--compare goes with a polynomial's summary, not --by, --formula or a spline"
        )
    outputs = {"--plot": options.plot, "--save": options.save, "--residuals": options.residuals}
    shared.check_outputs(outputs, [options.file])
    with shared.open_table(options, verbatim=bool(options.by or options.residuals)) as table:
        # A gap is the fault of its own group alone.
        data = fit_data.read(table, options, "drop" if options.by else options.missing)
    if options.by:
        _by_group(table, data, options)
    else:
        _whole(table, data, options)


def _whole(table: Table, data: Data, options: argparse.Namespace) -> None:
    model = data.fit(options)
    comparison = None
    if options.compare:
        degrees = options.degrees
        if degrees is None and isinstance(options.degree, float):
            degrees = range(max(len(options.through or ()) - 1, 0), int(options.degree) + 2)
        comparison = jp.compare_degrees(data.x, data.y, degrees, **data.settings(options))
    if options.json:
        record = fit_data.record(model, options) | {"read": shared.describe(table)}
        if comparison:
            columns = {name: plain(getattr(comparison, name)) for name in ("f", "p", "aic")}
            record["comparison"] = {"degrees": comparison.degrees.tolist(), **columns}
        text = json.dumps(record, allow_nan=False)
    elif options.formula:
        text = model.formula(options.formula)
        for note in model.notes:
            print(f"note: {note}", file=sys.stderr)
    else:
        parts = [
            f"Fitted {data.y_name} against {', '.join(data.names)}, using {model.n:,} rows",
            shared.as_options(str(model)),
        ]
        if comparison:
            parts.append(str(comparison))
        text = "\n\n".join(parts)
    figure = model.plot(level=options.level).figure if options.plot else None
    _write(table, [(data, model, options.save)], figure, options)
    print(text)


def _by_group(table: Table, data: Data, options: argparse.Namespace) -> None:
    data.settings(options)  # a fault in the options is no group's
    every = groups.split(table, options.by, data)
    if options.plot and len(every) > groups.MOST_PANELS:
        raise ValueError(f"--plot draws at most {groups.MOST_PANELS} groups, got {len(every):,}")
    paths: list[Any] = (
        groups.model_paths(options.save, every) if options.save else [None] * len(every)
    )
    for path in filter(None, paths):
        shared.check_outputs({"--save": path}, [options.file])
    every = [groups.fitted(group, options) for group in _progress.track(every, "groups")]
    fits = [(g.data, g.model, path) for g, path in zip(every, paths, strict=True) if g.model]
    if fits:
        _write(table, fits, groups.figure(every, options) if options.plot else None, options)
    if options.json:
        record = {"groups": groups.records(every, options), "read": shared.describe(table)}
        print(json.dumps(record, allow_nan=False))
    else:
        names, columns = zip(*groups.results(every, options), strict=True)
        write_csv(sys.stdout, shared.distinct(names), columns)
    failures = [f"{options.by} {group.name!r}: {group.error}" for group in every if group.error]
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} of {len(every)} groups failed", *failures]))


def _write(
    table: Table,
    fits: list[tuple[Data, jp.Model, Path | None]],
    figure: "Figure | Any",
    options: argparse.Namespace,
) -> None:
    with contextlib.ExitStack() as drafts:  # every file, or none
        if figure is not None:
            from jaxpoly import plot

            plot.save(figure, drafts.enter_context(replacing(options.plot)))
        for _, model, path in fits:
            if path:
                model.save(drafts.enter_context(replacing(path)))
        if options.residuals:
            each = [data.residuals(model) for data, model, _ in fits]
            names = [name for name, _ in each[0]]
            columns = [np.concatenate([part[j][1] for part in each]) for j in range(len(names))]
            keys = fits[0][0].keys
            rows = np.searchsorted(shared.lines_of(table, keys[-1]), columns[0])
            others = shared.other_columns(table, keys)
            columns += [cells[rows] for cells in others.values()]
            draft = drafts.enter_context(replacing(options.residuals))
            shared.save_csv(draft, shared.distinct([*names, *others]), columns)
