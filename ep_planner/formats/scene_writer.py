"""A scene as a moveit_msgs/PlanningScene, as far as that can hold it."""

from collections.abc import Mapping, Sequence
from typing import Any

from ep_planner.collision.attachment import Attachment
from ep_planner.collision.scene import Scene, contact_rules
from ep_planner.collision.shapes import Box, Cone, Cylinder, Mesh, Plane, Pose, Shape, Solid, Sphere
from ep_planner.formats.native.values import encode
from ep_planner.robot.description import JointValues

Message = dict[str, Any]


def scene_message(scene: Scene) -> Message:
    """What has no field is left out, so the caller must read it back to see whether that is all."""
    objects = [
        _collision_object(name, frame, pose, solids) | _subframes(scene, name)
        for name, (frame, pose, solids) in scene.objects.items()
    ]
    state = state_message(scene.joint_positions, scene.attached)
    for held in state.get("attached_collision_objects", ()):
        held["object"] |= _subframes(scene, held["object"]["id"])
    return without_empty(
        world={"collision_objects": objects},
        robot_state=state,
        fixed_frame_transforms=_fixed_frames(scene),
        allowed_collision_matrix=_matrix(scene),
        link_padding=[{"link_name": link, "padding": metres} for link, metres in scene.padding.items()],
        link_scale=[{"link_name": link, "scale": scale} for link, scale in scene.link_scales.items()],
    )


def state_message(
    positions: JointValues, attached: Mapping[str, Attachment], velocities: JointValues | None = None
) -> Message:
    """moveit_msgs/RobotState."""
    speeds = [velocities.get(name, 0.0) for name in positions] if velocities else []
    return without_empty(
        joint_state=without_empty(
            name=list(positions), position=floats([*positions.values()]), velocity=floats(speeds)
        ),
        attached_collision_objects=[
            without_empty(
                link_name=held.link,
                object=_collision_object(name, held.frame or held.link, held.pose, held.solids),
                touch_links=sorted(held.touch_links),
                weight=held.inertia and held.inertia.mass,
            )
            for name, held in attached.items()
        ],
    )


def primitive_message(shape: Shape) -> Message | None:
    """shape_msgs/SolidPrimitive."""
    match shape:
        case Box(x, y, z):
            return {"type": 1, "dimensions": [x, y, z]}
        case Sphere(radius):
            return {"type": 2, "dimensions": [radius]}
        case Cylinder(radius, height) | Cone(radius, height):
            return {"type": 3 if isinstance(shape, Cylinder) else 4, "dimensions": [height, radius]}
    return None


def pose_message(pose: Pose, parts: Sequence[str] = ("position", "orientation")) -> Message:
    return {parts[0]: by_axis(pose.position), parts[1]: by_axis(pose.quat_xyzw)}


def by_axis(coordinates: Sequence[float]) -> Message:
    return dict(zip("xyzw", coordinates, strict=False))


def floats(values: Any) -> Any:
    """ROS refuses a whole number for a float64."""
    plain = encode(values)
    return (
        [floats(item) for item in plain] if isinstance(plain, list) else float(plain) if type(plain) is int else plain
    )


def without_empty(**fields: Any) -> Message:
    return {name: value for name, value in fields.items() if value}


def _collision_object(name: str, frame: str, pose: Pose, solids: Sequence[Solid]) -> Message:
    primitives = [solid for solid in solids if primitive_message(solid.shape)]
    meshes = [(solid.shape, solid.pose) for solid in solids if isinstance(solid.shape, Mesh)]
    planes = [solid for solid in solids if isinstance(solid.shape, Plane)]
    return {"id": name, "header": {"frame_id": frame}, "pose": pose_message(pose)} | without_empty(
        primitives=[primitive_message(solid.shape) for solid in primitives],
        primitive_poses=[pose_message(solid.pose) for solid in primitives],
        meshes=[_mesh(mesh) for mesh, _ in meshes],
        mesh_poses=[pose_message(place) for _, place in meshes],
        planes=[{"coef": [0.0, 0.0, 1.0, 0.0]} for _ in planes],
        plane_poses=[pose_message(solid.pose) for solid in planes],
    )


def _mesh(mesh: Mesh) -> Message:
    triangles = [{"vertex_indices": corners} for corners in mesh.triangles.tolist()]
    return {"vertices": [*map(by_axis, mesh.vertices.tolist())], "triangles": triangles}


def _is_subframe(scene: Scene, name: str) -> bool:
    owner = scene.anchored_frames[name][0]
    return name.startswith(f"{owner}/") and (owner in scene.objects or owner in scene.attached)


def _subframes(scene: Scene, owner: str) -> Message:
    anchors = scene.anchored_frames.items()
    own = {name: pose for name, (parent, pose) in anchors if parent == owner and _is_subframe(scene, name)}
    names = [name.removeprefix(f"{owner}/") for name in own]
    return without_empty(subframe_names=names, subframe_poses=[*map(pose_message, own.values())])


def _fixed_frames(scene: Scene) -> list[Message]:
    """Unlike tf, MoveIt names the parent in `child_frame_id`."""
    parts = "translation", "rotation"
    return [
        {"header": {"frame_id": name}, "child_frame_id": parent, "transform": pose_message(pose, parts)}
        for name, (parent, pose) in scene.anchored_frames.items()
        if not _is_subframe(scene, name)
    ]


def _matrix(scene: Scene) -> Message:
    pairs, defaults = contact_rules(scene)
    names = sorted(set().union(*pairs))
    return without_empty(
        entry_names=names,
        entry_values=[{"enabled": [bool(scene.allows(first, second)) for second in names]} for first in names],
        default_entry_names=list(defaults),
        default_entry_values=[*map(bool, defaults.values())],
    )
