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
from ep_planner._jit.arrays import copy
from ep_planner._jit.simd import LANES
from ep_planner.collision.distance import STACK_SIZE
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import row, set_row
from ep_planner.planning.certificate.broad_phase import (
    BroadPhase,
    begin_block,
    keep_unproven,
    list_near_pairs,
    make_broad_phase,
    parts_within,
    place_parts,
)
from ep_planner.planning.model.margins import LEVEL_SHARE, PRECISION
from ep_planner.planning.model.workspace import WORKSPACE
from ep_planner.robot.bodies import World, against_tree, outer_separation, pair_separation, pair_transform
from ep_planner.robot.kinematics import place_frames
from ep_planner.trajectory.knots import QuinticBounds
from ep_planner.trajectory.quintic import position_at

DEEPEST = 20  # halvings of a segment
ROUND_OFF = 1e-9  # m, far above float64's error on lengths up to shapes.MAX_LENGTH
COARSE_STRAY = 0.004  # m, above which halving a span is quicker than descending the trees of hulls
WIDE_STRAY = 0.012  # m, above which it is quicker than trying the outermost hulls, where the boxes have failed
BATCH_WORK = 1000  # distance queries, after which the caller gets to look at the clock
SEGMENT_WORK = 20_000  # distance queries, after which a segment is given up
PAIRS_PER_QUERY = 200  # that the broad phase passes over in the time of one
TREE_WORK = 10  # queries that one against a tree of boxes counts for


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
    broad: BroadPhase
    q: Floats
    begin: Floats  # (F, 4, 3) poses where the span begins
    ends: Floats  # (DEEPEST + 2, F, 4, 3) poses where the span of each depth ends
    open_pairs: Ints  # (DEEPEST + 2, P) those that the span of each depth must prove
    open_counts: Ints
    guesses: Floats  # (P, 3) the direction that last separated each pair
    stack: Ints


def collision_scratch(world: World, space: Space) -> CollisionScratch:
    """This thread's, ready for a new proof."""
    room = 1 << len(world.pairs).bit_length()  # so that it serves many scenes
    scratch = WORKSPACE.take(_make_scratch, len(world.tree.parents), len(world.bodies.frames), room, space.nq)
    scratch.guesses[: len(world.pairs)].fill(0.0)
    return scratch


def _make_scratch(frames: int, bodies: int, pairs: int, nq: int) -> CollisionScratch:
    depths = DEEPEST + 2
    poses = np.empty((frames, 4, 3)), np.empty((depths, frames, 4, 3))
    lists = np.empty((depths, pairs), np.int64), np.zeros(depths, np.int64)
    broad, stack = make_broad_phase(frames, bodies, pairs, nq), np.empty((STACK_SIZE, 2), np.int64)
    return CollisionScratch(broad, np.empty(nq), *poses, *lists, np.empty((pairs, 3)), stack)


@kernel
def _prove_span(world: World, required: Floats, level: float, depth: int, index: int, scratch: CollisionScratch) -> int:
    """Pass the pairs that cannot be proven over a span on to the next depth. Returns the work done."""
    left, work, parts = 0, 0, parts_within(depth, index)
    for pair in scratch.open_pairs[depth, : scratch.open_counts[depth]]:
        if not scratch.broad.parts[pair] & parts:
            continue
        stray = scratch.broad.accelerations[pair] / (8 << 2 * depth)
        needed, distance = max(level, required[pair]) + stray + ROUND_OFF, 0.0
        is_tree = against_tree(world, pair)  # its outermost box says little: it may hold the whole robot
        if is_tree or stray < WIDE_STRAY or parts & (parts - 1) == 0:
            T0, T1 = pair_transform(world, pair, scratch.begin), pair_transform(world, pair, scratch.ends[depth])
            work, guess = work + (TREE_WORK if is_tree else 1), row(scratch.guesses, pair)
            if stray > COARSE_STRAY and not is_tree:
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
def _inspect(
    world: World, required: Floats, level: float, depth: int, index: int, scratch: CollisionScratch
) -> tuple[int, float]:
    """Measure the open pairs where a span ends. Returns one too close, or -1, and a feasible level."""
    last_part = parts_within(DEEPEST, ((index + 1) << (DEEPEST - depth)) - 1)
    for pair in scratch.open_pairs[depth, : scratch.open_counts[depth]]:
        stray = scratch.broad.accelerations[pair] / (8 << 2 * depth)
        if stray < level and scratch.broad.parts[pair] & last_part:  # else halving is the better use of time
            T = pair_transform(world, pair, scratch.ends[depth])
            enough, guess = max(level / LEVEL_SHARE, required[pair]), row(scratch.guesses, pair)
            distance, _ = pair_separation(world, pair, T, T, enough, required[pair], PRECISION, guess, scratch.stack)
            if not distance >= required[pair]:
                return pair, level
            level = min(level, max(LEVEL_SHARE * distance, required[pair]))
    return -1, level


@inline
def _open_segment(
    world: World,
    space: Space,
    q: Floats,
    bounds: QuinticBounds,
    segment: int,
    required: Floats,
    level: float,
    scratch: CollisionScratch,
) -> None:
    """Open the pairs that the broad phase cannot prove and, if there are any, place the robot at the segment's ends."""
    broad, near = scratch.broad, scratch.open_pairs[0]
    if segment % LANES == 0:
        begin_block(world, q[segment:], bounds.peaks[segment:], required, level, broad)
    count = list_near_pairs(broad, segment % LANES, near)
    if count:
        place_parts(world, space, q[segment], bounds.quintics[segment], broad)
    scratch.open_counts[0] = keep_unproven(world, required, level, segment % LANES, broad, near[:count])
    if scratch.open_counts[0]:
        place_frames(world.tree, q[segment], scratch.begin)
        place_frames(world.tree, q[segment + 1], scratch.ends[0])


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

    Spans are visited in the order of time; span `index` at `depth` begins at u = index / 2^depth. The two bodies
    of a pair may change places in `world.pairs`.
    """
    segment, level, work = proof.segment, proof.level, 0
    while segment < len(bounds.quintics) and work < BATCH_WORK:
        _open_segment(world, space, q, bounds, segment, required, level, scratch)
        depth, index = 0, 0
        while True:
            work += _prove_span(world, required, level, depth, index, scratch)
            if scratch.open_counts[depth + 1] > 0:
                depth, index = depth + 1, 2 * index
                u = math.ldexp(index + 1.0, -depth)
                if depth > DEEPEST or work > SEGMENT_WORK:
                    return ClearanceProof(
                        ClearanceVerdict.UNDECIDED.value, segment, u, scratch.open_pairs[depth, 0], level
                    )
                position_at(space, q[segment], bounds.quintics[segment], u, scratch.q)
                place_frames(world.tree, scratch.q, scratch.ends[depth])
                pair, level = _inspect(world, required, level, depth, index, scratch)
                if pair >= 0:
                    return ClearanceProof(ClearanceVerdict.TOO_CLOSE.value, segment, u, pair, level)
                continue
            copy(scratch.ends[depth], scratch.begin)
            while index % 2 == 1:
                depth, index = depth - 1, index // 2
            if depth == 0:
                break
            index += 1
            copy(scratch.ends[depth - 1], scratch.ends[depth])
        segment, work = segment + 1, work + len(world.pairs) // PAIRS_PER_QUERY
    return ClearanceProof(ClearanceVerdict.CLEAR.value, segment, 0.0, -1, level)
