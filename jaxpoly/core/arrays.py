"""What a kernel needs beyond the array API to run on NumPy at once, or under JAX compiled.

A kernel asks for the `namespace` of its arrays and answers in kind. The few operations that the
two libraries spell differently are here.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, TypeVar

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import lax
from jaxtyping import Array, Float, Int

AnyArray = Array | np.ndarray
State = TypeVar("State")
_NUMPY = (np.ndarray, np.generic)

# XLA vectorises a sum only if it unrolls it, which it does up to about this many terms.
_UNROLLED = 24
SLAB = 8  # rows that a longer sum takes at a time


def namespace(*arrays: AnyArray) -> ModuleType:
    """`jax.numpy` if any array is JAX's, and otherwise `numpy`."""
    for array in arrays:
        if not isinstance(array, _NUMPY):
            return jnp
    return np


def float64() -> AbstractContextManager:
    """Let JAX compute in float64, in this thread and for one `with` block."""
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def ceil_div(count: Any, size: Any) -> Any:
    return (count + size - 1) // size


def put(array: Any, index: Any, values: Any) -> Any:
    """`array[index] = values`. Use the result: NumPy works in place, and JAX does not."""
    if namespace(array) is jnp:
        return array.at[index].set(values)
    array[index] = values
    return array


def add_to(array: Any, index: Any, values: Any) -> Any:
    """`array[index] += values`, likewise."""
    if namespace(array) is jnp:
        return array.at[index].add(values)
    array[index] += values
    return array


def column_dots(a: Float[AnyArray, "rows *#any"], b: Float[AnyArray, "rows *#any"]) -> Any:
    """Σ a·b over the first axis. XLA fuses the plain form; NumPy would store the product."""
    if namespace(a, b) is jnp:
        return (a * b).sum(axis=0)
    return np.einsum("i...,i...->...", a, b)


def short_product(A: Float[AnyArray, "*batch m k"], B: Float[AnyArray, "*batch k n"]) -> Any:
    """A @ B. For a small k, XLA's own loop is twice as fast as the library that it would call."""
    if namespace(A, B) is np or A.shape[-1] > _UNROLLED:
        return A @ B
    return column_dots(jnp.moveaxis(A, -1, 0)[..., None], jnp.moveaxis(B, -2, 0)[..., None, :])


def loop(count: Any, body: Callable[[Any, State], State], state: State) -> State:
    """`state = body(i, state)` for i below `count`."""
    if namespace(*jax.tree.leaves(state)) is jnp:
        return lax.fori_loop(0, count, body, state)
    for i in range(count):
        state = body(i, state)
    return state


def scan(step: Callable, state: Any, *inputs: AnyArray, unroll: int = 1) -> tuple[Any, Any]:
    """`state, output = step(state, *rows)` down the inputs: the last state, and every output."""
    if namespace(*inputs, *jax.tree.leaves(state)) is jnp:
        return lax.scan(lambda state, rows: step(state, *rows), state, inputs, unroll=unroll)
    outputs = []
    for rows in zip(*inputs, strict=True):
        state, output = step(state, *rows)
        outputs.append(output)
    return state, np.array(outputs)


def each(function: Callable, *batches: AnyArray, together: bool) -> Any:
    """Apply a function to a batch of problems: all `together`, or one at a time under JAX.

    Compiled for a CPU, LAPACK must take one at a time. A batched call waits for XLA's thread
    pool, which other calls have filled, and they deadlock.
    """
    return function(*batches) if together else lax.map(lambda one: function(*one), batches)


def pivoted_qr(
    A: Float[AnyArray, "*batch m n"],
) -> tuple[Float[Any, "*batch m k"], Float[Any, "*batch k n"], Int[Any, "*batch n"]]:
    """Q, R and the order of columns for which A[:, order] = QR and R's diagonal falls."""
    if namespace(A) is jnp:
        return lax.linalg.qr(A, pivoting=True, full_matrices=False)
    return scipy.linalg.qr(A, mode="economic", pivoting=True, check_finite=False)
