"""Orders of accuracy against scipy, and what the variational integrator conserves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import S2, SE2, SE3, SO3, HomogeneousSpace, Metric, Rn
from ep_planner.reduction import System, UniformField

INERTIA, WEIGHT, CENTRE = np.array([2.0, 3.0, 4.0]), 9.81, np.array([0.0, 0.0, 0.3])
GRAVITY = UniformField([0, 0, -WEIGHT], CENTRE)
TOP = System(SO3, GRAVITY, inertia=INERTIA, mechanics=True)
START, SPIN = SO3.exp([0.4, 0.2, 0.0]), np.array([1.0, 0.5, 4.0])


def by_scipy(rates, state):
    return solve_ivp(lambda _, y: rates(y), (0, 2), state, "DOP853", rtol=3e-14, atol=1e-14).y[:, -1]


def heavy_top():
    def rates(state):
        omega, rotation = state[:3], state[3:].reshape(3, 3)
        torque = np.cross(INERTIA * omega, omega) + WEIGHT * np.cross(rotation[2], CENTRE)
        return np.r_[torque / INERTIA, np.cross(rotation, omega).ravel()]

    truth = by_scipy(rates, np.r_[SPIN, SO3.to_matrix(START).ravel()])
    return TOP, START, SPIN, lambda q, xi: np.r_[xi, SO3.to_matrix(q).ravel()] - truth


def spherical_pendulum():
    def rates(state):
        p, v = state[:3], state[3:]
        return np.r_[v, -WEIGHT * CENTRE[2] / 0.5 * ([0, 0, 1] - p[2] * p) - (v @ v) * p]

    def embedded(q, xi):
        return np.r_[S2.to_direction(q), SO3.to_matrix(q) @ [xi[1], -xi[0], 0]]

    truth = by_scipy(rates, embedded(START, [1.0, 2.0]))
    return System(S2, GRAVITY, inertia=0.5, mechanics=True), START, [1.0, 2.0], lambda q, xi: embedded(q, xi) - truth


def body_in_a_fluid():
    """Kirchhoff's equations on SE(3), beside a line and a body in the plane, whose centres move straight."""
    mass, twist = np.array([1.0, 2.0, 1.5]), np.array([1.0, 0.5, -1.0, 2.0, 0.5, 3.0])

    def rates(state):
        v, omega, rotation = state[:3], state[3:6], state[9:].reshape(3, 3)
        torque = np.cross(INERTIA * omega, omega) + np.cross(mass * v, v)
        return np.r_[
            np.cross(mass * v, omega) / mass, torque / INERTIA, rotation @ v, np.cross(rotation, omega).ravel()
        ]

    truth = np.r_[by_scipy(rates, np.r_[twist, 0, 0, 0, np.eye(3).ravel()]), 6, 2, 4, np.cos(4), np.sin(4)]
    space = SE3 * Rn(1) * SE2
    system = System(space, inertia=np.r_[mass, INERTIA, 1, 1, 1, 3])

    def error(q, xi):
        return np.r_[xi[:6], q[:3], SO3.to_matrix(q[3:7]).ravel(), q[7:]] - truth

    return system, space.identity, np.r_[twist, 3, 1, 2, 2], error


@pytest.mark.parametrize("problem", [heavy_top, spherical_pendulum, body_in_a_fluid])
def test_orders_of_accuracy(problem):
    system, q, velocity, error = problem()
    for method, order, steps in (("variational", 2, 200), ("rk4", 4, 200), ("rk8", 8, 16)):
        motions = [system.integrate(q, velocity, 2.0, n, method) for n in (steps, 2 * steps)]
        coarse, fine = (np.linalg.norm(error(motion.q[-1], motion.velocity[-1])) for motion in motions)
        print(f"{method}: order {np.log2(coarse / fine):.2f}")  # shown by pytest -rP
        # Dormand and Prince made their leading error small, so the next shows until rounding takes over.
        assert order - 0.1 < np.log2(coarse / fine) < order + (1.0 if method == "rk8" else 0.2), method


def test_a_million_variational_steps_conserve_what_the_top_does():
    motion = TOP.integrate(START, SPIN, 10_000.0, 1_000_000, "variational")
    up = TOP.advected(motion.q)[0] / -WEIGHT
    assert np.abs(np.linalg.norm(motion.q, axis=1) - 1).max() < 1e-12  # or `advected` would hide it
    length, momentum = np.linalg.norm(up, axis=1), np.sum(INERTIA * motion.velocity * up, axis=1)
    assert np.abs(length - 1).max() < 1e-9
    assert np.ptp(momentum) < 1e-9

    energy = TOP.energy(motion.q, motion.velocity)
    first, last = energy[:100_000], energy[-100_000:]
    print(f"|α| {np.ptp(length):.0e}, momentum {np.ptp(momentum):.0e}, energy {np.ptp(first):.3e} {np.ptp(last):.3e}")
    assert np.ptp(energy) < 1e-5 * energy[0]
    assert np.ptp(energy) < 1.001 * np.ptp(first)
    assert abs(last.mean() - first.mean()) < 0.01 * np.ptp(first)


@pytest.mark.parametrize("method", ["rk4", "rk8"])
def test_the_general_quotient_agrees_with_the_shortcut_for_the_sphere(method):
    quotient = HomogeneousSpace(Metric(SO3, [0.5, 0.5, 7]), [0, 0, 1])
    general = System(quotient, GRAVITY, mechanics=True).integrate(START, [1, 2, 0], 2, 100, method)
    shortcut = System(S2, GRAVITY, inertia=0.5, mechanics=True).integrate(START, [1, 2], 2, 100, method)
    assert_allclose(general.q, shortcut.q, atol=1e-12)
    assert_allclose(general.velocity, np.c_[shortcut.velocity, np.zeros(101)], atol=1e-12)


@pytest.mark.parametrize("method", ["rk4", "rk8", "variational"])
def test_steps_far_too_long_are_an_error(method):
    with pytest.raises(PlanningError, match="more steps") as caught:
        TOP.integrate(START, 100 * SPIN, 1000, 100, method)
    assert caught.value.code == ErrorCode.NOT_CONVERGED


@pytest.mark.parametrize("arguments", [(0, 10), (np.inf, 10), (1, 0), (1, 2.5), (1, 10, "euler")])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        TOP.integrate(START, SPIN, *arguments)
