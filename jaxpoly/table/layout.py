"""The data are the rows that share a shape; the names are the line above that best names them."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import HEAD_ROWS, VALUES, Cell, Row, is_comment, kind_of, matching, rows_of, to_number
from .sources import Options
from .text import TextFile

_SYMBOL = (
    r"([pnµμumcdhkMG]?([msgAVWJNKLlΩ]|Hz|Pa|bar|mol|[Oo]hm|Wh|eV)|[%°$€£]\w{0,3}|min|hr?|yr|pp[mb]"
    r"|rpm|psi|mph|ft|in|lb|dB|rad|[CF-]|(?i:deg ?\w*|celsius|kelvin"
    r"|(unit|sec|second|minute|hour|day|year|volt|amp|meter|metre)s?))"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|(1/)?({_SYMBOL}(\^?-?[123²³])?([/·*](?=.)|$))+|USD|EUR")
_RULE = "-=_*:"  # a line of these alone is drawn, not written
_YEARS = range(1800, 2101)
Split = Callable[[int, int], pd.DataFrame]  # the rows from a first to a last
Text = TextFile | None  # None for a sheet
Header = tuple[int, list[str], list[str]]  # its row or 0, the names, and the units


class Shape(NamedTuple):
    kinds: tuple[str, ...]  # of the cells in a typical row of data
    columns: list[int]  # those that hold values

    def cells(self, row: Row) -> list[Cell]:
        """What the row has where the data have values."""
        return [row.cells[j] if j < len(row.cells) else "" for j in self.columns]

    def tally(self, row: Row, *kinds: str) -> int:
        return sum(kind_of(cell) in kinds for cell in self.cells(row))

    def is_comment(self, row: Row) -> bool:
        """`#3` is a label, not a comment, where rows have labels and this one has values."""
        is_label = self.kinds[0] == "word" and not re.match(r"[#%/]+(\s|$)", str(row.cells[0]))
        return is_comment(row.cells[0]) and not (is_label and self.tally(row, *VALUES) > 1)

    def is_heading(self, row: Row) -> bool:
        return self.tally(row, "word") == len(self.columns) and not self.is_comment(row)


def lay_out(split: Split, text: Text, options: Options) -> tuple[Shape, int, list[Row], str]:
    """The data's shape and first row, the lines of the header, and the decimal mark if it shows."""
    head = rows_of(split(options.first, min(options.last, options.first + HEAD_ROWS)))
    shape, typical = _find_shape(head)
    if options.header is None:
        above = rows_of(split(1, min(options.first - 1, HEAD_ROWS))) if options.first > 1 else []
        start, lines = _find_start(above + head, shape, typical, text)
    else:  # only lines of words, such as units, stand between the names and the data
        start = next(
            row.number for row in head if shape.tally(row, *VALUES) or not shape.tally(row, "word")
        )
        lines = rows_of(split(options.header, options.header)) + head if options.header else []
    is_named = shape.kinds[0] == "word" and re.fullmatch(r"\D\D+", str(typical.cells[0]))
    if options.header is None and options.guess and not lines and is_named:
        counts = [to_number(cell, ".") for cell in shape.cells(typical)]
        if counts == [1, 2] or (len(counts) > 2 and len({*np.diff(counts)}) == 1):  # `well,1,2,3`
            raise ValueError(
                f"row {start} may be names or data; pass --header {start} or --header 0"
            )
    first = start if options.guess else options.first
    sample = [cell for row in head if row.number >= first for cell in shape.cells(row)][:1000]
    readable = {"".join(m for m in ".," if np.isfinite(to_number(cell, m))) for cell in sample}
    marks = readable & {".", ","}  # `1,5` proves a mark, but `1,234` does not
    mark = options.decimal or (marks.pop() if len(marks) == 1 else "")
    return shape, first, [line for line in lines if line.number < first], mark


def _find_shape(rows: list[Row]) -> tuple[Shape, Row]:
    """The shape that holds the most values, and the first row of data that has it."""
    alike, ranked = defaultdict(list), []
    for i, row in enumerate(rows):
        alike[tuple(map(kind_of, row.cells))].append(i)
    for kinds, places in alike.items():
        shape = Shape(kinds, [j for j, kind in enumerate(kinds) if kind in VALUES])
        if shape.columns and (places := [i for i in places if not shape.is_comment(rows[i])]):
            # A list of `setting, value` can be long, so any table of pairs comes before it.
            size = len(places) * len(shape.columns) ** 2 / (len(kinds) - kinds.count("gap"))
            ranked.append((min(len(shape.columns), len(places), 2), size, places, shape))
    if not ranked:
        raise ValueError("found no rows of numbers")
    _, _, (first, *others), shape = max(ranked)
    between = [row.cells for row in rows[first : min(others, default=0)] if shape.is_heading(row)]
    is_setting = between and all(row.cells != between[-1] for row in rows[:first])
    return shape, rows[others[0] if is_setting else first]


def _find_start(rows: list[Row], shape: Shape, typical: Row, text: Text) -> tuple[int, list[Row]]:
    """Climb from a typical row to the first row of data. Returns it and the header's lines."""
    start = rows.index(typical)
    for i, row in reversed(list(enumerate(rows[: start + 1]))):
        kinds = zip(map(kind_of, shape.cells(row)), shape.columns, strict=True)
        fits = [kind == shape.kinds[j] for kind, j in kinds if kind != "gap"]
        if shape.is_comment(row):
            continue
        if len(fits) > 1 and _is_numbered_header(row, rows[i + 1 : i + 21], shape):
            return row.number + 1, [row]
        if (fits and not any(fits)) or not "".join(map(str, row.cells)).strip(_RULE):
            break
        # `0,OVER` is a reading, but `depth,2020` is a header unless it has one above it.
        is_reading = fits[0] if fits else "word" not in map(kind_of, row.cells)
        if is_reading or any(map(shape.is_heading, _header_lines(rows[:i], shape, text))):
            start = i
        elif fits:
            break
    return rows[start].number, _header_lines(rows[:start], shape, text)


