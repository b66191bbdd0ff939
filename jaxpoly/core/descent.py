"""Descent on `loss` with any optax optimiser."""

from __future__ import annotations

import functools
import math
import numbers
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxpoly.core.arrays import ceil_div
from jaxpoly.core.objective import as_floats, check_shapes, loss
from jaxpoly.core.protocol import Position, begin, move

if TYPE_CHECKING:
    import optax

# Steps in a loop of fixed length. A GPU reports to the host at each turn of any other loop.
STRIDE = 32


def plain_descent(learning_rate: float | Array) -> optax.GradientTransformation:
    """θ ← θ − η∇, as an optax optimiser. It needs no state.

    Args:
        learning_rate: η. Descent is stable below 2/L, with L the largest curvature of the loss.

    Returns:
        An optimiser for `descend` or `compare_optimizers`.

    >>> descend([0.0], [[1.0]], [1.0], 0.0, plain_descent(0.25), steps=1).theta.tolist()
    [0.25]
    """
    import optax

    if isinstance(learning_rate, numbers.Real) and not 0 < float(learning_rate) < jnp.inf:
        raise ValueError(f"learning_rate must be positive and finite, got {learning_rate}")
    return optax.stateless(lambda gradient, theta: -learning_rate * gradient)


class Carry(NamedTuple):
    """What one update hands to the next."""

    position: Position
    order: Int[Array, " n"] | None  # of the rows in this epoch, if there are minibatches


class DescentState(NamedTuple):
    """All that is needed to resume a run."""

    carry: Carry
    step: Int[Array, ""]  # updates so far
    key: Array


class Descent(NamedTuple):
    theta: Float[Array, " terms"]
    loss: Float[Array, " steps"]  # of the whole data set, after each update
    path: Float[Array, "steps terms"] | None
    state: DescentState


class Walker(NamedTuple):
    """One optimiser on one problem: what `descend` and `race` share."""

    X: Float[Array, "n terms"]
    y: Float[Array, " n"]
    lam: Float[Array, "*#terms"]
    optimizer: optax.GradientTransformation
    batch_size: int | None
    key: Array
    mask: Bool[Array, " terms"] | None = None  # the coefficients that count, if not all do

    def masked(self, theta: Array) -> Array:
        return theta if self.mask is None else jnp.where(self.mask, theta, 0)

    def loss(self, theta: Array) -> Array:
        return loss(self.masked(theta), self.X, self.y, self.lam)

    def start(self, theta: Array) -> Carry:
        order = None if self.batch_size is None else jnp.arange(len(self.y))
        # A loop's state must keep its types, and some optimisers start with weak or wider ones.
        first = Carry(begin(self.optimizer, theta), order)
        settled = jax.eval_shape(self.advance, first, jnp.zeros((), int))[0]
        return jax.tree.map(lambda a, b: jnp.asarray(a, b.dtype), first, settled)

    def advance(self, carry: Carry, step: Array) -> tuple[Carry, Array]:
        """One update. Also returns the gradient that it followed."""
        batch, order = self.minibatch(carry.order, step)
        value, gradient = jax.value_and_grad(batch.loss)(carry.position.probe)
        position = move(self.optimizer, carry.position, batch.loss, value, gradient)
        return Carry(position, order), gradient

    def minibatch(self, order: Array | None, step: Array) -> tuple[Walker, Array | None]:
        """The problem that this step sees, and the order of the rows in its epoch."""
        if self.batch_size is None:
            return self, order
        n = len(self.y)
        epoch, batch = jnp.divmod(step, math.ceil(n / self.batch_size))
        key = jax.random.fold_in(self.key, epoch)
        shuffled = lax.cond(batch == 0, lambda: jax.random.permutation(key, n), lambda: order)
        slots = batch * self.batch_size + jnp.arange(self.batch_size)
        rows, real = shuffled[slots % n], (slots < n).astype(self.y.dtype)
        # Each batch carries its share of the penalty, so an epoch adds up to the whole loss.
        X, y, lam = self.X[rows] * real[:, None], self.y[rows] * real, self.lam * real.sum() / n
        return self._replace(X=X, y=y, lam=lam), shuffled


