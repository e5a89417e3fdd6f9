"""Cutting and joining trajectories, with position, velocity and acceleration continuous."""

import numpy as np

from ep_planner._jit import Floats
from ep_planner.trajectory.trajectory import Trajectory

SHORTEST_SEGMENT = 5e-4  # s: rounding would show in the jerk of a shorter one


def remainder(trajectory: Trajectory, time: float) -> Trajectory:
    """The same curve from `time` on, or from a moment before it, with its clock starting at zero."""
    times = trajectory.times
    if len(times) == 1:
        return trajectory
    after = int(np.clip(np.searchsorted(times, time, side="right"), 1, len(times) - 1))
    start = max(times[after - 1], round(min(time, times[after] - 0.01), 9))
    knots = np.append(start, times[after:])
    return Trajectory(trajectory.joint_names, knots - start, *trajectory.sample(knots), _space=trajectory._space)


def up_to_point(trajectory: Trajectory, last: int) -> Trajectory:
    times, q, v, a = (column[: last + 1] for column in trajectory._knots)
    return Trajectory(trajectory.joint_names, times, q, v, a, _space=trajectory._space)


def switch_time(knots: Floats, time: float) -> float:
    """The first moment from `time` on at which a new curve can take over: not just after one of the old `knots`."""
    for knot in knots.tolist():
        if knot <= time < knot + SHORTEST_SEGMENT:
            time = knot + SHORTEST_SEGMENT
    return round(time, 9)


def spliced(old: Trajectory, kept_from: float, switch: float, new: Trajectory) -> tuple[float, Trajectory]:
    """A trajectory that equals `old` from `kept_from` to `switch`, and goes on with `new`, which starts in that state.

    Returns the time on the old clock at which it starts, and that trajectory.
    """
    first = max(int(np.searchsorted(old.times, kept_from, side="right")) - 1, 0)
    kept = slice(first, int(np.searchsorted(old.times, switch)))
    times = np.append(old.times[kept], switch + new.times)
    before, after = ((part.positions, part.velocities, part.accelerations) for part in (old, new))
    q, v, a = (np.vstack([earlier[kept], later]) for earlier, later in zip(before, after, strict=True))
    return float(times[0]), Trajectory(old.joint_names, times - times[0], q, v, a, _space=old._space)
