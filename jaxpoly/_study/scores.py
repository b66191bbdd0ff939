"""From groups of fits to a study's scores, its flags and its best cell."""

from typing import NamedTuple

import numpy as np

from jaxpoly._study.error_bars import ByGroup, Groups, Luck
from jaxpoly._study.estimators.base import Estimator
from jaxpoly._study.sources import Designed
from jaxpoly._study.tally import Cells, Failures

_ROUNDING = 1e-24  # of a score, in the study's unit


class Level(NamedTuple):
    """One level of noise, in the study's unit."""

    variance: float  # over the test distribution
    scale: float  # over that with which a linear estimator averages noise out


class Part(NamedTuple):
    """A finished run of some of the grid."""

    estimator: Estimator
    groups: Groups
    luck: Luck
    datasets: int
    failures: Failures
    device: str

    @property
    def exact(self) -> bool:
        return "noise" in self.groups.others and self.estimator.source.fixed_x is not None

    def variances(self, level: Level) -> ByGroup:
        if "noise" not in self.groups.others:
            return self.groups.spreads
        return self.groups.spreads + level.scale * self.groups.others["noise"]

    def sampling_error(self, by_group: ByGroup) -> Cells:
        return np.zeros(by_group.shape[1:]) if self.exact else self.groups.standard_error(by_group)


class Outcome(NamedTuple):
    """Of one sample size and one level of noise."""

    values: dict[str, np.ndarray]  # scores in y's own units, and flags, in the grid's shape
    datasets: int
    precision: float  # the largest standard error of a finite error, as a share of it
    failures: list[str]
    device: str


def shortfall(part: Part, level: Level, precision: float) -> float:
    """How many times more data sets the least certain finite error calls for."""
    groups, variances, luck = part.groups, part.variances(level), part.luck.error
    error = groups.bias2 + groups.mean(variances) + level.variance
    # More data sets cannot beat the luck of the test points, so they only get well under it.
    allowed = np.sqrt(np.maximum(precision**2 - luck**2, luck**2 / 16)) * error + _ROUNDING
    ratios = part.sampling_error(variances + groups.pulls) / allowed
    infinite = part.estimator.heavy_tails()[0].reshape(ratios.shape) & (level.variance > 0)
    return float(ratios[np.isfinite(ratios) & ~infinite].max(initial=0)) ** 2


def _errors(part: Part, level: Level) -> dict[str, Cells]:
    groups, luck, variances = part.groups, part.luck, part.variances(level)
    bias2, variance = groups.bias2, groups.mean(variances)
    error = bias2 + variance + level.variance
    # `bias2` runs high by the variance of the mean fit.
    if isinstance(part.estimator.source, Designed):
        excess = groups.wobble
    elif part.datasets > 1:
        excess = variance / (part.datasets - 1)
    else:
        excess = np.full(variance.shape, np.nan)
    bias2_se = np.hypot(part.sampling_error(groups.pulls), groups.curvature)
    bias2_se = np.hypot(bias2_se, luck.bias2 * bias2)
    return {
        "bias2": bias2,
        "variance": variance,
        "noise": np.full(error.shape, level.variance),
        "error": error,
        "bias2_unbiased": bias2 - excess,
        "bias2_se": bias2_se,
        "variance_se": np.hypot(part.sampling_error(variances), luck.variance * variance),
        "bias2_unbiased_se": bias2_se,
        "error_se": np.hypot(part.sampling_error(variances + groups.pulls), luck.error * error),
    }


