"""What is worked out once for a robot, once for each of its joint groups, and once for each version of a scene."""

import warnings
from collections.abc import Sequence
from functools import lru_cache, partial

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import InputError
from ep_planner.planning.certificate.caveats import robot_caveats
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.options import Options
from ep_planner.planning.problem.effort_limits import EffortLimits
from ep_planner.planning.problem.start import require_positions
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.description import JointValues
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.model import Robot
from ep_planner.robot.pairs import self_pairs

MOST_GROUPS = 64  # that are kept


class PreparedGroup:
    """A joint group, the caveats that its robot's files leave, and the scene that was last prepared for it."""

    def __init__(self, robot: Robot, geometry: Geometry, names: tuple[str, ...]) -> None:
        if not names or len(set(names)) < len(names):
            raise InputError(f"the joints {list(names)} must be at least one, and each named once")
        if assumed := {name: rates for name in names if (rates := robot.assumed_limits.get(name))}:
            joints = ", ".join(f"{name} ({', '.join(rates)})" for name, rates in assumed.items())
            keys = " and ".join(sorted({f"max_{rate}" for rates in assumed.values() for rate in rates}))
            warnings.warn(f"planning on assumed limits for {joints}: set {keys} in joint_limits.yaml", stacklevel=2)
        self.group = JointGroup(robot, names)
        self.caveats = robot_caveats(self.group, geometry)
        self.model: CollisionModel | None = None


class PreparedRobot:
    """Several threads may use it at once. What it keeps saves time, and never changes a result."""

    def __init__(self, robot: Robot, torque_limits: bool) -> None:
        self.robot, self.geometry = robot, Geometry(robot)
        self.self_pairs = self_pairs(robot, self.geometry)
        self.carrying_joints = [name for name, reach in robot.reach.items() if reach]
        self.effort_limits = EffortLimits(robot, torque_limits)
        self.group = lru_cache(maxsize=MOST_GROUPS)(partial(PreparedGroup, robot, self.geometry))

    def collision_checker(
        self, names: tuple[str, ...], given: JointValues, scene: Scene, options: Options, rests: Sequence[Floats] = ()
    ) -> CollisionChecker:
        """For a motion of these joints, with the robot at the `given` positions or else at the scene's."""
        prepared, positions = self.group(names), {**scene.joint_positions, **given}
        require_positions([*names, *self.carrying_joints], positions)
        model = prepared.model
        if model is None or not model.is_for(scene, positions, options.padding):
            model = CollisionModel(prepared.group, self.geometry, self.self_pairs, scene, positions, options.padding)
            prepared.model = model
        return CollisionChecker(model, scene, positions, options, rests)
