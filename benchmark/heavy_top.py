"""The heavy top by ep_planner's integrators and by scipy's DOP853, each just accurate enough for an error of 1e-6.

    python benchmark/heavy_top.py

The error is the largest in Ω (rad/s) and in the unit vertical α at the end, against DOP853 at a tolerance of 1e-13.
Only the ratios within one run mean anything. The run fails if the eighth-order method is not 50 times faster.
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.integrate import solve_ivp

from ep_planner.geometry import SO3
from ep_planner.reduction import System, UniformField

INERTIA, WEIGHT, CENTRE_OF_MASS = np.array([2.0, 3.0, 4.0]), 9.81, np.array([0.0, 0.0, 0.3])
START, SPIN = SO3.exp([0.4, 0.2, 0.0]), np.array([1.0, 0.5, 4.0])
DURATION, ERROR, WANTED_RATIO, ROUNDS = 100.0, 1e-6, 50.0, 7

TOP = System(SO3, UniformField([0, 0, -WEIGHT], CENTRE_OF_MASS), inertia=INERTIA, mechanics=True)
STATE = np.r_[SPIN, SO3.to_matrix(START)[2]]


def rates_in_numpy(_: float, state: np.ndarray) -> np.ndarray:
    omega, alpha = state[:3], state[3:]
    torque = np.cross(INERTIA * omega, omega) + WEIGHT * np.cross(alpha, CENTRE_OF_MASS)
    return np.concatenate([torque / INERTIA, np.cross(alpha, omega)])


A, B, C = INERTIA.tolist()
LEVER = WEIGHT * float(CENTRE_OF_MASS[2])


def rates_in_scalars(_: float, state: np.ndarray) -> list[float]:
    """The same, written out for this top alone: as fast as plain Python gets."""
    p, q, r, x, y, z = state.tolist()
    spin = [((B - C) * q * r + LEVER * y) / A, ((C - A) * r * p - LEVER * x) / B, (A - B) * p * q / C]
    return [*spin, y * r - z * q, z * p - x * r, x * q - y * p]


def by_scipy(rates: Callable, effort: float) -> np.ndarray:
    return solve_ivp(rates, (0.0, DURATION), STATE, "DOP853", rtol=1 / effort, atol=1 / effort).y[:, -1]


def by_us(method: str, effort: float) -> np.ndarray:
    motion = TOP.integrate(START, SPIN, DURATION, round(effort), method)
    return np.r_[motion.velocity[-1], SO3.to_matrix(motion.q[-1])[2]]


def least_effort(solve: Callable[[float], np.ndarray], low: float, high: float, truth: np.ndarray) -> float:
    """By bisection, the steps or inverse tolerance that reach ERROR."""
    for _ in range(10):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if np.abs(solve(middle) - truth).max() <= ERROR else (middle, high)
    return high


def main() -> int:
    truth = by_scipy(rates_in_scalars, 1e13)
    tolerance = least_effort(partial(by_scipy, rates_in_scalars), 1e5, 1e12, truth)
    runs = {
        "scipy, numpy rates": partial(by_scipy, rates_in_numpy, tolerance),
        "scipy, scalar rates": partial(by_scipy, rates_in_scalars, tolerance),
    }
    for method in ("rk4", "rk8"):
        runs[method] = partial(by_us, method, least_effort(partial(by_us, method), 400, 2e5, truth))

    seconds = dict.fromkeys(runs, math.inf)
    for _ in range(ROUNDS):
        for name, run in runs.items():
            for _ in range(1 if name.startswith("scipy") else 5):
                began = time.process_time()
                run()
                seconds[name] = min(seconds[name], time.process_time() - began)
    numpy_time, scalar_time = seconds["scipy, numpy rates"], seconds["scipy, scalar rates"]
    print(f"{'':20} {'error':>8} {'ms':>8} {'vs numpy':>9} {'vs scalar':>10}")
    for name, spent in seconds.items():
        error = np.abs(runs[name]() - truth).max()
        print(f"{name:20} {error:8.1e} {1e3 * spent:8.2f} {numpy_time / spent:8.1f}× {scalar_time / spent:9.1f}×")
    return int(numpy_time / seconds["rk8"] < WANTED_RATIO)


if __name__ == "__main__":
    sys.exit(main())
