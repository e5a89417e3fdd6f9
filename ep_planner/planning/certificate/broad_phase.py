"""The broad phase of continuous collision checking: which pairs may come close, and when.

Bounding spheres are tried over LANES segments at once. What they leave is tried over LANES equal parts of each segment,
with the spheres again and then with oriented boxes. `continuous_collision` says how chords bound a motion.
"""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel, simd
from ep_planner._jit.simd import LANES, Lanes
from ep_planner.collision.obstacles import chord_gap, core_of
from ep_planner.collision.oriented_boxes import not_separated
from ep_planner.collision.primitive_distance import halve
from ep_planner.geometry.product import Space
from ep_planner.geometry.vectors import Transform, Vector, apply, compose, norm, relative, row, sub, transform_at
from ep_planner.planning.certificate.motion_bounds import bound_frames, point_acceleration
from ep_planner.planning.model.margins import WAIVED
from ep_planner.robot.batched_kinematics import BATCH_SIZE, batch_lanes, place_batch
from ep_planner.robot.bodies import World
from ep_planner.trajectory.quintic import position_at

BATCH_ROUND_OFF = 1e-4  # m, far above the error of `place_batch`, whose sines are good to 1e-10
ALL_LANES = (1 << LANES) - 1


@by_reference
class BroadPhase(NamedTuple):
    """For a block of LANES segments. Bit masks have a bit for each segment of the block, or for each part of one."""

    motion: Floats  # (LANES, F, 3) as `bound_frames` fills it
    pulls: Floats  # (B, LANES) bounds on the acceleration of each body's points
    near: Ints  # (P + 1, 2) each pair whose spheres may meet, and the mask of those segments; and then a mask of zero
    parts: Ints  # (P,) the mask in which a pair is not proven, of the segment at hand
    accelerations: Floats  # (P,) of the first's points, seen from the second, in that segment
    q: Floats  # (LANES + 1, nq) where the segments, or the parts, begin and end
    poses: Floats  # (F, 12 × BATCH_SIZE) there
    centres: Floats  # (B, 2, 3, LANES) of the bounding spheres, where each begins and ends


def make_broad_phase(frames: int, bodies: int, pairs: int, nq: int) -> BroadPhase:
    zeros = simd.aligned_zeros
    by_pair = np.empty((pairs + 1, 2), np.int64), np.empty(pairs, np.int64), np.empty(pairs)
    batch = np.empty((LANES + 1, nq)), zeros((frames, 12 * BATCH_SIZE)), zeros((bodies, 2, 3, LANES))
    return BroadPhase(np.zeros((LANES, frames, 3)), zeros((bodies, LANES)), *by_pair, *batch)


@kernel
def _place(world: World, broad: BroadPhase) -> None:
    """Fill `poses` and `centres` from `q`."""
    bodies = world.bodies
    place_batch(world.tree, broad.q, broad.poses)
    for body in range(len(bodies.frames)):
        for end in range(2):
            T_root_frame = batch_lanes(broad.poses, bodies.frames[body], end)
            centre = apply(T_root_frame, row(bodies.hulls.balls, bodies.roots[body]))
            simd.store(centre[0], broad.centres, body, end, 0, 0)
            simd.store(centre[1], broad.centres, body, end, 1, 0)
            simd.store(centre[2], broad.centres, body, end, 2, 0)


@inline
def _centre(broad: BroadPhase, body: int, end: int) -> Vector:
    x, y = simd.load(broad.centres, body, end, 0, 0), simd.load(broad.centres, body, end, 1, 0)
    return x, y, simd.load(broad.centres, body, end, 2, 0)


@inline
def _spheres_meet(world: World, broad: BroadPhase, pair: int, needed: float, segment: int) -> int:
    """The mask in which a pair's spheres may come within `needed`: of a `segment`'s parts, or with -1 of the block."""
    a, b, balls, roots = world.pairs[pair, 0], world.pairs[pair, 1], world.bodies.hulls.balls, world.bodies.roots
    reach = needed + balls[roots[a], 3] + _stray(broad, a, segment)
    if b >= len(roots):
        middle, half = halve(_centre(broad, a, 0), _centre(broad, a, 1))
        return ALL_LANES & ~simd.bits(chord_gap(world.obstacles, b - len(roots), middle, half) >= reach)
    begin, end = sub(_centre(broad, a, 0), _centre(broad, b, 0)), sub(_centre(broad, a, 1), _centre(broad, b, 1))
    middle, half = halve(begin, end)
    reach += balls[roots[b], 3] + _stray(broad, b, segment)
    return ALL_LANES & ~simd.bits(norm(middle) - norm(half) >= reach)


@inline
def _stray(broad: BroadPhase, body: int, segment: int) -> Lanes:
    """How far a body's points may be from their chords: likewise."""
    if segment < 0:
        return simd.load(broad.pulls, body, 0) / 8.0
    return simd.splat(broad.pulls, body, segment) / (8.0 * LANES**2)


