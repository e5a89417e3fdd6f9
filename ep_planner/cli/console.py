"""What the commands print, and their exit statuses."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ep_planner.trajectory.trajectory import Trajectory

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def say(message: object) -> None:
    print(f"ep-planner: {message}", file=sys.stderr)


def say_proven(outcome: str, trajectory: "Trajectory") -> None:
    """A trajectory's size, clearance and caveats, after the words of `outcome`."""
    say(
        f"{outcome}: {trajectory.duration:.3f} s of motion in {len(trajectory.times)} points,"
        f" with a proven clearance of {1e3 * trajectory.clearance:.1f} mm"
    )
    for caveat in trajectory.caveats:
        say(f"caveat: {caveat}")
