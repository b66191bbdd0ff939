"""One cell as functions of x, by fitting the study's data sets again."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxpoly import _inputs, _progress
from jaxpoly._study.distributions import Columns, Function
from jaxpoly._study.estimators.base import Estimator
from jaxpoly._study.estimators.linear import Linear
from jaxpoly._study.measure import points_of
from jaxpoly._study.simulate import batches
from jaxpoly._study.sources import DataSets, Source
from jaxpoly._study.tally import Tally
from jaxpoly.bases import Span

if TYPE_CHECKING:
    import xarray as xr

_AT_ONCE = 256  # data sets
_CURVE_POINTS = 201


def _label(value: Any) -> Any:
    """A setting such as None or a tuple is labelled by its text, as in the scores."""
    return value if np.isscalar(value) else str(value)


class Replay(NamedTuple):
    estimator: Estimator
    typical: Source  # of the same world, but unweighted and with its noise: fits to be shown
    f: Function | None
    scale: float  # of noise that is averaged out; see `Level`
    datasets: int
    domain: Span
    like: _inputs.Sample | None = None  # of real data: no rows, but their names and dates

    def points(self, x: _inputs.Values) -> Columns:
        """A user's x; by default, points that span the domain."""
        inputs, like = self.domain.shape[1], self.like
        if x is None:
            if inputs > 1:
                raise ValueError(f"a profile of {inputs} inputs needs the points x=")
            return np.linspace(self.domain[0], self.domain[1], _CURVE_POINTS).T
        if like is not None:
            x = _inputs.points(x, like.names, like.named, like.origin).x.T
        return points_of("x", x, inputs)

    def _first(self, source: Source, count: int) -> list[DataSets]:
        """The first `count` data sets or a few more, a few hundred at a time."""
        sizes = source.group_sizes(max(self.datasets, count))
        chunks: list[list[DataSets]] = [[]]
        taken = 0
        for batch in batches(source, source.runs([0] * len(sizes), sizes), _AT_ONCE):
            if taken >= count:
                break
            if taken >= _AT_ONCE * len(chunks):
                chunks.append([])
            chunks[-1].append(batch.sets)
            taken += len(batch.sets.y)
        return [DataSets.join(chunk) for chunk in chunks if chunk]

    def _moments(self, one: Estimator, x: Columns, datasets: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance, at x, of the fits of an estimator with one cell."""
        unit, tallies = one.unit, []
        averaged = isinstance(one, Linear) and one.averaged
        chunks = self._first(one.source, min(datasets, self.datasets))
        for sets in _progress.track(chunks, "chunks of data sets"):
            values, noise = one.curves(sets, x, averaged)
            values, weights = values[:, 0] / unit, sets.weights
            mean = weights @ values / weights.sum()
            squares = (values - mean) ** 2
            if averaged:
                squares += self.scale * np.asarray(noise)[:, 0]
            tallies.append(Tally(weights.sum(), mean[None, None], weights[None] @ squares, {}, {}))
        total = functools.reduce(Tally.merge, tallies)
        return unit * total.mean[0, 0], unit * total.scatter[0] / total.weight * unit

    def profile(self, cell: dict[str, Any], x: Columns, fits: int, datasets: int) -> xr.Dataset:
        import xarray as xr

        self.estimator.source.borrowed.require_unchanged()
        one = self.estimator.narrowed(cell)
        mean, variance = self._moments(one, x, datasets)
        if self.typical is one.source:  # nothing is drawn, so there are no more than these
            fits = min(fits, self.datasets)
        shown = [
            one.curves(sets, x, False).values[:, 0] for sets in self._first(self.typical, fits)
        ]

        axis = "x" if len(x) == 1 else "point"
        curves = np.concatenate([np.empty((0, x.shape[1])), *shown])[:fits]
        data = {"mean": (axis, mean), "variance": (axis, variance), "fits": (("fit", axis), curves)}
        if self.f is not None:
            truth = self.f(x)
            data |= {"truth": (axis, truth), "bias2": (axis, (mean - truth) ** 2)}
        coords = {name: _label(value) for name, value in cell.items()}
        if len(x) == 1:
            coords["x"] = x[0]
        return xr.Dataset(data, coords)
