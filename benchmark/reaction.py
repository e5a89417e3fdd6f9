"""How soon a new trajectory follows an obstacle message that threatens a running motion, over DDS.

The planner and the simulated demo arm are processes of their own, with joint states at 500 Hz. While the arm swings
to and fro, this process publishes a ball that would meet the tool in 1 to 1.5 s: every other one stands still, and the
rest fly at up to 0.5 m/s. The time runs from just before publishing until the next trajectory arrives here.

Needs ROS and the built package: `source install/local_setup.bash` in the environment of the `make` targets.
"""

import argparse
import gc
import os
import subprocess

import numpy as np
import rclpy
from ep_planner.action import Move
from ep_planner.msg import Obstacle, Shape, Target
from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import JointTrajectory

import ep_planner as ep
from ep_planner.ros.demo.client import Client, primitive, read_trajectory
from ep_planner.ros.demo.sandbox import Sandbox, isolation
from ep_planner.ros.demo.tour import robot_files
from ep_planner.ros.runtime.clock import now, seconds, time_message

ENDS = (-2.8, 0.5, 1.4, -0.33, -1.57, 0.0), (2.8, 0.5, 1.4, -0.33, -1.57, 0.0)
SPEED = 0.25  # of the velocity limits: 0.5 m/s at the tool
RADIUS = 0.05  # m
QUIET = 0.3  # s with no new trajectory before a trial
LAST_CHANCE = 2.5  # s before the end of a motion
PATIENCE = 1.5  # s, after which a trial counts as unanswered


class Bench(Client):
    """`latest` is the last trajectory's message, and the time at which it arrived."""

    def __init__(self, namespace, robot):
        super().__init__("reaction", namespace)
        self.robot, self.latest, self.rng = robot, None, np.random.default_rng(1)
        self.create_subscription(JointTrajectory, "joint_trajectory", self._on_trajectory, 10, raw=True)

    def _on_trajectory(self, serialized):
        arrived = now(self)
        self.latest = deserialize_message(serialized, JointTrajectory), arrived

    def swing(self, end, results, trials):
        """Run one goal, and add to `results` a (kind, seconds) for as many trials as fit into it."""
        self.latest = None
        goal = Move.Goal(goals=[Target(joint_names=self.robot.joint_names, positions=end)], velocity_scale=SPEED)
        ended = self.send(goal).get_result_async()
        self.wait(lambda: self.latest or ended.done(), "the first trajectory")
        if not self.latest:
            raise RuntimeError(ended.result().result.message)
        while len(results) < trials and not ended.done():
            since = now(self)
            self.wait(lambda since=since: now(self) > max(since, self.latest[1]) + QUIET, "the plan to settle")
            message, arrived = self.latest
            motion, start = read_trajectory(message), seconds(message.header.stamp) or arrived
            if start + motion.duration < now(self) + LAST_CHANCE or not reaches(message, end):
                break
            results.append(self.trial(self.threat(motion, start, moving=len(results) % 2), end))
        self.response(ended, "the goal to end")

    def threat(self, motion, start, moving):
        """A moving ball starts clear of the tool, and keeps away from the arm's base."""
        while True:
            stamp, ahead = now(self), self.rng.uniform(1.0, 1.5)
            present, meeting = (self.tool(motion, stamp + later - start) for later in (0.0, ahead))
            way = self.rng.normal(size=3)
            velocity = moving * self.rng.uniform(0.1, 0.5) * way / np.linalg.norm(way)
            course = meeting + np.linspace(-ahead, 3.0, 50)[:, None] * velocity
            if np.linalg.norm(course[0] - present) > 0.3 and np.linalg.norm(course[:, :2], axis=1).min() > 0.4:
                ball = primitive("ball", Shape.SPHERE, [RADIUS], course[0])
                ball.twist.linear.x, ball.twist.linear.y, ball.twist.linear.z = velocity.tolist()
                ball.header.stamp = time_message(stamp)
                return ball

    def tool(self, motion, time):
        positions = dict(zip(motion.joint_names, motion.sample(time)[0].tolist(), strict=True))
        return self.robot.link_pose("tool0", positions)[:3, 3]

    def trial(self, ball, end):
        before, published = self.latest, now(self)
        self.publish_obstacles(ball)
        self.wait(lambda: self.latest is not before or now(self) > published + PATIENCE, "a new trajectory")
        self.publish_obstacles(Obstacle(id=ball.id, operation=Obstacle.REMOVE))
        if self.latest is before:
            return "unanswered", PATIENCE
        return "replanned" if reaches(self.latest[0], end) else "braked", self.latest[1] - published


def reaches(message, end):
    return np.allclose(message.points[-1].positions, end, atol=1e-6)


def report(results):
    print(f"{'answer':<12}{'trials':>8}{'median':>12}{'99th pct':>12}{'longest':>12}")
    for kind in ("replanned", "braked", "unanswered"):
        times = [1e3 * taken for answer, taken in results if answer == kind]
        figures = np.percentile(times, (50, 99, 100)) if times and kind != "unanswered" else ()
        print(f"{kind:<12}{len(times):>8}" + "".join(f"{figure:>9.1f} ms" for figure in figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--replan-time", type=float, help="the node's parameter, if not its default")
    arguments = parser.parse_args()
    os.environ.update(isolation())
    rclpy.init()
    robot, results = ep.load_robot(*robot_files().values()), []
    robot.link_poses({})  # loads the compiler before any clock runs
    planner = robot_files() | {"execute": True, "max_speed_scale": 1.0, "controller_interface": "topic"}
    planner |= {"replan_time": arguments.replan_time} if arguments.replan_time else {}
    with Sandbox("reaction") as sandbox:
        bench = Bench(sandbox.namespace, robot)
        sandbox.start("planner", parameters=planner, log=subprocess.DEVNULL)
        bench.wait_until_ready()
        sandbox.start(
            "simulated_arm", parameters={"joints": robot.joint_names, "initial_positions": ENDS[0], "rate": 500.0}
        )
        bench.publish_obstacles()  # the first message on a topic waits for DDS's handshake
        gc.freeze()  # a full collection here would count as the planner's delay
        swings = 0
        while len(results) < arguments.trials:
            bench.wait(lambda: not bench.status.problems, "joint states")
            bench.swing(ENDS[(swings := swings + 1) % 2], results, arguments.trials)
    rclpy.shutdown()
    report(results)


if __name__ == "__main__":
    main()
