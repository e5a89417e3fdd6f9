"""The messages, the parameters and their documentation agree with the code."""

import math
import re

import pytest
import yaml
from arms import CHECKOUT
from ep_planner.action import Move
from ep_planner.msg import Obstacle, PoseConstraint, Shape, Status, Target
from geometry_msgs.msg import Inertia, Point, Pose, Quaternion, Twist, Vector3
from ros_cell import goal, wall
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from ep_planner.collision.shapes import Capsule, Cylinder
from ep_planner.errors import ErrorCode, InputError
from ep_planner.execution.goal import Phase
from ep_planner.ros.conversions import read_obstacle, read_request
from ep_planner.ros.parameters import PARAMETERS

MANUAL = (CHECKOUT / "docs" / "node.md").read_text()
DEFAULTS = {name: parameter.default for name, parameter in PARAMETERS.items()}


def test_the_messages_and_the_manual_have_the_librarys_numbers():
    assert {code.name: getattr(Move.Result, code.name) for code in ErrorCode} == dict(ErrorCode.__members__)
    assert {phase.name: getattr(Status, phase.name) for phase in Phase} == dict(Phase.__members__)
    assert [code for code in ErrorCode if f"{code.value} `{code.name}`" not in MANUAL] == []


def test_the_configuration_file_holds_every_default():
    given = yaml.safe_load((CHECKOUT / "config" / "planner.yaml").read_text())["/**/ep_planner"]["ros__parameters"]
    for source in ("obstacles", "obstacle_poses"):
        given |= {f"{source}.{name}": value for name, value in given.pop(source).items()}
    assert given == DEFAULTS


def test_the_manual_holds_every_default():
    rows = re.findall(r"^\| `([\w.]+)` \| `(.+?)` \|", MANUAL.split("## Parameters")[1].split("\n## ")[0], re.MULTILINE)
    assert {name: yaml.safe_load(default) for name, default in rows} == DEFAULTS


def changed(message, **fields):
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def with_target(**fields):
    return Move.Goal(goals=[changed(goal().goals[0], **fields)])


@pytest.mark.parametrize(
    "message",
    [
        goal(objective=Move.Goal.OBJECTIVE_ENERGY),
        goal(duration=2.0),
        goal(via_points=[Target()]),
        goal(path_constraints=Target(poses=[PoseConstraint()])),
        goal(tool_link="tool0"),
        goal(max_tool_speed=0.25),
        goal(payload=Inertia(m=3.0)),
        goal(seed=JointTrajectory(joint_names=["elbow"])),
        goal(resume=True),
        goal(start_state=JointState(effort=[1.0])),
        with_target(named_state="home"),
        with_target(poses=[PoseConstraint()]),
        with_target(straight=True),
    ],
)
def test_a_goals_unsupported_field_is_refused(message):
    with pytest.raises(InputError, match="not supported") as caught:
        read_request(message, "")
    assert caught.value.code is ErrorCode.UNSUPPORTED


@pytest.mark.parametrize(
    "message",
    [
        goal(velocity_scale=0.0),
        goal(acceleration_scale=math.nan),
        goal(time_limit=-1.0),
        goal([1.0]),
        goal(start_state=JointState(name=["elbow"])),
        with_target(joint_names=["elbow"] * 6),
        with_target(tolerances_above=[-1.0] * 6),
        Move.Goal(goals=[Target()]),
    ],
)
def test_a_malformed_goal_is_refused(message):
    with pytest.raises(InputError) as caught:
        read_request(message, "")
    assert caught.value.code is ErrorCode.INVALID_INPUT


@pytest.mark.parametrize(
    "fields",
    [
        {"twist": Twist(linear=Vector3(x=0.1))},
        {"padding": 0.1},
        {"inertia": Inertia(m=1.0)},
        {"touch_obstacles": ["table"]},
        {"shapes": []},
        {"shapes": [Shape(type=Shape.MESH)]},
        {"shapes": [Shape(type=Shape.BOX, dimensions=[1.0])]},
        {"shapes": [Shape(type=Shape.SPHERE, dimensions=[1.0], mesh_resource="part.stl")]},
        {"pose": Pose(orientation=Quaternion(w=0.0))},
    ],
)
def test_an_obstacle_that_is_not_understood_is_refused(fields):
    with pytest.raises(InputError):
        read_obstacle(changed(wall(), **fields), 0.0)


def test_shapes_take_height_then_radius_and_are_posed_in_their_obstacle():
    turned = Pose(position=Point(z=1.0), orientation=Quaternion(z=math.sqrt(0.5), w=math.sqrt(0.5)))
    beside = Pose(position=Point(x=2.0))
    shapes = [Shape(type=kind, dimensions=[0.5, 0.1], pose=beside) for kind in (Shape.CYLINDER, Shape.CAPSULE)]
    solids = read_obstacle(Obstacle(id="pipe", shapes=shapes, pose=turned), 0.0).solids
    assert [solid.shape for solid in solids] == [Cylinder(radius=0.1, height=0.5), Capsule(radius=0.1, height=0.5)]
    assert solids[0].pose.position == pytest.approx((0.0, 2.0, 1.0))
