"""A deterministic RRT-Connect on the robot's spheres. Its paths are only ever seeds for the optimiser."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner._jit.simd import LANES
from ep_planner.geometry.product import Space, difference, integrate
from ep_planner.planning.constraints.pose import slack
from ep_planner.planning.costs.obstacles import obstacle_cost, sphere_model, with_frozen_obstacles
from ep_planner.planning.costs.pose import firm_constraints
from ep_planner.planning.costs.potential import ArmPotential
from ep_planner.planning.costs.sphere_collision import find_contacts, may_touch
from ep_planner.planning.costs.sphere_model import (
    AT_GOAL,
    AT_START,
    FROM_GOAL,
    FROM_START,
    WANTED,
    bound_block,
    place_bodies,
)
from ep_planner.planning.costs.torque import NO_TORQUE_COST, EnergyWeights, TorqueCost, can_hold, torque_cost
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.solver import IkSolver, converge, ik_solver
from ep_planner.planning.problem.section import Section
from ep_planner.reduction.avoidance import is_within_reach
from ep_planner.robot.batched_kinematics import BATCH_SIZE, batch_transform

MOST_NODES = 4000  # in each tree
BATCH_WORK = 400  # batches of configurations checked, after which the caller gets to look at the clock
COSTLY_SPLIT = 20  # a batch is this many among meshes and clouds, where a check takes that much longer
STRIDE = 1.0  # rad, the longest new edge
CONSTRAINED_STRIDE = 0.4  # where path constraints bend the space
RESOLUTION = 0.2  # rad, the longest chord in the check of an edge
FADE = 0.03  # m of margin regained per rad from an end
SHORTCUTS = 30
PROJECTIONS = 6  # iterations


@by_reference
class SearchTrees(NamedTuple):
    """Tree 0 grows from the start and tree 1 from the goal."""

    nodes: Floats  # (2, MOST_NODES, nq)
    parents: Ints  # (2, MOST_NODES)
    counts: Ints  # (2,)
    box: Floats  # (2, nv) where to sample, as tangents at the start
    state: Ints  # the random generator's, and the work done
    q: Floats  # (BATCH_SIZE + 1, nq) scratch; the last row holds a target
    tangents: Floats  # (2, nv) scratch
    solver: IkSolver  # brings new nodes within the path constraints
    stride: float
    torque: TorqueCost  # its aims, if it has any, bound the torques at rest


def sample_path(
    section: Section,
    seed: int,
    batches: int,
    margin: float,
    encounter: float | None,
    with_torque: bool,
    deadline: Deadline,
) -> Floats | None:
    """A short polyline (points, nq) between a section's ends whose spheres keep `margin` besides the padding, or None.

    Args:
        encounter: the time at which moving obstacles are taken to stand; with None they are left out.
        with_torque: whether to keep to postures that can be held.
    """
    group, span, (potential, torque) = (
        section.group,
        section.needs.position_limits,
        _sampling_costs(section, margin, encounter, with_torque),
    )
    space, shape = group.space, (2, MOST_NODES)
    around = np.clip(span, section.ends.min(axis=0) - np.pi, section.ends.max(axis=0) + np.pi)
    trees = SearchTrees(
        np.empty((*shape, space.nq)),
        np.empty(shape, np.int64),
        np.ones(2, np.int64),
        group.by_tangent(around - section.start.q, np.pi),
        np.array([seed, 0]),
        np.empty((BATCH_SIZE + 1, space.nq)),
        np.empty((2, space.nv)),
        ik_solver(section.collision.tree, space, span),
        CONSTRAINED_STRIDE if len(potential.path.kinds) else STRIDE,
        torque,
    )
    trees.nodes[:, 0], trees.parents[:, 0] = section.ends, -1
    split = COSTLY_SPLIT if section.collision.model.has_meshes else 1
    for _ in range(batches * split):
        deadline.check()
        if _grow(potential, trees, BATCH_WORK // split):
            halves = _branch(trees, 0)[::-1], _branch(trees, 1)[1:]
            path = np.concatenate([*halves, np.empty((2 * SHORTCUTS, space.nq))])
            return path[: _shorten(potential, trees, path, len(path) - 2 * SHORTCUTS)]
        if trees.counts.max() >= MOST_NODES:
            break
    return None


def _sampling_costs(
    section: Section, margin: float, encounter: float | None, with_torque: bool
) -> tuple[ArmPotential, TorqueCost]:
    collision, aimed = section.collision, section.collision.options.margin
    model = sphere_model(collision, section.ends)
    if collision.moving_obstacles and encounter is not None:
        model = with_frozen_obstacles(model, collision.moving_obstacles, aimed, encounter, section.ends)
    model.margins[:, WANTED] += margin - aimed
    model.margins[:, AT_START : AT_GOAL + 1] += min(margin, 0.0) - 1e-3
    obstacles = obstacle_cost(model, section.group.space, collision.forbidden.balls(section.ends), 0.0)
    torque = section.needs.torque if with_torque else None
    held = torque_cost(torque, section.ends, EnergyWeights()) if torque else NO_TORQUE_COST
    return ArmPotential(obstacles, firm_constraints(section.needs.tool.constraints)), held


def _branch(trees: SearchTrees, side: int) -> Floats:
    """From a tree's newest node to its root."""
    indices = [trees.counts[side] - 1]
    while indices[-1]:
        indices.append(trees.parents[side, indices[-1]])
    return trees.nodes[side, indices]


