"""moveit_msgs/PlanningScene, as a dictionary or a YAML file."""

from collections.abc import Mapping
from itertools import combinations, zip_longest
from typing import Any

from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import ORIGIN, Box, Capsule, Cylinder, Pose, Shape, Solid, Sphere
from ep_planner.errors import InputError
from ep_planner.formats.fields import Field
from ep_planner.formats.files import FilePath, blame
from ep_planner.formats.state import read_state
from ep_planner.formats.yaml_text import read_message

__all__ = ["load_scene", "scene_from_message"]

_OPERATIONS = {"add": 0, "remove": 1, "append": 2, "move": 3}
_PRIMITIVES = {"box": 1, "sphere": 2, "cylinder": 3, "cone": 4, "prism": 5}
_SHAPES = {  # each with its dimensions in the message's order
    "box": (Box, ("x", "y", "z")),
    "sphere": (Sphere, ("radius",)),
    "cylinder": (Cylinder, ("height", "radius")),
    "capsule": (Capsule, ("height", "radius")),
}
_USE_PRIMITIVES = "enclose the obstacle in boxes, spheres, cylinders or capsules"


def load_scene(path: FilePath) -> Scene:
    """Read a moveit_msgs/PlanningScene saved as YAML. Raises `InputError` on anything that it cannot honour."""
    with blame(path):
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
    _refuse_resized_links(paddings, "padding", 0.0)
    _refuse_resized_links(scales, "scale", 1.0)
    objects, octomap = world.record("collision_objects octomap")
    (tree,) = octomap.record("octomap", unused="header origin")
    (voxels,) = tree.record("data", unused="header binary id resolution")
    voxels.refuse_entries("octomaps", _USE_PRIMITIVES)

    scene = Scene()
    scene.joint_positions, _ = read_state(state)
    frames = _fixed_frames(transforms)
    for item in objects.items():
        _add_object(scene, item, frames)
    _allow_contacts(scene, matrix)
    return scene


def _refuse_resized_links(links: Field, key: str, neutral: float) -> None:
    for link in links.items():
        (amount,) = link.record(key, unused="link_name")
        if amount.number(neutral) != neutral:
            raise amount.unsupported(f"link {key}s", f"set it to {neutral:g} and raise the planner's margins instead")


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


def _add_object(scene: Scene, item: Field, frames: Mapping[str, tuple[str, Pose]]) -> None:
    identifier, header, pose, primitives, poses, meshes, planes, operation = item.record(
        "id header pose primitives primitive_poses meshes planes operation",
        unused="type mesh_poses plane_poses subframe_names subframe_poses",
    )
    name = identifier.name()
    with blame(f"obstacle {name!r}"):
        if name in scene.obstacles:
            raise identifier.invalid("an earlier obstacle has that id; give each its own")
        if operation.choice(_OPERATIONS, "add") != "add":
            raise operation.unsupported("operations other than add (0)", "list each obstacle once, where it stands")
        meshes.refuse_entries("mesh obstacles", _USE_PRIMITIVES)
        planes.refuse_entries("planes", "use a wide box")
        shapes, placements = [_shape(part) for part in primitives.items()], [part.pose() for part in poses.items()]
        if not shapes:
            raise primitives.invalid("give the obstacle at least one shape")
        if len(placements) > len(shapes):
            raise InputError(f"{poses.path} has {len(placements)} poses for {len(shapes)} primitives: give one each")
        solids = [Solid(shape, at or ORIGIN) for shape, at in zip_longest(shapes, placements)]
        frame, where = header.frame(), pose.pose()
        if frame in frames:
            frame, where = frames[frame][0], frames[frame][1] * where
        scene.add(name, solids, where, frame=frame)


def _shape(primitive: Field) -> Shape:
    kind, dimensions = primitive.record("type dimensions", unused="polygon")
    name = "capsule" if str(kind.value).lower() == "capsule" else kind.choice(_PRIMITIVES)
    if name not in _SHAPES:
        raise kind.unsupported(f"{name}s", _USE_PRIMITIVES)
    (make, order), sizes = _SHAPES[name], dimensions.numbers()
    if len(sizes) != len(order):
        raise dimensions.invalid(f"a {name} needs [{', '.join(order)}]")
    with blame(dimensions.path):
        return make(**dict(zip(order, sizes, strict=True)))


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
