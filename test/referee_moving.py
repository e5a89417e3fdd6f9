"""The referee, for an obstacle that moves. Like it, this uses no code of ep_planner."""

import coal
import numpy as np
import pinocchio as pin
from referee import DISTANCE_TOLERANCE


def least_distances(referee, name, joints, path, centres, turns=None):
    """At each row of `path`, the distance from the moving links to the scene's obstacle `name`, so placed."""
    model, data, links = referee.model, referee.data, referee.links
    (solid,) = (item.geometry for item in referee.world.geometryObjects if item.name == name)
    world = links.copy()
    world.removeAllCollisionPairs()
    index = world.addGeometryObject(pin.GeometryObject(name, 0, 0, pin.SE3.Identity(), solid))
    for link, item in enumerate(links.geometryObjects):
        if item.parentJoint:
            world.addCollisionPair(pin.CollisionPair(link, index))
    placed, found = world.createData(), []
    for request in placed.distanceRequests:
        request.gjk_tolerance, request.gjk_initial_guess = DISTANCE_TOLERANCE, coal.GJKInitialGuess.DefaultGuess
    for i, positions in enumerate(path):
        world.geometryObjects[index].placement = pin.SE3(np.eye(3) if turns is None else turns[i], centres[i])
        q = referee._configuration(dict(zip(joints, positions, strict=True)))
        found.append(placed.distanceResults[pin.computeDistances(model, data, world, placed, q)].min_distance)
    return np.array(found)
