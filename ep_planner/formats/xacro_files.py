"""Expanding xacro. The library keeps global state and evaluates Python, so it runs in a process of its own."""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from ep_planner.errors import InputError
from ep_planner.formats.resources import find_package

MOST_SECONDS = 30.0  # for one file; a large cell takes about two


def expand_xacro(path: Path, arguments: Mapping[str, str]) -> tuple[str, set[str]]:
    """The XML that a file stands for, and the names of the arguments that it asked for."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", __name__],
            input=json.dumps([os.path.abspath(path), dict(arguments)]).encode(),
            capture_output=True,
            timeout=MOST_SECONDS,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"xacro has not finished in {MOST_SECONDS:g} s: look for a macro that never ends") from None
    remarks = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise InputError(f"xacro cannot expand it: {remarks.splitlines()[-1] if remarks else 'it was ended'}")
    if remarks:
        logging.getLogger(__name__).warning("%s: xacro says: %s", path, " ".join(remarks.split()))
    text, asked = json.loads(done.stdout)
    return text, set(asked)


class _Arguments(dict[str, str]):
    """Notes the names that are declared or read, so that a misspelt argument can be refused."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: set[object] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        if name not in self:
            raise InputError(f"the argument {name!r} has no default: give it as {name}:=VALUE")
        return super().__getitem__(name)


def _serve() -> None:
    """Answer `expand_xacro`. `$(find)` goes to the search that `package://` uses, which needs no ROS."""
    path, given = json.load(sys.stdin)
    index = sys.modules["ament_index_python.packages"] = ModuleType("ament_index_python.packages")
    vars(index)["get_package_share_directory"] = lambda name: str(find_package(name, Path(path).resolve().parent))
    import xacro

    arguments, answer, sys.stdout = _Arguments(given), sys.stdout, sys.stderr
    try:
        text = xacro.process_file(path, mappings=arguments).documentElement.toxml()
    except Exception as error:  # expressions raise whatever Python does
        cause: BaseException = error
        while inner := getattr(cause, "exc", None):
            cause = inner
        where = f" (in {xacro.filestack[-1]})" if xacro.filestack and xacro.filestack[-1] != path else ""
        sys.exit(" ".join(f"{cause if isinstance(cause, InputError) else error}{where}".split()))
    json.dump([text, list(arguments.asked)], answer)


if __name__ == "__main__":
    _serve()
