"""A scene at one instant, prepared for checking states against every pair."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from ep_planner.collision.scene import Scene, without_motion
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.margins import CONTACT
from ep_planner.planning.model.rooms import find_rooms, hollowed
from ep_planner.planning.problem.prepared_robot import MOST_GROUPS, PreparedRobot
from ep_planner.robot.bodies import World
from ep_planner.robot.description import JointValues
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.kinematics import Tree


class StillScene:
    """
    Attributes:
        pairs: all that are checked, whether or not the model's group moves them.
        required: (P,) the least distance of each in a valid state.
    """

    def __init__(self, model: CollisionModel, rooms: Sequence[int] = ()) -> None:
        self._rooms = list(rooms)
        self.model, self.pairs = model, np.concatenate([model.still_pairs, model.pairs])
        self.required = model.padding_of(self.pairs) + CONTACT

    def world(self, tree: Tree) -> World:
        world = World(tree, self.model.geometry.bodies, self.model.obstacles, self.pairs)
        return hollowed(world, self._rooms) if self._rooms else world

    def names(self, pair: int) -> tuple[str, str]:
        first, second = self.pairs[pair]
        return self.model.names[first], self.model.names[second]


class StillScenes:
    """Keeps the scene that was prepared last. Several threads may use it at once."""

    def __init__(self, prepared: PreparedRobot) -> None:
        self.prepared, self.robot = prepared, prepared.robot
        self.group = lru_cache(maxsize=MOST_GROUPS)(partial(JointGroup, prepared.robot))
        self._last: dict[str, StillScene] = {}

    def of(self, use: str, group: JointGroup, scene: Scene, positions: JointValues, padding: float) -> StillScene:
        """Moving obstacles stand where they are at time zero. One scene is kept for each `use`."""
        scene, still = without_motion(scene) if scene.obstacle_motions else scene, self._last.get(use)
        if still is None or still.model.group is not group or not still.model.is_for(scene, positions, padding):
            model = CollisionModel(group, self.prepared.geometry, self.prepared.self_pairs, scene, positions, padding)
            still = self._last[use] = StillScene(model)
        if scene.possible_rooms:
            q_robot = self.robot.configuration(positions)
            rooms = find_rooms(still.model, still.world(group.tree_at(q_robot)), q_robot[group.q_index])
            return StillScene(still.model, rooms)
        return still
