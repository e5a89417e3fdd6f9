"""The joints that a model moves, and a user's numbers for them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.dynamics.arguments import by_name, joint_list
from ep_planner.errors import InputError
from ep_planner.geometry import checks
from ep_planner.geometry.groups import product_of
from ep_planner.geometry.product import factors_of
from ep_planner.robot.description import JointValues
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import Robot

PerJoint = ArrayLike | Mapping[str, ArrayLike]
"""One number for all coordinates, one for each, or either of those by joint name, with zero for the other joints."""


class Coordinates:
    """A joint group as a user names it, and the robot's tree over it, with the other joints locked at `positions`."""

    def __init__(self, robot: Robot, joints: Sequence[str] | None, positions: JointValues | None) -> None:
        self._robot, self.positions = robot, by_name(positions, "positions")
        self.names = tuple(joint_list(robot.joint_names if joints is None else joints, "a model"))
        group = JointGroup(robot, self.names)
        self.space, self.joint_of_v = product_of(factors_of(group.space)), group.joint_of_v
        self.q_slices, self.v_slices = group.q_slices, group.v_slices
        self.tree = group.tree_at(self._whole(self.positions))

    def known(self, joint: str) -> str:
        if joint not in self.q_slices:
            raise InputError(f"{joint!r} is not one of the model's joints: {list(self.names)}")
        return joint

    def configuration(self, positions: JointValues) -> Floats:
        """Joints that are left out are at zero."""
        whole = self._whole(positions)
        return np.concatenate([whole[self._robot.q_slice(name)] for name in self.names])

    def spread(self, value: PerJoint, name: str) -> Floats:
        """(nv,) numbers, none negative."""
        numbers = np.zeros(self.space.nv)
        by_joint = isinstance(value, Mapping)
        for joint, given in value.items() if isinstance(value, Mapping) else [("", value)]:
            what = f"{name} of {joint!r}" if by_joint else name
            part, array = numbers[self.v_slices[self.known(joint)]] if by_joint else numbers, checks.finite(given, what)
            if array.shape not in ((), part.shape) or (array < 0).any():
                raise InputError(f"{what} is {given!r}: give one number or {len(part)}, and none negative")
            part[:] = array
        return numbers

    def _whole(self, positions: JointValues) -> Floats:
        if unknown := [name for name in positions if name not in self._robot.joints]:
            raise InputError(f"{self._robot.name!r} has no joints named {unknown}")
        return self._robot.configuration(positions)
