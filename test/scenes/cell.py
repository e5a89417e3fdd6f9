"""The demo arm with the referee for whole scenes, and the messages that those tests need."""

import struct
from dataclasses import replace

import numpy as np
import trimesh
from arms import DEMO_JOINTS, points, request_message
from referee_scene import SceneReferee

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

PATIENT = 60.0  # s: a limit that no solvable problem meets, however busy the machine
ROUNDING = 1e-6  # m, of coal's distances


class Cell:
    def __init__(self, files):
        self.robot, self.referee = files.load(), SceneReferee(*files)
        self.planner = ep.Planner(self.robot)

    def unjudged(self, request, message, time_limit=PATIENT):
        scene = scene_from_message({key: value for key, value in message.items() if key != "point_clouds"})
        for cloud in message.get("point_clouds", []):
            scene.add(cloud["id"], ep.PointCloud(cloud["points"], cloud["radius"]))
        return self.planner.plan(replace(request_from_message(request), time_limit=time_limit), scene)

    def plan(self, request, message, time_limit=PATIENT):
        """Plan from MoveIt messages, and return the trajectory once the referee has passed it."""
        trajectory = self.unjudged(request, message, time_limit)
        self.check(trajectory, request, message)
        return trajectory

    def faults(self, trajectory, request, message):
        self.referee.set_scene(message)
        return self.referee.judge(request, *points(trajectory)).faults

    def check(self, trajectory, request, message):
        assert self.faults(trajectory, request, message) == []
        measured = self.referee.clearance(request, *points(trajectory))
        assert 0 < trajectory.clearance <= measured + ROUNDING, f"reported {trajectory.clearance}, measured {measured}"

    def tool(self, q):
        """The tool's pose, by Pinocchio."""
        return self.referee.link_pose("tool0", joints(q))


def joints(q):
    return dict(zip(DEMO_JOINTS, map(float, q), strict=True))


def pointing_down(pan, radius, height):
    """The demo arm's joints with its tool pointing down, that far out in the arm's plane and that high."""
    out, up = radius - 0.1, height + 0.192 - 0.165  # from the shoulder's axis to the first wrist's
    elbow = np.arccos((out**2 + up**2 - 0.42**2 - 0.39**2) / (2 * 0.42 * 0.39))
    lift = np.arctan2(out, up) - np.arctan2(0.39 * np.sin(elbow), 0.42 + 0.39 * np.cos(elbow))
    return np.array([pan, lift, elbow, np.pi / 2 - lift - elbow, -np.pi / 2, 0.0])


def move(start, goal):
    return request_message(DEMO_JOINTS, start, goal, allowed_planning_time=PATIENT)


def pose(position=(0, 0, 0), orientation=(0, 0, 0, 1)):
    return {"position": list(map(float, position)), "orientation": list(map(float, orientation))}


def mesh_object(name, mesh, *where):
    triangles = [{"vertex_indices": face} for face in mesh.faces.tolist()]
    vertices = [dict(zip("xyz", vertex, strict=True)) for vertex in mesh.vertices.tolist()]
    return {"id": name, "meshes": [{"vertices": vertices, "triangles": triangles}], "mesh_poses": [pose(*where)]}


def plane_object(name, coefficients):
    return {"id": name, "planes": [{"coef": list(map(float, coefficients))}], "plane_poses": [pose()]}


def holding(item, link="tool0", touch_links=()):
    """A moveit_msgs/RobotState that holds an object."""
    return {"attached_collision_objects": [{"link_name": link, "object": item, "touch_links": list(touch_links)}]}


def open_bin(width, height, wall=0.01):
    """One closed surface, standing on the origin."""
    inner, outer = (width / 2 - wall) * 2**0.5, width / 2 * 2**0.5
    profile = [(0, 0), (outer, 0), (outer, height), (inner, height), (inner, wall), (0, wall)]
    return trimesh.creation.revolve(profile, sections=4)


def octomap(occupied, resolution, origin=None):
    """An octomap_msgs/OctomapWithPose of the cells that hold these points, as MoveIt publishes it."""

    def node(keys, level):
        if level < 0:
            return struct.pack("<fB", 2.0, 0)
        numbers = (keys >> level & 1) @ [1, 2, 4]
        present = np.unique(numbers)
        children = (node(keys[numbers == number], level - 1) for number in present)
        return struct.pack("<fB", 2.0, (1 << present).sum()) + b"".join(children)

    data = node(np.unique(np.floor(np.divide(occupied, resolution)).astype(int) + 2**15, axis=0), 15)
    tree = {"binary": False, "id": "OcTree", "resolution": resolution, "data": np.frombuffer(data, np.int8).tolist()}
    return {"origin": origin or pose(), "octomap": tree}
