"""A scikit-learn regressor, cloned for each fit and run on every core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxpoly._engine import devices
from jaxpoly._engine.shapes import tiles
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.estimators.pointwise import Job, Pointwise, Predictions, as_rows, raised
from jaxpoly.core.arrays import ceil_div

_WORTH_PROCESSES = 2000  # fits; fewer are done before other processes could start


@dataclass(frozen=True, kw_only=True)
class Scikit(Pointwise):
    regressor: Any

    def settings(self) -> dict[str, Any]:
        return {"estimator": " ".join(str(self.regressor).split())}

    def plan(self, count: int, expected: int, chunk: int | None) -> Plan:
        processes = devices.cores() if count * self.cells >= _WORTH_PROCESSES else 1
        return super().plan(count, expected, chunk)._replace(processes=processes)

    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        from joblib import Parallel, delayed
        from sklearn.base import clone

        regressor, cells = self.regressor, self.cell_settings()

        # A local function travels by value, so a worker process need not import JAX.
        def fit_each(sets: range, *arrays: np.ndarray) -> tuple[np.ndarray, dict]:
            values, errors = np.full((len(sets), len(cells), arrays[2].shape[1]), np.nan), {}
            for row, (x, y, points, seed) in enumerate(zip(*arrays, strict=True)):
                for cell, settings in enumerate(cells):
                    try:
                        model = clone(regressor).set_params(**settings)
                        for name, value in model.get_params().items():
                            if name.endswith("random_state") and value is None:
                                model.set_params(**{name: int(seed)})
                        values[row, cell] = np.reshape(model.fit(x, y).predict(points), len(points))
                    except Exception as error:
                        errors[sets[row], cell] = error
            return values, errors

        seeds = np.array([self.whole_seed(number) for number in job.seeds])
        arrays = as_rows(job.x, False), job.y, as_rows(job.points, False), seeds
        shares = tiles(len(job.y), ceil_div(len(job.y), plan.processes))
        tasks = (delayed(fit_each)(range(s.start, s.stop), *(a[s] for a in arrays)) for s in shares)
        values, errors = zip(*Parallel(plan.processes)(tasks), strict=True)
        reports = {place: raised(error) for each in errors for place, error in each.items()}
        return lambda: Predictions(np.concatenate(values), reports)
