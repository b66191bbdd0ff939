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
        plan = super().plan(count, expected, chunk)
        return plan._replace(
            processes=devices.cores() if count * self.cells >= _WORTH_PROCESSES else 1
        )

    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        from joblib import Parallel, delayed
        from sklearn.base import clone

        regressor, cells, study_seed = self.regressor, self.cell_settings(), self.source.seed

        # A local function travels by value, so a worker process need not import JAX.
        def fit_each(sets: range, *arrays: np.ndarray) -> tuple[np.ndarray, dict]:
            values, errors = np.full((len(sets), len(cells), arrays[2].shape[1]), np.nan), {}
            for row, (x, y, points, number) in enumerate(zip(*arrays, strict=True)):
                state = int(np.random.SeedSequence([study_seed, number]).generate_state(1)[0])
                for cell, settings in enumerate(cells):
                    try:
                        model = clone(regressor).set_params(**settings)
                        unseeded = (
                            k
                            for k, v in model.get_params().items()
                            if k.endswith("random_state") and v is None
                        )
                        model.set_params(**dict.fromkeys(unseeded, state))
                        values[row, cell] = np.reshape(model.fit(x, y).predict(points), len(points))
                    except Exception as error:
                        errors[sets[row], cell] = error
            return values, errors

        arrays = as_rows(job.x, False), job.y, as_rows(job.points, False), job.seeds
        shares = tiles(len(job.y), ceil_div(len(job.y), plan.processes))
        tasks = (delayed(fit_each)(range(s.start, s.stop), *(a[s] for a in arrays)) for s in shares)
        values, errors = zip(*Parallel(plan.processes)(tasks), strict=True)
        reports = {place: raised(error) for each in errors for place, error in each.items()}
        return lambda: Predictions(np.concatenate(values), reports)
