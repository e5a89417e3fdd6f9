"""moveit_msgs/PlanningScene, as a dictionary or a YAML file."""

from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import ORIGIN, Plane, Pose
from ep_planner.errors import InputError
from ep_planner.formats.fields import Field
from ep_planner.formats.files import FilePath, blame, read_bytes
from ep_planner.formats.octomap import read_octomap
from ep_planner.formats.scene_text import scene_from_text
from ep_planner.formats.solids import OPERATIONS, CollisionObject
from ep_planner.formats.state import read_attached, read_state
from ep_planner.formats.yaml_text import read_message

__all__ = ["load_scene", "scene_from_message"]

OCTOMAP = "<octomap>"  # the obstacle's name, as in MoveIt

_Place = tuple[str, Pose]  # a frame, and a pose in it


def load_scene(path: FilePath) -> Scene:
    """Read a moveit_msgs/PlanningScene saved as YAML, or a `.scene` file from MoveIt's rviz panel.

    Raises `InputError` on anything that it cannot honour.
    """
    with blame(path):
        if Path(path).suffix.lower() == ".scene":
            return scene_from_text(read_bytes(path).decode(errors="replace"))
        return scene_from_message(read_message(path))


def scene_from_message(message: Mapping[str, Any]) -> Scene:
    """Read a moveit_msgs/PlanningScene given as nested dictionaries and lists."""
    world, state, transforms, matrix, paddings, scales, is_diff = Field(message).record(
        "world robot_state fixed_frame_transforms allowed_collision_matrix link_padding link_scale is_diff",
        unused="name robot_model_name object_colors",
    )
    if is_diff.flag():
        raise is_diff.unsupported(
            "scene diffs", "give the whole scene or, if this one lists every obstacle, set is_diff to false"
        )
    scene = Scene()
    scene.joint_positions, _ = read_state(state)
    scene._anchored = _fixed_frames(transforms)
    objects, octomap = world.record("collision_objects octomap")
    origins: dict[str, _Place] = {}
    for item in objects.items():
        _operate(scene, CollisionObject(item), origins)
    header, origin, tree = octomap.record("header origin octomap")
    if voxels := read_octomap(tree):
        frame, pose = _place(scene, header, origin)
        scene.add(OCTOMAP, voxels, pose, frame=frame)
    for name, held in read_attached(state, {}).items():
        scene._hold(name, held)
    _resize_links(scene, paddings, scales)
    _allow_contacts(scene, matrix)
    return scene


def _resize_links(scene: Scene, paddings: Field, scales: Field) -> None:
    for item in paddings.items():
        link, padding = item.record("link_name padding")
        metres = padding.number(0.0)
        with blame(item.path):
            scene.pad(link.text(), metres)
    for item in scales.items():
        (scale,) = item.record("scale", unused="link_name")
        if scale.number(1.0) != 1:
            raise scale.unsupported("link scales", "set it to 1 and use link_padding instead")


def _fixed_frames(transforms: Field) -> dict[str, tuple[str, Pose]]:
    """Each fixed frame's parent and pose. Unlike tf, MoveIt names the parent in `child_frame_id`."""
    frames = {}
    for item in transforms.items():
        header, parent, transform = item.record("header child_frame_id transform")
        name, parent_name = header.frame(), parent.text().removeprefix("/")
        pose = transform.pose("translation rotation")
        if name and name != parent_name:
            frames[name] = parent_name, pose
        elif any(pose.position) or any(pose.quat_xyzw[:3]):
            raise header.invalid("name the fixed frame in its frame_id, and the robot's root in child_frame_id")
    return frames


def _place(scene: Scene, header: Field, pose: Field) -> _Place:
    """A stamped pose, taken out of any fixed frame of the scene."""
    frame, where = header.frame(), pose.pose()
    if frame in scene._anchored:
        parent, anchor = scene._anchored[frame]
        return parent, anchor * where
    return frame, where


def _operate(scene: Scene, item: CollisionObject, origins: dict[str, _Place]) -> None:
    """Carry out one object's operation. `origins` holds the place that was last given for each obstacle."""
    operation = item.operation.choice(OPERATIONS, "add")
    if operation == "remove":
        with blame(item.id.path):
            for name in [item.id.text()] if item.id.text() else list(scene.obstacles):
                scene.remove(name)
        return
    name = item.id.name()
    with blame(f"obstacle {name!r}"):
        known = name in scene.obstacles
        if name == OCTOMAP or (known and not item.operation.given):
            raise item.id.invalid("an earlier obstacle has that id; give each its own, or say `operation: add`")
        frame, pose = _place(scene, item.header, item.pose)
        if operation == "move":
            item.refuse_shapes("move")
            scene.move(name, pose, frame=frame)
        elif not (solids := item.solids()):
            raise item.primitives.invalid("give the obstacle at least one shape")
        elif operation == "append" and known:
            kept_frame, kept_pose = origins[name]
            if frame not in ("", kept_frame) or pose not in (ORIGIN, kept_pose):
                raise item.pose.invalid(
                    "appended shapes are posed in the obstacle's own frame; leave out frame and pose"
                )
            scene.append(name, solids, kept_pose)
            return
        elif len(solids) == 1 and item.pose.pose() == ORIGIN and not isinstance(solids[0].shape, Plane):
            (lone,) = solids  # as in MoveIt, its pose becomes the obstacle's
            scene.add(name, lone.shape, lone.pose if pose == ORIGIN else pose * lone.pose, frame=frame)
        else:
            scene.add(name, solids, pose, frame=frame)
        origins[name] = frame, pose


def _allow_contacts(scene: Scene, matrix: Field) -> None:
    entry_names, rows, default_names, defaults = matrix.record(
        "entry_names entry_values default_entry_names default_entry_values"
    )
    for name, default in defaults.one_for_each(default_names.distinct_names()).items():
        scene.allow(name, allowed=default.flag())
    names, allowed = entry_names.distinct_names(), {}
    for name, row in rows.one_for_each(names).items():
        flags = row.record("enabled")[0] if isinstance(row.value, Mapping) else row
        allowed[name] = {other: flag.flag() for other, flag in flags.one_for_each(names).items()}
    for first, second in combinations(names, 2):
        if allowed[first][second] != allowed[second][first]:
            raise InputError(f"{rows.path} both allows and forbids {first!r} against {second!r}: make it symmetric")
        if allowed[first][second] != scene.allows(first, second):
            scene.allow(first, second, allowed=allowed[first][second])
