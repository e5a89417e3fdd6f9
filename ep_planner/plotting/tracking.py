"""The picture of how closely a motion is tracked, as bands over time."""

from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ep_planner._jit import Floats
from ep_planner.formats.files import FilePath
from ep_planner.plotting.figures import BLUE, RED, STYLE, joint_colours, name_joints, save

if TYPE_CHECKING:
    from ep_planner.dynamics import Band, Tracking

_GRID = {"left": 0.06, "right": 0.985, "bottom": 0.065, "top": 0.85, "wspace": 0.14, "hspace": 0.15}
_BAND_POINTS = 400


def plot_tracking(tracking: "Tracking", path: FilePath) -> None:
    """Save the bands that `dynamics.track` found, in the format that the file's suffix names."""
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(13, 7.5))
        limited = f"; at their effort limits: {', '.join(tracking.saturated)}" if tracking.saturated else ""
        title = f"This motion needs a margin of {1e3 * tracking.margin:.1f} mm{limited}"
        figure.suptitle(title, x=0.01, ha="left", fontsize=14)
        (error, stray), (torque, clearance) = plots = figure.subplots(2, 2, sharex=True, gridspec_kw=_GRID)
        _draw_joint_bands(error, torque, tracking)
        _draw_band(stray, tracking.times, tracking.stray, 1e3, BLUE)
        stray.axhline(1e3 * tracking.margin, color=RED, linestyle=":", label="margin needed")
        stray.set(ylabel="farthest point from its planned place (mm)", ylim=(0, 1.2e3 * tracking.margin or None))
        _draw_band(clearance, tracking.clearance_times, tracking.clearance, 1e3, BLUE)
        clearance.plot(tracking.clearance_times, 1e3 * tracking.planned_clearance, color=RED, label="as planned")
        least, planned = 1e3 * tracking.clearance.lower.min(), 1e3 * tracking.planned_clearance.min()
        clearance.set(ylabel="clearance (mm)", ylim=(0, 3 * (planned + 1e3 * tracking.margin) or None))
        clearance.set_title(f"least clearance {least:.1f} mm, planned {planned:.1f} mm", loc="left")
        stray.set_title("darker bands have a higher membership", loc="left")
        for plot in plots.flat:
            plot.margins(x=0)
            plot.grid()
            plot.set_axisbelow(True)
            plot.spines[["top", "right"]].set_visible(False)
        for plot in (stray, clearance):
            plot.legend(frameon=False, loc="upper left")
        for plot in plots[-1]:
            plot.set_xlabel("time (s)")
        save(figure, path)


def _draw_joint_bands(error: Any, torque: Any, tracking: "Tracking") -> None:
    """Torques are shares of their limits where every joint has one."""
    colours, limits = joint_colours(list(dict.fromkeys(tracking.labels))), tracking.effort_limits
    shares = bool(np.isfinite(limits).all())
    for i, name in enumerate(tracking.labels):
        _draw_band(error, tracking.times, tracking.error, 1e3, colours[name], i)
        _draw_band(torque, tracking.times, tracking.torque, 100 / limits[i] if shares else 1.0, colours[name], i)
    if shares:
        torque.hlines([-100, 100], 0, tracking.times[-1], color=RED, linestyle=":")
    error.set_ylabel("tracking error (mrad or mm)")
    torque.set_ylabel("torque (% of its limit)" if shares else "torque (N m or N)")
    name_joints(error, colours, columns=5)


def _draw_band(plot: Any, times: Floats, band: "Band", scale: float, colour: Any, *column: int) -> None:
    """Neighbouring times are merged, keeping their extremes."""
    shade = 0.2 if column else 0.6  # the joints' bands lie over each other
    where: Any = (..., *column)
    starts = np.arange(0, len(times), -(-len(times) // _BAND_POINTS))
    lower = scale * np.minimum.reduceat(band.lower[where], starts, axis=1)
    upper = scale * np.maximum.reduceat(band.upper[where], starts, axis=1)
    for ends in zip(lower, upper, strict=True):
        plot.fill_between(times[starts], *ends, color=colour, alpha=shade / len(band.levels), linewidth=0)
    plot.plot(times[starts], np.c_[lower[0], upper[0]], color=colour, linewidth=1)
