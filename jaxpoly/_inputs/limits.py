"""How large a job may be. Past these, a call is refused before it takes memory."""

import math
from collections.abc import Sized

MAX_DEGREE = 500
MAX_TERMS = 2_000
MAX_CELLS = 1_000_000  # in one grid
MAX_FACTORS = 100_000_000  # values of λ × terms², the numbers in a grid's factorisations
MAX_COUNT = 10**9  # of data sets, steps and the like
MAX_SEED = 2**63 - 1  # JAX takes a seed as an int64
LONG = 2**17  # numbers; longer inputs are neither copied nor converted whole


def cells(*axes: Sized, terms: int) -> None:
    count = math.prod(len(values) for values in axes)
    if count > MAX_CELLS:
        raise ValueError(f"the grid has {count:,} cells; the limit is {MAX_CELLS:,}")
    if (stored := len(axes[-1]) * terms**2) > MAX_FACTORS:
        raise ValueError(
            f"the grid is too large: {len(axes[-1]):,} values of λ × ({terms} terms)² is "
            f"{stored:,}, and the limit is {MAX_FACTORS:,}"
        )
