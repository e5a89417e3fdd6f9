"""Sound requests that an optimiser alone would miss: many goals, tight straight lines, limits and moving starts."""

import math
from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, points, request_message
from ruckig import ControlInterface, InputParameter, Ruckig, Synchronization, Trajectory
from scipy.spatial.transform import Rotation
from tiny_robots import CUBE, joint, link, path_of, robot

import ep_planner as ep

HOME = dict(zip(DEMO_JOINTS, (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0), strict=True))
AWAY = HOME | {"shoulder_pan": 1.0}
PATIENT = ep.Options(time_limit=60.0)


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot, PATIENT)


def pose_goal(planner, positions, **fields):
    return ep.PoseGoal("tool0", ep.Pose.from_matrix(planner.robot.link_pose("tool0", positions)), **fields)


def steps_named(report, name):
    return [step for step in report.steps if step.name == name]


@pytest.mark.parametrize("via", [[], [ep.JointGoal({"shoulder_pan": -0.5})]])
@pytest.mark.parametrize("as_poses", [False, True])
@pytest.mark.parametrize("index", [0, 77, 199])
def test_the_one_free_goal_among_200_is_the_only_one_planned_to(planner, index, as_poses, via):
    scene, random = ep.Scene(), np.random.default_rng(index)
    scene.add("crate", ep.Box(0.6, 0.6, 0.6), ep.Pose((-0.65, 0.0, 0.3)))
    inside = [HOME | {"shoulder_pan": float(pan)} for pan in random.uniform(2.8, 3.0, 199)]
    goals = [pose_goal(planner, q) if as_poses else ep.JointGoal(q) for q in inside]
    for k in range(0, 199 if as_poses else 0, 3):
        goals[k] = ep.PoseGoal("tool0", ep.Pose((2.0, *random.normal(size=2))))
    with pytest.raises(ep.PlanningError) as refusal:
        planner.plan(ep.Request(HOME, goals, "arm", via=via), scene)
    assert refusal.value.code is (ep.ErrorCode.GOAL_UNREACHABLE if as_poses else ep.ErrorCode.GOAL_IN_COLLISION)
    goals.insert(index, pose_goal(planner, AWAY) if as_poses else ep.JointGoal(AWAY))
    trajectory = planner.plan(ep.Request(HOME, goals, "arm", via=via), scene)
    assert trajectory.goal_index == index and len(steps_named(trajectory.report, "optimise")) <= 2


def test_a_goal_in_the_open_is_tried_before_many_nearer_ones_behind_a_wall():
    x, y = (
        joint("x", "prismatic", "base", "sled", span=(-2, 2)),
        joint("y", "prismatic", "sled", "tool", "0 1 0", span=(-1, 1)),
    )
    planner, scene = ep.Planner(robot(link("base"), link("sled"), link("tool", CUBE), x, y), PATIENT), ep.Scene()
    scene.add("wall", ep.Box(0.05, 4, 1), ep.Pose((0.2, 0, 0)))
    goals = [ep.JointGoal({"x": 0.5, "y": y}) for y in np.linspace(-0.5, 0.5, 199)] + [ep.JointGoal({"x": -1.5})]
    trajectory = planner.plan(ep.Request({"x": 0, "y": 0}, goals), scene)
    assert trajectory.goal_index == 199 and len(steps_named(trajectory.report, "certify")) <= 20


def test_the_quickest_of_many_free_goals_is_taken(planner):
    pans = np.random.default_rng(0).permutation(np.linspace(-0.7, 2.0, 50))
    goals = [pose_goal(planner, HOME | {"shoulder_pan": float(pan)}) for pan in pans]
    assert planner.plan(ep.Request(HOME, goals, "arm")).goal_index == pans.argmin()


