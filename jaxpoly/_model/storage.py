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

FORMAT, VERSION = "jaxpoly-model", 2
_DURATION = "P0D"  # zero days in ISO 8601: the origin of a model of durations
MAX_BYTES = 2**28  # holds a model with the most terms allowed


def plain(values: Any) -> Any:
    """Nested lists of floats, with null where JSON has no number."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _optional(values: np.ndarray | None) -> list | None:
    return None if values is None else plain(values)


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
        "log": fit.curve.log or None,
        "method": fit.method._asdict() | {"through": _optional(fit.method.through)},
        "profile": _optional(fit.profile),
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
    if record.get("version") not in (1, VERSION):
        raise ValueError(
            f"{path} has format version {_inputs.show(record.get('version'))}, but this release "
            f"reads versions 1 to {VERSION}; upgrade jaxpoly"
        )
    try:
        return _fields(_from_version_1(record) if record["version"] == 1 else record)
    except KeyError as error:
        raise ValueError(f"{path} is a damaged model: it lacks {error}") from None
    except (TypeError, ValueError, OverflowError, IndexError) as error:
        raise ValueError(f"{path} is a damaged model: {error}") from None


def _from_version_1(record: dict) -> dict:
    """Its models were all least squares on plain axes, with classical errors."""
    method = _inputs.Method(errors="classical")._asdict()
    return {"named": False} | record | {"log": None, "method": method, "profile": None}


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
    ends = _inputs.Sample(span.T, np.zeros(2), flat=inputs == 1)
    family = _inputs.family(ends, basis, record["penalize_intercept"])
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
    weightings = ("weights", "sigma", *_inputs.WEIGHT_RULES)
    if stored.weighting is not None:
        _inputs.one_of("weighting", stored.weighting, weightings)
    if stored.freedom is not None:
        _inputs.number("freedom", stored.freedom)
    _inputs.number("scale", stored.scale)
    _inputs.number("the size of correlation", abs(stored.correlation))

    log, method = _inputs.log_axes(record["log"]), _inputs.Method(**record["method"])
    if "x" in log and record["dates"] is not None:
        raise ValueError("dates cannot lie on a log axis")
    pins = None if method.through is None else [(row[:-1], row[-1]) for row in method.through]
    names_only = ends._replace(names=_inputs.default_names(inputs), log=log)
    method = _inputs.method(names_only, pins, method.monotone, method.robust, method.errors)
    profile = None
    if record["profile"] is not None:
        profile = array("profile", 2, max(np.size(record["profile"]) // 2, 1))

    return {
        "curve": Curve(space, array("working", size), log),
        "method": method,
        "profile": profile,
        "lam": _inputs.number("lam", record["lam"]),
        "root": array("root", size, size, gaps=True),
        "statistics": stored._replace(**counts, **sizes, noise=noise),
        "span": span,
        "names": names,
        "y_name": _texts("y_name", [record["y_name"]])[0],
        "origin": _origin(record["dates"]),
        "named": _inputs.flag("named", record["named"]),
        "notes": _texts("notes", record["notes"]),
        "known": np.vstack(
            [array("coef", size, gaps=True), array("coef_root", size, size, gaps=True)]
        ),
    }
