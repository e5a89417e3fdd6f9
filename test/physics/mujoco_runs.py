"""Goals and dodges on the MuJoCo arm: by the real node in real time, or by its supervisor on a simulated clock.

The tests run a few. For more, in `test`: PYTHONPATH=.:execution:ros python physics/mujoco_runs.py node 200
"""

import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from arms import DEMO_ARM, DEMO_JOINTS, RobotFiles
from ep_planner.msg import Obstacle, Shape
from mujoco_arm import BOX, DELAY, FLOOR, PARKED, Link, MujocoArm
from random_stops import CONTROLLERS
from rig import TICK
from ros_cell import HOME, goal, open_cell
from sensor_msgs.msg import JointState
from supervised_cell import Cell, box

import ep_planner as ep
from ep_planner.execution.control.simulated_controller import SimulatedController
from ep_planner.ros.convert.waypoints import read_waypoints
from ep_planner.ros.demo.client import primitive
from ep_planner.ros.runtime.clock import now, seconds, time_message


class SupervisedArm(Cell):
    """With the node's default settings, at full speed, and one of `CONTROLLERS`."""

    def __init__(self, robot, kind, seed=0):
        self.physics = MujocoArm(HOME, np.random.default_rng(seed))
        self._feedback = Link(self.physics.random)
        super().__init__(robot, dict(zip(DEMO_JOINTS, HOME, strict=True)), max_speed_scale=1.0)
        self.arm.profile, self.arm.lookahead, features = CONTROLLERS[kind]
        vars(self).update(features)
        self.scene_monitor.put("floor", box(*FLOOR))
        self.run(0.2)

    def tick(self):
        self.reporting, self.latency, delivered = False, self.physics.random.uniform(*DELAY), self._reference
        super().tick()
        self.physics.follow(self.executed.pop(), TICK)
        self._feedback.send((self.physics.encoders(), self.now, self._reference), self.now)
        self._reference = delivered
        for positions, stamp, reference in self._feedback.arrived(self.now):
            self._reference = reference
            self.states.update(DEMO_JOINTS, positions, stamp, self.now)

    def go(self, positions, scale, on_the_way):
        _, outcomes = self.submit(dict(zip(DEMO_JOINTS, positions, strict=True)), velocity_scale=scale)
        self.run(0.1, until=outcomes)
        on_the_way()
        outcome = self.finish(outcomes)
        return outcome.code, outcome.replans, outcome.message

    def report_box(self, position):
        self.scene_monitor.put("box", box(BOX, position)) if position else self.scene_monitor.remove("box")


class NodeArm:
    """This process is the robot's driver. It has only the controller's topic, so the node sees nothing but the arm."""

    def __init__(self, cell, seed=0):
        self.cell, self.physics = cell, MujocoArm(HOME, np.random.default_rng(seed))
        self._controller = SimulatedController(dict(zip(DEMO_JOINTS, HOME, strict=True)))
        self._commands, self._feedback = Link(self.physics.random), Link(self.physics.random)
        self._states = cell.create_publisher(JointState, "joint_states", 100)
        cell.start_planner(execute=True, max_speed_scale=1.0, replan_time=0.15)
        cell.wait_until_ready()
        self._time = now(cell)
        cell.create_timer(TICK, self._catch_up)
        cell.set_obstacles(primitive("floor", Shape.BOX, *FLOOR))
        cell.wait_until_clear()

    def _catch_up(self):
        while self.cell.sent:
            self._commands.send(self.cell.sent.pop(0), now(self.cell))
        while self._time + TICK <= now(self.cell):
            self._time += TICK
            for message in self._commands.arrived(self._time):
                stamp = seconds(message.header.stamp)
                self._controller.command(message.joint_names, read_waypoints(message), stamp, self._time)
            self.physics.follow(self._controller.state(self._time)[0], TICK)
            state = JointState(name=DEMO_JOINTS, position=self.physics.encoders())
            state.header.stamp = time_message(self._time)
            self._feedback.send(state, self._time)
            for state in self._feedback.arrived(self._time):
                self._states.publish(state)

    def go(self, positions, scale, on_the_way):
        start, handle = self.physics.data.qpos.copy(), self.cell.send(goal(positions, velocity_scale=scale))
        ended = handle.get_result_async()
        self.cell.wait(lambda: ended.done() or np.abs(self.physics.data.qpos - start).max() > 0.002, "the arm to move")
        on_the_way()
        result = self.cell.response(ended, "the goal to end").result
        return ep.ErrorCode(result.code), result.replans, result.message

    def report_box(self, position):
        change = (
            primitive("box", Shape.BOX, BOX, position) if position else Obstacle(id="box", operation=Obstacle.REMOVE)
        )
        self.cell.publish_obstacles(change)
        self.cell.wait(lambda: self.cell.status.obstacle_count == 1 + bool(position), "the box to be known")


@contextmanager
def node_arm(folder):
    with open_cell(folder) as cell:
        yield NodeArm(cell)


def run_goal(arm, dodge):
    """With `dodge`, a box appears in the way once the arm has set off. Returns the code, replans and message."""
    physics = arm.physics
    while (place := physics.place_in_the_way(target := physics.random_goal())) is None:
        pass

    def appear():
        if dodge:
            physics.place_box(place)
            arm.report_box(place)

    result = arm.go(target, physics.random.uniform(0.2, 0.4) if dodge else physics.random.uniform(0.4, 1.0), appear)
    if result[0] is ep.ErrorCode.SUCCESS:
        assert np.abs(physics.data.qpos - target).max() < 0.005
    physics.place_box(PARKED)
    arm.report_box(None)
    return result


def run_blocked(arm):
    """The first joint seizes once the arm has set off."""
    return arm.go(arm.physics.random_goal(), 0.4, lambda: arm.physics.block(DEMO_JOINTS[0]))


def report(arm, count):
    results = [run_goal(arm, dodge=index % 2) for index in range(count)]
    alarms = [f"{index}: {message}" for index, (code, _, message) in enumerate(results) if code.name != "SUCCESS"]
    print(
        dict(Counter(code.name for code, *_ in results)), f"{sum(replans > 0 for _, replans, _ in results)} replanned"
    )
    print(
        f"{arm.physics.contacts} steps in contact, at most {arm.physics.worst_error:.3f} rad behind", *alarms, sep="\n"
    )
    contacts, (blocked, _, message) = arm.physics.contacts, run_blocked(arm)
    print(f"with a blocked joint, {blocked.name}: {message}")
    return bool(alarms or contacts or blocked is not ep.ErrorCode.TRACKING_ERROR)


def main(kind, count):
    if kind != "node":
        return report(SupervisedArm(RobotFiles.in_folder(DEMO_ARM).load(), kind), count)
    with tempfile.TemporaryDirectory() as folder, node_arm(Path(folder)) as arm:
        return report(arm, count)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])))