def _is_numbered_header(row: Row, below: list[Row], shape: Shape) -> bool:
    """Years over numbers that are not, or the `,0,1` of pandas' unnamed columns."""
    numbers = [to_number(cell, ".") for cell in shape.cells(row) if kind_of(cell) == "number"]
    if row.cells[0] == "" and numbers == [*range(len(row.cells) - 1)]:
        return any(other.cells[0] in ("0", 0) for other in below[:1])
    if not numbers or sorted({*numbers} & {*_YEARS}) not in (numbers, numbers[::-1]):
        return False
    return 2 * sum(to_number(shape.cells(other)[0], ".") in _YEARS for other in below) < len(below)


def _header_lines(above: list[Row], shape: Shape, text: Text) -> list[Row]:
    """The nearest run of lines that could name the columns. Comments are the last resort."""
    plain = [row for row in above if any(shape.cells(row)) and not _is_marked(row)]
    lines: list[Row] = []
    for row in reversed([*filter(_is_marked, above[-2:]), *plain[-6:]]):
        names = _names(row, shape, text)
        named = sum(bool(names[j].strip(_RULE)) for j in shape.columns if j < len(names))
        fits = named >= (1 if row.cells[0] == "" else min(len(shape.columns), 2))
        if not lines and row is not above[-1] and shape.tally(row, "number"):
            continue  # a setting, such as `points,3`
        is_prose = _is_marked(row) and row.cells[0] != "#"  # in `#,x,y` the mark is a name
        if is_prose or (text and text.delimiter == " "):  # prose has any number of words
            fits &= abs(len(names) - len(shape.kinds)) <= (0 if _is_marked(row) else 1)
        if lines and not (fits and row.number == lines[0].number - 1):
            break
        lines = [row, *lines] if fits else lines
    return lines


def _is_marked(row: Row) -> bool:
    return is_comment(row.cells[0]) and not re.match(r"%\w", str(row.cells[0]))  # not `%RH`


def _names(row: Row, shape: Shape, text: Text) -> list[str]:
    """The row's cells as text, without the mark of a comment."""
    names = [" ".join(c.split()) if isinstance(c, str) else f"{c:.15g}" for c in row.cells]
    if text and text.delimiter == " " and (len(names) != len(shape.kinds) or _is_marked(row)):
        # Blanks also stand within names, as in `time (s)` or `peak area  dose`.
        line = re.sub(r'^([#%/]+|\S+:\s)|"', "", text.lines(row.number)[0]).strip()
        apart, words = re.split(r"\s\s+", line), re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
        return apart if len(apart) == len(shape.kinds) else words
    return [names[0].lstrip("#%/ ") or names[0], *names[1:]] if _is_marked(row) else names


def names_and_units(lines: list[Row], shape: Shape, text: Text, given: bool) -> Header:
    """The line that best tells the columns apart, and the units that stand beside it."""
    names = {row.number: _names(row, shape, text) for row in lines} or {0: []}
    units = {k: [name if _UNIT.fullmatch(name[:30]) else "" for name in names[k]] for k in names}
    is_units = {k: 2 * sum(map(bool, units[k])) > sum(map(bool, names[k])) for k in names}

    def merit(k: int) -> tuple[bool, int, int, int]:
        distinct = len({*names[k][: len(names[max(names)])]} - {""})
        odd = [unit for unit in units[k] if not re.match(r".?$|%|year|day", unit, re.I)]
        odd += [name for name in names[k] if kind_of(name) == "quantity"]  # such as formats, `14n`
        return not is_units[k], distinct, -len(odd), k

    best = min(names) if given else max(names, key=merit)
    beside = [k for k in names if k > best or (k < best and is_units[k])]
    found = next((names[k] if is_units[k] else units[k] for k in beside), [])
    return best, names[best], [re.sub(r"^[(\[](.*).$", r"\1", unit).strip("-") for unit in found]


def check_widths(
    text: TextFile, frame: pd.DataFrame, shape: Shape, header: int, names: list
) -> None:
    """Refuse rows whose cells may have slipped out of place."""
    number, width, spaced = header or frame.index[0], len(shape.kinds), text.delimiter == " "
    line = text.lines(number)[0]
    top = len(names) if spaced and names else max(len(names), text.width(line))
    if (
        names
        and top == width - 1 > 1
        and not matching(frame[[0]], r"-?\d*\.\d").any()
        and frame[0].is_unique
    ):
        names.insert(0, "")  # R writes no name above its row names
    elif names and top <= shape.columns[-1]:
        raise ValueError(f"row {number} has {top} names for {width} cells; see --header, --decimal")
    in_doubt = text.comma_in_doubt and not names and (" " in line or number > 1)
    if in_doubt and re.fullmatch(r"-?\d+,\d+(\s+-?\d+(,\d+)?)*", line):
        raise ValueError(f"row {number} can be read two ways; pass --decimal , or --delimiter ,")
    # A remark after the last number does no harm; after a label, it shows a stray separator.
    stray = r"[-+.]?\d[-+\d.,e]*$" if shape.kinds[-1] != "word" else r"\s*\S"
    wrong = matching(frame.iloc[:, max(width, top) :], stray)
    if (wrong := wrong | (spaced and matching(frame[shape.columns[-1:]], "$"))).any():
        number, cells = rows_of(frame[wrong][:1])[0]
        raise ValueError(f"row {number} has {len(cells)} cells, not {width}; see --rows")
