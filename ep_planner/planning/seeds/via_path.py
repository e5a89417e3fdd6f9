"""The seed of a route: the polyline through its waypoints."""

import itertools

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.ik.branches import FAR_STEP
from ep_planner.planning.ik.solutions import IkSolutions
from ep_planner.planning.problem.section import Section
from ep_planner.planning.timing.spline import path_lengths


def via_path(section: Section, deadline: Deadline) -> Floats:
    """The section's path, with the self-motion that a fixed waypoint needs spread over the poses before it.

    Following poses one by one, a redundant arm drifts, and would have to undo all of that in one step.
    """
    group, path = section.group, section.path.copy()
    regions, along = [None, *(waypoint.region for waypoint in section.waypoints)], path_lengths(group.space, path)[1]

    def settled(index: int, seed: Floats) -> Floats | None:
        deadline.check()
        region = regions[index]
        return IkSolutions(section.problem, region, path[index]).settle(seed) if region else None

    for first, last in itertools.pairwise(index for index, region in enumerate(regions) if region is None):
        q = settled(last - 1, path[last])
        if q is None or np.abs(group.steps_between(q, path[last])).max() > FAR_STEP:  # the last step has room for it
            continue
        for index in range(last - 1, first, -1):
            shift, path[index] = group.steps_between(path[index], q), q
            share = (along[index - 1] - along[first]) / max(along[index] - along[first], 1e-12)
            if (q := settled(index - 1, group.moved(path[index - 1], share * shift))) is None:
                break
    return path
