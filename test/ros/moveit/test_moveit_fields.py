"""Real messages, of the types that MoveIt's are made of, read as their YAML is."""

import sys

import pytest
from geometry_msgs.msg import Point, Pose
from moveit_samples import ball_mesh, box, whole
from sensor_msgs.msg import JointState, MultiDOFJointState
from shape_msgs.msg import Mesh, MeshTriangle, SolidPrimitive
from std_msgs.msg import Header

import ep_planner as ep
from ep_planner.formats.fields import fields_of
from ep_planner.formats.scene import scene_from_message
from ep_planner.ros.moveit.bridge import MoveItBridge
from ep_planner.ros.parameters import Configuration


def test_a_mesh_message_is_the_same_mesh_as_its_dictionary():
    written = ball_mesh("ball", 0.1, (1, 0, 0))
    (mesh,) = written["meshes"]
    message = Mesh(
        vertices=[Point(**vertex) for vertex in mesh["vertices"]],
        triangles=[MeshTriangle(**triangle) for triangle in mesh["triangles"]],
    )
    first, second = (scene_from_message(whole(item)) for item in (written, written | {"meshes": fields_of([message])}))
    assert first.obstacles["ball"][0].shape is second.obstacles["ball"][0].shape
    message.vertices.pop()
    for broken, cause in ((message, "vertices outside"), (Mesh(), "at least one triangle")):
        with pytest.raises(ep.InputError, match=cause):
            scene_from_message(whole(written | {"meshes": fields_of([broken])}))


def test_nested_messages_with_their_arrays_and_defaults():
    parts = {
        "header": Header(frame_id="world"),
        "pose": Pose(position=Point(x=1.0)),
        "primitives": [SolidPrimitive(type=SolidPrimitive.CYLINDER, dimensions=[0.4, 0.05])],
    }
    state = {"joint_state": JointState(name=["elbow"], position=[0.5]), "multi_dof_joint_state": MultiDOFJointState()}
    item, state = ({name: fields_of(part) for name, part in fields.items()} for fields in (parts, state))
    scene = scene_from_message(whole(box("post", (1, 1, 1)) | item, state=state))
    assert scene.obstacles["post"] == (ep.Solid(ep.Cylinder(radius=0.05, height=0.4), ep.Pose((1, 0, 0))),)
    assert (scene.frame_of("post"), scene.joint_positions) == ("world", {"elbow": 0.5})


def test_following_without_moveit_msgs_is_refused_at_the_start(monkeypatch):
    monkeypatch.setitem(sys.modules, "moveit_msgs", None)
    with pytest.raises(ep.InputError, match="needs the package moveit_msgs"):
        MoveItBridge(None, Configuration({"planning_scene.follow": True}), None, None, print, print, print)
