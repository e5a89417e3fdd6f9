"""The HTML of the side panel. Every text that comes from a user is escaped here."""

import math
from html import escape

import numpy as np

from ep_planner._jit import Floats
from ep_planner.robot.joint_group import JointGroup
from ep_planner.trajectory.knots import RATE_ROUND_OFF
from ep_planner.viewer.cell_view import CLEARANCE_COLOURS
from ep_planner.viewer.planning_thread import AMPLE_CLEARANCE
from ep_planner.viewer.situation import Situation
from ep_planner.viewer.timeline import Instant

_BLUE, _PALE, _RED, _GREEN, _GREY = "#6aa6e8", "#b5d2f2", "#d41f1f", "#1a7f3c", "#666"
_BOX = "padding:0.3em 0.9em;font-size:0.85em;overflow-wrap:anywhere"


def notice(text: str) -> str:
    return _status(text, _GREY, [])


def status(situation: Situation) -> str:
    trajectories = situation.trajectories
    if error := situation.error:
        return _status(f"Failed: {error.code.name}", _RED, [str(error)])
    if not trajectories:
        return notice("Drag the goal to plan.")
    seconds = f"{sum(trajectory.duration for trajectory in trajectories):.2f} s of motion"
    details = [f"Caveat: {text}" for text in dict.fromkeys(text for one in trajectories for text in one.caveats)]
    return _status(seconds, _GREY, ["As given: the viewer has not proven it in this scene.", *details])


def planned(situation: Situation) -> str:
    """Of a plan that the viewer has made."""
    (trajectory,) = situation.trajectories
    took = f"Planned in {1e3 * trajectory.report.seconds:.0f} ms" if trajectory.report else "Planned"
    proof = f"{trajectory.duration:.2f} s of motion, proven clear by {1e3 * trajectory.clearance:.1f} mm"
    return _status(took, _GREEN, [proof, *(f"Caveat: {text}" for text in trajectory.caveats)])


def _status(title: str, colour: str, lines: list[str]) -> str:
    """Of a fixed height, so that the controls below stay where they are."""
    body = "".join(f"<div>{escape(line)}</div>" for line in lines)
    heading = f'<div style="color:{colour};font-weight:600">{escape(title)}</div>'
    return f'<div role="status" style="{_BOX};height:7.5em;overflow-y:auto">{heading}{body}</div>'


def legend() -> str:
    ramp = ",".join(f"rgb{colour}" for colour in CLEARANCE_COLOURS)
    bar = f'<span style="flex:1;height:6px;background:linear-gradient(to right,{ramp})"></span>'
    row = f'<div style="display:flex;gap:0.5em;align-items:center">0{bar}{1e3 * AMPLE_CLEARANCE:.0f} mm</div>'
    return f'<div style="{_BOX}">The arm\'s clearance from obstacles{row}</div>'


def joint_table(group: JointGroup, instant: Instant, peaks: Floats) -> str:
    """Each joint in its range, and its rates as shares of their limits: now, and at their `peaks` (3, nv)."""
    q, rows = group.robot.configuration(instant.positions), []
    now, most = np.abs(instant.rates) / group.rate_limits[:2], peaks / group.rate_limits
    for name in group.names:
        at, v = group.q_slices[name], group.v_slices[name]
        bars = [_rate_bar(now[order, v].max() if order < 2 else 0.0, most[order, v].max()) for order in range(3)]
        cells = [escape(name), _position_bar(q[at], *group.hard[:, at.start]), *bars]
        rows.append("".join(f'<td style="padding:1px 2px">{cell}</td>' for cell in cells))
    widths = {"": 33, "position": 22, "speed": 15, "accel.": 15, "jerk": 15}
    head = "".join(f'<th style="width:{width}%;font-weight:400">{title}</th>' for title, width in widths.items())
    table = "".join(f"<tr>{row}</tr>" for row in (head, *rows))
    return f'<div style="{_BOX}"><table style="width:100%;table-layout:fixed;font-size:0.9em">{table}</table></div>'


def _position_bar(q: Floats, lower: float, upper: float) -> str:
    if len(q) > 1 or not 0 < upper - lower < math.inf:
        return " ".join(f"{value:.2f}" for value in q)
    share = (q[0] - lower) / (upper - lower)
    mark = _span(min(max(share - 0.03, 0.0), 0.94), 0.06, _BLUE if 0 <= share <= 1 else _RED)
    return _bar(mark, f"{q[0]:.2f}", f"{lower:.3g} to {upper:.3g}")


def _rate_bar(now: float, peak: float) -> str:
    is_past = peak > 1 + RATE_ROUND_OFF
    fills = _span(0.0, min(peak, 1.0), "#f3b0b0" if is_past else _PALE) + _span(0.0, min(now, 1.0), _BLUE)
    return _bar(fills, f"{peak:.0%}", "its peak, as a share of the limit")


def _span(left: float, width: float, colour: str) -> str:
    return f'<div style="position:absolute;left:{left:.1%};width:{width:.1%};height:100%;background:{colour}"></div>'


def _bar(fills: str, label: str, hint: str) -> str:
    text = f'<div style="position:relative;text-align:center;white-space:nowrap;font-size:0.9em">{label}</div>'
    return f'<div title="{hint}" style="position:relative;background:#eee;overflow:hidden">{fills}{text}</div>'