def _sources(part: Part, level: Level, variance: Cells) -> dict[str, Cells]:
    """NaN where the data sets cannot tell inputs from noise. Estimates are kept in order."""
    measured = {name: part.groups.mean(values) for name, values in part.groups.others.items()}
    paired = measured.get("paired", 1)  # an odd data set out has no partner
    if "noise" in measured:
        at_one_x = level.scale * measured["noise"]
    elif part.estimator.source.fixed_x is not None:
        at_one_x = variance
    else:
        at_one_x = np.minimum(measured.get("at_one_x", np.nan) / paired, variance)
    seed = measured["seed"] / measured["reseeded"] if "seed" in measured else 0
    if "noise_alone" in measured:  # few data sets measure these two, so only their ratio is used
        both = seed + np.maximum(measured["noise_alone"], 0) / measured["reseeded"]
        seed = at_one_x * seed / (both + np.finfo(float).tiny)
    seed = np.minimum(seed, np.fmin(at_one_x, variance))
    scores = {
        "variance_inputs": variance - at_one_x,
        "variance_noise": at_one_x - seed,
        "variance_seed": seed,
    }
    if "dof" in measured:
        scores["dof"] = measured["dof"] / paired
    if "train" in measured:
        noisy = level.scale * measured["train_noise"] if "train_noise" in measured else 0
        scores["train"] = np.maximum(measured["train"] + noisy, 0)
    return scores


def _unsettled(part: Part, level: Level) -> np.ndarray:
    # Gaussian fits give the variance a relative error of at most √(2 / data sets).
    allowed = np.clip(2.5 * np.sqrt(2 / part.datasets), 0.1, 0.3)
    variances = part.variances(level)
    return ~(part.sampling_error(variances) <= allowed * part.groups.mean(variances) + _ROUNDING)


@np.errstate(over="ignore", invalid="ignore")
def outcome_of(estimator: Estimator, parts: list[Part], level: Level) -> Outcome:
    def joined(each: list[np.ndarray]) -> np.ndarray:
        whole = np.concatenate(each, axis=-1)
        return whole.reshape(whole.shape[:-2] + estimator.shape)

    by_part = [_errors(part, level) for part in parts]
    for part, own in zip(parts, by_part, strict=True):
        own.update(_sources(part, level, own["variance"]))
    scores = {name: joined([own[name] for own in by_part]) for name in by_part[0]}
    others = {"dof": scores.pop("dof")} if "dof" in scores else {}  # which has no unit
    deficient = np.zeros(estimator.shape, bool)
    if "deficient" in parts[0].groups.others:
        deficient = joined([p.groups.mean(p.groups.others["deficient"]) for p in parts]) > 0
    infinite, erratic = (cells & (level.variance > 0) for cells in estimator.heavy_tails())
    for name in scores.keys() - {"noise", "train", "variance_seed"}:
        grows = name in ("variance", "variance_noise", "error")
        scores[name] = np.where(infinite, np.inf if grows else np.nan, scores[name])

    error = scores["error"]
    failed = np.zeros(estimator.shape, bool)
    failed.flat[list(parts[0].failures)] = True
    unsettled = (joined([_unsettled(part, level) for part in parts]) | erratic | infinite) & ~failed
    eligible = np.isfinite(error) & ~deficient
    best, near = np.zeros(estimator.shape, bool), np.zeros(estimator.shape, bool)
    if eligible.any():
        cell = int(np.where(eligible, error, np.inf).argmin())
        best.flat[cell] = True
        if not parts[0].exact:
            errors = joined([p.groups.bias2 + p.variances(level) + p.groups.pulls for p in parts])
            near = parts[0].groups.near(errors, cell) & eligible & ~unsettled

    shares = (scores["error_se"] / (error + _ROUNDING))[np.isfinite(error)]
    values = {name: score * estimator.unit * estimator.unit for name, score in scores.items()}
    values |= others | {"rank_deficient": deficient, "unsettled": unsettled, "failed": failed}
    return Outcome(
        values | {"near_best": near | best, "best": best},
        datasets=max(part.datasets for part in parts),
        precision=float(shares.max(initial=0)),
        failures=[_report(estimator, *failure) for failure in sorted(parts[0].failures.items())],
        device=parts[0].device,
    )


def _report(estimator: Estimator, cell: int, failure: tuple[int, str]) -> str:
    places = zip(estimator.axes.items(), np.unravel_index(cell, estimator.shape), strict=True)
    where = ", ".join(f"{name} = {values[i]}" for (name, values), i in places)
    return f"At {where or 'its one setting'}, on data set {failure[0]}, the estimator {failure[1]}"
