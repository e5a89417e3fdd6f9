"""Fuzzy bands and simulated tracking, against closed forms and Pinocchio."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from twins import inertial, one_joint, twin

import ep_planner as ep
from ep_planner.dynamics import Fuzzy, Model, Noise, Rayleigh, Servo, Springs, fuzzy_band, hamiltonian_flow, track

BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
STAYING = ep.Trajectory(["joint"], [0, 1], *np.zeros((3, 2, 1)))
RISING = ep.Trajectory(["joint"], [0, 1], [[0], [0.5]], *np.zeros((2, 2, 1)))
SPRINGY = Servo(stiffness=1000.0, damping=150.0)


def lift(effort=0, **options):
    """A ball of 2 kg and 0.1 m on an upright rail."""
    return Model(one_joint("prismatic", inertial(2.0) + BALL, effort=effort), **options)


def test_a_fuzzy_spring_swings_within_the_closed_form_of_each_level():
    def swing(values, seed):
        model = lift(springs=Springs(values["stiffness"]), gravity=(0, 0, 0))
        return hamiltonian_flow(model, values["start"], 0.0, 0.5, 500).q[:, 0]

    parameters = {"stiffness": Fuzzy(2, 8, 10), "start": Fuzzy(0.8, 1, 1.2)}
    band, t = fuzzy_band(swing, parameters, levels=(1, 0, 0.5), runs=5), np.linspace(0, 0.5, 501)
    assert band.levels.tolist() == [0, 0.5, 1]
    assert_allclose(band.upper, [x * np.cos((k / 2) ** 0.5 * t) for x, k in ((1.2, 2), (1.1, 5), (1, 8))], atol=1e-6)
    assert_allclose(band.lower, [x * np.cos((k / 2) ** 0.5 * t) for x, k in ((0.8, 10), (0.9, 9), (1, 8))], atol=1e-6)


def test_bands_nest_even_where_the_extreme_lies_within_and_follow_their_seed():
    def bump(values, seed):
        return [-sum(x * x for x in values.values()), np.random.default_rng(seed).normal()]

    parameters = dict.fromkeys("abcdef", Fuzzy(-1, 0, 2))
    band, again, other = (fuzzy_band(bump, parameters, seed=seed) for seed in (1, 1, 2))
    assert_allclose(band.upper[:, 0], 0.0)
    assert_allclose(band.lower[:, 0], [-24, -6, 0])
    assert band.lower[2, 1] < band.upper[2, 1]
    assert (band.upper == again.upper).all()
    assert (band.upper != other.upper).any()


def test_a_wrong_mass_sags_by_its_weight_over_the_stiffness():
    scene = ep.Scene()
    scene.add("floor", ep.Box(1, 1, 0.1), ep.Pose((0, 0, -0.2)))
    model = lift(payloads={"body": ep.Inertia(1.0)})
    masses = {"link_masses": Fuzzy(0.9, 1, 1.1), "payload_masses": {"body": Fuzzy(0.5, 1, 2)}}
    run = track(model, STAYING, SPRINGY, scene, settle=2.0, runs=4, **masses)
    heavier, lighter = np.array([1.2, 0.6, 0]), np.array([0.7, 0.35, 0])
    assert_allclose(run.error.lower[:, -1, 0], -heavier * 9.81 / 1000, atol=1e-9)
    assert_allclose(run.error.upper[:, -1, 0], lighter * 9.81 / 1000, atol=1e-9)
    assert_allclose(run.torque.upper[:, -1, 0], (3 + heavier) * 9.81, atol=1e-6)
    assert run.margin == pytest.approx(1.2 * 9.81 / 1000)
    assert_allclose(run.planned_clearance, 0.05, rtol=2e-3)
    assert_allclose(run.clearance.lower[:, -1], 0.05 - heavier * 9.81 / 1000, rtol=2e-3)
    assert_allclose(run.clearance.upper[:, -1], 0.05 + lighter * 9.81 / 1000, rtol=2e-3)
    assert run.saturated == ()


def test_an_arm_tracks_as_pinocchio_does_under_the_same_servo():
    peer, rate, omega = twin("ur10"), 200, 20.0
    names, start = peer.robot.joint_names[:3], {name: 0.3 for name in peer.robot.joint_names}
    reach = ep.Trajectory(names, [0, 0.6], [[0.3] * 3, [0.6, 0.1, 0.7]], *np.zeros((2, 2, 3)))
    servo = Servo(bandwidth=omega, stiffness={names[1]: 500}, damping={names[1]: 30}, rate=rate)
    run = track(Model(peer.robot, positions=start), reach, servo, link_masses=Fuzzy(1.1, 1.1, 1.1), settle=0, runs=2)
    y, lift_only, errors = np.r_[np.full(6, 0.3), np.zeros(6)], np.eye(6)[1], []
    for t in run.times:
        q, v, a = (np.r_[part, [still] * 3] for part, still in zip(reach.sample(t), (0.3, 0, 0), strict=True))
        e, e_rate = q - y[:6], v - y[6:]
        force = peer.inverse_dynamics(y[:6], y[6:], a + omega**2 * e + 2 * omega * e_rate)
        force += lift_only * (500 * e + 30 * e_rate)
        errors.append(-e)
        held = solve_ivp(
            lambda _, x, f=force: np.r_[x[6:], peer.forward_dynamics(x[:6], x[6:], f / 1.1)], (0, 1 / rate), y
        )
        y = held.y[:, -1]
    assert np.abs(errors).max() > 2e-3
    assert_allclose(run.error.upper[0], errors, atol=1e-5)


def test_the_margin_covers_the_farthest_point_of_a_link_and_of_its_load():
    rod = '<collision><origin xyz="0.5 0 0"/><geometry><box size="1 0.001 0.001"/></geometry></collision>'
    model = Model(one_joint("revolute", inertial(2.0, origin='<origin xyz="0.5 0 0"/>') + rod, "0 1 0"))
    scene, options = ep.Scene(), {"link_masses": Fuzzy(1, 1, 1.5), "levels": [0], "runs": 2}
    bare = track(model, STAYING, SPRINGY, **options)
    assert bare.margin == pytest.approx(bare.error.upper.max(), rel=1e-4)
    scene.attach("tip", "body", ep.Sphere(0.001), ep.Pose((2, 0, 0)))
    assert track(model, STAYING, SPRINGY, scene, **options).margin == pytest.approx(2 * bare.margin, rel=1e-3)


def test_an_attached_objects_mass_is_a_payload_where_the_object_is():
    model, scene = Model(one_joint("revolute", inertial(1.0, (1, 1, 1)), "0 1 0")), ep.Scene()
    scene.attach("part", "body", ep.Sphere(0.01), ep.Pose((0.5, 0, 0)), inertia=ep.Inertia(3.0, (0.1, 0, 0)))
    run = track(model, STAYING, SPRINGY, scene, payload_masses={"part": Fuzzy(1, 1, 2)}, levels=[0], runs=2, settle=1)
    assert_allclose([run.torque.lower[0, -1, 0], run.torque.upper[0, -1, 0]], [-6 * 0.6 * 9.81, -3 * 0.6 * 9.81], 1e-3)


def test_a_robot_without_collision_geometry_strays_by_its_joints():
    run = track(Model(one_joint("prismatic", inertial(2.0))), STAYING, SPRINGY, link_masses=Fuzzy(1, 1, 2), runs=2)
    assert run.margin == pytest.approx(2 * 9.81 / 1000, rel=1e-3)


def test_a_joint_at_its_limit_is_named_and_falls_behind():
    run = track(lift(effort=22), RISING, SPRINGY, runs=2)
    assert run.saturated == ("joint",)
    assert run.torque.upper.max() > 22
    reached = run.error.upper[0, :, 0] + RISING.sample(run.times)[0][:, 0]
    assert np.diff(reached, 2).max() * 1000**2 == pytest.approx(22 / 2 - 9.81)


def test_the_servo_makes_up_for_springs_and_friction_and_noise_widens_the_band():
    model = lift(springs=Springs(50.0), dissipation=Rayleigh(20.0))
    assert track(model, RISING, SPRINGY, runs=2).margin < 5e-5
    run = track(model, STAYING, SPRINGY, noise=Noise(1.0), levels=[1], runs=2, settle=40)
    apart = (run.error.upper - run.error.lower).ravel()  # of two runs, each of variance B² / (2 k d)
    assert np.mean(apart**2) == pytest.approx(1 / (1050 * 170), rel=0.25)


def test_clearance_follows_moving_obstacles_and_leaves_out_allowed_ones():
    scene = ep.Scene()
    scene.frames["rail"] = ep.Pose((0.6, 0, 0), (0, 0, 1, 0))
    scene.add("ball", ep.Sphere(0.1), frame="rail")
    scene.set_twist("ball", (0.4, 0, 0))
    scene.add("sleeve", ep.Sphere(0.2))
    scene.allow("sleeve", "body")
    run = track(lift(), STAYING, SPRINGY, scene, runs=2)
    assert_allclose(run.clearance.lower[0], np.maximum(0.4 - 0.4 * run.clearance_times, 0), rtol=2e-3, atol=1e-8)


def test_clearance_is_measured_where_a_quick_pass_comes_closest():
    scene = ep.Scene()
    scene.add("pin", ep.Sphere(0.001), ep.Pose((0.111, 0, 0.243)))
    dash = ep.Trajectory(["joint"], [0, 0.25], [[0], [0.5]], *np.zeros((2, 2, 1)))
    assert track(lift(), dash, SPRINGY, scene, runs=2).clearance.lower.min() == pytest.approx(0.01, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Fuzzy(1, 0, 2), "low ≤ peak ≤ high"),
        (lambda: Fuzzy(0, 1, 2).cut(1.5), "from 0 to 1"),
        (lambda: fuzzy_band(lambda x, seed: 0, {"mass": 3.0}), "'mass' must be of type Fuzzy"),
        (lambda: fuzzy_band(lambda x, seed: [0] * int(x["n"]), {"n": Fuzzy(1, 2, 3)}), "changed its shape"),
        (lambda: fuzzy_band(3, {}), "the function must be"),
        (lambda: fuzzy_band(lambda x, seed: 0, [Fuzzy(1, 2, 3)]), "parameters must be a mapping"),
        (lambda: fuzzy_band(lambda x, seed: np.zeros(10**6), {}, levels=np.linspace(0, 1, 5000)), "fewer levels"),
        (lambda: track(lift(), STAYING, Servo(bandwidth=1, rate=10)), "the least is 100 Hz"),
        (lambda: track(lift(), ep.Trajectory(["joint"] * 2, [0], *np.zeros((3, 1, 2))), SPRINGY), "each named once"),
        (lambda: track(lift(), STAYING, Servo()), "no feedback"),
        (lambda: track(lift(), STAYING, Servo(bandwidth=10, rate=1e12)), "the limit for this model"),
        (lambda: track(lift(), "trajectory.yaml", SPRINGY), "of type Trajectory"),
        (lambda: track(lift(), STAYING, SPRINGY, runs=10**6), "the limit is"),
        (lambda: track(lift(), STAYING, SPRINGY, settle=-1), "settle must be"),
        (lambda: track(lift(), STAYING, SPRINGY, link_masses={"base": Fuzzy(1, 1, 1)}), "names 'base'"),
        (lambda: track(lift(), STAYING, SPRINGY, link_masses=Fuzzy(-1, 1, 1)), "cannot reach -1"),
        (lambda: track(lift(), STAYING, SPRINGY, payload_masses=Fuzzy(1, 1, 1)), "the model has none"),
        (lambda: track(Model(twin("ur10").robot), STAYING, SPRINGY), "say where they stand"),
        (lambda: track(Model(twin("short").robot), STAYING, SPRINGY), "'joint' is not one of the model's joints"),
    ],
)
def test_bad_tracking_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(ep.InputError, match=cause):
        call()


def test_an_unstable_servo_is_reported():
    with pytest.raises(ep.PlanningError, match="servo may be unstable"):
        track(lift(), RISING, Servo(bandwidth=5000.0), runs=2)
