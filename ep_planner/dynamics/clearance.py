"""A simulated robot's deviation from its plan, and its clearance from a scene's obstacles."""

import itertools
from collections.abc import Iterable

import numpy as np

from ep_planner._jit import Floats, Ints, kernel
from ep_planner.collision.convex import Hulls
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.scene import Scene, without_motion
from ep_planner.geometry.vectors import apply, norm, row, sub, transform_at
from ep_planner.robot.bodies import Geometry, World, measure
from ep_planner.robot.description import JointValues
from ep_planner.robot.inertias import frame_inertias
from ep_planner.robot.kinematics import NONE, Tree, place_frames
from ep_planner.robot.loads import load
from ep_planner.robot.model import Robot
from ep_planner.robot.obstacle_pairs import obstacle_frames, placed_solids, split_allowed, with_obstacle_pairs

FAR = 0.5  # m, beyond which clearance is not measured
PRECISION = 1e-3  # of a distance


class ClearanceMonitor:
    """A robot's solids and its loads' on `tree`, among a scene's obstacles, whose frames are taken at `start`.

    Attributes:
        held: the frames' inertias of each attached object that has a mass.
    """

    def __init__(self, robot: Robot, tree: Tree, scene: Scene, start: JointValues) -> None:
        geometry, mounts, *_ = load(robot, Geometry(robot), scene)
        self.held = {
            name: frame_inertias(len(tree.parents), [(mounts[name], attached.inertia)])
            for name, attached in scene.attached.items()
            if attached.inertia
        }
        bodies, moves = geometry.bodies, tree.motions != NONE
        for frame, parent in enumerate(tree.parents):
            moves[frame] |= moves[parent]
        mobile = np.flatnonzero(moves[bodies.frames])
        origins, boxes = np.flatnonzero(moves), [_box_corners(bodies.hulls, root) for root in bodies.roots[mobile]]
        self._tree, self._frames = tree, np.r_[origins, np.repeat(bodies.frames[mobile], 8)]
        self._corners = np.concatenate([np.zeros((len(origins), 3)), *boxes])

        self._scene, self._obstacle_frames = scene, obstacle_frames(robot, scene, scene.obstacles, start)
        owners, solids = placed_solids(scene, scene.obstacles, self._obstacle_frames)
        pairs = with_obstacle_pairs(np.zeros((0, 2), np.int64), mobile, len(bodies.frames), len(solids))
        self._world = World(
            tree, bodies, pack_obstacles(solids), split_allowed(scene, geometry.owners + owners, pairs)[0]
        )

    def world_at(self, time: float) -> World:
        if not self._scene.obstacle_motions:
            return self._world
        solids = placed_solids(without_motion(self._scene, time), self._scene.obstacles, self._obstacle_frames)[1]
        return self._world._replace(obstacles=pack_obstacles(solids))

    def strays(self, q: Floats, planned: Floats) -> Floats:
        """For each row, a bound on how far any joint or any point of the solids lies from where the plan has it."""
        out = np.zeros(len(q))
        _strays(self._tree, self._frames, self._corners, q, planned, np.empty((2, *self._tree.placements.shape)), out)
        return out


def clearances(worlds: Iterable[World], q: Floats, ceilings: Floats) -> Floats:
    """The least distance to an obstacle for each world and row of q; no more than its ceiling."""
    rows = zip(worlds, q, np.minimum(ceilings, FAR), strict=True)
    return np.array(
        [measure(w, at, most, PRECISION).min(initial=most) if len(w.pairs) else most for w, at, most in rows]
    )


def _box_corners(hulls: Hulls, node: int) -> Floats:
    """(8, 3) of a box around a body, along its frame's axes."""
    vertices, disc = hulls.vertices[slice(*hulls.spans[node])], hulls.discs[node]
    beyond = np.sqrt(np.maximum(disc @ disc - disc**2, 0.0)) + hulls.rounding[node]
    return np.array(list(itertools.product(*np.c_[vertices.min(axis=0) - beyond, vertices.max(axis=0) + beyond])))


@kernel
def _strays(tree: Tree, frames: Ints, corners: Floats, q: Floats, planned: Floats, poses: Floats, out: Floats) -> None:
    """A rigid displacement's length is convex in the point, so a box's corners bound it."""
    for n in range(len(q)):
        place_frames(tree, q[n], poses[0])
        place_frames(tree, planned[n], poses[1])
        for k in range(len(frames)):
            actual, wanted = transform_at(poses[0], frames[k]), transform_at(poses[1], frames[k])
            out[n] = max(out[n], norm(sub(apply(actual, row(corners, k)), apply(wanted, row(corners, k)))))
