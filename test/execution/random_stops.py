"""Seeded stops, cancels, pauses and dodges on each kind of controller.

The tests run a few. For more, in `test`: PYTHONPATH=. python execution/random_stops.py 200
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from arms import DEMO_ARM, RobotFiles
from rig import TICK
from supervised_cell import AWAY, HOME, WALL, Cell, box, padded_planner

import ep_planner as ep
from ep_planner.execution.control import profiles
from ep_planner.execution.settings import ExecutionSettings

STOP = ep.Error("asked to", ep.ErrorCode.STOPPED)
ACTION, REPORTING = {"action": True}, {"referring": True, "telling_pace": True}
CONTROLLERS = {  # the profile, the lookahead in s, and what the rig offers
    "humble": (profiles.STANDARD, 0.0, ACTION | {"referring": True}),
    "jazzy": (profiles.STANDARD, 0.01, ACTION | REPORTING),
    "jazzy by topic": (profiles.STANDARD, 0.01, REPORTING),
    "topic without state": (profiles.STANDARD, 0.0, {}),
    "rolling": (profiles.UNSTAMPED, 0.01, ACTION | REPORTING),
    "rolling by topic": (profiles.UNSTAMPED, 0.01, REPORTING),
    "fanuc": (profiles.FANUC, 0.0, ACTION | REPORTING),
    "ur_passthrough": (profiles.UR_PASSTHROUGH, 0.0, ACTION),
    "motoros2": (profiles.MOTOROS2, 0.0, ACTION),
}
SLIDER_LAG = 0.2  # s: FANUC's driver filters its slider


class Step(NamedTuple):
    """How far the commanded positions stepped at one replacement, and the most that they may, in rad."""

    size: float
    allowed: float


class Verdict(NamedTuple):
    event: str
    outcome: object
    moved: float  # rad, after the result and with the slider back at 1
    steps: list
    paused: bool  # or nearly, with nothing to show it but the motion


class ControllerCell(Cell):
    """A cell with one of `CONTROLLERS`. It notes the step at each trajectory that arrives."""

    def __init__(self, planner, kind, home=HOME, **settings):
        self.steps, self.slider, self.exact = [], 1.0, False
        super().__init__(planner.robot, home, planner, **settings)
        self.arm.profile, self.arm.lookahead, features = CONTROLLERS[kind]
        vars(self).update(features)
        self._command, self.arm.command = self.arm.command, self._measured_command
        self.run(0.1)

    def tick(self):
        if self.pace != self.slider:
            share = TICK / SLIDER_LAG if self.profile is profiles.FANUC else 1.0
            self.pace += share * (self.slider - self.pace)
        super().tick()

    def _measured_command(self, names, points, stamp, now):
        """The time in transit is that of the feedback, up to a tick, and then of the trajectory.

        From rest, the step is to the first point: a controller that looks ahead is then already on its way.
        """
        after = self.arm.reference if self.arm.finished(now) and not stamp else self.arm.state
        old_times, before = self.arm.elapsed(now) + np.linspace(-0.05, 0.05, 5), self.arm.state(now)[0]
        speed = max(np.abs(self.arm._sample(time)[1]).max() for time in old_times)
        self._command(names, points, stamp, now)
        allowed = 1e-6 + (0.0 if self.exact else (self.latency + TICK) * speed)
        self.steps.append(Step(float(np.abs(after(now)[0] - before).max()), allowed))


def play(planner, kind, seed):
    random, cell = np.random.default_rng(seed), ControllerCell(planner, kind, max_speed_scale=1.0)
    cell.latency, scale = TICK * random.integers(0, 9), random.uniform(0.2, 0.8)
    event = str(random.choice(["stop", "cancel", "dodge", "new goal"]))
    sliders = [1.0, 1.0] if seed % 3 == 0 else random.choice([0.0, 0.0, 0.02, 0.3, 0.7, 1.0], 2)
    if seed % 10 == 1:
        cell.slider = sliders[0]
    goal, outcomes = cell.submit(AWAY, velocity_scale=scale, acceleration_scale=scale)
    cell.run(random.uniform(0.0, 0.9 / scale) * (0.4 if event == "dodge" else 1.0), until=outcomes)
    cell.exact = cell.profile.honours_stamps and seed % 3 == 0 and cell.supervisor.executor.may_be_moving
    cell.exact = cell.exact and cell.arm.elapsed(cell.now) > 0.1 and cell.supervisor.executor.progress > 0
    cell.slider = sliders[0]
    cell.run(random.choice([0.0, 0.05, 0.3, 1.0]) * (seed % 3 > 0), until=outcomes)
    if event == "dodge":
        cell.scene_monitor.put("wall", box(*WALL))
    elif event == "new goal":
        goal, outcomes = cell.submit(HOME | {"elbow": 1.0}, velocity_scale=scale, acceleration_scale=scale)
    if event in ("dodge", "new goal"):
        cell.run(random.uniform(0.1, 1.2), until=outcomes)
    cell.supervisor.cancel(goal, cell.now) if event == "cancel" else cell.supervisor.stop(STOP, cell.now)
    cell.run(random.uniform(0.0, 0.3), until=outcomes)
    cell.slider = sliders[1]
    outcome = cell.finish(outcomes)
    rest, since, cell.slider = cell.arm.state(cell.robot_time)[0], len(cell.executed), 1.0
    cell.run(0.6)
    moved = float(np.abs(np.array(cell.executed[since:]) - rest).max())
    return Verdict(event, outcome, moved, cell.steps, min(sliders) < 0.05 and not cell.referring)


def faults(verdict):
    expected = ("SUCCESS", "STOPPED", "CANCELLED", *(["PATH_BLOCKED"] if verdict.event == "dodge" else []))
    found = [
        f"a step of {step.size:.2g}, over {step.allowed:.2g}" for step in verdict.steps if step.size > step.allowed
    ]
    unseen_pause = verdict.paused and verdict.outcome.code is ep.ErrorCode.SUCCESS  # within the noise of the goal
    if verdict.moved > (ExecutionSettings().joint_noise if unseen_pause else 1e-6):
        found.append(f"moved by {verdict.moved:.2g} after the result")
    message = verdict.outcome.message
    paused = verdict.paused and message.startswith("the arm stands still")  # which may pass for a controller's hold
    if (verdict.outcome.code.name not in expected and not paused) or "told to" in message:
        found.append(f"{verdict.outcome.code.name}: {message}")
    return found


def main(count, kinds):
    planner, failed = padded_planner(ep.load_robot(*RobotFiles.in_folder(DEMO_ARM)), ExecutionSettings()), False
    for kind in kinds:
        verdicts = [play(planner, kind, seed) for seed in range(count)]
        steps = [step for verdict in verdicts for step in verdict.steps]
        print(
            f"{kind}: {dict(Counter(verdict.outcome.code.name for verdict in verdicts))}, {len(steps)} trajectories, "
            f"largest step {max(step.size for step in steps):.2g} rad, "
            f"most motion after a result {max(verdict.moved for verdict in verdicts):.2g} rad"
        )
        for seed, verdict in enumerate(verdicts):
            for fault in faults(verdict):
                failed = True
                print(f"  seed {seed}, {verdict.event}: {fault}")
    return failed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:] or CONTROLLERS))
