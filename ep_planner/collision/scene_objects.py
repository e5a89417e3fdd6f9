"""An object of a scene, and the geometry of each edit to one.

`Scene`, MoveIt's scene messages and the node's obstacle messages all edit objects through these functions.
"""

from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.shapes import ORIGIN, Pose, Solid


class SceneObject(NamedTuple):
    frame: str
    pose: Pose  # of the object's own frame, in `frame`
    solids: tuple[Solid, ...]  # in its own frame

    def appended(self, solids: tuple[Solid, ...], pose: Pose) -> "SceneObject":
        """With more solids, whose own frame is at `pose` in `frame`. The object keeps its pose."""
        return self._replace(solids=self.solids + placed(relative(self.pose, pose), solids))

    def reparented(self, frame: str, T_new_old: Floats) -> "SceneObject":
        """In the same place, but posed in another frame, as when it is attached or detached."""
        return SceneObject(frame, Pose.from_matrix(T_new_old @ self.pose.matrix), self.solids)


def placed(pose: Pose, solids: tuple[Solid, ...]) -> tuple[Solid, ...]:
    """Solids of a frame at `pose`, posed in that frame's parent."""
    return solids if pose == ORIGIN else tuple(Solid(solid.shape, composed(pose, solid.pose)) for solid in solids)


def composed(first: Pose, second: Pose) -> Pose:
    """The product, to the last bit where either is the identity."""
    return first if second == ORIGIN else second if first == ORIGIN else first * second


def relative(frame: Pose, pose: Pose) -> Pose:
    """`pose` as seen from `frame`. Both are given in the same parent."""
    return Pose.from_matrix(np.linalg.inv(frame.matrix) @ pose.matrix)
