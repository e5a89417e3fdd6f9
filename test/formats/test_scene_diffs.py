"""Scenes as a running move_group sends them: diffs, frames resolved on receipt, and the same meshes over and over."""

import gc
import weakref

import numpy as np
import pinocchio as pin
import pytest
from arms import DEMO_JOINTS
from moveit_samples import (
    APPEND,
    AWAY,
    HOME,
    MOVE,
    REMOVE,
    ROD,
    WALL,
    ball_mesh,
    box,
    diff,
    joints,
    load,
    matrix,
    pose,
    seeded,
    to_joints,
    transform,
    voxel,
    whole,
)
from referee import placement
from referee_scene import SceneReferee

import ep_planner as ep
from ep_planner.formats.request import read_seed
from ep_planner.formats.robot import parse_robot
from ep_planner.formats.scene import scene_from_message
from ep_planner.formats.scene_record import SceneRecord

TURNED = (0.1, -0.2, 0.3), (0.6, 0, 0, 0.8)
CUBE = (0.1, 0.1, 0.1)


@pytest.fixture(scope="module")
def tool(demo_files):
    judge = SceneReferee(*demo_files)
    return lambda q: judge.link_pose("tool0", joints(q))


@pytest.fixture(scope="module")
def record(demo_robot):
    message = whole(WALL, loads=[load(ROD)], octomap=voxel((1, 1, 1)), allowed_collision_matrix=matrix(("rod", "wall")))
    return SceneRecord.whole(message, demo_robot)


def stands_at(scene, name, expected):
    return scene.obstacles[name][0].pose.matrix == pytest.approx(expected.homogeneous, abs=1e-9)


def test_a_diff_keeps_all_that_it_does_not_mention_and_leaves_the_old_scene_alone(record):
    changed = record.changed(diff(box("crate", CUBE), link_padding=[{"link_name": "forearm", "padding": 0.01}]))
    scene = changed.changed(diff(state={"joint_state": {"name": ["elbow"], "position": [0.5]}})).scene()
    assert (set(scene.obstacles), list(scene.attached)) == ({"wall", "crate", "<octomap>"}, ["rod"])
    assert scene.allows("rod", "wall") and scene.padding == {"forearm": 0.01}
    assert scene.joint_positions == joints(HOME) | {"elbow": 0.5}
    assert "crate" not in record.scene().obstacles and record.joint_positions == joints(HOME)


def test_removals(record):
    assert list(record.changed(diff({"id": "", "operation": REMOVE})).scene().obstacles) == ["<octomap>"]
    assert list(record.changed(diff(octomap={"octomap": {"id": "cleared"}})).scene().obstacles) == ["wall"]
    scene = record.changed(diff({"id": "rod", "operation": REMOVE}, {"id": "gone", "operation": REMOVE})).scene()
    assert (len(scene.obstacles), list(scene.attached)) == (2, ["rod"])


def test_a_matrix_replaces_the_last_one_whole(record):
    scene = record.changed(diff(allowed_collision_matrix=matrix(("gripper", "wall")))).scene()
    assert scene.allows("gripper", "wall") and not scene.allows("rod", "wall")


DROP_ROD, DROP_WALL, DROP_ALL = ({"id": name, "operation": REMOVE} for name in ("rod", "wall", ""))
FAR_ROD = box("rod", CUBE, (2, 0, 0))


@pytest.mark.parametrize(
    ("diffs", "still_allowed"),
    [
        pytest.param([diff(DROP_WALL), diff(WALL)], False, id="removed and added again"),
        pytest.param([diff(DROP_WALL, WALL)], False, id="both in one diff"),
        pytest.param([diff(DROP_ALL), diff(WALL)], False, id="all removed"),
        pytest.param([diff(DROP_WALL, WALL, allowed_collision_matrix=matrix(("rod", "wall")))], False, id="restated"),
        pytest.param([diff(DROP_ROD, loads=[load(DROP_ROD)]), diff(FAR_ROD)], False, id="detached and removed"),
        pytest.param([diff(DROP_ALL, loads=[load(DROP_ALL, "")]), diff(FAR_ROD, WALL)], False, id="all of both"),
        pytest.param([diff(allowed_collision_matrix=matrix(("rod", "rod")))], False, id="a matrix of one name"),
        pytest.param([diff(WALL)], True, id="replaced"),
        pytest.param([diff({"id": "wall", "operation": MOVE})], True, id="moved"),
        pytest.param([diff(loads=[load(DROP_ROD)])], True, id="detached"),
        pytest.param([diff(loads=[load({"id": "wall"})])], True, id="picked up"),
        pytest.param([diff(DROP_WALL, loads=[load({"id": "wall"})])], True, id="picked up, so not there to remove"),
        pytest.param([diff(DROP_ROD)], True, id="attached, so not there to remove"),
    ],
)
def test_removing_an_object_erases_its_allowed_contacts(record, diffs, still_allowed):
    changed = record
    for each in diffs:
        changed = changed.changed(each)
    assert changed.scene().allows("rod", "wall") is still_allowed
    assert record.scene().allows("rod", "wall")


