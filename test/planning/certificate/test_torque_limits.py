"""Torque limits, payloads, durations and the energy objective, judged by Pinocchio and by closed forms."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, points
from referee_torque import TorqueReferee

import ep_planner as ep
from ep_planner.formats.robot import parse_robot
from ep_planner.planning.certificate.torque_bounds import prove_torques
from ep_planner.planning.replanning import plan_replannable, torque_model_of
from ep_planner.robot.description import Inertial, Joint, JointType, Limits, Link, Mimic
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import Robot
from ep_planner.robot.plausibility import inertia_fault
from ep_planner.trajectory.knots import bound

pytestmark = pytest.mark.filterwarnings("ignore:planning on assumed limits")

G = 9.81
PATIENT = ep.Options(time_limit=30.0)
HOME = np.array([-1.0, 0.5, 1.4, -0.33, -1.57, 0.0])
AWAY = np.array([1.0, 0.9, 0.7, -0.1, -1.0, 1.0])
LOW = np.array([-0.8, 1.1, 0.5, -0.1, -1.0, 1.0])
QUICK = Limits(-4.0, 4.0, 50.0, 500.0, 5e4)


def named(q):
    return dict(zip(DEMO_JOINTS, np.asarray(q).tolist(), strict=True))


def carrying(mass, start=HOME, goal=AWAY, centre=(0.0, 0.02, 0.1), **fields):
    payload = ep.Inertia(mass, centre, (0.02, 0.03, 0.04))
    return ep.Request(named(start), ep.JointGoal(named(goal)), payload=payload, tool_link="tool0", **fields)


def judge_of(files, request):
    load = request.payload
    return TorqueReferee(files.urdf, ("tool0", load.mass, load.centre, load.rotational))


def heaviest(files, share, *postures):
    """The mass, to 0.1 kg, that takes this share of some joint's limit in one of the postures."""
    q = np.array(postures)
    bare, one = (judge_of(files, carrying(mass)) for mass in (1.0, 2.0))
    base, each = bare.at(DEMO_JOINTS, q, 0 * q, 0 * q), one.at(DEMO_JOINTS, q, 0 * q, 0 * q)
    masses = np.arange(1.0, 40.0, 0.1)
    shares = np.abs(base + (masses[:, None, None] - 1) * (each - base)) / bare.limits
    return masses[shares.max(axis=(1, 2)) < share].max()


def point_mass(mass, centre):
    return Inertial(mass, centre, ((0.0,) * 3,) * 3)


def lever(effort, axis=(0.0, 1.0, 0.0), mass=1.0, options=PATIENT):
    """A point mass 1 m above a hinge. About y it needs m g sin q to be held."""
    bob = Link("bob", (ep.Solid(ep.Sphere(0.1), ep.Pose((0.0, 0.0, 1.0))),), mass and point_mass(mass, (0, 0, 1.0)))
    hinge = Joint("hinge", JointType.REVOLUTE, "base", "bob", axis=axis, limits=replace(QUICK, effort=effort))
    return ep.Planner(Robot("lever", [Link("base"), bob], [hinge]), options)


def swing(start, goal, **fields):
    return ep.Request({"hinge": start}, ep.JointGoal({"hinge": goal}), **fields)


def briefly(planner, request):
    """Give up after two rounds of seeds, whatever the clock says."""
    return plan_replannable(planner, request, ep.Scene(), None, None, rounds=2)


def refusal(code, pattern, call, *arguments):
    with pytest.raises(ep.Error, match=pattern) as caught:
        call(*arguments)
    assert caught.value.code is code


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot, PATIENT)


@pytest.fixture(scope="module")
def unlimited(demo_robot):
    return ep.Planner(demo_robot, replace(PATIENT, torque_limits=False))


def test_a_load_slows_the_arm_to_just_within_its_limits(planner, unlimited, demo_files):
    request = carrying(heaviest(demo_files, 0.985, HOME, LOW), HOME, LOW)
    judge, free, limited = judge_of(demo_files, request), unlimited.plan(request), planner.plan(request)
    assert judge.measure(*points(free))[0] > 1.05
    assert 0.95 < judge.measure(*points(limited))[0] <= 1
    assert planner.certify(limited, request) > 0
    refusal(
        ep.ErrorCode.OVERLOADED, r"needs [\d.]+ N m to move its load, and its limit", planner.certify, free, request
    )


