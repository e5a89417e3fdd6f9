"""A deterministic RRT-Connect on the robot's spheres. Its paths are only ever seeds for the optimiser."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel, simd
from ep_planner._jit.arrays import copy
from ep_planner._jit.simd import LANES, Singles
from ep_planner.collision.shapes import MAX_LENGTH
from ep_planner.geometry.product import integrate
from ep_planner.planning.constraints.pose import EULER, PoseConstraints
from ep_planner.planning.costs.obstacles import obstacle_cost, sphere_model, with_frozen_obstacles
from ep_planner.planning.costs.pose import firm_constraints
from ep_planner.planning.costs.sphere_model import AT_GOAL, AT_START, WANTED
from ep_planner.planning.costs.torque import NO_TORQUE_COST, EnergyWeights, torque_cost
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.solver import IkSolver, converge, ik_solver
from ep_planner.planning.problem.section import Section
from ep_planner.planning.seeds.edges import WORK, EdgeChecker, between, distance, edge_checker, free_share
from ep_planner.planning.seeds.shortcuts import SHORTCUTS, shorten, uniform
from ep_planner.robot.joint_group import JointGroup

MOST_NODES = 4000  # in each tree; a multiple of LANES
BATCH_WORK = 400  # blocks of chords checked, after which the caller gets to look at the clock
COSTLY_SPLIT = 10  # a batch is this many among meshes and clouds, where a check takes that much longer
MANY_PAIRS = 5000  # or among more than these
PROJECTIONS = 6  # iterations
STRIDE = 1.39  # rad, the longest new edge: just within one block of chords
CONSTRAINED_STRIDE = 0.4  # where path constraints bend the space
RELATIVE_SLACK = (0.015, 0.05)  # m and rad by which an edge may break a relative pose
LEAST_SHARE = 0.28  # of a stride that must be free, for a node to be put where it is blocked
PARTIAL_SAMPLES = 0.15  # the share of the samples that move only some joints
STILL_JOINTS = 0.6  # the share that those leave
LEAST_WEIGHT = 0.05  # of a joint, in the distance between nodes
_NO_NODE = 1e15  # as a coordinate


@by_reference
class SearchTrees(NamedTuple):
    """Tree 0 grows from the start and tree 1 from the goal."""

    nodes: Floats  # (2, MOST_NODES, nq)
    columns: Singles  # (2, nq, MOST_NODES) the same, for finding the nearest
    parents: Ints  # (2, MOST_NODES)
    counts: Ints  # (2,)
    box: Floats  # (2, nv) where to sample, as tangents at the start
    random: Ints  # (1,) the generator's state
    stride: float
    target: Floats  # (nq,) scratch
    offset: Floats  # (nv,) scratch
    weights: Floats  # (nq,) in the distance between nodes: by how far each joint moves the links
    solver: IkSolver  # brings new nodes within the path constraints


class Sampler:
    """One search between a section's ends, which can go on where it left off.

    Attributes:
        is_spent: whether it has found its path, or filled a tree.
    """

    def __init__(self, section: Section, seed: int) -> None:
        self._section, self._trees, self._margin, self.is_spent = section, _roots(section, seed), math.inf, False
        self._extra = 0.0  # m of margin from obstacles, in the first search only

    def search(
        self, batches: int, margin: float, encounter: float | None, with_torque: bool, deadline: Deadline
    ) -> Floats | None:
        """A short polyline (points, nq), or None.

        Args:
            margin: that the spheres keep besides the padding, unless an earlier call asked for less.
            encounter: the time at which moving obstacles are taken to stand; with None they are left out.
            with_torque: whether to keep to postures that can be held.
        """
        section, trees, self._margin = self._section, self._trees, min(self._margin, margin)
        checker, self._extra = _edge_checker(section, self._margin, self._extra, encounter, with_torque), 0.0
        model = section.collision.model
        split = COSTLY_SPLIT if model.has_meshes or len(model.pairs) > MANY_PAIRS else 1
        for _ in range(batches * split):
            deadline.check()
            if self._grow(checker, BATCH_WORK // split):
                self.is_spent = True
                return self._shortened(checker, np.concatenate([_branch(trees, 0)[::-1], _branch(trees, 1)[1:]]))
            if trees.counts.max() >= MOST_NODES:
                self.is_spent = True
                break
        return None

    def _grow(self, checker: EdgeChecker, work: int) -> bool:
        return _grow(checker, self._trees, work)

    def _shortened(self, checker: EdgeChecker, path: Floats) -> Floats:
        room = np.concatenate([path, np.empty((SHORTCUTS + 2, path.shape[1]))])
        return room[: shorten(checker, self._trees.random, room, len(path))]


def _edge_checker(
    section: Section, margin: float, extra: float, encounter: float | None, with_torque: bool
) -> EdgeChecker:
    collision, aimed, space = section.collision, section.collision.options.margin, section.group.space
    model = sphere_model(collision, section.ends)
    if collision.moving_obstacles and encounter is not None:
        model = with_frozen_obstacles(model, collision.moving_obstacles, aimed, encounter, section.ends)
    model.margins[:, WANTED] += margin - aimed
    if extra:
        model.margins[len(collision.model.body_pairs.pairs) :, WANTED] += extra
    model.margins[:, AT_START : AT_GOAL + 1] += min(margin, 0.0) - 1e-3
    obstacles = obstacle_cost(model, space, collision.forbidden.balls(section.ends), 0.0)
    torque = section.needs.torque if with_torque else None
    held = torque_cost(torque, section.ends, EnergyWeights()) if torque else NO_TORQUE_COST
    return edge_checker(obstacles, _loosened(firm_constraints(section.needs.tool.constraints)), held, section.ends)


def _loosened(constraints: PoseConstraints) -> PoseConstraints:
    """Nodes keep a pose between two links, but no straight edge can. The optimiser draws the path back onto it."""
    least = np.where(constraints.kinds >= EULER, RELATIVE_SLACK[1], RELATIVE_SLACK[0]) * (constraints.observers > 0)
    return constraints._replace(bounds=np.maximum(constraints.bounds, least[:, None])) if least.any() else constraints


def _roots(section: Section, seed: int) -> SearchTrees:
    (nq, nv), ends, span = section.group.space[:2], section.ends, section.needs.position_limits
    lower, upper = np.minimum(ends[0], ends[1]) - np.pi, np.maximum(ends[0], ends[1]) + np.pi
    trees = SearchTrees(
        np.empty((2, MOST_NODES, nq)),
        np.empty((2, nq, MOST_NODES), np.float32),
        np.empty((2, MOST_NODES), np.int64),
        np.ones(2, np.int64),
        section.group.by_tangent(np.minimum(np.maximum(span, lower), upper) - ends[0], np.pi),
        np.array([seed]),
        CONSTRAINED_STRIDE if section.needs.tool.names else STRIDE,
        np.empty(nq),
        np.empty(nv),
        _joint_weights(section.group),
        ik_solver(section.collision.tree, section.group.space, span),
    )
    trees.nodes[:, 0], trees.columns[:, :, 0], trees.columns[:, :, 1:LANES], trees.parents[:, 0] = (
        ends,
        ends,
        _NO_NODE,
        -1,
    )
    return trees


def _joint_weights(group: JointGroup) -> Floats:
    reach = np.minimum([group.robot.reach[name] for name in group.joint_of_q], MAX_LENGTH)
    return np.asarray(np.maximum(reach / max(reach.max(), 1e-9), LEAST_WEIGHT))


def _branch(trees: SearchTrees, side: int) -> Floats:
    """From a tree's newest node to its root."""
    indices = [trees.counts[side] - 1]
    while indices[-1]:
        indices.append(trees.parents[side, indices[-1]])
    return trees.nodes[side, indices]


