"""The referee, for whole MoveIt scenes. Like it, this uses no code of ep_planner.

It adds meshes, cones, planes, octomaps, attached objects, link padding and the operations on objects. MoveIt has no
field for point clouds, so a scene may list them as `point_clouds`, each with an id, points and a radius.
"""

from __future__ import annotations

import io
import struct
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import coal
import numpy as np
import pinocchio as pin
from referee import Referee, allowed_pairs, encloses, placement, refuse, shape

PLANE_WIDTH = 40.0  # m, of the slab that stands in for a plane
SPECK = 1e-7  # m, the triangle that stands in for a point
CUBE = np.array(list(product((-0.5, 0.5), repeat=3)))
CUBE_FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
CUBE_TRIANGLES = np.vstack([CUBE_FACES[:, [0, 1, 2]], CUBE_FACES[:, [0, 2, 3]]])


@dataclass
class Piece:
    geometry: Any
    pose: pin.SE3
    marks: np.ndarray = field(default_factory=lambda: np.zeros((1, 3)))  # a point of each part, in its own frame
    radius: float = 0.0  # that it is swept by
    closed: bool = True  # whether what it surrounds belongs to it


def triangle_mesh(vertices: Any, triangles: Any) -> Any:
    mesh = coal.BVHModelOBBRSS()
    mesh.beginModel(len(triangles), len(vertices))
    mesh.addVertices(np.array(vertices, float))
    mesh.addTriangles(np.array(triangles, np.int64))
    mesh.endModel()
    return mesh


def copies(centres: np.ndarray, corners: np.ndarray, triangles: np.ndarray) -> Any:
    """One mesh, with the same triangles over (n, k, 3) corners about each centre."""
    shifts = corners.shape[1] * np.arange(len(centres))[:, None, None]
    return triangle_mesh((centres[:, None] + corners).reshape(-1, 3), (triangles + shifts).reshape(-1, 3))


def pieces(item: dict) -> list[Piece]:
    """A CollisionObject's shapes, in its own frame."""
    found = []
    for primitive, pose in zip(item.get("primitives", []), item.get("primitive_poses", []), strict=True):
        is_cone = primitive["type"] in ("cone", 4)
        found.append(Piece(coal.Cone(*primitive["dimensions"][::-1]) if is_cone else shape(primitive), placement(pose)))
    for mesh, pose in zip(item.get("meshes", []), item.get("mesh_poses", []), strict=True):
        vertices = np.array([[v[k] for k in "xyz"] if isinstance(v, dict) else v for v in mesh["vertices"]], float)
        triangles = [triangle["vertex_indices"] for triangle in mesh["triangles"]]
        found.append(Piece(triangle_mesh(vertices, triangles), placement(pose), vertices))
    for plane, pose in zip(item.get("planes", []), item.get("plane_poses", []), strict=True):
        *normal, offset = np.array(plane["coef"]) / np.linalg.norm(plane["coef"][:3])
        turn = pin.Quaternion.FromTwoVectors(np.array([0.0, 0, 1]), np.array(normal)).matrix()
        where = placement(pose) * pin.SE3(turn, -offset * np.array(normal))
        found.append(Piece(coal.Box(PLANE_WIDTH, PLANE_WIDTH, SPECK), where))
    return found


def occupied_cubes(tree: dict) -> list[np.ndarray]:
    """The centre and width of each occupied leaf of an octomap_msgs/Octomap."""
    stream = io.BytesIO(bytes(value % 256 for value in tree["data"]))

    def below(cube: np.ndarray) -> list[np.ndarray]:
        children = [np.r_[cube[:3] + corner[::-1] * cube[3] / 2, cube[3] / 2] for corner in CUBE]
        if tree["binary"]:
            bits = np.unpackbits(np.frombuffer(stream.read(2), np.uint8), bitorder="little").reshape(8, 2)
            taken = [(child, low) for child, (low, high) in zip(children, bits, strict=True) if high]
            return [leaf for child, divided in taken for leaf in (below(child) if divided else [child])]
        log_odds, present = struct.unpack("<fB", stream.read(5))
        if not present:
            return [cube] if log_odds >= 0 else []
        return [leaf for i, child in enumerate(children) if present & 1 << i for leaf in below(child)]

    return below(np.array([0, 0, 0, tree["resolution"] * 2**16]))


def without_loads(state: dict) -> dict:
    return state | {"attached_collision_objects": []}


