"""A scene's forbidden configurations in a group's coordinates: their avoidance potential, and their proof."""

import math
from functools import lru_cache

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import InputError
from ep_planner.geometry.angles import whole_turns
from ep_planner.geometry.batches import Operation, apply
from ep_planner.planning.deadline import Deadline
from ep_planner.reduction.avoidance import AvoidancePotential, distances, make_avoidance
from ep_planner.robot.description import JointValues
from ep_planner.robot.joint_group import JointGroup
from ep_planner.trajectory.knots import Knots, QuinticBounds, resample

HEIGHT = 0.01  # m², as the potential of solids is half a squared depth
STEEPNESS = 1.0  # the least flat on top, so that a seed through the middle is still pushed out
REACH, LEAST_REACH = 1.3, 1.15  # of the clearance; the second where the start or goal is nearer than the first
RESOLUTION = 0.005  # of the clearance: what a curve must keep beyond it at the instants that the proof looks at
CHUNK = 4096  # instants


class ForbiddenRegions:
    """Balls in joint space. Joints outside the group stand still, so they only shrink a ball, or rule it out."""

    def __init__(self, group: JointGroup, positions: JointValues, scene: Scene) -> None:
        self.group, self.names = group, []
        if not scene.forbidden:
            self._avoidance = _no_avoidance(group)
            return
        centres, masks, clearances = [], [], []
        for name, (wanted, clearance) in scene.forbidden.items():
            if unknown := sorted(wanted.keys() - set(group.robot.joint_names)):
                raise InputError(f"the forbidden configuration {name!r} names {unknown}, which are no moving joints")
            if missing := sorted(wanted.keys() - positions.keys()):
                raise InputError(f"the start gives no position for {missing}, which the forbidden {name!r} names")
            centre = group.robot.configuration(wanted)
            left = clearance**2 - _squared_distance(group, wanted.keys() - set(group.names), positions, centre)
            if left > 0:
                self.names.append(name)
                centres.append(centre[group.q_index])
                masks.append([joint in wanted for joint in group.joint_of_v])
                clearances.append(math.sqrt(left))
        self._clearances, shapes = np.array(clearances), np.tile([HEIGHT, STEEPNESS, 0.0], (len(clearances), 1))
        centres_of_fibres = np.array(centres).reshape(-1, 1, group.space.nq)
        self._avoidance = make_avoidance(group.space, centres_of_fibres, np.array(masks), shapes, _wrapped(group))

    def region_at(self, q: Floats) -> str | None:
        """The name of one that holds q."""
        return self.names[inside.argmax()] if self.names and (inside := self._inside(q[None])[0]).any() else None

    def avoidance(self, ends: Floats) -> AvoidancePotential:
        """What steers a motion between two configurations."""
        if not self.names:
            return self._avoidance
        nearest, shapes = distances(self.group.space, self._avoidance, ends).min(axis=0), self._avoidance.shapes.copy()
        shapes[:, 2] = np.clip(nearest, LEAST_REACH * self._clearances, REACH * self._clearances)
        return self._avoidance._replace(shapes=shapes)

    def balls(self, ends: Floats) -> AvoidancePotential:
        """What a sampled seed keeps out of: the same, but never holding an end."""
        avoidance = self.avoidance(ends)
        if self.names:
            avoidance.shapes[:, 2] = np.minimum(
                avoidance.shapes[:, 2], distances(self.group.space, avoidance, ends).min(axis=0)
            )
            avoidance.shapes[:, 2] *= 1 - RESOLUTION
        return avoidance

    def first_entry(self, knots: Knots, bounds: QuinticBounds, deadline: Deadline) -> tuple[str, float] | None:
        """A ball that the curve cannot be proven to keep out of, and when. Between instants, speed bounds the rest."""
        if not self.names:
            return None
        speeds = np.sqrt(self._avoidance.masks @ bounds.rates[0] ** 2)
        time, end = knots.times[0], knots.times[-1]
        interval = 2 * RESOLUTION / max((speeds / self._clearances).max(), 1e-9)
        while time < end + interval:
            deadline.check()
            times = time + interval * np.arange(min(CHUNK, math.ceil((end - time) / interval) + 1) or 1)
            if (inside := self._inside(resample(self.group.space, knots, times).q)).any():
                instant, ball = np.argwhere(inside)[0]
                return self.names[ball], float(min(times[instant], end))
            time = times[-1] + interval
        return None

    def _inside(self, q: Floats) -> Bools:
        return ~(distances(self.group.space, self._avoidance, q) >= (1 + RESOLUTION) * self._clearances)


@lru_cache(maxsize=64)
def _no_avoidance(group: JointGroup) -> AvoidancePotential:
    return make_avoidance(group.space, np.zeros((0, 1, group.space.nq)), np.zeros(0), np.zeros((0, 3)), _wrapped(group))


def _wrapped(group: JointGroup) -> Bools:
    wrapped = np.zeros(group.space.nv, bool)
    wrapped[group.space.line_v] = group.wraps[group.space.line_q]
    return wrapped


def _squared_distance(group: JointGroup, joints: set[str], positions: JointValues, centre: Floats) -> float:
    """From the start to the robot's configuration `centre`, over some joints."""
    if not joints:
        return 0.0
    still, q = JointGroup(group.robot, sorted(joints)), group.robot.configuration(positions)
    step = apply(still.space, Operation.DIFFERENCE, q[still.q_index], centre[still.q_index])
    step -= _wrapped(still) * whole_turns(step)
    return float(step @ step)
