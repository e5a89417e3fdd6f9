"""Every kind of joint plans through the same Planner, among solids and forbidden configurations."""

import math

import numpy as np
import pytest
from arms import DEMO_JOINTS, points, request_message
from made_robots import Builder, collision
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from wands import RATES, gap_to_ball, load_wand, quat, root_and_direction

import ep_planner as ep
from ep_planner import ErrorCode

# A start, a goal, and the centre of a ball that blocks the direct way.
PROBLEMS = {
    "ball": (quat(0.9, 0, 0), quat(-0.9, 0.1, 0.6), (0.0, 0.0, 0.4)),
    "pointing": (quat(0.9, 0, 0), quat(-0.9, 0.1, 0.6), (0.0, 0.0, 0.4)),
    "cylindrical": ((0.0, -1.0), (0.05, 1.0), (0.35, 0.0, 0.0)),
    "planar": ((-0.7, 0.0, 0.3), (0.7, 0.1, 1.5), (0.1, 0.2, 0.0)),
    "floating": ((-0.5, 0, 0, *quat(0.5, 0, 0)), (0.5, 0.1, 0, *quat(-0.5, 0.3, 1)), (0.0, 0.05, 0.25)),
}
PATIENT = ep.Options(time_limit=60)


def densely(trajectory):
    times = np.linspace(0, trajectory.duration, 4000)
    return times, *trajectory.sample(times)


def body_velocity(kind, times, q):
    """By differences, midway between the samples."""
    count = q.shape[1] - 4 * (kind not in ("planar", "cylindrical"))
    steps = np.diff(q[:, :count], axis=0)
    if count < q.shape[1]:
        turns = Rotation.from_quat(q[:, count:])
        steps = np.c_[steps, (turns[:-1].inv() * turns[1:]).as_rotvec()[:, : 2 if kind == "pointing" else 3]]
    return steps / np.diff(times)[:, None]


@pytest.mark.parametrize("refine", [False, True], ids=["plain", "refined"])
@pytest.mark.parametrize("kind", PROBLEMS)
def test_each_joint_goes_round_a_solid(kind, refine, tmp_path):
    start, goal, centre = PROBLEMS[kind]
    planner = ep.Planner(load_wand(kind, tmp_path), ep.Options(time_limit=60, refine=refine))
    request, scene = ep.Request({"mount": start}, ep.JointGoal({"mount": goal})), ep.Scene()
    assert gap_to_ball(kind, densely(planner.plan(request, scene))[1], centre, 0.1) < -0.03
    scene.add("ball", ep.Sphere(0.1), ep.Pose(centre))
    trajectory = planner.plan(request, scene)

    times, q, v, a = densely(trajectory)
    assert gap_to_ball(kind, q, centre, 0.1) >= trajectory.clearance >= 0.002
    assert_allclose(root_and_direction(kind, q[[0, -1]]), root_and_direction(kind, np.array([start, goal])), atol=1e-9)
    if kind in ("ball", "floating"):
        assert abs(q[-1, -4:] @ goal[-4:]) == pytest.approx(1, abs=1e-12)
    assert_allclose(body_velocity(kind, times, q), (v[1:] + v[:-1]) / 2, atol=1e-4)
    assert not v[[0, -1]].any() and not a[[0, -1]].any()
    for rate, limit in zip((v, a, np.diff(a, axis=0) / times[1]), RATES, strict=True):
        assert np.abs(rate).max() <= limit * (1 + 1e-6)


@pytest.mark.parametrize("kind", ["ball", "pointing"])
@pytest.mark.parametrize("clearance", [0.05, 0.3, 0.7])
def test_a_forbidden_attitude_right_on_the_way_is_avoided(kind, clearance, tmp_path):
    planner, scene = ep.Planner(load_wand(kind, tmp_path), PATIENT), ep.Scene()
    scene.forbid("up", {"mount": quat(0, 0, 2.0 * (kind == "pointing"))}, clearance)
    q = densely(planner.plan(ep.Request({"mount": quat(0.9, 0, 0)}, ep.JointGoal({"mount": quat(-1, 0, 0)})), scene))[1]
    turns = Rotation.from_quat(q)
    angles = turns.magnitude() if kind == "ball" else np.arccos(turns.apply([0, 0, 1])[:, 2])
    assert angles.min() >= clearance


def turntable(folder, kind):
    robot = Builder()
    robot.add("table", kind, "base", collision('<sphere radius="0.1"/>'), (0, 0, 0), span=(-3, 3), rates=RATES)
    scene = ep.Scene()
    scene.forbid("stop", {"table": 1.0 + math.tau * (kind == "continuous")}, 0.1)
    return robot.write(folder).load(), ep.Request({"table": 0.0}, ep.JointGoal({"table": 2.0})), scene


