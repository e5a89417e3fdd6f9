"""A scene's obstacles in a robot's root frame, and their pairs with the robot's bodies."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ep_planner._jit import Floats, Ints, brief_allocating
from ep_planner.collision.attachment import frame_pose
from ep_planner.collision.scene import Scene, names_with_rules
from ep_planner.collision.shapes import Pose, Solid
from ep_planner.errors import InputError
from ep_planner.robot.description import JointValues
from ep_planner.robot.model import Robot

MOST_OBSTACLES = 10_000  # solids


def obstacle_frames(robot: Robot, scene: Scene, names: Iterable[str], positions: JointValues) -> dict[str, Floats]:
    """T_root_frame (4, 4) of each frame but the root's that these obstacles are posed in, at these `positions`."""
    frames: dict[str, Floats] = {}
    for name in names:
        if (frame := scene.objects[name].frame) not in robot.root_frames and frame not in frames:
            try:
                frames[frame] = frame_pose(robot, scene.frames, frame, positions)
            except InputError as error:
                raise InputError(f"obstacle {name!r}: {error}") from None
    return frames


def placed_solids(scene: Scene, names: Iterable[str], frames: Mapping[str, Floats]) -> tuple[list[str], list[Solid]]:
    """The owner of each solid of these obstacles, and the solids in the root frame, given `obstacle_frames`."""
    obstacles = scene.obstacles
    if (count := sum(map(len, obstacles.values()))) > MOST_OBSTACLES:
        raise InputError(f"the scene has {count} solids; the limit is {MOST_OBSTACLES}: use a mesh, cloud or voxels")
    owners: list[str] = []
    placed: list[Solid] = []
    for name in names:
        solids = obstacles[name]
        if frames and scene.frame_of(name) in frames:
            pose = Pose.from_matrix(frames[scene.frame_of(name)])
            solids = tuple(Solid(solid.shape, pose * solid.pose) for solid in solids)
        placed += solids
        owners += [name] * len(solids)
    return owners, placed


@brief_allocating
def with_obstacle_pairs(others: Ints, bodies: Ints, first_solid: int, solids: int) -> Ints:
    """(P, 2) the `others`, then each of the bodies with each of so many solids, numbered from `first_solid`."""
    pairs = np.empty((len(others) + len(bodies) * solids, 2), np.int64)
    for pair in range(len(pairs)):
        if pair < len(others):
            pairs[pair, 0], pairs[pair, 1] = others[pair, 0], others[pair, 1]
        else:
            body, solid = divmod(pair - len(others), solids)
            pairs[pair, 0], pairs[pair, 1] = bodies[body], first_solid + solid
    return pairs


def split_allowed(scene: Scene, names: Sequence[str], pairs: Ints) -> tuple[Ints, Ints]:
    """The pairs that must be checked, and those that the scene allows to touch. `names` own their members."""
    if not (ruled := names_with_rules(scene, names)):
        return pairs, pairs[:0]
    doubtful = np.flatnonzero(np.array([name in ruled for name in names])[pairs].all(axis=1))
    allowed = np.zeros(len(pairs), bool)
    allowed[doubtful] = [scene.allows(names[a], names[b]) for a, b in pairs[doubtful].tolist()]
    return pairs[~allowed], pairs[allowed]
