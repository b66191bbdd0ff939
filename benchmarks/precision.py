"""Time to a given precision: seconds × squared error, over seeds, on the default study's grid.

Halving an error takes four times the data sets, so this product does not depend on their number.
"""

import time

import numpy as np

import jaxpoly as jp
from benchmarks.job import sine
from benchmarks.studies import SETTINGS, Measure, numpy_svd, ridge, split

SEEDS, DATASETS, POINTS, NOISE = 40, 2000, 25, 0.3
REFERENCE_DATASETS = 2**18
LAMS = np.exp(np.linspace(-14, 4, 37))


def designed(seed, datasets=DATASETS):
    world = {"noise": NOISE, "datasets": datasets, "seed": seed, "progress": False}
    return split(jp.bias_variance(sine, POINTS, lams=LAMS, **world, **SETTINGS))


def baseline(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(DATASETS, POINTS))
    y = sine(x) + NOISE * rng.normal(size=x.shape)
    return numpy_svd(x, y, 15, ridge(LAMS), Measure(15))


def timed(study, reference):
    """The median seconds of a run, and each cell's mean squared error in bias² + variance."""
    seconds, errors = [], []
    for seed in range(SEEDS):
        start = time.perf_counter()
        scores = study(seed)
        seconds.append(time.perf_counter() - start)
        errors.append(scores.sum(axis=0) - reference)
    return np.median(seconds), np.mean(np.square(errors), axis=0)


def report():
    reference = designed(SEEDS, REFERENCE_DATASETS).sum(axis=0)
    (ours, our_errors), (theirs, their_errors) = (
        timed(designed, reference),
        timed(baseline, reference),
    )
    low, median, high = np.percentile(theirs * their_errors / (ours * our_errors), [10, 50, 90])
    return (
        f"**Time to a given precision: {median:,.0f}× sooner** than NumPy's batched SVD on plain "
        f"samples, at the median cell; {low:,.0f}× and {high:,.0f}× at the 10th and 90th "
        f"percentiles. {DATASETS:,} data sets take {1000 * ours:.0f} ms, against "
        f"{1000 * theirs:.0f} ms."
    )


if __name__ == "__main__":
    print(report())
