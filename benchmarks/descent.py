"""A grid of Adam runs, beside the same runs on the raw data."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxpoly as jp
from benchmarks.job import Job, noisy_sine

ADAM = optax.adam(optax.cosine_decay_schedule(1e-2, 5000))


def adam_grid(n, peer):
    (x, y), lams = noisy_sine(n), np.geomspace(1e-4, 10, 20)

    def ours():
        race = jp.compare_optimizers(
            x, y, range(10), lams, {"adam": ADAM}, 5000, penalize_intercept=True, domain=(0, 1)
        )
        return race.scores.loss[0, ..., -1]

    @jax.jit
    def raw(X, y):
        def one(mask, lam):
            def loss(theta):
                return 0.5 * jnp.sum((X @ (theta * mask) - y) ** 2) + 0.5 * lam * theta @ theta

            def step(carry, _):
                update, state = ADAM.update(jax.grad(loss)(carry[0]), carry[1])
                return (carry[0] + update, state), None

            start = jnp.zeros(10)
            return loss(jax.lax.scan(step, (start, ADAM.init(start)), length=5000)[0][0])

        return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(jnp.tri(10), lams)

    peers = {"vmap of scan on the rows": lambda: raw(np.vander(2 * x - 1, 10, True), y)}
    yield {"jaxpoly": ours, **(peers if peer else {})}


def default_race():
    x, y = noisy_sine(25)
    yield {"jaxpoly": lambda: jp.compare_optimizers(x, y, 5).scores.loss}


def minibatch_race(n):
    x, y = noisy_sine(n)
    yield {
        "jaxpoly": lambda: jp.compare_optimizers(x, y, 5, 0, ["adam"], batch_size=64).scores.loss
    }


JOBS = [
    Job(
        f"Adam: {n:,} points, 200 cells, 5,000 steps",
        adam_grid,
        (n, n < 10_000),
        tolerance=1e-6,
        compiles=False,
        flops=200 * 5000 * (4 * 10**2 + 15 * 10),
    )
    for n in (1000, 100_000)
]
JOBS += [
    Job("the default race: 5 optimisers, degree 5", default_race, compiles=False),
    Job("Adam on minibatches of 64: 300,000 points", minibatch_race, (300_000,), compiles=False),
]
