"""A scene's obstacles in a robot's root frame, and their pairs with the robot's bodies."""

from collections.abc import Mapping, Sequence

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.collision.attachment import frame_pose
from ep_planner.collision.scene import Scene, names_with_rules
from ep_planner.collision.shapes import Pose, Solid
from ep_planner.errors import InputError
from ep_planner.robot.description import JointValues
from ep_planner.robot.model import Robot

MOST_OBSTACLES = 10_000  # solids


def obstacle_frames(robot: Robot, scene: Scene, positions: JointValues) -> dict[str, Floats]:
    """T_root_frame (4, 4) of each frame but the root's that an obstacle is posed in, with the robot at `positions`."""
    frames: dict[str, Floats] = {}
    for name in scene.obstacles:
        if (frame := scene.frame_of(name)) not in robot.root_frames and frame not in frames:
            try:
                frames[frame] = frame_pose(robot, scene.frames, frame, positions)
            except InputError as error:
                raise InputError(f"obstacle {name!r}: {error}") from None
    return frames


def placed_solids(scene: Scene, frames: Mapping[str, Floats]) -> tuple[list[str], list[Solid]]:
    """The obstacle that owns each of the scene's solids, and the solids in the root frame, given `obstacle_frames`."""
    if (count := sum(map(len, scene.obstacles.values()))) > MOST_OBSTACLES:
        raise InputError(f"the scene has {count} solids; the limit is {MOST_OBSTACLES}: use a mesh, cloud or voxels")
    owners: list[str] = []
    placed: list[Solid] = []
    for name, solids in scene.obstacles.items():
        if frames and scene.frame_of(name) in frames:
            pose = Pose.from_matrix(frames[scene.frame_of(name)])
            solids = tuple(Solid(solid.shape, pose * solid.pose) for solid in solids)
        placed += solids
        owners += [name] * len(solids)
    return owners, placed


def obstacle_pairs(bodies: Ints, first_solid: int, solids: int) -> Ints:
    """(P, 2) each of the bodies with each of so many solids, which are numbered from `first_solid`."""
    pairs = np.empty((len(bodies), solids, 2), np.int64)
    pairs[:, :, 0], pairs[:, :, 1] = bodies[:, None], np.arange(first_solid, first_solid + solids)
    return pairs.reshape(-1, 2)


def split_allowed(scene: Scene, names: Sequence[str], pairs: Ints) -> tuple[Ints, Ints]:
    """The pairs that must be checked, and those that the scene allows to touch. `names` own their members."""
    if not (ruled := names_with_rules(scene, names)):
        return pairs, pairs[:0]
    doubtful = np.flatnonzero(np.array([name in ruled for name in names])[pairs].all(axis=1))
    allowed = np.zeros(len(pairs), bool)
    allowed[doubtful] = [scene.allows(names[a], names[b]) for a, b in pairs[doubtful].tolist()]
    return pairs[~allowed], pairs[allowed]
