"""Certifying a trajectory that is given, and measuring clearance."""

import copy
import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.certificate.base_motion import group_bounds
from ep_planner.planning.certificate.caveats import end_caveats
from ep_planner.planning.certificate.certify import Check, Fault, Requirements, certify
from ep_planner.planning.model.collision_checker import CollisionChecker, Refusal
from ep_planner.planning.options import Options
from ep_planner.planning.plan import all_caveats, deadline_for
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.problem import Problem, problem_of_curve
from ep_planner.planning.request import Request
from ep_planner.robot.bodies import measure
from ep_planner.trajectory.knots import Knots, reached_range
from ep_planner.trajectory.trajectory import Trajectory

CLEARANCE_PRECISION = 1e-3  # relative


class GivenProof(NamedTuple):
    problem: Problem
    clearance: float  # m
    distances: Floats  # that the certificate was given


def prove_given(
    robot: PreparedRobot,
    options: Options,
    trajectory: Trajectory,
    request: Request,
    scene: Scene,
    may_end_deeper: bool = True,
) -> GivenProof:
    """Raises PlanningError at the first fault. `may_end_deeper` is as in `Requirements`."""
    deadline, knots = deadline_for(options, request), trajectory.knots
    problem = problem_of_curve(robot, options, request, scene, trajectory)
    needs, distances = problem.needs._replace(may_end_deeper=may_end_deeper), _end_distances(problem, knots)
    if isinstance(outcome := certify(needs, knots, distances, deadline), Fault):
        raise _located(outcome, problem, knots)
    return GivenProof(problem, outcome, distances)


def _located(fault: Fault, problem: Problem, knots: Knots) -> PlanningError:
    """For a joint's limit, the error gets the point after which it is passed furthest."""
    error, group = fault.error(problem.collision), problem.group
    if not (fault.check is Check.POSITIONS or (fault.check is Check.RATES and fault.excess > 1)):
        return error
    excesses, (lower, upper) = [], problem.needs.position_limits
    for k in range(len(knots.times) - 1):
        piece = Knots(*(column[k : k + 2] for column in knots))
        if fault.check is Check.RATES:
            excesses.append((group_bounds(group, piece).rates / problem.needs.rate_limits).max())
        else:
            least, most = reached_range(group.space, piece)
            excesses.append(np.maximum(lower - least, most - upper).max())
    time, q = float(knots.times[worst := int(np.argmax(excesses))]), knots.q[worst]
    message = f"{error} after {time:.3f} s" if fault.check is Check.RATES else str(error)
    return PlanningError(message, error.code, positions={**problem.collision.positions, **group.named(q)}, time=time)


def path_fault(
    robot: PreparedRobot, options: Options, trajectory: Trajectory, request: Request, scene: Scene
) -> PlanningError | None:
    """Where a curve comes too close to something, whatever limits it passes; None if it is proven clear."""
    problem, knots = problem_of_curve(robot, options, request, scene, trajectory), trajectory.knots
    needs = problem.needs
    unlimited = Requirements(
        needs.collision, needs.rate_limits * np.inf, np.full_like(needs.position_limits, np.inf) * [[-1], [1]]
    )
    outcome = certify(unlimited, knots, _end_distances(problem, knots), deadline_for(options, request))
    return outcome.error(problem.collision) if isinstance(outcome, Fault) else None


def _end_distances(problem: Problem, knots: Knots) -> Floats:
    if isinstance(at_end := problem.collision.distances(knots.q[-1], "end", ErrorCode.GOAL_IN_COLLISION), Refusal):
        raise at_end.error()
    return np.minimum(problem.start.distances, at_end)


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
