"""What a robot weighs and carries in one request, and the torques that its joints may give."""

import math
import warnings
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode, InputError, PlanningError
from ep_planner.geometry.inertia import Inertia
from ep_planner.planning.caveat_text import caveat
from ep_planner.planning.certificate.torque_bounds import REFUSED, make_torque_check, prove_torques
from ep_planner.planning.costs.torque import TorqueCost
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.masses import Masses, batch_torques
from ep_planner.planning.request import Request
from ep_planner.robot.flatten import Mount
from ep_planner.robot.inertias import frame_inertias
from ep_planner.robot.kinematics import SLIDE
from ep_planner.robot.model import Robot
from ep_planner.robot.newton_euler import workspace
from ep_planner.robot.plausibility import inertia_fault
from ep_planner.trajectory.knots import Knots, QuinticBounds
from ep_planner.trajectory.trajectory import Trajectory

LEAST_AIM = 0.96  # of a limit, above which the minimiser is charged for torque
FIRMNESS = 1.0  # twice the action that it costs to be at a limit throughout
SPARE = 0.01  # of what gravity leaves of a limit, that slowing keeps free
REMEDY = "lighten the load, raise its max_effort in the limits file, or turn torque_limits off"
SURVEY = np.linspace(0.0, 1.0, 8, endpoint=False)  # of each segment


class Overload(NamedTuple):
    message: str
    slowing: float  # the factor on all times that cures it; infinite if a posture cannot be held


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

    def loading(
        self, stage: CollisionModel, request: Request, scene: Scene, needed_for: str = ""
    ) -> "TorqueModel | None":
        """None if no torque is checked, and nothing is named in `needed_for`."""
        loads = _loads(request, scene)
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
            frame, T_frame_load = stage.mount(name)
            inertias = inertias + _load_inertias(len(inertias), frame, T_frame_load.tobytes(), inertia)
            if not stage.positions.keys() >= self._robot.limits.keys():
                stage.frame_pose(name)  # refuses a start that leaves out a joint that carries it
        return TorqueModel(self, stage, inertias)

    def caveats(self, stage: CollisionModel, scene: Scene) -> tuple[str, ...]:
        """What is not proven of the torques, or is assumed for their proof."""
        if not self._checked:
            return ("torques are not checked, since torque_limits is off",)
        if fault := inertia_fault(self._robot):
            return (f"torques are not checked, since {fault}",)
        unknown = (repr(name) for name, limits in self._robot.limits.items() if not limits.effort)
        unplaced = (repr(name) for name in self._robot.joint_names if name not in stage.positions)
        weightless = (repr(name) for name, held in scene.attached.items() if held.inertia is None)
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


