"""What the runner needs to know of a job."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from jaxpoly.core.arrays import float64


@dataclass
class Job:
    """`make(*sizes)` yields {name: function}, jaxpoly first. NaN in an answer is not compared."""

    title: str
    make: Callable
    sizes: tuple = ()
    fits: int = 0
    tolerance: float = 1e-8
    flops: float = 0
    compiles: bool = True  # whether `jp.compiling` has any bearing on it
    sampled: dict[str, float] = field(default_factory=dict)  # does only 1 / this of the work

    @contextlib.contextmanager
    def contenders(self):
        with contextlib.contextmanager(self.make)(*self.sizes) as made, float64():
            warnings.simplefilter("ignore")
            yield made


def sine(x):
    return np.sin(2 * np.pi * x)


def noisy_sine(*shape):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=shape)
    return x, sine(x) + 0.3 * rng.normal(size=shape)