def test_a_reachable_pose_is_never_taken_to_be_beyond_reach():
    random = np.random.default_rng(0)
    parts = (
        *(link(name) for name in ("base", "a", "b", "c", "tip")),
        joint("j1", "revolute", "base", "a", "0 0 1", "0.5 0.2 0.1"),
        joint("j2", "prismatic", "a", "b", xyz="0.3 0 0", span=(-0.1, 0.4)),
        joint("j3", "revolute", "b", "c", "0 0 1", "0.2 0 0"),
        joint("j4", "prismatic", "c", "tip", span=(-1, 1), more='<mimic joint="j2" multiplier="2"/>'),
    )
    planner = ep.Planner(robot(*parts), PATIENT)
    for turn in random.uniform(-3, 3, 10):
        stretched = planner.robot.link_pose("tip", {"j1": turn, "j2": 0.4, "j3": 0.0}) @ ep.Pose((0.1, 0, 0)).matrix
        goal = ep.PoseGoal("tip", ep.Pose.from_matrix(stretched), offset=ep.Pose((0.1, 0, 0)))
        assert planner.plan(ep.Request({"j1": 0, "j2": 0, "j3": 0.5}, goal)).positions[-1, 1] == pytest.approx(
            0.4, abs=2e-4
        )


@pytest.mark.parametrize("straight", [False, True])
def test_a_pose_whose_one_solution_lies_on_a_limit(straight):
    down = joint("z", "prismatic", "base", "tool", "0 0 -1", span=(0, 0.4))
    goal = ep.PoseGoal("tool", ep.Pose(), straight=straight, position_tolerance=1e-5)
    trajectory = ep.Planner(robot(link("base"), link("tool", CUBE), down), PATIENT).plan(ep.Request({"z": 0.3}, goal))
    assert 0 <= trajectory.positions[-1, 0] <= 1e-5


@pytest.mark.parametrize("seed", range(12))
def test_a_straight_joint_motion_that_can_be_certified_is_not_missed(seed):
    random = np.random.default_rng(seed)
    joints = joint("turn", "revolute", "base", "table", "0 0 1"), joint("spin", "revolute", "table", "rotor", "0 0 1")
    planner = ep.Planner(
        robot(link("base"), link("table", '<box size="1.4 0.7 0.9"/>'), link("rotor"), *joints), PATIENT
    )
    scene, (start, end), gap = ep.Scene(), (-0.24, random.uniform(-0.45, -0.35)), random.uniform(0.0022, 0.006)
    scene.add("crate", ep.Box(0.4, 0.4, 0.4), ep.Pose((0.2 + (0.7 + gap) / math.cos(end), -0.2, 0)))
    request = ep.Request({"turn": start, "spin": 0}, ep.JointGoal({"turn": end, "spin": 1.7}))
    line = ep.Trajectory(["turn", "spin"], [0, 5], [[start, 0], [end, 1.7]], np.zeros((2, 2)), np.zeros((2, 2)))
    assert planner.certify(line, request, scene) > 0.0015
    assert planner.plan(request, scene).duration < 1.1 * 2.0  # what the spin alone needs


def test_a_turn_about_a_free_y_axis_passes_the_right_angle():
    names = "base", "a", "b", "tool"
    joints = (
        joint(axis, "revolute", *names[i : i + 2], "0 " * i + "1" + " 0" * (2 - i)) for i, axis in enumerate("xyz")
    )
    planner = ep.Planner(robot(*map(link, names), *joints), PATIENT)
    keep = ep.PoseGoal("tool", ep.Pose(), orientation_tolerance=(0.1, math.inf, 0.1))
    start = {"x": 0.05, "y": 0.0, "z": 0.0}
    trajectory = planner.plan(ep.Request(start, ep.JointGoal(start | {"y": 2.0}), path_constraints=keep))
    assert Rotation.from_euler("XYZ", path_of(trajectory)).as_matrix()[:, 1, 1].min() > math.cos(0.15)
    assert any("Euler" in caveat for caveat in trajectory.caveats)
    with pytest.raises(ep.PlanningError, match="the goal breaks the path constraint"):
        planner.plan(ep.Request(start, ep.JointGoal({"x": 0.3, "y": 2.0, "z": 0.0}), path_constraints=keep))


