"""Pictures of a motion, and of how closely it is tracked.
Only the command line and the demo import it, and only it imports matplotlib."""

from ep_planner.plotting.motion import plot_motion
from ep_planner.plotting.tracking import plot_tracking

__all__ = ["plot_motion", "plot_tracking"]