def descend(
    theta: Float[ArrayLike, " terms"],
    X: Float[ArrayLike, "n terms"],
    y: Float[ArrayLike, " n"],
    lam: Float[ArrayLike, "*#terms"],
    optimizer: optax.GradientTransformation,
    steps: int,
    *,
    batch_size: int | None = None,
    key: Array | None = None,
    path: bool = False,
    state: DescentState | None = None,
) -> Descent:
    """Take `steps` updates from `theta` along ∇loss = Xᵀ(Xθ − y) + λθ.

    Args:
        theta: where a new run starts.
        X, y, lam: as in `loss`.
        optimizer: an optax object, such as `optax.adam(0.01)`.
        steps: how many updates to take.
        batch_size: rows in a minibatch. By default each update sees all the data.
        key: reshuffles the minibatches every epoch.
        path: keep θ after each update.
        state: an earlier result's `.state`, to go on exactly where that run stopped. It holds
            that run's θ and key, which take the place of `theta` and `key`.

    Returns:
        The final `.theta`, the whole data's `.loss` after each update, `.path` if it was asked
        for, and `.state`.

    >>> problem = ([[1.0]], [1.0], 0.0, plain_descent(0.5))
    >>> walk = descend([0.0], *problem, steps=2, path=True)
    >>> walk.path.tolist(), walk.loss.tolist()
    ([[0.5], [0.75]], [0.125, 0.03125])
    >>> descend(walk.theta, *problem, steps=1, state=walk.state).theta.tolist()
    [0.875]
    """
    theta, X, y, lam = as_floats(theta, X, y, lam)
    check_shapes(X, y, lam, theta)
    if not hasattr(optimizer, "update"):
        raise TypeError(f"optimizer must be an optax object like optax.adam(0.01), got {optimizer}")
    _check_count("steps", steps)
    if batch_size is not None:
        _check_count("batch_size", batch_size)
        batch_size = min(batch_size, len(y))
    key = jax.random.key(0) if key is None else key
    # Compiled apart from the loop, so that a resumed run rounds just as an unbroken one does.
    fresh = _start(theta, X, y, lam, key, optimizer, batch_size)
    if state is None:
        state = fresh
    elif not isinstance(state, DescentState):
        raise TypeError(f"state must be an earlier result's .state, got {type(state).__name__}")
    elif _layout(state.carry) != _layout(fresh.carry):
        raise ValueError(
            "state is from another kind of run: the optimizer, theta's shape and dtype, and with "
            "batch_size the number of rows, must stay the same"
        )
    return _descend(state, X, y, lam, optimizer, steps, batch_size, bool(path))


def _check_count(name: str, count: int) -> None:
    if isinstance(count, bool) or not isinstance(count, numbers.Integral) or count < 1:
        raise ValueError(f"{name} must be a whole number, at least 1, got {count!r}")


@functools.partial(jax.jit, static_argnames=("optimizer", "batch_size"))
def _start(
    theta: Array,
    X: Array,
    y: Array,
    lam: Array,
    key: Array,
    optimizer: optax.GradientTransformation,
    batch_size: int | None,
) -> DescentState:
    carry = Walker(X, y, lam, optimizer, batch_size, key).start(theta)
    return DescentState(carry, jnp.zeros((), int), key)


@functools.partial(jax.jit, static_argnames=("optimizer", "steps", "batch_size", "keep_path"))
def _descend(
    state: DescentState,
    X: Array,
    y: Array,
    lam: Array,
    optimizer: optax.GradientTransformation,
    steps: int,
    batch_size: int | None,
    keep_path: bool,
) -> Descent:
    walker = Walker(X, y, lam, optimizer, batch_size, state.key)

    def step(carry: Carry, count: Array) -> tuple[Carry, tuple]:
        carry, _ = walker.advance(carry, count)
        reached = carry.position.theta
        return carry, (walker.loss(reached), reached if keep_path else None)

    last, (losses, path) = lax.scan(step, state.carry, state.step + jnp.arange(steps))
    state = DescentState(last, state.step + steps, state.key)
    return Descent(last.position.theta, losses, path, state)


def _layout(carry: Carry) -> tuple:
    arrays, structure = jax.tree.flatten(carry)
    return structure, [(array.shape, array.dtype) for array in arrays]


class Standing(NamedTuple):
    """How far one run of a race has come."""

    carry: Carry
    path: Float[Array, "marks terms"]  # θ at each marked step so far
    mark: Int[Array, ""]  # the next one
    arrival: Float[Array, ""]  # the first step within the tolerance of the least loss, or inf


def line_up(walker: Walker, theta: Float[Array, " terms"], marks: int) -> Standing:
    path = jnp.zeros((marks, len(theta)), theta.dtype)
    return Standing(walker.start(theta), path, jnp.zeros((), int), jnp.asarray(jnp.inf, float))


def race(
    walker: Walker,
    judge: Walker,
    standing: Standing,
    start: Int[Array, ""],
    stop: Int[Array, ""],
    optimum: Float[Array, " terms"],
    marks: Int[Array, " marks"],
    tolerance: Float[ArrayLike, ""],
) -> Standing:
    """Score and take the steps from `start` to `stop`, and on to the end of a whole `STRIDE`.

    `judge` holds the whole problem in few rows. The last mark must lie beyond them all.
    """
    whole_gradient = jax.grad(judge.loss)

    def step(standing: Standing, count: Array) -> tuple[Standing, None]:
        before, path, mark, arrival = standing
        after, gradient = walker.advance(before, count)
        theta = before.position.theta
        if walker.batch_size is not None or theta is not before.position.probe:
            gradient = whole_gradient(theta)
        # For a quadratic this is loss(θ) − loss(optimum), without subtracting the two.
        gap = 0.5 * jnp.sum((walker.masked(theta) - optimum) * gradient)
        arrived = (jnp.abs(gap) <= tolerance) & (count < stop)
        arrival = jnp.where(arrived, jnp.minimum(arrival, count), arrival)
        path = lax.dynamic_update_index_in_dim(path, theta, mark, 0)
        return Standing(after, path, mark + (count == marks[mark]), arrival), None

    def stride(i: Array, standing: Standing) -> Standing:
        return lax.scan(step, standing, start + i * STRIDE + jnp.arange(STRIDE))[0]

    return lax.fori_loop(0, ceil_div(stop - start, STRIDE), stride, standing)
