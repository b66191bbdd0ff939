"""Small pieces that every printed result and warning shares."""

import functools
import inspect
import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

_SPELLINGS = {
    "λ": "lambda", "α": "alpha", "β": "beta", "γ": "gamma", "θ": "theta", "σ": "sigma",
    "χ": "chi", "π": "pi", "η": "eta", "ω": "omega", "Ω": "Ohm", "μ": "u", "µ": "u", "°": "deg",
    "−": "-", "–": "-", "×": "x", "·": "*", "±": "+/-", "≤": "<=", "≥": ">=", "≈": "~", "→": "->",
    "∞": "inf", "√": "sqrt", "‖": "||", "′": "'", "″": "''", "…": "...", "²": "^2", "³": "^3",
    "₀": "0", "₁": "1", "₂": "2",
}  # fmt: skip


def printable(text: str) -> str:
    """`text`, with any character that standard output cannot encode spelled out in ASCII."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = (symbol for symbol in set(text) if not symbol.encode(encoding, "ignore"))
    return text.translate({ord(symbol): _spelled(symbol) for symbol in lacking})


def _spelled(symbol: str) -> str:
    return _SPELLINGS.get(symbol) or symbol.encode("ascii", "backslashreplace").decode()


def printed(describe: Callable[[Result], str]) -> Callable[[Result], str]:
    """Decorate a result's `__repr__`, so that printing it works whatever the output's encoding."""
    return functools.wraps(describe)(lambda result: printable(describe(result)))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package this is called."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    inside = itertools.takewhile(
        lambda f: f.f_globals.get("__name__", "").startswith("jaxpoly."), frames
    )
    warnings.warn(message, category, stacklevel=len(list(inside)) + 1)


def table(rows: Iterable[Sequence[Any]], digits: int = 4) -> str:
    """Aligned columns: the first to the left, the rest to the right."""
    cells = [
        [printable(c) if isinstance(c, str) else f"{c:.{digits}g}" for c in row] for row in rows
    ]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in cells
    )


def thin(count: int, most: int, keep: int = 0) -> list[int]:
    """At most about `most` evenly spread positions, with `keep` among them."""
    spread = np.linspace(0, count - 1, min(count, most)).round().astype(int)
    return sorted({*spread.tolist(), keep})


def grid_table(
    values: np.ndarray, degrees: np.ndarray, lams: np.ndarray, best: tuple[int, ...] | None
) -> str:
    """A degree × λ grid, cut down to fit a terminal, with a star on the best cell."""
    rows, columns = (
        thin(len(degrees), 21, best[0] if best else 0),
        thin(len(lams), 6, best[1] if best else 0),
    )
    lines = [["degree \\ λ", *(f"{lams[j]:.3g} " for j in columns)]]
    for i in rows:
        marked = (f"{values[i, j]:.4g}{'*' if (i, j) == best else ' '}" for j in columns)
        lines.append([str(degrees[i]), *marked])
    return table(lines)


def edge_note(degrees: np.ndarray, lams: np.ndarray, cell: tuple[int, ...], free: int) -> str:
    """A sentence if a better cell may lie just outside the grid, or else nothing."""
    degree, lam = degrees[cell[0]], lams[cell[1]]
    edges = []
    if len(degrees) > 1 and degree and degree in (degrees.min(), degrees.max()):
        edges.append(f"its {'highest' if degree == degrees.max() else 'lowest'} degree, {degree}")
    if len(lams) > 1 and lam and (degree or not free) and lam in (lams.min(), lams.max()):
        edges.append(f"its {'largest' if lam == lams.max() else 'smallest'} λ, {lam:.3g}")
    if not edges:
        return ""
    return f"The best cell lies on the edge of the grid ({'; '.join(edges)}): try a wider grid."


def in_days(origin: np.datetime64 | np.timedelta64) -> str:
    """The unit of an x of dates or durations."""
    if isinstance(origin, np.timedelta64):
        return "in days"
    return f"in days from {np.datetime_as_string(origin, 'auto')}"


def counted(count: int, noun: str) -> str:
    plural = "" if count == 1 or noun == "λ" else "s"
    return f"{count:,} {noun}{plural}"
