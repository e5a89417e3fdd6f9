"""One state or many, as a user gives them, in the robot's coordinates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import MAX_LENGTH, QUATERNION_TOLERANCE
from ep_planner.errors import InputError
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.robot.description import JointValues
from ep_planner.robot.kinematics import BALL
from ep_planner.robot.model import Robot


class States(NamedTuple):
    q: Floats  # (n, nq)
    given: Bools  # (n, nq) or (nq,): a joint that bears on nothing may be left out, and has no limit to pass then
    is_single: bool


def read_states(prepared: PreparedRobot, positions: Any, joints: Sequence[str] | None, scene: Scene) -> States:
    """From positions by name, a sequence of those, or rows of the coordinates of `joints`. The scene has the rest."""
    robot, needed = prepared.robot, needed_joints(prepared, scene)
    named = [positions] if isinstance(positions, Mapping) else positions
    if not (isinstance(named, Sequence) and named and all(isinstance(state, Mapping) for state in named)):
        return _of_array(robot, positions, robot.joint_names if joints is None else joints, scene, needed)
    if joints is not None:
        raise InputError("`joints` names the columns of an array: leave it out for positions by name")
    states: list[JointValues] = [{**scene.joint_positions, **state} for state in named]
    given = np.array([_given(robot, state, needed) for state in states])
    return States(np.array([robot.configuration(state) for state in states]), given, named is not positions)


def needed_joints(prepared: PreparedRobot, scene: Scene) -> list[str]:
    """Those that move collision geometry, a load or an obstacle, or that a forbidden configuration names."""
    robot, needed = prepared.robot, [*prepared.carrying_joints]
    links = {held.link for held in scene.attached.values()} | {item.frame for item in scene.objects.values()}
    above = {joint.child: joint for joint in robot.joints.values()} if links - robot.root_frames else {}
    for link in sorted(links):
        while joint := above.get(link):
            needed += [robot.flat.mimics[joint.name].leader] if joint.name in robot.flat.mimics else []
            link = joint.parent
    return needed + [name for centre, _ in scene.forbidden.values() for name in centre if name in robot.limits]


def _given(robot: Robot, positions: Mapping[str, object], needed: Sequence[str]) -> Bools:
    if missing := [name for name in dict.fromkeys(needed) if name not in positions]:
        raise InputError(f"no position is given for {missing}: give them with the state, or in scene.joint_positions")
    given = np.ones(len(robot.flat.neutral), bool)
    for name in robot.limits.keys() - positions.keys():
        given[robot.q_slice(name)] = False
    return given


def _of_array(robot: Robot, positions: Any, joints: Sequence[str], scene: Scene, needed: Sequence[str]) -> States:
    if len(set(joints)) < len(joints):
        raise InputError(f"the joints {list(joints)} must each be named once")
    columns = [i for at in map(robot.q_slice, joints) for i in range(at.start, at.stop)]
    rows = numeric_rows("the states", positions, len(columns), f"the coordinates of {list(joints)}")
    q = np.tile(robot.configuration(scene.joint_positions), (len(rows), 1))
    q[:, columns] = rows
    for first in robot.flat.tree.q_index[robot.flat.tree.motions >= BALL]:
        q[:, first : first + 4] = unit_quaternions("the states", q[:, first : first + 4])
    given = _given(robot, {**scene.joint_positions, **dict.fromkeys(joints)}, needed)
    return States(q, given, np.ndim(positions) == 1 and len(rows) == 1)


def numeric_rows(what: str, values: Any, width: int, meaning: str) -> Floats:
    """(n, width) finite numbers, from so many rows or from one."""
    try:
        rows = np.array(values, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{what} are not rows of numbers: each row needs {meaning}") from None
    if rows.shape != (0,) and (rows.ndim > 2 or rows.shape[-1:] != (width,)):
        raise InputError(f"{what} have the shape {rows.shape}: each row needs {width} numbers, {meaning}")
    rows = rows.reshape(-1, width)
    if (faulty := ~(np.abs(rows) <= MAX_LENGTH)).any():
        row = faulty.any(axis=1).argmax()
        raise InputError(f"row {row} of {what} is {rows[row].tolist()}: it must be finite and within ±{MAX_LENGTH:g}")
    return rows


def unit_quaternions(what: str, quaternions: Floats) -> Floats:
    lengths = np.linalg.norm(quaternions, axis=1)
    if (faulty := np.abs(lengths - 1) > QUATERNION_TOLERANCE).any():
        row = faulty.argmax()
        raise InputError(f"row {row} of {what} has a quaternion of length {lengths[row]:.3g}: give a unit one")
    return quaternions / lengths[:, None]
