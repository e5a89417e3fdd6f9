"""Octomap streams, `.scene` files, the scene's operations, and what is refused."""

import gc
import re

import numpy as np
import pytest
from arms import DEMO_JOINTS, obstacle, scene_message
from cell import holding, joints, move, pointing_down, pose
from referee_scene import occupied_cubes

import ep_planner as ep
from ep_planner.collision import attachment, box_trees, shapes
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message
from ep_planner.robot.description import Link

# Written by OctoMap 1.10 at a resolution of 0.05: eight cells that it merged, one more cell, and a free one.
FULL = bytes.fromhex(
    "83e8583f8883e8583f1083e8583f1083e8583f1083e8583f1083e8583f1083e8583f1083e8583f1083e8583f1083e8583f1083e8583f10"
    "83e8583f1083e8583f1083e8583f4083e8583f2083e8583f0c83e8583f001f99cfbe0083e8583f0183e8583f0183e8583f0183e8583f01"
    "83e8583f0183e8583f0183e8583f0183e8583f0183e8583f0183e8583f0183e8583f0183e8583f0283e8583f1083e8583f0183e8583f00"
)
BINARY = bytes.fromhex(
    "c0c00003000300030003000300030003000300030003000300030030000c"
    "6000030003000300030003000300030003000300030003000c0000030200"
)
CUBES = np.array([[0.125, 0.275, -0.075, 0.05], [0.45, 0.05, 0.25, 0.1]])

EXPORTED = """\
(noname)+
* left shelf
1 2 3
0 0 0 1
4
cylinder
0.1 0.4
0 0 0.5
0 0 0.707107 0.707107
0 0 0 0
cone
0.2 0.3
0 0 0
0 0 0 1
0 0 0 0
plane
0 0 -2 1
0 0 0
0 0 0 1
0 0 0 0
mesh
3 1
0 0 0
1 0 0
0 1e-1 0
0 1 2
0 0 0
0 0 0 1
1 0 0 1
1
corner
0 0 0
0 0 0 1
.
"""
OLDER = "cell\n* crate\n2\nbox\n1 2 3\n4 5 6\n0 0 0 1\n0 0 0 0\nsphere\n0.5\n0 0 1\n0 0 0 1\n0 0 0 0\n.\n"
HOME = joints(pointing_down(0, 0.6, 0.3))
TRIANGLE = np.eye(3), [[0, 1, 2]]


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot)


def map_message(data, binary, **fields):
    tree = {"id": "OcTree", "resolution": 0.05, "binary": binary, "data": np.frombuffer(data, np.int8).tolist()}
    return {"world": {"octomap": {"origin": pose((1, 0, 0)), "octomap": tree | fields}}}


