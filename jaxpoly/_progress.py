"""A progress bar for any call that lasts more than a few seconds.

A public call is `reported`, and its long loops are stages. The outermost stage has the bar, and
those inside it only keep its clock moving.
"""

import contextlib
import contextvars
import functools
import math
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, ParamSpec, TypeVar

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")

DELAY = 3.0  # seconds
_BETWEEN_BARS = 0.1  # so that many short stages do not spend their time drawing


class _Call:
    def __init__(self, name: str | None) -> None:
        self.name, self.next_bar = name, time.monotonic() + DELAY
        self.outermost: _Stage | None = None
        self.lock = threading.Lock()  # inner stages may run in other threads


_call: contextvars.ContextVar[_Call | None] = contextvars.ContextVar("call", default=None)


def reported(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
    """Let all the stages of a call share one delay, and bear its name."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Item:
        token = _call.set(_call.get() or _Call(function.__name__))
        try:
            return function(*args, **kwargs)
        finally:
            _call.reset(token)

    return call


def silence() -> None:
    """Show no bar for the rest of this call."""
    if (call := _call.get()) is not None:
        call.next_bar = math.inf


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class _Stage:
    def __init__(self, call: _Call, total: int | None, unit: str, forced: bool) -> None:
        self.call, self.total, self.unit, self.forced = call, total, unit, forced
        self.done = 0
        self.bar: Any = None

    def advance(self, count: int = 1) -> None:
        with self.call.lock:
            self.done += count
            if self.bar is not None:
                self.bar.update(count)
            elif self._is_due():
                from tqdm import tqdm

                self.call.next_bar = time.monotonic() + _BETWEEN_BARS
                counts = {"total": self.total, "initial": self.done, "unit": f" {self.unit}"}
                self.bar = tqdm(desc=self.call.name, leave=False, miniters=0, smoothing=0, **counts)

    def _is_due(self) -> bool:
        return self.forced or (time.monotonic() >= self.call.next_bar and _someone_is_watching())


@contextlib.contextmanager
def stage(total: int | None, unit: str, forced: bool = False) -> Iterator[Callable[..., None]]:
    """Gives `advance(count=1)`. A `forced` bar shows at once, and needs no terminal."""
    call = _call.get() or _Call(None)
    if (outer := call.outermost) is not None:
        yield lambda count=1: outer.advance(0)
        return
    call.outermost = this = _Stage(call, total, unit, forced)
    try:
        this.advance(0)
        yield this.advance
    finally:
        call.outermost = None
        if this.bar is not None:
            this.bar.close()


def track(items: Collection[Item], unit: str) -> Iterator[Item]:
    """A loop as a stage. One item is no measure of progress, so then the bar goes to its stages."""
    if len(items) < 2:
        yield from items
        return
    with stage(len(items), unit) as advance:
        for item in items:
            yield item
            advance()
