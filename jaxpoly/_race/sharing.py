"""Which runs of a user's optimiser can share one compiled program, read from its traced update.

A low degree can share that of a high one, with θ padded by zeros, if the optimiser treats each
coefficient alone, and alike at both lengths. One that takes a norm or a random vector does not.
"""

import functools
import re
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn
from jaxtyping import Array

from jaxpoly._race.optimizers import Entrant, Tuning
from jaxpoly.core.arrays import float64
from jaxpoly.core.protocol import Position, begin, move

_ELEMENTWISE = {
    *("add", "sub", "mul", "div", "neg", "abs", "sign", "max", "min", "clamp"),
    *("sqrt", "rsqrt", "square", "cbrt", "pow", "integer_pow", "exp", "log", "tanh"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "is_finite", "select_n"),
    *("convert_element_type", "copy", "stop_gradient"),
}
_CALLS = {"jit", "cond", "custom_jvp_call"}  # judged by the operations inside them
_REMEMBERED = 1024  # verdicts, so that a repeated race traces nothing


def can_pad(entrant: Entrant, size: int, terms: int) -> bool:
    """Whether a run on `size` coefficients is sure to be the same when padded to `terms`."""
    if size == terms or entrant.ignores_zeros:
        return True
    padded = _elementwise_update(entrant, terms)
    return padded is not None and padded == _elementwise_update(entrant, size)


@functools.lru_cache(maxsize=_REMEMBERED)
def traces_rate(entrant: Entrant, size: int) -> bool:
    """Whether the rate can be an input of the program. A warm-up schedule branches on it."""
    try:
        _trace_update(entrant, size)
    except jax.errors.JAXTypeError:
        return False
    return True


@functools.lru_cache(maxsize=_REMEMBERED)
def _elementwise_update(entrant: Entrant, size: int) -> str | None:
    """The update as text, with its length left out. None if it is not elementwise."""
    traced = _trace_update(entrant, size)
    if traced.consts or not all(map(_is_elementwise, _operations(traced))):
        return None
    return re.sub(rf"\[{size}\]|\({size},\)|\s", "", str(traced))


def _trace_update(entrant: Entrant, size: int) -> ClosedJaxpr:
    def update(tuning: Tuning, theta: Array, value: Array, gradient: Array) -> Position:
        optimizer = entrant.make(tuning)
        # Any use of the objective shows as a sum, which is not elementwise.
        return move(optimizer, begin(optimizer, theta), jnp.sum, value, gradient)

    with (
        float64(),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        scalar, vector = jax.ShapeDtypeStruct((), float), jax.ShapeDtypeStruct((size,), float)
        return jax.make_jaxpr(update)(Tuning._make([scalar] * 3), vector, scalar, vector)


def _operations(program: Jaxpr | ClosedJaxpr) -> Iterator[JaxprEqn]:
    for operation in program.eqns:
        if operation.primitive.name not in _CALLS:
            yield operation
            continue
        for inner in jax.tree.leaves(operation.params):
            if isinstance(inner, Jaxpr | ClosedJaxpr):
                yield from _operations(inner)


def _is_elementwise(operation: JaxprEqn) -> bool:
    name = operation.primitive.name
    takes_scalars = not any(getattr(value.aval, "shape", ()) for value in operation.invars)
    gives_scalars = not any(getattr(value.aval, "shape", ()) for value in operation.outvars)
    return name in _ELEMENTWISE or (takes_scalars and (gives_scalars or name == "broadcast_in_dim"))
