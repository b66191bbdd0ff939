"""Long arrays are not copied, so their owner may change them. A checksum tells if they have."""

import zlib
from typing import NamedTuple

import numpy as np

from jaxpoly._inputs.limits import LONG


def _checksum(arrays: tuple[np.ndarray, ...]) -> int:
    checksum = 0
    for array in arrays:
        step = max(1, LONG // array[0].size)
        for start in range(0, len(array), step):
            checksum = zlib.crc32(np.ascontiguousarray(array[start : start + step]).data, checksum)
    return checksum


class Borrowed(NamedTuple):
    """The user's own arrays, and what they held when they were passed. By default, none."""

    arrays: tuple[np.ndarray, ...] = ()
    checksum: int = 0

    def changed(self) -> bool:
        return _checksum(self.arrays) != self.checksum

    def require_unchanged(self) -> None:
        """For whatever reads the arrays after the call that took them has returned."""
        if self.changed():
            raise ValueError(
                f"the data have changed since the fit. Inputs of over {LONG:,} numbers are not "
                "copied: fit again, or pass a copy"
            )


def borrow(*arrays: np.ndarray | None) -> Borrowed:
    long = tuple(array for array in arrays if array is not None and array.size > LONG)
    return Borrowed(long, _checksum(long))
