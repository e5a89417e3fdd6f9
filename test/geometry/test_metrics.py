"""Metrics and homogeneous spaces against closed forms and scipy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from ep_planner.errors import InputError
from ep_planner.geometry import S2, SE2, SE3, SO2, SO3, HomogeneousSpace, Metric, Rn

E1, E2, E3 = np.eye(3)
SPHERE = HomogeneousSpace(Metric(SO3), [E3])
TOOL = HomogeneousSpace(Metric(SE3), [np.eye(6)[5]])  # R³ × S²: the pose of a tool whose roll does not matter


@pytest.mark.parametrize("group", [SO3, SE2, SE3, SO3 * Rn(1)], ids=repr)
def test_connection_is_levi_civita(group):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(group.nv, group.nv))
    metric = Metric(group, root @ root.T + np.eye(group.nv))
    x, y, z, w = rng.normal(size=(4, group.nv))
    inner, nabla, curvature = metric.inner, metric.connection, metric.curvature
    assert inner(metric.ad_dagger(x, y), z) == pytest.approx(inner(y, group.ad(x) @ z))
    assert_allclose(nabla(x, y) - nabla(y, x), group.ad(x) @ y, atol=1e-12)
    assert inner(nabla(z, x), y) == pytest.approx(-inner(x, nabla(z, y)))
    assert_allclose(curvature(x, y, z) + curvature(y, z, x) + curvature(z, x, y), 0, atol=1e-11)
    assert inner(curvature(x, y, z), w) == pytest.approx(inner(curvature(z, w, x), y))


def test_bi_invariant_metrics():
    assert Metric(SO3 * SO2 * Rn(1), [2, 2, 2, 5, 7]).is_bi_invariant
    assert not any(metric.is_bi_invariant for metric in (Metric(SO3, [1, 1, 2]), Metric(SE2), Metric(SE3)))
    metric = Metric(SO3, 4.0)
    assert_allclose(metric.connection(E1, E2), E3 / 2)
    assert_allclose(metric.curvature(E1, E2, E2), E1 / 4)
    assert metric.distance(SO3.identity, SO3.exp([0, 3, 0])) == pytest.approx(6)


@pytest.mark.parametrize("inertia", [[2.0, 3.0, 4.0], [0.05, 1.0, 20.0]])
def test_exp_is_the_free_rigid_body(inertia):
    def rates(_, state):
        omega, rotation = state[:3], state[3:].reshape(3, 3)
        return np.r_[np.cross(inertia * omega, omega) / inertia, np.cross(rotation, omega).ravel()]

    start, omega = SO3.random(0), np.array([1.0, -2.0, 0.7])
    state = np.r_[omega, SO3.to_matrix(start).ravel()]
    end = solve_ivp(rates, (0, 1), state, "DOP853", rtol=1e-13, atol=1e-13).y[3:, -1]
    assert_allclose(SO3.to_matrix(Metric(SO3, inertia).exp(start, omega)).ravel(), end, atol=1e-10)


def test_geodesics_of_se3_are_straight_lines_with_a_steady_turn():
    q0, q1 = SE3.random(1, 6), SE3.random(2, 6)
    r0, r1 = Rotation.from_quat(q0[:, 3:]), Rotation.from_quat(q1[:, 3:])
    expected = np.c_[r0.inv().apply(q1[:, :3] - q0[:, :3]), (r0.inv() * r1).as_rotvec()]
    assert_allclose(Metric(SE3).log(q0, q1), expected, atol=1e-9)


def test_log_inverts_exp_and_distance_is_symmetric():
    metric = Metric(SO3, [1, 2, 5])
    q0, q1 = SO3.random(3, 10), SO3.random(4, 10)
    velocity = metric.log(q0, q1)
    assert_allclose(SO3.difference(metric.exp(q0, velocity), q1), 0, atol=1e-9)
    assert_allclose(metric.distance(q1, q0), metric.norm(velocity), atol=1e-9)
    assert (metric.norm(velocity) < metric.norm(SO3.difference(q0, q1))).all()
    assert metric.distance(q0[0], q0[0]) < 1e-14


def test_sphere_splits_and_is_symmetric():
    assert_allclose(SPHERE.horizontal([1, 2, 3]), [1, 2, 0], atol=1e-15)
    assert_allclose(SPHERE.vertical([1, 2, 3]), [0, 0, 3], atol=1e-15)
    assert SPHERE.is_symmetric and SPHERE.dimension == 2
    assert_allclose(SPHERE.connection(E1, E2), 0, atol=1e-15)
    assert_allclose(SPHERE.horizontal(SPHERE.metric.connection(E1, E3)), -E2 / 2)  # not for a vertical argument


def test_nearest_point_on_a_fibre():
    twisted = SO3.multiply(SO3.exp(E1 / 2), SO3.exp(math.pi / 2 * E3))
    assert np.linalg.norm(SPHERE.horizontal(SO3.log(twisted))) == pytest.approx(0.554, abs=1e-3)  # no distance
    assert SPHERE.distance(SO3.identity, twisted) == pytest.approx(0.5, abs=1e-10)
    assert_allclose(SO3.log(SPHERE.nearest(SO3.identity, twisted)), E1 / 2, atol=1e-10)
    q0, q1 = SO3.random(5, 20), SO3.random(6, 20)
    assert_allclose(SPHERE.log(q0, q1), np.c_[S2.difference(q0, q1), np.zeros(20)], atol=1e-9)


def test_lift_of_an_octant_twists_by_its_area():
    corners, t = [E3, E1, E2, E3], np.linspace(0, 1, 10)[:, None]
    directions = np.concatenate([(1 - t) * corners[i] + t * corners[i + 1] for i in range(3)])
    path = S2.from_direction(directions)
    path[1:] = SO3.integrate(path[1:], np.random.default_rng(0).uniform(-3, 3, (29, 1)) * E3)
    lift = SPHERE.lift(path)
    assert_allclose(S2.difference(lift, path), 0, atol=1e-13)
    assert_allclose(SPHERE.vertical(SO3.difference(lift[:-1], lift[1:])), 0, atol=1e-13)
    assert_allclose(SO3.log(lift[-1]), math.pi / 2 * E3, atol=1e-12)


def test_a_space_that_is_not_symmetric():
    assert not TOOL.is_symmetric and TOOL.dimension == 5
    x, turn = np.eye(6)[0], np.eye(6)[4]
    assert_allclose(TOOL.connection(turn, x), [0, 0, -1, 0, 0, 0], atol=1e-15)
    q0, q1 = SE3.random(7, 5), SE3.random(8, 5)
    apart = np.c_[q1[:, :3] - q0[:, :3], S2.difference(q0[:, 3:], q1[:, 3:])]
    assert_allclose(TOOL.distance(q0, q1), np.linalg.norm(apart, axis=1), atol=1e-9)


def test_a_space_whose_fibres_do_not_commute():
    """(SO(3) × SO(3)) / SO(3) is SO(3), through a b⁻¹."""
    pairs = SO3 * SO3
    space = HomogeneousSpace(Metric(pairs), np.c_[np.eye(3), np.eye(3)])
    assert space.is_symmetric

    def project(q):
        return SO3.multiply(q[..., :4], SO3.inverse(q[..., 4:]))

    q0, q1 = pairs.random(9, 5), pairs.random(10, 5)
    assert_allclose(space.distance(q0, q1), Metric(SO3).distance(project(q0), project(q1)) / math.sqrt(2), atol=1e-9)
    path = pairs.interpolate(q0[0], q1[0], np.linspace(0, 1, 12))
    lift = space.lift(path)
    assert_allclose(SO3.difference(project(lift), project(path)), 0, atol=1e-13)
    assert_allclose(space.vertical(pairs.difference(lift[:-1], lift[1:])), 0, atol=1e-13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Metric(SO3, [1, 0, 1]), "not positive definite"),
        (lambda: Metric(SO3, -1), "not positive definite"),
        (lambda: Metric(SO3, np.triu(np.ones((3, 3)))), "not symmetric"),
        (lambda: Metric(SO3, [1, 2]), "3×3"),
        (lambda: Metric(S2), "needs a Group"),
        (lambda: HomogeneousSpace(Metric(SO3, [1, 2, 3]), [E3]), "changes along the fibres"),
        (lambda: HomogeneousSpace(Metric(SO3), [E1, E2]), "no subalgebra"),
        (lambda: HomogeneousSpace(Metric(SO3), [E1, E1]), "independent"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
