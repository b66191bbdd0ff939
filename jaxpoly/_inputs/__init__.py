"""Every check on a user's values. What passes is finite, real and within the limits."""

from jaxpoly._inputs.arrays import (
    column,
    positions,
    precisions,
    reals,
    require_finite,
    returned,
    span,
    with_gaps,
)
from jaxpoly._inputs.checks import axis, flag, level, number, one_of, seed, show, whole
from jaxpoly._inputs.cubes import Layout, series
from jaxpoly._inputs.dates import DAY, from_days, origin_of
from jaxpoly._inputs.labels import Axis, aligned, by_name, default_names, labelled
from jaxpoly._inputs.limits import LONG, MAX_CELLS, MAX_TERMS, cells
from jaxpoly._inputs.methods import DIRECTIONS, ERRORS, LOSSES, Method, method
from jaxpoly._inputs.ownership import Borrowed, borrow
from jaxpoly._inputs.samples import (
    Points,
    Sample,
    hold_out,
    pair,
    per_row,
    points,
    sample,
    shape_of_points,
    validation,
)
from jaxpoly._inputs.scales import LOGS, WEIGHT_RULES, RowError, log_axes, logarithm
from jaxpoly._inputs.settings import PenaltyLike, degree, degrees, family
from jaxpoly._inputs.types import Domain, Grid, Number, Seed, Time, Values
