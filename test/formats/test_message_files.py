"""Scenes, requests and trajectories: as ROS prints them, as people type them, and every refusal."""

import array
from types import SimpleNamespace

import numpy as np
import pytest
import referee
from arms import obstacle, scene_message

from ep_planner.collision.shapes import Box, Capsule, Cylinder, Sphere
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.request import load_request, request_from_message
from ep_planner.formats.scene import load_scene, scene_from_message
from ep_planner.formats.trajectory import save_trajectory
from ep_planner.planning.request import JointGoal, Request
from ep_planner.trajectory.trajectory import Trajectory

INVALID, UNSUPPORTED = ErrorCode.INVALID_INPUT, ErrorCode.UNSUPPORTED

TYPED_SCENE = """\
world:
  collision_objects:
    - id: 010  # a label, 1 µm high
      header: {frame_id: base}
      primitives: [{type: Cylinder, dimensions: [.4, 5e-2]}]
      primitive_poses: [{position: {x: 1}}]
"""
ECHOED_SCENE = """\
name: (noname)
robot_state:
  joint_state: {header: {stamp: {sec: 0, nanosec: 0}, frame_id: base}, name: [], position: [], velocity: [], effort: []}
  multi_dof_joint_state: {header: {frame_id: ''}, joint_names: [], transforms: [], twist: [], wrench: []}
  attached_collision_objects: []
  is_diff: false
robot_model_name: arm
fixed_frame_transforms:
- header: {stamp: {sec: 0, nanosec: 0}, frame_id: base}
  child_frame_id: base
  transform: {translation: {x: 0.0, y: 0.0, z: 0.0}, rotation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}}
allowed_collision_matrix: {entry_names: [], entry_values: [], default_entry_names: [], default_entry_values: []}
link_padding: [{link_name: base, padding: 0.0}]
link_scale: [{link_name: base, scale: 1.0}]
object_colors: []
world:
  collision_objects:
  - header: {stamp: {sec: 0, nanosec: 0}, frame_id: base}
    pose: {position: {x: 1.0, y: 0.0, z: 0.0}, orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}}
    id: '010'
    type: {key: '', db: ''}
    primitives: [{type: 3, dimensions: [0.4, 0.05], polygon: {points: []}}]
    primitive_poses: [{position: {x: 0.0, y: 0.0, z: 0.0}, orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}}]
    meshes: []
    mesh_poses: []
    planes: []
    plane_poses: []
    subframe_names: []
    subframe_poses: []
    operation: "\\0"
  octomap:
    header: {frame_id: ''}
    origin: {position: {x: 0.0, y: 0.0, z: 0.0}, orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}}
    octomap: {header: {frame_id: ''}, binary: false, id: '', resolution: 0.0, data: []}
is_diff: false
---
"""
REQUEST = """\
group_name: arm
start_state:
  joint_state: {name: [a, b], position: [0, 1e-3], velocity: [0.5, 0]}
goal_constraints:
  - joint_constraints:
      - {joint_name: b, position: -1, tolerance_above: 0.2, weight: 1}
"""
SAVED_TRAJECTORY = """\
# trajectory_msgs/msg/JointTrajectory
header:
  stamp: {sec: 0, nanosec: 0}
  frame_id: ''
joint_names: [a]
points:
- positions: [1.0e-05]
  velocities: [0.0]
  accelerations: [2.0]
  effort: []
  time_from_start: {sec: 1, nanosec: 500000000}
"""


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "saved.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "saved.yaml"

    return save


@pytest.mark.parametrize(
    "content",
    [TYPED_SCENE, ECHOED_SCENE, TYPED_SCENE.replace("\n", "\r\n").encode("utf-8-sig"), TYPED_SCENE.encode("utf-16")],
    ids=["typed", "echoed", "windows", "utf-16"],
)
def test_a_scene_reads_the_same_however_it_was_written(content, saved):
    scene = load_scene(saved(content))
    ((solid,),) = scene.obstacles.values()
    assert scene.frame_of("010") == "base"
    assert solid.shape == Cylinder(radius=0.05, height=0.4)
    assert (solid.pose.position, solid.pose.quat_xyzw) == ((1, 0, 0), (0, 0, 0, 1))


