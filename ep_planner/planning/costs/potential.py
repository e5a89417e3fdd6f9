"""The arm's potential V(q), for the optimisers: the cost of obstacles, and that of pose constraints."""

from typing import NamedTuple

from ep_planner._jit import Floats, by_reference, kernel
from ep_planner.planning.constraints.pose import NO_POSE_CONSTRAINTS, PoseConstraints
from ep_planner.planning.costs.obstacles import ObstacleCost, add_obstacle_terms
from ep_planner.planning.costs.pose import add_pose_terms
from ep_planner.robot.batched_kinematics import BATCH_SIZE, place_batch


@by_reference
class ArmPotential(NamedTuple):
    obstacles: ObstacleCost
    path: PoseConstraints = NO_POSE_CONSTRAINTS  # of every sample
    goal: PoseConstraints = NO_POSE_CONSTRAINTS  # of the last


@kernel
def add_constraint_terms(
    cost: ObstacleCost,
    constraints: PoseConstraints,
    begin: int,
    q: Floats,
    value: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """For the samples from `begin` on, in the scratch of the obstacles' cost."""
    tree, batch = cost.model.tree, cost.batch
    for first in range(begin, len(q) if len(constraints.kinds) else 0, BATCH_SIZE):
        count = min(BATCH_SIZE, len(q) - first)
        place_batch(tree, q[first : first + count], batch.poses)
        for s in range(first, first + count):
            value[s] += add_pose_terms(
                tree, constraints, batch.poses, s - first, cost.joint_force, gradient[s], hessian[s]
            )


def add_potential_terms(
    data: ArmPotential, phases: Floats, q: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    add_obstacle_terms(data.obstacles, phases, q, value, gradient, hessian)
    add_constraint_terms(data.obstacles, data.path, 0, q, value, gradient, hessian)
    add_constraint_terms(data.obstacles, data.goal, len(q) - 1, q, value, gradient, hessian)
