"""The demo cell: an arm carries a part over a wall, past a crate and a scanned heap."""

from pathlib import Path

import numpy as np

from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Box, Cylinder, PointCloud, Pose
from ep_planner.formats.robot import load_robot
from ep_planner.geometry.inertia import Inertia
from ep_planner.planning.request import PoseGoal, Request
from ep_planner.robot.model import Robot

_ARM = Path(__file__).with_name("demo_arm")


def demo_cell() -> tuple[Robot, Request, Scene]:
    robot, scene = load_robot(_ARM / "demo_arm.urdf", _ARM / "demo_arm.srdf", _ARM / "joint_limits.yaml"), Scene()
    scene.add("table", Box(1.3, 1.7, 0.04), Pose((0.3, 0.0, -0.021)))
    scene.add("wall", Box(0.45, 0.04, 0.36), Pose((0.62, 0.0, 0.18)))
    scene.add("crate", Box(0.25, 0.25, 0.12), Pose((0.5, 0.45, 0.06)))
    scene.add("heap", PointCloud(_heap(), 0.004), Pose((0.02, 0.6, 0.0)))
    scene.attach("part", "tool0", Cylinder(0.025, 0.06), Pose((0.0, 0.0, 0.03)), inertia=Inertia(0.5))
    return robot, Request(robot.state("home"), PoseGoal("tool0", Pose((0.5, 0.45, 0.24), (1, 0, 0, 0))), "arm"), scene


def _heap() -> np.ndarray:
    xy = np.random.default_rng(0).normal(0.0, 0.07, (4000, 2)).clip(-0.2, 0.2)
    return np.column_stack([xy, 0.16 * np.exp(-(xy**2).sum(axis=1) / 0.012)])