@pytest.mark.parametrize("seed", range(8))
def test_random_loads_from_rest_or_under_way_and_through_via_points(planner, demo_files, seed):
    rng = np.random.default_rng(seed)
    start, via, goal = HOME + rng.uniform(-1, 1, (3, 6)) * (2.0, 0.3, 0.3, 0.5, 0.5, 2.0)
    request = carrying(
        heaviest(demo_files, 0.98, start, via, goal), start, goal, via=[ep.JointGoal(named(via))] * (seed % 4 == 2)
    )
    if seed % 2:
        request = replace(request, start_velocity=named(rng.uniform(-0.5, 0.5, 6)))
    assert judge_of(demo_files, request).measure(*points(planner.plan(request)))[0] <= 1


def test_a_mass_on_a_level_slide_moves_nearly_as_quickly_as_its_force_allows():
    slide = Joint("slide", JointType.PRISMATIC, "base", "cart", limits=replace(QUICK, effort=8.0))
    robot = Robot(
        "cart", [Link("base"), Link("cart", (ep.Solid(ep.Sphere(0.1)),), point_mass(4.0, (0, 0, 0)))], [slide]
    )
    trajectory = ep.Planner(robot, PATIENT).plan(ep.Request({"slide": 0.0}, ep.JointGoal({"slide": 2.0})))
    bang_bang = 2 * math.sqrt(2.0 * 4.0 / 8.0)
    assert bang_bang < trajectory.duration < 1.1 * bang_bang


def test_the_proof_sees_a_peak_between_the_points():
    """At its two points the curve is upright and at rest. Its peak is found on a fine grid, from the closed form."""
    curve, request = ep.Trajectory(["hinge"], [0, 1.3], [[-0.2], [0.3]], [[0], [0]], [[0], [0]]), swing(0.0, 0.0)
    q, _, a = curve.sample(np.linspace(0.0, 1.3, 100_001))
    peak = np.abs(a - G * np.sin(q)).max()
    lever(1.0001 * peak).certify(curve, request)
    refusal(ep.ErrorCode.OVERLOADED, "'hinge'", lever(0.9999 * peak).certify, curve, request)


def random_tree(rng):
    """Every kind of joint, a mimic and a branch."""
    kinds = [JointType[name] for name in ("REVOLUTE", "PRISMATIC", "BALL", "POINTING", "CYLINDRICAL", "REVOLUTE")]
    links, joints = [Link("link0")], []
    for i, kind in enumerate([*rng.permutation(np.array(kinds, object))[: rng.integers(1, 5)], JointType.REVOLUTE], 1):
        links.append(
            Link(f"link{i}", (), Inertial(1.0, tuple(rng.uniform(-0.2, 0.2, 3)), np.diag([0.01] * 3).tolist()))
        )
        leaders = [joint.name for joint in joints if joint.type is JointType.REVOLUTE and not joint.mimic]
        mimic = Mimic(leaders[0], -2.0) if leaders and kind is JointType.REVOLUTE else None
        origin, parent = ep.Pose(tuple(rng.uniform(-0.3, 0.3, 3))), f"link{rng.integers(max(i - 2, 0), i)}"
        limits = replace(QUICK, effort=1e6)
        joints.append(Joint(f"joint{i}", kind, parent, f"link{i}", origin, tuple(rng.normal(size=3)), limits, mimic))
    return Robot("tree", links, joints)


@pytest.mark.parametrize("seed", range(20))
def test_the_bound_on_the_second_derivative_holds_for_every_kind_of_joint(seed):
    rng = np.random.default_rng(seed)
    robot = random_tree(rng)
    planner, names = ep.Planner(robot), robot.joint_names
    group, rest = JointGroup(robot, names), {name: robot.flat.neutral[robot.q_slice(name)].tolist() for name in names}
    loading = torque_model_of(planner, names, ep.Request(rest, ep.JointGoal(rest)), ep.Scene())
    steps, v, a = rng.uniform(-0.5, 0.5, (3, 2, group.space.nv))
    curve = ep.Trajectory(names, [0, 0.7], group.moved(robot.flat.neutral, steps), v, a, _space=group.space)
    assert prove_torques(loading._check, curve.knots, bound(group.space, curve.knots), 0) == 1
    q, v, a = curve.sample(np.linspace(0.0, 0.699, 700))
    for torques in (robot.inverse_dynamics(q, v, a), robot.inverse_dynamics(q, 0 * v, 0 * a)):
        assert (np.abs(np.diff(torques, 2, axis=0)).max(axis=0) / 1e-6 <= loading._check.bends + 1e-6).all()


