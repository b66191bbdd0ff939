"""The view of a known truth, over sample size × noise × data set × degree × λ."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxpoly import _progress, prml
from jaxpoly._explore.content import Content, Frame, Range, Table, padded, rounded
from jaxpoly._fitting.many import fit_many
from jaxpoly._fitting.sweep import sweep
from jaxpoly._study.api import bias_variance

BOOK_NOISE = 0.3
TEST_POINTS = 1000
_OPENING_DEGREE = 3
_COEFFICIENT_BITS = 32  # Table 1.1 has nine digits

Points = Float[np.ndarray, " n"]


def sine(x: Points) -> Points:
    return np.sin(2 * np.pi * x)


class Simulation(NamedTuple):
    """x is evenly spaced, as in the book, which makes bias and variance exact."""

    truth: Callable[[Points], Points]
    span: Range
    sizes: Int[np.ndarray, " sizes"]
    noises: Float[np.ndarray, " noises"]
    datasets: int
    seed: int

    @property
    def of_the_book(self) -> bool:
        return self.truth is sine and self.span == (0, 1)

    def training(self, n: int, noise: float) -> tuple[Points, Float[np.ndarray, "datasets n"]]:
        """Every noise level scales the same draws, so that its slider moves the same points."""
        x = np.linspace(*self.span, n)
        draws = np.random.default_rng([self.seed, 0, n]).standard_normal((self.datasets, n))
        book_x, book_t = prml.POINTS
        if self.of_the_book and n == len(book_x):
            draws[0] = (book_t - sine(book_x)) / BOOK_NOISE
        return x, self.truth(x) + noise * draws

    def test(self, noise: float) -> tuple[Points, Points]:
        x = np.linspace(*self.span, TEST_POINTS)
        draws = np.random.default_rng([self.seed, 1]).standard_normal(TEST_POINTS)
        return x, self.truth(x) + noise * draws

    def numbers(self, cells: int, terms: int) -> int:
        """How many the page must hold: two lists and two errors a fit, and the points."""
        each_dataset = cells * (2 * terms + 2) + int(self.sizes.max())
        return len(self.sizes) * len(self.noises) * self.datasets * each_dataset


class Grid(NamedTuple):
    degrees: Int[np.ndarray, " degrees"]
    lams: Float[np.ndarray, " lams"]
    settings: dict[str, Any]  # the basis, and whether the intercept is penalised


def simulated(simulation: Simulation, grid: Grid) -> Content:
    degrees, lams, _ = grid
    sizes, noises = simulation.sizes, simulation.noises
    truth = simulation.truth(np.linspace(*simulation.span, TEST_POINTS))
    reach = 1.5 * noises.max()
    y_range = padded(truth.min() - reach, truth.max() + reach, 0.05)
    frame = Frame(simulation.span, y_range, int(degrees.max()))

    def of_size(n: int) -> dict[str, Table]:
        scores = [_scores(simulation, n, noise, grid) for noise in noises.tolist()]
        return _fits(simulation, n, grid, frame) | _along("noise", scores)

    tables = _along("n", [of_size(n) for n in sizes.tolist()])
    tables["reference"] = Table((), simulation.truth(frame.points))
    worst = float(np.hypot(truth.std(), noises.max())) or 1.0  # the error of a constant
    return Content(
        frame,
        controls={
            "degree": degrees,
            "lam": lams,
            "n": sizes,
            "noise": noises,
            "dataset": np.arange(1, simulation.datasets + 1),
        },
        start={
            "degree": int(np.abs(degrees - _OPENING_DEGREE).argmin()),
            "lam": 0,
            "n": 0,
            "noise": (len(noises) - 1) // 2,
            "dataset": 0,
        },
        tables=tables,
        ranges={"errors": (0, 1.6 * worst), "split": (1e-4 * worst**2, 3 * worst**2)},
        words={
            "title": "Fitting a noisy sine" if simulation.truth is sine else "Fitting noisy data",
            "reference": "sin 2πx" if simulation.truth is sine else "truth",
            "held_out": "test",
            "star": "least test error",
            "variable": "x",
        },
    )


def _along(control: str, parts: list[dict[str, Table]]) -> dict[str, Table]:
    """Join the tables of each position of a control."""
    return {
        name: Table((control, *table.controls), np.stack([part[name].values for part in parts]))
        for name, table in parts[0].items()
    }


def _fits(simulation: Simulation, n: int, grid: Grid, frame: Frame) -> dict[str, Table]:
    """The points, curves and coefficients of every data set of n points."""
    degrees, lams, settings = grid
    x = np.linspace(*simulation.span, n)
    targets = np.array([simulation.training(n, noise)[1] for noise in simulation.noises])
    # A fit is linear in t, so the mean of all possible fits is the fit to the truth itself.
    series = np.vstack([*targets, simulation.truth(x)])
    coef = np.zeros((len(series), len(degrees), len(lams), frame.degree + 1))
    at_nodes = np.empty_like(coef)
    cells = list(itertools.product(enumerate(degrees), enumerate(lams)))
    for (row, degree), (column, lam) in _progress.track(cells, "cells"):
        fits = fit_many(x, series, degree, lam, **settings)
        coef[:, row, column, : degree + 1] = fits.coef
        at_nodes[:, row, column] = fits(frame.nodes)
    curves = frame.weights(at_nodes)

    axes, shape = ("noise", "dataset", "degree", "lam"), (*targets.shape[:2], *coef.shape[1:])
    gaps = (0, simulation.sizes.max() - n)  # so that every n fills the same table
    return {
        "x": Table((), np.pad(x, gaps, constant_values=np.nan)),
        "y": Table(axes[:2], np.pad(targets, ((0, 0), (0, 0), gaps), constant_values=np.nan)),
        "curve": Table(axes, curves[:-1].reshape(shape)),
        "coef": Table(axes, rounded(coef[:-1], _COEFFICIENT_BITS).reshape(shape)),
        "mean": Table(axes[2:], curves[-1]),
    }


def _scores(simulation: Simulation, n: int, noise: float, grid: Grid) -> dict[str, Table]:
    """Each data set's RMS errors, and the exact split of their expected square."""
    degrees, lams, settings = grid
    x, targets = simulation.training(n, noise)
    test = simulation.test(noise)
    sweeps = [sweep(x, t, degrees, lams, test, **settings).scores for t in targets]
    exact = bias_variance(
        simulation.truth, x=x, noise=noise, exact=True, degrees=degrees, lams=lams, **settings
    ).scores

    def kept(scores: np.ndarray) -> np.ndarray:
        """The page leaves out the cells that have more coefficients than the points determine."""
        return rounded(np.where(sweeps[0].rank_deficient.values, np.nan, scores))

    train = kept(np.sqrt([scores.train.values for scores in sweeps]))
    held_out = kept(np.sqrt([scores.validation.values for scores in sweeps]))
    least = np.where(np.isnan(held_out), np.inf, held_out).reshape(len(targets), -1).argmin(axis=1)
    axes = ("dataset", "degree", "lam")
    return {
        "train": Table(axes, train),
        "held_out": Table(axes, held_out),
        "star": Table(axes[:1], np.column_stack(np.divmod(least, len(lams)))),
        "bias2": Table(axes[1:], kept(exact.bias2.values)),
        "variance": Table(axes[1:], kept(exact.variance.values)),
        "error": Table(axes[1:], kept(exact.error.values)),
    }
