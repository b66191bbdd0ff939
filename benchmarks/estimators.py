"""Studies of other estimators, and of designed data sets."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxpoly as jp
from benchmarks.job import Job, noisy_sine, sine
from benchmarks.studies import split

AT = np.linspace(0.01, 0.99, 200)


def decomposed(fits, truth):
    """Bias² and variance, from fits over (sets, …, points)."""
    return np.array([((fits.mean(0) - truth) ** 2).mean(-1), fits.var(0).mean(-1)])


def neighbours(count):
    (x, y), ks = noisy_sine(count, 50), np.array([1, 2, 3, 5, 9, 15])

    def knn(key, x, y, x_test, k):
        nearest = y[jnp.argsort(abs(x_test[:, None] - x), axis=1)]
        return jnp.cumsum(nearest, axis=1)[:, k - 1] / k

    over_k = jax.vmap(lambda x, y, k: knn(None, x, y, jnp.asarray(AT), k), (None, None, 0))
    own = jax.jit(jax.vmap(over_k, (0, 0, None)))
    study = {"data": (x, y), "noise": 0.3, "test": AT, "estimator": knn, "grid": {"k": ks}}
    yield {
        "jaxpoly": lambda: split(jp.bias_variance(sine, **study)),
        "its own jitted vmap": lambda: decomposed(np.asarray(own(x, y, ks)), sine(AT)),
    }


def tuned(count):
    x, y = noisy_sine(count, 25)
    grid = {"degrees": range(13), "lams": np.logspace(-6, 1, 22), "domain": (0, 1)}
    study = {"data": (x, y), "noise": 0.3, "test": AT, "estimator": jp.Tuned("loo"), **grid}

    def loop():
        with jp.compiling(False):
            fits = [jp.sweep(a, b, **grid).best("loo")(AT) for a, b in zip(x, y, strict=True)]
        return decomposed(np.array(fits)[:, None], sine(AT))

    yield {"jaxpoly": lambda: split(jp.bias_variance(sine, **study)), "a loop of sweeps": loop}


def random_features(count, inputs):
    rng, widths, lams = np.random.default_rng(0), np.arange(10, 301, 10), np.array([1e-6, 1e-2, 1])
    x, at = rng.normal(size=(count, 50, inputs)), rng.normal(size=(200, inputs))

    def truth(x):
        return np.sin(x[..., 0])

    def draw(key):
        return jax.random.normal(key, (inputs + 1, 300)) / np.sqrt(inputs)

    def relu(W, x):
        return jnp.maximum(0, x @ W[1:] + W[0])

    y = truth(x) + 0.3 * rng.normal(size=x.shape[:2])
    every = jax.jit(jax.vmap(lambda i: draw(jax.random.fold_in(jax.random.key(0), i))))

    def numpy():
        W, fits = np.asarray(every(np.arange(count))), []
        own, new = (np.maximum(0, points @ W[:, 1:] + W[:, :1]) for points in (x, at))
        for width in widths:
            U, s, Vt = np.linalg.svd(own[..., :width], full_matrices=False)
            theta = (y[:, None] @ U * s[:, None] / (s[:, None] ** 2 + lams[:, None])) @ Vt
            fits.append(theta @ new[..., :width].mT)
        return decomposed(np.stack(fits, axis=1), truth(at))

    basis = jp.Features(relu, intercept=False, draw=draw)
    study = {"data": (x, y), "noise": 0.3, "test": at, "degrees": widths, "lams": lams}
    yield {
        "jaxpoly": lambda: split(jp.bias_variance(truth, basis=basis, **study)),
        "NumPy, batched SVD": numpy,
    }


def designed(count):
    yield {"jaxpoly": lambda: split(jp.bias_variance(sine, noise=0.3, datasets=count))}


JOBS = [
    Job("designed: the default study, 2,000 sets × 25 × 16 × 37", designed, (2000,), 2000 * 592),
    Job(
        "JAX estimator: neighbours, 4,000 sets × 50 points × 6 k",
        neighbours,
        (4000,),
        compiles=False,
    ),
    Job("Tuned by leave-one-out: 1,000 sets × 25 points × 13 × 22", tuned, (1000,)),
    *(
        Job(
            f"random features: 600 sets × 50 points × 30 widths, {d} in",
            random_features,
            (600, d),
            tolerance=1e-6,
            compiles=False,
        )
        for d in (1, 10)
    ),
]
