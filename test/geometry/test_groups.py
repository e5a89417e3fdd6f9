"""The groups against Pinocchio, scipy's matrix exponential, published values and their own laws."""

import math

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from ep_planner.errors import InputError
from ep_planner.geometry import S2, SE2, SE3, SO2, SO3, Rn

PEERS = {
    Rn(3): pin.liegroups.Rn(3),
    SO2: pin.liegroups.SO2(),
    SO3: pin.liegroups.SO3(),
    SE2: pin.liegroups.SE2(),
    SE3: pin.liegroups.SE3(),
    SO2 * SE3 * Rn(2) * SE2: pin.liegroups.SO2() * pin.liegroups.SE3() * pin.liegroups.Rn(2) * pin.liegroups.SE2(),
}
ANGULAR = {SO2: [0], SO3: [0, 1, 2], SE2: [2], SE3: [3, 4, 5]}
ANGLES = [0.0, 1e-200, 1e-12, 1e-8, 1e-5, 1e-3, 0.1999, 0.2001, 1.0, 3.0, math.pi - 1e-6, math.pi - 1e-12]
every_group = pytest.mark.parametrize("group", PEERS, ids=repr)
matrix_groups = pytest.mark.parametrize("group", ANGULAR, ids=repr)


def assert_same(group, q0, q1, atol=1e-12):
    assert_allclose(group.difference(q0, q1), 0, atol=atol, equal_nan=False)


def tangents_at_all_angles(group):
    v = np.random.default_rng(0).normal(size=(len(ANGLES), group.nv))
    axes = v[:, ANGULAR[group]]
    v[:, ANGULAR[group]] = axes / np.linalg.norm(axes, axis=1, keepdims=True) * np.c_[ANGLES]
    return v


def hat(group, v):
    x, y, z = v[-3:] if group in (SO3, SE3) else (0, 0, v[-1])
    n = 3 if group in (SO3, SE3) else 2
    matrix = np.zeros((n + 1, n + 1))
    matrix[:n, :n] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])[:n, :n]
    if group in (SO2, SO3):
        return matrix[:n, :n]
    matrix[:n, n] = v[:n]
    return matrix


@every_group
def test_operations_match_pinocchio(group):
    peer, rng = PEERS[group], np.random.default_rng(1)
    assert (group.nq, group.nv) == (peer.nq, peer.nv)
    assert_allclose(group.identity, peer.neutral)
    for q0, q1 in zip(group.random(rng, 100), group.random(rng, 100), strict=True):
        v, d = rng.uniform(-1.5, 1.5, group.nv), peer.difference(q0, q1)
        assert_allclose(group.difference(q0, q1), d, atol=1e-9, rtol=0)
        assert_allclose(group.integrate(q0, v), peer.integrate(q0, v), atol=1e-9, rtol=0)
        assert_same(group, group.interpolate(q0, q1, 0.3), peer.interpolate(q0, q1, 0.3), 1e-9)
        assert_allclose(group.jac_right(v), peer.dIntegrate_dv(q0, v), atol=1e-9, rtol=0)
        assert_allclose(group.Ad(group.exp(-v)), peer.dIntegrate_dq(q0, v), atol=1e-9, rtol=0)
        assert_allclose(group.jac_right_inv(d), peer.dDifference(q0, q1, pin.ARG1), atol=1e-9, rtol=0)
        assert_allclose(-group.jac_left_inv(d), peer.dDifference(q0, q1, pin.ARG0), atol=1e-9, rtol=0)


def test_spatial_algebra_matches_pinocchio():
    rng = np.random.default_rng(2)
    q, v, f = SE3.random(rng), rng.normal(size=6), rng.normal(size=6)
    pose, motion, force = pin.XYZQUATToSE3(q), pin.Motion(v), pin.Force(f)
    assert_allclose(SE3.Ad(q), pose.action, atol=1e-12)
    assert_allclose(SE3.ad(v), motion.action, atol=1e-12)
    assert_allclose(SE3.Ad_dual(q) @ f, pose.actInv(force).vector, atol=1e-12)
    assert_allclose(SE3.ad_dual(v) @ f, -motion.cross(force).vector, atol=1e-12)


@matrix_groups
def test_accurate_from_zero_to_pi(group):
    v = tangents_at_all_angles(group)
    q = group.exp(v)
    assert_allclose(group.to_matrix(q), [expm(hat(group, row)) for row in v], atol=1e-14, rtol=0)
    assert_allclose(group.log(q), v, atol=1e-14, rtol=0)
    assert_allclose(group.jac_right(v) @ group.jac_right_inv(v) - np.eye(group.nv), 0, atol=1e-12)
    assert_same(group, group.from_matrix(group.to_matrix(q)), q, 1e-14)