def test_a_message_with_the_arrays_and_bytes_of_ros():
    shapes = [(1, [1, 2, 3]), (2, [4]), ("capsule", [5, 6])]
    primitives = [{"type": kind, "dimensions": array.array("d", size)} for kind, size in shapes]
    message = scene_message({"id": "all", "primitives": primitives, "operation": b"\0"})
    scene = scene_from_message(message | {"robot_state": {"joint_state": {"name": ["a"], "position": np.ones(1)}}})
    assert [solid.shape for solid in scene.obstacles["all"]] == [Box(1, 2, 3), Sphere(4), Capsule(radius=6, height=5)]
    assert scene.joint_positions == {"a": 1}


def test_a_shape_stands_at_its_frame_times_its_object_times_its_own_pose():
    frame = {"translation": [0, 0, 1], "rotation": [0.5, 0.5, 0.5, 0.5]}
    whole = {"position": [1, 2, 3], "orientation": [0, 0, 0.707, 0.707]}
    item = obstacle("part", "box", (1, 1, 1), (0.1, 0.2, 0.3), (0.6, 0, 0, 0.8))
    transforms = [{"header": {"frame_id": "table"}, "child_frame_id": "world", "transform": frame}]
    message = scene_message(item | {"pose": whole, "header": {"frame_id": "/table"}})
    scene = scene_from_message(message | {"fixed_frame_transforms": transforms})
    expected = referee.placement(frame) * referee.placement(whole) * referee.placement(item["primitive_poses"][0])
    assert scene.frame_of("part") == "world"
    assert scene.obstacles["part"][0].pose.matrix == pytest.approx(expected.homogeneous)


def test_a_pairs_entry_beats_the_defaults():
    matrix = {
        "entry_names": ["a", "b", "c"],
        "entry_values": [{"enabled": [False, False, True]}, [False, False, True], [True, True, False]],
        "default_entry_names": ["a", "d"],
        "default_entry_values": [True, False],
    }
    scene = scene_from_message({"allowed_collision_matrix": matrix})
    assert [pair for pair in ("ab", "ac", "bc", "ad", "ae", "be") if scene.allows(*pair)] == ["ac", "bc", "ae"]


def test_the_benchmarks_files_agree_with_the_referee(shared_files, shared_problems):
    judge = shared_files.referee()
    for scene_file, request_file in shared_problems[::25]:
        scene, message = load_scene(scene_file), referee.read_yaml(scene_file)
        judge.set_scene(message)
        theirs = list(judge.world.geometryObjects)[judge.links.ngeoms :]
        assert list(scene.obstacles) == [item.name for item in theirs]
        for (solid,), item in zip(scene.obstacles.values(), theirs, strict=True):
            assert solid.pose.matrix == pytest.approx(item.placement.homogeneous, abs=1e-12)
            if isinstance(solid.shape, Box):
                assert solid.shape == Box(*(2 * item.geometry.halfSide))
            else:
                assert solid.shape == Cylinder(item.geometry.radius, 2 * item.geometry.halfLength)
        matrix = message["allowed_collision_matrix"]
        pairs = [(first, second) for first in matrix["entry_names"] for second in matrix["entry_names"]]
        assert {frozenset(pair) for pair in pairs if scene.allows(*pair)} == referee.allowed_pairs(matrix)
        assert load_request(request_file).start == referee.start_positions(referee.read_yaml(request_file))


