"""Where the tests' robots are, and MoveIt messages in few words."""

from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]
SHARED = CHECKOUT.parent / "shared"
DEMO_ARM = CHECKOUT / "resource" / "demo_arm"
DEMO_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")


class RobotFiles(NamedTuple):
    urdf: Path
    srdf: Path
    limits: Path

    @classmethod
    def in_folder(cls, folder):
        return cls(folder / f"{folder.name}.urdf", folder / f"{folder.name}.srdf", folder / "joint_limits.yaml")

    def load(self):
        from ep_planner.formats.robot import load_robot

        return load_robot(*self)

    def referee(self):
        from referee import Referee

        return Referee(*self)


def obstacle(name, kind, dimensions, position, orientation=(0, 0, 0, 1)):
    """A moveit_msgs/CollisionObject of one primitive."""
    return {
        "id": name,
        "primitives": [{"type": kind, "dimensions": [float(size) for size in dimensions]}],
        "primitive_poses": [{"position": list(map(float, position)), "orientation": list(map(float, orientation))}],
    }


def scene_message(*obstacles):
    return {"world": {"collision_objects": list(obstacles)}}


def request_message(names, start, goal, velocity=(), **fields):
    """A moveit_msgs/MotionPlanRequest from one list of positions to another."""
    state = {"name": list(names), "position": list(map(float, start)), "velocity": list(map(float, velocity))}
    wanted = [{"joint_name": name, "position": float(value)} for name, value in zip(names, goal, strict=True)]
    return {"start_state": {"joint_state": state}, "goal_constraints": [{"joint_constraints": wanted}], **fields}


def points(trajectory):
    """A trajectory as the referee takes it."""
    t = trajectory
    return t.joint_names, t.times, t.positions, t.velocities, t.accelerations
