"""The two ways to ask for a study: with a known truth, or by resampling real data."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxpoly import _inputs, _progress, _text
from jaxpoly._inputs import Values
from jaxpoly._study import measure, sources
from jaxpoly._study.distributions import DistributionLike, describe
from jaxpoly._study.estimators.choice import EstimatorLike, Recipe, estimator_for
from jaxpoly._study.replay import Replay
from jaxpoly._study.result import Study
from jaxpoly._study.run import Options, execute
from jaxpoly._study.scores import Level, Outcome
from jaxpoly._study.table import table_of
from jaxpoly._study.world import Noise, World, agree, place_of
from jaxpoly.bases import Basis
from jaxpoly.bases.family import span_of

_DATASETS, _MOST_FOR_PRECISION = 1000, 2**20  # by default
_LONGEST_CHUNK, _MOST_THREADS = 1024, 4096


@_progress.reported
def bias_variance(
    f: Callable,
    n: _inputs.Grid | None = None,
    *,
    noise: _inputs.Grid | Callable,
    datasets: int | None = None,
    precision: float | None = None,
    sampling: str = "designed",
    domain: _inputs.Domain = None,
    degrees: _inputs.Grid | None = None,
    lams: _inputs.Grid | None = None,
    seed: _inputs.Seed = 0,
    data: tuple[Values, Values] | None = None,
    x: Values = None,
    exact: bool = False,
    dimension: int | None = None,
    inputs: DistributionLike = None,
    test: DistributionLike = None,
    noise_shape: DistributionLike = None,
    steps: _inputs.Grid | None = None,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    estimator: EstimatorLike = None,
    grid: Mapping[str, Any] | None = None,
    chunk: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Study:
    """Split each fit's expected error: E (fit − y)² = bias² + variance + noise (PRML section 3.2).

    Args:
        f: the truth, a function of an array in NumPy or `jax.numpy`.
        n: points in each data set (25). A sequence adds the axis "n".
        noise: its standard deviation: a number, a function of x, or a sequence, which adds the
            axis "noise_level".
        datasets: how many to draw (1000); with `precision`, the most (about a million).
        precision: run until every finite error has a standard error of this share of it, or less.
        sampling: "designed" chooses the inputs well and averages the noise out where it can;
            "plain" draws both independently, as textbooks do.
        domain: what the basis maps to [−1, 1], and where x is uniform unless `inputs` says
            otherwise. By default (0, 1), or the range of the x that are given.
        degrees, lams: the grid; by default 0 … 15, and ln λ = −14 … 4.
        seed: a whole number or a JAX key.
        data: (x, y), with y of shape (datasets, n), instead of drawing them.
        x: fixed inputs for every data set. A linear fit then needs no sampling at all.
        exact: insist on that.
        dimension: the number of inputs. Functions of x then take (N, dimension).
        inputs: the distribution of x: (low, high), a SciPy distribution, or a function of
            (rng, shape). One in a single variable serves each input.
        test: the distribution that errors are averaged over, or an array of points; by default
            that of the inputs.
        noise_shape: a SciPy distribution or a function of (rng, shape), in place of the
            Gaussian. It is scaled to mean 0 and standard deviation `noise`.
        steps: step counts, instead of `lams`, to study plain gradient descent stopped early.
        basis, penalize_intercept: as in `fit`. `Features` may be drawn anew for each data set.
        estimator: in place of ridge regression: `Tuned`, `Trained`, a scikit-learn regressor, or
            a JAX function of (key, x, y, x_test, **settings) that returns predictions.
        grid: settings of the last two, as a dict of lists. Each key becomes an axis.
        chunk, threads: data sets in one call, and calls at once. Neither changes the result.
        progress: by default, a bar appears on a terminal or in a notebook after three seconds.

    Returns:
        A `Study`, with the `scores` of every cell and the `best` one.

    >>> study = bias_variance(lambda x: 2 * x, x=[0, 0.5, 1], noise=3, degrees=0, lams=0)
    >>> [round(study.scores[name].item(), 4) for name in ("bias2", "variance", "noise")]
    [0.3333, 3.0, 9.0]
    """
    recipe = Recipe(estimator, grid, degrees, lams, steps, basis, penalize_intercept, highest=15)
    recipe.check()
    _exclude("data", data, x=x, inputs=inputs, noise_shape=noise_shape, precision=precision)
    _exclude("x", x, inputs=inputs)
    designed = _inputs.one_of("sampling", sampling, ("designed", "plain")) == "designed"
    averaged = designed and recipe.is_linear and data is None
    is_exact = averaged and x is not None
    if _inputs.flag("exact", exact) and not is_exact:
        raise ValueError(
            'exact=True needs fixed inputs: pass x=, and no data, estimator or sampling="plain"'
        )
    noises: list[Noise] = (
        [noise] if callable(noise) else _inputs.axis("noise", noise, _inputs.number).tolist()
    )
    place = place_of(data, x, n, dimension, inputs, domain, _inputs.seed(seed))
    world = World.of(place, f, test, noise_shape, designed, averaged)
    if place.given is not None:
        agree("datasets", datasets, len(place.given.y), "data")
        datasets = len(place.given.y)
    options = _options(datasets, precision, chunk, threads, progress)
    if is_exact:
        options = options._replace(datasets=1, precision=None)

    # Noise that is averaged out only scales, so one run serves every level of it.
    shared = [noises] if averaged else [[level] for level in noises]
    runs = [
        run
        for size in place.sizes
        for each in shared
        for run in _run(world, recipe, size, each, options)
    ]

    settings: dict[str, Any] = {"target": describe(f), **world.settings(), "exact": int(is_exact)}
    if data is None and not is_exact:
        settings |= {"sampling": sampling, "noise_shape": describe(noise_shape or "Gaussian")}
    outer = {"n": np.array(place.sizes), "noise_level": np.array(noises)}
    if n is None or not np.ndim(n):
        settings["n"] = int(outer.pop("n")[0])
    if callable(noise) or not np.ndim(noise):  # type: ignore[arg-type]
        settings["noise"] = describe(noise) if callable(noise) else noises[0]
        del outer["noise_level"]
    return _study(outer, runs, settings, options)


def _run(
    world: World, recipe: Recipe, n: int, noises: list[Noise], options: Options
) -> list[tuple[Outcome, Replay]]:
    """One run at one sample size, and its outcome at each level of noise."""
    loudest = noises[0] if callable(noises[0]) else max(noises)  # type: ignore[type-var]
    source, test, domain = world.source(n, loudest), world.test(loudest), world.place.domain
    varying = test.level if callable(loudest) and world.averaged else None
    estimator = estimator_for(recipe, source, domain, test, varying)
    levels = [_level(estimator.measure, estimator.unit, noise) for noise in noises]
    outcomes = execute(estimator, levels, options)
    runs = []
    for noise, level, outcome in zip(noises, levels, outcomes, strict=True):
        typical = world.source(n, noise).plain()
        replay = Replay(estimator, typical, world.f, level.scale, outcome.datasets, domain)
        runs.append((outcome, replay))
    return runs


@_progress.reported
def bootstrap(
    x: Values,
    y: Values,
    degrees: _inputs.Grid | None = None,
    lams: _inputs.Grid | None = None,
    *,
    validation: tuple[Values, Values] | None = None,
    datasets: int | None = None,
    precision: float | None = None,
    seed: _inputs.Seed = 0,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    missing: str = "raise",
    estimator: EstimatorLike = None,
    grid: Mapping[str, Any] | None = None,
    chunk: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Study:
    """A study of real data, refitted on resamples: error = (bias² + noise) + variance.

    With no known truth, bias² and noise cannot be told apart. The arguments that are not listed
    here are those of `bias_variance`.

    Args:
        x, y, missing: as in `fit`.
        degrees: by default 0 … 10.
        validation: (x, y) to measure errors on; by default a random quarter of the rows, which
            no fit sees.
        datasets: how many resamples to draw, with replacement (1000).

    Returns:
        A `Study`, whose scores are `variance`, `bias2_plus_noise` and `error`.

    >>> x = np.linspace(-1, 1, 40)
    >>> int(bootstrap(x, x**2, degrees=[0, 1, 2], lams=1e-9).best().degree)
    2
    """
    recipe = Recipe(estimator, grid, degrees, lams, None, basis, penalize_intercept, highest=10)
    recipe.check()
    sample, seed = _inputs.sample(x, y, missing=missing), _inputs.seed(seed)
    options, scale = _options(datasets, precision, chunk, threads, progress), span_of(sample.x)
    if domain is not None:
        scale = _inputs.span("domain", domain, len(sample.x), sample.origin)
    training, held = _inputs.hold_out(sample, validation, missing, seed)
    source = sources.resampled(training, seed)
    made = estimator_for(recipe, source, scale, measure.held_out(held), None)
    (outcome,) = execute(made, [Level(0.0, 0.0)], options)
    replay = Replay(
        made, source, None, 0.0, outcome.datasets, scale, like=sample.take(np.arange(0))
    )
    return _study({}, [(outcome, replay)], {"n": source.n, "test_points": len(held.y)}, options)


def _exclude(name: str, value: object, **others: object) -> None:
    for other, given in others.items():
        if value is not None and given is not None:
            raise ValueError(f"{other} cannot be given together with {name}")


def _level(points: measure.Measure, unit: float, noise: Noise) -> Level:
    if callable(noise):
        return Level(float(points.weights @ (points.levels / unit) ** 2), scale=1.0)
    return Level((noise / unit) ** 2, scale=(noise / unit) ** 2)


def _options(
    datasets: int | None,
    precision: float | None,
    chunk: int | None,
    threads: int | None,
    progress: bool | None,
) -> Options:
    if datasets is None:
        datasets = _DATASETS if precision is None else _MOST_FOR_PRECISION
    if precision is not None:
        precision = _inputs.number("precision", precision, positive=True)
        if precision >= 1:
            raise ValueError(f"precision is a share, such as 0.01 for 1%; got {precision:g}")
    if chunk is not None:
        chunk = min(_LONGEST_CHUNK, _inputs.whole("chunk", chunk, least=1))
    if threads is not None:
        threads = _inputs.whole("threads", threads, least=1, most=_MOST_THREADS)
    if progress is not None and not _inputs.flag("progress", progress):
        _progress.silence()
    datasets = _inputs.whole("datasets", datasets, least=1)
    return Options(datasets, precision, chunk, threads, forced_bar=bool(progress))


def _study(
    outer: dict[str, np.ndarray],
    runs: list[tuple[Outcome, Replay]],
    settings: dict[str, Any],
    options: Options,
) -> Study:
    outcomes, replays = [run[0] for run in runs], [run[1] for run in runs]
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    if all(outcome.values["failed"].all() for outcome in outcomes):
        raise ValueError(f"no cell could be scored. {failures[0]}")
    if failures:
        more = f" (and {len(failures) - 1} more; see `failed`)" if len(failures) > 1 else ""
        _text.warn(failures[0] + more)
    estimator = replays[0].estimator
    settings |= estimator.settings() | {"seed": estimator.source.seed}
    if options.precision:
        settings["precision"] = options.precision
    table = table_of(outer, estimator.axes, outcomes, settings, has_truth=replays[0].f is not None)
    return Study(table, tuple(replays), device=outcomes[0].device)
