"""What cannot be planned gets an error that names the cause."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import ep_planner as ep

Code = ep.ErrorCode


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot)


@pytest.fixture
def ask(demo_robot):
    start = dict.fromkeys(demo_robot.joint_names, 0.3)
    return ep.Request(start, ep.JointGoal(start | {demo_robot.joint_names[0]: 2.0}))


def ball_at_tool(robot, positions, **options):
    scene = ep.Scene()
    scene.add("ball", ep.Sphere(0.05), ep.Pose(robot.link_poses(positions)[robot.link_names[-1]][:3, 3]), **options)
    return scene


def refusal(planner, *args, **options):
    with pytest.raises(ep.Error) as caught:
        planner.plan(*args, **options)
    return caught.value.code, str(caught.value)


def test_an_end_in_collision_names_the_pair(planner, ask):
    for positions, code in ((ask.start, Code.START_IN_COLLISION), (ask.goals.positions, Code.GOAL_IN_COLLISION)):
        found, message = refusal(planner, ask, ball_at_tool(planner.robot, positions))
        assert found == code
        assert "obstacle 'ball' collide" in message


def test_an_allowed_contact_is_no_collision(planner, ask):
    scene = ball_at_tool(planner.robot, ask.start)
    scene.allow("ball")
    assert planner.plan(ask, scene).duration == planner.plan(ask).duration
    for link in planner.robot.link_names:
        scene.allow(link, "ball", allowed=False)
    assert refusal(planner, ask, scene)[0] == Code.START_IN_COLLISION


def test_a_goal_past_a_limit_is_clamped_only_within_its_tolerance(planner, ask):
    name = planner.robot.joint_names[0]
    upper = planner.robot.limits[name].upper
    assert planner.plan(replace(ask, goals=ep.JointGoal({name: upper + 5e-5}))).positions[-1, 0] == upper
    code, message = refusal(planner, replace(ask, goals=ep.JointGoal({name: upper + 0.25})))
    assert code == Code.GOAL_OUT_OF_LIMITS
    assert name in message
    assert "0.25 outside" in message


def test_a_start_a_hair_past_a_limit_only_moves_inward(planner, ask):
    name = planner.robot.joint_names[0]
    upper = planner.robot.limits[name].upper
    trajectory = planner.plan(replace(ask, start=ask.start | {name: upper + 1e-3}))
    assert trajectory.sample(np.linspace(0, trajectory.duration, 2000))[0][:, 0].max() <= upper + 1e-3 + 1e-9
    assert refusal(planner, replace(ask, start=ask.start | {name: upper + 0.1}))[0] == Code.START_OUT_OF_LIMITS


def test_a_start_too_fast_to_brake_before_a_limit_is_refused_as_such(planner, ask):
    upper = planner.robot.limits["elbow"].upper
    ask = replace(ask, start=ask.start | {"elbow": upper - 0.01}, start_velocity={"elbow": 0.9})
    code, message = refusal(planner, ask)
    assert code == Code.START_OUT_OF_LIMITS
    assert "'elbow' starts at" in message


@pytest.mark.parametrize("step", [0.0, 1e-12, 1e-7, 1e-3])
def test_a_goal_at_or_next_to_the_start_is_reached(planner, ask, step):
    goal = {name: value + step for name, value in ask.start.items()}
    trajectory = planner.plan(replace(ask, goals=ep.JointGoal(goal)))
    assert trajectory.positions[-1].tolist() == list(goal.values())
    assert np.abs(trajectory.positions - 0.3).max() < step + 1e-3
    assert trajectory.duration < 0.2


def test_a_wall_with_no_way_round_times_out_and_is_named(planner, ask):
    scene = ep.Scene()
    for side in (-1, 1):  # leaves the base room to stand, and the upper arm none to turn past
        scene.add(f"wall{side}", ep.Box(0.01, 3, 6), ep.Pose((0, side * 1.52, 0)))
    name = planner.robot.joint_names[0]
    for link in planner.robot.link_names[:-3]:
        scene.allow(link)
    ask = ep.Request(ask.start | {planner.robot.joint_names[1]: 0.9}, ep.JointGoal({name: 3.0}), time_limit=0.1)
    code, message = refusal(planner, ask, scene)
    assert code in (Code.TIMED_OUT, Code.NO_PATH)
    assert "obstacle 'wall" in message


def test_a_cancelled_request_plans_nothing(planner, ask):
    cancel = threading.Event()
    cancel.set()
    assert refusal(planner, ask, cancel=cancel)[0] == Code.CANCELLED


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"start": {}}, "gives no position"),
        ({"group": "legs"}, "no group 'legs'"),
        ({"goals": []}, "at least one goal"),
        ({"goals": ep.JointGoal({"tail": 1.0})}, "none of the robot's joints"),
        ({"velocity_scale": 0.0}, "velocity scale"),
        ({"acceleration_scale": float("nan")}, "acceleration scale"),
        ({"time_limit": -1.0}, "time limit"),
    ],
)
def test_a_malformed_request_is_bad_input(planner, ask, change, words):
    with pytest.raises(ep.InputError, match=words):
        planner.plan(replace(ask, **change))


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "up", [1.0, 2.0], None])
def test_a_position_that_is_no_number_names_its_joint(planner, ask, value):
    name = planner.robot.joint_names[2]
    with pytest.raises(ep.InputError, match=name):
        planner.plan(replace(ask, start=ask.start | {name: value}))


def test_an_unknown_frame_is_refused(planner, ask):
    with pytest.raises(ep.InputError, match="unknown frame 'camera'"):
        planner.plan(ask, ball_at_tool(planner.robot, ask.start, frame="camera"))


def test_many_requests_give_a_trajectory_or_an_error_each(planner, ask):
    good, bad = planner.plan_many([ask, replace(ask, group="legs")], threads=2)
    np.testing.assert_array_equal(good.positions, planner.plan(ask).positions)
    assert isinstance(bad, ep.InputError)


def test_the_quickest_of_several_goals_wins(planner, ask):
    name = planner.robot.joint_names[0]
    goals = [ep.JointGoal({name: angle}) for angle in (2.0, 99.0, -0.2, 1.5)]
    assert planner.plan(replace(ask, goals=goals)).positions[-1, 0] == -0.2


@pytest.mark.parametrize(
    "fields",
    [
        {"velocity_scale": 1e-10},
        {"velocity_scale": 1e-300},
        {"acceleration_scale": 1e-300},
        {"max_tool_speed": 1e-12},
        {"max_tool_speed": 1e-300},
        {"velocity_scale": 7e-6, "objective": "energy"},  # the quickest motion is within the limit
    ],
)
def test_a_motion_of_days_is_refused(planner, ask, fields):
    code, message = refusal(planner, replace(ask, tool_link="tool0", time_limit=30.0, **fields))
    assert code == Code.CONSTRAINT_VIOLATED and "the limit is 100000 s" in message
