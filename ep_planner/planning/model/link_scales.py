"""MoveIt's link scales, as the padding that covers each scaled link."""

import math
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from ep_planner.collision.shapes import Box, Capsule, Cone, Cylinder, Mesh, Shape, Sphere
from ep_planner.errors import InputError
from ep_planner.robot.model import Robot


def scale_padding(robot: Robot, scales: Mapping[str, float]) -> dict[str, float]:
    """Metres by link. MoveIt scales each shape about its own centre. A link that it shrinks keeps its true size."""
    if unknown := sorted(scales.keys() - robot.links.keys()):
        raise InputError(f"the scene scales {unknown}, but the robot's links are {list(robot.links)}")
    return {
        link: max(scale - 1, 0.0) * max(_radius(solid.shape) for solid in robot.links[link].solids)
        for link, scale in scales.items()
        if robot.links[link].solids
    }


def _radius(shape: Shape) -> float:
    """How far a shape reaches from its centre. A mesh's, the mean of its vertices, depends on how they are merged."""
    if isinstance(shape, Mesh):
        corners = shape.vertices[shape.triangles].reshape(-1, 3)
        centres = (points.mean(axis=0) for points in (corners, shape.vertices, np.unique(corners, axis=0)))
        return max(float(np.linalg.norm(shape.vertices - centre, axis=1).max()) for centre in centres)
    if isinstance(shape, Box):
        return math.hypot(*astuple(shape)) / 2
    if isinstance(shape, Capsule):
        return shape.radius + shape.height / 2
    if isinstance(shape, Cylinder | Cone):
        return math.hypot(shape.radius, shape.height / 2)
    assert isinstance(shape, Sphere)
    return shape.radius
