"""`ep-planner view`: the 3D viewer in the browser."""

import argparse
import math
import os
import sys
import webbrowser
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ep_planner.cli.arguments import add_robot, add_scene
from ep_planner.errors import ErrorCode, PlanningError

if TYPE_CHECKING:
    from ep_planner.planning.planner import Planner
    from ep_planner.viewer.situation import Situation
    from ep_planner.viewer.viewer import Viewer


def add_parser(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "view",
        help="show a robot and its motion in the browser, and plan by dragging",
        description="Serve the 3D viewer until Ctrl-C. With no files, it shows the demo cell.",
    )
    add_robot(command, required=False)
    add_scene(command)
    command.add_argument("--request", type=Path, help="a moveit_msgs/MotionPlanRequest as YAML, or a saved problem")
    command.add_argument("--trajectory", type=Path, nargs="+", help="to prove and play, one after another")
    command.add_argument("--host", help="the address to listen on; 127.0.0.1 by default")
    command.add_argument("--port", type=int, help="the first port to try; 8080 by default")
    command.add_argument("--no-browser", action="store_true", help="only print the page's address")
    return command


def run(arguments: argparse.Namespace) -> int:
    viewer = _open(arguments)
    has_display = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if has_display and not arguments.no_browser:  # with none, it would start a text browser in this terminal
        webbrowser.open(viewer.url)
    viewer.wait()
    return 0


def _open(arguments: argparse.Namespace) -> "Viewer":
    from ep_planner.cli.problem import read_problem
    from ep_planner.formats.trajectory_files import load_trajectory
    from ep_planner.viewer.demo import demo_cell
    from ep_planner.viewer.showing import require_viser, show
    from ep_planner.viewer.situation import first_situation

    require_viser()
    given = vars(arguments)
    address = {name: given[name] for name in ("host", "port") if given[name] is not None}
    if not any(given[name] for name in ("urdf", "srdf", "limits", "xacro_args", "scene", "request", "trajectory")):
        robot, demo, cell = demo_cell()
        return show(robot, cell, request=demo, block=False, **address)
    planner, request, scene = read_problem(arguments)
    trajectories = [load_trajectory(path) for path in arguments.trajectory or ()]
    error = _first_fault(planner, first_situation(planner.robot, scene, trajectories, request, None))
    return show(planner, scene, trajectories, request=request, error=error, block=False, **address)


def _first_fault(planner: "Planner", situation: "Situation") -> PlanningError | None:
    """Of the trajectories in turn, with its time on their common clock."""
    for trajectory, _, begin, before in situation.timeline.stages:
        planner.warm_up()
        try:
            request = replace(situation.request, start=before, time_limit=math.inf)
            planner.certify(trajectory, request, situation.scene_at(begin))
        except PlanningError as error:
            error.time = begin + (error.time or trajectory.duration * (error.code is ErrorCode.GOAL_IN_COLLISION))
            return error
    return None
