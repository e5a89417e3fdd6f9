"""Where the inverse kinematics may look, where it begins, and which of its solutions come first."""

import math

import numpy as np

from ep_planner._jit import Bools, Floats, Ints, brief, brief_allocating
from ep_planner.geometry.product import Space, integrate
from ep_planner.geometry.vectors import apply, norm, row, sub, transform_at
from ep_planner.planning.constraints.pose import EULER, PoseConstraints
from ep_planner.robot.kinematics import SLIDE, Tree, place_frames

INSET = 1e-4  # rad or m that solutions keep from the limits, unless the goal needs them
OTHER_JOINTS = 0.1  # the weight of all the joints' times, beside the longest


@brief_allocating
def solution_spans(soft: Floats, q_from: Floats, ranges: Floats) -> Floats:
    """(2, 2, nq): the `soft` limits, widened to hold `q_from` and narrowed to (n, 2, nq) `ranges`; and those inset."""
    spans = np.empty((2, 2, len(q_from)))
    for i in range(len(q_from)):
        low, high = min(soft[0, i], q_from[i]), max(soft[1, i], q_from[i])
        inner_low, inner_high = min(soft[0, i] + INSET, q_from[i]), max(soft[1, i] - INSET, q_from[i])
        for k in range(len(ranges)):
            least, most = ranges[k, 0, i], ranges[k, 1, i]
            inset = min(INSET, (most - least) / 4)
            low, high = max(low, least), min(high, most)
            inner_low, inner_high = max(inner_low, least + inset), min(inner_high, most - inset)
        spans[0, 0, i], spans[0, 1, i] = low, high
        spans[1, 0, i], spans[1, 1, i] = (inner_low, inner_high) if inner_low <= inner_high else (low, high)
    return spans


@brief
def is_beyond_reach(
    tree: Tree, carriers: Ints, span: Floats, constraints: PoseConstraints, q: Floats, poses: Floats
) -> bool:
    """Whether a tool would have to be further from the first moving joint than the links between are long.

    `carriers` are as `JointGroup` has them, q is any configuration, and `poses` (F, 4, 3) is scratch.
    """
    place_frames(tree, q, poses)
    for k in range(len(constraints.kinds)):
        if constraints.kinds[k] >= EULER or constraints.observers[k]:
            continue
        frame, reach = constraints.frames[k], norm(row(constraints.tools[k], 3)) + norm(row(constraints.bounds, k))
        while frame:
            if tree.motions[frame] == SLIDE:
                i = tree.q_index[frame]
                reach += abs(tree.gearing[frame]) * max(abs(span[0, i]), abs(span[1, i]))
            if not carriers[tree.parents[frame]]:
                break
            frame, reach = tree.parents[frame], reach + norm(row(tree.placements[frame], 3))
        first_joint = apply(transform_at(poses, tree.parents[frame]), row(tree.placements[frame], 3))
        if norm(sub(first_joint, row(constraints.targets[k], 3))) > reach:
            return True
    return False


@brief_allocating
def spread_seeds(
    space: Space, span: Floats, q_from: Floats, draws: Floats, spread: float, steering: Bools, keeps_first: bool
) -> Floats:
    """Seeds from uniform `draws` (n, nv): over a share `spread` of a whole turn, or of the range if that is less.

    Only the `steering` coordinates move. With `keeps_first`, the first seed is `q_from` itself.
    """
    seeds, steps = np.empty((len(draws), space.nq)), np.empty(draws.shape)
    for k in range(len(draws)):
        for v in range(space.nv):
            steps[k, v] = math.tau * draws[k, v] - math.pi
        for line in range(len(space.line_q)):
            i, v = space.line_q[line], space.line_v[line]
            lower = max(span[0, i] - q_from[i], min(-math.pi, span[1, i] - q_from[i] - math.tau))
            upper = min(span[1, i] - q_from[i], lower + math.tau)
            steps[k, v] = lower + (upper - lower) * draws[k, v]
        for v in range(space.nv):
            steps[k, v] *= spread if steering[v] and (k > 0 or not keeps_first) else 0.0
        integrate(space, q_from, steps[k], seeds[k])
    return seeds


@brief
def rough_durations(travel: Floats, limits: Floats, out: Floats) -> None:
    """For rows of each coordinate's unsigned travel: seconds, to rank them by."""
    for k in range(len(travel)):
        longest = total = 0.0
        for v in range(travel.shape[1]):
            seconds = math.sqrt(travel[k, v] / limits[1, v]) + travel[k, v] / limits[0, v]
            longest, total = max(longest, seconds), total + seconds
        out[k] = longest + OTHER_JOINTS * total
