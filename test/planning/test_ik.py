"""`Planner.ik`, against Pinocchio, coal and the UR's closed form."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pinocchio as pin
import pytest
import tiny_robots as tiny
from arms import DEMO_JOINTS, RobotFiles, obstacle, scene_message
from random_problems import free_posture
from ur_branches import ur_branches

import ep_planner as ep
from ep_planner.formats.scene import scene_from_message

DOWN = ep.PoseGoal("tool0", ep.Pose((0.4, 0.3, 0.3), (1, 0, 0, 0)))


def pose_of(referee, link, q):
    pin.framesForwardKinematics(referee.model, referee.data, np.array([*q.values()] if isinstance(q, dict) else q))
    return referee.data.oMf[referee.model.getFrameId(link)].homogeneous


def angles_apart(first, second):
    return np.abs(np.angle(np.exp(1j * (np.array(first) - second)))).max(axis=-1)


def test_reachable_poses_are_solved_with_valid_states(shared_files):
    random, referee, planner = np.random.default_rng(0), shared_files.referee(), ep.Planner(shared_files.load())
    names, model = planner.robot.joint_names, referee.model
    link, message = (
        planner.robot.joints[names[-1]].child,
        scene_message(obstacle("post", "box", (0.2, 0.2, 2), (0.4, 0, 1))),
    )
    referee.set_scene(message)
    poses = [pose_of(referee, link, free_posture(referee, names, random)) for _ in range(300)]
    goal, rows = ep.PoseGoal(link, ep.Pose()), [pin.SE3ToXYZQUAT(pin.SE3(pose)) for pose in poses]
    answers = planner.ik(goal, dict.fromkeys(names, 0.0), scene_from_message(message), 1, poses=rows)
    for pose, (state,) in zip(poses, answers, strict=True):
        np.testing.assert_allclose(pose_of(referee, link, state), pose, atol=1e-6)
        assert referee.contact(state) is None
        assert (
            np.clip([*state.values()], model.lowerPositionLimit, model.upperPositionLimit) == [*state.values()]
        ).all()


def test_every_branch_of_a_ur_is_found_once(motionbenchmaker):
    files, random, counts = RobotFiles.in_folder(motionbenchmaker / "ur5"), np.random.default_rng(1), []
    referee, planner = files.referee(), ep.Planner(files.load())
    names = planner.robot.joint_names
    for _ in range(40):
        pose, start = pose_of(referee, "ee_link", free_posture(referee, names, random)), random.uniform(-3, 3, 6)
        branches = ur_branches(referee.model, "ee_link", pose)
        free = [q for q in branches if not referee.contact(dict(zip(names, q, strict=True)))]
        states = planner.ik(ep.PoseGoal("ee_link", ep.Pose.from_matrix(pose)), dict(zip(names, start, strict=True)))
        found = np.array([[state[name] for name in names] for state in states])
        assert len(found) == len(free) and all(angles_apart(found, q).min() < 1e-5 for q in free)
        assert (np.diff(np.linalg.norm(found - start, axis=1)) >= 0).all()
        counts.append(len(found))
    assert 8 in counts and min(counts) < 8


@pytest.mark.parametrize(
    "q", [(2.0411, 0.3396, 2.2208, -1.5957, 0.0057, -2.1174), (2.3541, 2.6248, -2.5729, -0.0353, -3.1389, -0.6378)]
)
def test_near_a_singularity_no_rough_solution_takes_a_branchs_place(q, motionbenchmaker):
    files = RobotFiles.in_folder(motionbenchmaker / "ur5")
    referee, robot = files.referee(), files.load()
    pose, start = pose_of(referee, "ee_link", q), dict.fromkeys(robot.joint_names, 0.1)
    found = [
        [*state.values()] for state in ep.Planner(robot).ik(ep.PoseGoal("ee_link", ep.Pose.from_matrix(pose)), start)
    ]
    branches = ur_branches(referee.model, "ee_link", pose)
    assert angles_apart(found, q).min() < 1e-3 and all(angles_apart(branches, one).min() < 1e-3 for one in found)


def test_whole_turns_count_as_one_and_the_nearest_is_given(demo_robot):
    planner, home = ep.Planner(demo_robot), demo_robot.state("home")
    found = np.array([[*state.values()] for state in planner.ik(DOWN, home, count=50)])
    assert 2 <= len(found) <= 8
    assert all(np.sort(angles_apart(found, q))[1] > 0.1 for q in found)
    turned = dict(zip(DEMO_JOINTS, found[0], strict=True))
    turned["shoulder_pan"] -= math.copysign(math.tau, turned["shoulder_pan"])
    assert planner.ik(DOWN, turned)[0] == pytest.approx(turned, abs=1e-6)


def test_no_call_changes_the_result_of_another(demo_robot):
    home, wall, taboo = demo_robot.state("home"), ep.Scene(), ep.Scene()
    wall.add("wall", ep.Box(0.2, 0.2, 0.2), ep.Pose((0.1, 0.2, 0.6)))
    taboo.forbid("first", ep.Planner(demo_robot).ik(DOWN, home)[0], 0.1)
    nudge, away = ep.PoseGoal("tool0", ep.Pose((0, 0, 0.05)), frame="tool0"), home | {"elbow": 1.0}
    spinning = ep.PoseGoal("tool0", DOWN.pose, orientation_tolerance=(0.0, 0.0, math.inf))
    calls = [(DOWN, home), (DOWN, home, wall), (DOWN, away), (DOWN, home, taboo), (nudge, home), (nudge, away)]
    calls += [(spinning, home), (DOWN, home)]
    expected, planner = [ep.Planner(demo_robot).ik(*call) for call in calls], ep.Planner(demo_robot)
    assert [planner.ik(*call) for call in calls] == expected
    assert len(expected[1]) < len(expected[0]) and expected[3] == expected[0][1:] and expected[4] != expected[5]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda call: planner.ik(*call), calls * 3)) == expected * 3
    assert planner.ik([DOWN, spinning], home) == [expected[0], expected[6]]
    planner.ik(DOWN, home, wall)
    wall.remove("wall")
    assert planner.ik(DOWN, home, wall) == expected[0]


def test_frames_offsets_and_joint_ranges(demo_robot, demo_referee):
    planner, home, scene = ep.Planner(demo_robot), demo_robot.state("home"), ep.Scene()
    scene.frames["table"] = ep.Pose((0.3, 0.1, 0.1), (0, 0, 0.6, 0.8))
    goal = ep.PoseGoal("tool0", ep.Pose((0.2, 0, 0.1), (1, 0, 0, 0)), frame="table", offset=ep.Pose((0, 0.02, 0.1)))
    elbow_down = ep.AllOf(goal, ep.JointGoal({"elbow": -1.5}, {"elbow": (1.5, 1.5)}))
    every, some = planner.ik(goal, home, scene), planner.ik(elbow_down, home, scene, poses=[goal.pose])[0]
    assert 0 < len(some) == sum(state["elbow"] < 0 for state in every) < len(every)
    for state in every + some:
        reached = pose_of(demo_referee, "tool0", state) @ goal.offset.matrix
        np.testing.assert_allclose(reached, (scene.frames["table"] * goal.pose).matrix, atol=1e-6)


def test_few_joints_meet_a_pose_within_its_tolerance_and_others_stay():
    planner, start = ep.Planner(tiny.gantry()), {"x": 0.0, "z": 0.5, "another robot's": 1.0}
    assert planner.ik(ep.PoseGoal("tool", ep.Pose((1, 5e-5, 2))), start) == [pytest.approx({"x": 1, "z": 2})]
    assert planner.ik(ep.PoseGoal("slide", ep.Pose((1, 0, 0))), start) == [pytest.approx({"x": 1, "z": 0.5})]
    assert planner.ik(ep.PoseGoal("tool", ep.Pose()), start, poses=[ep.Pose((1, 2e-4, 2)), ep.Pose((4, 0, 0))]) == [
        [],
        [],
    ]


def test_a_floating_body_has_one_solution_far_from_the_origin():
    body = tiny.robot(
        tiny.link("base"), tiny.link("body", tiny.CUBE), tiny.joint("free", "floating", "base", "body", span=(-99, 99))
    )
    pose = ep.Pose((50.0, 2.0, 1.0), (0.6, 0.0, 0.0, 0.8))
    (state,) = ep.Planner(body).ik(ep.PoseGoal("body", pose), {"free": (48, 0, 0, 0, 0, 0, 1)})
    np.testing.assert_allclose(ep.Pose(state["free"][:3], state["free"][3:]).matrix, pose.matrix, atol=1e-6)


@pytest.mark.parametrize(
    ("goal", "more", "cause"),
    [
        (DOWN, {"count": 0}, "count is 0"),
        (ep.JointGoal({"elbow": 1.0}), {}, "needs a PoseGoal"),
        (DOWN.pose, {}, "a goal must be"),
        (DOWN, {"poses": np.zeros((2, 7))}, "row 0 of the poses has a quaternion of length 0"),
        (DOWN, {"poses": np.zeros((2, 4, 4))}, "each row needs 7 numbers"),
        (ep.AllOf(DOWN, DOWN), {"poses": [DOWN.pose]}, "only pose"),
        (DOWN, {"group": "leg"}, "no group 'leg'"),
    ],
)
def test_malformed_calls_are_refused(demo_robot, goal, more, cause):
    with pytest.raises(ep.InputError, match=cause):
        ep.Planner(demo_robot).ik(goal, demo_robot.state("home"), **more)
