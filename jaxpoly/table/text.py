"""Split a text file into cells. chardet names the encoding, and pandas does the rest."""

import io
import re
import warnings
from collections import defaultdict
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pandas as pd

from .cells import HEAD_ROWS, Shape, is_comment, kind_of, matching, rows_of
from .sources import MAX_COLUMNS, Options, check_size, reading

# Column names give a detector little to go on: left to choose freely, it reads "°C" as Chinese.
_CODECS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_GAPS = ["NA", "N/A", "n/a", "NaN", "nan", "NAN", "#N/A", "#DIV/0!", "null", "?", "-"]
_UNIT_SEPARATOR = "\x1f"
_AS_WRITTEN: dict = {"index_col": False, "skip_blank_lines": False, "keep_default_na": False}
_AS_WRITTEN |= {"skipinitialspace": True, "compression": None, "encoding_errors": "replace"}
if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):  # earlier ones lose the last digit
    _AS_WRITTEN["float_precision"] = "round_trip"


class TextFile:
    """Text and its delimiter, where " " stands for any run of blanks."""

    def __init__(self, data: bytes, path: Path | None, options: Options) -> None:
        encoding = options.encoding or chardet.detect(data, include_encodings=_CODECS)["encoding"]
        if encoding is None:
            raise ValueError("it is not text, a workbook, or a .mat, .npy or .npz file")
        # pandas splits plain UTF-8 on several threads, if it may open the file itself.
        odd = b'"' in data or b"\0" in data or re.search(rb"\r[^\n]", data[: 10**6])
        self.path = path if encoding == "utf-8" and not odd and path and path.is_file() else None
        self.data = data if self.path else _plain(data, encoding)
        lines = self.lines(options.first, options.last)
        self.delimiter = options.delimiter or _delimiter_of(lines, options.decimal)
        if not self.delimiter.isascii():  # pandas splits at one byte
            self.data = self.data.replace(self.delimiter.encode(), _UNIT_SEPARATOR.encode())
            self.path, self.delimiter = None, _UNIT_SEPARATOR
        self.is_spaced = self.delimiter == " "
        self.comma_in_doubt = self.delimiter == "," and not (options.delimiter or options.decimal)

    def lines(self, first: int, last: int = 0) -> list[str]:
        lines = islice(io.BytesIO(self.data), first - 1, max(first, min(last, first + HEAD_ROWS)))
        return [line.decode(errors="replace").strip(" \r\n") for line in lines]

    def only_mark(self) -> str:
        """The point, if no number in the file can be read in another way."""
        commas = self.delimiter != "," and b"," in self.data
        return "" if commas or (self.delimiter == ";" and b"." in self.data) else "."

    def width(self, line: str) -> int:
        return len(line.split()) if self.is_spaced else line.count(self.delimiter) + 1

    def split(self, first: int, last: int, kinds: tuple = (), mark: str = ".") -> pd.DataFrame:
        """These lines as rows. Cells stay text, unless `kinds` has their column parsed."""
        width = max([1, *map(self.width, self.lines(first, last))])
        while True:
            if width > 2 * MAX_COLUMNS:  # twice, for the doubling below
                raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
            try:
                frame = self._read(first, last, width, kinds, mark)
                break
            except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
                if row := re.search(r"inside string starting at row (\d+)", str(error)):
                    raise ValueError(f"row {first + int(row[1])}: a quote is not closed") from None
                if not re.search("Expected|Length of header", str(error)):
                    raise
                width *= 2  # a row is longer than those at the top
        if not kinds:  # a spreadsheet may pad each row with thousands of separators
            frame = frame.loc[:, : np.flatnonzero((frame.to_numpy() != "").any(0)).max(initial=0)]
        forms = {j: column.dtype.kind for j, column in frame.items() if column.dtype.kind != "M"}
        frame = frame.astype({j: float if form in "fiu" else object for j, form in forms.items()})
        return self._numbered(frame.set_axis(frame.index + first)).loc[:last]

    def _read(self, first: int, last: int, width: int, kinds: tuple, mark: str) -> pd.DataFrame:
        if width > 100:  # narrower rows take memory in proportion to the file
            check_size(width * min(last - first, self.data.count(b"\n")), "its padded rows need")
        parsed = [j for j, kind in enumerate(kinds) if kind in ("number", "date")]
        stream = io.BytesIO(self.data)
        next(islice(stream, first - 1, first - 1), None)  # skiprows would pair quotes
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                self.path or stream,
                skiprows=first - 1 if self.path else 0,
                nrows=last - first + 1 if last < len(self.data) else None,
                sep=r"\s+" if self.is_spaced else self.delimiter,
                decimal=mark,
                names=range(width),
                dtype={j: object for j in range(width) if j not in parsed},
                na_values=dict.fromkeys(parsed, _GAPS if self.is_spaced else [*_GAPS, ""]),
                parse_dates=[j for j in parsed if kinds[j] == "date"] or False,
                date_format="ISO8601" if "date" in kinds else None,
                **_AS_WRITTEN,
            )

    def _numbered(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Allow for quoted cells that span lines, unless those lines look like rows of data."""
        if b'"' not in self.data:
            return frame
        extra = pd.Series(0, frame.index)
        for number, *cells in frame[matching(frame, r".*\n")].itertuples():
            inner = [line for cell in cells for line in str(cell).split("\n")[1:]]
            if any(self.width(s) >= len(cells) and re.search(r"\d", s) for s in inner):
                raise ValueError(f"row {number + extra.sum()}: a quote is not closed")
            extra[number] = len(inner)
        return frame.set_axis(frame.index + extra.cumsum() - extra)

    def align(self, frame: pd.DataFrame, shape: Shape, header: int, names: list[str]) -> list[str]:
        """The names, each over its column. Refuses rows whose cells may have slipped."""
        number, width = header or frame.index[0], len(shape.kinds)
        line = self.lines(number)[0]
        named = len(names) if self.is_spaced and names else max(len(names), self.width(line))
        is_one_short = names and named == width - 1 > 1
        if is_one_short and frame[0].is_unique and not matching(frame[[0]], r"-?\d*\.\d").any():
            names = ["", *names]  # R writes no name above its row names
        elif names and named <= shape.columns[-1]:
            fault = f"row {number} has {named} names for {width} cells"
            raise ValueError(f"{fault}; see --header, --decimal")
        in_doubt = self.comma_in_doubt and not names and (" " in line or number > 1)
        if in_doubt and re.fullmatch(r"-?\d+,\d+(\s+-?\d+(,\d+)?)*", line):
            raise ValueError(
                f"row {number} can be read two ways; pass --decimal , or --delimiter ,"
            )
        # A remark after the last number does no harm; after a label, it shows a stray separator.
        stray = r"\s*\S" if shape.kinds[-1] == "word" else r"[-+.]?\d[-+\d.,e]*$"
        wrong = matching(frame.iloc[:, max(width, named) :], stray)
        if self.is_spaced:  # where blanks separate, nothing shows which cell is the missing one
            wrong |= matching(frame[shape.columns[-1:]], "$")
        if wrong.any():
            number, cells = rows_of(frame[wrong][:1])[0]
            raise ValueError(f"row {number} has {len(cells)} cells, not {width}; see --rows")
        return names


def _plain(data: bytes, encoding: str) -> bytes:
    with reading("text file in that encoding"):  # a stray byte harms only its own cell
        text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()
    if "#" in text or "%" in text:  # a comment's quote must not open a cell
        text = re.sub(r'(?m)^([#%][^"\n]*)"([^"\n]*)$', r"\1\2", text)
    return text.replace("\0", "\ufffd").encode(errors="replace")  # pandas ends a cell at a NUL


def _delimiter_of(lines: list[str], decimal: str | None) -> str:
    """Each line votes for its delimiter with its share of digits, so prose counts for little."""
    votes: defaultdict[str, float] = defaultdict(float)
    for line in [line[:1000] for line in lines if re.search(r"\d", line[:1000])][-200:]:
        bare = re.sub(r"([;,])\s+", r"\1", re.sub(r'"[^"]*"', '"0"', line))
        found = [d for d in "\t;|," if d in bare and (d != decimal or '"' in bare)]
        is_quantity = re.fullmatch(r"[-\d.]+ [^\d\s,;|]+", line)
        if (is_quantity or kind_of(line) in ("date", "time")) and not re.search(r"\d,\d", line):
            found = ["\t"]  # a lone column, not to be split at its blanks
        share = len(re.findall(r"\d", line)) / len(re.findall(r"\w", line))
        votes[found[0] if found else " "] += share / HEAD_ROWS if is_comment(line) else share
    return max(votes, key=votes.__getitem__, default=" ")
