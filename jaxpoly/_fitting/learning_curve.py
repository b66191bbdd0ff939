"""Training and validation error against the number of training points, with a diagnosis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from jaxpoly import _inputs, _progress, _text
from jaxpoly._engine import scoring
from jaxpoly._engine.cells import grid_of
from jaxpoly._engine.problem import prepare
from jaxpoly._fitting.noise_floor import noise_floor
from jaxpoly.bases import Basis

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

_CLEAR = 1.5  # how many times larger one error must be than another to count as a sign


@_progress.reported
def learning_curve(
    x: _inputs.Values,
    y: _inputs.Values,
    degree: int | None = None,
    lam: float = 0.0,
    validation: tuple[_inputs.Values, _inputs.Values] | None = None,
    *,
    sizes: _inputs.Grid | None = None,
    repeats: int | None = None,
    noise: float | None = None,
    seed: _inputs.Seed = 0,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    missing: str = "raise",
    penalty: _inputs.PenaltyLike = None,
) -> LearningCurve:
    """Mean squared errors of one model as its training set grows.

    Args:
        x, y, degree, lam, basis, penalize_intercept, domain, missing, penalty: as in `fit`, but
            nothing is chosen.
        validation: (x, y) to score on; by default a random quarter of the rows is held out.
        sizes: numbers of training points; by default all, or 100 spread out.
        repeats: average over this many random subsets, instead of taking the first rows.
        noise: its standard deviation, the floor that the diagnosis compares errors with. By
            default it is estimated from the scatter of y between neighbouring rows.
        seed: a whole number or a JAX key.

    Returns:
        A `LearningCurve`, with the errors in `scores` and a `diagnosis`.

    >>> x = np.linspace(-1, 1, 40)
    >>> learning_curve(x, x**2, degree=1, noise=0.01).diagnosis
    'high bias'
    """
    data, seed = _inputs.sample(x, y, missing=missing), _inputs.seed(seed)
    family = _inputs.family(data, basis, penalize_intercept, domain, penalty)
    degree, lam = _inputs.degree(degree, family), _inputs.number("lam", lam)
    training, held = _inputs.hold_out(data, validation, missing, seed)
    n = len(training.y)
    sizes = [i + 1 for i in _text.thin(n, 100)] if sizes is None else sizes
    sizes = _inputs.axis("sizes", sizes, _inputs.whole, least=1, most=n)
    count = 1 if repeats is None else _inputs.whole("repeats", repeats, least=1)
    noise = None if noise is None else _inputs.number("noise", noise)

    problem = prepare(data, family, degree, lam)
    held_triangle, terms = problem.on(held).triangle, np.array([problem.space.size])
    rng, unit = np.random.default_rng(seed), problem.unit
    errors, deficient = np.zeros((2, len(sizes))), np.zeros(len(sizes), bool)
    for _ in _progress.track(range(count), "repeats"):
        order = np.arange(n) if repeats is None else rng.permutation(n)
        for i, size in enumerate(_progress.track(sizes, "sizes")):
            part = problem.part(training.take(order[:size]), lam)
            if family.smooths and not np.ptp(part.sample.x):  # one x cannot fix a spline's line
                errors[:, i], deficient[i] = np.nan, True
                continue
            grid = grid_of(part, terms, np.array([lam]))
            new = held_triangle if part.space is problem.space else part.on(held).triangle
            errors[0, i] += scoring.held_out(grid, part.triangle).item() / size / count
            errors[1, i] += scoring.held_out(grid, new).item() / len(held.y) / count
            deficient[i] |= grid.deficient.item()
    floor = _floor(training, held, unit) if noise is None else (noise / unit) ** 2
    train, validated = errors[:, sizes.argmax()].tolist()
    diagnosis, reason = _diagnose(train, validated, max(floor, 1e-24), unit)
    with np.errstate(over="ignore"):
        errors, floor = errors * unit * unit, floor * unit * unit

    import xarray as xr

    scores = xr.Dataset(
        {
            "train": ("n", errors[0]),
            "validation": ("n", errors[1]),
            "rank_deficient": ("n", deficient),
        },
        coords={"n": sizes},
        attrs=problem.space.settings() | {"degree": degree, "lam": lam, "noise_floor": floor},
    )
    return LearningCurve(scores, diagnosis, reason)


def _floor(training: _inputs.Sample, held: _inputs.Sample, unit: float) -> float:
    x, y = np.hstack([training.x, held.x]), np.concatenate([training.y, held.y])
    return noise_floor(x, y / unit)


def _diagnose(train: float, validation: float, floor: float, unit: float) -> tuple[str, str]:
    numbers = (
        "At full size the training error is {:.4g} and the validation error {:.4g}; "
        "the noise floor is about {:.4g}."
    ).format(*(error * unit * unit for error in (train, validation, floor)))
    if train > _CLEAR * floor and validation < 3 * train:
        return "high bias", (
            f"{numbers} Even the training points are fitted {train / floor:.2g} times worse than "
            "the floor, so more data will not help: raise the degree or lower λ."
        )
    if validation > _CLEAR * max(train, floor):
        return "high variance", (
            f"{numbers} The fit does much better on its own points than on new ones: "
            "add data, lower the degree or raise λ."
        )
    return "neither", f"{numbers} Neither error is far above the floor, so there is little to gain."


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve:
    """What `learning_curve` returns."""

    scores: xr.Dataset  # train and validation over n
    diagnosis: str  # "high bias", "high variance" or "neither"
    reason: str

    def plot(self, ax: Axes | None = None) -> Axes:
        from jaxpoly.plot.curves import plot_learning_curve

        return plot_learning_curve(self.scores, self.diagnosis, ax)

    @_text.printed
    def __repr__(self) -> str:
        shown = self.scores.isel(n=_text.thin(self.scores.n.size, 12))
        rows = zip(
            map(str, shown.n.values), shown.train.values, shown.validation.values, strict=True
        )
        table = _text.table([("n", "train", "validation"), *rows])
        return f"{table}\nDiagnosis: {self.diagnosis}. {self.reason}"
