"""Certifying a trajectory that is given, and measuring clearance."""

import copy
import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode
from ep_planner.planning.certificate.caveats import end_caveats
from ep_planner.planning.certificate.certify import Fault, certify
from ep_planner.planning.model.collision_checker import CollisionChecker, Refusal
from ep_planner.planning.options import Options
from ep_planner.planning.plan import all_caveats, deadline_for
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.problem import Problem, problem_of_curve
from ep_planner.planning.request import Request
from ep_planner.robot.bodies import measure
from ep_planner.trajectory.trajectory import Trajectory

CLEARANCE_PRECISION = 1e-3  # relative


class GivenProof(NamedTuple):
    problem: Problem
    clearance: float  # m
    distances: Floats  # that the certificate was given


def prove_given(
    robot: PreparedRobot, options: Options, trajectory: Trajectory, request: Request, scene: Scene
) -> GivenProof:
    """Raises PlanningError at the first fault."""
    deadline, knots = deadline_for(options, request), trajectory.knots
    problem = problem_of_curve(robot, options, request, scene, trajectory)
    if isinstance(at_end := problem.collision.distances(knots.q[-1], "end", ErrorCode.GOAL_IN_COLLISION), Refusal):
        raise at_end.error()
    distances = np.minimum(problem.start.distances, at_end)
    if isinstance(outcome := certify(problem.needs, knots, distances, deadline), Fault):
        raise outcome.error(problem.collision)
    return GivenProof(problem, outcome, distances)


def certified_copy(
    robot: PreparedRobot, options: Options, trajectory: Trajectory, request: Request, scene: Scene
) -> Trajectory:
    """With its clearance and its caveats."""
    problem, clearance, distances = prove_given(robot, options, trajectory, request, scene)
    group, given = problem.group, {**problem.collision.positions, **scene.joint_positions, **request.start}
    of_ends = end_caveats(
        group, robot.robot.configuration(given)[group.q_index], problem.start.rates[0], trajectory.knots
    )
    proven = copy.copy(trajectory)
    proven.clearance, proven.caveats = clearance, all_caveats(problem, distances, of_ends)
    return proven


def least_distance(collision: CollisionChecker) -> float:
    """Over all checked pairs at the checker's start, whether or not its group moves them; 0 on contact."""
    model, q = collision.model, collision.q_robot[collision.group.q_index]
    world = collision.world._replace(pairs=np.concatenate([model.pairs, model.still_pairs]))
    rough, least = measure(world, q, collision.options.margin, CLEARANCE_PRECISION), math.inf
    for pair in np.argsort(rough):
        if rough[pair] >= least or least == 0:
            break
        least = min(
            least, measure(world._replace(pairs=world.pairs[pair : pair + 1]), q, least, CLEARANCE_PRECISION)[0]
        )
    return float(least)
