"""Five optimisers on the same fits, in raw powers and in Legendre polynomials."""

import _common as common
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm

import jaxpoly as jp
from jaxpoly.plot import figure, save

BASES = {"Raw powers": "monomial", "Legendre": "legendre"}
DEGREES, LAMS, STEPS = range(1, 10), [0, 1e-4, 1e-3, 0.01, 0.1, 1, 10], 5000


def draw_gaps(races):
    fig, axes = figure(1, 2, sharey=True, figsize=(11, 4.8))
    for ax, (name, race) in zip(axes, races.items(), strict=True):
        race.plot(ax, degree=9, lam=0)
        condition = race.scores.condition.sel(degree=9, lam=0).item()
        ax.set(title=f"{name}: condition number {condition:.2g}", ylim=(1e-20, 1e3))
        print(f"{ax.get_title()} at degree 9, λ = 0\n{race}\n")
    axes[1].get_legend().remove()
    fig.suptitle("Degree 9, λ = 0")
    return fig


def draw_steps_to_tolerance(races):
    fig, axes = figure(2, 5, sharex=True, sharey=True, figsize=(15, 7))
    colors = {"norm": LogNorm(1, STEPS), "cmap": colormaps["viridis"].with_extremes(bad="0.85")}
    for row, (name, race) in zip(axes, races.items(), strict=True):
        for ax, steps in zip(row, race.scores.steps_to_tolerance, strict=True):
            image = ax.pcolormesh(np.arange(len(LAMS)), DEGREES, steps, **colors)
            ax.set(title=f"{name}, {steps.optimizer.item()}", xlabel="λ", ylabel="degree")
            ax.set_xticks(range(len(LAMS)), [f"{lam:g}" for lam in LAMS], rotation=90)
            ax.label_outer()
    fig.colorbar(image, ax=axes, label="steps")
    fig.suptitle(f"Steps to a gap of {race.scores.tolerance:.2g} (grey: not within {STEPS:,})")
    return fig


def draw_paths(race):
    fig, axes = figure(1, 2, figsize=(12, 4.8))
    for ax, degree in zip(axes, (1, 2), strict=True):
        race.plot("paths", ax, degree=degree)
    axes[0].get_legend().remove()
    return fig


def main(out):
    x, t = common.noisy_sine(100, seed=0)
    races = {
        name: jp.compare_optimizers(x, t, DEGREES, LAMS, steps=STEPS, basis=basis, domain=(0, 1))
        for name, basis in BASES.items()
    }
    save(draw_gaps(races), out / "optimizer_race")
    save(draw_steps_to_tolerance(races), out / "optimizer_race_steps")

    few = ["plain", "momentum", "adam"]
    race = jp.compare_optimizers(x, t, [1, 2], 0, few, STEPS, basis="monomial")
    save(draw_paths(race), out / "optimizer_race_paths")
    training, validation = common.noisy_sine(12, seed=3, even=True), common.noisy_sine(100, seed=1)
    race = jp.compare_optimizers(*training, 9, 0, few, 200_000, validation=validation)
    race.animate(frames=30).save(out / "optimizer_race.gif", dpi=70)


if __name__ == "__main__":
    common.run(main)
