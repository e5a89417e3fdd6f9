"""The torque model of one request: what the robot weighs and carries, and whether its joints can bear a curve."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.certificate.torque_bounds import REFUSED, make_torque_check, prove_torques
from ep_planner.planning.deadline import Deadline
from ep_planner.planning.model.masses import Masses, batch_torques
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.kinematics import SLIDE, Tree
from ep_planner.robot.newton_euler import workspace
from ep_planner.trajectory.knots import Knots, QuinticBounds, resample
from ep_planner.trajectory.trajectory import Trajectory

SPARE = 0.01  # of what gravity leaves of a limit, that slowing keeps free
REMEDY = "lighten the load, raise its max_effort in the limits file, or turn torque_limits off"
SURVEY = np.linspace(0.0, 1.0, 8, endpoint=False)  # of each segment


class Overload(NamedTuple):
    message: str
    slowing: float  # the factor on all times that cures it; infinite if a posture cannot be held


class TorqueModel:
    """Every joint's torque as a group moves. It holds scratch, so it serves one thread.

    Attributes:
        limits: (R,) on the effort of each of the robot's coordinates; infinite where there is none.
        own_rows: (nv,) where the group's velocities lie among the R.
    """

    def __init__(
        self, group: JointGroup, tree: Tree, inertias: Floats, limits: Floats, joint_of_row: Sequence[str]
    ) -> None:
        self.group, self.tree, self._joint_of_v = group, tree, joint_of_row
        self.limits, self.own_rows = limits, group.v_index
        robot, space = group.robot, group.space
        scratch = workspace(self.tree), np.zeros((2, space.nv))
        self.masses = Masses(inertias, robot.flat.tree.motions, robot.flat.tree.v_index, *scratch)
        self._check = make_torque_check(self.tree, space, self.masses, self.limits)

    def torques(self, q: Floats, v: Floats | None = None, a: Floats | None = None) -> Floats:
        """(n, R) at rows of states; rates that are not given are zero."""
        rest, out = np.zeros((len(q), len(self.own_rows))), np.empty((len(q), len(self.limits)))
        q, v, a = (rest if x is None else np.array(x, order="C") for x in (q, v, a))
        batch_torques(self.tree, self.masses, q, v, a, out)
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

    def overload_at(self, q: Floats, place: str, rates: Floats | None = None) -> PlanningError | None:
        """The refusal of a configuration that cannot be held, or of a start with `rates` (2, nv) too great."""
        torques, how = self.torques(q[None])[0], "to hold its load"
        if rates is not None and rates.any() and (np.abs(torques) < self.limits).all():
            torques, how = self.torques(q[None], rates[:1], rates[1:])[0], "at that velocity and acceleration"
        if (shares := np.abs(torques) / self.limits).max() < 1:
            return None
        row = int(shares.argmax())
        return PlanningError(f"at the {place}, {self._need(row, torques[row], how)}: {REMEDY}", ErrorCode.OVERLOADED)

    def is_proven(self, knots: Knots, bounds: QuinticBounds, deadline: Deadline | None = None) -> bool:
        """Whether the limits hold on the whole curve, and at rest anywhere on it."""
        segment = 0
        while (segment := prove_torques(self._check, knots, bounds, segment)) not in (REFUSED, len(bounds.quintics)):
            if deadline:
                deadline.check()
        return segment != REFUSED

    def overload(self, knots: Knots) -> Overload:
        """The worst that samples show of a curve that is not proven."""
        times = np.append(knots.times[:-1, None] + np.diff(knots.times)[:, None] * SURVEY, knots.times[-1])
        _, q, v, a = resample(self.group.space, knots, times)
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

    def _need(self, row: int, torque: float, how: str) -> str:
        masses = self.masses
        unit = "N" if (masses.motions[masses.rows == row] == SLIDE).any() else "N m"
        joint, limit = self._joint_of_v[row], self.limits[row]
        return f"joint {joint!r} needs {abs(torque):.4g} {unit} {how}, and its limit is {limit:g} {unit}"