class TorqueModel:
    """Every joint's torque as a group moves. It holds scratch, so it serves one thread.

    Attributes:
        limits: (R,) as those of `EffortLimits`.
        own_rows: (nv,) where the group's velocities lie among the R.
    """

    def __init__(self, actuators: EffortLimits, stage: CollisionModel, inertias: Floats) -> None:
        self._group, self._tree, self._joint_of_v = stage.group, stage.world.tree, actuators.joint_of_v
        self.limits, self.own_rows = actuators.limits, stage.group.v_index
        robot, space = stage.group.robot, stage.group.space
        scratch = workspace(self._tree), np.zeros((2, space.nv))
        self._masses = Masses(inertias, robot.flat.tree.motions, robot.flat.tree.v_index, *scratch)
        self._check = make_torque_check(self._tree, space, self._masses, self.limits)

    def torques(self, q: Floats, v: Floats | None = None, a: Floats | None = None) -> Floats:
        """(n, R) at rows of states; rates that are not given are zero."""
        rest, out = np.zeros((len(q), len(self.own_rows))), np.empty((len(q), len(self.limits)))
        q, v, a = (rest if x is None else np.array(x, order="C") for x in (q, v, a))
        batch_torques(self._tree, self._masses, q, v, a, out)
        return out

    def efforts(self, trajectory: Trajectory) -> Floats:
        """(points, nv) the group's own torques at a trajectory's points."""
        return self.torques(trajectory.positions, trajectory.velocities, trajectory.accelerations)[:, self.own_rows]

    def can_bear(self, q: Floats, v: Floats, a: Floats) -> Bools:
        """Whether the limits hold at each of a batch of states."""
        torques = self.torques(*(x.reshape(-1, x.shape[-1]) for x in (q, v, a)))
        return np.asarray((np.abs(torques) < self.limits).all(axis=1)).reshape(q.shape[:-1])

    def stopping_time(self, q: Floats, v: Floats) -> float:
        """How long all joints need to slow evenly to rest, if their torques stayed as they are in this state."""
        coasting, pushed = self.torques(np.array([q, q]), np.array([v, v]), np.array([0 * v, -v]))
        impulse = pushed - coasting
        room = self.limits - np.sign(impulse) * coasting
        return float((np.abs(impulse) / np.maximum(room, SPARE * self.limits)).max())

    def require_held(self, q: Floats, end: str, rates: Floats | None = None) -> None:
        """Refuse a start, via point or goal that cannot be held, or that starts with `rates` (2, nv) too great."""
        torques, how = self.torques(q[None])[0], "to hold its load"
        if rates is not None and rates.any() and (np.abs(torques) < self.limits).all():
            torques, how = self.torques(q[None], rates[:1], rates[1:])[0], "at that velocity and acceleration"
        if not (shares := np.abs(torques) / self.limits).max() < 1:
            row = int(shares.argmax())
            raise PlanningError(f"at the {end}, {self._need(row, torques[row], how)}: {REMEDY}", ErrorCode.OVERLOADED)

    def is_proven(self, knots: Knots, bounds: QuinticBounds, budget: Deadline | None = None) -> bool:
        """Whether the limits hold on the whole curve, and at rest anywhere on it."""
        segment = 0
        while (segment := prove_torques(self._check, knots, bounds, segment)) not in (REFUSED, len(bounds.quintics)):
            if budget:
                budget.check()
        return segment != REFUSED

    def overload(self, knots: Knots) -> Overload:
        """The worst that samples show of a curve that is not proven."""
        times = np.append(knots.times[:-1, None] + np.diff(knots.times)[:, None] * SURVEY, knots.times[-1])
        q, v, a = Trajectory(self._group.names, *knots, _space=self._group.space).sample(times)
        held, torques = self.torques(q), self.torques(q, v, a)
        if (np.abs(held) >= self.limits).any():
            torques, how, slowing = held, "to hold its load", math.inf
        else:
            dynamic = torques - held
            square = np.abs(dynamic) / ((1 - SPARE) * (self.limits - np.sign(dynamic) * held))
            how, slowing = "to move its load", math.sqrt(max(square.max(), 1 + SPARE))
        shares = np.abs(torques) / self.limits
        sample, row = divmod(int(shares.argmax()), len(self.limits))
        doubt = "" if shares.max() >= 1 else ", which cannot be proven to hold"
        return Overload(
            f"at {times[sample]:.3f} s, {self._need(row, torques[sample, row], how)}{doubt}: {REMEDY}", slowing
        )

    def torque_cost(self, ends: Floats, torque_weight: float = 0.0, kinetic_weight: float = 0.0) -> TorqueCost:
        """The minimiser's cost between two configurations. It aims no lower than midway from their load to a limit."""
        shares = np.maximum((1 + np.abs(self.torques(ends)).max(axis=0) / self.limits) / 2, LEAST_AIM)
        stiffness, space = FIRMNESS / ((1 - shares) * self.limits) ** 2, self._group.space
        scratch = np.zeros((3 * space.nv + 1, len(self.limits) + 1)), np.zeros(space.nq + 2 * space.nv)
        weights = float(torque_weight), float(kinetic_weight)
        return TorqueCost(self._masses, shares * self.limits, stiffness, *weights, self.own_rows, *scratch)

    def _need(self, row: int, torque: float, how: str) -> str:
        masses = self._masses
        unit = "N" if (masses.motions[masses.rows == row] == SLIDE).any() else "N m"
        joint, limit = self._joint_of_v[row], self.limits[row]
        return f"joint {joint!r} needs {abs(torque):.4g} {unit} {how}, and its limit is {limit:g} {unit}"
