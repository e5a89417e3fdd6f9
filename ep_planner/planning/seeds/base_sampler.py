"""RRT-Connect for a group that has planar or floating joints.

It samples as far as a room reaches, along the axes that the base has at the start, and mostly with the arm folded.
A differential drive's edges are turns on the spot and straight drives, forwards or backwards.
"""

import math

import numpy as np

from ep_planner._jit import Floats, inline, kernel
from ep_planner._jit.arrays import copy
from ep_planner.geometry import so3
from ep_planner.planning.ik.solver import converge
from ep_planner.planning.problem.section import Section
from ep_planner.planning.seeds.base_edges import BaseEdges, base_edges, free_part
from ep_planner.planning.seeds.base_samples import (
    STRIDE,
    BaseRegions,
    aim_lengthwise,
    base_distance,
    choose_target,
    follows_guide,
    keep_in_range,
    limit_stride,
    note_progress,
)
from ep_planner.planning.seeds.driving import drives_of, shortened_drive, steer, unwrapped
from ep_planner.planning.seeds.edges import WORK, EdgeChecker, between
from ep_planner.planning.seeds.folded_postures import travel_postures
from ep_planner.planning.seeds.guide import find_guide
from ep_planner.planning.seeds.rrt_connect import (
    CONSTRAINED_STRIDE,
    MOST_NODES,
    PROJECTIONS,
    Sampler,
    SearchTrees,
    keep_node,
    nearest,
)

BACK_OFF = 0.7  # of the free part of a blocked edge, that is kept: a base that stands at a wall cannot turn
LEAST_SHARE = 0.14  # of an edge that must be free, for a node to be put there
ARM_WEIGHT = 0.05  # of the other joints, in the distance between nodes
DOMAIN = 1.2  # m within which a node takes samples once it has been blocked: those beyond lie behind the same wall
WORK_SHARE = 2  # a batch has this many times fewer checks than an arm's, as it has more samples for each
FEW_NODES = 20  # in a tree, after which a mere turn is no reason for the other tree to head for it
EXTRA_MARGIN = 0.015  # m from obstacles in the first search, so that its path can be certified as it is


