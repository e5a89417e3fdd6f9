"""What streams of obstacles and clouds cost the node, over DDS.

The planner and the simulated demo arm are processes of their own. For each stream, this process publishes for a few
seconds and then sends a goal. It prints the share of one core that the planner used meanwhile, how long the goal took,
the planner's processor time during that, and the greatest age of a cloud that `/diagnostics` reported. Linux only.

Needs ROS and the built package: `source install/local_setup.bash` in the environment of the `make` targets.
"""

import argparse
import math
import os
import subprocess
import time
from array import array
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from ep_planner.action import Move
from ep_planner.msg import Obstacle, ObstacleArray, Shape, Target
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import PointCloud2, PointField

import ep_planner as ep
from ep_planner.ros.demo.client import Client, primitive
from ep_planner.ros.demo.sandbox import Sandbox, isolation
from ep_planner.ros.demo.tour import robot_files

HOME, AWAY = (-1.0, 0.5, 1.4, -0.33, -1.57, 0.0), (1.0, 0.5, 1.4, -0.33, -1.57, 1.0)
RATE = 10  # Hz


def balls(count, speed, ticks):
    """Serialized beforehand, since Python cannot serialize 10,000 obstacles a second."""
    places = [(3 + index // 30 / 10, 3 + index % 30 / 10, 0.0) for index in range(count)]
    message = ObstacleArray(obstacles=[primitive(f"ball {i}", Shape.SPHERE, [0.02], p) for i, p in enumerate(places)])
    messages = []
    for tick in range(ticks if speed else 1):
        for ball in message.obstacles:
            ball.header.frame_id, ball.pose.position.z = "base_link", speed * tick / RATE
        messages.append(serialize_message(message))
    return lambda tick: messages[tick % len(messages)]


def depth_images(client, columns, rows):
    x, z = np.meshgrid(np.linspace(-1.0, 1.0, columns), np.linspace(0.0, 1.5, rows))
    data = np.stack([x, 2 + 0 * x, z, 0 * x], axis=-1).astype("<f4").tobytes()
    fields = [PointField(name=n, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, n in enumerate("xyz")]
    image = PointCloud2(height=rows, width=columns, fields=fields, point_step=16, data=array("B", data))

    def stamped(_tick):
        image.header.stamp = client.get_clock().now().to_msg()
        return image

    return stamped


def processor_time(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Bench(Client):
    def __init__(self, namespace, planner, joint_names):
        super().__init__("floods", namespace)
        self.planner, self.ages, self.check = planner, [], self._require_planner
        self.goal = Move.Goal(goals=[Target(joint_names=joint_names, positions=AWAY)], plan_only=True)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def _require_planner(self):
        if self.planner.poll() is not None:
            raise RuntimeError("the planner has exited")

    def _on_diagnostics(self, message):
        ages = (float(value.value) for value in message.status[0].values if value.key == "points_age")
        self.ages += (age for age in ages if not math.isnan(age))

    def stream(self, title, kind, topic, qos, message_at, ticks):
        publisher = self.create_publisher(kind, f"ep_planner/{topic}", qos)
        self.wait(publisher.get_subscription_count, "the planner to subscribe")
        began, used = time.monotonic(), processor_time(self.planner)
        for tick in range(ticks):
            self.wait(lambda tick=tick: time.monotonic() >= began + tick / RATE, "the next message")
            publisher.publish(message_at(tick))
            if tick == RATE:
                self.ages.clear()
        sent, streaming = time.monotonic(), processor_time(self.planner)
        share, age = (streaming - used) / (sent - began), max(self.ages, default=math.nan)
        code = ep.ErrorCode(self.move(self.goal).code).name
        waited, work = time.monotonic() - sent, processor_time(self.planner) - streaming
        print(f"{title:<36}{share:>8.0%}{waited:>8.2f} s{work:>8.2f} s{age:>10.2f} s  {code}", flush=True)
        publisher.publish(
            kind(obstacles=[Obstacle(operation=Obstacle.REMOVE_ALL)]) if kind is ObstacleArray else kind()
        )
        self.wait(lambda: not self.status.obstacle_count, "the obstacles to go")
        self.destroy_publisher(publisher)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, default=5, help="for which each stream lasts")
    ticks = RATE * parser.parse_args().seconds
    os.environ.update(isolation())
    rclpy.init()
    names = ep.load_robot(*robot_files().values()).joint_names
    with Sandbox("floods") as sandbox:
        planner = sandbox.start("planner", parameters=robot_files() | {"points.timeout": 0.0}, log=subprocess.DEVNULL)
        sandbox.start("simulated_arm", parameters={"joints": names, "initial_positions": HOME, "rate": 100.0})
        bench = Bench(sandbox.namespace, planner, names)
        bench.wait_until_ready()
        bench.wait(lambda: not bench.status.problems, "joint states")
        print(f"{f'stream, at {RATE} Hz':<36}{'core':>8}{'goal':>10}{'its CPU':>10}{'cloud age':>12}  result")
        for count, speed in ((0, 0.0), (100, 0.0), (100, 0.1), (1000, 0.0), (1000, 0.1)):
            title = f"{count} {'moving' if speed else 'still'} obstacles"
            bench.stream(title, ObstacleArray, "obstacles", 100, balls(count, speed, ticks), ticks)
        for columns, rows in ((640, 480), (1280, 720)):
            for reliability, qos in (("reliable", 5), ("best-effort", qos_profile_sensor_data)):
                images = depth_images(bench, columns, rows)
                bench.stream(f"{columns}x{rows} clouds, {reliability}", PointCloud2, "points", qos, images, ticks)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
