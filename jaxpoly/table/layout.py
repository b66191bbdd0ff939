"""The data are the rows that share a shape; the names are the line above that best names them."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import HEAD_ROWS, VALUES, Row, Shape, as_text, kind_of, rows_of
from .sources import Options
from .text import TextFile

# By shape alone, names over units (`x,y` over `s,mV`) are just like groups over names.
_SYMBOL = (
    r"([pnµμumcdhkMG]?([msgAVWJNKLlΩ]|Hz|Pa|bar|mol|[Oo]hm|Wh|eV)|[%$€£CF-]|°\w?|min|hr?|yr|pp[mb]"
    r"|rpm|psi|ft|lb|dB|rad|(?i:deg ?\w*|celsius|kelvin|days|years"
    r"|(unit|sec|second|minute|volt|amp|ampere|meter|metre)s?|hours))"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|(1/)?({_SYMBOL}(\^?-?[123²³])?([/·*](?=.)|$))+")
_YEARS = {str(year) for year in range(1800, 2101)}
_MOST_REMARKS = 2  # between the header and the data
_FEW_ROWS = 20  # of the data, that a doubtful row is compared with
Split = Callable[[int, int], pd.DataFrame]  # the rows from a first to a last


class Layout(NamedTuple):
    shape: Shape
    lines: list[Row]  # those of the header
    data: list[Row]  # the rows below them, as far as they were looked at


def lay_out(split: Split, text: TextFile | None, options: Options) -> Layout:
    head = rows_of(split(options.first, min(options.last, options.first + HEAD_ROWS)))
    shape, typical = _find_shape(head)
    if options.header is None:
        above = rows_of(split(1, min(options.first - 1, HEAD_ROWS))) if options.first > 1 else []
        start, lines = _find_header(above + head, typical, shape, text, options.guess)
    else:  # only lines of words, such as units, stand between the names and the data
        start = next(r.number for r in head if any(shape.fits(r)) or not shape.tally(r, "word"))
        lines = rows_of(split(options.header, options.header)) + head if options.header else []
    start = start if options.guess else options.first
    lines = [line for line in lines if line.number < start]
    return Layout(shape, lines, [row for row in head if row.number >= start])


def _find_shape(rows: list[Row]) -> tuple[Shape, Row]:
    """The shape that holds the most values, and the first row of data that has it."""
    alike, ranked = defaultdict(list), []
    for i, row in enumerate(rows):
        alike[tuple(map(kind_of, row.cells))].append(i)
    for kinds, places in alike.items():
        shape = Shape(kinds, [j for j, kind in enumerate(kinds) if kind in VALUES])
        places = [i for i in places if not shape.is_comment(rows[i])]
        if shape.columns and places:
            # A list of `setting, value` can be long, so any table of pairs comes before it.
            is_table = len(shape.columns) > 1 and len(places) > 1
            purity = len(shape.columns) / (len(kinds) - kinds.count("gap"))
            ranked.append((is_table, purity * len(places) * len(shape.columns), places, shape))
    if not ranked:
        raise ValueError("found no rows of numbers")
    _, _, (first, *others), shape = max(ranked)
    # One row of that shape above the first line of names is a setting.
    headings = (i for i, row in enumerate(rows) if shape.is_heading(row))
    is_setting = others and first < next(headings, 0) < others[0]
    return shape, rows[others[0] if is_setting else first]


def _find_header(
    rows: list[Row], typical: Row, shape: Shape, text: TextFile | None, may_ask: bool
) -> tuple[int, list[Row]]:
    """The number of the first row of data, and the lines of the header."""
    above = rows[: rows.index(typical) + 1]
    start, lines = _climb([row for row in above if not _is_rule(row)], shape, text)
    if may_ask and lines and any(shape.fits(lines[-1])):  # `depth,2020`, or else `blank,0.002`
        numbers = [as_text(cell) for cell in shape.cells(lines[-1]) if kind_of(cell) == "number"]
        if not all(number.isdecimal() for number in numbers):
            raise _names_or_data(lines[-1], [])
    for i, row in enumerate(above):
        is_data = row.number >= start and not shape.is_comment(row)
        if is_data and _is_numbered_header(row, rows[i + 1 :], lines, shape, may_ask):
            return row.number + 1, [row]
    earlier = [row for row in above if row.number < start]
    rival = [row for row in earlier if row.cells[1:] and {*map(kind_of, row.cells)} == {"number"}]
    if may_ask and len(rival) > 2:  # one or two may be settings
        doubt = f"another table may end at row {rival[-1].number}"
        raise ValueError(f"{doubt}; say which rows to read, as with --rows {start}:")
    # One row of numbers above the data, with no line of names, is no list of settings.
    numbered = [row for row in earlier if shape.tally(row, "number")]
    if may_ask and len(numbered) == 1 and lines in ([], numbered):
        top = numbered[0].number
        if _is_like_data(numbered[0], rows[len(earlier) :], shape):
            choices = f"--rows {top}: if it is, and otherwise --header {top} or --rows {start}:"
            raise ValueError(f"row {top} may be data; pass {choices}")
    if not lines:  # the last two comments may be names and units, if they are as wide as the data
        widths = {len(row.cells) for row in rows[len(earlier) :] if not shape.is_comment(row)}
        comments = [row for row in earlier[-2:] if _is_marked(row, shape, text)]
        lines = [row for row in comments if len(_names(row, shape, text)) in widths]
    return start, lines


def _climb(rows: list[Row], shape: Shape, text: TextFile | None) -> tuple[int, list[Row]]:
    """Go up from the last row, past data and a few remarks, to the lines that could be names."""
    top, remarks = rows[-1].number, 0
    lines: list[Row] = []
    for row in reversed(rows):
        fits, can_name = shape.fits(row), _can_name(row, shape, text)
        is_reading = fits[0] if fits else "word" not in map(kind_of, row.cells)
        if _is_marked(row, shape, text) and not (lines and can_name):
            continue
        if lines:
            is_apart = row.number < lines[0].number - 1 and not any(shape.fits(lines[0]))
            if is_reading or is_apart or not can_name:
                break
            lines.insert(0, row)
        elif is_reading and (not remarks or sum(fits) > 1):
            top = row.number
        elif remarks > _MOST_REMARKS or (remarks and shape.tally(row, *VALUES)):
            break  # among the settings, such as `points,3`
        elif can_name:
            lines = [row]
        elif fits:
            remarks += 1
    if any(not shape.tally(line, *VALUES) for line in lines):
        while any(shape.fits(lines[-1])):  # below a line of words, `blank,0` is data
            lines.pop()
    elif not lines or (any(shape.fits(lines[-1])) and lines[-1].number + 1 < top):
        return top, []  # if there are lines, they are settings that stand apart from the data
    below = rows[rows.index(lines[-1]) + 1 :]
    return next(row.number for row in below if not shape.is_comment(row)), lines


def _is_numbered_header(
    row: Row, below: list[Row], lines: list[Row], shape: Shape, may_ask: bool
) -> bool:
    """Whether a row of whole numbers names the columns: by years, or by counting them."""
    numbers = _rising_or_falling(row, shape)
    if not numbers or not below or len(shape.fits(row)) < 2:
        return False
    is_named = any(len({*shape.cells(line)} - {""}) == len(shape.columns) for line in lines)
    is_labelled = kind_of(row.cells[0]) not in VALUES
    is_count = len({*np.diff(numbers)}) == 1 and (len(numbers) > 2 or numbers in ([0, 1], [1, 2]))
    years_below = (as_text(shape.cells(other)[0]) in _YEARS for other in below)
    if _YEARS.issuperset(map(str, numbers)) and sum(years_below) < len(below) / 2:
        is_sure, is_in_doubt = not is_named, is_named and is_labelled
    elif not is_named and is_labelled and is_count:
        is_sure = row.cells[0] == "" and numbers[0] <= 1  # as from pandas, or a plate reader
        is_in_doubt = not is_sure and len({*np.diff(_rising_or_falling(below[0], shape))}) != 1
    elif is_labelled and is_count and len(numbers) > 2:  # `sample,400,450,500` below other words
        is_sure = False
        is_in_doubt = not any(_rising_or_falling(other, shape) for other in below[:_FEW_ROWS])
    else:
        return False
    if is_in_doubt and may_ask:
        raise _names_or_data(row, lines)
    return is_sure


def _is_like_data(row: Row, data: list[Row], shape: Shape) -> bool:
    """Whether a row such as `ND,21` has numbers near those below, and they are no year or index."""
    if len(row.cells) != len(shape.kinds) or shape.is_comment(row):
        return False

    def values(each: Row) -> pd.Series:
        return pd.to_numeric(pd.Series(map(as_text, shape.cells(each))), errors="coerce")

    own = values(row).dropna()
    if own.isin([*range(10), *map(int, _YEARS)]).all():
        return False
    columns = pd.DataFrame(map(values, data[:_FEW_ROWS]))[own.index]
    low, high = columns.min(), columns.max()
    return bool(own.between(2 * low - high, 2 * high - low).all())


def _names_or_data(row: Row, lines: list[Row]) -> ValueError:
    choices = f"--header {row.number} or --header {lines[0].number if lines else 0}"
    return ValueError(f"row {row.number} may be names or data; pass {choices}")


def _rising_or_falling(row: Row, shape: Shape) -> list[int]:
    """The row's numbers, if they are whole and in order."""
    cells = [as_text(cell) for cell in shape.cells(row) if kind_of(cell) == "number"]
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    in_order = sorted(set(numbers)) in (numbers, numbers[::-1])
    return numbers if in_order and len(numbers) == len(cells) else []


