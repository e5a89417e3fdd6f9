"""The `ep-planner` command. Each subcommand is a module with `add_parser(commands)` and `run(arguments)`.

They import the planner only in `run`, so that --help and a mistaken option do not wait for numba.
"""

import argparse
import logging
import warnings
from collections.abc import Sequence

from ep_planner.cli import certify, check, plan, view
from ep_planner.cli.arguments import Parser
from ep_planner.cli.console import BAD_INPUT, FAILED, INTERRUPTED, say
from ep_planner.errors import InputError, PlanningError

__all__ = ["main"]

_COMMANDS = (plan, check, certify, view)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 0 when done, 1 for no plan, no proof or a fault, 2 for bad input."""
    logging.basicConfig(format="ep-planner: warning: %(message)s")
    try:
        arguments = _parser().parse_args(argv)
    except SystemExit as stop:  # argparse has printed the help or the mistake
        return BAD_INPUT if stop.code else 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            return int(arguments.run(arguments))
    except (InputError, PlanningError) as error:
        say(f"{error} [{error.code.name}]")
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="ep-planner", description="Certified, nearly time-optimal arm trajectories.")
    commands = parser.add_subparsers(dest="command", required=True)
    for command in _COMMANDS:
        command.add_parser(commands).set_defaults(run=command.run)
    return parser