def test_a_load_that_cannot_be_held_is_refused_by_joint_torque_and_limit():
    planner, load = lever(12.0), {"payload": ep.Inertia(1.0, (0.0, 0.0, 1.0)), "tool_link": "bob"}
    need = f"joint 'hinge' needs {2 * G * math.sin(1.0):.4g} N m to hold its load, and its limit is 12 N m"
    assert planner.plan(swing(0.0, 1.0))
    refusal(ep.ErrorCode.OVERLOADED, f"at the goal, {need}", planner.plan, swing(0.0, 1.0, **load))
    refusal(ep.ErrorCode.OVERLOADED, f"at the start, {need}", planner.plan, swing(1.0, 0.0, **load))
    through = swing(0.0, 0.1, via=[ep.JointGoal({"hinge": 1.0})], **load)
    refusal(ep.ErrorCode.OVERLOADED, f"at the via point 1, {need}", planner.plan, through)
    refusal(ep.ErrorCode.OVERLOADED, "at that velocity", planner.plan, swing(0, 1, start_acceleration={"hinge": 13.0}))


def test_an_overload_that_no_path_avoids_is_named():
    refusal(ep.ErrorCode.OVERLOADED, "joint 'hinge' needs 9.8.* to hold its load", briefly, lever(9.0), swing(0.0, 3.0))


def test_so_is_a_start_that_runs_into_postures_that_cannot_be_held(planner, demo_files):
    rng = np.random.default_rng(31)
    start, goal = HOME + rng.uniform(-1, 1, (2, 6)) * (2.0, 0.5, 0.5, 0.5, 0.5, 2.0)
    request = carrying(heaviest(demo_files, 0.98, start, goal), start, goal)
    request = replace(request, start_velocity=named(rng.uniform(-1, 1, 6)))
    refusal(ep.ErrorCode.OVERLOADED, "no way .* 'wrist_1' needs .* to hold its load", briefly, planner, request)


@pytest.mark.parametrize("effort", ['effort="150"', 'effort="0"'])
def test_a_low_limit_in_the_limits_file_is_kept_and_casts_no_doubt_on_the_inertias(demo_files, tmp_path, effort):
    limits = tmp_path / "limits.yaml"
    limits.write_text("joint_limits: {shoulder_lift: {has_effort_limits: true, max_effort: 2}}")
    robot = parse_robot(demo_files.urdf.read_text().replace('effort="150"', effort), limits=limits)
    assert inertia_fault(robot) is None
    request = ep.Request(named(HOME), ep.JointGoal(named(AWAY)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "torques are unchecked for")
        refusal(ep.ErrorCode.OVERLOADED, "'shoulder_lift' .* its limit is 2 N m", ep.Planner(robot).plan, request)


def test_a_joint_outside_the_group_that_has_no_limit_is_named(demo_files):
    robot = parse_robot(demo_files.urdf.read_text().replace('effort="28"', 'effort="0"'))
    with pytest.warns(UserWarning, match="torques are unchecked for wrist_1, wrist_2, wrist_3"):
        ep.Planner(robot, PATIENT).plan(ep.Request(named(HOME), ep.JointGoal({"shoulder_pan": 0.0})))


@pytest.mark.parametrize("switch", [{"torque_limits": None}, {"feed_forward": "false"}])
def test_a_switch_is_true_or_false(switch):
    with pytest.raises(ep.InputError, match="must be True or False"):
        ep.Options(**switch)


@pytest.mark.parametrize("field", ["times", "q", "v", "a"])
@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e200])
def test_the_proof_fails_on_a_number_that_is_absurd(field, bad):
    loading = torque_model_of(lever(20.0), ("hinge",), swing(0.0, 0.0), ep.Scene())
    curve = ep.Trajectory(["hinge"], [0, 1.3], [[-0.2], [0.3]], [[0], [0]], [[0], [0]])
    knots = curve.knots
    assert loading.is_proven(knots, bound(curve.space, knots))
    getattr(knots, field)[-1] = 1 / bad if field == "times" else bad
    assert not loading.is_proven(knots, bound(curve.space, knots))