@every_group
def test_group_laws(group):
    rng = np.random.default_rng(3)
    a, b, c = (group.random(rng, 200) for _ in range(3))
    x, y = rng.normal(size=(2, 200, group.nv))
    times = group.multiply
    assert_same(group, times(times(a, b), c), times(a, times(b, c)))
    assert_same(group, times(a, group.identity), a)
    assert_same(group, times(group.inverse(a), a), group.identity)
    assert_same(group, group.integrate(a, group.difference(a, b)), b)
    assert_same(group, times(group.exp(np.einsum("nij,nj->ni", group.Ad(a), x)), a), group.integrate(a, x))
    assert_allclose(group.Ad(times(a, b)), group.Ad(a) @ group.Ad(b), atol=1e-12)
    assert_allclose(group.jac_left(3 * x), group.Ad(group.exp(3 * x)) @ group.jac_right(3 * x), atol=1e-11)
    bracket = np.einsum("nij,nj->ni", group.ad(x), y)
    assert_allclose(group.ad(bracket), group.ad(x) @ group.ad(y) - group.ad(y) @ group.ad(x), atol=1e-12)  # Jacobi
    assert_allclose(group.Ad(group.exp(x[0])), expm(group.ad(x[0])), atol=1e-12)


def test_reference_values():
    step = SE2.difference([1, 1, math.sqrt(0.5), math.sqrt(0.5)], [3, -1, 0, -1])
    assert_allclose(step, [3.332162203619, -1.380226776766, -2.356194490192], atol=1e-10, rtol=0)

    start = [1, 1, 1, *Rotation.from_euler("ZY", [math.pi / 2, math.pi / 8]).as_quat()]
    goal = [4, 3, 3, *Rotation.from_euler("ZYX", [-math.pi, math.pi / 3, math.pi / 4]).as_quat()]
    step = [-1.509838964335, -3.587545424285, 2.094958742574, -0.374714658810, 0.887793618257, 0.867920527238]
    middle = [2.748598180442, 1.402498339358, 2.224604389979]
    middle += [-0.316430701513, 0.247580525595, 0.787858813837, 0.466748308990]
    assert_allclose(SE3.difference(start, goal), step, atol=1e-10, rtol=0)
    assert_allclose(SE3.interpolate(start, goal, 0.5), middle, atol=1e-10, rtol=0)

    swing = S2.difference(S2.identity, SO3.exp([0.3, -0.2, 0.5]))
    assert_allclose(swing, [0.336895640907, -0.117391405560], atol=1e-10, rtol=0)


def test_sphere_follows_great_circles():
    rng = np.random.default_rng(4)
    q0, q1 = S2.random(rng, 50), S2.random(rng, 50)
    p0, p1 = S2.to_direction(q0), S2.to_direction(q1)
    assert_allclose(p0, Rotation.from_quat(q0).apply([0, 0, 1]), atol=1e-14)
    assert_allclose(np.linalg.norm(S2.difference(q0, q1), axis=1), np.arccos(np.sum(p0 * p1, axis=1)), atol=1e-12)
    assert_same(S2, S2.interpolate(q0, q1, 0.5), S2.from_direction(p0 + p1))
    antipode = S2.from_direction([0, 0, -2])
    assert_allclose(S2.to_direction(S2.interpolate(S2.identity, antipode, 1.0)), [0, 0, -1], atol=1e-14)


def test_batches_broadcast_and_arguments_are_left_alone():
    q0, q1 = SE3.random(0, 4) * (1 + 1e-6), SE3.random(1, 5)
    before = q0.copy()
    table = SE3.difference(q0[:, None], q1)
    assert_allclose(table[2, 3], SE3.difference(q0[2], q1[3]))
    assert (q0 == before).all()
    assert SE3.interpolate(q0[0], q1[0], np.linspace(0, 1, 9)).shape == (9, 7)
    assert SE3.Ad(q0[:0]).shape == (0, 6, 6)
    assert ((SO2**2 * S2).nq, (SO2**2 * S2).nv) == (8, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SO3.log([0, 0, 0, 2]), "not on SO3"),
        (lambda: SO3.log([0, 0, 0, 0]), "not on SO3"),
        (lambda: SE2.log([1, 1, 0.3]), "must have 4 numbers"),
        (lambda: SO3.exp([0, math.nan, 0]), "not finite"),
        (lambda: SO3.exp("north"), "array of numbers"),
        (lambda: SO3.difference(SO3.random(0, 2), SO3.random(0, 3)), "do not broadcast"),
        (lambda: SO3.from_matrix(2 * np.eye(3)), "no rotation"),
        (lambda: SO3.from_matrix(np.diag([1, 1, -1])), "reflection"),
        (lambda: SO3.from_matrix(np.eye(4)), "3×3"),
        (lambda: SE2.from_matrix(np.diag([1, 1, 2])), "last row"),
        (lambda: (SO2 * SO2).to_matrix([1, 0, 1, 0]), "have matrices"),
        (lambda: S2.from_direction([0, 0, 0]), "zero"),
        (lambda: Rn(0), "at least 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
