"""Penetration depth of two solids, estimated by shifting one until it is free."""

import itertools
import math

import numpy as np

from ep_planner._jit import Floats
from ep_planner.robot.bodies import World, measure
from ep_planner.robot.kinematics import place_frames

DEEPEST = 0.5  # m
_CUBE = np.array([way for way in itertools.product((-1.0, 0.0, 1.0), repeat=3) if np.abs(way).sum() > 1])


def overlap(world: World, pair: int, q: Floats, precision: float) -> tuple[float, Floats]:
    """The shortest shift found that frees the first of a pair, to a relative precision: its length and direction.

    The direction is in the frame of the second, which for an obstacle is the root. Those tried are the axes of
    the two and the diagonals between them, so the length is exact for a contact with a face, and otherwise a little
    more than the depth. It is infinite if no shift up to DEEPEST will do.
    """
    alone = world._replace(pairs=world.pairs[pair : pair + 1])

    def frees(length: float, way: Floats) -> bool:
        return bool(measure(alone, q, 1e-7, 0.5, length * way)[0] > 0)

    depth, best = DEEPEST, np.zeros(3)
    for way in shift_directions(alone, q):
        if frees(depth * (1 - precision), way):
            depth, best, blocked = depth * (1 - precision), way, 1e-6
            while blocked < depth * (1 - precision):
                middle = math.sqrt(blocked * depth)
                blocked, depth = (blocked, middle) if frees(middle, way) else (middle, depth)
    return (depth if best.any() else math.inf), best


def shift_directions(world: World, q: Floats) -> Floats:
    """(n, 3) the axes of both members of the first pair, and the diagonals between those of the second."""
    poses = np.empty_like(world.tree.placements)
    place_frames(world.tree, q, poses)
    frames, (first, second) = world.bodies.frames, world.pairs[0]
    axes_first = poses[frames[first], :3]
    if second < len(frames):
        axes_first, axes_second = axes_first @ poses[frames[second], :3].T, np.eye(3)
    else:
        axes_second = world.obstacles.poses[second - len(frames), :3]
    diagonals = _CUBE @ axes_second / np.linalg.norm(_CUBE, axis=1, keepdims=True)
    return np.concatenate([axes_second, -axes_second, axes_first, -axes_first, diagonals])
