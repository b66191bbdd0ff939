"""One cell, under whatever constraints a method has."""

from jaxpoly._engine import pins
from jaxpoly._engine.cells import Solution, solve_cell
from jaxpoly._engine.monotone import monotone
from jaxpoly._engine.problem import Problem
from jaxpoly._inputs import Method
from jaxpoly.bases import Span


def solve_constrained(problem: Problem, lam: float, method: Method, span: Span) -> Solution:
    if method.through is None:
        solved = solve_cell(problem, lam)
    else:
        solved = solve_cell(pins.observed(problem, method.pins(problem.sample.log)), lam)
        solved = pins.pinned(problem, solved, lam, method)
    if method.monotone is None:
        return solved
    if solved.rank < problem.space.size and not lam:
        raise ValueError(
            f"monotone needs a fit that x determines, but it fixes only {solved.rank} of the "
            f"{problem.space.size} coefficients. Lower the degree or set lam > 0"
        )
    return monotone(problem, solved, span, method.monotone)
