"""The real joint_trajectory_controller alone: what it accepts, and that the simulated arm does as it does."""

import numpy as np
import pytest
from arms import DEMO_JOINTS
from builtin_interfaces.msg import Duration
from executed import wait_for_rest
from mock_robot import RATE, controller_version
from random_problems import free_posture
from ros_cell import AWAY, HOME
from scipy.optimize import minimize_scalar
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import ep_planner as ep
from ep_planner.execution.control.simulated_controller import SimulatedController
from ep_planner.ros.convert.common import joint_trajectory
from ep_planner.ros.convert.waypoints import read_waypoints
from ep_planner.ros.runtime.clock import now, seconds, time_message
from ep_planner.trajectory.braking import brake

AGREEMENT = 1e-5  # rad, and rad/s
USUAL_CLOCK_GAP, MOST_CLOCK_GAP = 1e-3, 0.05  # s between a state's stamp and the time that its cycle sampled
ZEROS = [0.0] * 6
NEAR = np.add(HOME, [0.3, -0.2, 0.1, 0.4, 0.0, -0.5]).tolist()


def message(*points, names=DEMO_JOINTS):
    """Each point is a time, then positions and as many of their rates as it has."""

    def point(time, *columns):
        fields = dict(zip(("positions", "velocities", "accelerations", "effort"), columns, strict=False))
        return JointTrajectoryPoint(time_from_start=Duration(sec=int(time), nanosec=round(time % 1 * 1e9)), **fields)

    return JointTrajectory(joint_names=names, points=[point(*fields) for fields in points])


@pytest.fixture
def robot(mock_robot):
    assert mock_robot.send_goal(message((0.0, HOME))).accepted
    mock_robot.cell.wait(lambda: tuple(mock_robot.references[-1].position) == HOME, "the arm to be at home")
    wait_for_rest(mock_robot.cell, mock_robot.references)
    del mock_robot.references[:-1]
    return mock_robot


@pytest.fixture(scope="module")
def planner(demo_robot):
    return ep.Planner(demo_robot, options=ep.Options(time_limit=30.0))


def plan(planner, start, end, **fields):
    start, end = (dict(zip(DEMO_JOINTS, q, strict=True)) for q in (start, end))
    return planner.plan(ep.Request(start, ep.JointGoal(end), "arm", **fields))


def sampling_times(stamps, times_from_start, starts):
    """When each cycle sampled its trajectory, which began at one of `starts`.

    The controller's time is a sum of periods from a steady clock. A state's stamp is a separate reading of another
    clock, so it is off by some microseconds, or more on a busy machine. From 4.34 on, the state gives both.
    """
    if controller_version() < (4, 34):
        return stamps
    candidates = np.add.outer(times_from_start, starts)
    nearest = candidates[np.arange(len(stamps)), np.abs(candidates - stamps[:, None]).argmin(axis=1)]
    gaps = np.abs(nearest - stamps)
    running = gaps < MOST_CLOCK_GAP  # the other cycles ran an earlier trajectory
    assert np.median(gaps[running]) < USUAL_CLOCK_GAP
    return np.where(running, nearest, stamps)


def assert_agrees(robot, first, *later):
    """The controller takes `first` up at a time that it does not tell, which is fitted. `later` are stamped."""
    epoch = robot.references[0].header.stamp.sec - 10  # a float cannot hold the nanoseconds since 1970

    def since(stamp):
        return stamp.sec - epoch + 1e-9 * stamp.nanosec if stamp.sec else 0.0

    later = [(since(time_message(time)), command) for time, command in later]
    stamps = np.array([since(state.header.stamp) for state in robot.references])
    real = np.array([(state.position, state.velocity) for state in robot.references])
    moved = int(np.flatnonzero((real != real[0]).any(axis=(1, 2)))[0])
    times_from_start = np.array([state.time_from_start for state in robot.references])
    start = since(first.header.stamp) or stamps[moved] - times_from_start[moved]
    stamps = sampling_times(stamps, times_from_start, [start, *(since(command.header.stamp) for _, command in later)])

    def differences(arrival):
        arm = SimulatedController(dict(zip(DEMO_JOINTS, HOME, strict=True)))
        waiting, simulated, compared = [(arrival, first), *later], [], []
        for stamp in stamps:
            while waiting and waiting[0][0] <= stamp:
                time, command = waiting.pop(0)
                arm.command(command.joint_names, read_waypoints(command), since(command.header.stamp), time)
            simulated.append(arm.reference(stamp))
            # The controller looks a period ahead, so a cycle that comes early may already get the last point.
            compared.append(arm.finished(stamp) or not arm.finished(stamp + 1 / RATE))
        return np.abs(simulated - real)[compared].max(axis=(0, 2))

    candidates = stamps[max(moved - 3, 0) : moved + 1].tolist()
    between = minimize_scalar(  # the state of that very cycle may have been dropped
        lambda delay: differences(candidates[0] + delay)[0],
        bounds=(0.0, candidates[-1] - candidates[0]),
        options={"xatol": 1e-8},
    )
    position, velocity = min((differences(time) for time in (*candidates, candidates[0] + between.x)), key=max)
    print(f"over {len(stamps)} cycles, the two differ by {position:.1e} rad and {velocity:.1e} rad/s")
    assert position < AGREEMENT and velocity < AGREEMENT and np.ptp(real[:, 0], axis=0).max() > 0.1


