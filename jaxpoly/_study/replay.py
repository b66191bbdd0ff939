"""One cell as functions of x, by fitting the study's data sets again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxpoly._study.distributions import Columns, Function
from jaxpoly._study.estimators.base import Estimator
from jaxpoly._study.estimators.linear import Linear
from jaxpoly._study.simulate import batches
from jaxpoly._study.sources import DataSets, Source
from jaxpoly._study.tally import Tally
from jaxpoly.bases import Span

if TYPE_CHECKING:
    import xarray as xr

_AT_ONCE = 256  # data sets


class Replay(NamedTuple):
    estimator: Estimator
    typical: Source  # of the same world, but unweighted and with its noise: fits to be shown
    f: Function | None
    scale: float  # of noise that is averaged out; see `Level`
    datasets: int
    domain: Span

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

    def profile(self, cell: dict[str, Any], x: Columns, fits: int, datasets: int) -> xr.Dataset:
        import xarray as xr

        self.estimator.source.borrowed.require_unchanged()
        one, unit = self.estimator.narrowed(cell), self.estimator.unit
        averaged, total = isinstance(one, Linear) and one.averaged, None
        for sets in self._first(one.source, min(datasets, self.datasets)):
            values, noise = one.curves(sets, x, averaged)
            values, weights = values[:, 0] / unit, sets.weights
            mean = weights @ values / weights.sum()
            scatter = weights @ (
                (values - mean) ** 2 + (self.scale * np.asarray(noise)[:, 0] if averaged else 0)
            )
            tally = Tally(weights.sum(), mean[None, None], scatter[None], {}, {})
            total = tally if total is None else total.merge(tally)
        assert total is not None
        if self.typical is one.source:  # nothing is drawn, so there are no more than these
            fits = min(fits, self.datasets)
        shown = [
            one.curves(sets, x, False).values[:, 0] for sets in self._first(self.typical, fits)
        ]

        axis = "x" if len(x) == 1 else "point"
        mean, variance = unit * total.mean[0, 0], unit * total.scatter[0] / total.weight * unit
        curves = np.concatenate([np.empty((0, x.shape[1])), *shown])[:fits]
        data = {"mean": (axis, mean), "variance": (axis, variance), "fits": (("fit", axis), curves)}
        if self.f is not None:
            truth = self.f(x)
            data |= {"truth": (axis, truth), "bias2": (axis, (mean - truth) ** 2)}
        return xr.Dataset(data, coords=cell | ({"x": x[0]} if len(x) == 1 else {}))
