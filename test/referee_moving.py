"""The referee, for an obstacle that moves. Like it, this uses no code of ep_planner.

Each function takes the scene's obstacle `name`, and puts it at `centres`, with rotation matrices `turns`, for the rows
of `path`. Only links that move count.
"""

import numpy as np
import pinocchio as pin
from referee import DISTANCE_TOLERANCE


def least_distances(referee, name, joints, path, centres, turns=None):
    world, placed = _against(referee, name)
    found = []
    for q in _placements(referee, world, joints, path, centres, turns):
        nearest = pin.computeDistances(referee.model, referee.data, world, placed, q)
        found.append(placed.distanceResults[nearest].min_distance)
    return np.array(found)


def first_contact(referee, name, joints, path, centres, gap=0.0):
    """The first row at which it is within `gap` of a link, or None."""
    world, placed = _against(referee, name)
    for request in placed.collisionRequests:
        request.security_margin = gap + request.gjk_tolerance
    for row, q in enumerate(_placements(referee, world, joints, path, centres, None)):
        if pin.computeCollisions(referee.model, referee.data, world, placed, q, True):
            return row
    return None


def _against(referee, name):
    (solid,) = (item.geometry for item in referee.world.geometryObjects if item.name == name)
    world = referee.links.copy()
    world.removeAllCollisionPairs()
    index = world.addGeometryObject(pin.GeometryObject(name, 0, 0, pin.SE3.Identity(), solid))
    for link, item in enumerate(referee.links.geometryObjects):
        if item.parentJoint:
            world.addCollisionPair(pin.CollisionPair(link, index))
    placed = world.createData()
    for request in placed.distanceRequests:
        request.gjk_tolerance = DISTANCE_TOLERANCE
    return world, placed


def _placements(referee, world, joints, path, centres, turns):
    visitor, level = world.geometryObjects[world.ngeoms - 1], np.eye(3)
    for row, positions in enumerate(path):
        visitor.placement = pin.SE3(level if turns is None else turns[row], centres[row])
        yield referee._configuration(dict(zip(joints, positions, strict=True)))
