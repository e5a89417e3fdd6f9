"""The robot's feedback: joint states and the controller's reference, with its clock related to ours."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.control.controller import ControllerReference
from ep_planner.execution.control.tracked_curve import LOOKAHEAD
from ep_planner.execution.control.tracking import Observation
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.state.clock_offset import ClockOffset
from ep_planner.execution.state.joint_states import JointStates

LEAST_CLOCK_OFFSET = 0.05  # s: less than this cannot be told from the time that messages wait to be read


class RobotFeedback:
    """The joint states and the controller's reference.

    Attributes:
        reference: the latest; None if the controller has given none.
        heard: when that came.
        scaling: the speed scaling; None until the controller has shown that it reports one.
    """

    def __init__(self, joint_states: JointStates, settings: ExecutionSettings) -> None:
        self.reference: ControllerReference | None = None
        self.heard = math.nan
        self.scaling: float | None = None
        self._joint_states, self._settings = joint_states, settings
        self._clock_offset = ClockOffset()
        self._most_clock_offset = max(settings.reaction_time, LEAST_CLOCK_OFFSET)

    def update(self, reference: ControllerReference, now: float) -> None:
        if not all(map(math.isfinite, (*reference.positions.values(), *reference.velocities.values()))):
            return
        self.reference, self.heard = reference._replace(stamp=reference.stamp or now), now
        self._clock_offset.add(self.reference.stamp, now)
        if reference.scaling > 0 or (reference.scaling == 0 and self.scaling is not None):
            self.scaling = reference.scaling

    def jump_back(self, seconds: float, now: float) -> None:
        self._joint_states.forget_after(now)
        self.heard, self._clock_offset = self.heard - seconds, ClockOffset()

    def silent(self, now: float) -> bool:
        """Whether the controller has published its reference before, and has now stopped."""
        return now - self.heard > self._settings.joint_state_timeout

    def require_usable(self, names: Collection[str], now: float) -> None:
        """Raise an Error unless a motion of these joints could be timed and followed."""
        if self.silent(now):
            message = f"controller_state has been silent for over {self._settings.joint_state_timeout:g} s"
            raise Error(f"{message}: check that the controller is active", ErrorCode.CONTROLLER_FAILED)
        if self.reference and (unknown := [name for name in names if name not in self.reference.positions]):
            message = f"the controller has the joints {list(self.reference.positions)}, and not {unknown}"
            raise Error(message, ErrorCode.CONTROLLER_FAILED)
        if (self.scaling or 0.0) > 1:
            message = f"the controller's speed scaling is {self.scaling:g}: above 1, it would break the limits"
            raise Error(message, ErrorCode.CONTROLLER_FAILED)
        if abs(behind := self.clock_offset(names)) > self._most_clock_offset:
            raise Error(
                f"the robot's stamps are {abs(behind):.3g} s {'behind' if behind > 0 else 'ahead of'} this node's "
                f"clock on arrival, and at most {self._most_clock_offset:g} s is allowed: synchronise the clocks, "
                "and check use_sim_time and the network's delay",
                ErrorCode.CLOCK_MISMATCH,
            )

    def clock_offset(self, names: Iterable[str]) -> float:
        """The largest offset of the controller's or these joints' clocks: positive if they are behind ours."""
        return max(self._clock_offset.behind, self._joint_states.clock_offset(names), key=abs)

    def joint_state_age(self, names: Collection[str], now: float) -> float:
        """The age of the oldest of these joints' positions; NaN if one has none, or there are no joints."""
        stamp = self._joint_states.stamp(names)
        return now - stamp if names and math.isfinite(stamp) else math.nan

    def commanded(self, now: float) -> Mapping[str, float]:
        """The reference's positions, if they are fresh."""
        return self.reference.positions if self.reference and not self.silent(now) else {}

    def resting_positions(self, names: Iterable[str], left_at: Mapping[str, float], now: float) -> dict[str, float]:
        """Start positions: the reference for each joint that is at it, so that nothing steps, else the measured one.

        Whole turns are counted as the controller counts them or, failing that, as where the joint was `left_at`.
        """
        positions, commanded = self._joint_states.positions(names, now), self.commanded(now)
        for name, measured in positions.items():
            held = commanded.get(name, left_at.get(name, measured))
            turns = round((held - measured) / math.tau) if name in self._joint_states.continuous else 0
            unwrapped = measured + math.tau * turns
            there = abs(unwrapped - held) <= self._settings.tracking_tolerance
            if name in commanded:
                positions[name] = held if there else unwrapped
            elif there:
                positions[name] = unwrapped
        return positions

    def arm_observation(self, names: Sequence[str]) -> Observation | None:
        """The latest measured positions, however old they are and whatever clock stamped them."""
        if (latest := self._joint_states.latest(names)) is None:
            return None
        positions, stamp, received = latest
        return Observation(
            np.array(positions), stamp, self._seen(stamp, received, self._joint_states.clock_offset(names))
        )

    def reference_observation(self, names: Sequence[str]) -> Observation | None:
        if not (reference := self.reference) or not all(name in reference.positions for name in names):
            return None
        point = [reference.positions[name] for name in names]
        if reference.velocities:
            point += [LOOKAHEAD * reference.velocities[name] for name in names]
        return Observation(
            np.array(point), reference.stamp, self._seen(reference.stamp, self.heard, self._clock_offset.behind)
        )

    def _seen(self, stamp: float, received: float, offset: float) -> float:
        agreed = abs(offset) <= self._most_clock_offset and 0 <= received - stamp <= self._settings.joint_state_timeout
        return stamp if agreed else received
