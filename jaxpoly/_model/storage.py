"""Saved models: versioned JSON, described in docs/saved-models.md."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from jaxpoly import _inputs
from jaxpoly._files import replacing
from jaxpoly._model.curve import Curve
from jaxpoly._model.fitted import Fitted, Statistics
from jaxpoly.bases import saved

FORMAT, VERSION = "jaxpoly-model", 1
_DURATION = "P0D"  # zero days in ISO 8601: the origin of a model of durations
MAX_BYTES = 2**28  # holds a model with the most terms allowed


def plain(values: Any) -> Any:
    """Nested lists of floats, with null where JSON has no number."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _dates(origin: _inputs.Time | None) -> dict[str, str] | None:
    if origin is None:
        return None
    return {
        "origin": _DURATION if isinstance(origin, np.timedelta64) else str(origin),
        "unit": "day",
    }


def _origin(dates: dict | None) -> _inputs.Time | None:
    if dates is None:
        return None
    _inputs.one_of("the unit of dates", dates["unit"], ("day",))
    (text,) = _texts("origin", [dates["origin"]])
    origin = np.array(0, "timedelta64[us]") if text == _DURATION else np.array(text, "datetime64")
    _inputs.require_finite("origin", origin)
    return _inputs.origin_of(origin)


def write(fit: Fitted, path: str | os.PathLike) -> None:
    space = fit.space
    record = {
        "format": FORMAT,
        "version": VERSION,
        "basis": saved.to_record(space.basis),
        "degree": space.degree,
        "lam": fit.lam,
        "penalize_intercept": not space.free,
        "names": fit.names,
        "named": fit.named,
        "y_name": fit.y_name,
        "dates": _dates(fit.origin),
        "domain": plain(space.domain),
        "range": plain(fit.span),
        "statistics": fit.statistics._asdict() | {"noise": plain(fit.statistics.noise)},
        "notes": fit.notes,
        "coef": plain(fit.reported[0]),
        "coef_root": plain(fit.reported[1:]),
        "parameters": plain(space.parameters),
        "working": plain(fit.curve.coef),
        "root": plain(fit.root),
    }
    fields = (f"{json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in record.items())
    with replacing(path) as draft:
        draft.write_text("{\n " + ",\n ".join(fields) + "\n}\n", encoding="utf-8")


def read(path: str | os.PathLike) -> dict[str, Any]:
    """The fields of a `Model`."""
    with Path(path).open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > MAX_BYTES
        if too_large or len(text := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a model")
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a jaxpoly model: it is not valid JSON ({error})") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f'{path} is not a jaxpoly model: it lacks "format": "{FORMAT}"')
    if record.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {_inputs.show(record.get('version'))}, but this release "
            f"reads version {VERSION}; upgrade jaxpoly"
        )
    try:
        return _fields(record)
    except KeyError as error:
        raise ValueError(f"{path} is a damaged model: it lacks {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is a damaged model: {error}") from None


def _texts(name: str, values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(f"{name} must be text, got {_inputs.show(values)}")
    return tuple(values)


def _fields(record: dict) -> dict[str, Any]:
    def array(name: str, *shape: int, gaps: bool = False) -> np.ndarray:
        values = np.array(record[name], dtype=float)
        if values.shape != shape and (values.size or 0 not in shape):
            raise ValueError(f"{name} must have shape {shape}, got {values.shape}")
        _inputs.require_finite(name, values, gaps)
        return values.reshape(shape)

    names = _texts("names", record["names"])
    inputs = _inputs.whole("the number of names", len(names), 1, _inputs.MAX_TERMS)
    span, basis = array("range", 2, inputs), saved.from_record(record["basis"])
    family = _inputs.family(
        _inputs.Sample(span.T, np.zeros(2), flat=inputs == 1), basis, record["penalize_intercept"]
    )
    space = family.space(_inputs.degree(record["degree"], family))
    space, size = dataclasses.replace(space, domain=array("domain", 2, inputs)), space.size
    if space.parameters.size:
        space = dataclasses.replace(space, parameters=array("parameters", *space.parameters.shape))

    stored = Statistics(**record["statistics"])
    counts: dict[str, Any] = {
        key: _inputs.whole(key, getattr(stored, key), most=2**63)
        for key in ("n", "dropped", "rank")
    }
    sizes: dict[str, Any] = {
        key: _inputs.number(key, getattr(stored, key)) for key in ("dof", "residual", "total")
    }
    noise = np.nan if stored.noise is None else _inputs.number("noise", stored.noise)
    _inputs.flag("noise_known", stored.noise_known)
    _inputs.one_of("weighting", stored.weighting or "weights", ("weights", "sigma"))

    return {
        "curve": Curve(space, array("working", size)),
        "lam": _inputs.number("lam", record["lam"]),
        "root": array("root", size, size, gaps=True),
        "statistics": stored._replace(**counts, **sizes, noise=noise),
        "span": span,
        "names": names,
        "y_name": _texts("y_name", [record["y_name"]])[0],
        "origin": _origin(record["dates"]),
        "named": _inputs.flag("named", record.get("named", False)),
        "notes": _texts("notes", record["notes"]),
        "known": np.vstack(
            [array("coef", size, gaps=True), array("coef_root", size, size, gaps=True)]
        ),
    }
