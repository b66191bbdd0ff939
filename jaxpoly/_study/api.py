"""The two ways to ask for a study: with a known truth, or by resampling real data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly import _inputs
from jaxpoly._engine.quadrature import Uniform
from jaxpoly._study import measure, sources
from jaxpoly._study.exact import noiseless
from jaxpoly._study.result import Study
from jaxpoly._study.run import Options, Run, execute
from jaxpoly.bases import Basis, Family
from jaxpoly.bases.family import span_of

# No λ = 0: with random inputs its variance is infinite from degree (n − 1)/2.
DEFAULT_LAMS = np.exp(np.linspace(-14, 4, 37))
MAX_POINTS = 10**8  # in one drawn data set


def bias_variance(
    f: Callable,
    n: Any = None,
    *,
    noise: float | Callable,
    datasets: int | None = None,
    domain: Any = None,
    degrees: Any = None,
    lams: Any = None,
    seed: int = 0,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    x: ArrayLike | None = None,
    exact: bool = False,
    inputs: Any = None,
    test: Any = None,
    noise_shape: Any = None,
    steps: Any = None,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    chunk: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Study:
    """Split the error of every degree × λ into bias², variance and noise (PRML section 3.2).

    Args:
        f: the truth, a function of an array in NumPy or `jax.numpy`.
        n: points in each data set (25); a sequence adds an axis.
        noise: its standard deviation, a number or a function of x.
        datasets: how many to draw (1000).
        domain: what the basis maps to [−1, 1], and where x is uniform unless `inputs` says
            otherwise. By default (0, 1), or the range of the x that are given.
        degrees, lams: the grid; by default 0 … 15, and ln λ = −14 … 4.
        data: (x, y) of shape (datasets, n), instead of drawing them.
        x: fixed inputs for every data set. With `exact=True` nothing is sampled.
        inputs: the distribution of x: (low, high), a SciPy distribution, or a function of
            (rng, shape).
        test: the distribution that errors are averaged over, or an array of points; by default
            that of the inputs.
        noise_shape: a SciPy distribution or a function of (rng, shape), in place of the
            Gaussian. It is scaled to mean 0 and standard deviation `noise`.
        steps: step counts, instead of `lams`, to study plain gradient descent stopped early.
        chunk, threads: data sets in one call, and calls at once. Neither changes the result.
        progress: by default, a bar appears on a terminal or in a notebook after three seconds.
    """
    target, level, seed = sources.function("f", f), sources.noise_level(noise), _inputs.seed(seed)
    _exclude("data", data, {"x": x, "inputs": inputs, "noise_shape": noise_shape})
    _exclude("x", x, {"inputs": inputs})
    _exclude("steps", steps, {"lams": lams})
    if _inputs.flag("exact", exact):
        _exclude("exact=True", exact, {"data": data, "steps": steps})
        if x is None:
            raise ValueError("exact=True needs fixed inputs: pass x=")

    scale = None if domain is None else _inputs.span("domain", domain)
    inputs = sources.distribution("inputs", inputs)
    if data is not None:
        each_size = [sources.given(data)]
        _agree("n", n, each_size[0].n, "data")
        _agree("datasets", datasets, each_size[0].count, "data")
    else:
        count = _inputs.whole("datasets", 1000 if datasets is None else datasets, least=1)
        draws, sizes = _draws(x, n, inputs, scale)
        shape = sources.unit_noise(noise_shape)
        each_size = [
            sources.drawn(target, level, shape, draws, size, count, seed) for size in sizes
        ]
    scale = each_size[0].span if scale is None else scale
    if test is None:
        test = Uniform(*scale[:, 0]) if inputs is None else inputs
    elif not isinstance(test, Uniform):
        test = sources.distribution("test", test)

    family = measure.family_for(each_size[0], basis, penalize_intercept, scale)
    degrees, axis, values = _grid(family, degrees, 15, lams, steps, each_size)
    options, runs = _options(chunk, threads, progress), []
    for source in each_size:
        least_lam = values.min() if axis == "lam" else 1.0
        space = measure.space_for(source, family, int(degrees.max()), least_lam)
        points = measure.test_points(space, test, target, level)
        measured = measure.measure(source, family, space, degrees, points, level(points.x[0]))
        runs.append(
            Run(measured, axis, values, noiseless(measured, target, level) if exact else None)
        )

    settings: dict[str, Any] = {
        "target": _describe(f),
        "noise": _describe(noise) if callable(noise) else float(noise),
        "inputs": "given" if data is not None else "fixed" if x is not None else _describe(draws),
        "test": _describe(test),
        "exact": int(exact),
    }
    if x is not None:
        settings["x"] = draws
    if not exact:
        settings["datasets"] = each_size[0].count
    if not exact and data is None:
        settings |= {"seed": _storable(seed), "noise_shape": _describe(noise_shape or "Gaussian")}
    return Study([execute(run, options) for run in runs], np.ndim(n) > 0, degrees, target, settings)


def bootstrap(
    x: ArrayLike,
    y: ArrayLike,
    degrees: Any = None,
    lams: Any = None,
    *,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    datasets: int = 1000,
    seed: int = 0,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: Any = None,
    missing: str = "raise",
    chunk: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Study:
    """A study of real data, refitted on `datasets` resamples with replacement.

    With no known truth, error splits only into `variance` and `bias2_plus_noise`. Both are
    measured on `validation`, or else on a random quarter of the rows, which no fit sees.
    """
    sample, seed = _inputs.sample(x, y, missing=missing), _inputs.seed(seed)
    if len(sample.x) > 1:
        raise ValueError(f"x must have one column in a study, got {len(sample.x)}")
    scale = (
        span_of(sample.x) if domain is None else _inputs.span("domain", domain, 1, sample.origin)
    )
    training, held = _inputs.hold_out(sample, validation, missing, seed)
    source = sources.resampled(training, _inputs.whole("datasets", datasets, least=1), seed)
    family = measure.family_for(source, basis, penalize_intercept, scale)
    degrees, axis, values = _grid(family, degrees, 10, lams, None, [source])
    space = measure.space_for(source, family, int(degrees.max()), values.min())
    held = held._replace(weights=np.full(len(held.y), 1 / len(held.y)))
    run = Run(
        measure.measure(source, family, space, degrees, held, np.zeros(len(held.y))),
        axis,
        values,
        None,
    )
    settings = {"datasets": source.count, "seed": _storable(seed), "test_points": len(held.y)}
    return Study([execute(run, _options(chunk, threads, progress))], False, degrees, None, settings)


def _exclude(name: str, value: Any, others: dict[str, Any]) -> None:
    for other, given in others.items():
        if value is not None and given is not None:
            raise ValueError(f"{other} cannot be given together with {name}")


def _agree(name: str, value: Any, actual: int, source: str) -> None:
    if value is not None and not np.array_equal(value, actual):
        raise ValueError(f"{name} must be left out or be {actual}, as in {source}; got {value}")


def _draws(x: Any, n: Any, inputs: Any, scale: np.ndarray | None) -> tuple[Any, list[int]]:
    """Fixed inputs or their distribution, and the sample sizes."""
    if x is not None:
        fixed = _inputs.column("x", _inputs.reals("x", x)).astype(float)
        _agree("n", n, len(fixed), "x")
        return fixed, [len(fixed)]
    if inputs is None:
        inputs = Uniform(0.0, 1.0) if scale is None else Uniform(*scale[:, 0].tolist())
    sources.sampler("inputs", inputs)
    return inputs, _inputs.axis(
        "n", 25 if n is None else n, _inputs.whole, least=1, most=MAX_POINTS
    ).tolist()


def _grid(
    family: Family,
    degrees: Any,
    highest: int,
    lams: Any,
    steps: Any,
    each_size: list[sources.Source],
) -> tuple[np.ndarray, str, np.ndarray]:
    degrees = _inputs.degrees(degrees, family, highest)
    family.one_nest(degrees, "a study")
    if steps is None:
        axis, values = (
            "lam",
            _inputs.axis("lams", DEFAULT_LAMS if lams is None else lams, _inputs.number),
        )
    else:
        axis, values = "step", _inputs.axis("steps", steps, _inputs.whole, most=2**53)
    _inputs.cells(each_size, degrees, values, terms=family.size(int(degrees.max())))
    return degrees, axis, values


def _options(chunk: Any, threads: Any, progress: Any) -> Options:
    return Options(
        None if chunk is None else min(1024, _inputs.whole("chunk", chunk, least=1)),
        None if threads is None else _inputs.whole("threads", threads, least=1, most=4096),
        None if progress is None else _inputs.flag("progress", progress),
    )


def _describe(thing: Any) -> str:
    if isinstance(thing, Uniform):
        return f"uniform({thing.low}, {thing.high})"
    if hasattr(thing, "dist"):  # a frozen SciPy distribution
        arguments = [*map(str, thing.args), *(f"{k}={v}" for k, v in thing.kwds.items())]
        return f"{thing.dist.name}({', '.join(arguments)})"
    if isinstance(thing, str) or callable(thing):
        return getattr(thing, "__name__", str(thing))
    return f"{np.size(thing)} points"


def _storable(seed: int) -> int | str:
    return seed if seed < 2**31 else str(seed)  # netCDF 3 has no 64-bit integers
