"""A table that sets degrees side by side."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.special import fdtrc

from jaxpoly import _inputs, _progress, _text
from jaxpoly._fitting.fit import fit
from jaxpoly._inputs import Values
from jaxpoly._model import diagnostics
from jaxpoly._model.model import Model

_HIGHEST = 5
Column = Float[np.ndarray, " degrees"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_degrees` returns. `f` and `p` test each degree against the one before it."""

    degrees: Int[np.ndarray, " degrees"]
    residual_se: Column
    f: Column
    p: Column
    aic: Column
    lack_of_fit: Column
    models: list[Model]

    @_text.printed
    def __repr__(self) -> str:
        columns = {"residual SE": self.residual_se, "F": self.f, "p": self.p, "AIC": self.aic}
        if not np.isnan(self.lack_of_fit).all():
            columns["lack-of-fit p"] = self.lack_of_fit

        def cell(name: str, value: float) -> str:
            if math.isnan(value):
                return ""
            return f"{value:.2f}" if name == "AIC" else f"{value:.4g}"

        rows = [
            [str(degree), *(cell(name, values[i]) for name, values in columns.items())]
            for i, degree in enumerate(self.degrees)
        ]
        table = _text.table([["degree", *columns], *rows])
        return f"{table}\nF and p test each degree against the one before. A lower AIC is better."


@_progress.reported
def compare_degrees(
    x: Values, y: Values, degrees: _inputs.Grid | None = None, **settings: Any
) -> Comparison:
    """Fit each degree by least squares, and test it against the one before.

    F = (ΔRSS / Δdof) / (RSS / (n − dof)), and AIC = 2 dof − 2 ln(likelihood), as in statsmodels.
    Both assume independent normal noise, of the variance that the weights say.

    Args:
        x, y: as in `fit`.
        degrees: by default 0 … 5, or as many of those as the data can test.
        settings: for `fit`, such as `weights`, `log` or `through`; but no `lam`, `monotone`,
            `robust` or `errors`, under which these tests do not hold.

    Returns:
        A `Comparison`, to print, with the arrays `f`, `p` and `aic` and the `models`.

    >>> table = compare_degrees(range(8), [0.1, 0.9, 4.1, 9.0, 15.9, 25.1, 36.0, 48.9], [1, 2, 3])
    >>> (table.p < 0.05).tolist()
    [False, True, False]
    """
    for name in ("lam", "penalty", "monotone", "robust", "errors"):
        if settings.pop(name, None) is not None:
            raise ValueError(f"degrees are compared by plain least squares, so leave {name} out")
    if degrees is None:
        models = _testable(x, y, settings)
    else:
        checked = np.sort(_inputs.axis("degrees", degrees, _inputs.whole))
        models = [fit(x, y, degree, 0, **settings) for degree in checked.tolist()]

    n, sample = models[0].n, models[0].data()
    dof = np.array([model.dof for model in models], float)
    roots = np.array([model.statistics.residual for model in models])
    exact = np.array([diagnostics.is_exact(model) for model in models])
    extra, spare = np.diff(dof, prepend=np.nan), n - dof
    with np.errstate(all="ignore"):
        f = np.maximum((np.roll(roots, 1) / roots) ** 2 - 1, 0) * spare / extra
        f = np.where((extra > 0) & (spare > 0) & ~np.roll(exact, 1), f, np.nan)
        aic = np.where(spare > 0, n * (2 * np.log(roots) + math.log(2 * math.pi / n) + 1), np.nan)
    aic += 2 * dof - (0 if sample.weights is None else np.log(sample.weights).sum())
    return Comparison(
        degrees=np.array([model.degree for model in models]),
        residual_se=np.array([model.residual_se for model in models]),
        f=f,
        p=fdtrc(extra, spare, f),
        aic=aic,
        lack_of_fit=np.array([model.lack_of_fit for model in models]),
        models=models,
    )


def _testable(x: Values, y: Values, settings: dict[str, Any]) -> list[Model]:
    """The default degrees, while each adds terms that the data determine, with points to spare."""
    data = _inputs.sample(
        x, y, settings.get("weights"), settings.get("sigma"), settings.get("missing", "raise")
    )
    family = _inputs.family(data, settings.get("basis", "scaled"))
    through = _inputs.method(data, settings.get("through"), None, None, None).through
    pins, distinct = 0 if through is None else len(through), len(np.unique(data.x.T, axis=0))
    degrees = _inputs.degrees(None, family, 1)
    if family.default_degree is None:
        for degree in range(degrees.max() + 1, _HIGHEST + 1):
            if family.size(degree) <= min(distinct, len(data.y) - 1):
                degrees = np.append(degrees, degree)
    degrees = degrees[family.sizes(degrees) >= min(pins, family.size(degrees.max()))]
    return [fit(x, y, degree, 0, **settings) for degree in degrees.tolist()]