@pytest.mark.parametrize(("data", "binary"), [(FULL, False), (BINARY, True)], ids=["full", "binary"])
def test_an_octomap_reads_as_its_library_wrote_it(data, binary):
    message = map_message(data, binary)
    (solid,) = scene_from_message(message).obstacles["<octomap>"]
    assert solid.pose.position == (1, 0, 0)
    ours = np.column_stack([solid.shape.centres, solid.shape.sizes])
    for cubes in (ours, occupied_cubes(message["world"]["octomap"]["octomap"])):
        assert np.array(sorted(map(tuple, cubes))) == pytest.approx(CUBES)


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (map_message(FULL[:-5], False), "data ends before the tree"),
        (map_message(FULL[:-1], False), "data ends before the tree"),
        (map_message(BINARY + b"\0\0", True), "tree ends before the data"),
        (map_message(FULL, True), "binary"),
        (map_message(BINARY, False), "binary"),
        (map_message(b"\3\0" * 20, True), "deeper than 16"),
        (map_message(FULL, False, id="ColorOcTree"), "publish an OcTree"),
        (map_message(FULL, False, resolution=0), "width of a cell"),
        (map_message(FULL, False) | {"world": {"octomap": {"octomap": {"data": [1, "..."]}}}}, "--full-length"),
        (scene_message({"id": "gone", "operation": "move"}), "no obstacle 'gone'"),
        (scene_message({"id": "m", "meshes": [{"vertices": [[0, 0, 0]], "triangles": [[0, 0, 1]]}]}), "outside 0 to 0"),
        (scene_message({"id": "m", "meshes": [{"vertices": [[0, 0, 0]], "triangles": [[0, 0]]}]}), "three vertices"),
        ({"robot_state": holding({"id": "ghost"})}, "no obstacle 'ghost'"),
        ({"robot_state": holding({"id": "floor", "planes": [{"coef": [0, 0, 1, 0]}]})}, "cannot be attached"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_that_cannot_be_honoured_is_never_empty_space(message, complaint):
    with pytest.raises(ep.InputError, match=complaint):
        scene_from_message(message)


def load_text(text, folder):
    (folder / "cell.scene").write_bytes(text.encode())
    return ep.load_scene(folder / "cell.scene")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_an_exported_scene_file_is_read(tmp_path, newline):
    drum, cone, plane, mesh = load_text(EXPORTED.replace("\n", newline), tmp_path).obstacles["left shelf"]
    assert (drum.shape, cone.shape) == (ep.Cylinder(radius=0.1, height=0.4), ep.Cone(radius=0.2, height=0.3))
    assert drum.pose.matrix[:3] == pytest.approx(np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3.5]]))
    assert plane.shape == ep.Plane()
    assert np.abs(plane.pose.matrix[2]) == pytest.approx([0, 0, 1, 3.5])
    assert mesh.shape.vertices[mesh.shape.triangles].tolist() == [[[0, 0, 0], [1, 0, 0], [0, 0.1, 0]]]


