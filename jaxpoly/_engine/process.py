"""Living in the user's process, which may fork, and may be one of several hosts."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle
import jax
from jax._src import xla_bridge  # no public call says whether JAX has started, without starting it

_stranded = False

_CHILD = """
import pickle, sys, cloudpickle
answers, sys.stdout = sys.stdout.buffer, sys.stderr
sys.path[:] = pickle.load(sys.stdin.buffer)
try:
    outcome = pickle.load(sys.stdin.buffer)(), None
except Exception as error:
    outcome = None, error
cloudpickle.dump(outcome, answers)
"""


def _note_fork() -> None:
    global _stranded
    _stranded = bool(xla_bridge._backends)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def jax_is_stranded() -> bool:
    """A fork does not copy threads, so if JAX had started its own, it would wait for ever."""
    return _stranded


def where_jax_runs(call: Callable[[], Any]) -> Any:
    """The result of a call that cannot do without JAX: from a fresh process, if need be."""
    if not _stranded:
        return call()
    request = pickle.dumps(sys.path) + cloudpickle.dumps(call)
    command = [sys.executable, "-c", _CHILD]
    answer = subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True).stdout
    result, error = pickle.loads(answer)
    if error is not None:
        raise error
    return result


def hosts() -> tuple[int, int]:
    """This process's index among those that share a study, and their number."""
    if _stranded or not jax.distributed.is_initialized():  # asking JAX would start it
        return 0, 1
    return jax.process_index(), jax.process_count()
