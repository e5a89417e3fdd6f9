"""A load that rests on an obstacle, in a contact that the scene allows, may leave or reach it but not sink into it.

The pair itself is not checked. In its place the load is checked against a guard: a copy of the obstacle, moved
back along the contact's normal until a standoff lies between them. Keeping the standoff is keeping the depth.
"""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import Pose, Solid
from ep_planner.planning.model.margins import WAIVED
from ep_planner.robot.bodies import World, measure
from ep_planner.robot.overlap import overlap, shift_directions

RESTING_DEPTH = 0.005  # m, either side of touching. A deeper contact is an insertion, which an allowed pair may make.
SINKING = 1e-4  # m that a load may still sink
PRECISION = 1e-3  # relative, of the depth and of the distance to a guard
NORMAL_REFINEMENTS = 3


def guard(world: World, pair: int, support: Solid, q: Floats, standoff: float) -> Solid | None:
    """The guard for a pair of a load and an obstacle, if the one rests on the other at q."""
    alone = world._replace(pairs=world.pairs[pair : pair + 1])
    if (gap := float(measure(alone, q, 2 * RESTING_DEPTH, PRECISION)[0])) > RESTING_DEPTH:
        return None
    depth = 0.0 if gap else overlap(world, pair, q, PRECISION)[0]
    if depth > RESTING_DEPTH:
        return None
    normal, distance = _contact_normal(alone, q, depth + standoff)
    if distance < gap + standoff - 2 * SINKING:  # another of its faces is nearer
        return None
    setback = depth + standoff - max(distance - gap - standoff, 0.0)  # `overlap` may overstate the depth
    return Solid(support.shape, Pose(tuple(-setback * normal)) * support.pose)


def _contact_normal(alone: World, q: Floats, lift: float) -> tuple[Floats, float]:
    """The direction in which a shift by `lift` takes the load furthest from its support, and the distance then."""

    def distance(shift: Floats) -> float:
        return float(measure(alone, q, 3 * lift, 1e-6, shift)[0])

    normal = max(shift_directions(alone, q), key=lambda direction: distance(lift * direction))
    for _ in range(NORMAL_REFINEMENTS):  # the gradient of the distance, for a contact along none of those directions
        slope = np.array([distance(lift * normal + step) - distance(lift * normal - step) for step in np.eye(3) * 1e-3])
        if not slope.any() or distance(lift * slope / np.linalg.norm(slope)) <= distance(lift * normal):
            break
        normal = slope / np.linalg.norm(slope)
    return normal, distance(lift * normal)


def guard_requirements(distances: Floats, standoff: float) -> Floats:
    """What loads must keep from their guards, given their least distances from them at the motion's waypoints."""
    kept = np.minimum(distances, standoff)
    inserted = kept < max(standoff - RESTING_DEPTH, 2 * SINKING)
    return np.where(inserted, WAIVED, kept - SINKING / 2)