def changed(old, new):
    assert old in ECHOED_SCENE
    return ECHOED_SCENE.replace(old, new, 1)


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (changed("meshes: []", "meshes: [{}]"), INVALID, r"obstacle '010': world.collision_objects\[0\].meshes"),
        (changed("planes: []", "planes: [{coef: [0, 0, 0, 1]}]"), INVALID, "coef: a plane .* with a normal"),
        (changed("type: 3", "type: 5"), UNSUPPORTED, "prisms"),
        (changed("data: []", "data: [1]"), UNSUPPORTED, "octomap.id.*publish an OcTree"),
        (changed("padding: 0.0", "padding: -0.01"), INVALID, r"link_padding\[0\]"),
        (changed("scale: 1.0", "scale: 0"), INVALID, r"link_scale\[0\]"),
        (changed("objects: []", "objects: [{}]"), INVALID, r"attached_collision_objects\[0\].object.id is missing"),
        (changed("transforms: []", "transforms: [{translation: [1, 0, 0]}]"), UNSUPPORTED, "displaced bases"),
        (changed("twist: []", "twist: [{linear: {x: 1}}]"), UNSUPPORTED, "moving bases"),
        (changed('"\\0"', '"\\x01"'), INVALID, "no obstacle '010'"),
        (changed("\nis_diff: false", "\nis_diff: true"), UNSUPPORTED, "give the whole scene"),
        (changed("  collision_objects", "  colision_objects"), INVALID, "did you mean 'collision_objects'"),
        (changed("type: 3", "type: 9"), INVALID, "type is '9': use one of box"),
        (changed("[0.4, 0.05]", "[0.4]"), INVALID, r"needs \[height, radius\]"),
        (changed("[0.4, 0.05]", "[0,4, 0,05]"), INVALID, r"needs \[height, radius\]"),
        (changed("[0.4, 0.05]", "0.4 0.05"), INVALID, "should be a list"),
        (changed("0.05]", "-0.05]"), INVALID, "dimensions.*negative"),
        (changed("0.05]", ".nan]"), INVALID, r"dimensions\[1\] is '.nan'"),
        (changed("0.05]", "5cm]"), INVALID, "'5cm': give a finite number in SI units"),
        (changed("0.05]", "0.05, '...']"), INVALID, "--full-length"),
        (changed("{x: 1.0, y", "{x: , y"), INVALID, "position.x is missing"),
        (changed("{x: 1.0, y", "{x: 1,5, y"), INVALID, "position.5 is not a known field: .* not a comma"),
        (changed("{x: 1.0, y: 0.0, z: 0.0}", ""), INVALID, "pose.position is missing: give its value"),
        (TYPED_SCENE + "      pose:", INVALID, r"\[0\].pose is missing: give its value"),
        (TYPED_SCENE + "      twist: {linear: {x: 1}}", INVALID, "twist is not a known field"),
        (changed("w: 1.0}}\n    id", "w: .nan}}\n    id"), INVALID, "orientation.w is '.nan'"),
        (changed("primitive_poses: [", "primitive_poses: [{}, "), INVALID, "2 poses for 1 primitives"),
        (changed("  octomap:\n", "  - {id: '010'}\n  octomap:\n"), INVALID, "an earlier obstacle has that id"),
        (changed("  octomap:\n", "  - {id: bare}\n  octomap:\n"), INVALID, "at least one shape"),
        (changed("  octomap:\n", "  collision_objects: []\n  octomap:\n"), INVALID, "line 31: .* given twice"),
        (changed("{translation: {x: 0.0", "{translation: {x: 1.0"), INVALID, "name the fixed frame"),
        (changed("[], entry_values: []", "[a, b], entry_values: [[0, 1], [0, 0]]"), INVALID, "symmetric"),
        (changed("entry_names: []", "entry_names: [a]"), INVALID, "0 entries for 1 names"),
        (changed("  is_diff", "\tis_diff"), INVALID, r"line 6, '\\tis_diff: false', is not valid YAML"),
        (2 * ECHOED_SCENE, INVALID, "2 messages"),
        ("# nothing\n", INVALID, "empty"),
        ("just words", INVALID, "should hold `name: value` fields"),
        (TYPED_SCENE.encode("latin-1"), INVALID, "save the file as UTF-8"),
        (REQUEST, INVALID, "group_name is not a known field"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_scene_that_cannot_be_honoured_is_refused(content, code, message, saved):
    with pytest.raises(InputError, match=f"saved.yaml: .*{message}") as refusal:
        load_scene(saved(content))
    assert refusal.value.code is code


def test_a_request(saved):
    goal = JointGoal({"b": -1}, {"b": (1e-4, 0.2)})
    assert load_request(saved(REQUEST)) == Request({"a": 0, "b": 0.001}, (goal,), "arm", start_velocity={"a": 0.5})


def test_zero_means_full_speed_and_the_planners_own_time_limit():
    goals = {"goal_constraints": [{"joint_constraints": [{"joint_name": "a", "position": 1}]}]}
    keys = "max_velocity_scaling_factor", "max_acceleration_scaling_factor", "allowed_planning_time"
    for given, expected in (((0, 0.0, 0), (1, 1, None)), ((0.1, 0.2, 3), (0.1, 0.2, 3))):
        request = request_from_message(goals | dict(zip(keys, given, strict=True)))
        assert (request.velocity_scale, request.acceleration_scale, request.time_limit) == expected


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (REQUEST + "max_velocity_scaling: 0.1", INVALID, "did you mean 'max_velocity_scaling_factor'"),
        (REQUEST + "max_velocity_scaling_factor: -1", INVALID, "'-1': give a share"),
        (REQUEST + "max_velocity_scaling_factor:", INVALID, "max_velocity_scaling_factor is missing"),
        (REQUEST + "      - {joint_name: b, position: 0}", INVALID, "already constrains"),
        (REQUEST + "      - {joint_name: a}", INVALID, r"\[1\].position is missing"),
        (REQUEST + "  - {}", INVALID, "at least one joint or link"),
        (REQUEST.replace("0.2", "-0.2"), INVALID, "cannot be negative"),
        (REQUEST.replace("[a, b]", "[a, a]"), INVALID, "already in the list"),
        (REQUEST.replace("[0, 1e-3]", "[0]"), INVALID, "position has 1 entries for 2 names"),
        (REQUEST.replace("[0.5, 0]", "[0.5]"), INVALID, "velocity has 1 entries for 2 names"),
        (REQUEST.replace("-1", "pi/2"), INVALID, "'pi/2'"),
        ("group_name: arm\n", INVALID, "goal_constraints is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_request_that_cannot_be_honoured_is_refused(content, code, message, saved):
    with pytest.raises(InputError, match=f"saved.yaml: .*{message}") as refusal:
        load_request(saved(content))
    assert refusal.value.code is code


def test_a_misspelt_joint_of_the_start_is_refused_and_a_foreign_one_is_not(saved, demo_robot):
    assert "conveyor" in load_request(saved(REQUEST.replace("[a, b]", "[elbow, conveyor]")), demo_robot).start
    with pytest.raises(InputError, match=r"'elbw'.*did you mean 'elbow'"):
        load_request(saved(REQUEST.replace("[a, b]", "[elbw, conveyor]")), demo_robot)


def test_a_request_cannot_weigh_what_it_has_no_shapes_for(saved):
    held = "start_state:\n  attached_collision_objects: [{link_name: hand, object: {id: part}, weight: %s}]"
    assert load_request(saved(REQUEST.replace("start_state:", held % 0))).attached["part"].inertia is None
    with pytest.raises(InputError, match="weights without shapes") as refusal:
        load_request(saved(REQUEST.replace("start_state:", held % 3)))
    assert refusal.value.code is UNSUPPORTED


@pytest.fixture
def motion():
    q, v, a, effort = np.random.default_rng(0).normal(size=(4, 3, 4)) * [1, 1e-7, 1e20, 0]
    times = np.array([0, 999_999_999, 4_100_000_001]) / 1e9
    return SimpleNamespace(
        joint_names=("no", "1", "a: [b]", "é"), times=times, positions=q, velocities=v, accelerations=a, efforts=effort
    )


def test_a_saved_trajectory_keeps_every_bit_and_name(motion, tmp_path):
    save_trajectory(motion, tmp_path / "out.yaml")
    names, _, *columns = referee.read_trajectory(tmp_path / "out.yaml")
    points = referee.read_yaml(tmp_path / "out.yaml")["points"]
    stamps = [tuple(point["time_from_start"].values()) for point in points]
    assert tuple(names) == motion.joint_names
    assert stamps == [(0, 0), (0, 999_999_999), (4, 100_000_001)]
    assert np.array_equal(columns, [motion.positions, motion.velocities, motion.accelerations])
    assert np.array_equal([point["effort"] for point in points], motion.efforts)


def test_the_format_of_a_saved_trajectory_never_changes(tmp_path):
    save_trajectory(Trajectory(["a"], [1.5], [[1e-5]], [[0]], [[2]]), tmp_path / "out.yaml")
    assert (tmp_path / "out.yaml").read_text() == SAVED_TRAJECTORY


def test_a_joint_of_several_coordinates_does_not_fit_the_message(motion, tmp_path):
    motion.joint_names = ("ball",)
    with pytest.raises(InputError, match="one number for each joint"):
        save_trajectory(motion, tmp_path / "out.yaml")


def test_a_failed_save_leaves_the_old_file_alone(motion, saved, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    path = saved("before")
    monkeypatch.setattr(type(path), "replace", refuse)
    with pytest.raises(InputError, match=r"saved\.yaml: cannot write the file \(No space"):
        save_trajectory(motion, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["before"]
