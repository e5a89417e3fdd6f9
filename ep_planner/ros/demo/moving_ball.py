"""The demo's moving obstacle: a ball that is aimed to meet the tool in the middle of a motion."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ep_planner._jit import Floats
from ep_planner.action import Move
from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Pose, Sphere
from ep_planner.msg import Obstacle, Shape
from ep_planner.planning.planner import Planner
from ep_planner.robot.model import Robot
from ep_planner.ros.demo.client import Client, primitive, read_trajectory
from ep_planner.ros.runtime.clock import now, seconds, time_message
from ep_planner.trajectory.trajectory import Trajectory

NAME = "moving ball"
RADIUS = 0.06  # m
VELOCITY = np.array([-0.2, -0.15, 0.0])  # m/s
FLIGHT = 2.5  # s from when it appears until it would meet the tool
PERIOD = 0.05  # s between its poses


@dataclass(frozen=True)
class Crossing:
    """The ball's centre is at `point` at the `time`. It would hit the motion `planned`, which began at `start`."""

    planned: Trajectory
    start: float
    point: Floats
    time: float

    def centre(self, time: float) -> Floats:
        return self.point + (time - self.time) * VELOCITY

    def gap(self, planner: Planner, motion: Trajectory, start: float) -> float:
        """The least distance from the ball to an arm whose motion began at `start`, over samples 40 ms apart."""
        scene, least, times = (
            without_self_contacts(planner.robot, Scene()),
            math.inf,
            np.arange(0, motion.duration, 0.04),
        )
        for time, q in zip(times.tolist(), motion.sample(times)[0].tolist(), strict=True):
            scene.add(NAME, Sphere(RADIUS), Pose(tuple(self.centre(start + time))))
            least = min(least, planner.clearance(dict(zip(motion.joint_names, q, strict=True)), scene))
        return least


def without_self_contacts(robot: Robot, scene: Scene) -> Scene:
    """A copy in which `Planner.clearance` measures to the obstacles alone."""
    scene = scene.copy()
    for first, second in combinations(robot.link_names, 2):
        scene.allow(first, second)
    return scene


def ball(centre: Floats) -> Obstacle:
    return primitive(NAME, Shape.SPHERE, [RADIUS], centre.tolist())


def move_across(client: Client, robot: Robot, goal: Move.Goal) -> tuple[Move.Result, Crossing]:
    """Run a goal. The ball appears once the arm has set off, and the planner is told only its poses."""
    goal.plan_only = True
    if (plan := client.move(goal)).code != Move.Result.SUCCESS:
        raise RuntimeError(plan.message)
    planned = read_trajectory(plan.trajectory)

    def tool(time: float) -> Floats:
        positions = dict(zip(planned.joint_names, planned.sample(time)[0].tolist(), strict=True))
        return robot.link_pose("tool0", positions)[:3, 3]

    tool(0.0)  # loads the kernels while there is time
    goal.plan_only, states, rest = False, client.joint_states, len(client.joint_states) - 1
    ended = client.send(goal).get_result_async()
    client.wait(lambda: ended.done() or states[-1].position != states[rest].position, "the arm to set off")
    start = max(seconds(state.header.stamp) for state in states[rest:] if state.position == states[rest].position)
    meeting = now(client) + FLIGHT
    crossing = Crossing(planned, start, tool(meeting - start), meeting)

    def report() -> None:
        seen = ball(crossing.centre(time := now(client)))
        seen.header.stamp = time_message(time)
        client.publish_obstacles(seen)

    timer = client.create_timer(PERIOD, report)
    result = client.response(ended, "the goal to end").result
    client.destroy_timer(timer)
    client.publish_obstacles(Obstacle(id=NAME, operation=Obstacle.REMOVE))
    return result, crossing
