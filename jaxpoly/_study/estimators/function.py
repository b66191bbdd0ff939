"""A user's JAX function of (key, x, y, x_test, **settings)."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly._study.distributions import describe
from jaxpoly._study.estimators import batched
from jaxpoly._study.estimators.base import Plan
from jaxpoly._study.estimators.pointwise import Job, Pointwise, Predictions, as_rows, raised
from jaxpoly.core.arrays import float64


class _Program(NamedTuple):
    cells: list[int]
    run: batched.Program


class _WrongShape(ValueError):
    pass


@dataclass(frozen=True, kw_only=True)
class JaxFunction(Pointwise):
    function: Callable
    needs_jax = True

    def settings(self) -> dict[str, Any]:
        return {"estimator": describe(self.function)}

    def _over_cells(self, cells: list[dict], traced: list[str]) -> Callable:
        """For cells that differ only in the `traced` settings."""
        fixed = {name: value for name, value in cells[0].items() if name not in traced}
        varied = {name: np.array([cell[name] for cell in cells]) for name in traced}

        def over_cells(key: jax.Array, x: jax.Array, y: jax.Array, points: jax.Array) -> jax.Array:
            def one(settings: dict) -> jax.Array:
                values = jnp.asarray(self.function(key, x, y, points, **fixed, **settings))
                if values.shape != points.shape[:1]:
                    raise _WrongShape(f"returned shape {values.shape} for {len(points)} points")
                return values

            return jax.vmap(one, axis_size=len(cells))(varied)

        return over_cells

    def _traced(self) -> list[str]:
        """The numeric settings that the function can take as arrays. Any other is compiled for."""
        x = as_rows(np.zeros((self.source.span.shape[1], self.source.n)), self.source.flat)
        arrays = x, np.zeros(len(x)), as_rows(self.measure.points.x, self.source.flat)

        def traces(cell: dict, names: list[str]) -> bool:
            try:
                with float64():
                    jax.eval_shape(self._over_cells([cell], names), jax.random.key(0), *arrays)
            except Exception:  # if no setting is the cause, it is reported when it recurs
                return False
            return True

        traced: list[str] = []
        cells = self.cell_settings()
        for name, values in self.axes.items():
            trial = [*traced, name]
            if values.dtype.kind in "fi" and (traces(cells[0], trial) or traces(cells[-1], trial)):
                traced = trial
        return traced

    @cached_property
    def _programs(self) -> list[_Program]:
        traced, settings = self._traced(), self.cell_settings()
        sharing: dict[tuple, list[int]] = {}  # cells, by their places on the axes not traced
        for cell, places in enumerate(np.ndindex(self.shape)):
            named = zip(self.axes, places, strict=True)
            fixed = tuple(place for name, place in named if name not in traced)
            sharing.setdefault(fixed, []).append(cell)
        programs = []
        for cells in sharing.values():
            function = self._over_cells([settings[cell] for cell in cells], traced)
            programs.append(_Program(cells, batched.Program(function, self.source.seed)))
        return programs

    def start(self, job: Job, plan: Plan) -> Callable[[], Predictions]:
        flat, (sets, n) = self.source.flat, job.y.shape
        arrays = as_rows(job.x, flat), job.y, as_rows(job.points, flat)
        points, running = arrays[2].shape[1], []
        errors: dict[tuple[int, int], str] = {}
        for cells, run in self._programs:
            width = batched.width_for(len(cells) * n * points)
            try:
                running.append((cells, run.launch(width, job.seeds, *arrays)))
            except Exception as error:
                problem = str(error) if isinstance(error, _WrongShape) else raised(error)
                errors |= {(i, cell): problem for i in range(sets) for cell in cells}
        return functools.partial(_collect, running, errors, (sets, self.cells, points))


def _collect(running: list, errors: dict, shape: tuple[int, int, int]) -> Predictions:
    if len(running) == 1 and not errors:
        return Predictions(running[0][1](), errors)
    values = np.full(shape, np.nan)
    for cells, finish in running:
        values[:, cells] = finish()
    return Predictions(values, errors)
