"""What the commands print, and their exit statuses."""

import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ep_planner.planning.planner import Planner
    from ep_planner.trajectory.trajectory import Trajectory

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_PATIENCE = 8.0  # s of warming up, past which the kernels are being compiled rather than loaded


def say(message: object) -> None:
    print(f"ep-planner: {message}", file=sys.stderr)


def warm_up(planner: "Planner") -> None:
    """With a notice if it takes long."""
    notice = threading.Timer(_PATIENCE, say, ["compiling the kernels; later runs will start quickly"])
    notice.start()
    try:
        planner.warm_up()
    finally:
        notice.cancel()


def say_proven(outcome: str, trajectory: "Trajectory") -> None:
    """A trajectory's size, clearance and caveats, after the words of `outcome`."""
    say(
        f"{outcome}: {trajectory.duration:.3f} s of motion in {len(trajectory.times)} points,"
        f" with a proven clearance of {1e3 * trajectory.clearance:.1f} mm"
    )
    for caveat in trajectory.caveats:
        say(f"caveat: {caveat}")
