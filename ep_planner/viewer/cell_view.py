"""The robot, its loads, the obstacles and the tool's path, in viser's scene."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ep_planner._jit import Floats
from ep_planner.formats.visuals import read_visuals
from ep_planner.robot.description import JointValues
from ep_planner.robot.model import solid_radius
from ep_planner.robot.obstacle_pairs import obstacle_frames
from ep_planner.viewer.drawing import RED, Colour, Drawing, linear
from ep_planner.viewer.planning_thread import AMPLE_CLEARANCE, ToolTrace
from ep_planner.viewer.situation import Situation

LINK, LOAD, OBSTACLE, MOVING = (150, 156, 166), (20, 140, 130), (150, 120, 80), (156, 81, 216)
CLEARANCE_COLOURS = RED, (245, 190, 30), (30, 170, 80)  # evenly from contact to AMPLE_CLEARANCE
OBSTACLE_OPACITY = 0.9


class CellView:
    def __init__(self, scene: Any, situation: Situation) -> None:
        """Nothing takes clicks, since a handle inside such a solid could not be grasped."""
        self._scene, robot, cell = scene, situation.robot, situation.scene
        self._paths: list[Any] = []
        self._links = {
            name: Drawing(scene, f"/links/{i}", [(solid, _colour(rgb)) for solid, rgb in visuals])
            for i, (name, visuals) in enumerate(read_visuals(robot).items())
            if visuals
        }
        self._loads = {
            name: Drawing(scene, f"/loads/{i}", [(solid, LOAD) for solid in held.solids])
            for i, (name, held) in enumerate(cell.attached.items())
        }
        self._obstacles = {}
        for i, (name, item) in enumerate(cell.objects.items()):
            parts = [(solid, MOVING if name in cell.obstacle_motions else OBSTACLE) for solid in item.solids]
            self._obstacles[name] = Drawing(scene, f"/obstacles/{i}", parts, OBSTACLE_OPACITY)

    def place_robot(self, situation: Situation, positions: JointValues) -> None:
        robot, scene, poses = situation.robot, situation.scene, situation.robot.link_poses(positions)
        for name, drawing in self._links.items():
            drawing.place(poses[name])
        for name, drawing in self._loads.items():
            drawing.place(poses[scene.attached[name].link] @ scene.attached[name].pose_in_link(robot, scene.frames))

    def place_obstacles(self, situation: Situation, time: float) -> None:
        scene = situation.scene
        frames = obstacle_frames(situation.robot, scene, scene.obstacles, situation.request.start)
        for name, drawing in self._obstacles.items():
            (frame, pose, _), motion = scene.objects[name], scene.obstacle_motions.get(name)
            T_frame_object = (motion.moved(pose, time) if motion else pose).matrix
            drawing.place(frames[frame] @ T_frame_object if frame in frames else T_frame_object)

    def mark(self, names: Collection[str]) -> None:
        for name, drawing in (*self._links.items(), *self._loads.items(), *self._obstacles.items()):
            drawing.mark(name in names)

    def draw_paths(self, traces: Sequence[ToolTrace]) -> None:
        for path in self._paths:
            path.remove()
        self._paths = [self._path(f"/paths/{i}", trace) for i, trace in enumerate(traces)]

    def _path(self, name: str, trace: ToolTrace) -> Any:
        levels = np.linspace(0.0, AMPLE_CLEARANCE, len(CLEARANCE_COLOURS))
        colours = np.column_stack(
            [np.interp(trace.clearances, levels, part) for part in np.transpose(CLEARANCE_COLOURS)]
        )
        ends = np.column_stack([np.arange(len(colours) - 1), np.arange(1, len(colours))])
        shades = linear(colours[ends])
        return self._scene.add_line_segments(name, trace.points[ends], shades, thickness=5, thickness_units="screen")


def extent(situation: Situation) -> tuple[Floats, float]:
    """The middle of what the robot sweeps, and a radius around it."""
    robot, timeline = situation.robot, situation.timeline
    poses = [robot.link_poses(timeline.at(time).positions) for time in np.linspace(0, timeline.duration, 9)]
    goal = situation.frames()[situation.handle.frame] @ situation.handle.pose.matrix
    points = np.array([goal[:3, 3], *(pose[:3, 3] for links in poses for pose in links.values())])
    girth = max((solid_radius(solid) for link in robot.links.values() for solid in link.solids), default=0.1)
    return (points.min(axis=0) + points.max(axis=0)) / 2, float(np.linalg.norm(np.ptp(points, axis=0)) + girth) / 2


def _colour(rgb: Sequence[float] | None) -> Colour:
    return LINK if rgb is None else tuple(round(255 * part) for part in rgb)
