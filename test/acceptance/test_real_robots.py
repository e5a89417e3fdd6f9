"""Robots from example-robot-data, loaded as they are shipped, plan round an obstacle."""

from importlib.metadata import distribution
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin
import pytest
from arms import obstacle, points, request_message, scene_message
from bench import PATIENT
from referee import Referee

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

ROBOTS = distribution("example-robot-data").locate_file("cmeel.prefix/share/example-robot-data/robots")
TIAGO_ARM = {f"arm_{i}_joint": value for i, value in enumerate((0.4, 0, 0, 0.6, 0, 0, 0), 1)}
CASES = {  # URDF, SRDF, start (a named state, positions over it), the joint that sweeps, how far, a link in the way
    "ur10": (
        "ur_description/urdf/ur10_robot.urdf",
        None,
        (None, {"shoulder_lift_joint": -1.0, "elbow_joint": 1.2}),
        ("shoulder_pan_joint", 1.6, "wrist_3_link"),
    ),
    "panda": (
        "panda_description/urdf/panda.urdf",
        "panda_description/srdf/panda.srdf",
        ("default", {}),
        ("panda_joint1", 2.0, "panda_hand"),
    ),
    "xarm7": (
        "xarm_description/urdf/xarm7.urdf",
        "xarm_description/srdf/xarm7.srdf",
        ("home", {"joint4": 1.2}),
        ("joint1", 2.0, "link7"),
    ),
    "kinova": (
        "kinova_description/robots/kinova.urdf",
        "kinova_description/srdf/kinova.srdf",
        ("arm_up", {"j2s6s200_joint_3": 4.7124}),
        ("j2s6s200_joint_1", 2.0, "j2s6s200_link_6"),
    ),
    "tiago": (
        "tiago_description/robots/tiago.urdf",
        None,
        (None, {"torso_lift_joint": 0.33} | TIAGO_ARM),  # lower down, the lift touches its column
        ("arm_1_joint", 1.6, "arm_7_link"),
    ),
    "talos": (
        "talos_data/robots/talos_reduced.urdf",
        "talos_data/srdf/talos.srdf",
        ("half_sitting", {"arm_left_2_joint": 0.8, "arm_left_1_joint": 0.4}),  # higher, the shoulder is overloaded
        ("arm_left_1_joint", -1.4, "arm_left_7_link"),
    ),
}


def referee_for(urdf, srdf, start, folder):
    """Where no SRDF lists pairs, it exempts the links that a joint joins, and those that touch at the start."""
    (folder / "limits.yaml").write_text("joint_limits: {}")
    if srdf and "disable_collisions" in srdf.read_text():
        return Referee(urdf, srdf, folder / "limits.yaml")
    (folder / "none.srdf").write_text("<robot/>")
    referee = Referee(urdf, folder / "none.srdf", folder / "limits.yaml")
    joined = {
        frozenset(joint.find(end).get("link") for end in ("parent", "child"))
        for joint in ElementTree.parse(urdf).findall("joint")
    }
    links, results = referee.links, referee.links.createData()
    pin.computeCollisions(referee.model, referee.data, links, results, referee._configuration(start), False)
    owners = [referee.model.frames[item.parentFrame].name for item in links.geometryObjects]
    pairs = [(pair.first, pair.second) for pair in links.collisionPairs]
    for (i, j), touching in zip(pairs, [result.isCollision() for result in results.collisionResults], strict=True):
        if touching or frozenset((owners[i], owners[j])) in joined:
            links.removeCollisionPair(pin.CollisionPair(i, j))
    return referee


@pytest.mark.filterwarnings("ignore:planning on assumed limits")
@pytest.mark.parametrize("name", CASES)
def test_a_real_robot_loads_unchanged_and_plans(name, tmp_path):
    urdf, srdf, (state, changes), (joint, sweep, link) = CASES[name]
    urdf, srdf = ROBOTS / urdf, srdf and ROBOTS / srdf
    robot = ep.load_robot(urdf, srdf)
    start = dict.fromkeys(robot.joint_names, 0.0) | (robot.state(state) if state else {}) | changes
    referee = referee_for(urdf, srdf, start, tmp_path)

    halfway = start | {joint: start[joint] + sweep / 2}
    pin.framesForwardKinematics(referee.model, referee.data, referee._configuration(halfway))
    T_root_link = referee.data.oMf[referee.model.getFrameId(link, pin.BODY)].homogeneous
    assert np.allclose(robot.link_poses(halfway)[link], T_root_link, atol=1e-9)
    scene = scene_message(obstacle("ball", "sphere", [0.05], T_root_link[:3, 3]))
    referee.set_scene(scene)
    assert "ball" in referee.contact(halfway)

    arm = robot.joint_names[robot.joint_names.index(joint) :][:6]
    goal = [start[other] + sweep * (other == joint) for other in arm]
    request = request_message(arm, goal, goal, allowed_planning_time=PATIENT)
    request["start_state"] = {"joint_state": {"name": list(start), "position": list(start.values())}}
    trajectory = ep.Planner(robot).plan(request_from_message(request), scene_from_message(scene))
    assert referee.judge(request, *points(trajectory)).faults == []
