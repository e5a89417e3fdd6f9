"""A load that starts on an obstacle, in a contact that the scene allows, leaves it without going deeper.

The pair itself is not checked. In its place the load is checked against a guard: a copy of the obstacle, moved
back along the contact's normal until a standoff lies between them. Keeping the standoff is keeping the depth.
"""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.shapes import Pose, Solid
from ep_planner.robot.bodies import World, measure
from ep_planner.robot.overlap import overlap

RESTING_DEPTH = 0.005  # m. A deeper contact is an insertion, which an allowed pair is free to make.
SINKING = 1e-4  # m that a load may still sink
PRECISION = 1e-3  # relative, of the depth and of the distance to a guard


def guard(world: World, pair: int, support: Solid, q: Floats, standoff: float) -> Solid | None:
    """The guard for a pair of a load and an obstacle, if the one rests on the other at q."""
    alone = world._replace(pairs=world.pairs[pair : pair + 1])
    if measure(alone, q, SINKING, 0.5)[0] >= SINKING:
        return None
    depth, normal = overlap(world, pair, q, PRECISION)
    if depth > RESTING_DEPTH:
        return None
    moved = Solid(support.shape, Pose(tuple(-(depth + standoff) * normal)) * support.pose)
    pairs = np.array([[world.pairs[pair, 0], len(world.bodies.frames)]])
    distance = measure(world._replace(obstacles=pack_obstacles([moved]), pairs=pairs), q, 2 * standoff, PRECISION)[0]
    return moved if abs(distance - standoff) < 2 * SINKING else None  # else another of its faces is nearer