class SceneReferee(Referee):
    def set_scene(self, scene: dict, request_loads: Any = ()) -> None:
        """Replace the obstacles and attached objects with those of a MoveIt planning scene."""
        self.scene, self.request_loads, state = scene, request_loads, scene.get("robot_state", {})
        super().set_scene(scene | {"world": {}, "link_padding": [], "robot_state": without_loads(state)})
        self.allowed = allowed_pairs(scene.get("allowed_collision_matrix", {}))
        self.owners = [self.model.frames[item.parentFrame].name for item in self.world.geometryObjects]
        self.pieces = [self._link_piece(item.geometry) for item in self.world.geometryObjects]
        padding = {link["link_name"]: link["padding"] for link in scene.get("link_padding", [])}
        obstacles = self._obstacles(scene)
        for load in [*state.get("attached_collision_objects", []), *request_loads]:
            self._attach(load)
            obstacles.pop(load["object"]["id"], None)
            padding[load["object"]["id"]] = padding.get(load["link_name"], 0)
        moving = [i for i, item in enumerate(self.world.geometryObjects) if item.parentJoint]
        self.first_obstacle = self.world.ngeoms
        for name, (pose, parts) in obstacles.items():
            for piece in parts:
                self._add(name, 0, pose, piece, moving)
        self.world_data = self.world.createData()
        for pair, request in zip(self.world.collisionPairs, self.world_data.collisionRequests, strict=True):
            if pair.second >= self.first_obstacle:
                request.security_margin = padding.get(self.owners[pair.first], 0) + self.pieces[pair.second].radius

    def judge(self, request: dict, *trajectory: Any) -> Any:
        return super().judge(self._take_loads(request), *trajectory)

    def clearance(self, request: dict, *trajectory: Any) -> float:
        request, whole, least = self._take_loads(request), self.world, np.inf
        pairs = [(pair.first, pair.second) for pair in whole.collisionPairs]
        try:
            for radius in {piece.radius for piece in self.pieces}:
                self.world = whole.copy()
                self.world.removeAllCollisionPairs()
                for first, second in pairs:
                    if self.pieces[second].radius == radius:
                        self.world.addCollisionPair(pin.CollisionPair(first, second))
                least = min(least, super().clearance(request, *trajectory) - radius)
        finally:
            self.world = whole
        return least

    def link_pose(self, link: str, positions: dict[str, float]) -> pin.SE3:
        pin.framesForwardKinematics(self.model, self.data, self._configuration(positions))
        return self.data.oMf[self.model.getFrameId(link, pin.BODY)].copy()

    def _take_loads(self, request: dict) -> dict:
        loads = request["start_state"].get("attached_collision_objects", ())
        if loads != self.request_loads:
            self.set_scene(self.scene, loads)
        return request | {"start_state": without_loads(request["start_state"])}

    @staticmethod
    def _link_piece(geometry: Any) -> Piece:
        marks = geometry.vertices()[:1] if isinstance(geometry, coal.BVHModelBase) else np.zeros((1, 3))
        return Piece(geometry, pin.SE3.Identity(), marks)

    def _obstacles(self, scene: dict) -> dict[str, tuple[pin.SE3, list[Piece]]]:
        world, found = scene.get("world", {}), {}
        for item in world.get("collision_objects", []):
            name, operation, pose = item["id"], item.get("operation", 0), placement(item.get("pose"))
            refuse(item.get("header", {}).get("frame_id", "") not in self.root_frames, f"the frame of {name!r}")
            refuse(operation not in range(4), f"the operation on {name!r}")
            if operation == 1:
                found = {other: entry for other, entry in found.items() if name and other != name}
            elif operation == 3:
                found[name] = pose, found[name][1]
            elif operation == 2 and name in found:
                found[name][1].extend(pieces(item))
            else:
                parts = pieces(item)
                if len(parts) == 1 and pose.isIdentity() and not item.get("planes"):
                    pose, parts[0].pose = parts[0].pose, pose
                found[name] = pose, parts
        if (octomap := world.get("octomap", {})).get("octomap", {}).get("data"):
            refuse(octomap.get("header", {}).get("frame_id", "") not in self.root_frames, "the octomap's frame")
            cubes = np.array(occupied_cubes(octomap["octomap"]))
            mesh = copies(cubes[:, :3], cubes[:, 3:, None] * CUBE, CUBE_TRIANGLES)
            piece = Piece(mesh, pin.SE3.Identity(), cubes[:, :3], closed=False)
            found["<octomap>"] = placement(octomap.get("origin")), [piece]
        for cloud in scene.get("point_clouds", []):
            points = np.array(cloud["points"], float)
            mesh = copies(points, SPECK * np.eye(3)[None], np.array([[0, 1, 2]]))
            found[cloud["id"]] = pin.SE3.Identity(), [Piece(mesh, pin.SE3.Identity(), points, cloud["radius"], False)]
        return found

    def _attach(self, load: dict) -> None:
        item, link = load["object"], load["link_name"]
        refuse(item.get("header", {}).get("frame_id", link) != link, f"the frame of {item['id']!r}")
        refuse(not pieces(item) or item.get("operation", 0), f"the attachment of {item['id']!r}")
        frame = self.model.frames[self.model.getFrameId(link, pin.BODY)]
        others = [
            i
            for i, other in enumerate(self.world.geometryObjects)
            if other.parentJoint != frame.parentJoint and self.owners[i] not in load.get("touch_links", [])
        ]
        for piece in pieces(item):
            self._add(item["id"], frame.parentJoint, frame.placement * placement(item.get("pose")), piece, others)

    def _add(self, name: str, joint: int, pose: pin.SE3, piece: Piece, others: list[int]) -> None:
        index = self.world.addGeometryObject(pin.GeometryObject(name, joint, 0, pose * piece.pose, piece.geometry))
        self.owners.append(name)
        self.pieces.append(piece)
        for other in others:
            if frozenset((self.owners[other], name)) not in self.allowed:
                self.world.addCollisionPair(pin.CollisionPair(other, index))

    def _swallowed(self) -> str | None:
        """A piece of an obstacle or load inside a mesh, or the other way round, where contact() last put the robot."""
        for pair in self.world.collisionPairs:
            both = pair.first, pair.second
            if pair.second >= self.links.ngeoms and (self._holds(*both) or self._holds(*both[::-1])):
                return " and ".join(self.world.geometryObjects[i].name for i in both)
        return None

    def _holds(self, outer: int, inner: int) -> bool:
        mesh = self.pieces[outer].geometry
        if not (self.pieces[outer].closed and isinstance(mesh, coal.BVHModelBase)):
            return False
        T_outer_inner = self.world_data.oMg[outer].actInv(self.world_data.oMg[inner])
        marks = self.pieces[inner].marks @ T_outer_inner.rotation.T + T_outer_inner.translation
        boxed = ((marks >= mesh.vertices().min(axis=0)) & (marks <= mesh.vertices().max(axis=0))).all(axis=1)
        return any(encloses(mesh, mark.copy()) for mark in marks[boxed])
