"""What the controller was told, and whether it is doing it."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np

from ep_planner.errors import Error, ErrorCode
from ep_planner.execution.controller import Controller
from ep_planner.execution.joint_states import JointStates
from ep_planner.execution.settings import Settings
from ep_planner.execution.tracking import Tracker
from ep_planner.planning.trajectory import Trajectory


class Drive:
    """One controller, for as long as the supervisor lives. Call `observe` at every step, moving or not.

    Args:
        continuous: the joints whose positions are the same after a full turn.

    Attributes:
        yielded: another commander has the arm, so nothing more is sent until the next `start`.
        halted: why the controller was told to hold at once, off the braking trajectory; empty if it was not.
    """

    def __init__(
        self, controller: Controller, joint_states: JointStates, settings: Settings, continuous: Collection[str] = ()
    ) -> None:
        self.yielded = False
        self.halted = ""
        self._controller = controller
        self._joint_states = joint_states
        self._settings = settings
        self._tracker: Tracker | None = None
        self._now = 0.0

    @property
    def trajectory(self) -> Trajectory:
        """What the controller runs. If it rejects a replacement, this is the earlier trajectory again."""
        return self._tracked.trajectory

    @property
    def progress(self) -> float:
        """The time on `trajectory` up to which the arm itself has been seen to come."""
        return self._tracked.progress

    @property
    def pace(self) -> float:
        """Seconds of the trajectory for each second of the clock: exactly 1 when on time."""
        return 1.0

    def elapsed(self, now: float) -> float:
        """The controller's time on `trajectory`."""
        return self._tracked.elapsed(now)

    def require_ready(self, now: float) -> None:
        """Raise an Error unless a trajectory could be sent now."""
        if not self._controller.connected():
            message = "nothing subscribes to joint_trajectory: remap it to the controller's topic"
            raise Error(message, ErrorCode.CONTROLLER_FAILED)

    def start_positions(self, names: Iterable[str], now: float) -> dict[str, float]:
        """Where a motion from rest starts, or an Error if a joint's position cannot be trusted."""
        return self._joint_states.positions(names, now)

    def start(self, trajectory: Trajectory, now: float) -> None:
        """Send a trajectory that starts from rest, on arrival."""
        self.yielded, self.halted = False, ""
        self._tracker = Tracker(trajectory, now, self._settings.tracking_tolerance)
        self._controller.send(trajectory, None)

    def replace(self, trajectory: Trajectory, offset: float, now: float, *, braking: bool = False) -> None:
        """Send a trajectory whose time zero is `offset` on the present one, and that repeats it for a while."""
        origin = self._tracked.origin + offset
        self._controller.send(trajectory, origin)
        self._tracker = Tracker(trajectory, origin, self._settings.tracking_tolerance)

    def observe(self, now: float) -> Error | None:
        """Take in what is new. If the clock has jumped, the Error returned says so: no goal may outlive that."""
        jump, self._now = now - self._now, now
        if jump < 0:
            self._joint_states.clear()
            if self._tracker:
                self._tracker.shift(jump)
            return Error(f"the clock jumped back by {-jump:.3g} s", ErrorCode.CLOCK_MISMATCH)
        if (tracker := self._tracker) and tracker.progress < tracker.trajectory.duration:
            names = tracker.trajectory.joint_names
            with suppress(Error):  # with no fresh state, the last estimate stands
                tracker.observe(self._joint_states.positions(names, now), self._joint_states.stamp(names))
        return None

    def check(self, now: float) -> None:
        """Raise an Error if the motion must not go on."""
        tracker, tolerance = self._tracked, self._settings.tracking_tolerance
        names, worst = tracker.trajectory.joint_names, int(np.argmax(tracker.errors))
        if not tracker.errors[worst] <= tolerance:
            raise Error(
                f"joint {names[worst]!r} is {tracker.errors[worst]:.4f} off the path, "
                f"and tracking_tolerance is {tolerance:g}",
                ErrorCode.TRACKING_ERROR,
            )
        if now - tracker.advanced > self._settings.progress_timeout:
            raise Error(
                f"the arm has made no progress for {self._settings.progress_timeout:g} s: "
                f"check that the controller is active, and that its joints are {list(names)}",
                ErrorCode.CONTROLLER_FAILED,
            )

    def arrived(self, now: float) -> bool:
        """Whether the arm is seen at rest at the trajectory's end."""
        names = self.trajectory.joint_names
        if self._tracked.overdue(now) < 0 or self._joint_states.moving(names):
            return False
        try:
            return self._tracked.at_end(self._joint_states.positions(names, now))
        except Error:
            return False

    def at_rest(self, now: float) -> bool:
        """Whether a stop is over: the arm rests, wherever that is, or there is no more use in waiting for it."""
        names, overdue = self.trajectory.joint_names, self._tracked.overdue(now)
        if overdue < 0:
            return False
        try:
            self._joint_states.positions(names, now)
        except Error:
            return True
        return not self._joint_states.moving(names) or overdue > self._settings.progress_timeout

    @property
    def _tracked(self) -> Tracker:
        assert self._tracker, "nothing has been started"
        return self._tracker
