"""How the everyday layer runs the core: in float64, on a few shapes, on every core and device."""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")

# XLA's library fusions, and its splitting of one operation over threads, are built for large
# arrays. Each can halve the speed of these small ones.
_CPU_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


@functools.cache
def _compiler_options() -> dict[str, Any]:
    try:
        jax.jit(lambda: 0, compiler_options=_CPU_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:  # the option is experimental, and a release may lack it
        return {}
    return _CPU_OPTIONS


def kernel(function: Callable, *static: str) -> Callable:
    """Compile a core function to take and return NumPy float64, whatever JAX's settings are."""

    @functools.wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(*args, **kwargs)

    @functools.cache
    def compiled() -> Callable:
        return jax.jit(traced, static_argnames=static, compiler_options=_compiler_options())

    def run(*args: Any, **kwargs: Any) -> Any:
        with jax.enable_x64(True):  # applies to this thread only
            result = compiled()(*args, **kwargs)
        return jax.tree.map(np.asarray, result) if isinstance(result, tuple) else np.asarray(result)

    return run


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def power_of_two(count: int, least: int = 1) -> int:
    return max(least, 1 << (count - 1).bit_length())


def bucket(count: int) -> int:
    """Round up by under a quarter, so that nearby sizes share one compiled program."""
    grain = power_of_two(count, least=8) // 8
    return -(-count // grain) * grain


def pad(array: np.ndarray, length: int) -> np.ndarray:
    """Lengthen the first axis by repeating its last entry, which is always safe to compute on."""
    if len(array) == length:
        return array
    return array[np.minimum(np.arange(length), len(array) - 1)]


def tiles(count: int, most: int) -> list[slice]:
    """Split `count` items into the fewest nearly equal runs of at most `most`."""
    parts = -(-count // max(1, most))
    edges = [count * i // max(parts, 1) for i in range(parts + 1)]
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def workers() -> int:
    """How many programs can run at once: one on each core or device."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(len(jax.local_devices()), (cores or 1) if on_cpu() else 1)


def parallel(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int | None = None
) -> Iterator[Result]:
    """`map` over threads and devices, in order, with few enough tasks in flight to bound memory.

    XLA runs one small program on one core, so the cores are filled from Python.
    """
    tasks = iter(tasks)
    head = list(itertools.islice(tasks, 2))
    if len(head) < 2:
        yield from map(work, head)
        return
    # Two threads to a worker: one runs Python while the other's program runs.
    threads, devices = threads or 2 * workers(), jax.local_devices()

    def place(task: Task, device: Any) -> Result:
        with jax.default_device(device if len(devices) > 1 else None):
            return work(task)

    pool = ThreadPoolExecutor(threads)
    running: collections.deque[Future[Result]] = collections.deque()
    try:
        for task, device in zip(itertools.chain(head, tasks), itertools.cycle(devices)):
            running.append(pool.submit(place, task, device))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # on Ctrl-C, finish only what has started
