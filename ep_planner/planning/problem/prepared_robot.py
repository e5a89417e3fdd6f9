"""What is worked out once for a robot, once for each of its joint groups, and once for each version of a scene."""

import math
import warnings
from collections.abc import Sequence
from functools import lru_cache, partial

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.errors import InputError
from ep_planner.planning.certificate.caveats import robot_caveats
from ep_planner.planning.deadline import NO_DEADLINE, Deadline
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.margins import LEVEL_SHARE
from ep_planner.planning.options import Options
from ep_planner.planning.problem.effort_limits import EffortLimits
from ep_planner.planning.problem.start import require_positions
from ep_planner.planning.request import START_TOLERANCE
from ep_planner.robot.bodies import Geometry
from ep_planner.robot.description import JointValues
from ep_planner.robot.extent import Extent
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.loads import load
from ep_planner.robot.model import Robot
from ep_planner.robot.pairs import self_pairs

MOST_GROUPS = 64  # that are kept
RADIUS_STEP = 0.25  # m to which the radius of a model is rounded up, so that it serves from one request to the next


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
        self.models: dict[bool, CollisionModel] = {}  # by whether it is for a motion within the limits


class PreparedRobot:
    """Several threads may use it at once. What it keeps saves time, and never changes a result."""

    def __init__(self, robot: Robot, torque_limits: bool) -> None:
        self.robot, self.geometry = robot, Geometry(robot)
        self.self_pairs = self_pairs(robot, self.geometry)
        self.carrying_joints = [name for name, reach in robot.reach.items() if reach]
        self.effort_limits = EffortLimits(robot, torque_limits)
        self._extent = Extent(robot, START_TOLERANCE)
        self.group = lru_cache(maxsize=MOST_GROUPS)(partial(PreparedGroup, robot, self.geometry))

    def collision_checker(
        self,
        names: tuple[str, ...],
        given: JointValues,
        scene: Scene,
        options: Options,
        rests: Sequence[Floats] = (),
        within_reach: bool = False,
        deadline: Deadline = NO_DEADLINE,
    ) -> CollisionChecker:
        """For a motion of these joints, with the robot at the `given` positions or else at the scene's.

        With `within_reach`, obstacles that no motion within the position limits comes near are left out.
        """
        prepared, positions = self.group(names), {**scene.joint_positions, **given}
        require_positions([*names, *self.carrying_joints], positions)
        q_robot, model = self.robot.configuration(positions), prepared.models.get(within_reach)
        radius = self._radius(q_robot, scene, options) if within_reach else math.inf
        if model is None or not model.is_for(scene, positions, options.padding, radius):
            robot = prepared.group, self.geometry, self.self_pairs
            model = CollisionModel(*robot, scene, positions, options.padding, radius, model, deadline)
            prepared.models[within_reach] = model
        return CollisionChecker(model, scene, positions, q_robot, options, rests)

    def _radius(self, q_robot: Floats, scene: Scene, options: Options) -> float:
        """Metres from the root, beyond which an obstacle bears neither on a motion nor on its reported clearance."""
        radius = self._extent.radius(load(self.robot, self.geometry, scene).geometry.bodies, q_robot)
        radius += options.margin / LEVEL_SHARE
        return RADIUS_STEP * math.ceil(radius / RADIUS_STEP) if radius < math.inf else math.inf
