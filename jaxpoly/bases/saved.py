"""The bases that can be written to a file: those that hold no code of the user's."""

import dataclasses
from typing import Any

from jaxpoly.bases.basis import Basis
from jaxpoly.bases.features import Features
from jaxpoly.bases.fourier import Fourier
from jaxpoly.bases.local import Gaussian, Sigmoidal
from jaxpoly.bases.polynomial import Polynomial, as_basis
from jaxpoly.bases.spline import Spline

_KINDS = {
    kind.__name__: kind for kind in (Polynomial, Fourier, Gaussian, Sigmoidal, Features, Spline)
}


def to_record(basis: Basis) -> dict[str, Any]:
    if type(basis) not in _KINDS.values() or getattr(basis, "function", None) is not None:
        raise ValueError(
            f"a model on the basis {basis} cannot be saved, since that basis is code and a saved "
            "model holds none. Pickle the model instead, or keep its coef"
        )
    return {"kind": type(basis).__name__, **dataclasses.asdict(basis)}  # type: ignore[call-overload]


def from_record(record: dict[str, Any]) -> Basis:
    settings = dict(record)
    if (kind := settings.pop("kind")) not in _KINDS:
        raise ValueError(f"basis kind must be one of {', '.join(_KINDS)}; got {kind!r}")
    basis = _KINDS[kind](**settings)
    return as_basis(basis.family) if isinstance(basis, Polynomial) else basis
