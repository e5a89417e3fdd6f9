"""Our nodes as child processes that cannot reach a real robot, for the demo and the tests."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from ament_index_python.packages import get_package_prefix

EXIT_TIME = 10.0  # s that a node gets to end by itself


def isolation() -> dict[str, str]:
    """Environment variables that keep DDS on this host, and off the domain that is in use."""
    domains = [str(domain) for domain in range(60, 100) if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    return {
        "ROS_DOMAIN_ID": secrets.choice(domains),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "1" if os.environ.get("ROS_DISTRO") == "humble" else "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    }


class Sandbox:
    """Nodes in a namespace of their own, ended on leaving the `with` block. Apply `isolation()` first."""

    def __init__(self, name: str) -> None:
        self.namespace = f"/{name}_{secrets.token_hex(3)}"
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(
        self,
        executable: str,
        *files: Path,
        parameters: Mapping[str, Any],
        log: IO[bytes] | None = None,
        package: str = "ep_planner",
        arguments: Sequence[str] = (),
        wrapper: Sequence[str] = (),
    ) -> subprocess.Popen[bytes]:
        """Run one of a package's executables with these parameter files, and `parameters` over them.

        `arguments` are for the executable, and `wrapper` is a command that runs it.
        """
        program = str(Path(get_package_prefix(package), "lib", package, executable))
        command = [*wrapper, *([sys.executable] if package == "ep_planner" else []), program, *arguments]
        command += ["--ros-args", "-r", f"__ns:={self.namespace}"]
        for file in files:
            command += ["--params-file", str(file)]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        self.processes.append(subprocess.Popen(command, stdout=log, stderr=log))
        return self.processes[-1]

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(EXIT_TIME)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