class BaseSampler(Sampler):
    def __init__(self, section: Section, seed: int) -> None:
        super().__init__(section, seed)
        group, weights = section.group, self._trees.weights
        weights[:] = ARM_WEIGHT * np.minimum([group.robot.reach[name] for name in group.joint_of_q], 1.0)
        for base in group.bases:
            weights[base.position] = 1.0
            weights[base.orientation] = 0.0 if base.is_differential else 0.5 if base.is_planar else 1.5
        bases = np.array([(base.q, base.v, base.slides) for base in group.bases])
        span = section.needs.position_limits
        self._regions = BaseRegions(
            bases,
            section.ends[:0],
            np.full((2, MOST_NODES), math.inf),
            span,
            drives_of(group),
            find_guide(section),
            np.zeros(2, np.int64),
        )
        self._last_edges: BaseEdges | None = None
        self._extra = EXTRA_MARGIN if seed <= 1 else 0.0

    def _edges(self, checker: EdgeChecker) -> BaseEdges:
        if self._last_edges is None or self._last_edges.whole is not checker:
            self._last_edges = base_edges(checker, self._section.group)
            if not len(self._regions.postures):
                self._regions = self._regions._replace(postures=travel_postures(self._section, checker))
        return self._last_edges

    def _grow(self, checker: EdgeChecker, work: int) -> bool:
        edges = self._edges(checker)
        return _grow(edges, self._trees, self._regions, work // WORK_SHARE)

    def _shortened(self, checker: EdgeChecker, path: Floats) -> Floats:
        if not self._section.group.is_differential:
            return super()._shortened(checker, path)
        drives, limits = self._regions.drives, self._section.needs.rate_limits
        return shortened_drive(self._edges(checker), drives, self._trees.random, limits, unwrapped(drives, path))


@kernel
def _advance(edges: BaseEdges, trees: SearchTrees, regions: BaseRegions, side: int, node: int, arrives: bool) -> bool:
    """Grow a tree from a node towards the target. True if its newest node is then the target."""
    nodes, corners, origin, share = trees.nodes[side], regions.drives.corners, node, 0.0
    for corner in range(steer(edges.whole, regions.drives, nodes[node], trees.target, arrives)):
        new = trees.counts[side]
        share = free_part(edges, nodes[node], corners[corner], LEAST_SHARE) if new < MOST_NODES else 0.0
        if share > 0.0:
            between(edges.whole, nodes[node], corners[corner], 1.0 if share == 1.0 else BACK_OFF * share, nodes[new])
            if share == 1.0:
                copy(corners[corner], nodes[new])
            node = keep_node(trees, side, node)
            note_progress(regions, side, nodes[node])
        if share < 1.0:
            break
    if share < 1.0 and not arrives:
        regions.domains[side, origin] = regions.domains[side, node] = DOMAIN
    return share == 1.0


@kernel
def _explore(edges: BaseEdges, trees: SearchTrees, regions: BaseRegions, side: int) -> None:
    """Grow a tree by a stride towards a new sample."""
    checker, node, new = edges.whole, choose_target(edges, trees, regions, side), trees.counts[side]
    limit_stride(regions, STRIDE, trees.nodes[side, node], trees.target)
    if len(checker.constraints.kinds):
        projected = trees.nodes[side, new : new + 1]
        between(checker, trees.nodes[side, node], trees.target, CONSTRAINED_STRIDE, projected[0])
        converge(checker.constraints, trees.solver, PROJECTIONS, projected)
        copy(projected[0], trees.target)
    _advance(edges, trees, regions, side, node, False)


@kernel
def _thread(edges: BaseEdges, trees: SearchTrees, regions: BaseRegions, side: int) -> None:
    """Line a floating body up with the guide, and slide it along its length."""
    node, beyond = aim_lengthwise(edges, trees, regions, side)
    if _advance(edges, trees, regions, side, node, False):
        so3.set_vector(trees.target, regions.bases[0, 0], beyond)
        keep_in_range(regions.span, trees.target)
        _advance(edges, trees, regions, side, trees.counts[side] - 1, False)


@inline
def _only_turned(regions: BaseRegions, trees: SearchTrees, side: int) -> bool:
    """Whether a differential drive's newest node lies on its parent's spot."""
    new = trees.counts[side] - 1
    moved = base_distance(regions, trees.nodes[side, new], trees.nodes[side, trees.parents[side, new]])
    return len(regions.drives.starts) > 0 and moved == 0.0 and new > FEW_NODES


@kernel
def _grow(edges: BaseEdges, trees: SearchTrees, regions: BaseRegions, work: int) -> bool:
    """Grow the smaller tree, and the other towards it, for about `work`. True once their newest nodes coincide."""
    checker = edges.whole
    checker.state[WORK] = 0
    if trees.counts[0] + trees.counts[1] == 2:
        copy(trees.nodes[1, 0], trees.target)
        if _advance(edges, trees, regions, 0, 0, True):
            return True
    while checker.state[WORK] < work and max(trees.counts[0], trees.counts[1]) < MOST_NODES:
        side = 0 if trees.counts[0] < trees.counts[1] else 1
        before = trees.counts[side]
        if regions.bases[0, 2] == 3 and follows_guide(trees, regions, side):
            _thread(edges, trees, regions, side)
        else:
            _explore(edges, trees, regions, side)
        if trees.counts[side] > before and not _only_turned(regions, trees, side):
            copy(trees.nodes[side, trees.counts[side] - 1], trees.target)
            if _advance(edges, trees, regions, 1 - side, nearest(trees, 1 - side, trees.target), True):
                return True
    return False
