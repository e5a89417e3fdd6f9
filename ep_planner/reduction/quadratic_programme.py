"""Small, dense quadratic programmes.

The inequalities are stiff penalties, so there is a solution even when they conflict. Newton's method finds it.
"""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner._jit.arrays import clear
from ep_planner.reduction.banded import add_block, add_entry, factorise, make_band, make_vector, solve

ITERATIONS = 40
BISECTIONS = 24


@by_reference
class QuadraticProgramme(NamedTuple):
    """Minimise ½ xᵀ hessian x - pull · x + ½ Σ max(floors[k] - rows[k] · x, 0)², over the first `row_count` rows."""

    hessian: Floats
    pull: Floats
    row_count: Ints  # (1,)
    rows: Floats
    floors: Floats
    tags: Ints  # (rows, 2) for the caller's own use
    forces: Floats  # (rows,) with which each holds the solution back
    shortfalls: Floats  # scratch, as are the rest
    gains: Floats
    band: Floats
    step: Floats


def make_programme(size: int, rows: int) -> QuadraticProgramme:
    inequalities = np.zeros(1, np.int64), np.zeros((rows, size)), np.zeros(rows), np.zeros((rows, 2), np.int64)
    scratch = np.zeros(rows), np.zeros(rows), np.zeros(rows), make_band(1, size, 1), make_vector(1, size)
    return QuadraticProgramme(np.zeros((size, size)), np.zeros(size), *inequalities, *scratch)


@inline
def inner(a: Floats, b: Floats) -> float:
    """Over the length of a."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def solve_freely(problem: QuadraticProgramme, pull: Floats, out: Floats) -> None:
    """The minimum for some pull, with no inequalities."""
    clear(problem.band)
    add_block(problem.band, 0, 0, 1.0, problem.hessian)
    for i in range(len(out)):
        problem.step[0, i] = pull[i]
    factorise(problem.band, 0, 1, len(out))
    solve(problem.band, len(out), problem.step)
    for i in range(len(out)):
        out[i] = problem.step[0, i]


@kernel
def _newton_step(problem: QuadraticProgramme, x: Floats) -> None:
    size, step = len(x), problem.step[0]
    clear(problem.band)
    add_block(problem.band, 0, 0, 1.0, problem.hessian)
    for i in range(size):
        step[i] = problem.pull[i] - inner(x, problem.hessian[i])
    for k in range(problem.row_count[0]):
        row = problem.rows[k]
        problem.shortfalls[k] = problem.floors[k] - inner(row, x)
        if problem.shortfalls[k] > 0.0:
            for i in range(size):
                step[i] += problem.shortfalls[k] * row[i]
                for j in range(i, size):
                    add_entry(problem.band, 0, j, 0, i, row[i] * row[j])
    factorise(problem.band, 0, 1, size)
    solve(problem.band, size, problem.step)


@kernel
def _step_length(problem: QuadraticProgramme, x: Floats) -> float:
    """To the minimum along the Newton step; exactly 1 if no inequality changes sides on the way."""
    step, slope, curvature, crossed = problem.step[0], 0.0, 0.0, False
    for k in range(problem.row_count[0]):
        problem.gains[k] = inner(problem.rows[k], step)
        crossed |= (problem.shortfalls[k] > 0.0) != (problem.shortfalls[k] > problem.gains[k])
    if not crossed:
        return 1.0
    for i in range(len(x)):
        slope += step[i] * (inner(x, problem.hessian[i]) - problem.pull[i])
        curvature += step[i] * inner(problem.hessian[i], step)
    short, long = 0.0, 1.0 - 1e-9
    for _ in range(BISECTIONS):
        middle = 0.5 * (short + long)
        derivative = slope + middle * curvature
        for k in range(problem.row_count[0]):
            derivative -= problem.gains[k] * max(problem.shortfalls[k] - middle * problem.gains[k], 0.0)
        short, long = (middle, long) if derivative < 0.0 else (short, middle)
    return long


@kernel
def minimise(problem: QuadraticProgramme, x: Floats) -> None:
    """Move x from a guess to the solution, and fill in the `forces`."""
    for _ in range(ITERATIONS):
        _newton_step(problem, x)
        length = _step_length(problem, x)
        for i in range(len(x)):
            x[i] += length * problem.step[0, i]
        if length == 1.0:
            break
    for k in range(problem.row_count[0]):
        row = problem.rows[k]
        problem.forces[k] = max(problem.floors[k] - inner(row, x), 0.0) * math.sqrt(inner(row, row))
