"""Polynomials in any number of inputs: every term up to a total degree."""

import collections
import functools
import itertools
import math
import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxpoly.bases.basis import Basis, Design, Domain, Points, Span, frame
from jaxpoly.bases.recurrence import evaluate, expand
from jaxpoly.core.arrays import AnyArray, namespace

NAMES = ("scaled", "monomial", "standardized", "legendre", "chebyshev")

Rule = Float[Any, "degree 3 inputs *batch"]


def _with_axes(array: Any, ndim: int) -> Any:
    """Add axes to broadcast against the points. Many series may each bring their own rule."""
    return array.reshape(*array.shape, *[1] * (ndim - array.ndim))


@functools.cache
def _unit_rule(name: str, degree: int, ndim: int) -> tuple[np.ndarray, ...]:
    """The parts of a rule that go with the centre, with 1 / half-width, and with neither."""
    k = np.arange(degree)
    parts = np.zeros((3, degree, 3))
    parts[0, :, 0] = 1
    parts[1, :, 1], parts[2, :, 2] = {
        "chebyshev": (1 + (k > 0), k > 0),
        "legendre": ((2 * k + 1) / (k + 1), k / (k + 1)),
    }.get(name, (1, 0))
    return tuple(_with_axes(parts, 3 + ndim))


@functools.cache
def exponents(degree: int, inputs: int) -> Int[np.ndarray, "terms inputs"]:
    """The power of each input in each term, by rising total degree."""
    every_factors = [
        factors
        for total in range(degree + 1)
        for factors in itertools.combinations_with_replacement(range(inputs), total)
    ]
    powers = np.zeros((len(every_factors), inputs), int)
    for term, factors in enumerate(every_factors):
        for factor, power in collections.Counter(factors).items():
            powers[term, factor] = power
    return powers


@functools.cache
def _factors(degree: int, inputs: int) -> tuple[Int[np.ndarray, "terms factors"], np.ndarray]:
    """The power and input of each term's factors, of which at most `degree` are not 1."""
    powers = exponents(degree, inputs)
    used = np.argsort(powers == 0, axis=1, kind="stable")[:, : max(degree, 1)]
    return np.take_along_axis(powers, used, axis=1), used


def products(rule: Rule, x: Float[AnyArray, "inputs *points"]) -> Float[Any, "terms *points"]:
    """Every product of one member in each input, up to the rule's degree in total."""
    rule = _with_axes(rule, x.ndim + 2)
    if len(x) == 1:
        return evaluate(rule[:, :, 0], x[0])
    return evaluate(rule, x)[_factors(len(rule), len(x))].prod(axis=1)


def conversion(source: Rule, target: Rule) -> Float[Any, "terms terms *batch"]:
    """The upper triangle whose column k is product k of `source`, written in those of `target`."""
    each = expand(source, target)
    degree, _, inputs = source.shape[:3]
    if inputs == 1:
        return each[:, :, 0]
    # Column k is a product over its own few factors, and holds only terms in those inputs.
    powers, used = _factors(degree, inputs)
    shared = exponents(degree, inputs)[:, used]
    within = shared.sum(axis=2) == powers.sum(axis=1)[:, None]
    return np.where(within, each[shared, powers, used].prod(axis=2), 0)


@dataclass(frozen=True)
class Polynomial(Basis):
    """The family decides only which coefficients λ penalises; see docs/numerics.md."""

    family: str
    constant = nested = True

    @property
    def raw(self) -> bool:
        return self.family in ("monomial", "standardized")

    def rule(self, degree: int, span: Span) -> Rule:
        centre, half = (0 * span[0], 1.0) if self.raw else frame(span)
        a, b, c = _unit_rule(self.family, degree, centre.ndim)
        return a * centre + (b / half + c)

    def size(self, x: Points, degree: int, domain: Domain) -> int:
        return math.comb(degree + math.prod(x.shape[1:]), degree)

    def design(self, x: Points, degree: int, domain: Domain) -> Design:
        terms = products(self.rule(degree, domain.reshape(2, -1)), x.reshape(len(x), -1).T).T
        if self.family != "standardized":
            return terms
        xp, varies = namespace(terms), (terms != terms[0]).any(axis=0)
        variance = terms.var(axis=0, ddof=min(1, len(x) - 1))
        return terms / xp.sqrt(xp.where(varies, variance, 1))

    def labels(self, degree: int, names: list[str]) -> list[str]:
        def label(powers: list[int]) -> str:
            factors = zip(names, powers, strict=True)
            return "*".join(name if p == 1 else f"{name}**{p}" for name, p in factors if p) or "1"

        return [label(powers) for powers in exponents(degree, len(names)).tolist()]

    def __str__(self) -> str:
        return self.family


CHEBYSHEV, POWERS, SCALED = map(Polynomial, ("chebyshev", "monomial", "scaled"))


def as_basis(given: str | Basis) -> Basis:
    """The basis that a user's `basis=` stands for."""
    if isinstance(given, str) and given in NAMES:
        return Polynomial(given)
    if not isinstance(given, Basis):
        raise ValueError(
            f"basis must be one of {', '.join(map(repr, NAMES))}, or a Basis such as "
            f"Features(function); got {reprlib.repr(given)}"
        )
    for promise in ("constant", "nested"):
        if not isinstance(getattr(given, promise, None), bool):
            raise TypeError(f"basis {given} must declare {promise} = True or False")
    return given
