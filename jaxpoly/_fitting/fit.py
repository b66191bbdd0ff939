"""One fit, of a degree and λ that are named or chosen."""

from jaxpoly import _inputs
from jaxpoly._engine.problem import prepare
from jaxpoly._fitting import automatic
from jaxpoly._fitting.candidates import candidates_for
from jaxpoly._fitting.one_cell import model_of
from jaxpoly._inputs import Values
from jaxpoly._model.model import Model
from jaxpoly.bases import Basis


def fit(
    x: Values,
    y: Values,
    degree: int | str | None = None,
    lam: float | str | None = None,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    weights: Values = None,
    sigma: Values = None,
    missing: str = "raise",
    *,
    penalty: _inputs.PenaltyLike = None,
) -> Model:
    """Minimise ½ Σ wᵢ (fit(xᵢ) − yᵢ)² + ½ λ‖θ‖², where θ are the coefficients of `basis`.

    Args:
        x: numbers, dates, durations or periods of shape (N,); or several inputs, of shape
            (N, d) or as a dict of columns. Labelled arguments are aligned by their labels.
        y: the values to fit, of shape (N,).
        degree: the highest total degree. Left out or "auto", it is the lowest that is adequate
            and that the data determine between the points, or a basis's own fixed number.
        lam: λ, or "auto" to choose it. Left out, it is chosen if the degree is, and otherwise 0.
        basis: "scaled", "monomial", "standardized", "legendre", "chebyshev", or a `Basis` such
            as `Features` or `Fourier`. It decides what λ penalises.
        penalize_intercept: whether λ shrinks the constant term too.
        domain: the (low, high) that the basis maps to [−1, 1]; by default the range of x.
        weights: relative precisions. The noise level is estimated.
        sigma: absolute errors of y, instead of weights.
        missing: "drop" leaves out rows with NaN or masked entries.
        penalty: a matrix S or a `Penalty`, for θᵀSθ in place of ‖θ‖²; or a function from the
            number of terms to one.

    Returns:
        A `Model`: call it to predict, and print it for a summary.

    >>> fit([0, 5, 10], [1, 11, 21], degree=1).coef.round(12).tolist()
    [1.0, 2.0]
    >>> fit(range(8), [0.1, 0.9, 4.1, 9.0, 15.9, 25.1, 36.0, 48.9]).degree
    2
    """
    sample = _inputs.sample(x, y, weights, sigma, missing)
    family = _inputs.family(sample, basis, penalize_intercept, domain, penalty)
    # From here on, None stands for a setting that is to be chosen.
    degree = family.default_degree if degree is None or _is_auto(degree) else degree
    fixed_degree = None if degree is None else _inputs.degree(degree, family)
    if lam is None:
        fixed_lam = None if fixed_degree is None else 0.0
    else:
        fixed_lam = None if _is_auto(lam) else _inputs.number("lam", lam)
    if fixed_degree is None or fixed_lam is None:
        return automatic.best(candidates_for(sample, family, fixed_degree, fixed_lam))
    return model_of(prepare(sample, family, fixed_degree, fixed_lam), fixed_lam, family.span)


def _is_auto(setting: object) -> bool:
    return isinstance(setting, str) and setting == "auto"
