"""The `ep-planner` command."""

import argparse
import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ep_planner.errors import InputError, PlanningError

if TYPE_CHECKING:
    from ep_planner.planning.request import Request
    from ep_planner.robot.model import Robot

__all__ = ["main"]

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
_PATIENCE = 8.0  # s of warming up, past which the kernels are being compiled rather than loaded
_PICTURES = (".png", ".svg", ".pdf")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 0 when done, 1 for no plan or a faulty robot, 2 for bad input."""
    logging.basicConfig(format="ep-planner: warning: %(message)s")
    try:
        arguments = _parser().parse_args(argv)
    except SystemExit as stop:  # argparse has printed the help or the mistake
        return _BAD_INPUT if stop.code else 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return _plan(arguments) if arguments.command == "plan" else _check(arguments)
    except (InputError, PlanningError) as error:
        _say(f"{error} [{error.code.name}]")
        return _BAD_INPUT if isinstance(error, InputError) else _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED


def _say(message: object) -> None:
    print(f"ep-planner: {message}", file=sys.stderr)


class _Once(argparse.Action):
    """Refuses an option that is given twice, where argparse would drop the first scene or payload."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option_string: Any = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "is given twice: keep one")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    """Takes options by their whole names only, since a later option could make a short form ambiguous."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        self.register("action", None, _Once)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ep-planner", description="Certified, nearly time-optimal arm trajectories.")
    commands = parser.add_subparsers(dest="command", required=True)
    plan = commands.add_parser(
        "plan",
        help="plan one motion from files",
        description="Plan one motion, proven clear of obstacles and within limits on the curve that a controller runs.",
        epilog="Exits 0 with a trajectory, 1 when there is no plan, 2 for bad input. A failure leaves --out untouched.",
    )
    check = commands.add_parser(
        "check",
        help="report what is understood of a robot, and what is wrong",
        description="Print a robot's limits, assumed defaults, groups, named states, ignored pairs and faults.",
        epilog="Exits 0 for a sound robot, 1 when it has faults, 2 when it cannot be read.",
    )
    for command in (plan, check):
        command.add_argument("--urdf", required=True, type=Path, help="the robot, as URDF or xacro")
        command.add_argument("--srdf", type=Path, help="its groups, named states, and pairs that are not checked")
        command.add_argument("--limits", type=Path, help="MoveIt's joint_limits.yaml")
        command.add_argument(
            "--xacro-args",
            nargs="+",
            action="extend",
            default=[],
            type=_assignment,
            metavar="NAME:=VALUE",
            help="arguments for the URDF's and the SRDF's xacro",
        )
    plan.add_argument("--scene", type=Path, help="a moveit_msgs/PlanningScene as YAML, or a .scene file")
    plan.add_argument("--request", required=True, type=Path, help="a moveit_msgs/MotionPlanRequest, as YAML")
    plan.add_argument("--out", required=True, type=Path, help="where to write the trajectory_msgs/JointTrajectory")
    plan.add_argument("--plot", type=Path, help=f"where to save a picture of the motion ({', '.join(_PICTURES)})")
    plan.add_argument("--objective", choices=("time", "energy"), help="what to minimise; time by default")
    plan.add_argument("--duration", type=float, metavar="S", help="how long the motion takes")
    plan.add_argument(
        "--payload",
        nargs="+",
        metavar=("LINK KG", "X Y Z"),
        help="a point mass on a link, at its origin or at a place in its frame",
    )
    plan.add_argument("--no-torque-limits", action="store_true", help="leave the effort limits unchecked")
    plan.add_argument("--feed-forward", action="store_true", help="write each point's torques as its effort")
    plan.add_argument("--refuse-caveats", action="store_true", help="fail if anything is left unproven or assumed")
    return parser


def _with_payload(request: "Request", words: Sequence[str]) -> "Request":
    from ep_planner.geometry.inertia import Inertia

    if request.max_tool_speed is not None and request.tool_link != words[0]:
        raise InputError(f"--payload is on {words[0]!r}: the request's cap on the tool's speed must name that link too")
    try:
        mass, *centre = map(float, words[1:])
    except ValueError:
        raise InputError(f"--payload is {' '.join(words)}: write LINK KG, or LINK KG X Y Z") from None
    return replace(request, tool_link=words[0], payload=Inertia(mass, centre or (0.0, 0.0, 0.0)))


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} has no value: write NAME:=VALUE")
    return name.removesuffix(":"), value


def _load_robot(arguments: argparse.Namespace) -> "Robot":
    from ep_planner.formats.robot import load_robot

    return load_robot(arguments.urdf, arguments.srdf, arguments.limits, xacro_args=dict(arguments.xacro_args))


def _check(arguments: argparse.Namespace) -> int:
    from ep_planner.formats.report import Report

    report = Report(_load_robot(arguments))
    encoding = sys.stdout.encoding or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding))
    return _FAILED if report.faults else 0


def _check_outputs(arguments: argparse.Namespace) -> None:
    """Find what would go wrong after planning, and what would overwrite an input."""
    paths = {name: path for name, path in vars(arguments).items() if isinstance(path, Path)}
    outputs = [name for name in ("out", "plot") if name in paths]
    for name in outputs:
        if os.path.isdir(paths[name]) or not os.path.isdir(paths[name].parent):
            raise InputError(f"--{name} is {paths[name]}: name a file, in a folder that exists")
    for name, other in product(outputs, paths):
        if name != other and os.path.realpath(paths[name]) == os.path.realpath(paths[other]):
            raise InputError(f"--{name} and --{other} are both {paths[name]}: give --{name} a file of its own")
    if arguments.plot and arguments.plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot is {arguments.plot}: end its name with one of {', '.join(_PICTURES)}")


def _plan(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments)
    # Imported here, so that --help and a mistaken option do not wait for numba.
    import ep_planner as ep
    from ep_planner.formats.trajectory import save_trajectory

    robot = _load_robot(arguments)
    request = ep.load_request(arguments.request, robot)
    request = replace(request, objective=arguments.objective or "time", duration=arguments.duration)
    request = _with_payload(request, arguments.payload) if arguments.payload else request
    scene = ep.load_scene(arguments.scene) if arguments.scene else ep.Scene()
    options = ep.Options(
        torque_limits=not arguments.no_torque_limits,
        feed_forward=arguments.feed_forward,
        refuse_caveats=arguments.refuse_caveats,
    )
    planner = ep.Planner(robot, options)
    notice = threading.Timer(_PATIENCE, _say, ["compiling the kernels; later runs will start quickly"])
    notice.start()
    try:
        planner.warm_up()
    finally:
        notice.cancel()
    began = time.perf_counter()
    trajectory = planner.plan(request, scene)
    seconds = time.perf_counter() - began
    if arguments.plot:
        from ep_planner.collision.scene import with_attached
        from ep_planner.plotting import plot_motion

        plot_motion(robot, trajectory, with_attached(scene, request.attached), arguments.plot, start=request.start)
    save_trajectory(trajectory, arguments.out)
    _say(
        f"planned in {1e3 * seconds:.1f} ms: {trajectory.duration:.3f} s of motion in {len(trajectory.times)} points,"
        f" with a proven clearance of {1e3 * trajectory.clearance:.1f} mm"
    )
    for caveat in trajectory.caveats:
        _say(f"caveat: {caveat}")
    return 0
