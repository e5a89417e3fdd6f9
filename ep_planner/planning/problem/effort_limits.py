"""A robot's effort limits and loads, from which each request gets its torque model."""

import math
import warnings
from functools import lru_cache

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode, InputError
from ep_planner.geometry.inertia import Inertia
from ep_planner.planning.certificate.caveats import caveat
from ep_planner.planning.certificate.torque import TorqueModel
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.request import Request
from ep_planner.robot.flatten import Mount
from ep_planner.robot.inertias import frame_inertias
from ep_planner.robot.model import Robot
from ep_planner.robot.plausibility import inertia_fault


class EffortLimits:
    """A robot's effort limits, and whether its inertias are good enough to check them.

    Attributes:
        limits: (R,) for each of the robot's velocities; infinite where none is known or `checked` is false.
    """

    def __init__(self, robot: Robot, checked: bool) -> None:
        self._robot, self._checked = robot, checked
        everything = range(len(robot.flat.neutral))
        self.joint_of_v = [name for name in robot.joint_names for _ in everything[robot.v_slice(name)]]
        self.limits = np.array([(checked and robot.limits[name].effort) or math.inf for name in self.joint_of_v])
        self._limited, self._warned = bool(np.isfinite(self.limits).any()), not checked

    def torque_model(self, collision: CollisionChecker, request: Request, needed_for: str = "") -> TorqueModel | None:
        """None if no torque is checked, and nothing is named in `needed_for`."""
        loads = _loads(request, collision.model.scene)
        if not (self._checked or needed_for):
            return None
        if fault := inertia_fault(self._robot):
            if needed_for:
                raise InputError(f"{needed_for} needs the links' inertias, but {fault}", ErrorCode.UNSUPPORTED)
            if loads:
                message = f"the load on {loads[0][0]!r} cannot be checked, since {fault}"
                raise InputError(f"{message}: correct the URDF, or turn torque_limits off", ErrorCode.UNSUPPORTED)
            self._warn(f"torques are unchecked, since {fault}")
            return None
        if not self._warned and (unknown := [n for n, limits in self._robot.limits.items() if not limits.effort]):
            self._warn(f"torques are unchecked for {', '.join(unknown)}: give effort limits")
        if not (self._limited or needed_for):
            return None
        inertias = self._robot.flat.inertias
        for name, inertia in loads:
            frame, T_frame_load = collision.model.mount(name)
            inertias = inertias + _load_inertias(len(inertias), frame, T_frame_load.tobytes(), inertia)
            if not collision.positions.keys() >= self._robot.limits.keys():
                collision.model.frame_pose(
                    name, collision.positions
                )  # refuses a start that leaves out a joint that carries it
        return TorqueModel(collision.group, collision.tree, inertias, self.limits, self.joint_of_v)

    def caveats(self, collision: CollisionChecker) -> tuple[str, ...]:
        """What is not proven of the torques, or is assumed for their proof."""
        if not self._checked:
            return ("torques are not checked, since torque_limits is off",)
        if fault := inertia_fault(self._robot):
            return (f"torques are not checked, since {fault}",)
        unknown = (repr(name) for name, limits in self._robot.limits.items() if not limits.effort)
        unplaced = (repr(name) for name in self._robot.joint_names if name not in collision.positions)
        weightless = (repr(name) for name, held in collision.model.scene.attached.items() if held.inertia is None)
        return (
            *caveat("torques are not checked for joints with no effort limit", unknown),
            *caveat("torques assume that joints with no start position are at zero", unplaced),
            *caveat("torques assume that attached objects with no inertia weigh nothing", weightless),
        )

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(message, stacklevel=2)


@lru_cache(maxsize=16)
def _load_inertias(frames: int, frame: int, T_frame_load: bytes, inertia: Inertia) -> Floats:
    return frame_inertias(frames, [(Mount(frame, np.frombuffer(T_frame_load).reshape(4, 4)), inertia)])


def _loads(request: Request, scene: Scene) -> list[tuple[str, Inertia]]:
    """Each mass that is carried, with the link or attached object in whose frame it is given."""
    loads = [(name, held.inertia) for name, held in scene.attached.items() if held.inertia]
    if request.payload is not None:
        if not isinstance(request.payload, Inertia):
            raise InputError(f"the payload is {request.payload!r}: give an Inertia, such as Inertia(3.0)")
        if not (request.tool_link and isinstance(request.tool_link, str)):
            raise InputError("a payload needs `tool_link`, the link or attached object that carries it")
        loads.append((request.tool_link, request.payload))
    return [(name, inertia) for name, inertia in loads if inertia.mass]
