"""Pictures of a motion: the robot among its obstacles beside the joints' curves, and the bands of its tracking."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
import trimesh
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import (
    PLANE_EXTENT,
    Box,
    Capsule,
    Cone,
    Cylinder,
    Plane,
    PointCloud,
    Shape,
    Solid,
    Sphere,
    Voxels,
)
from ep_planner.formats.files import FilePath, write_atomically
from ep_planner.planning.trajectory import Trajectory
from ep_planner.robot.description import JointType, JointValues
from ep_planner.robot.model import Robot

if TYPE_CHECKING:
    from ep_planner.dynamics import Band, Tracking

__all__ = ["plot_motion", "plot_tracking"]

_Poses = Mapping[str, Floats]

_START, _GOAL, _OBSTACLE, _PATH = "#9aa5b1", "#2a78c2", "#e8a33d", "#c2255c"
_MOVING = "#9c51d8"
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "grid.color": "#e0e2e6"}
_TRACKING_GRID = {"left": 0.06, "right": 0.985, "bottom": 0.065, "top": 0.85, "wspace": 0.14, "hspace": 0.15}
_SAMPLES = 241
_BAND_POINTS = 400
_GHOSTS = 4
_ELEVATION = 24.0  # degrees
_GRAIN = 1 / 30  # of the view's width: faces are drawn far to near, which needs small ones
_SURROUND = 0.3  # of the motion's extent: obstacles are cut off that far from it
_MOST_CUBES = 3000
_MESH_CELLS = 20  # along a mesh, to which its vertices are merged for drawing


def plot_motion(
    robot: Robot, trajectory: Trajectory, scene: Scene | None, path: FilePath, start: JointValues | None = None
) -> None:
    """Save the picture, in the format that the file's suffix names.

    `start` gives positions by name for the joints that the trajectory does not move, laid over the scene's.
    """
    scene = scene or Scene()
    times = np.linspace(0.0, trajectory.duration, _SAMPLES)
    q, v, a = trajectory.sample(times)
    names, still = trajectory.joint_names, {**scene.joint_positions, **(start or {})}
    widths = [where.stop - where.start for where in map(robot.q_slice, names)]
    rows = (np.split(row, np.cumsum(widths)[:-1]) for row in q)
    poses = [robot.link_poses(still | dict(zip(names, map(tuple, row), strict=True))) for row in rows]

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(13, 7))
        clear = f", proven clear by {1e3 * trajectory.clearance:.1f} mm" if math.isfinite(trajectory.clearance) else ""
        figure.suptitle(f"{robot.name}: {trajectory.duration:.2f} s{clear}", x=0.02, ha="left", fontsize=14)
        space = figure.add_axes((0.0, 0.08, 0.58, 0.86), projection="3d", proj_type="ortho", computed_zorder=False)
        _draw_space(space, robot, scene, times, poses, _tools(robot, names, poses[0]))
        grid = figure.add_gridspec(3, 1, left=0.65, right=0.98, top=0.86, bottom=0.08, hspace=0.1)
        _draw_curves(grid.subplots(sharex=True), robot, names, times, (q, v, a))
        _save(figure, path)


def plot_tracking(tracking: "Tracking", path: FilePath) -> None:
    """Save the bands that `dynamics.track` found, in the format that the file's suffix names."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(13, 7.5))
        limited = f"; at their effort limits: {', '.join(tracking.saturated)}" if tracking.saturated else ""
        title = f"This motion needs a margin of {1e3 * tracking.margin:.1f} mm{limited}"
        figure.suptitle(title, x=0.01, ha="left", fontsize=14)
        (error, stray), (torque, clearance) = plots = figure.subplots(2, 2, sharex=True, gridspec_kw=_TRACKING_GRID)
        _draw_joint_bands(error, torque, tracking)
        _draw_band(stray, tracking.times, tracking.stray, 1e3, _GOAL)
        stray.axhline(1e3 * tracking.margin, color=_PATH, linestyle=":", label="margin needed")
        stray.set(ylabel="farthest point from its planned place (mm)", ylim=(0, 1.2e3 * tracking.margin or None))
        _draw_band(clearance, tracking.clearance_times, tracking.clearance, 1e3, _GOAL)
        clearance.plot(tracking.clearance_times, 1e3 * tracking.planned_clearance, color=_PATH, label="as planned")
        least, planned = 1e3 * tracking.clearance.lower.min(), 1e3 * tracking.planned_clearance.min()
        clearance.set(ylabel="clearance (mm)", ylim=(0, 3 * (planned + 1e3 * tracking.margin) or None))
        clearance.set_title(f"least clearance {least:.1f} mm, planned {planned:.1f} mm", loc="left")
        stray.set_title("darker bands have a higher membership", loc="left")
        for plot in plots.flat:
            plot.margins(x=0)
            plot.grid()
            plot.set_axisbelow(True)
            plot.spines[["top", "right"]].set_visible(False)
        for plot in (stray, clearance):
            plot.legend(frameon=False, loc="upper left")
        for plot in plots[-1]:
            plot.set_xlabel("time (s)")
        _save(figure, path)


