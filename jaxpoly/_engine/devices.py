"""The cores and devices at hand, and how tasks are dealt to them."""

import collections
import contextlib
import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np
import scipy.linalg  # noqa: F401  (so that `_BLAS` finds its library too)
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_GIB = 2**30
_ARRAYS = 64  # as large as the largest, that a GPU should have room for: calls overlap
_MOST_MEMORY = 32 * _GIB  # to plan for, since the host must hold the inputs too

_BLAS = ThreadpoolController().select(user_api="blas")
_limiting = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _chosen() -> Any:
    return jax.config.jax_default_device  # type: ignore[attr-defined]


def in_use() -> list[Any]:
    """The device that `jax.default_device` names, or else all of this process's."""
    chosen = _chosen()
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen]


def on_cpu() -> bool:
    return in_use()[0].platform == "cpu"


def largest_array() -> int:
    """How many numbers one working array may hold on a GPU."""
    memory = (in_use()[0].memory_stats() or {}).get("bytes_limit", 4 * _GIB)
    return min(memory, _MOST_MEMORY) // (_ARRAYS * np.dtype(float).itemsize)


@contextlib.contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight ours for the cores. The limit holds for the whole process."""
    if not _limiting.acquire(blocking=False):  # whoever set the limit will lift it
        yield
        return
    try:
        with _BLAS.limit(limits=1):
            yield
    finally:
        _limiting.release()


def parallel(
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int, devices: list[Any]
) -> Iterator[Result]:
    """`map` over threads and devices, in order, with few enough tasks in flight to bound memory.

    NumPy and XLA each run a small job on one core, so the cores are filled from Python. `tasks`
    is read in the calling thread, so a user's functions need not be thread-safe.
    """
    tasks = iter(tasks)
    head = list(itertools.islice(tasks, 2))
    if len(head) < 2:
        yield from map(work, head)
        return
    # The setting is part of a program's signature, so it changes only if it has to.
    targets = devices if len(devices) > 1 else [_chosen()]

    def place(task: Task, device: Any) -> Result:
        with jax.default_device(device):
            return work(task)

    pool = ThreadPoolExecutor(threads)
    running: collections.deque[Future[Result]] = collections.deque()
    try:
        with _one_blas_thread() if threads > 1 else contextlib.nullcontext():
            for task, device in zip(itertools.chain(head, tasks), itertools.cycle(targets)):
                running.append(pool.submit(contextvars.copy_context().run, place, task, device))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # on Ctrl-C, finish only what has started
