"""The metric, the force law and the energies, against Pinocchio and their definitions."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from twins import MADE, SHIPPED, Twin, inertial, one_joint, state, twin

import ep_planner as ep
from ep_planner.dynamics import Model, Rayleigh, Springs
from ep_planner.geometry import SE3, SO3


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("name", [*SHIPPED, *MADE])
def test_dynamics_match_pinocchio(name):
    peer = twin(name)
    robot, model = peer.robot, Model(peer.robot)
    q, v, a = map(np.array, zip(*(state(model, seed) for seed in range(20)), strict=True))
    assert_close(robot.mass_matrix(q), [*map(peer.mass_matrix, q)])
    assert_close(robot.inverse_dynamics(q, v, a), [*map(peer.inverse_dynamics, q, v, a)])
    assert_close(model.forward_dynamics(q, v, a), [*map(peer.forward_dynamics, q, v, a)])
    p = model.momentum(q, v)
    assert_close(p, [peer.mass_matrix(at) @ rate for at, rate in zip(q, v, strict=True)])
    assert_close(model.velocity(q, p), v)
    assert_close(model.hamiltonian(q, p), [*map(peer.energy, q, v)])
    assert_close(model.lagrangian(q, v), np.sum(p * v, axis=1) - [*map(peer.energy, q, v)])


def test_a_floating_joint_is_pinocchios_free_flyer_with_its_linear_velocity_in_the_parents_frame():
    model, theirs = (
        Model(one_joint("floating", inertial(2, (0.1, 0.2, 0.25), '<origin xyz="0.1 0 0.2"/>'))),
        pin.Model(),
    )
    theirs.addJoint(0, pin.JointModelFreeFlyer(), pin.SE3.Identity(), "free")
    theirs.inertias[1] = pin.Inertia(2, np.array([0.1, 0, 0.2]), np.diag([0.1, 0.2, 0.25]))
    q, v, force = state(model)
    to_body = np.eye(6)
    to_body[:3, :3] = SE3.to_matrix(q)[:3, :3].T
    twist = to_body @ v
    rate = pin.aba(theirs, theirs.createData(), q, twist, to_body @ force)
    assert_close(to_body @ model.forward_dynamics(q, v, force), rate + np.r_[np.cross(v[3:], twist[:3]), 0, 0, 0])


@pytest.mark.parametrize(("name", "joints"), [("panda", [3, 0, 5]), ("every", [4, 1, 2]), ("geared", [2, 0])])
def test_some_joints_with_a_payload_and_other_gravity(name, joints):
    robot, theirs = twin(name).robot, twin(name).model.copy()
    whole, names = Model(robot), [robot.joint_names[i] for i in joints]
    q, v, a = state(whole)
    link, load = robot.joints[names[-1]].child, ep.Inertia(3.0, (0.05, 0.0, 0.1), (0.01, 0.02, 0.025))
    carrier = theirs.getJointId(names[-1])
    theirs.inertias[carrier] += pin.Inertia(3.0, np.array(load.centre), np.array(load.rotational))
    theirs.gravity.linear = np.array([1.0, -9.0, 2.0])
    positions = {joint: q[robot.q_slice(joint)] for joint in robot.joint_names}
    model = Model(robot, names, positions=positions, payloads={link: load}, gravity=(1, -9, 2))
    part, moving = np.r_[tuple(map(robot.v_slice, names))], np.zeros(len(v))
    moving[part] = 1.0
    force = Twin(robot, theirs).inverse_dynamics(q, moving * v, moving * a)[part]
    assert_close(model.inverse_dynamics(model.configuration({}), v[part], a[part]), force)
    assert_close(model.forward_dynamics(model.configuration({}), v[part], force), a[part])


@pytest.mark.parametrize("name", ["ur10", "short", "geared"])
def test_christoffel_symbols_are_the_derivatives_of_pinocchios_metric(name):
    peer, step = twin(name), 1e-5
    model = Model(peer.robot)
    q, v, _ = state(model)

    def metric(x):
        jacobian = model.space.jac_right(x)
        return jacobian.T @ peer.mass_matrix(model.space.integrate(q, x)) @ jacobian

    d = np.array([metric(x) - metric(-x) for x in step * np.eye(len(v))]) / (2 * step)
    lowered = (np.einsum("jlk->ljk", d) + np.einsum("klj->ljk", d) - d) / 2
    symbols = model.christoffel(q)
    assert_allclose(symbols, np.tensordot(np.linalg.inv(metric(0 * v)), lowered, 1), atol=1e-6)
    weight = peer.inverse_dynamics(q, 0 * v, 0 * v)
    assert_close(-symbols @ v @ v, peer.forward_dynamics(q, v, weight))
    assert_close(model.christoffel([q, q])[1], symbols)


def test_springs_pull_down_the_gradient_of_their_energy():
    robot = twin("every").robot
    stiffness = {"joint0": [5, 6, 7], "joint1": [1, 2, 4], "joint3": 3, "joint6": [9, 8, 7, 3, 2, 1]}
    turned = SO3.exp([0.3, -0.5, 0.2])
    model = Model(robot, springs=Springs(stiffness, {"joint1": turned, "joint3": turned}), gravity=(0, 0, 0))
    q, rest = state(model)[0], np.zeros(model.space.nv)
    ahead, behind = (model.hamiltonian(model.space.integrate(q, h * np.eye(len(rest))), rest) for h in (1e-6, -1e-6))
    assert_allclose(model.inverse_dynamics(q, rest, rest), (ahead - behind) / 2e-6, atol=1e-7)
    bent = model.configuration({"joint1": SO3.integrate(turned, [0, 0, 0.5]), "joint3": turned})
    assert model.hamiltonian(bent, rest) == pytest.approx(4 * 0.5**2 / 2)


def test_dissipation_is_the_gradient_of_rayleighs_function():
    robot, laws = one_joint("prismatic", inertial(2.0), "1 0 0"), Rayleigh(3, stretched=5, cubic=7)
    model = Model(robot, springs=Springs(11, {"joint": 0.1}), dissipation=laws)
    x, v = 0.4 - 0.1, -1.5
    assert_close(model.forward_dynamics(0.4, v, 1.0), [(1.0 - 11 * x - (3 + 5 * x**2) * v - 7 * v**3) / 2])


def test_batches_broadcast_and_leave_their_arguments_alone():
    model = Model(twin("short").robot)
    q, v = model.space.random(0, 6).reshape(2, 3, -1), np.ones((3, 5))
    assert_close(model.forward_dynamics(q, v, [0] * 5)[1, 2], model.forward_dynamics(q[1, 2], v[2], np.zeros(5)))
    assert model.velocity(q[0], v).shape == v.shape
    assert (v == 1).all()
    assert model.robot.mass_matrix(q[:0]).shape == (0, 3, 5, 5)
    assert model.hamiltonian(q, v).shape == (2, 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda r: r.mass_matrix([0.0] * 5), "q must have 6 numbers"),
        (lambda r: r.mass_matrix([0.0] * 6), r"q\[1:5\] is no unit quaternion"),
        (lambda r: r.inverse_dynamics(r.configuration({}), [np.nan] * 5, [0] * 5), "v holds a number that is not"),
        (lambda r: r.inverse_dynamics(r.configuration({}), np.ones((2, 5)), np.ones((3, 5))), "do not broadcast"),
        (lambda r: Model("arm.urdf"), "of type Robot"),
        (lambda r: Model(r, ["knee"]), "'knee' is not one of"),
        (lambda r: Model(r, ["joint0", "joint0"]), "each named once"),
        (lambda r: Model(r, "joint0"), "a list of joints"),
        (lambda r: Model(r, 3), "a list of joints"),
        (lambda r: Model(r, positions=[0.0]), "positions must be a mapping"),
        (lambda r: Model(r).configuration([0.0]), "positions must be a mapping"),
        (lambda r: Model(r, payloads=ep.Inertia(1)), "payloads must be a mapping"),
        (lambda r: Model(r, springs=Springs(1, np.zeros(6))), "rest must be a mapping"),
        (lambda r: Model(r, positions={"knee": 1}), "no joints named"),
        (lambda r: Model(r, payloads={"hand": ep.Inertia(1)}), "payload is on 'hand'"),
        (lambda r: Model(r, payloads={"link0": 3.0}), "of type Inertia"),
        (lambda r: Model(r, springs=Springs({"joint1": [1, 2]})), "stiffness of 'joint1'"),
        (lambda r: Model(r, dissipation=Rayleigh(cubic=-1)), "none negative"),
        (lambda r: Model(r, gravity=9.81), "gravity must have 3"),
        (lambda r: Model(twin("wand").robot, springs=Springs({"joint1": [1, 2]})), "one stiffness"),
        (lambda r: Model(one_joint("ball", "")), "give its moving links an <inertial>"),
        (
            lambda r: Model(one_joint("ball", inertial(1, origin='<origin xyz="0 0 1"/>'))).velocity(
                [0, 0, 0, 1], [0] * 3
            ),
            "joint 'joint' moves no mass",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(ep.InputError, match=cause):
        call(twin("short").robot)