def test_the_arm_folds_to_pass_where_it_could_not_hold_its_load_stretched_out(planner, unlimited, demo_files):
    request = carrying(14.0, (0.0, 0.2, 0.0, -1.5, 0.0, 0.0), (0.0, 2.9, 0.0, -1.5, 0.0, 0.0), (0.0, 0.0, 0.0))
    scene = ep.Scene()
    scene.allow("base_link")
    judge, direct = judge_of(demo_files, request), np.linspace(*unlimited.plan(request, scene).positions[[0, -1]], 50)
    assert (np.abs(judge.at(DEMO_JOINTS, direct, 0 * direct, 0 * direct)) / judge.limits).max() > 1.1
    trajectory = planner.plan(request, scene)
    q = trajectory.sample(np.linspace(0.0, trajectory.duration, 500))[0]
    assert judge.measure(*points(trajectory))[0] <= 1
    assert (np.abs(judge.at(DEMO_JOINTS, q, 0 * q, 0 * q)) <= judge.limits).all()


def test_a_joint_outside_the_group_bears_the_load_too(planner, demo_files):
    request = replace(carrying(10.0, AWAY), goals=ep.JointGoal({"shoulder_pan": -2.0}))
    trajectory = planner.plan(request)
    assert trajectory.joint_names == ("shoulder_pan",)
    assert judge_of(demo_files, request).measure(*points(trajectory), others=named(AWAY))[0] <= 1
    refusal(
        ep.ErrorCode.OVERLOADED, "'wrist_", planner.plan, replace(request, payload=ep.Inertia(6.0, (0.0, 0.0, 0.8)))
    )


def test_an_attached_object_weighs_in_its_own_frame_and_efforts_are_pinocchios(demo_robot, demo_files):
    scene, request = ep.Scene(), carrying(1.0)
    turned = ep.Pose((0.0, 0.0, 0.1), (0.0, 0.0, math.sqrt(0.5), math.sqrt(0.5)))
    scene.attach("part", "tool0", ep.Sphere(0.01), turned, inertia=ep.Inertia(2.0, (0.1, 0, 0), (0.02, 0.03, 0.04)))
    trajectory, load = ep.Planner(demo_robot, replace(PATIENT, feed_forward=True)).plan(request, scene), request.payload
    loads = ("tool0", 1.0, load.centre, load.rotational), ("tool0", 2.0, (0, 0.1, 0.1), np.diag([0.03, 0.02, 0.04]))
    names, _, *states = points(trajectory)
    np.testing.assert_allclose(trajectory.efforts, TorqueReferee(demo_files.urdf, *loads).at(names, *states), atol=1e-9)
    assert ep.Planner(demo_robot, PATIENT).plan(request, scene).efforts is None


def test_without_inertias_it_warns_once_and_refuses_what_needs_them():
    planner, load = lever(1.0, mass=None), {"payload": ep.Inertia(1.0), "tool_link": "bob"}
    with pytest.warns(UserWarning, match="torques are unchecked, since no moving link") as said:
        assert planner.plan(swing(0.0, 1.0)) and planner.plan(swing(1.0, 0.0))
    assert len(said) == 1
    refusal(ep.ErrorCode.UNSUPPORTED, "the load on 'bob' cannot be checked", planner.plan, swing(0, 1, **load))
    refusal(ep.ErrorCode.UNSUPPORTED, "the energy objective needs", planner.plan, swing(0, 1, objective="energy"))
    feeding = lever(1.0, mass=None, options=ep.Options(feed_forward=True))
    refusal(ep.ErrorCode.UNSUPPORTED, "feed_forward needs", feeding.plan, swing(0, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert lever(1.0, mass=None, options=replace(PATIENT, torque_limits=False)).plan(swing(0, 1, **load))
    with pytest.warns(UserWarning, match="torques are unchecked for hinge"):
        assert lever(None).plan(swing(0.0, 1.0))


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"payload": 3.0, "tool_link": "bob"}, "give an Inertia"),
        ({"payload": ep.Inertia(1.0)}, "needs `tool_link`"),
        ({"payload": ep.Inertia(1.0), "tool_link": ["bob"]}, "needs `tool_link`"),
        ({"payload": ep.Inertia(1.0), "tool_link": "hand"}, "neither a link nor"),
        ({"objective": "fuel"}, "use one of"),
        *(({"duration": bad}, "the duration is") for bad in (0.0, -1.0, math.nan, math.inf, "2")),
    ],
)
def test_bad_fields_are_refused(fields, pattern):
    refusal(ep.ErrorCode.INVALID_INPUT, pattern, lever(20.0).plan, swing(0.0, 1.0, **fields))


