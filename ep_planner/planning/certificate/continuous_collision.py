"""Continuous collision checking: clearance proven over whole spans of time, on geometry that contains the true solids.

Over a span Δ, a point whose acceleration is at most A strays at most A Δ²/8 from the chord between its two ends.
So if the hull of a solid's two end poses clears another solid by a level plus that much, the solid clears it by the
level throughout. Where that fails the span is halved, until it holds or a configuration is found too close.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.collision.obstacles import chord_gap
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import ZERO, apply, norm, row, set_row, sub, transform_at
from ep_planner.planning.certificate.motion_bounds import bound_frames, point_acceleration
from ep_planner.planning.model.margins import LEVEL_SHARE, PRECISION, WAIVED
from ep_planner.planning.model.workspace import WORKSPACE
from ep_planner.robot.bodies import (
    World,
    against_tree,
    coarse_distance,
    outer_separation,
    pair_separation,
    pair_transform,
)
from ep_planner.robot.kinematics import place_frames
from ep_planner.trajectory.knots import QuinticBounds
from ep_planner.trajectory.quintic import position_at

DEEPEST = 20  # halvings of a segment
ROUND_OFF = 1e-9  # m, far above float64's error on lengths up to shapes.MAX_LENGTH
COARSE_STRAY = 0.004  # m, above which halving a span is quicker than descending the trees of hulls
BATCH_WORK = 1000  # distance queries, after which the caller gets to look at the clock
SEGMENT_WORK = 20_000  # distance queries, after which a segment is given up
TREE_WORK = 10  # queries that one against a tree of boxes counts for

# Columns of CollisionScratch.bodies, after its sphere's centre: how far that travels, and any point's acceleration.
_TRAVEL, _PULL = 3, 4


class ClearanceVerdict(IntEnum):
    CLEAR = 0  # up to `segment`
    TOO_CLOSE = 1
    UNDECIDED = 2


class ClearanceProof(NamedTuple):
    verdict: int
    segment: int  # the first that is not proven
    u: float  # where in it the pair fails
    pair: int
    level: float  # m: every pair is clear by this much, and by its own requirement


@by_reference
class CollisionScratch(NamedTuple):
    motion: Floats  # (F, 3) bounds on each frame's own motion, and on its origin's distance from its parent's
    q: Floats
    begin: Floats  # (F, 4, 3) poses where the span begins
    ends: Floats  # (DEEPEST + 2, F, 4, 3) poses where the span of each depth ends
    open_pairs: Ints  # (DEEPEST + 2, P) those that the span of each depth must prove
    open_counts: Ints
    bodies: Floats  # (B, 5) over the segment
    accelerations: Floats  # (P,) of the first's points, seen from the second
    gaps: Floats  # (P,) at most the distance between the two bounding spheres
    guesses: Floats  # (P, 3) the direction that last separated each pair
    stack: Ints


def collision_scratch(world: World, space: Space) -> CollisionScratch:
    """This thread's, ready for a new proof."""
    scratch = WORKSPACE.take(
        _make_scratch, len(world.tree.parents), len(world.bodies.frames), len(world.pairs), space.nq
    )
    scratch.gaps[:] = scratch.guesses[:] = 0.0
    return scratch


def _make_scratch(frames: int, bodies: int, pairs: int, nq: int) -> CollisionScratch:
    depths = DEEPEST + 2
    poses = np.empty((frames, 4, 3)), np.empty((depths, frames, 4, 3))
    lists = np.empty((depths, pairs), np.int64), np.zeros(depths, np.int64)
    bounds = np.empty((bodies, 5)), np.empty(pairs), np.empty(pairs), np.empty((pairs, 3))
    stack = np.empty((STACK_SIZE, 2), np.int64)
    return CollisionScratch(np.zeros((frames, 3)), np.empty(nq), *poses, *lists, *bounds, stack)


@kernel
def _bound_bodies(world: World, scratch: CollisionScratch) -> None:
    bodies = world.bodies
    for body in range(len(bodies.frames)):
        frame, centre = bodies.frames[body], row(bodies.hulls.balls, bodies.roots[body])
        before = apply(transform_at(scratch.begin, frame), centre)
        chord = norm(sub(apply(transform_at(scratch.ends[0], frame), centre), before))
        acceleration = point_acceleration(world.tree, scratch.motion, frame, bodies.radii[body], 0)
        set_row(scratch.bodies, body, before)
        scratch.bodies[body, _TRAVEL], scratch.bodies[body, _PULL] = chord + acceleration / 8.0, acceleration