def test_a_removal_spares_default_entries_the_octomap_and_objects_yet_to_come(record):
    rules = matrix(("gripper", "<octomap>"), ("gripper", "crate"), ("flange", "wall"), defaults=["wall"])
    before = record.changed(diff(allowed_collision_matrix=rules))
    after = before.changed(diff(DROP_ALL, {"id": "crate", "operation": REMOVE}, WALL)).scene()
    assert after.allows("gripper", "<octomap>") and after.allows("gripper", "crate")
    assert not before.scene().allows("gripper", "wall") and after.allows("gripper", "wall")


def test_a_removal_within_a_whole_scene_erases_contacts_too():
    rules = {"allowed_collision_matrix": matrix(("gripper", "wall"))}
    assert not scene_from_message(whole(WALL, DROP_WALL, WALL, **rules)).allows("gripper", "wall")
    assert scene_from_message(whole(DROP_ALL, WALL, WALL | {"operation": "add"}, **rules)).allows("gripper", "wall")


def test_an_object_is_put_down_where_the_arm_is_and_picked_up_where_it_lies(record, tool):
    rod = placement(ROD["pose"])
    down = record.at(joints(AWAY)).changed(diff(loads=[load({"id": "", "operation": REMOVE}, link="")]))
    assert not down.scene().attached and stands_at(down.scene(), "rod", tool(AWAY) * rod)
    again = down.at(joints(HOME)).changed(diff({"id": "rod", "operation": REMOVE}, loads=[load({"id": "rod"})])).scene()
    expected = tool(HOME).inverse() * tool(AWAY) * rod
    assert "rod" not in again.obstacles and again.attached["rod"].pose.matrix == pytest.approx(expected.homogeneous)
    assert "rod/tip" in again.anchored_frames


def test_a_loads_weight_sits_in_the_middle_of_its_shapes(record):
    cup = ball_mesh("cup", 0.03, (0, 0, 0.05), frame="tool0") | {"mesh_poses": [pose((0.1, 0, 0))]}
    loads = record.changed(diff(loads=[load(cup, weight=2.0), load({"id": "wall"}, weight=3.0)])).scene().attached
    assert (loads["cup"].inertia.mass, *loads["cup"].inertia.centre) == pytest.approx((2, 0.1, 0, 0))
    assert (loads["wall"].inertia, loads["rod"].inertia) == (ep.Inertia(3.0), None)


def test_frames_are_resolved_on_receipt(record, tool):
    camera = {"header": {"frame_id": "camera"}, "child_frame_id": "mast", "transform": transform(*TURNED)}
    mast = {"header": {"frame_id": "mast"}, "child_frame_id": "base_link", "transform": transform((0, 0, 2))}
    expected = {
        "tool0": tool(HOME),
        "wall": placement(WALL["pose"]),
        "rod/tip": tool(HOME) * placement(pose((0, 0, 0.15))),
        "camera": placement(mast["transform"]) * placement(camera["transform"]),
    }
    objects = [box(f"in {frame}", CUBE, *TURNED, frame=frame) for frame in expected]
    changed = record.changed(diff(*objects, fixed_frame_transforms=[camera, mast]))
    scene = changed.changed(diff({"id": "wall", "operation": MOVE, "pose": pose((2, 0, 0))})).at(joints(AWAY)).scene()
    for frame, where in expected.items():
        assert stands_at(scene, f"in {frame}", where * placement(pose(*TURNED))), frame


def test_a_displaced_base_sees_the_planning_frame_from_where_it_stands(demo_robot):
    base = {"header": {"frame_id": "world"}, "joint_names": ["mount"], "transforms": [transform(*TURNED)]}
    objects = box("far", CUBE, (1, 2, 3), frame="world"), box("near", CUBE, (1, 2, 3))
    record = SceneRecord.whole(whole(*objects, state={"multi_dof_joint_state": base}), demo_robot)
    there = placement(pose((1, 2, 3)))
    assert stands_at(record.scene(), "far", placement(pose(*TURNED)).inverse() * there)
    assert stands_at(record.scene(), "near", there)
    home = record.changed(diff(state={"multi_dof_joint_state": base | {"transforms": [transform()]}})).scene()
    assert stands_at(home, "far", there) and stands_at(home, "near", placement(pose(*TURNED)) * there)


