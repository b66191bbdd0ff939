"""The view of the optimisers, over optimiser × degree × λ × step, on one data set."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxpoly._explore.content import Content, Table, rounded
from jaxpoly._race.api import compare_optimizers

OPTIMIZERS = {"plain": "plain descent", "momentum": "momentum", "adam": "Adam", "lbfgs": "L-BFGS"}
STEPS = 1000
RECORDS = 32
_OPENING_STEP = 20

Points = Float[np.ndarray, " n"]


def race_numbers(cells: int, terms: int) -> int:
    """How many the page must hold: a curve and three scores at each recorded step."""
    return len(OPTIMIZERS) * cells * RECORDS * (terms + 3)


def racing(
    fits: Content,
    data: tuple[Points, Points],
    test: tuple[Points, Points] | None,
    settings: dict[str, Any],
) -> Content:
    """A race over the grid of `fits`, on `data`: the data set that `fits` opens with."""
    degrees, lams, frame = fits.controls["degree"], fits.controls["lam"], fits.frame
    race = compare_optimizers(
        *data, degrees, lams, list(OPTIMIZERS), STEPS, validation=test, records=RECORDS, **settings
    )
    scores, steps = race.scores, race.scores.step.values
    at_every_step = dataclasses.replace(race, scores=scores.assign(theta=scores.path))
    axes = ("optimizer", "degree", "lam", "step")
    at_nodes = at_every_step.predict(frame.nodes).transpose(*axes, "point").values
    tables = {
        "race_curve": Table(axes, frame.weights(at_nodes)),
        "race_gap": Table(axes, rounded(scores.gap.values)),
        "race_train": Table(axes, rounded(np.sqrt(scores.train.values))),
    }
    if test is not None:
        tables["race_test"] = Table(axes, rounded(np.sqrt(scores.validation.values)))
    first_gap = max(float(scores.gap.isel(step=0).max()), scores.tolerance)
    return Content(
        frame,
        controls={"step": steps},
        start={"step": int(np.searchsorted(steps, _OPENING_STEP))},
        tables=tables,
        ranges={"gap": (scores.tolerance, 10 * first_gap)},
        words={},
    )
