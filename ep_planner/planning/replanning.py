"""A request that means the same from any start, so that a motion can be planned again on the way."""

from dataclasses import replace

from ep_planner.collision.shapes import Pose
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.problem import START_TOLERANCE, goals_of, parts_of
from ep_planner.planning.request import AllOf, Goal, JointGoal, PoseGoal, Request


def anchored(stage: CollisionModel, request: Request) -> Request:
    """With every pose in the root frame, and every joint that a joint goal leaves out named at its start.

    That start may lie a little past a limit, which the goal's tolerances allow for.
    """
    started = {name: stage.positions[name] for name in stage.group.names}

    def in_root(goal: Goal) -> Goal:
        return AllOf(*(_in_root(stage, part) if isinstance(part, PoseGoal) else part for part in parts_of(goal)))

    def complete(goal: Goal) -> Goal:
        parts = parts_of(goal)
        named = {name for part in parts if isinstance(part, JointGoal) for name in part.positions}
        left_out = {name: position for name, position in started.items() if name not in named}
        if left_out and not any(isinstance(part, PoseGoal) for part in parts):
            return AllOf(goal, JointGoal(left_out, dict.fromkeys(left_out, (START_TOLERANCE, START_TOLERANCE))))
        return in_root(goal)

    return replace(
        request,
        goals=[complete(goal) for goal in goals_of(request)],
        via=[complete(goal) for goal in request.via],
        path_constraints=request.path_constraints and in_root(request.path_constraints),
    )


def _in_root(stage: CollisionModel, goal: PoseGoal) -> PoseGoal:
    if not goal.frame:
        return goal
    return replace(goal, frame="", pose=Pose.from_matrix(stage.frame_pose(goal.frame) @ goal.pose.matrix))