@pytest.mark.parametrize("seed", range(10))
def test_diffs_add_up_to_the_whole_scene(demo_robot, tool, seed):
    random, record, lying, held = np.random.default_rng(seed), SceneRecord.whole(whole(), demo_robot), {}, {}
    for _ in range(25):
        name, q = str(random.integers(3)), random.uniform(-2, 2, 6)
        where = pose(random.normal(size=3), (turn := random.normal(size=4)) / np.linalg.norm(turn))
        if name in held:
            change, lying[name] = diff(loads=[load({"id": name, "operation": REMOVE})]), tool(q) * held.pop(name)
        elif name not in lying:
            change, lying[name] = diff(box(name, CUBE) | {"pose": where}), placement(where)
        elif (choice := random.integers(3)) == 0:
            change, held[name] = diff(loads=[load({"id": name})]), tool(q).inverse() * lying.pop(name)
        elif choice == 1:
            moved = {"id": name, "operation": MOVE, "header": {"frame_id": "tool0"}, "pose": where}
            change, lying[name] = diff(moved), tool(q) * placement(where)
        else:
            change, _ = diff({"id": name, "operation": REMOVE}), lying.pop(name)
        change["robot_state"]["joint_state"] = {"name": DEMO_JOINTS, "position": q}
        scene = (record := record.changed(change)).scene()
        assert (set(scene.obstacles), set(scene.attached)) == (set(lying), set(held))
        assert all(stands_at(scene, name, there) for name, there in lying.items())
        assert all(pin.SE3(scene.attached[name].pose.matrix).isApprox(there, 1e-9) for name, there in held.items())


def test_what_is_unchanged_is_not_prepared_again_and_what_is_gone_is_let_go():
    def read(radius):
        cup = load(ball_mesh("cup", 0.031, (0, 0, 0.05), frame="tool0"))
        scene = scene_from_message(whole(ball_mesh("part", radius, (1, 0, 0)), loads=[cup], octomap=voxel((1, 2, 3))))
        return scene.obstacles["part"][0].shape, scene.obstacles["<octomap>"][0].shape, scene.attached["cup"]

    first, second, grown = read(0.021), read(0.021), read(0.4)
    assert all(old is new for old, new in zip(first, second, strict=True))
    assert np.linalg.norm(grown[0].vertices, axis=1) == pytest.approx(0.4)
    mesh = weakref.ref(grown[0])
    del grown
    gc.collect()
    assert mesh() is None


LOOP = [{"header": {"frame_id": a}, "child_frame_id": b, "transform": transform()} for a, b in ("ab", "ba")]
ELSEWHERE = {"header": {"frame_id": "map"}, "joint_names": ["mount"], "transforms": [transform((1, 0, 0))]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (diff(box("crate", CUBE, frame="nowhere")), "'crate': unknown frame 'nowhere'"),
        (diff(box("rod", CUBE)), "'rod' is attached"),
        (diff({"id": "gone", "operation": MOVE}), "no obstacle 'gone'"),
        (diff(loads=[load({"id": "gone"})]), "no obstacle 'gone'"),
        (diff(loads=[load(ROD, weight=-1.0)]), "weight: the mass is -1"),
        (diff(loads=[load(ROD, link="hand")]), "the robot's links are"),
        (diff(loads=[load(ROD | {"operation": APPEND})]), "appends and moves of attached objects are not supported"),
        (diff(box("crate", CUBE, subframe_names=["lid"])), "subframe_poses has 0 entries for 1 names"),
        (diff(fixed_frame_transforms=LOOP), "posed in one another"),
        (diff(state={"multi_dof_joint_state": ELSEWHERE}), "parent frame of the SRDF's virtual joint"),
        (diff(state={"multi_dof_joint_state": ELSEWHERE | {"header": {}}}), "give the base's pose in the parent"),
        (diff(robot_model_name="panda"), "this planner's robot is 'demo_arm'"),
        (diff(allowed_collision_matrix=matrix(("forearm", "a"), ("upper_arm", "a"))), "which the SRDF exempts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_diff_that_cannot_be_honoured_is_refused(record, change, message):
    with pytest.raises(ep.InputError, match=message):
        record.changed(change)


def test_an_obstacle_does_not_vanish_behind_a_load_of_its_name():
    with pytest.raises(ep.InputError, match="an obstacle has that id too"):
        scene_from_message(whole(box("rod", CUBE), loads=[load(ROD)]))


def test_a_seeds_continuous_joints_are_unwrapped_from_the_start(demo_files):
    urdf = demo_files.urdf.read_text().replace('"wrist_3" type="revolute"', '"wrist_3" type="continuous"')
    request = seeded(to_joints(), [3.0] * 6, [-3.0] * 6)
    seed = read_seed(request, parse_robot(urdf, None, None), {"wrist_3": 3 + 2 * np.pi})
    assert seed.positions[:, -1] == pytest.approx([3 + 2 * np.pi, 4 * np.pi - 3])
    assert seed.positions[:, 0].tolist() == [3, -3]