def test_so_is_an_older_or_an_empty_one(tmp_path):
    crate = ep.Solid(ep.Box(1, 2, 3), ep.Pose((4, 5, 6))), ep.Solid(ep.Sphere(0.5), ep.Pose((0, 0, 1)))
    assert load_text(OLDER, tmp_path).obstacles == {"crate": crate}
    assert not load_text("empty\n.\n", tmp_path).obstacles


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (OLDER[:-2], "cut short"),
        (OLDER.replace("crate\n2", "crate\n1"), "'crate': 'sphere' follows its last shape"),
        (OLDER.replace("crate\n2", "crate\n3"), "the shape '' is not supported"),
        (OLDER.replace("sphere", "octree"), "'octree' is not supported"),
        (OLDER.replace("0.5", "nan"), "a sphere's size is 'nan'"),
        (OLDER.replace("* crate", "crate"), "begin each object with"),
        (OLDER.partition("\n")[2], "begin each object with"),
        (EXPORTED.replace("3 1\n", "3 999999999\n"), "from 0 to 2000000"),
        (EXPORTED.replace("0 1 2\n", "0 1 3\n"), "outside 0 to 2"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_damaged_scene_file_is_refused(tmp_path, text, complaint):
    with pytest.raises(ep.InputError, match=f"cell.scene: .*{re.escape(complaint)}"):
        load_text(text, tmp_path)


def test_appended_shapes_move_with_their_obstacle_and_a_copy_stays_behind():
    scene = ep.Scene()
    scene.add("rack", ep.Sphere(0.1), ep.Pose((1, 0, 0)))
    scene.append("rack", ep.Sphere(0.2), ep.Pose((1, 1, 0)))
    before = scene.copy()
    scene.move("rack", ep.Pose((0, 0, 1), (0, 0, 0.5**0.5, 0.5**0.5)))
    assert np.array([s.pose.position for s in scene.obstacles["rack"]]) == pytest.approx(
        np.array([[0, 0, 1], [-1, 0, 1]])
    )
    assert [solid.pose.position for solid in before.obstacles["rack"]] == [(1, 0, 0), (1, 1, 0)]


def test_a_request_picks_up_an_obstacle_without_changing_the_scene(planner):
    start, goal = pointing_down(0, 0.6, 0.3), pointing_down(0, 0.6, 0.1)
    below = planner.robot.link_pose("tool0", joints(start))[:3, 3] - [0, 0, 0.1]
    floor = obstacle("floor", "box", (1, 1, 0.02), (0.8, 0, 0))
    scene = scene_from_message(scene_message(obstacle("ball", "sphere", [0.02], below), floor))
    request = move(start, goal)
    request["start_state"] |= holding({"id": "ball"})
    with pytest.raises(ep.PlanningError, match="at the goal, attached object 'ball' and obstacle 'floor' collide"):
        planner.plan(request_from_message(request), scene)
    assert "ball" in scene.obstacles


def test_a_shape_is_indexed_once_cannot_change_and_is_let_go():
    scene, mesh = ep.Scene(), ep.Mesh(*TRIANGLE)
    scene.add("sheet", mesh)
    tree, count = box_trees.box_tree(mesh), len(box_trees._trees)
    scene.move("sheet", ep.Pose((1, 0, 0)))
    assert box_trees.box_tree(scene.obstacles["sheet"][0].shape) is tree
    with pytest.raises(ValueError, match="read-only"):
        mesh.vertices[0] = 5
    del scene, mesh
    gc.collect()
    assert len(box_trees._trees) < count


def test_an_empty_cloud_is_no_obstacle(planner):
    scene = ep.Scene()
    scene.add("camera", ep.PointCloud(planner.filter_points(np.full((4, 5, 3), np.nan), HOME)))
    assert planner.clearance(HOME, scene) == planner.clearance(HOME)


def many(count, width=3):
    return np.broadcast_to(0, (count + 1, width))


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: ep.PointCloud(many(shapes.MOST_POINTS)), "limit is 5000000"),
        (lambda: ep.Voxels(many(shapes.MOST_VOXELS), 0.1), "limit is 2000000"),
        (lambda: ep.Mesh(np.eye(3), many(shapes.MOST_TRIANGLES)), "limit is 2000000"),
        (lambda: ep.Scene().attach("a", "b", ep.Mesh(np.eye(3), many(attachment.MOST_LOAD_TRIANGLES))), "is 200000"),
        (lambda: ep.PointCloud(np.zeros((3, 4))), r"shape \(3, 4\)"),
        (lambda: ep.PointCloud([[2e4, 0, 0]]), "give metres"),
        (lambda: ep.PointCloud([[0, 0, 0]], radius=-1), "negative"),
        (lambda: ep.Voxels([[0, 0, 0]], 0), "above zero"),
        (lambda: ep.Scene().add("raw", np.zeros((2, 3))), "give a shape"),
        (lambda: ep.Scene().pad("gripper", np.nan), "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_shape_past_a_limit_or_malformed_is_refused(make, complaint):
    with pytest.raises(ep.InputError, match=complaint):
        make()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda scene: scene.attach("cup", "hand", ep.Sphere(0.01)), "'cup': it is attached to 'hand'"),
        (lambda scene: scene.attach("flange", "tool0", ep.Sphere(0.01)), "a link has that name"),
        (lambda scene: scene.attach("ball", "tool0"), f"'ball': no position is given for .'{DEMO_JOINTS[0]}"),
        (lambda scene: scene.pad("hand", 0.01), r"pads \['hand'\]"),
        (lambda scene: scene.move("ball", ep.Pose(), frame="moon"), "'ball': unknown frame 'moon'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_scene_that_does_not_fit_the_robot_is_refused(planner, change, complaint):
    scene = ep.Scene()
    scene.add("ball", ep.Sphere(0.01), ep.Pose((2, 0, 0)))
    change(scene)
    with pytest.raises(ep.InputError, match=complaint):
        planner.clearance(HOME, scene)


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 16, 501])
def test_the_self_filter_keeps_just_the_points_beyond_its_margin_in_their_order(count):
    planner = ep.Planner(ep.Robot("block", [Link("base", (ep.Solid(ep.Box(0.4, 0.2, 0.1)),))], []))
    points = np.random.default_rng(count).uniform(-0.25, 0.25, (count, 3))
    is_far = np.linalg.norm(np.maximum(np.abs(points) - (0.2, 0.1, 0.05), 0), axis=1) > 0.05
    assert np.array_equal(planner.filter_points(points, {}, margin=0.05), points[is_far])
