"""One obstacle as its source reported it, and the frames that it may be given in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ep_planner.collision.scene_objects import SceneObject, placed
from ep_planner.collision.shapes import ORIGIN, Pose, Solid, Sphere, bounded_numbers
from ep_planner.errors import InputError
from ep_planner.geometry.inertia import Inertia
from ep_planner.robot.description import JointType
from ep_planner.robot.model import Robot
from ep_planner.robot.obstacle_pairs import MOST_OBSTACLES


@dataclass(frozen=True)
class ReportedObstacle:
    """An obstacle or a load: solids in a frame of their own, which lies at `pose` in `frame`.

    Attributes:
        frame: empty for the robot's root.
        carried: whether it moves with `frame`, which is then a link.
        touch_obstacles: what it may touch while it is carried.
        twist: its origin's velocity and its angular velocity, along the axes of `frame`; None to have them estimated.
        stamp: when it was at `pose`; None for one that is never taken to move.
        padding: metres of further clearance from it.
        independent_spheres: whether its solids are spheres that each move on their own, and come in any order.
        inertia: in its own frame, for when it is carried.
        placed: the solids, posed in `frame`.
    """

    solids: tuple[Solid, ...]
    frame: str = ""
    touch_links: tuple[str, ...] = ()
    expires: float = field(default=math.inf, compare=False)
    pose: Pose = ORIGIN
    carried: bool = False
    touch_obstacles: tuple[str, ...] = ()
    twist: tuple[float, ...] | None = None
    stamp: float | None = field(default=None, compare=False)
    padding: float = 0.0
    independent_spheres: bool = False
    inertia: Inertia | None = None
    placed: tuple[Solid, ...] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        require_few_solids(len(self.solids))
        if self.twist is not None:
            object.__setattr__(self, "twist", bounded_numbers("the twist", self.twist, 6))
            if any(self.twist) and self.stamp is None:
                raise InputError("a twist needs the time at which the pose held")
        if not 0 <= self.padding < math.inf:
            raise InputError(f"its padding is {self.padding}: it must be finite and not negative")
        object.__setattr__(self, "placed", placed(self.pose, self.solids))

    @property
    def scene_object(self) -> SceneObject:
        return SceneObject(self.frame, self.pose, self.solids)


def sphere_array(centres: Sequence[Sequence[float]], radius: float, stamp: float, frame: str = "") -> ReportedObstacle:
    """Spheres that each move on their own, as a tracker reports them: with no ids, and in any order."""
    require_few_solids(len(centres))
    sphere = Sphere(radius)
    solids = tuple(Solid(sphere, Pose(tuple(centre))) for centre in centres)
    return ReportedObstacle(solids, frame, stamp=stamp, independent_spheres=True)


def require_few_solids(count: int) -> None:
    if count > MOST_OBSTACLES:
        raise InputError(f"it has {count} shapes, and the limit is {MOST_OBSTACLES}: use a mesh or a point cloud")


def fixed_frames(robot: Robot) -> set[str]:
    """The names of the frames that no joint moves."""
    frames = set(robot.root_frames)
    for joint in robot.joints.values():  # parents come first
        if joint.type is JointType.FIXED and joint.parent in frames:
            frames.add(joint.child)
    return frames


def require_frame(robot: Robot, frame: str) -> None:
    if frame not in robot.root_frames and frame not in robot.links:
        known = sorted(filter(None, {*robot.root_frames, *robot.links}))
        raise InputError(f"its frame {frame!r} is unknown: use one of {known}")