def test_a_continuous_joint_goes_the_other_way_round(tmp_path):
    robot, request, scene = turntable(tmp_path, "continuous")
    q = densely(ep.Planner(robot, PATIENT).plan(request, scene))[1]
    assert q[-1, 0] == pytest.approx(2 - math.tau) and q.max() < 0.9


def test_a_revolute_joint_has_no_other_way(tmp_path):
    robot, request, scene = turntable(tmp_path, "revolute")
    with pytest.raises(ep.PlanningError) as caught:
        ep.Planner(robot, ep.Options(time_limit=0.5)).plan(request, scene)
    assert caught.value.code in (ErrorCode.NO_PATH, ErrorCode.TIMED_OUT)


def test_the_certificate_finds_a_forbidden_configuration_between_two_points(tmp_path):
    robot, request, scene = turntable(tmp_path, "revolute")
    planner, rest = ep.Planner(robot, PATIENT), np.zeros((2, 1))
    across = ep.Trajectory(["table"], [0, 10], [[0.0], [2.0]], rest, rest)
    scene.forbid("stop", {"table": 0.77}, 0.001)
    with pytest.raises(ep.PlanningError, match="forbidden configuration 'stop'"):
        planner.certify(across, request, scene)
    scene.remove("stop")
    assert planner.certify(across, request, scene) > 0


POSTURE = np.array([0.0, -0.3, 0.6, 0.0, 0.5, 0.0])


@pytest.mark.parametrize("seed", range(8))
def test_an_arm_keeps_out_of_forbidden_configurations(seed, demo_robot, demo_referee):
    rng, scene = np.random.default_rng(seed), ep.Scene()
    step = rng.uniform(0.3, 0.6, 6) * rng.choice([-1, 1], 6)
    start, goal, balls = POSTURE - step, POSTURE + step, []
    for share in (-0.4, 0.4):
        joints = rng.choice(6, rng.integers(2, 7), replace=False)
        centre, clearance = (POSTURE + share * step)[joints], rng.uniform(0.1, 0.55) * np.linalg.norm(step[joints])
        scene.forbid(str(share), {DEMO_JOINTS[j]: x for j, x in zip(joints, centre, strict=True)}, clearance)
        balls.append((joints, centre, clearance))
    ends = [dict(zip(DEMO_JOINTS, q, strict=True)) for q in (start, goal)]
    trajectory = ep.Planner(demo_robot, PATIENT).plan(ep.Request(ends[0], ep.JointGoal(ends[1])), scene)
    assert demo_referee.judge(request_message(DEMO_JOINTS, start, goal), *points(trajectory)).faults == []
    q = densely(trajectory)[1]
    for joints, centre, clearance in balls:
        assert np.linalg.norm(q[:, joints] - centre, axis=1).min() >= clearance


def test_joints_outside_the_group_count_where_they_stand(demo_robot):
    planner, scene = ep.Planner(demo_robot, PATIENT), ep.Scene()
    start = dict(zip(DEMO_JOINTS, POSTURE, strict=True))
    scene.forbid("ball", {"shoulder_pan": 1.0, "elbow": POSTURE[2] + 0.4}, 0.5)  # so the pan keeps 0.3 from 1
    assert planner.plan(ep.Request(start, ep.JointGoal({"shoulder_pan": 0.69})), scene).positions.max() < 0.7
    with pytest.raises(ep.PlanningError, match="goal is within the forbidden configuration 'ball'") as caught:
        planner.plan(ep.Request(start, ep.JointGoal({"shoulder_pan": 0.71})), scene)
    assert caught.value.code == ErrorCode.GOAL_IN_COLLISION

    scene.forbid("ball", {"elbow": POSTURE[2]}, 0.1)
    with pytest.raises(ep.PlanningError, match="start is within") as caught:
        planner.plan(ep.Request(start, ep.JointGoal({"shoulder_pan": 0.5})), scene)
    assert caught.value.code == ErrorCode.START_IN_COLLISION


@pytest.mark.parametrize(
    ("positions", "clearance"),
    [({}, 0.1), ({"elbow": 0}, 0), ({"elbow": 0}, math.nan), ({"knee": 0}, 0.1), ({"elbow": (1, 2)}, 0.1)],
)
def test_a_malformed_forbidden_configuration_is_refused(positions, clearance, demo_robot):
    scene, start = ep.Scene(), dict(zip(DEMO_JOINTS, POSTURE, strict=True))
    with pytest.raises(ep.InputError):
        scene.forbid("bad", positions, clearance)
        ep.Planner(demo_robot).plan(ep.Request(start, ep.JointGoal({"elbow": 1.0})), scene)