@inline
def _uniform(state: Ints) -> float:
    """Knuth's 64-bit linear congruential generator; its top bits, in [0, 1)."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return (state[0] >> 11) / 2.0**53 + 0.5


@inline
def _separation(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) ** 2
    return total


@inline
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _between(space: Space, a: Floats, b: Floats, share: float, tangent: Floats, out: Floats) -> None:
    difference(space, a, b, tangent)
    for v in range(len(tangent)):
        tangent[v] *= share
    integrate(space, a, tangent, out)


@kernel
def _is_free(potential: ArmPotential, trees: SearchTrees, a: Floats, b: Floats) -> bool:
    """Whether the geodesic from a to b keeps its margins and constraints, and can be held."""
    model, batch, constraints = potential.obstacles.model, potential.obstacles.batch, potential.path
    chords = 4 * (1 + int(math.sqrt(_separation(a, b)) / RESOLUTION / 4))
    for first in range(0, chords, LANES):
        count = min(LANES, chords - first) + 1
        trees.state[1] += 1
        for slot in range(count):
            q = trees.q[slot]
            _between(potential.obstacles.space, a, b, (first + slot) / chords, trees.tangents[0], q)
            if is_within_reach(potential.obstacles.space, potential.obstacles.avoidance, q):
                return False
            if len(trees.torque.aims) and not can_hold(model.tree, trees.torque, q):
                return False
            batch.scalars[FROM_START, slot] = FADE * math.sqrt(_separation(q, trees.nodes[0, 0]))
            batch.scalars[FROM_GOAL, slot] = FADE * math.sqrt(_separation(q, trees.nodes[1, 0]))
        place_bodies(model, trees.q[:count], batch)
        for constraint in range(len(constraints.kinds)):
            for slot in range(count):
                if (
                    slack(constraints, constraint, batch_transform(batch.poses[constraints.frames[constraint]], slot))
                    < 0.0
                ):
                    return False
        bound_block(model, 0, count, batch)
        for pair in range(len(model.pairs) - 1, -1, -1):  # the tool against obstacles first
            if may_touch(model, pair, batch) and find_contacts(model, pair, 0, count, True, batch):
                return False
    return True


@kernel
def _nearest(trees: SearchTrees, side: int, q: Floats) -> tuple[int, float]:
    best, least = 0, math.inf
    for node in range(trees.counts[side]):
        separation = _separation(trees.nodes[side, node], q)
        if separation < least:
            best, least = node, separation
    trees.state[1] += trees.counts[side] // 1000
    return best, math.sqrt(least)


@kernel
def _extend(potential: ArmPotential, trees: SearchTrees, side: int, node: int, share: float) -> bool:
    """Add a node `share` of the way from `node` to the target, if the way is free."""
    new = trees.counts[side]
    if new == MOST_NODES:
        return False
    _between(
        potential.obstacles.space,
        trees.nodes[side, node],
        trees.q[BATCH_SIZE],
        share,
        trees.tangents[0],
        trees.nodes[side, new],
    )
    if share < 1.0 and len(potential.path.kinds):
        converge(potential.path, trees.solver, PROJECTIONS, trees.nodes[side, new : new + 1])
    if not _is_free(potential, trees, trees.nodes[side, node], trees.nodes[side, new]):
        return False
    trees.parents[side, new] = node
    trees.counts[side] += 1
    return True


@kernel
def _grow(potential: ArmPotential, trees: SearchTrees, work: int) -> bool:
    """Grow the smaller tree for about `work`. True once the newest nodes of the two coincide."""
    space, target, offset = potential.obstacles.space, trees.q[BATCH_SIZE], trees.tangents[1]
    trees.state[1] = 0
    for _ in range(4 * work):
        if trees.state[1] > work:
            break
        side = 0 if trees.counts[0] < trees.counts[1] else 1
        for v in range(space.nv):
            offset[v] = trees.box[0, v] + _uniform(trees.state) * (trees.box[1, v] - trees.box[0, v])
        integrate(space, trees.nodes[0, 0], offset, target)
        node, distance = _nearest(trees, side, target)
        stride = trees.stride * _uniform(trees.state)
        if not _extend(potential, trees, side, node, min(1.0, stride / distance)):
            continue
        _copy(trees.nodes[side, trees.counts[side] - 1], target)
        node, distance = _nearest(trees, 1 - side, target)
        for left in range(1 + int(distance / trees.stride), 0, -1):
            if not _extend(potential, trees, 1 - side, node, 1.0 / left):
                break
            if left == 1:
                return True
            node = trees.counts[1 - side] - 1
    return False


@kernel
def _skip_corners(potential: ArmPotential, trees: SearchTrees, path: Floats, count: int) -> int:
    kept, at = 0, 0
    while at < count - 1:
        ahead = min(count - 1, at + 12)
        while ahead > at + 1 and not _is_free(potential, trees, path[kept], path[ahead]):
            ahead -= 1
        kept, at = kept + 1, ahead
        _copy(path[at], path[kept])
    return kept + 1


@kernel
def _shorten(potential: ArmPotential, trees: SearchTrees, path: Floats, count: int) -> int:
    """Shorten the first `count` points in place, by chords between random places. Returns how many there are then."""
    count = _skip_corners(potential, trees, path, count)
    for _ in range(SHORTCUTS if count > 2 else 0):
        first = int(_uniform(trees.state) * (count - 2))
        last = first + 1 + int(_uniform(trees.state) * min(3, count - 2 - first))
        leave, join = trees.q[BATCH_SIZE], path[-1]
        _between(
            potential.obstacles.space, path[first], path[first + 1], _uniform(trees.state), trees.tangents[0], leave
        )
        _between(potential.obstacles.space, path[last], path[last + 1], _uniform(trees.state), trees.tangents[0], join)
        if _is_free(potential, trees, leave, join):
            shift = 2 - (last - first)
            for k in range(count - last - 1):
                i = count - 1 - k if shift > 0 else last + 1 + k
                _copy(path[i], path[i + shift])
            _copy(leave, path[first + 1])
            _copy(join, path[first + 2])
            count += shift
    return _skip_corners(potential, trees, path, count)
