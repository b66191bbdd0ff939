"""Names for what users pass. pandas and xarray are not imported, so some can only be `Any`."""

from typing import Any, TypeAlias

import jax
import numpy as np
from numpy.typing import ArrayLike

Values: TypeAlias = Any  # numbers or times: a list, a NumPy or JAX array, pandas, xarray or a dict
Number: TypeAlias = float | np.number | np.ndarray | jax.Array  # an array must have no axes
Grid: TypeAlias = ArrayLike | range  # one value, or a flat list of them
Domain: TypeAlias = Values  # (low, high), or one such pair for each input
Seed: TypeAlias = int | np.integer | np.ndarray | jax.Array  # a whole number or a JAX key
Time: TypeAlias = np.datetime64 | np.timedelta64
Index: TypeAlias = Any  # a pandas.Index
