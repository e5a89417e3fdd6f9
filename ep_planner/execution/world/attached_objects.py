"""The objects that the arm carries, and the padding that covers their tracking error."""

from collections.abc import Mapping
from dataclasses import replace

from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Cone, Solid
from ep_planner.errors import InputError
from ep_planner.execution.world.obstacle import ReportedObstacle
from ep_planner.robot.model import Robot


class AttachedObjects:
    """The carried obstacles (loads), checked against the robot.

    Attributes:
        scene: the loads alone. A load that lengthens the arm swings further for the same error in a joint, so its
            link is padded by `tracking_tolerance` times the reach that it adds.
        joint_names: the joints that move a load or a link's geometry.
    """

    def __init__(self, robot: Robot, carried: Mapping[str, ReportedObstacle], tracking_tolerance: float) -> None:
        self.carried, self.scene = dict(carried), Scene()
        links = dict(robot.links)
        for name, load in carried.items():
            if load.frame not in links:
                raise InputError(f"{load.frame!r} cannot carry it: set header.frame_id to one of {list(links)}")
            if name in links:
                raise InputError("a link has that name: give it another id")
            self.scene.attach(
                name, load.frame, load.solids, load.pose, touch_links=load.touch_links, inertia=load.inertia
            )
            solids = (Solid(s.shape.mesh, s.pose) if isinstance(s.shape, Cone) else s for s in load.placed)
            links[load.frame] = replace(links[load.frame], solids=(*links[load.frame].solids, *solids))
        loaded = Robot(robot.name, list(links.values()), list(robot.joints.values())) if carried else robot
        self.joint_names = [name for name, reach in loaded.reach.items() if reach > 0]
        added_reach = max(sum(loaded.reach.values()) - sum(robot.reach.values()), 0.0)
        for load in carried.values():
            self.scene.pad(load.frame, tracking_tolerance * added_reach)
