"""The 3D view: the robot along its motion, the tool's path, and the obstacles."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.plotting.figures import BLUE, RED
from ep_planner.plotting.surfaces import ELEVATION, cropped, moved, shaded, triangles_of
from ep_planner.robot.model import Robot

Poses = Mapping[str, Floats]

_START, _OBSTACLE, _MOVING = "#9aa5b1", "#e8a33d", "#9c51d8"
_GHOSTS = 4
_GRAIN = 1 / 30  # of the view's width: faces are drawn far to near, which needs small ones
_SURROUND = 0.3  # of the motion's extent: obstacles are cut off that far from it


def draw_workspace(
    space: Any, robot: Robot, scene: Scene, times: Floats, poses: Sequence[Poses], tools: list[str]
) -> None:
    skins = {name: triangles_of(robot.links[name].solids) for name in robot.link_names}
    for held in scene.attached.values():
        load = moved(held.pose_in_link(robot, scene.frames), triangles_of(held.solids))
        skins[held.link] = np.concatenate([skins[held.link], load])
    moving = [name for name in skins if not all(np.allclose(pose[name], poses[0][name]) for pose in poses[::10])]

    def body(pose: Poses, links: Iterable[str]) -> Floats:
        return np.concatenate([np.empty((0, 3, 3)), *(moved(pose[name], skins[name]) for name in links)])

    ghosts = [body(poses[i], moving) for i in np.linspace(0, len(poses) - 1, _GHOSTS + 2).astype(int)[1:-1]]
    layers = [(body(poses[0], moving), _START, 1.0), (body(poses[-1], skins), BLUE, 1.0)]
    layers += [(ghost, BLUE, 0.2) for ghost in ghosts]
    paths = [np.array([pose[tool][:3, 3] for pose in poses]) for tool in tools]
    swept = np.concatenate([*paths, *(layer[0].reshape(-1, 3) for layer in layers)])
    extent = max(np.ptp(swept, axis=0).max(), 0.01)
    around = swept.min(axis=0) - _SURROUND * extent, swept.max(axis=0) + _SURROUND * extent
    obstacles = cropped(_obstacle_triangles(scene, poses[0]), *around)
    courses, passing = _passing(scene, poses[0], times, *around)
    layers += [(obstacles, _OBSTACLE, 0.5), (cropped(passing, *around), _MOVING, 0.6)]

    shown = np.concatenate([swept, *(layer[0].reshape(-1, 3) for layer in layers[-2:])])
    low, high = shown.min(axis=0) - 0.02 * extent, shown.max(axis=0) + 0.02 * extent
    azimuth = _azimuth(paths[0])
    faces, colours = zip(*(shaded(*layer, azimuth, _GRAIN * (high - low).max()) for layer in layers), strict=True)
    if sum(map(len, faces)):
        fills = np.concatenate(colours)
        seams = fills * (fills[:, 3:] == 1)  # outlines close the hairlines between opaque faces
        space.add_collection3d(
            Poly3DCollection(np.concatenate(faces), facecolors=fills, edgecolors=seams, linewidths=0.3)
        )
    for points in paths:
        space.plot(*points.T, color=RED, linewidth=2, marker="o", markersize=5, markevery=[0, -1], zorder=3)
        space.plot(*points.T[:2], low[2], color=RED, linewidth=1, alpha=0.25, zorder=0)
    for course in courses:
        space.plot(*course.T, color=_MOVING, linewidth=1.5, linestyle="--", zorder=3)

    for axis, letter, ends in zip((space.xaxis, space.yaxis, space.zaxis), "xyz", np.c_[low, high], strict=True):
        space.set(**{f"{letter}lim": tuple(ends), f"{letter}label": f"{letter} (m)"})
        axis.set_pane_color((0.97, 0.97, 0.98, 1.0))
    space.locator_params(nbins=5)
    space.set_box_aspect(high - low)
    space.view_init(ELEVATION, azimuth)
    keys: list[Any] = [Patch(color=_START, label="start"), Patch(color=BLUE, label="goal")]
    keys += [Patch(color=_OBSTACLE, alpha=0.5, label="obstacles"), Line2D([], [], color=RED, label="tool path")]
    keys += [Patch(color=_MOVING, alpha=0.6, label="moving obstacles")] * bool(courses)
    space.figure.legend(handles=keys, loc="lower left", ncols=5, frameon=False)


def tool_links(robot: Robot, names: Iterable[str], pose: Poses) -> list[str]:
    """For each chain of moving joints, the link furthest beyond its last joint."""
    above, moving = {joint.child: joint for joint in robot.joints.values()}, set(names)
    carried: dict[str, list[str]] = {}
    inner: set[str] = set()
    for name in robot.link_names:
        carriers, link = [], name
        while link in above:
            carriers += [link] * (above[link].name in moving)
            link = above[link].parent
        if carriers:
            carried.setdefault(carriers[0], []).append(name)
            inner.update(carriers[1:])
    return [
        max(links, key=lambda link: float(np.linalg.norm(pose[link][:3, 3] - pose[wrist][:3, 3])))
        for wrist, links in carried.items()
        if wrist not in inner
    ]


def _azimuth(path: Floats) -> float:
    """Degrees: nearly square to the tool's travel, from the side that it bulges towards."""
    dx, dy, _ = path[-1] - path[0]
    side = 1.0 if np.dot(path.mean(axis=0)[:2], (dy, -dx)) >= 0 else -1.0
    quadrant = math.floor(math.degrees(math.atan2(-side * dx, side * dy)) / 90 + 0.5)
    return 90.0 * quadrant + 25.0  # never along an axis, whose ticks would pile up


def _frame(scene: Scene, start: Poses, obstacle: str) -> Floats:
    frame = scene.frame_of(obstacle)
    return start.get(frame, scene.frames[frame].matrix if frame in scene.frames else np.eye(4))


def _obstacle_triangles(scene: Scene, start: Poses) -> Floats:
    standing = ((name, solids) for name, solids in scene.obstacles.items() if name not in scene.obstacle_motions)
    parts = [moved(_frame(scene, start, name), triangles_of(solids)) for name, solids in standing]
    return np.concatenate([np.empty((0, 3, 3)), *parts])


def _passing(scene: Scene, start: Poses, times: Floats, low: Floats, high: Floats) -> tuple[list[Floats], Floats]:
    """The course of each moving obstacle between two corners, and their triangles at a few places on it."""
    courses, parts = [], [np.empty((0, 3, 3))]
    for name, motion in scene.obstacle_motions.items():
        pose = scene.pose_of(name)
        own = moved(np.linalg.inv(pose.matrix).astype(float), triangles_of(scene.obstacles[name]))
        course = np.array([_frame(scene, start, name) @ motion.moved(pose, time).matrix for time in times.tolist()])
        within = ((low <= course[:, :3, 3]) & (course[:, :3, 3] <= high)).all(axis=1)
        course = course[within] if within.any() else course[:1]  # a large one may still reach into the view
        courses += [course[:, :3, 3]] if within.any() else []
        parts += [moved(course[int(share * (len(course) - 1))], own) for share in (0.2, 0.5, 0.8)]
    return courses, np.concatenate(parts)