COMMANDS = {
    "lines": message((0.0, HOME), (0.503, NEAR), (1.007, AWAY)),
    "cubics": message((0.0, HOME, ZEROS), (0.5, NEAR, [0.5] * 6), (1.0, AWAY, ZEROS)),
    "quintics": message((0.0, HOME, ZEROS, ZEROS), (0.5, NEAR, [0.5] * 6, [-2.0] * 6), (1.0, AWAY, ZEROS, ZEROS)),
    "a linear bridge": message((0.803, NEAR)),
    "a cubic bridge": message((0.8, NEAR, ZEROS)),
    "a quintic bridge": message((0.8, NEAR, ZEROS, ZEROS)),
    "a step": message((0.0, NEAR, ZEROS), (0.5, HOME, ZEROS)),
    "joints in another order": message((0.8, NEAR[::-1], ZEROS), names=DEMO_JOINTS[::-1]),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_simulated_arm_draws_the_same_curve(robot, name):
    robot.publish(COMMANDS[name])
    robot.cell.wait(lambda: tuple(robot.references[-1].position) != HOME, "the arm to move")
    wait_for_rest(robot.cell, robot.references)
    assert_agrees(robot, COMMANDS[name])


@pytest.mark.parametrize("lead", [-0.5, 0.7], ids=["past", "future"])
def test_the_simulated_arm_treats_a_stamp_in_the_same_way(robot, planner, lead):
    command = joint_trajectory(plan(planner, NEAR, AWAY, velocity_scale=0.3))
    command.header.stamp = time_message(now(robot.cell) + lead)
    robot.publish(command)
    robot.cell.wait(lambda: tuple(robot.references[-1].position) == AWAY, "the arm to arrive")
    assert_agrees(robot, command)


def test_the_simulated_arm_runs_a_plan_and_its_braking_in_the_same_way(robot, planner, demo_robot):
    trajectory = plan(planner, HOME, AWAY, velocity_scale=0.15)
    limits = np.array([(x.velocity, x.acceleration, x.jerk) for x in map(demo_robot.limits.get, DEMO_JOINTS)]).T
    braking, origin = brake(trajectory, 0.5, 3.0, limits), now(robot.cell)
    commands = [joint_trajectory(trajectory), joint_trajectory(braking.trajectory)]
    commands[0].header.stamp, commands[1].header.stamp = time_message(origin), time_message(origin + braking.offset)
    robot.publish(commands[0])
    robot.cell.wait(lambda: now(robot.cell) > origin + 1.0, "the arm to be under way")
    replaced = now(robot.cell)
    robot.publish(commands[1])
    assert wait_for_rest(robot.cell, robot.references) == tuple(braking.trajectory.positions[-1])
    assert_agrees(robot, commands[0], (replaced, commands[1]))


def over():
    command = message((1.0, NEAR))
    command.header.stamp = time_message(1.0)
    return command


@pytest.mark.parametrize(
    "command",
    [
        message(),
        message((1.0, NEAR), names=("knee", *DEMO_JOINTS[1:])),
        message((1.0, NEAR[1:]), names=DEMO_JOINTS[1:]),
        message((1.0, NEAR[1:])),
        message((1.0, NEAR, ZEROS[1:])),
        message((1.0, NEAR), (1.0, HOME)),
        message((1.0, NEAR, ZEROS, ZEROS, ZEROS)),
        message((1.0, NEAR, [2e-7] * 6)),
        over(),
    ],
)
def test_the_simulated_arm_rejects_what_the_controller_does(mock_robot, command):
    assert not mock_robot.send_goal(command).accepted
    arm = SimulatedController(dict(zip(DEMO_JOINTS, HOME, strict=True)))
    with pytest.raises(ep.InputError):
        arm.command(command.joint_names, read_waypoints(command), seconds(command.header.stamp), now(mock_robot.cell))


def test_a_hundred_random_plans_are_all_accepted(mock_robot, planner, demo_referee):
    random = np.random.default_rng(0)
    for _ in range(100):
        start, end = (free_posture(demo_referee, DEMO_JOINTS, random) for _ in range(2))
        command = joint_trajectory(plan(planner, start, end, velocity_scale=random.uniform(0.1, 1.0)))
        assert list(command.points[-1].velocities) == ZEROS and mock_robot.send_goal(command).accepted
