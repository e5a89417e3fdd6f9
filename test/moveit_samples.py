"""MoveIt messages for the demo arm, as dictionaries that also fill the real messages field by field."""

import struct

import numpy as np
import trimesh
from arms import DEMO_JOINTS, request_message

HOME = (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0)
AWAY = (1.0, 0.5, 1.4, -0.33, -1.57, 1.0)
REMOVE, APPEND, MOVE = b"\1", b"\2", b"\3"
PATIENT = 60.0  # s


def joints(q):
    return dict(zip(DEMO_JOINTS, map(float, q), strict=True))


def pose(position=(0, 0, 0), orientation=(0, 0, 0, 1), parts=("position", "orientation")):
    values = (dict(zip("xyzw", map(float, numbers), strict=False)) for numbers in (position, orientation))
    return dict(zip(parts, values, strict=True))


def transform(*where):
    return pose(*where, parts=("translation", "rotation"))


def box(name, size, *where, frame="base_link", **fields):
    """A CollisionObject."""
    shapes = {"primitives": [{"type": 1, "dimensions": list(map(float, size))}], "primitive_poses": [pose()]}
    return {"id": name, "header": {"frame_id": frame}, "pose": pose(*where), **shapes, **fields}


def ball_mesh(name, radius, position, subdivisions=1, frame="base_link"):
    mesh = trimesh.creation.icosphere(subdivisions, radius)
    vertices = [dict(zip("xyz", vertex, strict=True)) for vertex in mesh.vertices.tolist()]
    shape = {"vertices": vertices, "triangles": [{"vertex_indices": face} for face in mesh.faces.tolist()]}
    return {
        "id": name,
        "header": {"frame_id": frame},
        "pose": pose(position),
        "meshes": [shape],
        "mesh_poses": [pose()],
    }


def voxel(position, resolution=0.1):
    """An OctomapWithPose whose one occupied cell holds this point."""
    key = np.floor(np.divide(position, resolution)).astype(int) + 2**15
    children = [1 << int((key >> level & 1) @ [1, 2, 4]) for level in range(15, -1, -1)]
    data = np.frombuffer(b"".join(struct.pack("<fB", 2.0, bits) for bits in (*children, 0)), np.int8).tolist()
    tree = {"binary": False, "id": "OcTree", "resolution": resolution, "data": data}
    return {"header": {"frame_id": "base_link"}, "origin": pose(), "octomap": tree}


def load(item, link="tool0", **fields):
    """An AttachedCollisionObject."""
    return {"link_name": link, "object": item, **fields}


def matrix(*allowed, defaults=()):
    """An AllowedCollisionMatrix that allows these pairs, and these names against all that it does not list."""
    names = sorted({name for pair in allowed for name in pair})
    rows = [{"enabled": [(a, b) in allowed or (b, a) in allowed for b in names]} for a in names]
    given = {"default_entry_names": list(defaults), "default_entry_values": [True] * len(defaults)}
    return {"entry_names": names, "entry_values": rows, **given}


def diff(*objects, loads=(), octomap=None, state=None, **fields):
    world = {"collision_objects": list(objects)} | ({"octomap": octomap} if octomap else {})
    robot_state = {"attached_collision_objects": list(loads), "is_diff": True} | (state or {})
    return {"world": world, "robot_state": robot_state, "is_diff": True, **fields}


def whole(*objects, at=HOME, state=None, **fields):
    state = {"joint_state": {"name": list(DEMO_JOINTS), "position": list(at)}, "is_diff": False} | (state or {})
    return diff(*objects, state=state, **fields) | {"is_diff": False, "robot_model_name": "demo_arm"}


def to_joints(goal=AWAY, start=None, **fields):
    """A MotionPlanRequest, from the current state unless `start` is given."""
    request = request_message(DEMO_JOINTS, start or HOME, goal, group_name="arm", allowed_planning_time=PATIENT)
    for constraint in request["goal_constraints"][0]["joint_constraints"]:
        constraint |= {"tolerance_above": 1e-4, "tolerance_below": 1e-4, "weight": 1.0}
    request["start_state"] = (request["start_state"] if start else {}) | {"is_diff": True}
    return request | fields


def to_pose(link, placement, frame="base_link", **fields):
    """To a Pinocchio placement, as MoveGroupInterface asks for it."""
    import pinocchio

    numbers = pinocchio.SE3ToXYZQUAT(placement)
    common = {"header": {"frame_id": frame}, "link_name": link, "weight": 1.0}
    region = {"primitives": [{"type": 2, "dimensions": [1e-4]}], "primitive_poses": [pose(numbers[:3])]}
    turn = {f"absolute_{axis}_axis_tolerance": 1e-3 for axis in "xyz"} | {"parameterization": 1}
    goal = {
        "position_constraints": [common | {"constraint_region": region}],
        "orientation_constraints": [common | turn | {"orientation": pose(orientation=numbers[3:])["orientation"]}],
    }
    return to_joints(**fields) | {"goal_constraints": [goal]}


def seeded(request, *path):
    points = [{"positions": list(map(float, q))} for q in path]
    paths = [{"joint_names": list(DEMO_JOINTS), "points": points}]
    return request | {"reference_trajectories": [{"joint_trajectory": paths}]}


WALL = box("wall", (0.5, 0.04, 0.45), (0.65, 0.3, 0.225))  # stands across the direct way from HOME to AWAY
ROD = box("rod", (0.02, 0.02, 0.16), (0, 0, 0.07), frame="tool0", subframe_names=["tip"])
ROD["subframe_poses"] = [pose((0, 0, 0.08))]
