"""The messages, the parameters and their documentation agree with the code."""

import math
import re

import numpy as np
import pytest
import yaml
from arms import CHECKOUT
from builtin_interfaces.msg import Duration
from ep_planner.action import Move
from ep_planner.msg import Obstacle, PoseConstraint, Shape, Status, Target
from geometry_msgs.msg import Inertia, Point, Pose, Quaternion, Twist, Vector3
from ros_cell import cloud, goal, wall
from sensor_msgs.msg import JointState, PointCloud2, PointField
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import ep_planner as ep
from ep_planner.collision.shapes import Capsule, Cylinder
from ep_planner.errors import ErrorCode, InputError
from ep_planner.execution.goal import Phase
from ep_planner.planning.request import AllOf, JointGoal, PoseGoal
from ep_planner.ros.convert.goals import read_request, read_seed
from ep_planner.ros.convert.obstacles import read_obstacle_message
from ep_planner.ros.convert.point_clouds import read_points
from ep_planner.ros.parameters import PARAMETERS

MANUAL = (CHECKOUT / "docs" / "node.md").read_text()
DEFAULTS = {name: parameter.default for name, parameter in PARAMETERS.items()}


def test_the_messages_and_the_manual_have_the_librarys_numbers():
    assert {code.name: getattr(Move.Result, code.name) for code in ErrorCode} == dict(ErrorCode.__members__)
    assert {phase.name: getattr(Status, phase.name) for phase in Phase} == dict(Phase.__members__)
    assert [code for code in ErrorCode if f"{code.value} `{code.name}`" not in MANUAL] == []


def test_the_configuration_file_holds_every_default():
    given = yaml.safe_load((CHECKOUT / "config" / "planner.yaml").read_text())["/**/ep_planner"]["ros__parameters"]
    for source in [name for name, value in given.items() if isinstance(value, dict)]:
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
        goal(start_state=JointState(effort=[1.0])),
        with_target(straight=True),
    ],
)
def test_a_goals_unsupported_field_is_refused(demo_robot, message):
    with pytest.raises(InputError, match="not supported") as caught:
        read_request(message, demo_robot)
    assert caught.value.code is ErrorCode.UNSUPPORTED


@pytest.mark.parametrize(
    "message",
    [
        goal(velocity_scale=0.0),
        goal(acceleration_scale=math.nan),
        goal(time_limit=-1.0),
        goal(objective=2),
        goal(duration=math.nan),
        goal(payload=Inertia(m=-3.0)),
        goal(payload=Inertia(ixx=0.1)),
        goal([1.0]),
        goal(start_state=JointState(name=["elbow"])),
        with_target(joint_names=["elbow"] * 6),
        with_target(tolerances_above=[-1.0] * 6),
        Move.Goal(goals=[Target()]),
        goal(via_points=[Target()]),
        goal(path_constraints=Target(positions=[1.0])),
        goal(max_tool_speed=math.nan),
        with_target(named_state="nowhere"),
        with_target(poses=[PoseConstraint()]),
        with_target(poses=[PoseConstraint(link="tool0", parameterization=2)]),
    ],
)
def test_a_malformed_goal_is_refused(demo_robot, message):
    with pytest.raises(InputError) as caught:
        read_request(message, demo_robot)
    assert caught.value.code is ErrorCode.INVALID_INPUT


@pytest.mark.parametrize(
    "fields",
    [
        {"twist": Twist(linear=Vector3(x=math.nan))},
        {"padding": -0.1},
        {"operation": Obstacle.ATTACH, "padding": 0.1},
        {"inertia": Inertia(m=math.nan)},
        {"operation": 7},
        {"operation": Obstacle.MOVE},
        {"operation": Obstacle.ATTACH, "shapes": []},
        {"operation": Obstacle.ATTACH, "lifetime": Duration(sec=1)},
        {"shapes": [Shape(type=Shape.PLANE, dimensions=[1.0])]},
        {"shapes": [Shape(type=Shape.MESH, mesh_resource="package://nowhere/part.stl")]},
        {"shapes": []},
        {"shapes": [Shape(type=Shape.MESH)]},
        {"shapes": [Shape(type=Shape.BOX, dimensions=[1.0])]},
        {"shapes": [Shape(type=Shape.SPHERE, dimensions=[1.0], mesh_resource="part.stl")]},
        {"pose": Pose(orientation=Quaternion(w=0.0))},
    ],
)
def test_an_obstacle_that_is_not_understood_is_refused(fields):
    with pytest.raises(InputError):
        read_obstacle_message(changed(wall(), **fields), 0.0)


