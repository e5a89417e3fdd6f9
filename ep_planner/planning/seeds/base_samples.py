"""Where the trees of a mobile robot grow next: near the guide, near a recent node, or anywhere in the room."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner._jit.arrays import copy
from ep_planner.geometry import so3
from ep_planner.geometry.product import integrate
from ep_planner.geometry.vectors import Vector, add_scaled, cross, dot, norm, scale, sub
from ep_planner.planning.seeds.base_edges import BaseEdges, has_same_posture
from ep_planner.planning.seeds.driving import Drives
from ep_planner.planning.seeds.edges import EdgeChecker
from ep_planner.planning.seeds.guide import Guide
from ep_planner.planning.seeds.rrt_connect import (
    SearchTrees,
    nearest,
)
from ep_planner.planning.seeds.shortcuts import uniform

STRIDE = 2.0  # m that a base goes along one new edge
SURROUNDINGS = 2.0  # m beyond the ends that are sampled at first
WIDENING = 150  # nodes, after each so many of which that grows by as much again
FOLDED_SAMPLES = 0.8  # the share of the samples that have one of the travel postures
STILL_SAMPLES = 0.95  # the share that keep the posture of a node that has one of those
MOST_DRAWS = 30  # of samples, until one lies in a node's domain
AXIAL_SAMPLES = 0.2  # the share that go on from a recent node along one of the base's own axes
NEARBY_SAMPLES = 0.15  # the share that shift and turn it a little
LEVEL_SAMPLES = 0.3  # of the others, the share that leave the base turned as the nearest node has it
GUIDED_SAMPLES = 0.85  # their share at first. It halves at WIDENING nodes, as the guide may be wrong.
AHEAD, BEHIND = 14, 8  # points of the guide, between which a guided edge runs
JITTER = 0.3  # m from the guide, at most


@by_reference
class BaseRegions(NamedTuple):
    bases: Ints  # (B, 3) where each starts in q and in v, and its number of slides
    postures: Floats  # (n, nq) for the joints that are no base's
    domains: Floats  # (2, MOST_NODES) m within which each node takes samples
    span: Floats  # (2, nq)
    drives: Drives
    guide: Guide
    reached: Ints  # (2,) how many of its points each tree has come, from its own end


@inline
def _in_ball(random: Ints, slides: int) -> Vector:
    """Uniform in the unit disc or ball."""
    while True:
        x, y = 2.0 * uniform(random) - 1.0, 2.0 * uniform(random) - 1.0
        point = x, y, 2.0 * uniform(random) - 1.0 if slides == 3 else 0.0
        if norm(point) <= 1.0:
            return point


@inline
def _position(q: Floats, i: int, slides: int) -> Vector:
    return q[i], q[i + 1], q[i + 2] if slides == 3 else 0.0


@inline
def _orientation(q: Floats, i: int, slides: int) -> so3.Quaternion:
    return so3.quaternion_at(q, i + 3) if slides == 3 else so3.exp((0.0, 0.0, q[i + 2]))


@inline
def _place(q: Floats, i: int, slides: int, position: Vector) -> None:
    for axis in range(slides):
        q[i + axis] = position[axis]


@kernel
def _sample_anywhere(checker: EdgeChecker, trees: SearchTrees, regions: BaseRegions) -> None:
    random, start, goal, target = trees.random, trees.nodes[0, 0], trees.nodes[1, 0], trees.target
    for v in range(len(trees.offset)):
        trees.offset[v] = trees.box[0, v] + uniform(random) * (trees.box[1, v] - trees.box[0, v])
    integrate(checker.obstacles.space, start, trees.offset, target)
    beyond = SURROUNDINGS * (1.0 + uniform(random) * (trees.counts[0] + trees.counts[1]) / WIDENING)
    for base in range(len(regions.bases)):
        i, slides = regions.bases[base, 0], regions.bases[base, 2]
        half = scale(0.5, add_scaled(_position(goal, i, slides), -1.0, _position(start, i, slides)))
        offset = so3.turn(_orientation(start, i, slides), _in_ball(random, slides))
        middle = add_scaled(_position(start, i, slides), 1.0, half)
        _place(target, i, slides, add_scaled(middle, norm(half) + beyond, offset))


@kernel
def _sample_near(trees: SearchTrees, regions: BaseRegions, node: Floats, is_axial: bool) -> None:
    """A narrow passage lets a body slide along it, or wriggle."""
    random, target = trees.random, trees.target
    copy(node, target)
    for base in range(len(regions.bases)):
        i, slides = regions.bases[base, 0], regions.bases[base, 2]
        offset, size = _in_ball(random, slides), uniform(random) ** 2
        if is_axial:
            axis = 0 if len(regions.drives.starts) else int(uniform(random) * slides)
            offset, size = scale(offset[0], (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2))), 2.0 * STRIDE
        elif slides == 3:
            turn = so3.exp(scale(size, _in_ball(random, 3)))
            so3.set_quaternion(target, i + 3, so3.multiply(so3.quaternion_at(node, i + 3), turn))
        else:
            target[i + 2] += size * (2.0 * uniform(random) - 1.0)
        offset = so3.turn(_orientation(node, i, slides), offset)
        _place(target, i, slides, add_scaled(_position(node, i, slides), size, offset))


@inline
def base_distance(regions: BaseRegions, a: Floats, b: Floats) -> float:
    i, slides = regions.bases[0, 0], regions.bases[0, 2]
    return norm(add_scaled(_position(a, i, slides), -1.0, _position(b, i, slides)))


@kernel
def _choose_posture(others: Ints, postures: Floats, random: Ints, node: Floats, target: Floats) -> None:
    """In place of the target's random one: mostly the node's own if that is folded, and else a folded one."""
    is_folded = False
    for k in range(len(postures)):
        is_folded |= has_same_posture(others, node, postures[k])
    if is_folded and uniform(random) < STILL_SAMPLES:
        for i in others:
            target[i] = node[i]
    elif uniform(random) < FOLDED_SAMPLES:
        k = int(uniform(random) * len(postures))
        for i in others:
            target[i] = postures[k, i]


@inline
def _guide_point(regions: BaseRegions, side: int, point: int) -> Vector:
    point = min(max(point, 0), len(regions.guide.points) - 1)
    return _position(
        regions.guide.points[len(regions.guide.points) - 1 - point if side else point], 0, regions.bases[0, 2]
    )


@kernel
def _sample_guided(trees: SearchTrees, regions: BaseRegions, side: int) -> int:
    """Near the guide, ahead of where a tree has come. Returns a node that lies a little behind."""
    random, target, i, reached = trees.random, trees.target, regions.bases[0, 0], regions.reached[side]
    copy(trees.nodes[side, trees.counts[side] - 1], target)
    _place(target, i, 2, _guide_point(regions, side, reached - int(BEHIND * uniform(random) ** 2)))
    node = nearest(trees, side, target)
    copy(trees.nodes[side, node], target)
    ahead = _guide_point(regions, side, reached + int((AHEAD + 2) * uniform(random)) - 2)
    offset = so3.turn(_orientation(target, i, 2), _in_ball(random, 2))
    ahead = add_scaled(ahead, JITTER * uniform(random) ** 3, offset)
    heading = math.atan2(ahead[1] - target[i + 1], ahead[0] - target[i])
    target[i + 2] = heading - math.pi * np.rint((heading - target[i + 2]) / math.pi)
    _place(target, i, 2, ahead)
    return node


@inline
def follows_guide(trees: SearchTrees, regions: BaseRegions, side: int) -> bool:
    draw = uniform(trees.random) * (1.0 + trees.counts[side] / WIDENING)
    return len(regions.guide.points) > 0 and draw < GUIDED_SAMPLES


@inline
def keep_in_range(span: Floats, q: Floats) -> None:
    for i in range(len(q)):
        q[i] = min(max(q[i], span[0, i]), span[1, i])


@kernel
def note_progress(regions: BaseRegions, side: int, node: Floats) -> None:
    here = _position(node, regions.bases[0, 0], regions.bases[0, 2])
    for point in range(regions.reached[side], min(regions.reached[side] + 2 * AHEAD, len(regions.guide.points))):
        if norm(add_scaled(here, -1.0, _guide_point(regions, side, point))) < 0.5 * JITTER:
            regions.reached[side] = point


@kernel
def choose_target(edges: BaseEdges, trees: SearchTrees, regions: BaseRegions, side: int) -> int:
    """Write `trees.target`, and return the node from which to head for it."""
    draw, nodes, target = uniform(trees.random), trees.nodes[side], trees.target
    node = trees.counts[side] - 1 - int(trees.counts[side] * uniform(trees.random) ** 2)
    if regions.bases[0, 2] == 2 and follows_guide(trees, regions, side):
        node = _sample_guided(trees, regions, side)
    elif draw < AXIAL_SAMPLES + NEARBY_SAMPLES:
        _sample_near(trees, regions, nodes[node], draw < AXIAL_SAMPLES)
    else:
        for _ in range(MOST_DRAWS):
            _sample_anywhere(edges.whole, trees, regions)
            node = nearest(trees, side, target)
            if base_distance(regions, nodes[node], target) < regions.domains[side, node]:
                break
        for base in range(len(regions.bases) if uniform(trees.random) < LEVEL_SAMPLES else 0):
            i, slides = regions.bases[base, 0], regions.bases[base, 2]
            for j in range(i + slides, i + (7 if slides == 3 else 3)):
                target[j] = nodes[node, j]
    _choose_posture(edges.others, regions.postures, trees.random, nodes[node], target)
    keep_in_range(regions.span, target)
    return int(node)


@kernel
def limit_stride(regions: BaseRegions, stride: float, q: Floats, target: Floats) -> None:
    """Bring each base's target within a stride of q. The other joints keep theirs, so that an arm folds early."""
    for base in range(len(regions.bases)):
        i, slides = regions.bases[base, 0], regions.bases[base, 2]
        way = add_scaled(_position(target, i, slides), -1.0, _position(q, i, slides))
        _place(target, i, slides, add_scaled(_position(q, i, slides), stride / max(norm(way), stride), way))


