"""Which of a request's alternatives a trajectory ends at."""

import math

import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.errors import PlanningError
from ep_planner.planning import task
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import Goal, Request
from ep_planner.planning.rules import slacks
from ep_planner.planning.targets import joint_ranges, read_target
from ep_planner.planning.trajectory import Trajectory


def reached_goal(planner: Planner, request: Request, scene: Scene, trajectory: Trajectory) -> int:
    """The index of the goal that the trajectory's end meets; the first, if it meets several."""
    goals = task.goals_of(request)
    if len(goals) == 1:
        return 0
    stage, start = planner._set_up(trajectory.joint_names, request, scene)
    end = trajectory.positions[-1].copy()

    def miss(goal: Goal) -> float:
        target = read_target(stage, goal, "goal")
        try:
            wanted = (task.goal_positions if target.poses else task.read_goal)(start, target.joints)
        except PlanningError:
            return math.inf
        q = end - start.group.wraps * math.tau * np.rint((end - wanted) / math.tau)
        low, high = joint_ranges(start, target.joints) if target.poses else (wanted, wanted)
        outside = np.maximum(low - q, q - high).max()
        return float(max(outside, -slacks(stage.world.tree, target.rules, end).min(initial=0.0), 0.0))

    return int(np.argmin([miss(goal) for goal in goals]))
