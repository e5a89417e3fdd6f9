"""What a mesh in MoveIt's scene adds to each request. Needs moveit_msgs.

    python benchmark/moveit_scenes.py [--subdivisions N]

Times are processor times. Exits 1 if reading the mesh again costs more than rclpy's unpacking of it.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import trimesh
from geometry_msgs.msg import Point
from moveit_msgs.msg import CollisionObject, PlanningScene
from rclpy.serialization import deserialize_message, serialize_message
from shape_msgs.msg import Mesh, MeshTriangle

from ep_planner.formats.fields import fields_of
from ep_planner.formats.scene import scene_from_message

REPEATS = 5


def scene_with(ball: trimesh.Trimesh) -> PlanningScene:
    mesh = Mesh(
        vertices=[Point(x=x, y=y, z=z) for x, y, z in ball.vertices.tolist()],
        triangles=[MeshTriangle(vertex_indices=face) for face in ball.faces.tolist()],
    )
    scene = PlanningScene()
    scene.world.collision_objects = [CollisionObject(id="ball", meshes=[mesh])]
    return scene


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--subdivisions", type=int, default=5, help="of an icosahedron; 5 gives 20,480 triangles")
    ball = trimesh.creation.icosphere(parser.parse_args().subdivisions)
    scene_from_message(fields_of(scene_with(trimesh.creation.box())))  # loads the kernels
    message = scene_with(ball)
    sent = serialize_message(message)
    unpacking = min(timed(lambda: deserialize_message(sent, PlanningScene))[0] for _ in range(REPEATS))
    first, _kept = timed(lambda: scene_from_message(fields_of(message)))
    again = min(timed(lambda: scene_from_message(fields_of(message)))[0] for _ in range(REPEATS))
    print(
        f"{len(ball.faces):,} triangles: rclpy unpacks them in {1e3 * unpacking:.0f} ms; "
        f"reading takes {1e3 * first:.0f} ms at first and {1e3 * again:.0f} ms again"
    )
    return int(again > unpacking)


if __name__ == "__main__":
    sys.exit(main())
