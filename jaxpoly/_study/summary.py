"""A study in words."""

import numpy as np

from jaxpoly import _text
from jaxpoly._study.table import Table

_PARTS = {
    "bias2": "bias²",
    "bias2_plus_noise": "bias² and noise",
    "variance": "variance",
    "noise": "noise",
}
_SOURCES = {"variance_inputs": "inputs", "variance_noise": "noise", "variance_seed": "seed"}
_SYMBOLS = {"lam": "λ"}


def describe(table: Table) -> str:
    findings = ["\n".join(filter(None, _finding(table.at(world)))) for world in table.worlds()]
    return "\n".join(filter(None, ["\n\n".join(findings), _precision(table), *_failures(table)]))


def _shown(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _cell(table: Table, cell: tuple[int, ...]) -> str:
    places = zip(table.grid.items(), cell, strict=True)
    return ", ".join(
        f"degree {axis[i]}"
        if name == "degree"
        else f"{_SYMBOLS.get(name, name)} = {_shown(axis[i])}"
        for (name, axis), i in places
    )


def _extent(name: str, values: np.ndarray) -> str:
    if values.dtype.kind not in "fi":
        return f"{name} {', '.join(map(str, np.unique(values)))}"
    low, high = _shown(values.min()), _shown(values.max())
    return f"{_SYMBOLS.get(name, name)} {low}" + ("" if low == high else f" to {high}")


def _region(table: Table, cells: np.ndarray) -> str:
    places = zip(table.grid.items(), np.nonzero(cells), strict=True)
    return " and ".join(_extent(name, axis[chosen]) for (name, axis), chosen in places)


def _title(table: Table) -> str:
    settings, own = table.settings, ("degree", "lam", "step")
    axes = [
        _text.counted(len(axis), _SYMBOLS.get(name, name))
        if name in own
        else f"{_text.counted(len(axis), 'value')} of {name}"
        for name, axis in table.grid.items()
    ]
    noise = f"noise {settings['noise_level']:g}" if "noise_level" in settings else ""
    sets = "exact" if settings.get("exact") else f"{settings['datasets']:,} data sets"
    return ", ".join(filter(None, [" × ".join(axes), f"n = {settings['n']}", noise, sets]))


def _finding(table: Table) -> list[str]:
    values, best, lines = table.values, table.best(), [_title(table)]
    if best is not None:
        split = " + ".join(
            f"{word} {values[key][best]:.3g}" for key, word in _PARTS.items() if key in values
        )
        margin = f" ± {values['error_se'][best]:.2g}" if values["error_se"][best] else ""
        lines += [
            f"Best: {_cell(table, best)}" if best else "",
            f"Error {values['error'][best]:.4g}{margin} = {split}",
            _sources(table, best),
            *_regimes(table, best),
        ]
        if (others := values["near_best"].sum() - 1) > 0:
            lines.append(
                f"Cannot be told from the best (near_best): {others} more of the cells, "
                f"at {_region(table, values['near_best'])}"
            )
        if list(table.grid) == ["degree", "lam"]:
            free = not table.settings["penalize_intercept"]
            lines.append(_text.edge_note(table.grid["degree"], table.grid["lam"], best, free))
        if values["unsettled"][best]:
            lines.append("The best cell's own estimate has not settled: use more data sets.")
    return [*lines, _passed_over(table, best), *_marks(table)]


def _sources(table: Table, best: tuple[int, ...]) -> str:
    parts = {word: table.values[key][best] for key, word in _SOURCES.items() if key in table.values}
    parts = {word: part for word, part in parts.items() if part > 0}
    if len(parts) < 2:
        return ""
    return "Its variance is from " + " + ".join(
        f"{word} {part:.3g}" for word, part in parts.items()
    )


def _regimes(table: Table, best: tuple[int, ...]) -> list[str]:
    """Where the excess over the noise is at least twice the best cell's, and why."""
    if "bias2" not in table.values or not best:
        return []
    bias2, variance = table.values["bias2"], table.values["variance"]
    excess = bias2 + variance
    poor = excess > 2 * excess[best] + 1e-24 * np.nanmax(np.where(np.isfinite(excess), excess, 0))
    under, over, lines = poor & (bias2 > variance), poor & (bias2 <= variance), []
    if under.any():
        places = []
        for i, (name, axis) in enumerate(table.grid.items()):
            always = np.moveaxis(under, i, 0).reshape(len(axis), -1).all(axis=1)
            if always.any():
                places.append(_extent(name, axis[always]))
        throughout = f", and throughout {' and '.join(places)}" if places else ""
        lines.append(f"Underfits (bias² dominates) in {under.sum()} of the cells{throughout}")
    if over.any():
        lines.append(
            f"Overfits (variance dominates) in {over.sum()} of the cells, "
            f"within {_region(table, over)}"
        )
    return lines


def _passed_over(table: Table, best: tuple[int, ...] | None) -> str:
    """A sentence if a cell that cannot be chosen shows a lower error than the best."""
    error = np.where(np.isfinite(table.values["error"]), table.values["error"], np.inf)
    cell = tuple(map(int, np.unravel_index(error.argmin(), error.shape)))
    if not error[cell] < (np.inf if best is None else error[best]) * (1 - 1e-9):
        return ""
    return (
        f"Passed over: {_cell(table, cell)} has the lowest error here, {error[cell]:.4g}, "
        "but some data sets have too few distinct x to determine it"
    )


def _marks(table: Table) -> list[str]:
    values, lines = table.values, []
    infinite = np.isinf(values["variance"]) & np.isnan(values["variance_se"])
    if infinite.any():
        lines.append(
            f"Infinite variance in {infinite.sum()} of the cells, at {_region(table, infinite)}: "
            "rare gaps in x magnify the noise without bound, which any λ > 0 would cure"
        )
    for flag, cells, meaning in (
        ("unsettled", values["unsettled"] & ~infinite, "a few data sets dominate their variance"),
        ("rank_deficient", values["rank_deficient"], "they are minimum-norm fits"),
    ):
        if cells.any():
            lines.append(f"Marked {flag}: {cells.sum()} of the cells; {meaning}")
    return lines


def _precision(table: Table) -> str:
    if "precision" not in table.settings:
        return ""
    wanted, reached = (100 * table.settings[key] for key in ("precision", "precision_reached"))
    line = f"Every finite error is known to {reached:.2g}%"
    return line if reached <= wanted else f"{line}, short of the {wanted:g}% that was asked for"


def _failures(table: Table) -> list[str]:
    lines = str(table.settings.get("failures", "")).splitlines()
    return lines if len(lines) <= 5 else [*lines[:4], f"{len(lines) - 4} more cells failed"]
