"""Leaving or reaching a resting contact along its normal, with a stop just clear of it.

The optimiser's spheres are too coarse to keep a load from sliding into the small pieces around those that it rests on.
"""

import numpy as np

from ep_planner.collision.shapes import Pose
from ep_planner.planning.constraints.goals import goal_region
from ep_planner.planning.ik.solutions import IkSolutions
from ep_planner.planning.pipeline import Pipeline
from ep_planner.planning.problem.problem import Problem, Waypoint
from ep_planner.planning.problem.section import CertifiedCurve, Section, joined_curves
from ep_planner.planning.request import PoseGoal
from ep_planner.planning.search.seed_order import try_round

HEIGHT = 0.012  # m, beyond any padding


def with_lift_offs(pipeline: Pipeline, section: Section, round_: int) -> CertifiedCurve | None:
    """For a section of one segment, with that round's seed between the stops. None if neither end is in contact."""
    problem, start, goal = section.problem, section.start, section.waypoints[-1]._replace(region=None)
    if not problem.collision.resting or section.has_moving_end:
        return None
    above_start, above_goal = _lifted(problem, Waypoint(start.q, start.distances)), _lifted(problem, goal)
    if not (above_start or above_goal):
        return None
    pieces = list[CertifiedCurve]()
    for waypoint, its_round in ((above_start, 0), (above_goal or goal, round_), (above_goal and goal, 0)):
        if waypoint:
            segment = Section(problem, start, [waypoint], f"{section.name}, by a stop clear of the contact")
            if (found := try_round(pipeline, segment, its_round)) is None:
                return None
            pieces, start = [*pieces, found], segment.state_after(found)
    whole = joined_curves(pieces)
    whole = whole._replace(curve=whole.curve._replace(passes=whole.curve.passes[-1:]))
    return whole.as_fallback("the arm stops just clear of a contact: a straight lift or an `approach` is quicker")


def _lifted(problem: Problem, at: Waypoint) -> Waypoint | None:
    collision, resting = problem.collision, problem.collision.resting
    assert resting
    contacts = {pair: found for pair in resting.near(at.distances).tolist() if (found := resting.contact(pair, at.q))}
    way = sum((contact.normal for contact in contacts.values()), np.zeros(3))
    if not (length := np.linalg.norm(way)) > 0.1:
        return None
    name = collision.model.names[collision.model.pairs[next(iter(contacts)), 0]]
    pose = Pose.from_matrix(collision.model.frame_pose(name, {**collision.positions, **problem.group.named(at.q)}))
    lift = Pose(tuple((HEIGHT + collision.padding[list(contacts)].max()) / length * way))
    q = IkSolutions(problem, goal_region(collision, PoseGoal(name, lift * pose), "lift"), at.q).settle(at.q)
    above = None if q is None else problem.waypoint(q, "lift")
    return above._replace(is_requested=False) if isinstance(above, Waypoint) else None
