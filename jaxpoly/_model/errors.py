"""Errors that hold when the noise is unequal or correlated. The curve itself stays as it is.

With q = √w root φ(x) for each row, the coefficients have covariance rootᵀ M root, where
M = Σᵢⱼ qᵢ qⱼᵀ Cov(noiseᵢ, noiseⱼ): the filling of a sandwich.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
from jaxtyping import Float
from scipy.linalg import solve_banded

from jaxpoly import _progress
from jaxpoly._engine.shapes import CACHE, tiles
from jaxpoly._model import diagnostics
from jaxpoly._model.diagnostics import FAILED, Scatter
from jaxpoly._model.fitted import Fitted

Fit = TypeVar("Fit", bound=Fitted)
Filling = Float[np.ndarray, "terms terms"]  # in units of noise²

_FEWEST_FOR_PROFILE = 12


def restated(fit: Fit, kind: str, spread: Scatter | None = None) -> Fit:
    """A fit with classical errors, given those of `kind`."""
    fit = replace(fit, method=fit.method._replace(errors=kind))
    statistics = fit.statistics
    if kind == "classical" or np.isnan(fit.root).any() or statistics.n - statistics.dof < 1e-6:
        return fit
    spread = spread or diagnostics.scatter(fit)
    spare = spread.n - spread.dof
    variance = spread.residuals @ spread.residuals / spare
    spread = spread._replace(residuals=spread.residuals / math.sqrt(variance or 1))
    statistics = statistics._replace(noise=statistics.noise * variance**0.5, noise_known=False)
    if kind == "hc3":
        filling, profile = _unequal(fit, spread)
    else:
        correlation, profile = _correlation(spread), None
        filling, absorbed = _correlated(fit, spread, correlation)
        # The errors go as 1 / (1 − ρ), so the doubt about ρ costs degrees of freedom.
        doubt = 2 * (1 + correlation) / (spread.n * (1 - correlation))
        statistics = statistics._replace(
            noise=statistics.noise * math.sqrt(spare / max(spread.n - absorbed, 1)),
            freedom=max(1 / (1 / spare + doubt), min(spare, 1)),
            correlation=correlation,
        )
    sizes, directions = np.linalg.eigh(filling)
    stretch = (directions * np.sqrt(np.maximum(sizes, 0))).T
    return replace(
        fit,
        root=stretch @ fit.root,
        known=np.vstack([fit.reported[0], stretch @ fit.reported[1:]]),
        hat_root=fit.root,
        statistics=statistics,
        profile=profile,
    )


def cured(fit: Fit, spread: Scatter | None) -> Fit:
    """With the errors that the residuals call for. Too few to check have no `spread`."""
    if spread is not None and diagnostics.independence(spread) < FAILED:
        return restated(fit, "ar1", spread)
    if spread is not None and diagnostics.equal_variance(fit, spread) < FAILED:
        return restated(fit, "hc3", spread)
    statistics = fit.statistics
    scatter = statistics.residual / math.sqrt(max(statistics.n - statistics.dof, 1))
    if diagnostics.chi_squared(fit) < FAILED and scatter > 1:
        note = (
            f"The scatter is {scatter:.3g} times what sigma says, so errors are widened to match."
        )
        widened = statistics._replace(noise=scatter, noise_known=False)
        return replace(fit, statistics=widened, notes=(*fit.notes, note))
    return fit


def _rows(fit: Fitted, spread: Scatter) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Each run of rows, and its q as orthonormal axes times (axes, run) coordinates.

    Along x, a run meets only a few of a spline's terms, and so needs only as many axes.
    """
    sample = spread.sample
    runs = tiles(spread.n, max(256, CACHE // fit.space.size))
    for run in _progress.track(runs, "blocks of rows"):
        terms = fit.curve.terms(sample.x[:, run])
        (met,) = np.nonzero(terms.any(axis=1))
        axes, root = np.eye(len(terms)), fit.root
        if len(met) < len(terms):
            axes, root = np.linalg.qr(root[:, met])
        q = root @ terms[met]
        yield run, axes, q if sample.weights is None else q * np.sqrt(sample.weights[run])


def _prior(fit: Fitted, from_data: Filling) -> Filling:
    """The part of the classical filling, the identity, that stands for a penalty's bias."""
    return np.eye(len(from_data)) - from_data if fit.lam else np.zeros_like(from_data)


def _unequal(fit: Fitted, spread: Scatter) -> tuple[Filling, Float[np.ndarray, "2 bins"] | None]:
    """HC3 takes each row's leave-one-out residual as its noise."""
    filling, from_data = np.zeros((2, fit.space.size, fit.space.size))
    squares = np.empty(spread.n)
    for run, axes, q in _rows(fit, spread):
        slack = 1 - (q**2).sum(axis=0)
        alone = slack < 1e-9  # the fit must pass through it, so it is given the average noise
        slack[alone] = 1
        squares[run] = np.where(alone, 1, spread.residuals[run] ** 2 / slack)
        filling += axes @ (q * (squares[run] / slack) @ q.T) @ axes.T
        from_data += axes @ (q @ q.T) @ axes.T
    filling += _prior(fit, from_data)
    if fit.space.inputs > 1 or spread.n < _FEWEST_FOR_PROFILE or not squares.any():
        return filling, None
    bins = tiles(spread.n, math.ceil(spread.n ** (2 / 3)))
    x = spread.sample.x[0]
    return filling, np.array([[x[run].mean(dtype=float), squares[run].mean()] for run in bins]).T


def _correlation(spread: Scatter) -> float:
    """ρ, from residuals whose own correlation is about ρ − (dof (1 + ρ) + 2ρ) / n."""
    n, dof = spread.n, spread.smooth_dof
    estimate = (n * diagnostics.lag_one(spread.residuals) + dof) / max(n - dof - 2, 1)
    return float(np.clip(estimate, -1 + 2 / n, 1 - 2 / n))


def _correlated(fit: Fitted, spread: Scatter, rho: float) -> tuple[Filling, float]:
    """Σ qᵢ qⱼᵀ ρ^|i − j|, by way of sᵢ = qᵢ + ρ sᵢ₋₁; and how much of the noise the fit absorbs."""
    lower, from_data = np.zeros((2, fit.space.size, fit.space.size))
    carried = np.zeros(fit.space.size)
    for _, axes, coordinates in _rows(fit, spread):
        q = axes @ coordinates
        bands = np.broadcast_to([[1], [-rho]], (2, q.shape[1] + 1))
        sums = solve_banded((1, 0), bands, np.vstack([carried, q.T]), check_finite=False)[1:]
        lower, from_data, carried = lower + q @ sums, from_data + q @ q.T, sums[-1]
    filling = lower + lower.T - from_data
    absorbed = 2 * np.trace(filling) - np.trace(filling @ from_data)
    return filling + (1 + rho) / (1 - rho) * _prior(fit, from_data), float(absorbed)
