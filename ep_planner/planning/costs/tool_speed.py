"""The cost of the tool's going faster than its cap, at states (q, v, a): L = ½ k (speed / cap - aim)₊²."""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, by_reference
from ep_planner.geometry.product import Space, integrate
from ep_planner.geometry.vectors import apply, cross, norm, scale, sub
from ep_planner.planning.certificate.tool import SpeedCap
from ep_planner.robot.batched_kinematics import BATCH_SIZE, batch_transform, place_batch, wrench_to_joints
from ep_planner.robot.kinematics import Tree

STIFFNESS = 400.0  # k
AIM = 0.98
STEP = 1e-6  # s, over which the speed is taken as a difference


@by_reference
class ToolSpeedCost(NamedTuple):
    tree: Tree
    space: Space
    cap: SpeedCap
    aim: Floats  # (1,) as a share of the cap
    q: Floats  # (2, nq) scratch, as are the rest
    tangents: Floats  # (2, nv)
    poses: Floats


def tool_speed_cost(tree: Tree, space: Space, cap: SpeedCap) -> ToolSpeedCost:
    poses = np.empty((len(tree.parents), 12 * BATCH_SIZE))
    return ToolSpeedCost(tree, space, cap, np.full(1, AIM), np.empty((2, space.nq)), np.empty((2, space.nv)), poses)


def add_tool_speed_terms(
    cost: ToolSpeedCost, phases: Floats, states: Floats, value: Floats, gradient: Floats, hessian: Floats
) -> None:
    nq, nv, cap, (now, later) = cost.space.nq, cost.space.nv, cost.cap, (cost.tangents[0], cost.tangents[1])
    for s in range(len(states)):
        for i in range(nq):
            cost.q[0, i] = states[s, i]
        for v in range(nv):
            later[v] = STEP * states[s, nq + v]
        integrate(cost.space, cost.q[0], later, cost.q[1])
        place_batch(cost.tree, cost.q, cost.poses)
        p_now = apply(batch_transform(cost.poses[cap.frame], 0), cap.point)
        p_later = apply(batch_transform(cost.poses[cap.frame], 1), cap.point)
        distance = norm(sub(p_later, p_now))
        excess = distance / (STEP * cap.speed) - cost.aim[0]
        if not excess > 0.0:
            continue
        pull = scale(1.0 / (distance * cap.speed), sub(p_later, p_now))  # Jᵀ of it is the excess's slope by v
        wrench_to_joints(cost.tree, cost.poses, 0, cap.frame, 0, pull, cross(p_now, pull), now)
        wrench_to_joints(cost.tree, cost.poses, 1, cap.frame, 0, pull, cross(p_later, pull), later)
        for v in range(nv):
            later[v] = (later[v] - now[v]) / STEP  # the slope by q
        value[s] += 0.5 * STIFFNESS * excess * excess
        for i in range(2 * nv):
            slope = later[i] if i < nv else now[i - nv]
            gradient[s, i] += STIFFNESS * excess * slope
            for j in range(2 * nv):
                hessian[s, i, j] += STIFFNESS * slope * (later[j] if j < nv else now[j - nv])
