"""`ep-planner plan`: one motion from files."""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ep_planner.cli.arguments import add_robot, check_outputs, read_robot, with_payload
from ep_planner.cli.console import say_proven, warm_up
from ep_planner.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")


def add_parser(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "plan",
        help="plan one motion from files",
        description="Plan one motion, proven clear of obstacles and within limits on the curve that a controller runs.",
        epilog="Exits 0 with a trajectory, 1 when there is no plan, 2 for bad input. A failure leaves --out untouched.",
    )
    add_robot(command)
    command.add_argument("--scene", type=Path, help="a moveit_msgs/PlanningScene as YAML, or a .scene file")
    command.add_argument("--request", required=True, type=Path, help="a moveit_msgs/MotionPlanRequest, as YAML")
    command.add_argument("--out", required=True, type=Path, help="where to write the trajectory_msgs/JointTrajectory")
    command.add_argument("--plot", type=Path, help=f"where to save a picture of the motion ({', '.join(_PICTURES)})")
    command.add_argument("--objective", choices=("time", "energy"), help="what to minimise; time by default")
    command.add_argument("--duration", type=float, metavar="S", help="how long the motion takes")
    command.add_argument(
        "--payload",
        nargs="+",
        metavar=("LINK KG", "X Y Z"),
        help="a point mass on a link, at its origin or at a place in its frame",
    )
    command.add_argument("--no-torque-limits", action="store_true", help="leave the effort limits unchecked")
    command.add_argument("--feed-forward", action="store_true", help="write each point's torques as its effort")
    command.add_argument("--refuse-caveats", action="store_true", help="fail if anything is left unproven or assumed")
    return command


def run(arguments: argparse.Namespace) -> int:
    check_outputs(arguments, "out", "plot")
    if arguments.plot and arguments.plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot is {arguments.plot}: end its name with one of {', '.join(_PICTURES)}")
    import ep_planner as ep
    from ep_planner.formats.trajectory import save_trajectory

    robot = read_robot(arguments)
    request = ep.load_request(arguments.request, robot)
    request = replace(request, objective=arguments.objective or "time", duration=arguments.duration)
    request = with_payload(request, arguments.payload) if arguments.payload else request
    scene = ep.load_scene(arguments.scene) if arguments.scene else ep.Scene()
    options = ep.Options(
        torque_limits=not arguments.no_torque_limits,
        feed_forward=arguments.feed_forward,
        refuse_caveats=arguments.refuse_caveats,
    )
    planner = ep.Planner(robot, options)
    warm_up(planner)
    began = time.perf_counter()
    trajectory = planner.plan(request, scene)
    seconds = time.perf_counter() - began
    if arguments.plot:
        from ep_planner.collision.scene import with_attached
        from ep_planner.plotting import plot_motion

        plot_motion(robot, trajectory, with_attached(scene, request.attached), arguments.plot, start=request.start)
    save_trajectory(trajectory, arguments.out)
    say_proven(f"planned in {1e3 * seconds:.1f} ms", trajectory)
    return 0