def _is_rule(row: Row) -> bool:
    return not "".join(map(str, row.cells)).strip("-=_*:")  # drawn, not written


def _is_marked(row: Row, shape: Shape, text: TextFile | None) -> bool:
    """Whether the row is a comment, and its mark no name as in `%RH` or `#,x,y`."""
    is_apart = row.cells[0] == "#" and not (text and text.is_spaced)
    return shape.is_comment(row) and not (is_apart or re.match(r"%[^\W\d]", str(row.cells[0])))


def _can_name(row: Row, shape: Shape, text: TextFile | None) -> bool:
    names = _names(row, shape, text)
    excess = abs(len(names) - len(shape.kinds))  # prose has any number of words or commas
    if (text and text.is_spaced and excess > 1) or (excess and _is_marked(row, shape, text)):
        return False
    named = [j for j in shape.columns if j < len(names) and kind_of(names[j]) != "gap"]
    needed = 1 if row.cells[0] == "" else min(len(shape.columns), 2)
    return len(named) >= needed


def _names(row: Row, shape: Shape, text: TextFile | None) -> list[str]:
    """The row's cells as text, without the mark of a comment."""
    names, is_marked = list(map(as_text, row.cells)), _is_marked(row, shape, text)
    if text and text.is_spaced and (len(names) != len(shape.kinds) or is_marked):
        # Blanks also stand within names, as in `time (s)` or `peak area  dose`.
        line = re.sub(r'^([#%/]+|\S+:\s)|"', "", text.lines(row.number)[0]).strip()
        apart, words = re.split(r"\s\s+", line), re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
        return apart if len(apart) == len(shape.kinds) else words
    return [names[0].lstrip("#%/ ") or names[0], *names[1:]] if is_marked else names


def names_and_units(
    layout: Layout, text: TextFile | None, given: int | None
) -> tuple[int, list[str], list[str]]:
    """The number and names of the line that best tells the columns apart, and their units."""
    names = {row.number: _names(row, layout.shape, text) for row in layout.lines} or {0: []}
    units = {k: [name for name in names[k] if _UNIT.fullmatch(name[:30])] for k in names}
    is_units = {k: len(units[k]) > np.count_nonzero(names[k]) / 2 for k in names}
    comments = {row.number for row in layout.lines if _is_marked(row, layout.shape, text)}

    def merit(k: int) -> tuple[bool, bool, int, int, int]:
        distinct = {*names[k][: len(names[max(names)])]} - {""}
        unlikely = [unit for unit in units[k] if len(unit) > 1]  # `V` may well be a name
        unlikely += [name for name in names[k] if kind_of(name) == "quantity"]
        return not is_units[k], k not in comments, len(distinct), -len(unlikely), k

    best = min(names) if given else max(names, key=merit)
    beside = [names[k] for k in names if (k > best and units[k]) or (k < best and is_units[k])]
    bare = [re.sub(r"^[(\[](.*).$", r"\1", unit).strip("-") for unit in (beside or [[]])[0]]
    return best, names[best], bare
