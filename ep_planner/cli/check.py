"""`ep-planner check`: what is understood of a robot, and what is wrong with it."""

import argparse
import sys
from typing import Any

from ep_planner.cli.arguments import add_robot, read_robot
from ep_planner.cli.console import FAILED


def add_parser(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "check",
        help="report what is understood of a robot, and what is wrong",
        description="Print a robot's limits, assumed defaults, groups, named states, ignored pairs and faults.",
        epilog="Exits 0 for a sound robot, 1 when it has faults, 2 when it cannot be read.",
    )
    add_robot(command)
    return command


def run(arguments: argparse.Namespace) -> int:
    from ep_planner.formats.report import Report

    report = Report(read_robot(arguments))
    encoding = sys.stdout.encoding or "utf-8"
    print(str(report).encode(encoding, "backslashreplace").decode(encoding))
    return FAILED if report.faults else 0
