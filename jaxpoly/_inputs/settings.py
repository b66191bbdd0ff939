"""The settings of a fit: its basis, domain, penalty and degrees."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from jaxpoly._inputs.arrays import span
from jaxpoly._inputs.checks import axis, flag, whole
from jaxpoly._inputs.limits import MAX_DEGREE, MAX_TERMS
from jaxpoly._inputs.samples import Sample
from jaxpoly._inputs.scales import logarithm
from jaxpoly._inputs.types import Domain, Grid, Values
from jaxpoly.bases import Basis, Family, Penalty, as_basis
from jaxpoly.bases.family import probe_of, span_of, union

PenaltyLike: TypeAlias = Penalty | ArrayLike | Callable[[int], Penalty | ArrayLike] | None


def family(
    sample: Sample,
    basis: str | Basis,
    penalize_intercept: bool = False,
    domain: Domain = None,
    penalty: PenaltyLike = None,
) -> Family:
    """The basis, fixed to the sample's x. Its span is the range of x, widened to `domain`."""
    extent = scale = span_of(sample.x)
    if domain is not None:
        scale = span("domain", domain, len(sample.x), sample.origin)
        scale = logarithm("domain", scale.T).T if "x" in sample.log else scale
        extent = union(extent, scale)
    placed = as_basis(basis).placed(sample.x[0] if sample.flat else sample.x.T)
    own = placed.penalty(scale[:, 0] if sample.flat else scale) if penalty is None else None
    penalty = penalty if own is None else own
    if flag("penalize_intercept", penalize_intercept) and penalty is not None:
        whose = "penalty" if own is None else f"the penalty of a {placed}"
        raise ValueError(f"{whose} covers the intercept too, so leave penalize_intercept out")
    of_size = None if penalty is None else _penalty_of_size(penalty)
    settings = probe_of(sample.x), sample.flat, penalize_intercept, of_size
    return Family(placed, extent, scale, *settings, smooths=own is not None)


def _penalty_of_size(given: PenaltyLike) -> Callable[[int], Penalty]:
    made: dict[int, Penalty] = {}

    def of_size(size: int) -> Penalty:
        if size not in made:
            chosen = given(size) if callable(given) else given
            made[size] = chosen if isinstance(chosen, Penalty) else Penalty(chosen)  # type: ignore[arg-type]
        if len(made[size].matrix) != size:
            raise ValueError(
                f"penalty must have a row for each of the {size} terms, got "
                f"{len(made[size].matrix)}. For several degrees, pass a function of that number"
            )
        return made[size]

    return of_size


def degree(value: Values, family: Family, name: str = "degree") -> int:
    default = family.default_degree
    value = whole(name, default if value is None else value, most=max(MAX_DEGREE, default or 0))
    terms = family.size(value)
    if terms > MAX_TERMS:
        count = f"{terms:,}" if terms < 10**15 else "over 10¹⁵"
        raise ValueError(
            f"{name} {value} in {len(family.probe)} inputs has {count} terms; "
            f"the limit is {MAX_TERMS:,}"
        )
    if not terms:
        raise ValueError(f"basis {family.basis} has no terms at degree {value}")
    return value


def degrees(values: Grid | None, family: Family, highest: int) -> Int[np.ndarray, " degrees"]:
    """The degree axis. By default it is the basis's own degree, or else all up to `highest`."""
    if values is None and family.default_degree is not None:
        values = family.default_degree
    elif values is None:
        lowest = 0 if family.basis.constant else 1
        values = range(lowest, max(lowest, highest) + 1)
    return axis("degrees", values, lambda name, value: degree(value, family, name))
