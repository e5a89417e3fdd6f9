"""The handles by which the goal and an obstacle are dragged."""

from collections.abc import Callable
from typing import Any

from ep_planner.collision.shapes import Pose
from ep_planner.viewer.drawing import pose_of, set_pose
from ep_planner.viewer.situation import Situation

Edit = Callable[[Situation], Situation]


class Handles:
    """`change` applies an edit to the situation. Edits read a handle's latest pose, as events may come out of order."""

    def __init__(self, server: Any, situation: Situation, size: float, change: Callable[[Edit], None]) -> None:
        self._selected: str | None = None
        look = {"scale": size, "depth_test": False}
        self._names = {f"{i + 1}: {name}": name for i, name in enumerate(situation.scene.objects)}
        self._goal = server.scene.add_transform_controls("/goal", **look)
        self._obstacle = server.scene.add_transform_controls("/obstacle", visible=False, **look)
        self._numbers = server.gui.add_vector3("Goal (m)", (0.0, 0.0, 0.0), step=0.001)
        self._choice = server.gui.add_dropdown("Drag obstacle", ["none", *self._names])
        self.place(situation)
        self._goal.on_update(lambda _: change(self._goal_dragged))
        self._obstacle.on_update(lambda _: change(self._obstacle_dragged))
        self._numbers.on_update(lambda event: change(self._goal_typed) if event.client else None)
        self._choice.on_update(lambda _: change(self._obstacle_chosen))

    def place(self, situation: Situation) -> None:
        """Where the situation has the goal and the chosen obstacle."""
        handle = situation.handle
        set_pose(self._goal, Pose.from_matrix(situation.frames()[handle.frame] @ handle.pose.matrix))
        self._numbers.value = pose_of(self._goal).position
        self._obstacle_chosen(situation)

    def _goal_dragged(self, situation: Situation) -> Situation:
        self._numbers.value = (pose := pose_of(self._goal)).position
        return situation.with_goal_at(pose)

    def _goal_typed(self, situation: Situation) -> Situation:
        set_pose(self._goal, pose := Pose(self._numbers.value, pose_of(self._goal).quat_xyzw))
        return situation.with_goal_at(pose)

    def _obstacle_chosen(self, situation: Situation) -> Situation:
        name = self._selected = self._names.get(self._choice.value)
        if name is not None:
            frame, pose, _ = situation.scene.objects[name]
            set_pose(self._obstacle, Pose.from_matrix(situation.frames()[frame] @ pose.matrix))
        self._obstacle.visible = name is not None
        return situation

    def _obstacle_dragged(self, situation: Situation) -> Situation:
        if self._selected is None:
            return situation
        return situation.with_obstacle_at(self._selected, pose_of(self._obstacle))
