"""`ep-planner check`: what is understood of a robot, and what is wrong with it."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ep_planner.cli.arguments import add_robot, check_outputs, read_robot
from ep_planner.cli.console import FAILED, say
from ep_planner.errors import InputError


def add_parser(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "check",
        help="report what is understood of a robot, and what is wrong",
        description="Print a robot's limits, assumed defaults, groups, named states, ignored pairs and faults.",
        epilog="Exits 0 for a sound robot, 1 when it has faults, 2 when it cannot be read.",
    )
    add_robot(command)
    command.add_argument("--write-srdf", type=Path, metavar="NEW", help="write a first SRDF: groups, and exempt pairs")
    command.add_argument("--write-limits", type=Path, metavar="NEW", help="write a joint_limits.yaml to fill in")
    return command


def run(arguments: argparse.Namespace) -> int:
    _check_new_files(arguments)
    from ep_planner.formats.first_files import write_limits, write_srdf
    from ep_planner.formats.report import Report

    report = Report(robot := read_robot(arguments))
    encoding = sys.stdout.encoding or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding))
    for write, path in ((write_srdf, arguments.write_srdf), (write_limits, arguments.write_limits)):
        if path:
            write(robot, path)
            say(f"wrote {path}: read its comments before you use it")
    return FAILED if report.faults else 0


def _check_new_files(arguments: argparse.Namespace) -> None:
    check_outputs(arguments, "write-srdf", "write-limits")
    for name in ("srdf", "limits"):
        if (path := getattr(arguments, f"write_{name}")) and getattr(arguments, name):
            raise InputError(f"--write-{name} is for a robot that has no such file: leave out --{name}")
        if path and path.is_file():
            raise InputError(f"--write-{name} is {path}, which exists and may have been filled in: name a new file")
