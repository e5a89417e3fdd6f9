"""Postures in which an arm takes up little room on its base, as it must to pass a door."""

from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.ik.solver import unwind
from ep_planner.planning.problem.section import Section
from ep_planner.planning.seeds.base_edges import other_coordinates
from ep_planner.planning.seeds.edges import EdgeChecker, free_share, with_some_pairs
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.kinematics import frame_matrices

DRAWS = 1500
COMPACT = 40  # of those, that are kept
SMALL_REACH = 0.25  # of the arm's, below which a joint does not make it much more or less compact
ROOMY = 1.1  # times the bulk of those, up to which the start counts as compact
LENGTH_WEIGHT = 0.6  # of how far the links reach along the base's x axis, against how far sideways


def travel_postures(section: Section, checker: EdgeChecker) -> Floats:
    """Rows of configurations with the arm compact: those that it can take on its way from the start to the goal."""
    group, geometry, (start, goal) = section.group, section.collision.model.geometry, section.ends
    if len(group.bases) == len(group.names):
        return section.ends
    compact, bulk = _compact_postures(group, geometry)
    checker = with_some_pairs(checker, slice(len(section.collision.model.body_pairs.pairs)))
    others, one_way = other_coordinates(group), dict[int, Floats]()
    own = section.ends[_bulk(group, geometry, section.ends) < ROOMY * bulk]
    for posture in (*own, *_nearest_first(section, compact)):
        moved = section.ends.copy()
        moved[:, others] = posture[others]
        free = [end for end in range(2) if free_share(checker, section.ends[end], moved[end], 1.0) == 1.0]
        if len(free) == 2:
            return moved[:1]
        one_way |= {end: moved[0] for end in free if end not in one_way}
    return np.array([*one_way.values()] or [start, goal])


def _nearest_first(section: Section, compact: Floats) -> Floats:
    """By the time of the detour. With no load, joints that move the links but little may stand as at either end."""
    group, span, others = section.group, section.needs.position_limits, other_coordinates(section.group)
    postures = np.tile(section.ends[:, None], (1, len(compact), 1))
    reach = np.array([group.robot.reach[name] for name in group.joint_of_q])[others]
    taken = others if section.collision.model.load_mounts else others[reach > SMALL_REACH * reach.max()]
    postures[..., taken] = compact[:, taken]
    postures = postures.reshape(-1, group.space.nq)
    unwind(section.ends.mean(axis=0), group.turns, span, postures)
    seconds = sum(np.abs(group.steps_between(end, postures)) for end in section.ends) / section.needs.rate_limits[0]
    for base in group.bases:
        seconds[:, base.twist] = 0.0
    return np.asarray(np.clip(postures[np.argsort(seconds.max(axis=1) + seconds.mean(axis=1), kind="stable")], *span))


@lru_cache(maxsize=16)
def _compact_postures(group: JointGroup, geometry: Geometry) -> tuple[Floats, float]:
    """With the greatest bulk among them."""
    origin = group.robot.flat.neutral[group.q_index]
    lower, upper = group.by_tangent(group.soft - origin, np.inf)
    lower = np.maximum(lower, np.minimum(-np.pi, upper - 2 * np.pi))
    steps = np.random.default_rng(0).uniform(lower, np.minimum(upper, lower + 2 * np.pi), (DRAWS, group.space.nv))
    postures = group.moved(origin, steps)
    bulks = _bulk(group, geometry, postures)
    best = np.argsort(bulks)[:COMPACT]
    return postures[best], float(bulks[best[-1]])


def _bulk(group: JointGroup, geometry: Geometry, postures: Floats) -> Floats:
    """How far the frames' origins and the bodies' middles lie from the first base's axis, or from its origin."""
    tree, bodies, base = group.tree_at(group.robot.flat.neutral), geometry.bodies, group.bases[0]
    last = np.flatnonzero(tree.q_index == base.orientation.start)[0]
    frames = np.array([frame_matrices(tree, q) for q in postures])
    frames = np.linalg.inv(frames[:, last, None]) @ frames
    frames[:, tree.toward[last] < last] = 0.0  # those that the base does not carry
    middles = np.c_[bodies.hulls.balls[bodies.roots, :3], np.ones(len(bodies.roots))]
    points = np.concatenate([frames[..., 3], np.einsum("nbij,bj->nbi", frames[:, bodies.frames], middles)], axis=1)
    reach = np.linalg.norm(points[..., : base.slides] * [LENGTH_WEIGHT, 1.0, 1.0][: base.slides], axis=-1)
    return np.asarray(reach.max(axis=1) + reach.mean(axis=1))
