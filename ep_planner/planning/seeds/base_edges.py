"""Checking the edges of a mobile robot. Where only its base moves, the links that it carries cannot meet each other."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, kernel
from ep_planner.planning.seeds.edges import WORK, EdgeChecker, free_share, with_some_pairs
from ep_planner.robot.joint_group import JointGroup


@by_reference
class BaseEdges(NamedTuple):
    whole: EdgeChecker
    rigid: EdgeChecker  # without the pairs of links that one base carries
    others: Ints  # the coordinates in q that are no base's


def other_coordinates(group: JointGroup) -> Ints:
    return np.flatnonzero(~np.isin(group.joint_of_q, [base.name for base in group.bases]))


def base_edges(checker: EdgeChecker, group: JointGroup) -> BaseEdges:
    model, tree = checker.obstacles.model, checker.obstacles.model.tree
    riding = np.full(len(model.frames) + len(model.sizes), -1)  # for each body, the last base above it
    for last in sorted(np.flatnonzero(tree.q_index == base.orientation.start)[0] for base in group.bases):
        riding[np.flatnonzero((model.frames == last) | (tree.toward[last, model.frames] > last))] = last
    first, second = riding[model.pairs].T
    rigid = with_some_pairs(checker, (first != second) | (first < 0))
    return BaseEdges(checker, rigid, other_coordinates(group))


@kernel
def has_same_posture(others: Ints, a: Floats, b: Floats) -> bool:
    differing = 0
    for i in others:
        differing += a[i] != b[i]
    return differing == 0


@kernel
def free_part(edges: BaseEdges, a: Floats, b: Floats, least: float) -> float:
    """As `free_share`. The work is counted in the whole checker."""
    if not has_same_posture(edges.others, a, b):
        return free_share(edges.whole, a, b, least)
    edges.rigid.state[WORK] = 0
    share = free_share(edges.rigid, a, b, least)
    edges.whole.state[WORK] += edges.rigid.state[WORK]
    return share
