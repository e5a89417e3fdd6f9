"""Pose goals, via points, straight lines and path constraints, judged with Pinocchio."""

import math
from dataclasses import replace

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, points, request_message, scene_message
from bench import PATIENT, Bench
from referee import read_yaml
from referee_tool import ToolPath, link_poses

import ep_planner as ep
from ep_planner.formats.request import load_request
from ep_planner.formats.scene import load_scene, scene_from_message

HOME = dict(zip(DEMO_JOINTS, (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0), strict=True))
AWAY = HOME | {"shoulder_pan": 1.0}
WALL = scene_message(obstacle("wall", "box", (0.5, 0.04, 0.5), (0.6, 0.1, 0.2)))
FREE = math.inf


@pytest.fixture(scope="module")
def bench(demo_files):
    return Bench(demo_files)


def pose_at(bench, positions, link="tool0", shift=(0, 0, 0)):
    matrix = link_poses(bench.referee, link, positions, [], np.zeros(0))[0]
    matrix[:3, 3] += shift
    return ep.Pose.from_matrix(matrix)


def judged(bench, start, goals, scene=None, frames=None, **fields):
    """Plan, have the referee pass limits and clearance, and return the trajectory with the tool's path."""
    world = scene_from_message(scene or {})
    world.frames |= frames or {}
    trajectory = bench.planner.plan(ep.Request(start, goals, time_limit=PATIENT, **fields), world)
    end = start | dict(zip(trajectory.joint_names, trajectory.positions[-1], strict=True))
    names = [name for name in start if name in bench.planner.robot.joint_names]
    bench.check(trajectory, request_message(names, *([at[name] for name in names] for at in (start, end))), scene)
    return trajectory, ToolPath(bench.referee, start, *points(trajectory))


def test_one_physical_goal_is_reached_in_any_frame_with_a_tool_offset(bench):
    offset, camera = ep.Pose((0, 0, 0.15)), ep.Pose((1, 0.2, 1.5), (0.5, -0.5, 0.5, 0.5))
    in_root = ep.PoseGoal("tool0", pose_at(bench, AWAY), offset=offset)
    for frame, origin in {"world": ep.Pose(), "forearm": pose_at(bench, HOME, "forearm"), "camera": camera}.items():
        pose = ep.Pose.from_matrix(np.linalg.inv(origin.matrix) @ in_root.pose.matrix)
        _, tool = judged(bench, HOME, replace(in_root, pose=pose, frame=frame), WALL, {"camera": camera})
        assert tool.reaches(in_root)
    with pytest.raises(ep.InputError, match="'moon'"):
        bench.planner.plan(ep.Request(HOME, replace(in_root, frame="moon")))


@pytest.mark.parametrize("seed", range(12))
def test_random_tolerances_on_random_links_are_met(bench, seed):
    random = np.random.default_rng(seed)
    link = random.choice(["tool0", "wrist_1_link", "flange"])
    there = {name: value + random.uniform(-0.6, 0.6) for name, value in AWAY.items()}
    regions = [1e-4, (0.05, 1e-3, FREE), ep.Sphere(0.03), ep.Cylinder(0.002, 0.2)]
    goal = ep.PoseGoal(
        link,
        pose_at(bench, there, link),
        position_tolerance=regions[seed % 4],
        orientation_tolerance=random.choice([1e-3, 0.2, FREE], 3),
        rotation_vector=seed % 3 == 0,
    )
    assert judged(bench, HOME, goal, group="arm")[1].reaches(goal)


def test_a_pose_a_centimetre_away_turns_no_joint_far(bench):
    trajectory, _ = judged(bench, HOME, ep.PoseGoal("tool0", pose_at(bench, HOME, shift=(0.01, 0, 0))))
    assert np.ptp(trajectory.positions, axis=0).max() < 0.05


def test_slack_in_a_goal_makes_the_motion_quicker(bench):
    exact = ep.PoseGoal("tool0", pose_at(bench, AWAY))
    loose = replace(exact, position_tolerance=ep.Sphere(0.4), orientation_tolerance=FREE)
    (tight, _), (quick, tool) = judged(bench, HOME, exact), judged(bench, HOME, loose)
    assert tool.reaches(loose)
    assert quick.duration < 0.92 * tight.duration


def test_a_joint_range_beside_a_pose_picks_the_branch(bench):
    pose = ep.PoseGoal("tool0", pose_at(bench, AWAY, shift=(0, 0, 0.3)))
    trajectory, tool = judged(bench, HOME, ep.AllOf(pose, ep.JointGoal({"wrist_2": 1.57}, {"wrist_2": (1, 1)})))
    assert tool.reaches(pose)
    assert 0.57 <= trajectory.positions[-1, 4] <= 2.57


