"""Polynomial and ridge regression on JAX: whole grids of degree × λ at once."""

from jaxpoly import prml
from jaxpoly._engine.route import compiling
from jaxpoly._explore.api import Page, explore
from jaxpoly._fitting.compare import Comparison, compare_degrees
from jaxpoly._fitting.fit import fit
from jaxpoly._fitting.learning_curve import LearningCurve, learning_curve
from jaxpoly._fitting.many import Fits, fit_many
from jaxpoly._fitting.posterior import Posterior, posterior
from jaxpoly._fitting.sweep import Sweep, sweep
from jaxpoly._load import load
from jaxpoly._model.model import ExtrapolationWarning, Model
from jaxpoly._race.api import compare_optimizers
from jaxpoly._race.result import Race
from jaxpoly._study.api import bias_variance, bootstrap
from jaxpoly._study.estimators.trained import Trained
from jaxpoly._study.estimators.tuned import Tuned
from jaxpoly._study.result import Study
from jaxpoly.bases import Basis, Penalty
from jaxpoly.bases.design import design_matrix
from jaxpoly.bases.features import Features
from jaxpoly.bases.fourier import Fourier
from jaxpoly.bases.local import Gaussian, Sigmoidal
from jaxpoly.bases.spline import Spline
from jaxpoly.core.criteria import leave_one_out, log_evidence
from jaxpoly.core.descent import descend, plain_descent
from jaxpoly.core.objective import loss
from jaxpoly.core.solve import solve, solve_grid

__version__ = "0.1.0"

__all__ = [
    "Basis",
    "Comparison",
    "ExtrapolationWarning",
    "Features",
    "Fits",
    "Fourier",
    "Gaussian",
    "LearningCurve",
    "Model",
    "Page",
    "Penalty",
    "Posterior",
    "Race",
    "Sigmoidal",
    "Spline",
    "Study",
    "Sweep",
    "Trained",
    "Tuned",
    "bias_variance",
    "bootstrap",
    "compare_degrees",
    "compare_optimizers",
    "compiling",
    "descend",
    "design_matrix",
    "explore",
    "fit",
    "fit_many",
    "learning_curve",
    "leave_one_out",
    "load",
    "log_evidence",
    "loss",
    "plain_descent",
    "posterior",
    "prml",
    "solve",
    "solve_grid",
    "sweep",
]
