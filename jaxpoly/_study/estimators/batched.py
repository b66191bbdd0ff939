"""Run a JAX function of one data set over many, in calls of one shape."""

import itertools
from collections.abc import Callable
from typing import Any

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


def key_of(seed: int, number: Any) -> jax.Array:
    return jax.random.fold_in(jax.random.key(seed), number)


class Program:
    """`function(key, *arrays)` over a batch, with each data set's key made from its number."""

    def __init__(self, function: Callable, seed: int) -> None:
        def one(number: jax.Array, *arrays: jax.Array) -> jax.Array:
            return function(key_of(seed, number), *arrays)

        self._jitted = jax.jit(jax.vmap(one))
        self._compiled: dict[tuple, tuple[Callable, bool]] = {}

    def launch(
        self, width: int, seeds: np.ndarray, *arrays: np.ndarray
    ) -> Callable[[], np.ndarray]:
        """Trace the user's code in this thread, and return what remains to be done in any."""
        arrays, in_use = (seeds.astype(np.uint32), *arrays), devices.in_use()
        calls = [
            [pad(a[i : i + width], width) for a in arrays] for i in range(0, len(seeds), width)
        ]
        run, thread_safe = self._for(in_use[next(_turns) % len(in_use)], calls[0])

        def start() -> list[jax.Array]:
            with float64():
                return [run(*call) for call in calls]

        # A CPU runs the calls of one thread in turn, so only several threads fill its cores.
        running = None if thread_safe else start()
        return lambda: np.concatenate(running or start(), dtype=float)[: len(seeds)]

    def _for(self, device: Any, arrays: list[np.ndarray]) -> tuple[Callable, bool]:
        """The compiled function, and whether it calls nothing outside XLA.

        Batched LAPACK can deadlock if several threads call it, and a callback is the user's code.
        """
        signature = device, *((a.shape, a.dtype) for a in arrays)
        if signature not in self._compiled:
            with float64(), jax.default_device(device):
                lowered = self._jitted.lower(*arrays)
                self._compiled[signature] = (
                    lowered.compile(),
                    "custom_call" not in lowered.as_text(),
                )
        return self._compiled[signature]