def stopping_range(limits, q, v, a):
    """The least and greatest positions of Ruckig's quickest stop of each joint, and its greatest speed."""
    given, stop = InputParameter(len(q)), Trajectory(len(q))
    given.control_interface, given.synchronization = ControlInterface.Velocity, Synchronization.No
    given.current_position, given.current_velocity, given.current_acceleration = q, v, a
    given.max_velocity, given.max_acceleration, given.max_jerk = limits
    Ruckig(len(q)).calculate(given, stop)
    positions, velocities, _ = np.array([stop.at_time(t) for t in np.linspace(0, stop.duration, 400)]).swapaxes(0, 1)
    return positions.min(axis=0), positions.max(axis=0), np.abs(velocities).max(axis=0)


@pytest.mark.parametrize("seed", range(40))
def test_a_moving_start_that_can_stop_just_short_of_a_limit_is_planned(planner, demo_referee, seed):
    random, own = np.random.default_rng(seed), [planner.robot.limits[name] for name in DEMO_JOINTS]
    limits = np.array([(x.velocity, x.acceleration, x.jerk) for x in own]).T
    while True:
        q, (v, a) = np.array(list(HOME.values())), limits[:2] * random.uniform(-1, 1, (2, 6)) * (0.2, 0.2, 0.2, 1, 1, 1)
        least, greatest, top_speed = stopping_range(limits, q, v, a)
        if (top_speed < 0.999 * limits[0]).all():
            break
    j, room = 3 + seed % 3, 10 ** random.uniform(-2.8, -1.5)
    q[j] += own[j].upper - room - greatest[j] if v[j] > 0 else own[j].lower + room - least[j]
    start, velocity, acceleration = (dict(zip(DEMO_JOINTS, x.tolist(), strict=True)) for x in (q, v, a))
    goal = start | {DEMO_JOINTS[j]: 0.9 * q[j]}
    trajectory = planner.plan(
        ep.Request(start, ep.JointGoal(goal), start_velocity=velocity, start_acceleration=acceleration)
    )
    assert (trajectory.velocities[0] == v).all() and (trajectory.accelerations[0] == a).all()
    demo_referee.set_scene({})
    assert not demo_referee.judge(request_message(DEMO_JOINTS, q, goal.values(), v), *points(trajectory)).faults


def test_the_report_has_each_step_and_a_failure_has_one_too(planner):
    report = planner.plan(ep.Request(HOME, ep.JointGoal(AWAY))).report
    assert [step.name for step in report.steps] == ["set up", "choose goals", "seed", "optimise", "time", "certify"]
    assert all(step.seconds > 0 for step in report.steps) and "geodesic" in str(report) and not report.fallbacks
    with pytest.raises(ep.PlanningError) as refusal:
        planner.plan(ep.Request(HOME, ep.JointGoal({"elbow": 9.0})))
    assert refusal.value.report.steps[-1].outcome == "GOAL_OUT_OF_LIMITS"


def test_a_plan_that_is_not_refined_says_so(demo_robot):
    request = ep.Request(HOME, ep.JointGoal(AWAY), start_velocity={"shoulder_pan": 0.1})
    (fallback,) = ep.Planner(demo_robot, replace(PATIENT, refine=True)).plan(request).report.fallbacks
    assert "refined" in fallback


@pytest.mark.parametrize(
    "change",
    [
        lambda scene: scene.move("ball", ep.Pose((0, 0, 0.5))),
        lambda scene: scene.frames.update(shelf=ep.Pose((0, 0, -1.0))),
        lambda scene: scene.pad("forearm", 1.5),
        lambda scene: scene.allow("floor", allowed=False),
        lambda scene: scene.attach("rod", "tool0", ep.Sphere(0.5)),
        lambda scene: scene.forbid("here", HOME, 0.1),
    ],
)
def test_a_prepared_scene_is_not_used_after_any_change(planner, change):
    scene, request = ep.Scene(), ep.Request(HOME, ep.JointGoal(AWAY))
    scene.frames["shelf"] = ep.Pose()
    scene.add("ball", ep.Sphere(0.3), ep.Pose((0, 0, 1.5)), frame="shelf")
    scene.add("floor", ep.Box(3, 3, 0.3))
    scene.allow("floor")
    first, again = planner.plan(request, scene), planner.plan(request, scene)
    assert first.positions.tobytes() == again.positions.tobytes()
    change(scene)
    with pytest.raises(ep.PlanningError, match="start"):
        planner.plan(request, scene)
