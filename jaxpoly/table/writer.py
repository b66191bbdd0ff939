"""Write columns as CSV."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly import _progress

_BLOCK = 2**14  # rows at a time, since Python's numbers take four times the memory of an array's


def write_csv(stream: TextIO, names: Sequence[str], columns: Iterable[ArrayLike]) -> None:
    """Write a header and columns of one length. Floats read back exactly; text stays text."""
    arrays = [_dates_as_text(np.asarray(column)) for column in columns]
    lengths = [len(column) for column in arrays]
    if len(arrays) != len(names) or len(set(lengths)) > 1:
        raise ValueError(f"need {len(names)} columns of one length, got lengths {lengths}")
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_defuse, names))
    starts = range(0, max(lengths, default=0), _BLOCK)
    for start in starts if stream.isatty() else _progress.track(starts, "blocks of rows"):
        cells = (_cells(column[start : start + _BLOCK]) for column in arrays)
        writer.writerows(zip(*cells, strict=True))


def _dates_as_text(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind != "M":
        return column
    unit = next((u for u in "Ds" if (column == column.astype(f"M8[{u}]")).all()), "us")
    return column.astype(f"M8[{unit}]").astype(str)


def _cells(column: np.ndarray) -> Iterable[object]:
    return column.tolist() if column.dtype.kind in "biuf" else map(_defuse, column.tolist())


def _defuse(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\r", "\n")  # csv quotes only the line end that it writes itself
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