def test_an_unreachable_pose_says_how_near_it_came(bench):
    goal = ep.PoseGoal("wrist_1_link", ep.Pose((0, 0, 2)), orientation_tolerance=FREE)
    with pytest.raises(ep.PlanningError, match=r"misses it by 102\d\.\d mm") as caught:  # the arm is 0.975 m tall there
        bench.planner.plan(ep.Request(HOME, goal, time_limit=PATIENT))
    assert caught.value.code == ep.ErrorCode.GOAL_UNREACHABLE


def test_a_pose_inside_an_obstacle_names_it(bench):
    request = ep.Request(HOME, ep.PoseGoal("gripper", ep.Pose((0.6, 0.1, 0.3))), time_limit=PATIENT)
    with pytest.raises(ep.PlanningError, match="obstacle 'wall' collide") as caught:
        bench.planner.plan(request, scene_from_message(WALL))
    assert caught.value.code == ep.ErrorCode.GOAL_IN_COLLISION


def test_via_points_are_passed_in_order_without_stopping(bench):
    first = HOME | {"shoulder_pan": -0.5, "shoulder_lift": 0.1}
    second = ep.PoseGoal("tool0", pose_at(bench, HOME | {"shoulder_pan": 0.4}, shift=(0, 0, 0.25)))
    trajectory, tool = judged(bench, HOME, ep.JointGoal(AWAY), WALL, via=[ep.JointGoal(first), second])
    misses = np.abs(tool.path - list(first.values())).max(axis=1)
    assert misses.min() < 1e-6
    assert misses.argmin() < tool.passes(second)
    speeds = np.linalg.norm(tool.spline(tool.ticks[[misses.argmin(), tool.passes(second)]], 1), axis=1)
    assert speeds.min() > 0.3
    assert trajectory.positions[-1].tolist() == list(AWAY.values())


def test_a_retreat_and_an_approach_are_straight(bench):
    up = ep.PoseGoal("tool0", pose_at(bench, HOME, shift=(0, 0, 0.1)), straight=True)
    above = ep.PoseGoal("tool0", pose_at(bench, AWAY, shift=(0, 0.05, 0.2)))
    down = ep.PoseGoal("tool0", pose_at(bench, AWAY), straight=True)
    _, tool = judged(bench, HOME, down, WALL, via=[up, above])
    assert tool.reaches(down)
    assert tool.stray("tool0", 0, tool.passes(up)) < 1.1e-3
    assert tool.stray("tool0", tool.passes(above)) < 1.1e-3


@pytest.mark.parametrize("shift", [(0.1, 0, 0), (0, 0.1, 0), (0, 0, 0.1), (-0.1, 0, 0), (0, -0.1, 0)])
def test_a_line_near_the_wrists_singularity_keeps_its_branch_or_names_it(bench, shift):
    start = HOME | {"wrist_2": 0.02, "shoulder_lift": 0.2}
    try:
        _, tool = judged(bench, start, ep.PoseGoal("tool0", pose_at(bench, start, shift=shift), straight=True))
    except ep.PlanningError as error:
        assert "singularity" in str(error)
    else:
        assert tool.stray("tool0") <= 1e-3
        assert (tool.path[:, 4] > 0).all()


def upright(bench, **more):
    return ep.PoseGoal("tool0", pose_at(bench, HOME), position_tolerance=FREE, **more)


@pytest.mark.parametrize("height", [0.5, 0.9, 1.3])
def test_a_cup_stays_upright_over_a_wall(bench, height):
    wall = scene_message(obstacle("wall", "box", (0.6, 0.04, height), (0.65, 0.1, 0)))
    cup = upright(bench, orientation_tolerance=(0.1, 0.1, FREE))
    assert judged(bench, HOME, ep.JointGoal(AWAY), wall, path_constraints=cup)[1].keeps(cup)


def test_the_certificate_refuses_a_tilt_between_two_upright_points(bench):
    q, swing = [list(HOME.values())] * 2, np.outer([1, -1], [0, 0, 0, 0.17, 0, 0])  # peaks at 0.106 rad
    curve = ep.Trajectory(DEMO_JOINTS, [0, 2], q, swing, np.zeros((2, 6)))

    def certify(tolerance):
        cup = upright(bench, orientation_tolerance=(tolerance, tolerance, FREE))
        return bench.planner.certify(curve, ep.Request(HOME, ep.JointGoal(HOME), path_constraints=cup))

    assert certify(0.11) > 0
    with pytest.raises(ep.PlanningError, match="orientation of 'tool0' is not kept"):
        certify(0.1)