CASES = {
    "from rest": {},
    "under way": {"start_velocity": named([0.5, 0.2, 0.0, 0.0, 0.3, 0.0])},
    "via point": {"via": [ep.JointGoal(named([0.0, 0.2, 1.0, 0.0, -1.0, 0.0]))]},
}


@pytest.mark.parametrize("objective", ["time", "energy"])
@pytest.mark.parametrize("case", CASES)
def test_a_duration_is_met_exactly_or_refused(planner, demo_files, case, objective):
    request = carrying(5.0, objective=objective, duration=4.25, **CASES[case])
    trajectory = planner.plan(request)
    assert trajectory.duration == 4.25 and np.abs(trajectory.sample(4.0)[1]).max() > 1e-3
    np.testing.assert_allclose(trajectory.positions[[0, -1]], [HOME, AWAY], atol=1e-12)
    np.testing.assert_allclose(trajectory.velocities[0], [*request.start_velocity.values()] or 0.0, atol=1e-12)
    for via in request.via:
        assert np.abs(trajectory.positions - [*via.positions.values()]).max(axis=1).min() < 1e-4
    assert judge_of(demo_files, request).measure(*points(trajectory))[0] <= 1
    refusal(
        ep.ErrorCode.CONSTRAINT_VIOLATED, "quickest motion found takes", planner.plan, replace(request, duration=0.5)
    )


@pytest.mark.parametrize("objective", ["time", "energy"])
def test_an_arm_at_its_goal_waits_there(planner, objective):
    trajectory = planner.plan(carrying(1.0, HOME, HOME, objective=objective, duration=2.0))
    assert trajectory.duration == 2.0 and not np.ptp(trajectory.positions, axis=0).any()


def test_a_quick_start_does_not_swing_far_out_to_fill_a_long_duration(planner):
    trajectory = planner.plan(carrying(1.0, duration=300.0, start_velocity={"wrist_3": -0.3}))
    assert trajectory.duration == 300.0 and trajectory.positions[:, 5].min() > -0.5


def test_least_energy_beats_slowing_evenly(planner, demo_files):
    request = carrying(5.0)
    judge, quick = judge_of(demo_files, request), planner.plan(request)
    thrifty, even = planner.plan(replace(request, objective="energy")), replace(request, duration=1.5 * quick.duration)
    assert thrifty.duration == pytest.approx(1.5 * quick.duration, abs=1e-9)
    assert judge.measure(*points(thrifty))[1] < 0.85 * judge.measure(*points(planner.plan(even)))[1]


def test_least_energy_without_gravity_is_the_cubic():
    """The least ∫ (m a)² dt from rest to rest is 12 m² d² / T³."""
    slide = Joint("slide", JointType.PRISMATIC, "base", "cart", limits=replace(QUICK, effort=800.0))
    robot = Robot(
        "cart", [Link("base"), Link("cart", (ep.Solid(ep.Sphere(0.1)),), point_mass(4.0, (0, 0, 0)))], [slide]
    )
    request = ep.Request({"slide": 0.0}, ep.JointGoal({"slide": 2.0}), objective="energy", duration=3.0)
    a = ep.Planner(robot, PATIENT).plan(request).sample(np.linspace(0.0, 3.0, 3001))[2]
    assert 1.0 <= 3.0 * np.mean(a**2) / (12 * 2.0**2 / 3.0**3) < 1.06
