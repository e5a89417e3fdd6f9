"""Many configurations at once: whether any pair is too close, and which pair is the nearest."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, by_reference, kernel
from ep_planner.collision.convex import Hulls
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.hull_trees import PROBE
from ep_planner.geometry.vectors import ZERO
from ep_planner.robot.bodies import World, coarse_distance, is_nested, outer_separation, pair_distance, pair_transform
from ep_planner.robot.kinematics import place_frames

NO_PAIR = -1


@by_reference
class PairScratch(NamedTuple):
    probe: Hulls
    poses: Floats  # (F, 4, 3)
    stack: Ints
    bounds: Floats  # (P,)


def pair_scratch(world: World) -> PairScratch:
    stack = np.empty((STACK_SIZE, 2), np.int64)
    return PairScratch(PROBE, np.empty_like(world.tree.placements), stack, np.empty(len(world.pairs)))


@kernel
def _distance(world: World, pair: int, enough: float, hopeless: float, precision: float, scratch: PairScratch) -> float:
    """As `pair_distance`, and 0 if one of the pair lies inside the other."""
    T_b_a = pair_transform(world, pair, scratch.poses)
    distance = pair_distance(world, pair, T_b_a, T_b_a, enough, hopeless, precision, scratch.stack)
    return 0.0 if distance > 0.0 and is_nested(world, pair, T_b_a, scratch.probe, scratch.stack) else distance


@kernel
def first_too_close(world: World, required: Floats, q: Floats, scratch: PairScratch) -> int:
    """A pair that is not proven to keep its `required` (P,) distance at q, or NO_PAIR."""
    place_frames(world.tree, q, scratch.poses)
    bounds = scratch.bounds
    for pair in range(len(bounds)):
        T_b_a = pair_transform(world, pair, scratch.poses)
        bounds[pair] = coarse_distance(world, pair, T_b_a, T_b_a) - required[pair]
    for _ in range(len(bounds)):
        pair = _least_bound(bounds)  # the deepest is the likeliest to touch
        if bounds[pair] >= 0.0:
            break
        T_b_a, least, bounds[pair] = pair_transform(world, pair, scratch.poses), required[pair], math.inf
        if outer_separation(world, pair, T_b_a, T_b_a, least, ZERO)[0] >= least:
            continue
        if not _distance(world, pair, least, least, 0.0, scratch) >= least:
            return pair
    return NO_PAIR


@kernel
def find_too_close(world: World, required: Floats, q: Floats, scratch: PairScratch, pairs: Ints) -> None:
    """Write `first_too_close` for each row of q."""
    for row in range(len(q)):
        pairs[row] = first_too_close(world, required, q[row], scratch)


@kernel
def _least_bound(bounds: Floats) -> int:
    best, least = 0, math.inf
    for pair in range(len(bounds)):
        if bounds[pair] < least:
            best, least = pair, bounds[pair]
    return best


@kernel
def _nearest(world: World, q: Floats, precision: float, refined: Bools, scratch: PairScratch) -> tuple[int, float]:
    """Best first: the pair with the least bound has it refined, from spheres to outer hulls to the solids."""
    place_frames(world.tree, q, scratch.poses)
    bounds, nearest, least = scratch.bounds, NO_PAIR, math.inf
    for pair in range(len(bounds)):
        T_b_a = pair_transform(world, pair, scratch.poses)
        bounds[pair], refined[pair] = coarse_distance(world, pair, T_b_a, T_b_a), False
    while len(bounds) and least > 0.0:
        pair = _least_bound(bounds)
        if bounds[pair] >= least:
            break
        if refined[pair]:
            distance, bounds[pair] = _distance(world, pair, least, 0.0, precision, scratch), math.inf
            if distance < least:
                nearest, least = pair, distance
        else:
            T_b_a = pair_transform(world, pair, scratch.poses)
            bounds[pair], refined[pair] = (
                max(bounds[pair], outer_separation(world, pair, T_b_a, T_b_a, least, ZERO)[0]),
                True,
            )
    return nearest, least


@kernel
def find_nearest(
    world: World, q: Floats, precision: float, refined: Bools, scratch: PairScratch, pairs: Ints, distances: Floats
) -> None:
    """Write each row's nearest pair, and a lower bound on its distance within the relative `precision`.

    With no pairs, those are NO_PAIR and infinity. `refined` (P,) is scratch.
    """
    for row in range(len(q)):
        pairs[row], distances[row] = _nearest(world, q[row], precision, refined, scratch)
