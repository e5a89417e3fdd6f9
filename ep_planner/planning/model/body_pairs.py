"""The pairs among a robot's own bodies and its loads, sorted by what a joint group and a scene's rules make of them."""

import numpy as np

from ep_planner._jit import Ints
from ep_planner.collision.scene import Scene, contact_rules
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.loads import Loaded
from ep_planner.robot.obstacle_pairs import split_allowed


class BodyPairs:
    """
    Attributes:
        pairs, still_pairs, allowed: as a `CollisionModel` has them.
        moved_bodies, still_bodies: those that the group moves, and the others that some joint moves. What is fixed to
            the root may rest on anything.
        is_remote: whether the bodies of each of `pairs` are more than two joints apart.
    """

    def __init__(self, group: JointGroup, loaded: Loaded, self_pairs: Ints, scene: Scene) -> None:
        self._group, self._geometry, self._rules = group, loaded.geometry, [dict(x) for x in contact_rules(scene)]
        frames, toward = loaded.geometry.bodies.frames, group.unplaced_tree.toward
        carriers = group.carriers[frames]
        checked, allowed = split_allowed(scene, loaded.geometry.owners, np.concatenate([self_pairs, loaded.pairs]))
        allowed, moves = np.concatenate([loaded.touch_pairs, allowed]), np.not_equal(*carriers[checked].T)
        self.pairs, self.still_pairs = checked[moves], checked[~moves]
        self.allowed = allowed[np.not_equal(*carriers[allowed].T)]
        self.moved_bodies, self.still_bodies = np.flatnonzero(carriers), np.flatnonzero((frames > 0) & (carriers == 0))
        first, second = frames[self.pairs].T
        self.is_remote = (toward[first, second] != second) & (toward[toward[first, second], second] != second)

    def is_for(self, group: JointGroup, loaded: Loaded, scene: Scene) -> bool:
        is_same_robot = group is self._group and loaded.geometry is self._geometry
        return is_same_robot and list(contact_rules(scene)) == self._rules