def test_constraints_on_a_position_and_on_a_joint_hold_throughout(bench):
    slab = ep.PoseGoal("tool0", ep.Pose(pose_at(bench, HOME).position), orientation_tolerance=FREE)
    slab = replace(slab, position_tolerance=(FREE, FREE, 0.02))
    post = scene_message(obstacle("post", "cylinder", (1.0, 0.05), (0.68, 0.1, 0.3)))
    wrist = ep.JointGoal({"wrist_1": -0.33}, {"wrist_1": (0.3, 0.05)})
    _, tool = judged(bench, HOME, ep.JointGoal(AWAY), post, path_constraints=ep.AllOf(slab, wrist))
    assert tool.keeps(slab)
    assert np.abs(tool.path[:, 3] + 0.455).max() <= 0.175 + 1e-9


def test_an_end_that_breaks_a_path_constraint_is_refused(bench):
    tilted, cup = AWAY | {"wrist_1": 0.2}, upright(bench, orientation_tolerance=(0.1, 0.1, FREE))
    for start, goal, end in ((tilted, HOME, "start"), (HOME, tilted, "goal")):
        with pytest.raises(ep.PlanningError, match=f"the {end} breaks the path constraint on the orientation"):
            bench.planner.plan(ep.Request(start, ep.JointGoal(goal), path_constraints=cup))


def test_a_path_constraint_in_a_frame_that_moves_is_refused(bench):
    cup = upright(bench, frame="forearm")
    with pytest.raises(ep.InputError, match="'forearm', which moves"):
        bench.planner.plan(ep.Request(HOME, ep.JointGoal(AWAY), path_constraints=cup))


@pytest.mark.parametrize("cap", [0.05, 0.25, 1.0])
def test_the_tool_keeps_below_its_speed_cap_but_near_it(bench, cap):
    near = HOME | {"shoulder_pan": -1.0 + min(2.0, 4 * cap)}
    trajectory, tool = judged(bench, HOME, ep.JointGoal(near), max_tool_speed=cap, tool_link="tool0")
    length = np.linalg.norm(np.diff(tool.poses("tool0")[:, :3, 3], axis=0), axis=1).sum()
    assert 0.9 * cap < tool.top_speed("tool0") <= cap
    assert trajectory.duration < 1.25 * length / cap + 0.4


def test_the_benchmarks_goals_are_reached_as_poses(shared_files, shared_problems):
    bench = Bench(shared_files)
    link = next(name for name in ("panda_link8", "ee_link") if name in bench.planner.robot.links)
    for scene_file, request_file in shared_problems[7::100]:
        request, scene = load_request(request_file), load_scene(scene_file)
        start = {name: value for name, value in request.start.items() if name in bench.planner.robot.joint_names}
        goal = ep.PoseGoal(link, pose_at(bench, dict(request.goals[0].positions), link))
        trajectory = bench.planner.plan(replace(request, goals=goal), scene)
        bench.check(trajectory, request_message(start, start.values(), trajectory.positions[-1]), read_yaml(scene_file))
        assert ToolPath(bench.referee, start, *points(trajectory)).reaches(goal)


@pytest.mark.parametrize("shared_files", ["panda"], indirect=True)
@pytest.mark.parametrize(
    "name",
    ["table_under_pick_panda-scene0004", "table_pick_panda-scene0049"],
    ids=["mostly self-motion", "goal beyond a soft limit"],
)
def test_poses_on_a_redundant_arms_motion_hardly_lengthen_it(shared_files, shared_problems, name):
    bench = Bench(shared_files)
    scene_file, request_file = next(files for files in shared_problems if files[0].stem == name)
    request, scene = replace(load_request(request_file), time_limit=PATIENT), load_scene(scene_file)
    direct = bench.planner.plan(request, scene)
    passed = direct.sample(np.sort(np.random.default_rng(101).uniform(0, direct.duration, 50)))[0]
    poses = link_poses(bench.referee, "panda_link8", {}, direct.joint_names, passed)
    via = [ep.PoseGoal("panda_link8", ep.Pose.from_matrix(T)) for T in poses]
    assert bench.planner.plan(replace(request, via=via), scene).duration <= 1.02 * direct.duration
