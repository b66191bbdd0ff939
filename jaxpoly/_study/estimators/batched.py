"""Run a JAX function of one data set over many, in calls of one shape."""

import itertools
from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._engine import devices
from jaxpoly._engine.shapes import pad, power_of_two
from jaxpoly.core.arrays import float64

_CALL = 2**23  # operations that outweigh the Python around a call
_turns = itertools.count()


def width_for(work: float) -> int:
    """How many data sets go in a call, if each takes about this much work."""
    return min(power_of_two(int(_CALL / work), least=2), 32) * (1 if devices.on_cpu() else 4)


def compiled(function: Callable, seed: int) -> Callable:
    """`function(key, *arrays)` over a batch, with each data set's key made from its number."""

    def one(number: jax.Array, *arrays: jax.Array) -> jax.Array:
        return function(jax.random.fold_in(jax.random.key(seed), number), *arrays)

    return jax.jit(jax.vmap(one))


def launch(
    program: Callable, width: int, seeds: np.ndarray, *arrays: np.ndarray
) -> Callable[[], np.ndarray]:
    """Start the calls from this one thread, where a user's batched LAPACK cannot deadlock."""
    in_use, arrays = devices.in_use(), (seeds.astype(np.uint32), *arrays)
    with float64(), jax.default_device(in_use[next(_turns) % len(in_use)]):
        starts = range(0, len(seeds), width)
        running = [program(*(pad(a[i : i + width], width) for a in arrays)) for i in starts]
    return lambda: np.concatenate(running, dtype=float)[: len(seeds)]
