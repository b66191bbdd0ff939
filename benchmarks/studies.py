"""Bias-variance studies. Every contender gets the same data sets and returns bias² and variance."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from numpy.polynomial.polynomial import polyvander

import jaxpoly as jp
from benchmarks.job import Job, noisy_sine, sine

SETTINGS = {"domain": (0, 1), "penalize_intercept": True}


class Measure:
    """Error over test points as a small triangular metric, so that no peer needs a test grid."""

    def __init__(self, degree, vander=polyvander, x=None, y=None):
        if x is None:
            nodes, weights = leggauss(degree + 40)
            x, y, weights = (nodes + 1) / 2, sine((nodes + 1) / 2), weights / 2
        else:
            weights = np.full(len(x), 1 / len(x))
        rows = np.column_stack([vander(2 * x - 1, degree), y]) * np.sqrt(weights)[:, None]
        R = np.linalg.qr(rows, mode="r")
        self.metric, self.target, self.beyond = R[:-1, :-1], R[:-1, -1], R[-1, -1] ** 2

    def bias2(self, mean):
        return (
            ((mean - self.target[: mean.shape[-1]]) ** 2).sum(-1)
            + self.beyond
            + (self.target[mean.shape[-1] :] ** 2).sum()
        )

    def scores(self, sums, squares, count):
        mean = sums / count
        return self.bias2(mean), squares / count - (mean**2).sum(-1)


def numpy_svd(x, y, degree, shrink, measure, vander=polyvander):
    """The baseline: one batched SVD for each degree, which serves every λ."""
    totals = [[0, 0] for _ in range(degree + 1)]
    for start in range(0, len(y), 250):
        X, targets = vander(2 * x[start : start + 250] - 1, degree), y[start : start + 250, None]
        for size, total in enumerate(totals, 1):
            U, s, Vt = np.linalg.svd(X[..., :size], full_matrices=False)
            fits = (targets @ U * shrink(s[:, None])) @ (Vt @ measure.metric[:size, :size].T)
            total[0] += fits.sum(0)
            total[1] += np.einsum("dlp,dlp->l", fits, fits)
    return np.stack([measure.scores(*total, len(y)) for total in totals], axis=1)


def ridge(lams):
    return lambda s: s / (s**2 + lams[:, None])


def split(study):
    bias2, variance = itertools.islice(study.scores.values(), 2)
    return np.array([bias2, variance])


def plain(count, n, degree, lam_count, slow_peers):
    (x, y), lams = noisy_sine(count, n), np.geomspace(1e-6, 10, lam_count)
    grid = {"degrees": range(degree + 1), "lams": lams, **SETTINGS}
    contenders = {
        "jaxpoly": lambda: split(jp.bias_variance(sine, data=(x, y), noise=0.3, **grid)),
        "NumPy, batched SVD": lambda: numpy_svd(x, y, degree, ridge(lams), Measure(degree)),
    }

    @jax.jit
    def normal_equations(x, y, metric):
        def one_set(data):
            X = jnp.vander(2 * data[0] - 1, degree + 1, increasing=True)

            def one_cell(mask, lam):
                gram = X.T @ X * mask * mask[:, None] + lam * jnp.eye(degree + 1)
                return metric @ jax.scipy.linalg.solve(gram, X.T @ data[1] * mask, assume_a="pos")

            return jax.vmap(jax.vmap(one_cell, (None, 0)), (0, None))(jnp.tri(degree + 1), lams)

        fits = jax.lax.map(
            one_set, (x, y), batch_size=None if jax.default_backend() == "cpu" else 250
        )
        return fits.sum(0), (fits**2).sum((0, 3))

    def vmapped():
        measure = Measure(degree)
        return measure.scores(*map(np.asarray, normal_equations(x, y, measure.metric)), count)

    def scikit_learn():
        from sklearn.linear_model import Ridge

        measure, scores = Measure(degree), np.full((2, degree + 1, lam_count), np.nan)
        model = Ridge(lams[-9], fit_intercept=False)
        fits = np.array(
            [
                measure.metric @ model.fit(polyvander(2 * a - 1, degree), b).coef_
                for a, b in zip(x, y, strict=True)
            ]
        )
        scores[:, -1, -9] = measure.scores(fits.sum(0), (fits**2).sum(), count)
        return scores

    if slow_peers or jax.default_backend() != "cpu":
        contenders["JAX, vmap of normal equations"] = vmapped
    if slow_peers:
        contenders[SKLEARN] = scikit_learn
    yield contenders


def drawn(count):
    grid = {"degrees": range(16), "lams": np.geomspace(1e-6, 10, 50), "sampling": "plain"}
    yield {"jaxpoly": lambda: split(jp.bias_variance(sine, noise=0.3, datasets=count, **grid))}


def raw_years(count):
    grid = {"degrees": range(11), "lams": np.geomspace(1e-6, 10, 50), "basis": "monomial"}
    world = {"noise": 0.3, "datasets": count, "domain": (2000, 2020), "sampling": "plain"}
    yield {"jaxpoly": lambda: split(jp.bias_variance(lambda x: sine(x / 20), **world, **grid))}


def exact(n, degree, lam_count):
    x, lams = np.linspace(0, 1, n), np.geomspace(1e-6, 10, lam_count)

    def numpy():
        measure, X, scores = Measure(degree), polyvander(2 * x - 1, degree), []
        for size in range(1, degree + 2):
            U, s, Vt = np.linalg.svd(X[:, :size], full_matrices=False)
            axes, gains = Vt @ measure.metric[:size, :size].T, ridge(lams)(s)
            scores.append(
                [measure.bias2(sine(x) @ U * gains @ axes), 0.09 * gains**2 @ (axes**2).sum(1)]
            )
        return np.swapaxes(scores, 0, 1)

    grid = {"degrees": range(degree + 1), "lams": lams, **SETTINGS}
    yield {
        "jaxpoly": lambda: split(jp.bias_variance(sine, x=x, noise=0.3, exact=True, **grid)),
        "NumPy, SVD": numpy,
    }


def bootstrap(count, n):
    ((x, xv), (y, yv)), lams = noisy_sine(2, n), np.geomspace(1e-4, 10, 40)

    def numpy():
        rows = np.random.default_rng(1).integers(n, size=(count, n))
        return numpy_svd(x[rows], y[rows], 10, ridge(lams), Measure(10, x=xv, y=yv))

    yield {
        "jaxpoly": lambda: split(
            jp.bootstrap(x, y, range(11), lams, validation=(xv, yv), datasets=count, **SETTINGS)
        ),
        "NumPy, batched SVD (other draws)": numpy,
    }


def own_world(count):
    from scipy import stats

    lams, inputs, shape = np.geomspace(1e-2, 10, 40), stats.beta(2, 2), stats.t(6)

    def level(x):
        return 0.1 + 0.3 * x

    def numpy(n):
        rng = np.random.default_rng(1)
        x = rng.beta(2, 2, (count, n))
        y = sine(x) + level(x) * rng.standard_t(6, x.shape) / shape.std()
        return numpy_svd(x, y, 10, ridge(lams), Measure(10))

    world = {"noise": level, "inputs": inputs, "noise_shape": shape, "test": (0, 1), **SETTINGS}
    world["sampling"] = "plain"
    yield {
        "jaxpoly": lambda: split(
            jp.bias_variance(sine, [30, 90], datasets=count, degrees=range(11), lams=lams, **world)
        ),
        "NumPy, batched SVD (other draws)": lambda: np.stack([numpy(30), numpy(90)], axis=1),
    }


def past_interpolation(count, n, degree):
    x, y = noisy_sine(count, n)
    x = np.sin(np.pi / 2 * (np.arange(n) + x / 2) / n) ** 2  # spread out, so every peer is accurate
    y, lams = sine(x) + y - y.mean(), np.array([0, 1e-3, 1e-1, 1])
    grid = {"degrees": range(degree + 1), "lams": lams, "basis": "legendre", **SETTINGS}
    yield {
        "jaxpoly": lambda: split(jp.bias_variance(sine, data=(x, y), noise=0.3, **grid)),
        "NumPy, batched SVD": lambda: numpy_svd(
            x, y, degree, ridge(lams), Measure(degree, legvander), legvander
        ),
    }


def early_stopping(count, n, degree):
    (x, y), steps = noisy_sine(count, n), np.unique(np.geomspace(1, 1e5, 40).astype(int))

    def covered(s):
        return (1 - (1 - (s / s[..., :1]) ** 2) ** steps[:, None]) / s

    grid = {"degrees": range(degree + 1), "steps": steps, **SETTINGS}
    yield {
        "jaxpoly": lambda: split(jp.bias_variance(sine, data=(x, y), noise=0.3, **grid)),
        "NumPy, batched SVD": lambda: numpy_svd(x, y, degree, covered, Measure(degree)),
    }


SKLEARN = "scikit-learn loop (one cell, scaled up)"


def _plain(count, n, degree, lams, slow_peers=False):
    title = f"study: {count:,} sets × {n} points × {degree + 1} degrees × {lams} λ"
    cells = (degree + 1) * lams
    flops = count * (degree + 1) ** 2 * (cells + 2 * n)
    sizes = (count, n, degree, lams, slow_peers)
    return Job(title, plain, sizes, count * cells, 1e-6, flops, sampled={SKLEARN: cells})


JOBS = [
    _plain(100, 25, 5, 50),
    _plain(100, 25, 15, 50),
    _plain(1000, 25, 15, 50, slow_peers=True),
    _plain(1000, 100, 20, 100),
    _plain(1373, 61, 17, 73),
    _plain(2003, 37, 9, 53),
    _plain(1000, 25, 5, 50),
    _plain(10_000, 25, 5, 50),
    _plain(10_000, 100, 20, 100),
    _plain(100_000, 25, 15, 50),
    Job("memory: 30,000 drawn sets × 25 × 16 × 50", drawn, (30_000,), 30_000 * 800),
    Job(
        "memory: 300,000 drawn sets × 25 × 16 × 50",
        drawn,
        (300_000,),
        300_000 * 800,
        compiles=False,
    ),
    Job("exact: 25 points × 16 degrees × 50 λ", exact, (25, 15, 50)),
    Job("exact: 400 points × 21 degrees × 100 λ", exact, (400, 20, 100)),
    Job("exact: 5,000 points × 21 degrees × 100 λ", exact, (5000, 20, 100)),
    Job("bootstrap: 2,000 sets × 80 points × 11 × 40", bootstrap, (2000, 80), tolerance=0.03),
    Job("own world: 2,000 sets × 2 sizes × 11 × 40", own_world, (2000,), tolerance=0.03),
    Job("past interpolation: 500 sets × 15 points × 61 × 4", past_interpolation, (500, 15, 60)),
    Job("raw powers of years: 1,000 sets × 25 × 11 × 50", raw_years, (1000,), 1000 * 550),
    Job("early stopping: 2,000 sets × 25 points × 13 × 37", early_stopping, (2000, 25, 12)),
]
