"""Every check on a user's values. What passes is finite, real and within the limits."""

from jaxpoly._inputs.arrays import (
    DAY,
    LONG,
    by_name,
    column,
    positions,
    precisions,
    reals,
    require_finite,
    returned,
    span,
)
from jaxpoly._inputs.samples import Sample, hold_out, pair, sample, series, validation
from jaxpoly._inputs.settings import (
    MAX_CELLS,
    MAX_TERMS,
    axis,
    basis,
    cells,
    degree,
    degrees,
    flag,
    free_intercept,
    level,
    number,
    one_of,
    seed,
    show,
    whole,
)
