"""Split a sheet into cells. python-calamine reads .xlsx, .xls and .ods."""

import io
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import python_calamine as calamine

from .cells import VALUES, kind_of, listed, tidy
from .sources import find_name, reading

_UNSAVED = r'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f\b(?:[^>]*/>|[^<]*</f>)(?!<v>[^<])'


class Merged(str):
    fault = "is part of a merged cell; unmerge it, and give each row its value"


class Unsaved(str):
    fault = "is a formula with no stored value; open the file in a spreadsheet and save it"


def read_sheet(data: bytes, sheet: str | int | None, notes: list[str]) -> pd.DataFrame:
    """The sheet asked for, or else the first visible one that holds a number."""
    with reading("workbook"):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    names, is_ods = book.sheet_names, data.startswith(b"PK") and b"META-INF/manifest.xml" in data
    shown = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
    for name in shown if sheet is None else [names[find_name(names, sheet, "sheet")]]:
        with reading("workbook"):
            page = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            rows, xml = page.to_python(False, preserve_errors=True), _sheet_xml(data, name)
        cells = [[tidy(getattr(cell, "value", cell)) for cell in row] for row in rows]  # `#N/A`
        if any(kind_of(cell) in VALUES for row in cells for cell in row):
            break
    else:
        raise ValueError("found no rows of numbers; a formula counts once its value is stored")
    if sheet is None and len(names) > 1:
        notes.append(f"read sheet {name!r} of {names}; --sheet picks another")
    if hidden := re.findall(r'<row\b(?=[^>]* hidden="(?:1|true)")[^>]* r="(\d+)"', xml):
        notes.append(f"hidden rows are read like the others: {listed(hidden)}")
    grid = np.array(cells, object)
    for letters, number in re.findall(_UNSAVED, xml):
        j = sum(26**k * (ord(letter) - ord("@")) for k, letter in enumerate(reversed(letters)))
        grid[int(number) - 1 : int(number), j - 1 : j].fill(Unsaved())
    if not is_ods:
        for (top, left), (bottom, right) in page.merged_cell_ranges:
            grid[top + 1 : bottom + 1, left : right + 1].fill(Merged())
            grid[top : top + 1, left + 1 : right + 1].fill(Merged())
    return pd.DataFrame(grid, range(1, len(grid) + 1), dtype=object)


def _sheet_xml(data: bytes, name: str) -> str:
    """The source of an .xlsx sheet, since calamine reports neither hidden rows nor formulas."""
    if not data.startswith(b"PK") or b"xl/workbook.xml" not in data:
        return ""
    read = zipfile.ZipFile(io.BytesIO(data)).read
    sheets = ElementTree.fromstring(read("xl/workbook.xml")).iterfind(".//{*}sheet")
    link = next(v for s in sheets if s.get("name") == name for k, v in s.items() if "}id" in k)
    links = ElementTree.fromstring(read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in links if item.get("Id") == link)
    return read("xl/" + target.removeprefix("/xl/")).decode(errors="replace")
