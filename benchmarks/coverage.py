"""How often a study's ±2 standard errors cover the truth: `python -m benchmarks.coverage`.

Each world is studied with many seeds. Their mean stands for the truth, since its own error is
only 1 / √seeds of one study's.
"""

import argparse

import numpy as np
import xarray as xr
from scipy import stats

import jaxpoly as jp

LAMS = np.exp([-14, -12, -9.5, -7, -5, -2.5, 1, 4])
SCORES = ("error", "variance", "bias2_unbiased")
ROUNDING = 1e-13


def sine(x: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * x)


WORLDS: dict[str, dict] = {
    "default": {"f": sine},
    "n12": {"f": sine, "n": 12},
    "n100": {"f": sine, "n": 100},
    "kink": {"f": lambda x: abs(x - 0.4)},
    "beta": {"f": sine, "inputs": stats.beta(2, 5)},
    "normal": {"f": np.sin, "inputs": stats.norm()},
}


def repeated(world: dict, seeds: int, datasets: int) -> xr.Dataset:
    with jp.compiling(True):
        studies = [
            jp.bias_variance(**world, noise=0.3, lams=LAMS, datasets=datasets, seed=seed)
            for seed in range(seeds)
        ]
    return xr.concat([study.scores for study in studies], "seed")


def coverage(runs: xr.Dataset, score: str) -> xr.DataArray:
    """For each cell, the share of seeds whose error bar holds the truth."""
    miss = abs(runs[score] - runs[score].mean("seed"))
    return (miss <= 2 * runs[f"{score}_se"] + ROUNDING).mean("seed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=list(WORLDS), default=list(WORLDS))
    parser.add_argument("--seeds", type=int, default=100, help="(100)")
    parser.add_argument("--datasets", type=int, default=2000, help="in each study (2000)")
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("--seeds must be at least 2")

    print("Coverage in all cells (and in the worst), and the share of cells marked unsettled")
    print("world   ", *(f"{name:>15}" for name in (*SCORES, "unsettled")))
    for name in options.worlds:
        runs = repeated(WORLDS[name], options.seeds, options.datasets)
        shares = [coverage(runs, score) for score in SCORES]
        cells = [f"{share.mean():.0%} ({share.min():.0%})" for share in shares]
        cells.append(f"{runs.unsettled.mean():.1%}")
        print(f"{name:8}", *(f"{cell:>15}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