def test_an_inertia_is_read_about_its_centre_of_mass(demo_robot):
    given = Inertia(m=2.0, com=Vector3(x=0.1, y=0.2, z=0.3), ixx=4.0, ixy=0.1, ixz=0.2, iyy=5.0, iyz=0.3, izz=6.0)
    wanted = ep.Inertia(2.0, (0.1, 0.2, 0.3), [[4.0, 0.1, 0.2], [0.1, 5.0, 0.3], [0.2, 0.3, 6.0]])
    assert read_request(goal(payload=given), demo_robot).payload == wanted
    assert read_obstacle_message(Obstacle(id="part", operation=Obstacle.ATTACH, inertia=given), 0.0).inertia == wanted
    assert read_request(goal(), demo_robot).payload is None


def test_shapes_take_height_then_radius_and_are_posed_in_their_obstacle():
    turned = Pose(position=Point(z=1.0), orientation=Quaternion(z=math.sqrt(0.5), w=math.sqrt(0.5)))
    beside = Pose(position=Point(x=2.0))
    shapes = [Shape(type=kind, dimensions=[0.5, 0.1], pose=beside) for kind in (Shape.CYLINDER, Shape.CAPSULE)]
    solids = read_obstacle_message(Obstacle(id="pipe", shapes=shapes, pose=turned), 0.0).placed
    assert [solid.shape for solid in solids] == [Cylinder(radius=0.1, height=0.5), Capsule(radius=0.1, height=0.5)]
    assert solids[0].pose.position == pytest.approx((0.0, 2.0, 1.0))


def test_a_targets_parts_apply_together_and_take_the_goals_tool(demo_robot):
    pose = PoseConstraint(orientation_tolerance=[0.1, 0.2, math.inf], parameterization=PoseConstraint.ROTATION_VECTOR)
    pose.pose.header.frame_id = "world"
    message = Move.Goal(goals=[Target(named_state="home", poses=[pose])], tool_link="flange", max_tool_speed=0.25)
    request = read_request(message, demo_robot, "arm", "tool0")
    (target,) = request.goals
    assert isinstance(target, AllOf) and target.parts[1] == JointGoal(demo_robot.state("home"))
    tool = target.parts[0]
    assert isinstance(tool, PoseGoal) and (tool.link, tool.frame, tool.rotation_vector) == ("flange", "world", True)
    assert tool.orientation_tolerance == (0.1, 0.2, math.inf) and tool.position_tolerance == (1e-4,) * 3
    assert (request.tool_link, request.max_tool_speed, request.path_constraints) == ("flange", 0.25, None)


def test_a_seed_needs_only_positions():
    points = [JointTrajectoryPoint(positions=[x]) for x in (0.5, 0.7)]
    assert read_seed(JointTrajectory(joint_names=["elbow"], points=points)).positions.tolist() == [[0.5], [0.7]]
    assert read_seed(JointTrajectory()) is None
    for seed in (JointTrajectory(joint_names=["elbow"]), JointTrajectory(points=points)):
        with pytest.raises(InputError, match="seed"):
            read_seed(seed)


def test_a_mesh_file_is_scaled_and_read_once(tmp_path):
    (tmp_path / "part.obj").write_text("v 0 0 0\nv 100 0 0\nv 0 100 0\nf 1 2 3\n")
    shape = Shape(type=Shape.MESH, dimensions=[1e-3, 2e-3, 1e-3], mesh_resource=(tmp_path / "part.obj").as_uri())
    first, second = (read_obstacle_message(Obstacle(id="part", shapes=[shape]), 0.0) for _ in range(2))
    assert first == second and first.solids[0].shape.vertices.max(axis=0) == pytest.approx([0.1, 0.2, 0.0])


def test_a_cloud_may_have_any_layout():
    layout = np.dtype({"names": ["z", "x", "y"], "formats": [">f4", ">f8", ">f4"], "offsets": [1, 5, 17]})
    image = np.zeros((2, 4), layout)  # the last column is padding
    points = np.arange(18.0).reshape(2, 3, 3)
    image["x"][:, :3], image["y"][:, :3], image["z"][:, :3] = points.transpose(2, 0, 1)
    described = [("rgb", 0, PointField.UINT8), ("z", 1, PointField.FLOAT32), ("x", 5, PointField.FLOAT64)]
    fields = [PointField(name=n, offset=o, datatype=t) for n, o, t in [*described, ("y", 17, PointField.FLOAT32)]]
    message = PointCloud2(height=2, width=3, fields=fields, is_bigendian=True, point_step=21, row_step=84)
    message.data = image.tobytes()
    np.testing.assert_array_equal(read_points(message), points.reshape(-1, 3))


@pytest.mark.parametrize(
    "fields",
    [
        {"width": 0},
        {"width": 3},
        {"width": 2**31},
        {"data": b""},
        {"point_step": 8},
        {"fields": [PointField(name=name, datatype=PointField.INT16) for name in "xyz"]},
    ],
)
def test_a_malformed_cloud_is_refused(fields):
    with pytest.raises(InputError):
        read_points(changed(cloud(np.ones((2, 3))), **fields))
