"""The MotionBenchMaker problems, as MoveIt messages. Importing this makes the tests' referee and robots importable."""

import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

ROBOTS = ("panda", "ur5")  # that every folder of problems has
TOOLS = {"panda": "panda_link8", "ur5": "ee_link", "fetch": "gripper_link"}


@dataclass(frozen=True)
class Problem:
    scenario: str
    number: int
    scene: dict
    request: dict

    @property
    def name(self) -> str:
        return f"{self.scenario}/{self.number}"

    @property
    def goal(self) -> dict[str, float]:
        return {c["joint_name"]: c["position"] for c in self.request["goal_constraints"][0]["joint_constraints"]}

    @property
    def start(self) -> dict[str, float]:
        state = self.request["start_state"]["joint_state"]
        return dict(zip(state["name"], state["position"], strict=True))

    @property
    def obstacles(self) -> list[dict]:
        return self.scene["world"]["collision_objects"]

    def ends(self, joints: list[str]) -> tuple[np.ndarray, np.ndarray]:
        return np.array([self.start[j] for j in joints], float), np.array([self.goal[j] for j in joints], float)

    def among(self, obstacles: list[dict]) -> "Problem":
        """The same request among other obstacles."""
        scene = self.scene | {"world": {"collision_objects": obstacles}}
        return Problem(self.scenario, self.number, scene, self.request)


def robots_in(folder: Path) -> list[str]:
    """With the Fetch, if the folder has it."""
    return [name for name in TOOLS if name in ROBOTS or (folder / name).is_dir()]


def load_problems(robot_folder: Path, every: int = 1) -> list[Problem]:
    """Every Nth problem of the folder's problems.tar.bz2, in order of scenario and number."""
    with tarfile.open(robot_folder / "problems.tar.bz2") as archive:
        texts = {Path(member.name): archive.extractfile(member).read() for member in archive if member.isfile()}
    problems = []
    for path in sorted(path for path in texts if path.match("scene*.yaml"))[::every]:
        number = path.stem.removeprefix("scene")
        files = path, path.with_name(f"request{number}.yaml")
        scene, request = (yaml.load(texts[file], yaml.CSafeLoader) for file in files)
        problems.append(Problem(path.parent.name.removesuffix(f"_{robot_folder.name}"), int(number), scene, request))
    return problems
