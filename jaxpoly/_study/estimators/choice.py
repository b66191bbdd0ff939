"""From a study's arguments to its estimator."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from jaxpoly import _inputs
from jaxpoly._engine.problem import unit_of
from jaxpoly._study.distributions import Function
from jaxpoly._study.estimators.base import Axes, Estimator
from jaxpoly._study.estimators.function import JaxFunction
from jaxpoly._study.estimators.linear import Linear, space_for
from jaxpoly._study.estimators.pointwise import MOST_PREDICTIONS
from jaxpoly._study.estimators.random_features import RandomFeatures
from jaxpoly._study.estimators.scikit import Scikit
from jaxpoly._study.estimators.trained import Trained, Training
from jaxpoly._study.estimators.tuned import Tuned, Tuning
from jaxpoly._study.measure import Measure, Test
from jaxpoly._study.sources import Source
from jaxpoly.bases import Basis, Family, Span
from jaxpoly.core.arrays import float64

# `Tuned`, `Trained`, a scikit-learn regressor, or a JAX function.
EstimatorLike: TypeAlias = Any

# No λ = 0: with random inputs its variance is infinite from degree (n − 1)/2.
DEFAULT_LAMS = np.exp(np.linspace(-14, 4, 37))
_MOST_DEFAULT_TERMS = 64
# Test points in a sample, for fits that are held as coefficients and as predictions.
_MANY_POINTS, _FEW_POINTS = 2**16, 1024
_MOST_STEPS = 2**53  # float64 holds every whole number up to here
_POOLED = 4096  # points that a spline's knots are placed among
_RESERVED = (  # names in a study's scores and profiles
    "n noise noise_level error variance bias2 train dof best failed near_best unsettled "
    "rank_deficient error_se variance_se bias2_se bias2_unbiased bias2_unbiased_se "
    "variance_inputs variance_noise variance_seed x point panel fit fits mean truth"
)


class Recipe(NamedTuple):
    """The arguments that say what is fitted."""

    estimator: EstimatorLike
    grid: Mapping[str, Any] | None
    degrees: _inputs.Grid | None
    lams: _inputs.Grid | None
    steps: _inputs.Grid | None
    basis: str | Basis
    penalize_intercept: bool
    highest: int  # degree, by default

    @property
    def draws_features(self) -> bool:
        return getattr(self.basis, "draw", None) is not None

    @property
    def is_linear(self) -> bool:
        return self.estimator is None and not self.draws_features

    def check(self) -> None:
        on_a_basis = self.estimator is None or isinstance(self.estimator, Tuned | Trained)
        if self.steps is not None and (self.lams is not None or not self.is_linear):
            raise ValueError(
                "steps cannot be given together with lams, estimator or random features"
            )
        if on_a_basis and self.grid is not None:
            raise ValueError(
                "grid holds the settings of your own estimator; here, use degrees and lams"
            )
        if not on_a_basis and (self.degrees is not None or self.lams is not None):
            raise ValueError("degrees and lams do not apply to your own estimator; use grid")
        if not on_a_basis and (self.basis != "scaled" or self.penalize_intercept):
            raise ValueError("basis and penalize_intercept do not apply to your own estimator")
        if self.estimator is not None and self.draws_features:
            raise ValueError("random features are studied with ridge alone; leave estimator out")
        usable = on_a_basis or hasattr(self.estimator, "predict") or callable(self.estimator)
        if not usable or isinstance(self.estimator, type):
            raise TypeError(
                "estimator must be a JAX function, a scikit-learn regressor, Tuned(…) or "
                f"Trained(…); got {_inputs.show(self.estimator)}"
            )


def estimator_for(
    recipe: Recipe, source: Source, domain: Span, test: Test | Measure, level: Function | None
) -> Estimator:
    """`level` is that of noise which varies with x, and is to be averaged out."""

    def made(kind: Any, axes: Axes, terms: Callable | None = None, **others: Any) -> Estimator:
        cells = math.prod(map(len, axes.values()))
        few = _FEW_POINTS if cells * _FEW_POINTS <= MOST_PREDICTIONS // 4 else _FEW_POINTS // 2
        if isinstance(test, Measure):
            measure = test
        else:
            measure = test.measure(terms, _MANY_POINTS if terms else few)
        first = source.first_plain(1).y[0]
        unit = unit_of(np.concatenate([measure.points.y, measure.levels, first]))
        return kind.of(axes, source, measure, unit, **others)

    given = recipe.estimator
    if given is not None and not isinstance(given, Tuned | Trained):
        if hasattr(given, "predict"):
            return made(Scikit, _own_axes(recipe.grid, given.get_params()), regressor=given)
        return made(JaxFunction, _own_axes(recipe.grid, None), function=given)

    drawn = recipe.draws_features
    with float64():
        basis = recipe.basis.fixed(jax.random.key(0)) if drawn else recipe.basis  # type: ignore[union-attr]
        family = _family(source, basis, recipe.penalize_intercept, domain)
    if recipe.steps is not None or isinstance(given, Trained):
        family.plain_penalty("descent")
    axes = _basis_axes(recipe, family)
    if isinstance(given, Trained):
        if recipe.lams is None:
            del axes["lam"]
        return made(Training, axes | {"step": np.asarray(given.steps)}, how=given, family=family)
    if isinstance(given, Tuned):
        degrees, lams, by = axes["degree"], axes["lam"], {"by": np.asarray(given.by)}
        return made(Tuning, by, family=family, degrees=degrees, lams=lams, folds=given.folds)
    if drawn:
        return made(RandomFeatures, axes, basis=recipe.basis, free=family.free)
    family.one_nest(axes["degree"], "a study")
    least_lam = axes["lam"].min() if "lam" in axes else 1.0
    space = space_for(source, family, int(axes["degree"].max()), least_lam)
    return made(Linear, axes, space.terms, family=family, space=space, level=level)


def _family(source: Source, basis: str | Basis, penalize_intercept: bool, domain: Span) -> Family:
    x = source.fixed_x
    if x is None:
        x = source.first_plain(1).x[:, 0]
    family = _inputs.family(_inputs.Sample(x, x[0], flat=source.flat), basis, penalize_intercept)
    if family.smooths:  # all data sets share its knots, so they go by the inputs of many
        if source.fixed_x is None:
            pooled = np.sort(source.first_plain(_POOLED // source.n + 1).x, axis=None)
            x = pooled[None, np.linspace(0, len(pooled) - 1, source.n).astype(int)]
        family = _inputs.family(_inputs.Sample(x, x[0], flat=source.flat), basis, False, domain.T)
    return replace(family, span=source.span, domain=domain)


def _basis_axes(recipe: Recipe, family: Family) -> Axes:
    highest = recipe.highest
    if recipe.degrees is None and family.default_degree is None:
        while highest > 1 and family.size(highest) > _MOST_DEFAULT_TERMS:
            highest -= 1
    axes = {"degree": _inputs.degrees(recipe.degrees, family, highest)}
    if recipe.steps is None:
        lams = DEFAULT_LAMS if recipe.lams is None else recipe.lams
        axes["lam"] = _inputs.axis("lams", lams, _inputs.number)
    else:
        axes["step"] = _inputs.axis("steps", recipe.steps, _inputs.whole, most=_MOST_STEPS)
    _inputs.cells(*axes.values(), terms=family.size(int(axes["degree"].max())))
    return axes


def _own_axes(grid: Mapping[str, Any] | None, known: Mapping | None) -> Axes:
    """Numbers or text as a plain array; anything else as objects."""
    if grid is not None and not isinstance(grid, Mapping):
        raise TypeError(f"grid must be a dict of lists, got {_inputs.show(grid)}")
    axes = {}
    for name, given in (grid or {}).items():
        if not isinstance(name, str) or name in _RESERVED.split():
            raise ValueError(
                f"grid cannot have the key {name!r}; a score or an axis has such names"
            )
        if known is not None and name not in known:
            raise ValueError(f"the estimator has no parameter {name!r}; it has {', '.join(known)}")
        if isinstance(given, str) or not np.iterable(given):
            values = [given]
        else:
            values = [value.tolist() if hasattr(value, "tolist") else value for value in given]
        if not values or len(set(map(repr, values))) < len(values):
            raise ValueError(
                f"grid[{name!r}] must hold different values, got {_inputs.show(given)}"
            )
        alike = len(set(map(type, values))) == 1 and isinstance(values[0], int | float | str)
        axes[name] = np.array(values) if alike else np.fromiter(values, object)
    _inputs.cells(*axes.values(), [0], terms=1)
    return axes