@kernel
def begin_block(world: World, q: Floats, peaks: Floats, required: Floats, level: float, broad: BroadPhase) -> None:
    """Fill `motion`, `pulls` and `near`, for the block that these knots and `QuinticBounds.peaks` begin with."""
    bodies, segments = world.bodies, min(len(peaks), LANES)
    for k in range(LANES + 1):
        for i in range(q.shape[1]):
            broad.q[k, i] = q[min(k, segments), i]
    _place(world, broad)
    for k in range(segments):
        bound_frames(world.tree, q[k], peaks[k], broad.motion[k])
        for body in range(len(bodies.frames)):
            broad.pulls[body, k] = _acceleration(world, broad.motion[k], body, 0)
    count = 0
    for pair in range(len(world.pairs)):
        meet = _spheres_meet(world, broad, pair, max(level, required[pair]) + BATCH_ROUND_OFF, -1)
        broad.near[count, 0], broad.near[count, 1] = pair, meet
        count += (meet != 0) & (required[pair] != WAIVED)
    broad.near[count, 1] = 0


@inline
def _acceleration(world: World, motion: Floats, body: int, observer: int) -> float:
    return point_acceleration(world.tree, motion, world.bodies.frames[body], world.bodies.radii[body], observer)


@inline
def _bound_acceleration(world: World, broad: BroadPhase, pair: int, segment: int) -> float:
    """Of two bodies, one that is bounded much more tightly from the other's frame becomes the first of the pair."""
    a, b, frames, motion = world.pairs[pair, 0], world.pairs[pair, 1], world.bodies.frames, broad.motion[segment]
    if b >= len(frames):
        return float(broad.pulls[a, segment])
    of_a, of_b = _acceleration(world, motion, a, frames[b]), _acceleration(world, motion, b, frames[a])
    if of_b < 0.5 * of_a:
        world.pairs[pair, 0], world.pairs[pair, 1] = b, a
        return of_b
    return of_a


@inline
def _box_pose(world: World, broad: BroadPhase, body: int, end: int) -> Transform:
    """Lanes of T_root_box, where each part begins (0) or ends (1)."""
    T_root_frame = batch_lanes(broad.poses, world.bodies.frames[body], end)
    return compose(T_root_frame, transform_at(world.bodies.boxes.poses, body))


@inline
def _boxes_meet(world: World, broad: BroadPhase, pair: int, needed: float, parts: int) -> int:
    """Those of the `parts` in which a pair's oriented boxes may come within `needed`."""
    a, b, sizes = world.pairs[pair, 0], world.pairs[pair, 1], world.bodies.boxes.sizes
    T0, T1 = _box_pose(world, broad, a, 0), _box_pose(world, broad, a, 1)
    if b < len(sizes):
        T0, T1 = relative(_box_pose(world, broad, b, 0), T0), relative(_box_pose(world, broad, b, 1), T1)
        core, rounding = core_of(sizes, b), sizes[b, 4]
    else:
        T_root_b = transform_at(world.obstacles.poses, b - len(sizes))
        T0, T1 = relative(T_root_b, T0), relative(T_root_b, T1)
        core, rounding = core_of(world.obstacles.sizes, b - len(sizes)), world.obstacles.sizes[b - len(sizes), 4]
    reach = simd.double(needed + broad.accelerations[pair] / (8.0 * LANES**2) + sizes[a, 4] + rounding)
    return not_separated(core_of(sizes, a), T0, T1, core, reach, parts)


@kernel
def place_parts(world: World, space: Space, start: Floats, quintics: Floats, broad: BroadPhase) -> None:
    """For the segment that leaves `start`."""
    for part in range(LANES + 1):
        position_at(space, start, quintics, part / LANES, broad.q[part])
    _place(world, broad)


@inline
def list_near_pairs(broad: BroadPhase, segment: int, out: Ints) -> int:
    """Those whose spheres may meet in a segment of the block. Returns how many they are."""
    count = 0
    for k in range(len(out)):
        if not broad.near[k, 1]:
            break
        out[count] = broad.near[k, 0]
        count += broad.near[k, 1] >> segment & 1
    return count


@kernel
def keep_unproven(world: World, required: Floats, level: float, segment: int, broad: BroadPhase, near: Ints) -> int:
    """Once the parts are placed, bring the pairs that have unproven `parts` to the front. Returns how many they are."""
    count = 0
    for pair in near:
        needed = max(level, required[pair]) + BATCH_ROUND_OFF
        parts = _spheres_meet(world, broad, pair, needed, segment)
        if parts:
            broad.accelerations[pair] = _bound_acceleration(world, broad, pair, segment)
            broad.parts[pair], near[count] = _boxes_meet(world, broad, pair, needed, parts), pair
            count += broad.parts[pair] != 0
    return count


@inline
def parts_within(depth: int, index: int) -> int:
    """The mask of the parts that meet span `index`, of the 2^depth equal spans of a segment."""
    first, last = (index * LANES) >> depth, ((index + 1) * LANES - 1) >> depth
    return (2 << last) - (1 << first)
