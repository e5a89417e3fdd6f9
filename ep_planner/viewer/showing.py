"""`ep.show`."""

import sys
from collections.abc import Sequence
from importlib import metadata
from typing import TYPE_CHECKING

from ep_planner.collision.scene import Scene
from ep_planner.errors import Error, ErrorCode, InputError
from ep_planner.planning.planner import Planner
from ep_planner.planning.request import Request
from ep_planner.robot.model import Robot
from ep_planner.trajectory.trajectory import Trajectory
from ep_planner.viewer.situation import first_situation

if TYPE_CHECKING:
    from ep_planner.viewer.viewer import Viewer

LEAST_VISER = 1, 1


def show(
    robot: Robot | Planner,
    scene: Scene | None = None,
    trajectory: Trajectory | Sequence[Trajectory] | Error | None = None,
    *,
    request: Request | None = None,
    error: Error | None = None,
    host: str = "127.0.0.1",
    port: int = 8080,
    block: bool | None = None,
) -> "Viewer":
    """Serve a page that shows a robot, plays its motion, and plans again as the goal or an obstacle is dragged.

    Args:
        robot: or a planner, whose options then apply.
        scene: it is copied, so dragging never changes yours.
        trajectory: one, or several to play in turn. An error here, as `plan_many` gives one, counts as `error`.
        request: where the other joints stand, and what is planned. With no trajectory or error, it is planned at once.
        error: a failure to show, with its posture and its pair.
        host: the address to listen on. Whoever can reach it sees the cell, and can keep a core busy.
        port: the first to try; 0 for any.
        block: whether to wait for Ctrl-C. By default it does, but for an interactive session or a notebook.
    """
    require_viser()
    from ep_planner.viewer.viewer import Viewer

    if isinstance(trajectory, Error):
        trajectory, error = None, trajectory
    model = robot.robot if isinstance(robot, Planner) else robot
    viewer = Viewer(robot, first_situation(model, scene or Scene(), trajectory, request, error), host, port)
    print(f"ep-planner: the viewer is at {viewer.url}", file=sys.stderr, flush=True)
    if not (hasattr(sys, "ps1") or "ipykernel" in sys.modules) if block is None else block:
        viewer.wait()
    return viewer


def require_viser() -> None:
    found = next((package.version for package in metadata.distributions(name="viser")), None)
    if found is None or tuple(map(int, found.split(".")[:2])) < LEAST_VISER:
        least = ".".join(map(str, LEAST_VISER))
        message = f"the viewer needs viser {least} or later, and finds {found or 'none'}: pip install 'viser>={least}'"
        raise InputError(message, ErrorCode.UNSUPPORTED)
