"""A user's feature map, or the columns of x as they are."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxpoly.bases.basis import Basis, Design, Domain, Points
from jaxpoly.core.arrays import namespace


@dataclass(frozen=True)
class Features(Basis):
    """The fit θ₀ + Σ θⱼ φⱼ(x), for any features φ of any number of inputs.

    Degree k keeps the first k features, and leaving it out keeps them all. λ penalises θ as it
    is, so give the features comparable sizes.

    Args:
        function: maps x, of shape (N,) or (N, d) as it was passed, to (N, p), in NumPy or JAX.
            Each row must depend on its own point alone. By default, the columns of x.
        intercept: whether to put the constant θ₀ first.
        draw: makes random parameters from a JAX key. A study then draws them anew for each data
            set, and calls `function(parameters, x)`.

    >>> import jaxpoly as jp
    >>> x = np.array([1.0, 2, 4, 8])
    >>> logs = Features(lambda x: np.column_stack([np.log2(x), x]))
    >>> jp.fit(x, 1 + 2 * np.log2(x) + 3 * x, basis=logs).coef.round(9).tolist()
    [1.0, 2.0, 3.0]
    """

    function: Callable[..., Design] | None = None
    intercept: bool = True
    draw: Callable | None = None
    nested = True

    def __post_init__(self) -> None:
        if self.function is not None and not callable(self.function):
            raise TypeError(f"function must be a function of x, got {type(self.function).__name__}")
        if self.draw is not None and not (callable(self.draw) and self.function):
            raise TypeError(
                "draw must be a function of a key, beside a function of (parameters, x)"
            )
        if not isinstance(self.intercept, bool | np.bool_):
            raise TypeError(f"intercept must be True or False, got {self.intercept!r}")

    @property
    def constant(self) -> bool:  # type: ignore[override]
        return bool(self.intercept)

    def fixed(self, key: Any) -> "Features":
        """One draw of random features."""
        assert self.function is not None and self.draw is not None
        bound = functools.partial(self.function, self.draw(key))
        return Features(functools.update_wrapper(bound, self.function), self.intercept)

    def all_features(self, x: Points) -> Design:
        if self.function is None:
            return x.reshape(len(x), *x.shape[1:] or (1,))
        if self.draw is not None:
            raise ValueError(
                f"{self} is drawn anew for each data set, which only a study does. For one fit, "
                "draw the parameters yourself and leave draw= out"
            )
        features = self.function(x)
        if np.ndim(features) != 2 or len(features) != len(x):
            raise ValueError(
                f"{self} must return a row for each point, of shape ({len(x)}, features); "
                f"got {np.shape(features)}"
            )
        return namespace(x).asarray(features)

    def default_degree(self, x: Points) -> int:
        return self.all_features(x).shape[1]

    def design(self, x: Points, degree: int, domain: Domain) -> Design:
        features, xp = self.all_features(x), namespace(x)
        if degree > features.shape[1]:
            raise ValueError(
                f"degree must be at most {features.shape[1]}, the number that {self} gives; "
                f"got {degree}"
            )
        ones = xp.ones((len(x), int(self.intercept)), x.dtype)
        return xp.concatenate([ones, features[:, :degree]], axis=1)

    def labels(self, degree: int, names: list[str]) -> list[str] | None:
        if self.function is not None:
            return None
        return ["1", *names[:degree]] if self.intercept else names[:degree]

    def __str__(self) -> str:
        if self.function is None:
            return "Features()"
        return f"Features({getattr(self.function, '__name__', type(self.function).__name__)})"