@kernel
def aim_lengthwise(edges: BaseEdges, trees: SearchTrees, regions: BaseRegions, side: int) -> tuple[int, Vector]:
    """Point a floating body's long axis along the guide at some point of it, from just outside its reach.

    Writes `trees.target`. Returns the node from which to head for it, and the position as far beyond that point.
    """
    random, target, i = trees.random, trees.target, regions.bases[0, 0]
    point, long_axis = int(uniform(random) * len(regions.guide.points)), so3.vector_at(regions.guide.long_axis, 0)
    along = sub(_guide_point(regions, side, point + 2), _guide_point(regions, side, point - 2))
    along = add_scaled(along, uniform(random) * norm(along) + 1e-9, _in_ball(random, 3))
    along = scale((1.0 + 0.3 * uniform(random)) * norm(long_axis) / norm(along), along)
    through = add_scaled(
        _guide_point(regions, side, point), 0.1 * norm(long_axis) * uniform(random), _in_ball(random, 3)
    )
    copy(trees.nodes[side, trees.counts[side] - 1], target)
    _place(target, i, 3, sub(through, along))
    node = nearest(trees, side, target)
    quat = so3.quaternion_at(trees.nodes[side, node], i + 3)
    quat = so3.multiply(quat, so3.exp(scale(math.pi * (2.0 * uniform(random) - 1.0) ** 3 / norm(long_axis), long_axis)))
    axis = so3.turn(quat, long_axis)
    across, lengthwise = cross(axis, along), dot(axis, along)
    turn = so3.exp(scale(math.atan(norm(across) / lengthwise) / (norm(across) + 1e-300), across))
    so3.set_quaternion(target, i + 3, so3.normalise(so3.multiply(turn, quat)))
    _choose_posture(edges.others, regions.postures, random, trees.nodes[side, node], target)
    keep_in_range(regions.span, target)
    return node, add_scaled(through, 1.0, along)
