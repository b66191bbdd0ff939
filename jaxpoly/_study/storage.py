"""Saved studies: one netCDF 3 file, described in docs/studies.md."""

from __future__ import annotations

import importlib.metadata
import os
from typing import TYPE_CHECKING

import numpy as np

from jaxpoly._files import replacing
from jaxpoly._study.table import LARGEST_SAVED_INTEGER, Table, from_labelled

if TYPE_CHECKING:
    import xarray as xr

FORMAT, VERSION = "jaxpoly-study", 1
MAGIC = b"CDF"  # how a netCDF 3 file begins
_PROFILES = "profile_"  # before the names of the sample fits' variables
_NEEDED = ("error", "variance", "error_se", "best", "near_best", "unsettled", "rank_deficient")


def _recoded(whole: xr.Dataset, source: str, target: str) -> xr.Dataset:
    """The format's names are UTF-8, as in an axis called α, but SciPy takes them for Latin-1."""
    names = [str(name) for name in whole.variables]
    return whole.rename({n: n.encode(source).decode(target) for n in names if not n.isascii()})


def write(table: Table, profiles: xr.Dataset | None, path: str | os.PathLike) -> None:
    stamp = {"format": FORMAT, "version": VERSION, "jaxpoly": importlib.metadata.version("jaxpoly")}
    whole = table.labelled().assign_attrs(stamp)
    for name, axis in table.grid.items():
        if axis.dtype.kind == "i" and np.abs(axis).max() > LARGEST_SAVED_INTEGER:
            whole[name] = axis.astype(float)
    if profiles is not None:
        names = {*profiles.variables, *profiles.dims}
        whole = whole.merge(profiles.rename({name: f"{_PROFILES}{name}" for name in names}))
    with replacing(path) as draft:
        _recoded(whole, "utf-8", "latin-1").to_netcdf(draft, engine="scipy")


def read(path: str | os.PathLike) -> tuple[Table, xr.Dataset | None]:
    import xarray as xr

    try:
        whole = xr.load_dataset(path, engine="scipy", decode_times=False, decode_timedelta=False)
        whole = _recoded(whole, "latin-1", "utf-8")
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise ValueError(f"{path} is a damaged study: {error}") from None
    if whole.attrs.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a jaxpoly study; xarray.load_dataset reads plain scores")
    if (version := whole.attrs.pop("version", None)) != VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this release reads version {VERSION}; "
            "upgrade jaxpoly"
        )
    if lacking := [name for name in _NEEDED if name not in whole]:
        raise ValueError(f"{path} is a damaged study: it lacks {', '.join(lacking)}")
    names = [str(name) for name in whole.variables if str(name).startswith(_PROFILES)]
    table = from_labelled(whole.drop_vars(names))
    if not names:
        return table, None
    renamed = {name: name.removeprefix(_PROFILES) for name in [*names, f"{_PROFILES}fit"]}
    return table, whole[names].rename(renamed)
