"""One fit, of a degree and λ that are named or chosen."""

from jaxpoly import _inputs, _progress
from jaxpoly._fitting.one_cell import model_by
from jaxpoly._fitting.search import search
from jaxpoly._inputs import Values
from jaxpoly._model.errors import restated
from jaxpoly._model.model import Model
from jaxpoly.bases import Basis


@_progress.reported
def fit(
    x: Values,
    y: Values,
    degree: int | str | _inputs.Grid | None = None,
    lam: float | str | None = None,
    basis: str | Basis = "scaled",
    penalize_intercept: bool = False,
    domain: _inputs.Domain = None,
    weights: Values = None,
    sigma: Values = None,
    missing: str = "raise",
    *,
    penalty: _inputs.PenaltyLike = None,
    through: Values = None,
    monotone: str | None = None,
    robust: str | bool | None = None,
    errors: str | None = None,
    log: str | None = None,
) -> Model:
    """Minimise ½ Σ wᵢ (fit(xᵢ) − yᵢ)² + ½ λ‖θ‖², where θ are the coefficients of `basis`.

    Args:
        x: numbers, dates, durations or periods of shape (N,); or several inputs, of shape
            (N, d) or as a dict of columns. Labelled arguments are aligned by their labels.
        y: the values to fit, of shape (N,).
        degree: the highest total degree. Left out or "auto", it is the lowest that is adequate
            and that the data determine between the points, and a spline if none is; or a basis's
            own fixed number. A list or range holds the degrees to choose from.
        lam: λ, or "auto" to choose it. Left out, it is chosen if the degree is or for a
            `Spline`, and otherwise 0.
        basis: "scaled", "monomial", "standardized", "legendre", "chebyshev", or a `Basis` such
            as `Spline` or `Features`. It decides what λ penalises.
        penalize_intercept: whether λ shrinks the constant term too.
        domain: the (low, high) that the basis maps to [−1, 1]; by default the range of x.
        weights: relative precisions. The noise level is estimated. Or a rule that the model
            keeps for new points: "1/x", "1/x**2", "1/y" or "1/y**2".
        sigma: absolute errors of y, instead of weights.
        missing: "drop" leaves out rows with NaN or masked entries.
        penalty: a matrix S or a `Penalty`, for θᵀSθ in place of ‖θ‖²; or a function from the
            number of terms to one.
        through: a point (x, y) that the curve must pass through, or a list of them.
        monotone: "increasing" or "decreasing", over the whole fitted range.
        robust: "bisquare" (or True), to set outliers aside, or "huber", to bound their pull.
        errors: "classical", "hc3" for unequal noise, or "ar1" for noise that is correlated along
            x. Left out, it is "classical" for a named degree, and otherwise as the residuals ask.
        log: "x", "y" or "xy": the axes to fit as natural logarithms. The model still takes and
            returns your own units.

    Returns:
        A `Model`: call it to predict, and print it for a summary.

    >>> fit([0, 5, 10], [1, 11, 21], degree=1).coef.round(12).tolist()
    [1.0, 2.0]
    >>> fit(range(8), [0.1, 0.9, 4.1, 9.0, 15.9, 25.1, 36.0, 48.9]).degree
    2
    """
    sample = _inputs.sample(x, y, weights, sigma, missing)
    if log is not None:
        sample = sample.logged(_inputs.log_axes(log))
    method = _inputs.method(sample, through, monotone, robust, errors)
    family = _inputs.family(sample, basis, penalize_intercept, domain, penalty)
    if method.through is not None:
        family = family.covering(method.pins(sample.log).x)

    # From here on, None stands for a setting that is to be chosen.
    degrees = family.default_degree if degree is None or _is_auto(degree) else degree
    several = (
        degrees is None
        or isinstance(degrees, range | list | tuple)
        or getattr(degrees, "ndim", 0) > 0
    )
    if lam is None:
        fixed_lam = None if several or family.smooths else 0.0
    else:
        fixed_lam = None if _is_auto(lam) else _inputs.number("lam", lam)
    if several:
        return search(sample, family, degrees, fixed_lam, method)
    fixed_degree = _inputs.degree(degrees, family)
    if fixed_lam is None:
        return search(sample, family, fixed_degree, None, method)
    model = model_by(method, sample, family, fixed_degree, fixed_lam)
    return model if errors is None else restated(model, errors)


def _is_auto(setting: object) -> bool:
    return isinstance(setting, str) and setting == "auto"