@kernel
def _open_near_pairs(world: World, required: Floats, level: float, scratch: CollisionScratch) -> None:
    """Open the pairs whose bounding spheres might meet in this segment.

    A gap shrinks by no more than the spheres travel, so one measurement of a wide gap serves several segments.
    """
    bodies, count = world.bodies, 0
    for pair in range(len(world.pairs)):
        a, b, needed = world.pairs[pair, 0], world.pairs[pair, 1], max(level, required[pair]) + ROUND_OFF
        is_link = b < len(bodies.frames)
        travel = scratch.bodies[a, _TRAVEL] + (scratch.bodies[b, _TRAVEL] if is_link else 0.0)
        scratch.gaps[pair] -= travel
        if scratch.gaps[pair] >= needed:
            continue
        if is_link:
            gap = norm(sub(row(scratch.bodies, a), row(scratch.bodies, b))) - bodies.hulls.balls[bodies.roots[b], 3]
        else:
            gap = chord_gap(world.obstacles, b - len(bodies.frames), row(scratch.bodies, a), ZERO)
        scratch.gaps[pair] = gap - bodies.hulls.balls[bodies.roots[a], 3] - travel
        if scratch.gaps[pair] >= needed or required[pair] == WAIVED:
            continue
        acceleration = scratch.bodies[a, _PULL]
        if is_link:
            acceleration = point_acceleration(
                world.tree, scratch.motion, bodies.frames[a], bodies.radii[a], bodies.frames[b]
            )
        scratch.accelerations[pair], scratch.open_pairs[0, count] = acceleration, pair
        count += 1
    scratch.open_counts[0] = count


@kernel
def _prove_span(world: World, required: Floats, level: float, depth: int, scratch: CollisionScratch) -> int:
    """Pass the pairs that cannot be proven over the span at `depth` on to the next. Returns the work done."""
    left, work, stray = 0, 0, 0.25**depth / 8.0
    for pair in scratch.open_pairs[depth, : scratch.open_counts[depth]]:
        needed = max(level, required[pair]) + stray * scratch.accelerations[pair] + ROUND_OFF
        T0, T1 = pair_transform(world, pair, scratch.begin), pair_transform(world, pair, scratch.ends[depth])
        if coarse_distance(world, pair, T0, T1) >= needed:
            continue
        is_tree = against_tree(world, pair)  # its outermost box says little: it may hold the whole robot
        work += TREE_WORK if is_tree else 1
        guess = row(scratch.guesses, pair)
        if stray * scratch.accelerations[pair] > COARSE_STRAY and not is_tree:
            distance, guess = outer_separation(world, pair, T0, T1, needed, guess)
        else:
            distance, guess = pair_separation(world, pair, T0, T1, needed, needed, 0.0, guess, scratch.stack)
        set_row(scratch.guesses, pair, guess)
        if not distance >= needed:
            scratch.open_pairs[depth + 1, left] = pair
            left += 1
    scratch.open_counts[depth + 1] = left
    return work


@kernel
def _inspect(world: World, required: Floats, level: float, depth: int, scratch: CollisionScratch) -> tuple[int, float]:
    """Measure the open pairs where the span at `depth` ends. Returns one too close, or -1, and a feasible level."""
    for pair in scratch.open_pairs[depth, : scratch.open_counts[depth]]:
        if 0.25**depth / 8.0 * scratch.accelerations[pair] < level:  # until then, halving is the better use of time
            T = pair_transform(world, pair, scratch.ends[depth])
            enough, guess = max(level / LEVEL_SHARE, required[pair]), row(scratch.guesses, pair)
            distance, _ = pair_separation(world, pair, T, T, enough, required[pair], PRECISION, guess, scratch.stack)
            if not distance >= required[pair]:
                return pair, level
            level = min(level, max(LEVEL_SHARE * distance, required[pair]))
    return -1, level


@inline
def _copy_poses(source: Floats, target: Floats) -> None:
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@kernel
def prove_clear(
    world: World,
    space: Space,
    q: Floats,
    bounds: QuinticBounds,
    required: Floats,
    proof: ClearanceProof,
    scratch: CollisionScratch,
) -> ClearanceProof:
    """Carry a proof on, segment by segment, for about BATCH_WORK. `required` is each pair's least distance.

    Spans are visited in the order of time; span `index` at `depth` begins at u = index / 2^depth.
    """
    segment, level, work = proof.segment, proof.level, 0
    while segment < len(bounds.quintics) and work < BATCH_WORK:
        bound_frames(world.tree, q[segment], bounds.peaks[segment], scratch.motion)
        place_frames(world.tree, q[segment], scratch.begin)
        place_frames(world.tree, q[segment + 1], scratch.ends[0])
        _bound_bodies(world, scratch)
        _open_near_pairs(world, required, level, scratch)
        depth, index = 0, 0
        while True:
            work += _prove_span(world, required, level, depth, scratch)
            if scratch.open_counts[depth + 1] > 0:
                depth, index = depth + 1, 2 * index
                u = math.ldexp(index + 1.0, -depth)
                if depth > DEEPEST or work > SEGMENT_WORK:
                    return ClearanceProof(
                        ClearanceVerdict.UNDECIDED.value, segment, u, scratch.open_pairs[depth, 0], level
                    )
                position_at(space, q[segment], bounds.quintics[segment], u, scratch.q)
                place_frames(world.tree, scratch.q, scratch.ends[depth])
                pair, level = _inspect(world, required, level, depth, scratch)
                if pair >= 0:
                    return ClearanceProof(ClearanceVerdict.TOO_CLOSE.value, segment, u, pair, level)
                continue
            _copy_poses(scratch.ends[depth], scratch.begin)
            while index % 2 == 1:
                depth, index = depth - 1, index // 2
            if depth == 0:
                break
            index += 1
            _copy_poses(scratch.ends[depth - 1], scratch.ends[depth])
        segment += 1
    return ClearanceProof(ClearanceVerdict.CLEAR.value, segment, 0.0, -1, level)
