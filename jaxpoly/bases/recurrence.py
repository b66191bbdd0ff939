"""Polynomial families as three-term recurrences: p₀ = 1, pₖ₊₁ = (x − aₖ) bₖ pₖ − cₖ pₖ₋₁.

A *rule* is the array of (aₖ, bₖ, cₖ). These functions take NumPy or JAX arrays and answer in kind.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxpoly.core.arrays import AnyArray, namespace, scan


def _unfold(rule: AnyArray, first: Any, times: Callable[[Any, Any], Any]) -> Any:
    """Stack p₀ = `first`, p₁, …, where `times(a, p)` is (x − a) p."""

    def step(pair: tuple, abc: Any) -> tuple[tuple, Any]:
        before, last = pair
        a, b, c = abc
        new = times(a, last) * b - c * before
        return (last, new), new

    xp = namespace(first)
    if xp is not np:
        return xp.concatenate([first[None], scan(step, (first, first), rule, unroll=2)[1]])
    stack = np.empty((len(rule) + 1, *first.shape))
    stack[0], pair = first, (first, first)
    # Where a row of the rule is just three numbers, Python floats spare NumPy a broadcast.
    for k, abc in enumerate(rule.reshape(-1, 3).tolist() if rule.size == 3 * len(rule) else rule):
        pair, stack[k + 1] = step(pair, abc)
    return stack


def _values(rule: AnyArray, x: AnyArray) -> Any:
    return _unfold(rule, namespace(x).ones(x.shape, x.dtype), lambda a, p: (x - a) * p)


_traced_values = jax.jit(_values, inline=True)  # or a call outside `jit` would compile each time


def evaluate(
    rule: Float[AnyArray, "degree 3 *#points"], x: Float[AnyArray, " *points"]
) -> Float[Any, "degree+1 *points"]:
    xp = namespace(rule, x)
    if xp is np:
        return _values(rule, x.astype(float, copy=False))
    return _traced_values(xp.asarray(rule, x.dtype), x)


def differentiate(
    rule: Float[np.ndarray, "degree 3"], x: Float[np.ndarray, " n"], order: int
) -> Float[np.ndarray, "degree+1 n"]:
    """By Leibniz's rule, the m-th derivative of (x − a) p is (x − a) p⁽ᵐ⁾ + m p⁽ᵐ⁻¹⁾."""
    m = np.arange(order + 1)[:, None]
    first = np.broadcast_to(m == 0, (order + 1, len(x))).astype(float)
    return _unfold(rule, first, lambda a, p: (x - a) * p + m * np.roll(p, 1, axis=0))[:, -1]


def expand(
    source: Float[AnyArray, "degree 3 *batch"], target: Float[AnyArray, "degree 3 *batch"]
) -> Float[Any, "degree+1 degree+1 *batch"]:
    """The upper triangle whose column k is member k of `source`, written in `target`."""
    xp = namespace(source, target)
    zero = xp.zeros((1, *source.shape[2:]))
    centre = xp.concatenate([target[:, 0], zero])
    up, down = 1 / target[:, 1], target[1:, 2] / target[1:, 1]

    def times(a: Any, p: Any) -> Any:
        raised = xp.concatenate([zero, up * p[:-1]])
        lowered = xp.concatenate([down * p[1:-1], zero, zero])[: len(p)]
        return (centre - a) * p + raised + lowered

    return _unfold(source, xp.concatenate([zero + 1, xp.zeros_like(up)]), times).swapaxes(0, 1)


def leja_rule(x: Float[np.ndarray, " n"], degree: int) -> Float[np.ndarray, "degree 3"]:
    """Newton's basis, each member vanishing where the one before it is largest on x.

    It stays well conditioned however the points cluster, which Chebyshev polynomials do not.
    """
    rule, member = np.zeros((degree, 3)), np.ones(len(x))
    node, half_width = x[np.argmax(np.abs(x - np.median(x)))], np.ptp(x) / 2
    for k in range(degree):
        member *= x - node
        peak = np.argmax(np.abs(member))
        rule[k, :2] = node, 1 / (abs(member[peak]) or half_width)
        member *= rule[k, 1]
        node = x[peak] if member[peak] else x.min() + half_width
    return rule