@kernel
def nearest(trees: SearchTrees, side: int, q: Floats) -> int:
    least, blocks = simd.single(math.inf), simd.single(0.0)
    for block in range(0, trees.counts[side], LANES):
        squares = simd.single(0.0)
        for i in range(len(q)):
            offsets = (simd.load(trees.columns, side, i, block) - q[i]) * trees.weights[i]
            squares += offsets * offsets
        least, blocks = simd.minimum(squares, least), simd.where(squares < least, block, blocks)
    lane = simd.lowest_bit(simd.bits(least == simd.least(least))) % LANES
    return int(simd.lane(blocks, lane)) + lane


@inline
def keep_node(trees: SearchTrees, side: int, parent: int) -> int:
    """Make the row after a tree's last node a node, and return its index."""
    new = trees.counts[side]
    for i in range(trees.nodes.shape[2]):
        if new % LANES == 0:
            simd.store(_NO_NODE, trees.columns, side, i, new)
        trees.columns[side, i, new] = trees.nodes[side, new, i]
    trees.parents[side, new], trees.counts[side] = parent, new + 1
    return new


@kernel
def _advance(checker: EdgeChecker, trees: SearchTrees, side: int, strides: int) -> bool:
    """Grow a tree towards the target, by at most so many strides. True if its newest node is then the target."""
    stride, nodes, node = trees.stride, trees.nodes[side], nearest(trees, side, trees.target)
    for new in range(trees.counts[side], min(trees.counts[side] + strides, MOST_NODES)):
        way = distance(nodes[node], trees.target)
        between(checker, nodes[node], trees.target, stride / max(way, stride), nodes[new])
        if way > stride and len(checker.constraints.kinds):
            converge(checker.constraints, trees.solver, PROJECTIONS, nodes[new : new + 1])
        share = free_share(checker, nodes[node], nodes[new], LEAST_SHARE)
        if 0.0 < share < 1.0:
            between(checker, nodes[node], nodes[new], share, nodes[new])
        if share > 0.0:
            node = keep_node(trees, side, node)
        if share < 1.0 or way <= stride:
            return share == 1.0
    return False


@inline
def _sample_target(checker: EdgeChecker, trees: SearchTrees, side: int) -> None:
    """Anywhere or, at times, with only some joints moved from a recent node: a narrow passage may free only those."""
    space, random = checker.obstacles.space, trees.random
    for v in range(space.nv):
        trees.offset[v] = trees.box[0, v] + uniform(random) * (trees.box[1, v] - trees.box[0, v])
    integrate(space, trees.nodes[0, 0], trees.offset, trees.target)
    if uniform(random) < PARTIAL_SAMPLES:
        recent = trees.counts[side] - 1 - int(trees.counts[side] * uniform(random) ** 2)
        for i in space.line_q:
            if uniform(random) < STILL_JOINTS:
                trees.target[i] = trees.nodes[side, recent, i]


@kernel
def _grow(checker: EdgeChecker, trees: SearchTrees, work: int) -> bool:
    """Grow the smaller tree, and the other towards it, for about `work`. True once their newest nodes coincide."""
    checker.state[WORK] = 0
    while checker.state[WORK] < work and max(trees.counts[0], trees.counts[1]) < MOST_NODES:
        side = 0 if trees.counts[0] < trees.counts[1] else 1
        before = trees.counts[side]
        _sample_target(checker, trees, side)
        _advance(checker, trees, side, 1)
        if trees.counts[side] > before:
            copy(trees.nodes[side, before], trees.target)
            if _advance(checker, trees, 1 - side, work):
                return True
    return False
