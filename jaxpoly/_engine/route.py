"""Run the core's kernels in float64: at once on NumPy, or compiled by JAX.

Compiling takes a second or more, and most jobs take less. So a job is compiled only when its
work, added to that of earlier jobs of the same shape, would take NumPy as long as compiling.
Work is counted in operations on one number, never timed, so a script always takes the same route.
"""

import collections
import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from jaxpoly._engine import devices, process
from jaxpoly._engine.shapes import bucket
from jaxpoly.core.arrays import float64

Task = TypeVar("Task")
Result = TypeVar("Result")
Option = tuple[str, Any]

COMPILING = 10**9  # the work that NumPy does while one kernel compiles
_UNNOTICED = 10**7  # a job this small never compiles, however often it recurs: it would stall
_BUFFER = 512  # numbers; NumPy copies shorter rows into a buffer before it broadcasts them

# XLA's library fusions, and its splitting of one operation over threads, are built for large
# arrays. Each can halve the speed of these small ones.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
# Its older code generator compiles in half the time. That costs an elimination or a race nothing,
# but halves the speed of a pass over many rows.
HASTY = ("xla_cpu_use_fusion_emitters", False)
# Programs that compile side by side fill the cores already, and splitting each adds a quarter.
UNSPLIT = ("xla_cpu_parallel_codegen_split_count", 1)

_forced: contextvars.ContextVar[bool | None] = contextvars.ContextVar("compiling", default=None)
_looking_up = threading.Lock()
# Tracing is all Python, so threads that take turns lose nothing, and the first compiles sooner.
_tracing = threading.RLock()
_work_done: dict[Hashable, float] = collections.defaultdict(float)


@contextlib.contextmanager
def compiling(always: bool) -> Iterator[None]:
    """Decide, inside a `with` block, whether everyday calls compile their work.

    Outside one, the size of the job decides. The answers are the same, to rounding. A race always
    compiles, since optax is written in JAX.

    Args:
        always: True to compile every job, and False to run every job at once on NumPy.

    Returns:
        A context manager, which applies to the thread that enters it.

    >>> import jaxpoly as jp
    >>> with jp.compiling(False):
    ...     jp.fit([0, 1, 2], [1, 3, 5], 1).coef.round(12).tolist()
    [1.0, 2.0]
    """
    if not isinstance(always, bool | np.bool_):
        raise TypeError(f"compiling takes True or False, got {always!r}")
    token = _forced.set(bool(always))
    try:
        yield
    finally:
        _forced.reset(token)


class Route(NamedTuple):
    compiled: bool
    options: tuple[Option, ...] = ()  # for XLA, beyond the usual ones

    def using(self, *options: Option) -> "Route":
        return self._replace(options=options)

    def run(self, kernel: Callable, *arrays: Any, **static: Hashable) -> Any:
        """Call a kernel with NumPy arrays in and out, whatever JAX's settings are."""
        if not self.compiled:
            with np.errstate(all="ignore"):  # a far point or an unused cell may overflow
                np.setbufsize(_BUFFER)  # until this block ends
                return kernel(*arrays, **static)
        return jax.tree.map(np.asarray, self.launch(kernel, *arrays, **static))

    def launch(self, kernel: Callable, *arrays: Any, **static: Hashable) -> Any:
        """Start a compiled kernel, whose results stay on the device."""
        with _looking_up:  # or two threads would each make a program, and each compile it
            program = _jitted(kernel, self.options, *static)
        with float64():
            return program(*arrays, **static)

    def map(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], threads: int | None = None
    ) -> Iterator[Result]:
        """`map` over every core or device, in order."""
        if not self.compiled:
            return devices.parallel(work, tasks, threads or devices.cores(), [None])
        # Two threads to a worker: one runs Python while the other's program runs.
        return devices.parallel(work, tasks, threads or 2 * self.workers, devices.in_use())

    @property
    def workers(self) -> int:
        """How many kernels can run at once."""
        if not self.compiled:
            return devices.cores()
        return max(len(devices.in_use()), 1 if self.on_gpu else devices.cores())

    @property
    def on_gpu(self) -> bool:
        return self.compiled and not devices.on_cpu()

    @property
    def together(self) -> bool:
        """Whether a batch of small problems should go to the library in one call."""
        return not self.compiled or self.on_gpu

    def room(self, count: int) -> int:
        """The length to pad `count` items to, since each new shape compiles again."""
        return bucket(count) if self.compiled else count


AT_ONCE, COMPILED = Route(compiled=False), Route(compiled=True)


def choose_route(shape: Hashable, work: float, cost: float = COMPILING) -> Route:
    """The route for a job. Jobs of equal `shape` share programs, which `cost` that much work."""
    if process.jax_is_stranded():
        return AT_ONCE
    if (forced := _forced.get()) is not None:
        return Route(forced)
    if work < _UNNOTICED:
        return AT_ONCE
    _work_done[shape] += work
    return Route(_work_done[shape] >= cost)


def _accepts(options: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


@functools.cache
def _unknown_options() -> set[str]:
    """Those that this release of XLA lacks, since they are experimental."""
    every = _CPU_OPTIONS | dict([HASTY, UNSPLIT])
    if _accepts(every):
        return set()
    return {name for name, value in every.items() if not _accepts({name: value})}


@functools.cache
def _jitted(kernel: Callable, extra: tuple[Option, ...], *static: str) -> Callable:
    @functools.wraps(kernel)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with _tracing, jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return kernel(*args, **kwargs)

    wanted = _CPU_OPTIONS | dict(extra)
    options = {name: value for name, value in wanted.items() if name not in _unknown_options()}
    return jax.jit(traced, static_argnames=static, compiler_options=options)
