"""A fit whose degree or λ is to be chosen: the automatic rule, under a method and its errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jaxpoly import _inputs, _text
from jaxpoly._engine.pins import with_rows
from jaxpoly._fitting import automatic, serial
from jaxpoly._fitting.automatic import Choice
from jaxpoly._fitting.candidates import Candidates, candidates_for
from jaxpoly._fitting.one_cell import model_by
from jaxpoly._inputs import Method, Sample
from jaxpoly._model import diagnostics, errors, inference
from jaxpoly._model.model import Model
from jaxpoly.bases import Family

_PIN_WEIGHT = 100  # while choosing, a pin is a point that outweighs all the data this many times
_WORTH_A_LOOK = 0.05  # the p-value of independence below which the choice is made again
_CLIP = 2.5  # robust scales
_ROUNDS = 10


def search(
    sample: Sample,
    family: Family,
    degrees: _inputs.Grid | None,
    lams: _inputs.Grid | None,
    method: Method,
) -> Model:
    def candidates_on(rows: Sample) -> Candidates:
        if method.through is None:
            return candidates_for(rows, family, degrees, lams)
        pinned = with_rows(rows, method.pins(rows.log), _PIN_WEIGHT * rows.total_weight)
        return candidates_for(pinned, family, degrees, lams, len(method.through))

    candidates = candidates_on(sample)
    if method.robust is None:
        return best(candidates, sample, method)
    choice = _despite_outliers(candidates, candidates_on, sample, method)
    return _finished(_built(choice, sample, method), choice, candidates, method)


def best(candidates: Candidates, sample: Sample, method: Method) -> Model:
    sample.borrowed.require_unchanged()
    choice = automatic.decide(candidates)
    model, spread = _built(choice, sample, method), None
    if _cures(candidates, method) and diagnostics.can_be_checked(model):
        spread = diagnostics.scatter(model)
    asked = method.errors == "ar1"
    if asked or (spread and diagnostics.independence(spread) < _WORTH_A_LOOK):
        other = _despite_correlation(candidates, asked)
        if other is not None:
            method = method._replace(errors="ar1")
            return _finished(_built(other, sample, method), other, candidates, method)
    return _finished(model, choice, candidates, method, spread)


def _cures(candidates: Candidates, method: Method) -> bool:
    """A named degree keeps the textbook's errors."""
    return method.errors is None and len(candidates.degrees) > 1


def _built(choice: Choice, sample: Sample, method: Method) -> Model:
    return model_by(method, sample, choice.family, choice.degree, choice.lam, choice.notes)


def _finished(
    model: Model,
    choice: Choice,
    candidates: Candidates,
    method: Method,
    spread: diagnostics.Scatter | None = None,
) -> Model:
    if choice.warning:
        _text.warn(choice.warning)
        model = replace(model, notes=(*model.notes, choice.warning))
    if not _cures(candidates, method):
        return errors.restated(model, method.errors or "classical")
    if spread is None and diagnostics.can_be_checked(model):
        spread = diagnostics.scatter(model)
    return errors.cured(model, spread)


def _despite_correlation(candidates: Candidates, asked: bool) -> Choice | None:
    """The choice under AR(1) noise; None if that cannot be judged, or does not explain the data."""
    sample, family = candidates.problem.sample, candidates.family
    if len(sample.x) > 1:
        return None
    series = serial.series_of(sample, candidates.pins)
    splines = automatic.splines_for(series, family, candidates.pins)
    suspected = asked or len(series.y) < len(sample.y)
    if splines is None or (rho := serial.correlation(splines, suspected)) is None:
        return None
    if len(series.y) < len(sample.y) or not np.array_equal(series.x, sample.x):
        candidates = candidates.on(series)
    return automatic.decide(
        candidates, lambda problem: serial.whitener(problem, candidates.pins)(rho)
    )


def _despite_outliers(
    candidates: Candidates,
    candidates_on: Callable[[Sample], Candidates],
    sample: Sample,
    method: Method,
) -> Choice:
    """Start stiff, and choose again on data that are clipped about the last fit, until it settles.

    A clipped spike is then no more than noise, while a clipped peak is still a pattern to follow.
    """
    degrees, lams, family = candidates.degrees, candidates.lams, candidates.family
    enough = family.sizes(degrees) > max(candidates.pins, 1)
    degree = degrees[enough].min() if enough.any() else degrees.max()
    lam = lams.max() if len(degrees) == 1 else lams.min()
    free = method._replace(monotone=None)
    model = _built(Choice(family, int(degree), float(lam)), sample, free)
    for _ in range(_ROUNDS):
        residuals, limit = inference.residuals(model), _CLIP * model.statistics.scale
        limit = limit if sample.weights is None else limit / np.sqrt(sample.weights)
        clipped = sample._replace(y=sample.y - residuals + np.clip(residuals, -limit, limit))
        choice = automatic.decide(candidates_on(clipped))
        if choice.dof < model.dof + 0.5 or choice.dof > len(sample.y) - 2:
            break
        loss = "huber" if choice.family.smooths else method.robust  # the bisquare may drop a peak
        model = _built(choice, sample, free._replace(robust=loss))
    kept = np.delete(np.arange(len(sample.y)), diagnostics.outliers(model))
    return automatic.decide(candidates_on(sample.take(kept)))
