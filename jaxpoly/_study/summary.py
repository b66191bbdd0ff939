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
_ROUNDING = 1e-24  # of a squared error, as a share of the largest
_MOST_FAILURES = 5  # lines


def describe(table: Table) -> str:
    findings = "\n\n".join(_lines(_finding(table.at(world))) for world in table.worlds())
    return _lines([findings, _precision(table), *_failures(table)])


def _lines(lines: list[str]) -> str:
    return "\n".join(line for line in lines if line)


def _shown(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _setting(name: str, value: object) -> str:
    if name == "degree":
        return f"degree {value}"
    return f"{_SYMBOLS.get(name, name)} = {_shown(value)}"


def _cell(table: Table, cell: tuple[int, ...]) -> str:
    places = zip(table.grid.items(), cell, strict=True)
    return ", ".join(_setting(name, axis[i]) for (name, axis), i in places)


def _extent(name: str, values: np.ndarray) -> str:
    if values.dtype.kind not in "fi":
        return f"{name} = {' or '.join(map(str, np.unique(values)))}"
    low, high = _shown(values.min()), _shown(values.max())
    return f"{_SYMBOLS.get(name, name)} {low}" + ("" if low == high else f" to {high}")


def _region(table: Table, cells: np.ndarray) -> str:
    places = zip(table.grid.items(), np.nonzero(cells), strict=True)
    return " and ".join(_extent(name, axis[chosen]) for (name, axis), chosen in places)


def _length(name: str, count: int) -> str:
    if name in ("degree", "lam", "step"):
        return _text.counted(count, _SYMBOLS.get(name, name))
    return f"{_text.counted(count, 'value')} of {name}"


def _title(table: Table) -> str:
    settings, parts = table.settings, []
    if table.grid:
        parts.append(" × ".join(_length(name, len(axis)) for name, axis in table.grid.items()))
    parts.append(f"n = {settings['n']}")
    if "noise_level" in settings:
        parts.append(f"noise {settings['noise_level']:g}")
    if settings.get("exact"):
        parts.append("exact")
    else:
        parts.append(_text.counted(settings["datasets"], "data set"))
    return ", ".join(parts)


def _estimate(value: float, margin: float) -> str:
    """With enough digits that rounding stays under the standard error."""
    if margin == 0:
        return f"{value:.4g}"
    digits = 4
    if margin < value:
        digits = int(np.clip(np.log10(value) - np.log10(margin) + 2, 4, 12))
    return f"{value:.{digits}g} ± {margin:.2g}"


def _finding(table: Table) -> list[str]:
    values, best, lines = table.values, table.best(), [_title(table)]
    if best is not None:
        split = " + ".join(
            f"{word} {values[key][best]:.3g}" for key, word in _PARTS.items() if key in values
        )
        lines += [
            f"Best: {_cell(table, best)}" if best else "",
            f"Error {_estimate(values['error'][best], values['error_se'][best])} = {split}",
            _sources(table, best),
            *_regimes(table, best),
        ]
        if (others := values["near_best"].sum() - 1) > 0:
            lines.append(
                f"Cannot be told from the best (near_best): {others} more of the cells, "
                f"at {_region(table, values['near_best'])}"
            )
        # A user's own estimator may have axes of these names, with meanings of its own.
        if list(table.grid) == ["degree", "lam"] and "penalize_intercept" in table.settings:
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
    rounding = _ROUNDING * excess[np.isfinite(excess)].max(initial=0)
    poor = excess > 2 * excess[best] + rounding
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
            "rare draws of x magnify the noise without bound, which any λ > 0 would cure"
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
    if len(lines) <= _MOST_FAILURES:
        return lines
    shown = lines[: _MOST_FAILURES - 1]
    return [*shown, f"{len(lines) - len(shown)} more cells failed"]