def _save(figure: Figure, path: FilePath) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=Path(path).suffix[1:].lower() or "png", dpi=130)
    write_atomically(path, picture.getvalue())


def _draw_joint_bands(error: Any, torque: Any, tracking: "Tracking") -> None:
    """Torques are shares of their limits where every joint has one."""
    colours, limits = _colours(list(dict.fromkeys(tracking.labels))), tracking.effort_limits
    shares = bool(np.isfinite(limits).all())
    for i, name in enumerate(tracking.labels):
        _draw_band(error, tracking.times, tracking.error, 1e3, colours[name], i)
        _draw_band(torque, tracking.times, tracking.torque, 100 / limits[i] if shares else 1.0, colours[name], i)
    if shares:
        torque.hlines([-100, 100], 0, tracking.times[-1], color=_PATH, linestyle=":")
    error.set_ylabel("tracking error (mrad or mm)")
    torque.set_ylabel("torque (% of its limit)" if shares else "torque (N m or N)")
    _name_joints(error, colours, columns=5)


def _draw_band(plot: Any, times: Floats, band: "Band", scale: float, colour: Any, *column: int) -> None:
    """Neighbouring times are merged, keeping their extremes."""
    shade = 0.2 if column else 0.6  # the joints' bands lie over each other
    where: Any = (..., *column)
    starts = np.arange(0, len(times), -(-len(times) // _BAND_POINTS))
    lower = scale * np.minimum.reduceat(band.lower[where], starts, axis=1)
    upper = scale * np.maximum.reduceat(band.upper[where], starts, axis=1)
    for ends in zip(lower, upper, strict=True):
        plot.fill_between(times[starts], *ends, color=colour, alpha=shade / len(band.levels), linewidth=0)
    plot.plot(times[starts], np.c_[lower[0], upper[0]], color=colour, linewidth=1)


def _colours(names: Sequence[str]) -> dict[str, Any]:
    return dict(zip(names, cycle(matplotlib.color_sequences["tab10" if len(names) <= 10 else "tab20"])))


def _name_joints(plot: Any, colours: Mapping[str, Any], columns: int) -> None:
    lines = [Line2D([], [], color=colour) for colour in colours.values()]
    legend = plot.legend(
        lines, ["."] * len(lines), loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False
    )
    for text, name in zip(legend.get_texts(), colours, strict=True):
        text.set_text(name)  # a label passed to legend() is dropped if it starts with an underscore


def _draw_curves(plots: Any, robot: Robot, names: Sequence[str], times: Floats, curves: tuple[Floats, ...]) -> None:
    slides = {robot.joints[name].type is JointType.PRISMATIC for name in names}
    unit = " or ".join("m" if sliding else "rad" for sliding in sorted(slides))
    balls = any(robot.joints[name].type in (JointType.BALL, JointType.POINTING, JointType.FLOATING) for name in names)
    labels = f"position ({unit}{' or quaternion' * balls})", f"velocity ({unit}/s)", f"acceleration ({unit}/s²)"
    colours = _colours(names)
    for plot, values, label, place in zip(plots, curves, labels, (robot.q_slice, *[robot.v_slice] * 2), strict=True):
        plot.set_prop_cycle(color=[colours[name] for name in names for _ in range(place(name).start, place(name).stop)])
        plot.plot(times, values, linewidth=1.5)
        plot.set_ylabel(label)
        plot.margins(x=0)
        plot.grid()
        plot.spines[["top", "right"]].set_visible(False)
    plots[-1].set_xlabel("time (s)")
    _name_joints(plots[0], colours, columns=3)


def _draw_space(
    space: Any, robot: Robot, scene: Scene, times: Floats, poses: Sequence[_Poses], tools: list[str]
) -> None:
    skins = {name: _triangles(robot.links[name].solids) for name in robot.link_names}
    moving = [name for name in skins if not all(np.allclose(pose[name], poses[0][name]) for pose in poses[::10])]

    def body(pose: _Poses, links: Iterable[str]) -> Floats:
        return np.concatenate([np.empty((0, 3, 3)), *(_moved(pose[name], skins[name]) for name in links)])

    ghosts = [body(poses[i], moving) for i in np.linspace(0, len(poses) - 1, _GHOSTS + 2).astype(int)[1:-1]]
    layers = [(body(poses[0], moving), _START, 1.0), (body(poses[-1], skins), _GOAL, 1.0)]
    layers += [(ghost, _GOAL, 0.2) for ghost in ghosts]
    paths = [np.array([pose[tool][:3, 3] for pose in poses]) for tool in tools]
    swept = np.concatenate([*paths, *(layer[0].reshape(-1, 3) for layer in layers)])
    extent = max(np.ptp(swept, axis=0).max(), 0.01)
    around = swept.min(axis=0) - _SURROUND * extent, swept.max(axis=0) + _SURROUND * extent
    obstacles = _cropped(_obstacle_triangles(scene, poses[0]), *around)
    courses, passing = _passing(scene, poses[0], times, *around)
    layers += [(obstacles, _OBSTACLE, 0.5), (_cropped(passing, *around), _MOVING, 0.6)]

    shown = np.concatenate([swept, *(layer[0].reshape(-1, 3) for layer in layers[-2:])])
    low, high = shown.min(axis=0) - 0.02 * extent, shown.max(axis=0) + 0.02 * extent
    azimuth = _azimuth(paths[0])
    faces, colours = zip(*(_shaded(*layer, azimuth, _GRAIN * (high - low).max()) for layer in layers), strict=True)
    if sum(map(len, faces)):
        fills = np.concatenate(colours)
        seams = fills * (fills[:, 3:] == 1)  # outlines close the hairlines between opaque faces
        space.add_collection3d(
            Poly3DCollection(np.concatenate(faces), facecolors=fills, edgecolors=seams, linewidths=0.3)
        )
    for points in paths:
        space.plot(*points.T, color=_PATH, linewidth=2, marker="o", markersize=5, markevery=[0, -1], zorder=3)
        space.plot(*points.T[:2], low[2], color=_PATH, linewidth=1, alpha=0.25, zorder=0)
    for course in courses:
        space.plot(*course.T, color=_MOVING, linewidth=1.5, linestyle="--", zorder=3)

    for axis, letter, ends in zip((space.xaxis, space.yaxis, space.zaxis), "xyz", np.c_[low, high], strict=True):
        space.set(**{f"{letter}lim": tuple(ends), f"{letter}label": f"{letter} (m)"})
        axis.set_pane_color((0.97, 0.97, 0.98, 1.0))
    space.locator_params(nbins=5)
    space.set_box_aspect(high - low)
    space.view_init(_ELEVATION, azimuth)
    keys: list[Any] = [Patch(color=_START, label="start"), Patch(color=_GOAL, label="goal")]
    keys += [Patch(color=_OBSTACLE, alpha=0.5, label="obstacles"), Line2D([], [], color=_PATH, label="tool path")]
    keys += [Patch(color=_MOVING, alpha=0.6, label="moving obstacles")] * bool(courses)
    space.figure.legend(handles=keys, loc="lower left", ncols=5, frameon=False)


def _tools(robot: Robot, names: Iterable[str], pose: _Poses) -> list[str]:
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


def _frame(scene: Scene, start: _Poses, obstacle: str) -> Floats:
    frame = scene.frame_of(obstacle)
    return start.get(frame, scene.frames[frame].matrix if frame in scene.frames else np.eye(4))


def _obstacle_triangles(scene: Scene, start: _Poses) -> Floats:
    standing = ((name, solids) for name, solids in scene.obstacles.items() if name not in scene._drifts)
    parts = [_moved(_frame(scene, start, name), _triangles(solids)) for name, solids in standing]
    return np.concatenate([np.empty((0, 3, 3)), *parts])


def _passing(scene: Scene, start: _Poses, times: Floats, low: Floats, high: Floats) -> tuple[list[Floats], Floats]:
    """The course of each moving obstacle between two corners, and their triangles at a few places on it."""
    courses, parts = [], [np.empty((0, 3, 3))]
    for name, drift in scene._drifts.items():
        pose = scene.pose_of(name)
        own = _moved(np.linalg.inv(pose.matrix).astype(float), _triangles(scene.obstacles[name]))
        course = np.array([_frame(scene, start, name) @ drift.moved(pose, time).matrix for time in times.tolist()])
        within = ((low <= course[:, :3, 3]) & (course[:, :3, 3] <= high)).all(axis=1)
        course = course[within] if within.any() else course[:1]  # a large one may still reach into the view
        courses += [course[:, :3, 3]] if within.any() else []
        parts += [_moved(course[int(share * (len(course) - 1))], own) for share in (0.2, 0.5, 0.8)]
    return courses, np.concatenate(parts)


def _moved(T_a_b: Floats, triangles_b: Floats) -> Floats:
    return triangles_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def _triangles(solids: Iterable[Solid]) -> Floats:
    """(n, 3, 3) corners, anticlockwise from outside."""
    return np.concatenate([np.empty((0, 3, 3)), *(_moved(s.pose.matrix, _surface(s.shape)) for s in solids)])


def _surface(shape: Shape) -> Floats:
    if isinstance(shape, Box):
        return trimesh.creation.box().triangles * (shape.x, shape.y, shape.z)
    if isinstance(shape, Cylinder):
        return trimesh.creation.cylinder(1.0, 1.0, sections=20).triangles * (shape.radius, shape.radius, shape.height)
    if isinstance(shape, Sphere | Capsule):
        ball = trimesh.creation.icosphere(2).triangles * shape.radius
        if isinstance(shape, Capsule):
            ball[..., 2] += np.where(ball[..., 2] > 0, 0.5, -0.5) * shape.height
        return ball
    if isinstance(shape, Cone):
        return trimesh.creation.cone(1.0, 1.0, sections=20).triangles * (shape.radius, shape.radius, shape.height) - (
            0,
            0,
            shape.height / 2,
        )
    if isinstance(shape, Plane):
        return _surface(Box(2 * PLANE_EXTENT, 2 * PLANE_EXTENT, 1e-3))
    if isinstance(shape, PointCloud):
        return _cubes(shape.points, np.full(len(shape.points), 2 * shape.radius))
    if isinstance(shape, Voxels):
        return _cubes(shape.centres, shape.sizes)
    cell = max(np.ptp(shape.vertices, axis=0).max() / _MESH_CELLS, 1e-9)
    _, first, merged = np.unique(np.round(shape.vertices / cell), axis=0, return_index=True, return_inverse=True)
    faces = merged.ravel()[shape.triangles]
    return shape.vertices[first][np.unique(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], axis=0)]


def _cubes(centres: Floats, sizes: Floats) -> Floats:
    """An even sample of many cubes, enlarged to make up for those left out."""
    step = -(-len(centres) // _MOST_CUBES)
    widths = np.maximum(sizes[::step], np.median(sizes) * step**0.5)[:, None, None, None]
    return (trimesh.creation.box().triangles * widths + centres[::step, None, None]).reshape(-1, 3, 3)


def _cropped(triangles: Floats, low: Floats, high: Floats) -> Floats:
    vertices, faces = triangles.reshape(-1, 3), np.arange(triangles.size // 3).reshape(-1, 3)
    for inward, corner in [*((axis, low) for axis in np.eye(3)), *((-axis, high) for axis in np.eye(3))]:
        if len(faces):
            vertices, faces = trimesh.intersections.slice_faces_plane(vertices, faces, inward, corner)[:2]
    return vertices[faces]


def _shaded(triangles: Floats, colour: str, alpha: float, azimuth: float, grain: float) -> tuple[Floats, Floats]:
    """Faces with no edge longer than `grain`, and their lit colours. A see-through body shows only its near side."""
    if alpha < 1:
        triangles = triangles[_normals(triangles) @ _direction(azimuth, _ELEVATION) > 0]
    while (long := (edges := np.linalg.norm(triangles - np.roll(triangles, -1, 1), axis=2)).max(1) > grain).any():
        order = (edges[long].argmax(axis=1)[:, None] + np.arange(3)) % 3  # the longest edge first
        a, b, c = np.take_along_axis(triangles[long], order[..., None], axis=1).swapaxes(0, 1)
        halves = np.stack([a, (a + b) / 2, c], axis=1), np.stack([(a + b) / 2, b, c], axis=1)
        triangles = np.concatenate([triangles[~long], *halves])
    light = 0.55 + 0.45 * np.abs(_normals(triangles) @ _direction(azimuth - 30, 50))
    return triangles, np.c_[np.outer(light.clip(0, 1), to_rgb(colour)), np.full(len(light), alpha)]


def _normals(triangles: Floats) -> Floats:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)


def _direction(azimuth: float, elevation: float) -> Floats:
    around, up = math.radians(azimuth), math.radians(elevation)
    return np.array([math.cos(up) * math.cos(around), math.cos(up) * math.sin(around), math.sin(up)])
