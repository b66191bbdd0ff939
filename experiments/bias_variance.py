"""Bias², variance and error of every degree and penalty, over 1,000 resampled data sets.

This script needs only jaxpoly: copy it, and put in your own target, noise and grid.
"""

import argparse
from pathlib import Path

import numpy as np

import jaxpoly as jp
from jaxpoly.plot import save


def target(x):
    return np.sin(2 * np.pi * x)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default="results", metavar="DIR", help="for figures")
out = parser.parse_args().out
out.mkdir(parents=True, exist_ok=True)

study = jp.bias_variance(
    target,
    n=25,
    noise=0.3,
    datasets=1000,
    domain=(0, 1),
    degrees=range(16),
    lams=np.exp(np.linspace(-14, 4, 37)),
    seed=0,
)
print(study)

save(study.plot("maps")[0].figure, out / "bias_variance")
save(study.plot("curves")[0].figure, out / "bias_variance_curves")
save(study.plot("fits")[0].figure, out / "bias_variance_fits")
study.scores.to_dataframe().to_csv(out / "bias_variance.csv")
