"""Two-point problems through the shared minimiser and multiple shooting. Distances are measured with scipy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation, Slerp

from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry import S2, SE2, SE3, SO2, SO3, HomogeneousSpace, Metric, Rn
from ep_planner.reduction import GroupPotential, Obstacle, System, UniformField, optimal_control

START, MIDDLE, GOAL = SO3.identity, SO3.exp([1, 0, 0]), SO3.exp([2, 0, 0])
SPHERE = HomogeneousSpace(Metric(SO3), [0, 0, 1])


def angles(space, q, centre):
    rotations, other = Rotation.from_quat(q), Rotation.from_quat(centre)
    if space is SO3:
        return (rotations.inv() * other).magnitude()
    return np.arccos(np.clip(rotations.apply([0, 0, 1]) @ other.apply([0, 0, 1]), -1, 1))


def least_angle(space, motion, centre):
    dense = Slerp(motion.times, Rotation.from_quat(motion.q))(np.linspace(0, motion.times[-1], 5000))
    return angles(space, dense.as_quat(), centre).min()


@pytest.mark.parametrize(
    ("space", "action", "clearance"),
    [(SO3, 2.45761236, 0.48046979), (S2, 2.30922934, 0.48111244), (SPHERE, 2.30922934, 0.48111244)],
    ids=["SO3", "S2", "SO3/SO2"],
)
def test_reference_minimisers(space, action, clearance):
    system = System(space, Obstacle(MIDDLE, height=10, steepness=2, reach=0.5))
    motion = system.connect(START, GOAL, refine=True)
    assert motion.action == pytest.approx(action, abs=1e-7)
    assert angles(space, motion.q, MIDDLE).min() == pytest.approx(clearance, abs=1e-7)
    assert np.ptp(system.energy(motion.q, motion.velocity)) < 1e-6
    assert 0 < action - system.connect(START, GOAL, steps=200).action < 2.5e-5


@pytest.mark.parametrize("space", [SO3, S2], ids=repr)
@pytest.mark.parametrize("offset", [0.0, 0.05, 0.2])
@pytest.mark.parametrize("height", [10, 100, 1000])
@pytest.mark.parametrize("steepness", [2, 4, 8])
def test_obstacles_are_avoided(space, offset, height, steepness):
    centre = SO3.integrate(MIDDLE, [0, offset, 0])
    system = System(space, Obstacle(centre, height=height, steepness=steepness, reach=0.4))
    for refine in (False, True):
        motion = system.connect(START, GOAL, refine=refine)
        assert_allclose(space.difference(motion.q[[0, -1]], [START, GOAL]), 0, atol=1e-12)
        assert 0.95 * 0.4 < least_angle(space, motion, centre) < 0.4
        assert system.clearance(motion)[0] == pytest.approx(least_angle(space, motion, centre), abs=4e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_bump_chosen_for_a_clearance_keeps_it(seed):
    rng, space = np.random.default_rng(seed), (SO3, S2)[seed % 2]
    start, clearance, duration = space.random(rng), 10 ** rng.uniform(-1.7, -0.5), 10 ** rng.uniform(-2, 2)
    step = rng.normal(size=space.nv)
    goal = space.integrate(start, 2.5 * step / np.linalg.norm(step))
    centres = space.integrate(
        space.interpolate(start, goal, [0.3, 0.7]), rng.normal(size=(2, space.nv)) * clearance / 3
    )
    inertia = 10 ** rng.uniform(-2, 2) * (rng.uniform(1, 2, 3) if space is SO3 else 1)
    motion = System(space, [Obstacle(c, clearance) for c in centres], inertia=inertia).connect(start, goal, duration)
    assert min(least_angle(space, motion, centre) for centre in centres) >= clearance


def on_the_circle(height, clearance, **options):
    system = System(SO2, Obstacle(SO2.exp(1.0), clearance, height=height, steepness=2, reach=0.3))
    return system.connect(SO2.exp(0.0), SO2.exp(2.0), **options)


@pytest.mark.parametrize(("height", "steps"), [(10, None), (1000, None), (10_000, 20)])
def test_on_the_circle_the_path_goes_the_other_way_round(height, steps):
    motion = on_the_circle(height, 0.15, steps=steps)
    assert motion.action == pytest.approx(9.172838188, abs=1e-9)
    assert_allclose(motion.velocity, 2 - math.tau, atol=1e-5)


def test_a_bump_that_may_be_crossed_is_while_that_is_cheaper():
    def crossing_action(height):
        """By quadrature, as ½ v² - V is constant."""
        q = np.linspace(0, 2, 4001)
        bump = System(SO2, Obstacle(SO2.exp(1.0), height=height, reach=0.3)).potential(SO2.exp(q[:, None]))
        energy = brentq(lambda e: trapezoid((2 * (e + bump)) ** -0.5, q) - 1, 0.1, 10)
        return trapezoid(np.sqrt(2 * (energy + bump)), q) - energy

    assert brentq(lambda height: crossing_action(height) - 9.172838188, 100, 200) == pytest.approx(132.3047, abs=1e-4)
    assert on_the_circle(10, 0.0, refine=True).action == pytest.approx(crossing_action(10), abs=1e-6)
    assert (on_the_circle(125, 0.0).velocity > 0).all()
    assert (on_the_circle(140, 0.0).velocity < 0).all()


@pytest.mark.parametrize("steps", [None, 4])
def test_a_shut_way_is_an_error_even_if_a_step_could_jump_it(steps):
    with pytest.raises(PlanningError, match="clearance") as caught:
        System(Rn(1), Obstacle([0.9], 0.05)).connect([0.0], [3.0], steps=steps)
    assert caught.value.code == ErrorCode.NO_PATH


def test_an_end_inside_an_obstacle_is_an_error():
    system = System(S2, Obstacle(SO3.integrate(MIDDLE, [0.1, 0, 2]), 0.3))
    for ends, code in (((MIDDLE, GOAL), ErrorCode.START_IN_COLLISION), ((START, MIDDLE), ErrorCode.GOAL_IN_COLLISION)):
        with pytest.raises(InputError, match="inside obstacle 0") as caught:
            system.connect(*ends)
        assert caught.value.code == code


def quadratic(w):
    return 4.5 * np.sum(w * w), 9.0 * w


def test_a_potential_of_ones_own_gives_the_closed_form():
    """q'' = ±9 q."""
    for mechanics, wave in ((False, np.sinh), (True, np.sin)):
        system = System(Rn(1), GroupPotential(quadratic, [0.0]), mechanics=mechanics)
        motion = system.connect([0.0], [1.0], 0.5, refine=True)
        assert_allclose(motion.q[:, 0], wave(3 * motion.times) / wave(1.5), atol=1e-8)


def test_an_action_with_no_minimum_does_not_converge():
    with pytest.raises(PlanningError) as caught:
        System(Rn(1), GroupPotential(quadratic, [0.0]), mechanics=True).connect([0.0], [1.0], 2.0)
    assert caught.value.code == ErrorCode.NOT_CONVERGED


@pytest.mark.parametrize(("group", "inertia"), [(SO3, [1, 2, 5]), (SE2, [1, 3, 2]), (SE3, [1, 1, 2, 1, 2, 3])])
def test_with_no_potential_the_motion_is_the_geodesic(group, inertia):
    start, metric = group.random(0), Metric(group, inertia)
    velocity = np.random.default_rng(1).uniform(-1, 1, group.nv)
    motion = System(group, inertia=inertia).connect(start, metric.exp(start, velocity), 2.0, refine=True)
    assert_allclose(2 * motion.velocity[0], velocity, atol=1e-8)
    assert motion.action == pytest.approx(metric.inner(velocity, velocity) / 4, abs=1e-8)


def test_the_minimisers_path_is_the_variational_integrators():
    potentials = [Obstacle(MIDDLE, height=10, reach=0.5), UniformField([0, 1, 1], [0.2, 0.1, 0.3])]
    system = System(SO3, potentials, inertia=[1, 2, 3])
    motion = system.connect(START, GOAL, steps=100)
    for i in range(0, 100, 10):
        flown = system.integrate(motion.q[i], motion.velocity[i], 0.1, 10, "variational")
        assert_allclose(SO3.difference(flown.q, motion.q[i : i + 11]), 0, atol=1e-6)


def test_an_obstacle_on_a_second_homogeneous_space():
    """SE(2)/SO(2) is the plane."""
    plane = HomogeneousSpace(Metric(SE2), [0, 0, 1])
    shape = {"height": 20, "reach": 0.4}
    motion = System(plane, Obstacle([1, 0.1, 0, 1], **shape)).connect([0, 0, 0.6, 0.8], [2, 0, -1, 0], refine=True)
    flat = System(Rn(2), Obstacle([1, 0.1], **shape)).connect([0, 0], [2, 0], steps=len(motion.q) // 4, refine=True)
    assert_allclose(motion.q[:, :2], flat.q, atol=1e-7)
    assert_allclose(motion.q[:, 2:] - [0.6, 0.8], 0, atol=1e-7)


def test_knots_are_passed_on_time():
    corners = S2.from_direction([[0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    motion = System(S2).through(corners, [1, 2, 4, 5], steps=10)
    assert_allclose(motion.times[::10], [1, 2, 4, 5])
    assert_allclose(S2.difference(motion.q[::10], corners), 0, atol=1e-12)
    assert motion.action == pytest.approx(0.5 * (math.pi / 2) ** 2 * (1 + 1 / 2 + 1))
    assert_allclose(SO3.log(motion.q[-1]), [0, 0, math.pi / 2], atol=1e-6)  # the lift twists by the area enclosed
    with pytest.raises(InputError, match="increasing time"):
        System(S2).through(corners, [0, 1, 1, 2])


def test_controls_drive_the_system_along_the_path():
    """p' = p × ω, beside a revolute joint; each has its own obstacle."""

    def inverse(q, xi):
        return np.r_[xi[0], -SO3.to_matrix(q[2:]) @ [xi[1], xi[2], 0]]

    obstacles = [Obstacle(SO2.exp(1.0), 0.2, factors=[0]), Obstacle(MIDDLE, 0.3, factors=[1])]
    knots = [np.r_[SO2.exp(0.0), START], np.r_[SO2.exp(2.0), GOAL]]
    motion, u = optimal_control(SO2 * S2, knots, [0, 1], obstacles, inverse=inverse, refine=True)
    p = S2.to_direction(motion.q[:, 2:])
    assert_allclose(u[:, 0], 2 - math.tau, atol=1e-8)
    assert_allclose(np.gradient(p, motion.times, axis=0, edge_order=2), np.cross(p, u[:, 1:]), atol=2e-3)
    assert angles(S2, motion.q[:, 2:], MIDDLE).min() > 0.3


def test_controls_set_the_metric():
    gearing = np.array([[1.0, 0.5, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 1.5]])
    goal = SO3.exp([1, 0.5, -0.7])
    motion, u = optimal_control(SO3, [START, goal], [0, 1], inverse=lambda q, xi: gearing @ xi, refine=True)
    assert_allclose(np.linalg.norm(u, axis=1), Metric(SO3, gearing.T @ gearing).distance(START, goal), atol=1e-7)
    assert motion.action < 0.49 * np.sum((gearing @ SO3.log(goal)) ** 2)


def test_controls_that_are_no_metric_are_refused():
    """For q' = (1 + q) u the straight path costs 0.25, but the optimum, straight in log(1 + q), 0.2402."""
    with pytest.raises(InputError, match="not optimal"):
        optimal_control(Rn(1), [[0], [1]], [0, 1], inverse=lambda q, v: v / (1 + q))
    assert optimal_control(Rn(1), [[0], [math.log(2)]], [0, 1])[0].action == pytest.approx(0.2402, abs=5e-5)
