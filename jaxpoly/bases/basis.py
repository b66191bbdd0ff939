"""What every basis promises."""

import abc
import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxpoly.bases.penalty import Penalty
from jaxpoly.core.arrays import AnyArray, namespace

Span = Float[Any, "2 inputs *batch"]  # the lower and upper end of each input
Points = Float[AnyArray, "n *inputs"]  # in the shape that the user gave: (N,) or (N, d)
Domain = Float[AnyArray, "2 *inputs"]  # (low, high), each shaped like one point
Design = Float[Any, "n terms"]


class Basis(abc.ABC):
    """The functions φⱼ of a fit Σ θⱼ φⱼ(x). λ penalises their coefficients θ.

    For a plain feature map, `Features` is quicker. A subclass writes `design`, and declares the
    two attributes below. Both are checked against the data, as is that `design` gives finite
    numbers of the right shape, and that each row depends on its own point alone.

    Attributes:
        constant: the first term is 1. It is then the intercept, which λ leaves alone by default,
            and R² is measured about the mean of y. Otherwise R² is measured about 0.
        nested: the terms of each degree begin with those of the degree below, so that one
            factorisation serves them all. Otherwise each degree is solved on its own.

    >>> import jaxpoly as jp
    >>> class Sines(jp.Basis):
    ...     constant, nested = False, True
    ...     def design(self, x, degree, domain):
    ...         return np.sin(np.outer(x, np.arange(1, degree + 1)))
    >>> x = np.linspace(0, 3, 9)
    >>> abs(jp.fit(x, 5 * np.sin(2 * x), 2, basis=Sines()).coef).round(12).tolist()
    [0.0, 5.0]
    """

    constant: bool
    nested: bool

    @abc.abstractmethod
    def design(self, x: Points, degree: int, domain: Domain) -> Design:
        """A row of terms for each point, in NumPy or JAX.

        `domain` is the fit's `domain=`, or else the range of its x. Raise ValueError for a
        degree that the basis does not have.
        """

    def placed(self, x: Points) -> "Basis":
        """The basis to use on these points, with anything that depends on them fixed."""
        return self

    def penalty(self, domain: Domain) -> Penalty | None:
        """The basis's own penalty, whose λ is then chosen by evidence; None for the plain one."""
        return None

    def size(self, x: Points, degree: int, domain: Domain) -> int | None:
        """The number of terms, if it is known without calling `design`."""
        return None

    def default_degree(self, x: Points) -> int | None:
        """The degree to use if none is named; None if the data should choose."""
        return None

    def labels(self, degree: int, names: list[str]) -> list[str] | None:
        """Each term as a Python expression in the inputs' `names`; None if there is no formula."""
        return None

    def derivatives(self, x: Points, degree: int, domain: Domain, order: int) -> Design:
        """`design`, differentiated `order` times in its one input. By default JAX does it."""

        def differentiate(x: jax.Array, order: int) -> jax.Array:
            if order == 0:
                return self.design(x, degree, domain)
            lower = functools.partial(differentiate, order=order - 1)
            return jax.jvp(lower, (x,), (jnp.ones_like(x),))[1]

        with traced(self):
            return differentiate(jnp.asarray(x), order)

    def __str__(self) -> str:
        return type(self).__name__


@contextlib.contextmanager
def traced(basis: Basis) -> Iterator[None]:
    """Around a call of the basis on JAX's tracers."""
    try:
        yield
    except jax.errors.JAXTypeError as error:
        raise TypeError(
            f"basis {basis} must be written in jax.numpy to be differentiated or compiled"
        ) from error


class Bounded(Basis):
    """A basis of one input with a constant, whose other terms are at most 1 in size."""

    constant = True
    nested = True

    def require_one_input(self, x: Points) -> None:
        if x.shape[1:] not in ((), (1,)):
            raise ValueError(f"basis {self} takes one input column, but x has {x.shape[1]}")

    @abc.abstractmethod
    def varying(self, x: Float[AnyArray, "n 1"], degree: int, order: int) -> Design:
        """The terms after the constant, differentiated `order` times."""

    def design(self, x: Points, degree: int, domain: Domain) -> Design:
        return self.derivatives(x, degree, domain, 0)

    def derivatives(self, x: Points, degree: int, domain: Domain, order: int) -> Design:
        self.require_one_input(x)
        xp, column = namespace(x), x.reshape(-1, 1)
        first = xp.full_like(column, order == 0)
        return xp.concatenate([first, self.varying(column, degree, order)], axis=1)


def frame(span: Span) -> tuple[Any, Any]:
    """The centre and half-width that map `span` onto [−1, 1]."""
    half = 0.5 * span[1] - 0.5 * span[0]
    return span[0] + half, half + (half == 0)


def require_positive(name: str, value: Any) -> float:
    if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf" or not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive number, got {value!r}")
    return float(value)
