"""Cutting work into tiles, and padding it to the few shapes that are compiled."""

import itertools

import numpy as np

from jaxpoly.core.arrays import ceil_div

# Numbers in a working array that stays within one core's cache: 1 MiB.
CACHE = 2**17


def power_of_two(count: int, least: int = 1) -> int:
    return max(least, 1 << (count - 1).bit_length())


def round_up(count: int, grain: int) -> int:
    return ceil_div(count, grain) * grain


def bucket(count: int) -> int:
    """Round up by under a quarter, so that nearby sizes share one compiled program."""
    return round_up(count, power_of_two(count, least=8) // 8)


def pad(array: np.ndarray, length: int) -> np.ndarray:
    """Lengthen the first axis by repeating its last entry, which is always safe to compute on."""
    if len(array) == length:
        return array
    return array[np.minimum(np.arange(length), len(array) - 1)]


def tiles(count: int, most: int) -> list[slice]:
    """Split `count` items into the fewest nearly equal runs of at most `most`."""
    parts = ceil_div(count, max(1, most))
    edges = [count * i // max(parts, 1) for i in range(parts + 1)]
    return [slice(*pair) for pair in itertools.pairwise(edges)]
