"""A study's scores as plain arrays with named axes: all that printing, plotting and saving need."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxpoly import _inputs
from jaxpoly._study.scores import Outcome

if TYPE_CHECKING:
    import xarray as xr

OUTER = ("n", "noise_level")  # axes along which the world changes, and so the best cell

# Without a known truth, bias² and noise cannot be told apart, nor the inputs from the noise.
_WITHOUT_TRUTH = {"bias2": "bias2_plus_noise", "bias2_se": "bias2_plus_noise_se"}
_NEED_TRUTH = ("noise", "bias2_unbiased", "bias2_unbiased_se", "variance_inputs", "variance_noise")

LARGEST_SAVED_INTEGER = np.iinfo(np.int32).max  # netCDF 3 has no wider ones


class Table(NamedTuple):
    outer: dict[str, np.ndarray]
    grid: dict[str, np.ndarray]
    values: dict[str, np.ndarray]  # over the outer axes, then the grid's
    settings: dict[str, Any]

    def worlds(self) -> list[tuple[int, ...]]:
        return list(np.ndindex(*map(len, self.outer.values())))

    def at(self, world: tuple[int, ...]) -> Table:
        """One place on the outer axes, which becomes a setting."""
        places = {
            name: axis[i].item() for (name, axis), i in zip(self.outer.items(), world, strict=True)
        }
        values = {name: np.asarray(array[world]) for name, array in self.values.items()}
        return Table({}, self.grid, values, self.settings | places)

    def position(self, name: str, value: Any) -> int:
        """Of a value on an axis. A number matches to within rounding, as exp(ln λ) does λ."""
        axes = self.outer | self.grid
        axis, value = axes[_inputs.one_of("the axis", name, list(axes))], plain(value)
        if axis.dtype.kind in "fi" and isinstance(value, int | float):
            matches = axis == value
            if not matches.any():
                matches = np.isclose(axis, value, rtol=1e-12, atol=0)
        else:
            matches = axis.astype(str) == str(value)
        if not matches.any():
            raise ValueError(
                f"{name} must be one of the study's, {_inputs.show(axis.tolist())}; got {value}"
            )
        return int(matches.argmax())

    def best(self) -> tuple[int, ...] | None:
        """The best cell, in a table of one world."""
        found = np.argwhere(self.values["best"])
        return tuple(found[0].tolist()) if len(found) else None

    def labelled(self) -> xr.Dataset:
        import xarray as xr

        axes = self.outer | self.grid
        variables = {name: (tuple(axes), array) for name, array in self.values.items()}
        return xr.Dataset(variables, axes, self.settings)


def plain(value: Any) -> Any:
    """A Python value in place of a NumPy or xarray scalar, such as `best().lam`."""
    return value.item() if getattr(value, "shape", None) == () else value


def from_labelled(scores: xr.Dataset) -> Table:
    axes = {str(name): scores[name].values for name in scores.error.dims}
    outer = {name: axes.pop(name) for name in OUTER if name in axes}
    values = {str(name): array.values for name, array in scores.items()}
    return Table(outer, axes, values, dict(scores.attrs))


def _labels(values: np.ndarray) -> np.ndarray:
    """Settings such as None or a tuple are labelled by their text."""
    if values.dtype != object:
        return values
    numeric = all(type(value) in (int, float) for value in values)
    return np.array([value if numeric else str(value) for value in values])


def table_of(
    outer: dict[str, np.ndarray],
    grid: dict[str, np.ndarray],
    outcomes: list[Outcome],
    settings: dict[str, Any],
    has_truth: bool,
) -> Table:
    shape = [len(axis) for axis in (outer | grid).values()]
    values = {
        name: np.reshape([outcome.values[name] for outcome in outcomes], shape)
        for name in outcomes[0].values
    }
    if not has_truth:
        kept = [name for name in values if name not in _NEED_TRUTH]
        values = {_WITHOUT_TRUTH.get(name, name): values[name] for name in kept}
    settings = settings | {"datasets": max(outcome.datasets for outcome in outcomes)}
    if "precision" in settings:
        settings["precision_reached"] = max(outcome.precision for outcome in outcomes)
    if failures := [failure for outcome in outcomes for failure in outcome.failures]:
        settings["failures"] = "\n".join(failures)
    if settings["seed"] > LARGEST_SAVED_INTEGER:
        settings["seed"] = str(settings["seed"])
    return Table(outer, {name: _labels(axis) for name, axis in grid.items()}, values, settings)
