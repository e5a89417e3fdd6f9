"""How far an arm has come along the trajectory that it was sent, judged from its joint positions."""

from collections.abc import Mapping

import numpy as np

from ep_planner._jit import Floats
from ep_planner.planning.trajectory import Trajectory

MAX_DELIVERY = 0.01  # s of lag that are put down to the trajectory reaching the controller late
SEARCH_SLACK = 0.25  # s by which a measurement's stamp may mislead


class Tracker:
    """Follows one trajectory. Elapsed time alone would mislead when the controller runs slow or pauses.

    Attributes:
        progress: the furthest time on the trajectory at which the arm has been seen.
        advanced: when `progress` last grew.
        origin: when the trajectory would have started, had the controller come this far at the planned pace.
        errors: each joint's distance from the nearest point of the path.
    """

    def __init__(self, trajectory: Trajectory, started: float, tolerance: float) -> None:
        self.trajectory = trajectory
        self.progress = 0.0
        self.advanced = self.origin = self._started = self._seen = started
        self.errors = np.zeros(len(trajectory.joint_names))
        self._tolerance = tolerance

    def observe(self, positions: Mapping[str, float], stamp: float) -> None:
        if stamp <= self._seen:
            return
        self._seen = stamp
        measured = self._ordered(positions)
        elapsed = stamp - self._started
        nearest = self._nearest(measured, self.progress - SEARCH_SLACK, elapsed + SEARCH_SLACK)
        on_path, on_time = self.trajectory.sample(np.array([nearest, min(elapsed, self.trajectory.duration)]))[0]
        self.errors = np.abs(measured - on_path)
        if nearest > self.progress:
            self.progress, self.advanced = nearest, stamp
        if np.abs(measured - on_time).max() <= self._tolerance:
            # The rest of the lag is the servos': the controller's reference is still on time.
            self.origin = self._started + float(np.clip(elapsed - nearest, 0.0, MAX_DELIVERY))
        else:
            self.origin = stamp - nearest

    def elapsed(self, now: float) -> float:
        """The best estimate of the controller's time on the trajectory."""
        return max(now - self.origin, 0.0)

    def overdue(self, now: float) -> float:
        """Seconds since the trajectory would have ended at the planned pace; negative before that."""
        return now - self._started - self.trajectory.duration

    def at_end(self, positions: Mapping[str, float]) -> bool:
        return bool(np.abs(self._ordered(positions) - self.trajectory.positions[-1]).max() <= self._tolerance)

    def shift(self, jump: float) -> None:
        """Carry on after the clock has jumped by this many seconds."""
        self.advanced += jump
        self.origin += jump
        self._started += jump
        self._seen += jump

    def _ordered(self, positions: Mapping[str, float]) -> Floats:
        return np.array([positions[name] for name in self.trajectory.joint_names])

    def _nearest(self, measured: Floats, earliest: float, latest: float) -> float:
        """The time of the path's nearest point, to a few nanoseconds for each second of the interval."""
        for _ in range(5):
            times = np.linspace(max(earliest, 0.0), min(latest, self.trajectory.duration), 80)
            best = int(np.argmin(np.square(self.trajectory.sample(times)[0] - measured).sum(axis=1)))
            earliest, latest = times[max(best - 1, 0)], times[min(best + 1, len(times) - 1)]
        return float(times[best])
