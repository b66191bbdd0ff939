"""`explore`: check what the user asks for, compute each view, and wrap the page."""

import html
import importlib.util
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _inputs, _progress, prml
from jaxpoly._explore.content import Content, require_room
from jaxpoly._explore.measured import measured
from jaxpoly._explore.racing import race_numbers, racing
from jaxpoly._explore.simulated import Grid, Simulation, simulated, sine
from jaxpoly._files import replacing
from jaxpoly._fitting.fit import fit
from jaxpoly._fitting.sweep import sweep
from jaxpoly._inputs import Values
from jaxpoly._study import distributions
from jaxpoly.bases import NAMES

_DEGREES = range(10)
_LAMS = np.append(0, np.exp(np.arange(-30, 3, 2.0)))  # with the book's ln λ = −18 and 0
_SIZES = (10, 15, 30, 100)
_NOISES = (0.1, 0.3, 0.5)
_DATASETS = 20


@dataclass(frozen=True, repr=False)
class Page:
    """What `explore` returns. A notebook shows it, and `html` is its text."""

    html: str

    def save(self, path: str | os.PathLike) -> None:
        """Write the page, which needs no other file and no network. See `explore` for an example.

        Args:
            path: the file. An earlier one is replaced only once the new one is complete.
        """
        with replacing(path) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame of its own keeps the page's style and names apart from the notebook's.
        return (
            f'<iframe title="jaxpoly explore" srcdoc="{html.escape(self.html)}" allowfullscreen '
            'style="width: 100%; height: 820px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"A page of {len(self.html) / 1e6:.1f} MB. Show it in a notebook, or call save()."


@_progress.reported
def explore(
    x: Values = None,
    y: Values = None,
    degrees: _inputs.Grid | None = None,
    lams: _inputs.Grid | None = None,
    *,
    truth: Callable | None = None,
    domain: _inputs.Domain = None,
    n: _inputs.Grid | None = None,
    noise: _inputs.Grid | None = None,
    datasets: int | None = None,
    seed: _inputs.Seed = 0,
    basis: str | None = None,
    penalize_intercept: bool | None = None,
    weights: Values = None,
    sigma: Values = None,
    missing: str = "raise",
    race: bool = True,
) -> Page:
    """Make a page on which sliders set the degree and λ. It needs the `explore` extra.

    Without x and y, it draws data sets from `truth`, and shows test error, bias² and variance.
    With them, it shows leave-one-out error and the automatic choice.

    Args:
        x, y, weights, sigma, missing: your own data, as in `fit`, with one input.
        degrees, lams: the sliders' stops. By default 0 … 9, and λ = 0 and ln λ = −30 … 2; or for
            your own data, those of `sweep`.
        truth: a function of x; by default sin 2πx, with PRML's ten points as the first data set.
        domain: the (low, high) over which x is evenly spaced; by default (0, 1).
        n: the numbers of points (10, 15, 30, 100).
        noise: its standard deviations (0.1, 0.3, 0.5).
        datasets: how many to draw for each n (20).
        seed: of the noise.
        basis, penalize_intercept: as in `fit`, for a polynomial basis. By default they follow
            `prml.CONVENTION` for the book's sine, and are those of `fit` otherwise.
        race: False leaves out the optimisers, which take most of the time. So do weights and sigma.

    Returns:
        A `Page`, which a notebook shows and `save` writes.

    >>> import tempfile
    >>> page = explore(range(8), [0.1, 0.9, 4.1, 9.0, 15.9, 25.1, 36.0, 48.9], race=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page.save(f"{folder}/page.html")
    >>> "automatic fit: degree 2" in page.html
    True
    """
    if importlib.util.find_spec("bokeh") is None:
        raise ModuleNotFoundError('explore needs Bokeh: in a clone, run pip install ".[explore]"')
    from jaxpoly._explore.render import render

    race = _inputs.flag("race", race)
    if degrees is not None:
        degrees = _stops("degrees", degrees, _inputs.whole)
    if lams is not None:
        lams = _stops("lams", lams, _inputs.number)
    if x is None and y is None:
        _refuse("needs x and y", weights=weights, sigma=sigma)
        simulation = _simulation(truth, domain, n, noise, datasets, seed)
        as_book = simulation.of_the_book
        settings = _settings(basis, penalize_intercept, as_book)
        views = _of_truth(simulation, degrees, lams, settings, race)
    else:
        drawn = {"truth": truth, "domain": domain, "n": n, "noise": noise, "datasets": datasets}
        _refuse("is for simulated data, and cannot be given with x and y", **drawn)
        as_book = False
        settings = _settings(basis, penalize_intercept, as_book)
        rows = {"weights": weights, "sigma": sigma, "missing": missing}
        views = _of_data(x, y, rows, degrees, lams, settings, race)
    return Page(render(*views, settings, as_book))


def _stops(name: str, values: _inputs.Grid, check: Callable, **limits: float) -> np.ndarray:
    """A slider's values, which rise from left to right."""
    return np.unique(_inputs.axis(name, values, check, **limits))


def _refuse(reason: str, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{name} {reason}")


def _settings(basis: str | None, penalize_intercept: bool | None, as_book: bool) -> dict[str, Any]:
    settings = dict(
        prml.CONVENTION if as_book else {"basis": "scaled", "penalize_intercept": False}
    )
    if basis is not None:
        settings["basis"] = _inputs.one_of("basis", basis, NAMES)
    if penalize_intercept is not None:
        settings["penalize_intercept"] = _inputs.flag("penalize_intercept", penalize_intercept)
    return settings


def _checked(truth: Callable) -> Callable:
    of_columns = distributions.function("truth", truth, flat=True)
    return lambda x: of_columns(x[None])


def _simulation(
    truth: Callable | None,
    domain: _inputs.Domain,
    n: _inputs.Grid | None,
    noise: _inputs.Grid | None,
    datasets: int | None,
    seed: _inputs.Seed,
) -> Simulation:
    low, high = _inputs.span("domain", (0, 1) if domain is None else domain)[:, 0].tolist()
    return Simulation(
        truth=sine if truth is None else _checked(truth),
        span=(low, high),
        sizes=_stops("n", _SIZES if n is None else n, _inputs.whole, least=2, most=2000),
        noises=_stops("noise", _NOISES if noise is None else noise, _inputs.number),
        datasets=_inputs.whole("datasets", _DATASETS if datasets is None else datasets, 1, 100),
        seed=_inputs.seed(seed),
    )


def _of_truth(
    simulation: Simulation,
    degrees: Int[np.ndarray, " degrees"] | None,
    lams: Float[np.ndarray, " lams"] | None,
    settings: dict[str, Any],
    race: bool,
) -> tuple[Content, Content | None]:
    degrees = np.array(_DEGREES) if degrees is None else degrees
    lams = _LAMS if lams is None else lams
    size = len(degrees) * len(lams), int(degrees.max()) + 1
    require_room(degrees, simulation.numbers(*size) + (race_numbers(*size) if race else 0))
    fits = simulated(simulation, Grid(degrees, lams, settings))
    if not race:
        return fits, None
    noise = simulation.noises[fits.start["noise"]]
    x, targets = simulation.training(simulation.sizes[fits.start["n"]], noise)
    return fits, racing(fits, (x, targets[0]), simulation.test(noise), settings)


def _of_data(
    x: Values,
    y: Values,
    rows: dict[str, Any],
    degrees: Int[np.ndarray, " degrees"] | None,
    lams: Float[np.ndarray, " lams"] | None,
    settings: dict[str, Any],
    race: bool,
) -> tuple[Content, Content | None]:
    if x is None or y is None:
        raise ValueError("explore needs both x and y, or neither")
    sample = _inputs.sample(x, y, **rows)
    if len(sample.x) > 1:
        raise ValueError(f"a page draws a curve over one input, and x has {len(sample.x)}")
    if sample.x.min() == sample.x.max():
        raise ValueError("a page draws a curve over a range of x, and x has a single value")
    race = race and sample.weights is None  # a race has no weights

    # Before the sweep has chosen its own axes, those of a simulation stand in for their size.
    likely = np.array(_DEGREES) if degrees is None else degrees
    cells, terms = len(likely) * len(_LAMS if lams is None else lams), int(likely.max()) + 1
    require_room(likely, cells * (2 * terms + 2) + (race_numbers(cells, terms) if race else 0))
    grid = sweep(x, y, degrees, lams, **rows, **settings)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best cell lies on the edge")  # of fit's own grid
        automatic = fit(x, y, **rows, **settings)
    fits = measured(sample, _inputs.family(sample, **settings), grid, automatic)
    return fits, racing(fits, (sample.x[0], sample.y), None, settings) if race else None
