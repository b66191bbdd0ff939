"""Load a file, tell its format, and open MATLAB and NumPy files."""

import io
import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAX_BYTES = 2**30
MAX_COLUMNS = 16_384  # as in a spreadsheet
_SIGNATURES = {b"\xd0\xcf\x11\xe0": "workbook", b"\x93NUMPY": "npy", b"MATLAB ... MAT-file": "mat"}


class Options(NamedTuple):
    """What the user has settled. The rest is worked out from the file."""

    decimal: str | None
    dates: str | None
    encoding: str | None
    delimiter: str | None
    header: int | None
    first: int
    last: int
    guess: bool  # whether rows may be judged not to be data
    verbatim: bool = False  # keep every cell of a text file as text


def load(path: Path | None) -> bytes:
    """The bytes of the file, or of standard input."""
    if path:
        check_size(path.stat().st_size, "it holds")
    with open(path, "rb") if path else nullcontext(sys.stdin.buffer) as stream:
        data = stream.read(MAX_BYTES + 1 if not path or not path.is_file() else -1)
    check_size(len(data), "it holds at least")
    if not data:
        raise ValueError("it is empty")
    return data


def check_size(size: int, claim: str) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{claim} {size:,} bytes, over the limit of 1 GiB")


def format_of(data: bytes, suffix: str) -> str:
    """Content decides before the name: standard input has none, and many an .xls is text."""
    if data.startswith(b"PK\x03\x04"):
        with reading("workbook or .npz archive"):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        check_size(sum(member.file_size for member in members), "it unpacks to")
        return "npz" if any(m.filename.endswith(".npy") for m in members) else "workbook"
    by_content = (kind for start, kind in _SIGNATURES.items() if re.match(start, data))
    by_name = {".xlsx": "workbook", ".ods": "workbook", ".mat": "mat", ".npy": "npy", ".npz": "npz"}
    return next(by_content, by_name.get(suffix.lower(), "text"))


@contextmanager
def reading(kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries raise a dozen types for a damaged file
        raise ValueError(f"cannot read it as a {kind}: {error}") from error


def find_name(names: list[str], key: str | int, kind: str) -> int:
    """The index for a name, exact or ignoring case and outer space, or for a number from 1."""
    text = str(key).strip()
    exact = [i for i, name in enumerate(names) if name == key]
    loose = [i for i, name in enumerate(names) if name.strip().casefold() == text.casefold()]
    loose = loose or [i for i, name in enumerate(names) if name == "%" + text]  # MATLAB's comment
    found = (exact or loose) if isinstance(key, str) else []
    if len(found) > 1:
        raise ValueError(f"{kind}s {[i + 1 for i in found]} are all named {key!r}; give a number")
    if found:
        return found[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    listed = [f"{i} {name!r}" for i, name in enumerate(names, 1)]
    shown = listed if len(listed) <= 50 else [*listed[:50], "..."]
    raise ValueError(f"no {kind} {key!r}; the {kind}s are {', '.join(shown)}")


def array_columns(data: bytes, kind: str, notes: list[str]) -> list[tuple[str, np.ndarray]]:
    """The named vectors of a .mat, .npy or .npz file. A matrix gives one for each column."""
    with reading(f".{kind} file"):
        variables = _variables(data, kind)
    columns: list[tuple[str, np.ndarray]] = []
    for name, variable in variables.items():
        array = np.atleast_1d(np.squeeze(variable))
        if array.dtype.kind not in "biufM" or array.ndim > 2 or not array.size:
            notes.append(f"left out {name or 'the array'!r}: not a real vector or matrix")
            continue
        check_size(8 * array.size, "as float64 it takes")
        matrix = array.reshape(len(array), -1)
        if len(columns) + matrix.shape[1] > MAX_COLUMNS:
            raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
        for number, column in enumerate(matrix.T, 1):
            plain = name and array.ndim == 1
            columns.append((name if plain else f"{name or 'column'} {number}", column))
    if not columns:
        raise ValueError("it holds no vector or matrix of real numbers")
    return columns


def _variables(data: bytes, kind: str) -> dict[str, np.ndarray]:
    if kind == "mat":
        command = [sys.executable, "-P", str(Path(__file__).with_name("matlab.py")), str(MAX_BYTES)]
        done = subprocess.run(command, input=data, capture_output=True)
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace").strip() or "it is damaged")
        return pickle.loads(done.stdout)  # written by that script, not taken from the file
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    variables: dict[str, np.ndarray] = {}
    for name, array in ({"": loaded} if kind == "npy" else loaded).items():
        fields = {f"{name} {field}".strip(): array[field] for field in array.dtype.names or ()}
        variables |= fields or {name: array}
    return variables
