"""The functions that a fit adds up, and the penalty on their coefficients.

A `Basis` says what the functions are. A `Family` fixes one to a data set, and gives a `Space` for
each degree, which is all that the rest of jaxpoly sees.
"""

from jaxpoly.bases.basis import Basis, Span
from jaxpoly.bases.family import Family
from jaxpoly.bases.penalty import Penalty
from jaxpoly.bases.polynomial import NAMES, as_basis
from jaxpoly.bases.space import Space

__all__ = ["Basis", "Penalty"]  # the others are for the rest of the package
