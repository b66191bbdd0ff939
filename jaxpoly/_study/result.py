"""A finished study: labelled scores, a summary, and one cell in detail."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from jaxpoly import _inputs, _text
from jaxpoly._pickling import HoldsFunctions
from jaxpoly._study.run import Outcome, profile
from jaxpoly._study.sources import Function

if TYPE_CHECKING:
    import xarray as xr

# Without a known truth, bias² and noise cannot be told apart.
_BOOTSTRAP_NAMES = {"bias2": "bias2_plus_noise", "bias2_se": "bias2_plus_noise_se"}
_NEEDS_TRUTH = ("noise", "bias2_unbiased", "bias2_unbiased_se")


@dataclass(frozen=True, eq=False, repr=False)
class Study(HoldsFunctions):
    """What `bias_variance` and `bootstrap` return."""

    _outcomes: list[Outcome]  # one for each sample size
    _n_axis: bool
    _degrees: Int[np.ndarray, " degrees"]
    _target: Function | None
    _settings: dict[str, Any]

    def _labelled(self, outcome: Outcome) -> xr.Dataset:
        import xarray as xr

        run, unit = outcome.run, outcome.run.setup.unit
        with np.errstate(over="ignore"):
            scores = {name: values * unit * unit for name, values in outcome.scores.items()}
        if self._target is None:
            scores = {
                _BOOTSTRAP_NAMES.get(k, k): v for k, v in scores.items() if k not in _NEEDS_TRUTH
            }
        return xr.Dataset(
            {
                name: (("degree", run.axis), values)
                for name, values in (scores | outcome.flags).items()
            },
            coords={"degree": self._degrees, run.axis: run.values},
            attrs=self._settings | run.setup.space.settings(),
        )

    def _along_n(self, parts: list[xr.Dataset]) -> xr.Dataset:
        import xarray as xr

        sizes = [outcome.run.setup.source.n for outcome in self._outcomes]
        if not self._n_axis:
            return parts[0].assign_attrs(n=sizes[0])
        return xr.concat(
            parts, "n", coords="all" if not parts[0].dims else "minimal"
        ).assign_coords(n=sizes)

    @cached_property
    def scores(self) -> xr.Dataset:
        """Scores, standard errors and flags over (degree, lam), with the settings as attributes."""
        return self._along_n([self._labelled(outcome) for outcome in self._outcomes])

    def _cell(self, outcome: Outcome) -> xr.Dataset:
        if outcome.best is None:
            raise ValueError(
                "no cell can be chosen: each is rank deficient or has infinite variance"
            )
        return self._labelled(outcome).isel(
            {"degree": outcome.best[0], outcome.run.axis: outcome.best[1]}
        )

    def best(self) -> xr.Dataset:
        """The scores of the cell with the least error; `.degree` and `.lam` say which it is."""
        return self._along_n([self._cell(outcome) for outcome in self._outcomes])

    def _at(self, n: int | None) -> Outcome:
        sizes = [outcome.run.setup.source.n for outcome in self._outcomes]
        if n is not None and n not in sizes:
            raise ValueError(f"n must be one of the study's sample sizes, {sizes}; got {n}")
        return self._outcomes[-1 if n is None else sizes.index(n)]

    def profile(
        self,
        degree: int,
        lam: float,
        x: ArrayLike | None = None,
        *,
        fits: int = 20,
        n: int | None = None,
        datasets: int | None = None,
    ) -> xr.Dataset:
        """One cell as functions of x: `truth`, `mean`, `bias2`, `variance` and sample `fits`.

        `lam` is a step count in a study of descent. `n` picks a sample size (by default the
        last), and `datasets` stops after about that many, for speed.
        """
        import xarray as xr

        run = self._at(n).run
        space, source = run.setup.space, run.setup.source
        source.borrowed.require_unchanged()
        degree = _inputs.whole("degree", degree, most=space.degree)
        size = run.setup.family.size(_inputs.degree(degree, run.setup.family))
        run.setup.family.one_nest(np.unique([degree, space.degree]), "profile")
        at = (
            np.linspace(space.domain[0, 0], space.domain[1, 0], 201)
            if x is None
            else _inputs.reals("x", x).ravel()
        )
        most = source.count if datasets is None else _inputs.whole("datasets", datasets, 1)
        lam, fits = _inputs.number("lam", lam), _inputs.whole("fits", fits)
        mean, variance, curves = profile(run, size, lam, at, fits, most)
        data = {"mean": ("x", mean), "variance": ("x", variance), "fits": (("fit", "x"), curves)}
        if self._target is not None:
            truth = self._target(at)
            data |= {"truth": ("x", truth), "bias2": ("x", (mean - truth) ** 2)}
        return xr.Dataset(data, coords={"x": at, "degree": degree, run.axis: lam})

    def plot(self, kind: str = "maps", axes: Any = None, *, n: int | None = None) -> Any:
        """Heat "maps" of the scores, "curves" through the best cell, or sample "fits"."""
        outcome = self._at(n)
        axes = self._draw(_inputs.one_of("kind", kind, ("maps", "curves", "fits")), outcome, axes)
        if self._n_axis:
            for ax in axes:
                ax.title.set_text(f"{ax.get_title()}\nn = {outcome.run.setup.source.n:,}")
        return axes

    def _draw(self, kind: str, outcome: Outcome, axes: Any) -> Any:
        from jaxpoly.plot import study

        scores, (row, column) = self._labelled(outcome), outcome.best or (0, 0)
        n = outcome.run.setup.source.n
        if kind == "curves":
            return study.plot_curves(scores, (row, column), axes)
        if kind == "maps":
            return study.plot_maps(scores, outcome.best, axes)
        extremes = (scores[name].values for name in (study.bias_name(scores), "variance"))
        stiff, loose = (np.unravel_index(np.nanargmax(a), a.shape) for a in extremes)
        cells: dict[str, Any] = {
            "Most bias": stiff,
            "Least error": (row, column),
            "Most variance": loose,
        }
        return study.plot_fits(
            {
                title: self.profile(self._degrees[i], outcome.run.values[j], n=n, datasets=1000)
                for title, (i, j) in cells.items()
            },
            axes,
        )

    def _finding(self, outcome: Outcome) -> list[str]:
        run, flags, degrees = outcome.run, outcome.flags, self._degrees
        symbol = "λ" if run.axis == "lam" else "step"
        sets = "exact" if run.truth else f"{run.setup.source.count:,} data sets"
        lines = [
            f"{_text.counted(len(degrees), 'degree')} × {_text.counted(len(run.values), symbol)}, "
            f"n = {run.setup.source.n}, {sets}"
        ]
        if outcome.best is not None:
            cell, (row, column) = self._cell(outcome), outcome.best
            parts = {
                "bias²": "bias2",
                "bias² and noise": "bias2_plus_noise",
                "variance": "variance",
                "noise": "noise",
            }
            split = " + ".join(
                f"{word} {float(cell[key]):.3g}" for word, key in parts.items() if key in cell
            )
            margin = f" ± {float(cell.error_se):.2g}" if "error_se" in cell else ""
            lines += [
                f"Best: degree {degrees[row]}, {symbol} = {run.values[column]:.3g}",
                f"Error {float(cell.error):.4g}{margin} = {split}",
            ]
            if self._target is not None:
                lines += self._regimes(outcome, symbol)
            rows, columns = np.nonzero(flags["near_best"])
            if len(rows) > 1:
                lines.append(
                    f"Cannot be told from the best (near_best): {len(rows) - 1} more of the cells, "
                    f"at degree {_extent(degrees[rows])} "
                    f"and {symbol} {_extent(run.values[columns])}"
                )
            if run.axis == "lam":
                lines.append(
                    _text.edge_note(degrees, run.values, outcome.best, run.setup.space.free)
                )
            if flags["unsettled"][row, column]:
                lines.append("The best cell's own estimate has not settled: use more data sets.")
        lines.append(self._passed_over(outcome, symbol))
        for flag, meaning in (
            ("unsettled", "a few data sets dominate their variance"),
            ("rank_deficient", "they are minimum-norm fits"),
        ):
            if count := flags[flag].sum():
                lines.append(f"Marked {flag}: {count} of the cells; {meaning}")
        return list(filter(None, lines))

    def _passed_over(self, outcome: Outcome, symbol: str) -> str:
        """A sentence if a cell that cannot be chosen shows a lower error than the best."""
        error = np.where(np.isfinite(outcome.scores["error"]), outcome.scores["error"], np.inf)
        chosen = np.inf if outcome.best is None else error[outcome.best]
        row, column = np.unravel_index(error.argmin(), error.shape)
        if not error[row, column] < chosen * (1 - 1e-9) - 1e-24:  # more than rounding
            return ""
        if outcome.flags["rank_deficient"][row, column]:
            reason = "some data sets have too few distinct x to determine it"
        else:
            reason = "rare gaps in x make its true variance infinite, which any λ > 0 would cure"
        return (
            f"Passed over: degree {self._degrees[row]}, "
            f"{symbol} = {outcome.run.values[column]:.3g} "
            f"has the lowest error here, {float(self._labelled(outcome).error[row, column]):.4g}, "
            f"but {reason}"
        )

    def _regimes(self, outcome: Outcome, symbol: str) -> list[str]:
        """Where the excess over the noise is at least twice the best cell's, and why."""
        bias2, variance = outcome.scores["bias2"], outcome.scores["variance"]
        poor = bias2 + variance > 2 * (bias2 + variance)[outcome.best] + 1e-24
        values, lines = outcome.run.values, []
        under, over = poor & (bias2 > variance), poor & (bias2 <= variance)
        places = (
            [f"degree {_extent(self._degrees[under.all(axis=1)])}"]
            if under.all(axis=1).any()
            else []
        )
        places += (
            [f"{symbol} {_extent(values[under.all(axis=0)])}"] if under.all(axis=0).any() else []
        )
        if under.any():
            throughout = f", and throughout {' and '.join(places)}" * bool(places)
            lines.append(f"Underfits (bias² dominates) in {under.sum()} of the cells{throughout}")
        if over.any():
            rows, columns = np.nonzero(over)
            lines.append(
                f"Overfits (variance dominates) in {len(rows)} of the cells, within degree "
                f"{_extent(self._degrees[rows])} and {symbol} {_extent(values[columns])}"
            )
        return lines

    @_text.printed
    def __repr__(self) -> str:
        return "\n\n".join("\n".join(self._finding(outcome)) for outcome in self._outcomes)


def _extent(values: np.ndarray) -> str:
    low, high = values.min(), values.max()
    return f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"
