"""The sampler's local planner: how much of a geodesic is free."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, by_reference, inline, kernel, simd
from ep_planner._jit.simd import LANES, lowest_bit
from ep_planner.geometry.product import Space, difference, integrate
from ep_planner.planning.constraints.pose import PoseConstraints, slack
from ep_planner.planning.costs.obstacles import ObstacleCost, for_pairs
from ep_planner.planning.costs.sphere_broad_phase import list_near_pairs
from ep_planner.planning.costs.sphere_collision import find_contacts
from ep_planner.planning.costs.sphere_model import FROM_GOAL, FROM_START, bound_block, place_bodies, widest_margin
from ep_planner.planning.costs.torque import TorqueCost, can_hold
from ep_planner.reduction.avoidance import is_within_reach
from ep_planner.robot.batched_kinematics import batch_transform

RESOLUTION = 0.2  # rad, the longest chord in the check of an edge
FINEST_RESOLUTION = 0.02  # among small forbidden regions, which are looked for only at the ends of chords
FADE = 0.03  # m of margin regained per rad from an end
BLOCK = LANES - 1  # chords, whose ends fill the lanes of the kinematics
WORK, BLOCKER = range(2)


@by_reference
class EdgeChecker(NamedTuple):
    obstacles: ObstacleCost
    constraints: PoseConstraints
    torque: TorqueCost  # its aims, if it has any, bound the torques at rest
    ends: Floats  # (2, nq) of the whole motion, near which margins are relaxed
    resolution: float
    reach: float  # m, the widest margin
    state: Ints  # (2,) blocks of chords checked so far, and the pair that last blocked one
    q: Floats  # (LANES, nq) scratch
    tangents: Floats  # (2, nv) scratch


def edge_checker(
    obstacles: ObstacleCost, constraints: PoseConstraints, torque: TorqueCost, ends: Floats
) -> EdgeChecker:
    nq, nv = obstacles.space[:2]
    scratch = np.empty((LANES, nq)), np.empty((2, nv))
    resolution = max(min([RESOLUTION, *obstacles.avoidance.shapes[:, 2].tolist()]), FINEST_RESOLUTION)
    reach = widest_margin(obstacles.model, 0, len(obstacles.active))
    return EdgeChecker(obstacles, constraints, torque, ends, resolution, reach, np.zeros(2, np.int64), *scratch)


def with_some_pairs(checker: EdgeChecker, kept: Bools | slice) -> EdgeChecker:
    """A checker that leaves the other pairs out, and counts its own work."""
    model = checker.obstacles.model
    fewer = for_pairs(model, model.pairs[kept], model.margins[kept])
    return checker._replace(obstacles=checker.obstacles._replace(model=fewer), state=np.zeros(2, np.int64))


@inline
def distance(a: Floats, b: Floats) -> float:
    squares = 0.0
    for i in range(len(a)):
        squares += (a[i] - b[i]) ** 2
    return math.sqrt(squares)


@inline
def _move(space: Space, a: Floats, step: Floats, share: float, tangent: Floats, out: Floats) -> None:
    for v in range(len(tangent)):
        tangent[v] = share * step[v]
    integrate(space, a, tangent, out)


@kernel
def between(checker: EdgeChecker, a: Floats, b: Floats, share: float, out: Floats) -> None:
    """Write the configuration at a share of the geodesic from a to b. `out` may be b."""
    difference(checker.obstacles.space, a, b, checker.tangents[0])
    _move(checker.obstacles.space, a, checker.tangents[0], share, checker.tangents[1], out)


@inline
def _set_distances(checker: EdgeChecker, first: Floats, last: Floats, count: int) -> None:
    """From the motion's two ends, for `count` slots. It is exact at the first and the last, and linear between."""
    shares = simd.lane_numbers() / max(count - 1, 1)
    for end, row in enumerate((FROM_START, FROM_GOAL)):
        near, far = distance(first, checker.ends[end]), distance(last, checker.ends[end])
        simd.store(FADE * (near + shares * (far - near)), checker.obstacles.batch.scalars, row, 0)


@kernel
def _place_chords(checker: EdgeChecker, a: Floats, b: Floats, first: int, chords: int) -> int:
    """Place a block of an edge's `chords`, from the `first`. Returns how many slots lead that break no constraint."""
    cost, constraints, count = checker.obstacles, checker.constraints, BLOCK + 1
    checker.state[WORK] += 1
    difference(cost.space, a, b, checker.tangents[0])
    for slot in range(count):
        q = checker.q[slot]
        _move(cost.space, a, checker.tangents[0], (first + slot) / chords, checker.tangents[1], q)
        is_too_heavy = len(checker.torque.aims) > 0 and not can_hold(cost.model.tree, checker.torque, q)
        if is_too_heavy or (len(cost.avoidance.shapes) > 0 and is_within_reach(cost.space, cost.avoidance, q)):
            count = slot
            break
    _set_distances(checker, checker.q[0], checker.q[max(count - 1, 0)], count)
    place_bodies(cost.model, checker.q[:count], cost.batch)
    for slot in range(count):
        for k in range(len(constraints.kinds)):
            T_root_frame = batch_transform(cost.batch.poses[constraints.frames[k]], slot)
            if (
                slack(constraints, k, T_root_frame, batch_transform(cost.batch.poses[constraints.observers[k]], slot))
                < 0.0
            ):
                return slot
    return count


@inline
def _free_slots(checker: EdgeChecker, count: int, least: int) -> int:
    """How many of the placed slots are reached with no contact; or any number below `least`, if it is that few."""
    model, batch = checker.obstacles.model, checker.obstacles.batch
    bound_block(model, 0, count, batch)
    near = model.table.near[: list_near_pairs(model.table, checker.reach)]
    for k in range(len(near)):  # the last to block an edge is tried first, and then those of the tool
        if near[k] == checker.state[BLOCKER]:
            near[k], near[-1] = near[-1], near[k]
    for k in range(len(near) - 1, -1, -1):
        if count < least:
            break
        touched = find_contacts(model, near[k], 0, count, True, batch)
        if touched:
            count, checker.state[BLOCKER] = 1 + lowest_bit(touched), near[k]
    return count


@kernel
def free_share(checker: EdgeChecker, a: Floats, b: Floats, least: float) -> float:
    """How much of the geodesic from a to b keeps its margins and constraints, and can be held; 0 if below `least`."""
    chords = BLOCK * (1 + int(distance(a, b) / (checker.resolution * BLOCK)))
    for first in range(0, chords, BLOCK):
        wanted = min(max(math.ceil(least * chords) - first, 1), BLOCK) + 1
        count = _free_slots(checker, _place_chords(checker, a, b, first, chords), wanted)
        if count <= BLOCK:
            share = (first + max(count - 1, 0)) / chords
            return share if share >= least else 0.0
    return 1.0
