"""Seeded episodes in which an obstacle would hit the demo arm's first plan, and a judge of what the arm then does."""

import time
from concurrent.futures import Future
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from arms import DEMO_JOINTS, obstacle, points, scene_message
from referee import CONTROL_PERIOD, LIMIT_SLACK, RATES, controller_spline
from referee_moving import first_contact
from rig import TICK
from supervised_cell import Cell, HeldWork, box

import ep_planner as ep
from ep_planner.execution.goal import MotionGoal
from ep_planner.execution.world.obstacle import ReportedObstacle

RATE, NOISE, DELAY = 30.0, 0.005, 0.05  # Hz, m on each axis, s
SPEEDS, SCALES, SIZES = (0.1, 0.5), (0.25, 0.5, 1.0), (0.08, 0.2)
EARLIEST_HIT = 0.7  # s after the obstacle first shows: the arm needs up to 0.6 s to stop
FIRST_GAP = 0.1  # m from the arm, where it first shows
POSTURES = np.array([(-2.5, 2.5), (-0.3, 0.9), (0.6, 1.9), (-1.5, 1.0), (-2.2, -0.9), (-2.0, 2.0)]).T
TARGETS = ("wrist_1_link", "flange", "tool0")
FLOOR = ((3.0, 3.0, 0.1), (0.0, 0.0, -0.15))
STEP_TICKS = 5
STANDSTILL = 0.005  # rad/s in every joint
LONGEST = 60.0  # s
SETTINGS = {"max_speed_scale": 1.0, "perception_error": 3 * NOISE}


@dataclass(frozen=True)
class Episode:
    """Times count from the arm's setting off. The obstacle has velocity `before` until `turn`, and then `after`."""

    seed: int
    start: dict
    goal: dict
    scale: float
    kind: str
    size: float
    corner: np.ndarray
    turn: float
    before: np.ndarray
    after: np.ndarray
    duration: float  # of the first plan

    @property
    def turns(self):
        return bool((self.before != self.after).any())

    @property
    def request(self):
        return ep.Request({}, ep.JointGoal(self.goal), "arm", velocity_scale=self.scale, acceleration_scale=self.scale)

    @property
    def message(self):
        return obstacle("visitor", self.kind, [self.size] * 3 if self.kind == "box" else [self.size / 2], (0, 0, 0))

    def centres(self, times):
        since = np.asarray(times)[..., None] - self.turn
        return self.corner + since * np.where(since < 0, self.before, self.after)


@dataclass(frozen=True)
class Result:
    episode: Episode
    code: ep.ErrorCode
    message: str
    seconds: float  # from setting off to the end of the last trajectory
    replans: int
    stopped: bool
    faults: list  # limits broken, and contacts with the floor or the arm itself
    contact: float | None  # the first time that the obstacle touches the arm while it moves


def _direction(random):
    vector = random.normal(size=3)
    return vector / np.linalg.norm(vector)


def draw(seed, planner, referee):
    """Odd seeds change direction, at any time before the hit, and to any other."""
    random, scene = np.random.default_rng(seed), ep.Scene()
    scene.add("floor", ep.Box(*FLOOR[0]), ep.Pose(FLOOR[1]))
    while True:
        start, goal = (dict(zip(DEMO_JOINTS, random.uniform(*POSTURES).tolist(), strict=True)) for _ in range(2))
        scale, kind, size = random.choice(SCALES), random.choice(["box", "sphere"]), random.uniform(*SIZES)
        speed, share, link = random.uniform(*SPEEDS), random.uniform(0.3, 0.85), random.choice(TARGETS)
        after, before, earliness = speed * _direction(random), speed * _direction(random), random.uniform()
        request = ep.Request(start, ep.JointGoal(goal), "arm", velocity_scale=scale, acceleration_scale=scale)
        try:
            plan = planner.plan(request, scene)
        except ep.PlanningError:
            continue
        if (hit := share * plan.duration) < EARLIEST_HIT:
            continue
        place = planner.robot.link_pose(link, dict(zip(DEMO_JOINTS, plan.sample(hit)[0], strict=True)))[:3, 3]
        turn = earliness * hit
        course = place - (hit - turn) * after, turn, before if seed % 2 else after, after
        episode = Episode(seed, start, goal, float(scale), str(kind), size, *course, plan.duration)
        referee.set_scene(scene_message(episode.message))
        if _is_fair(episode, plan, hit, referee):
            return episode


def _is_fair(episode, plan, hit, referee):
    """Whether the obstacle hits the plan, but shows up clear of the arm, and leaves it time to stop."""

    def touches(times, gap=0.0):
        path, centres = plan.sample(times)[0], episode.centres(times)
        return first_contact(referee, "visitor", DEMO_JOINTS, path, centres, gap) is not None

    return touches([hit]) and not touches([0.0], FIRST_GAP) and not touches(np.arange(0.0, EARLIEST_HIT, 0.005))


class TimedWork(HeldWork):
    """A result comes after `latency` on the cell's clock or, with None, after the CPU time that it really took."""

    def __init__(self, cell, latency):
        super().__init__()
        self._cell, self._latency, self._due = cell, latency, []

    def submit(self, function, request, *arguments):
        began = time.thread_time()
        if self._latency is None and request.start_velocity:  # it runs ahead of the cell, which could not cancel it
            too_late = began + 1.2 * self._cell.settings.replan_time
            arguments = (*arguments[:-1], SimpleNamespace(is_set=lambda: time.thread_time() > too_late))
        done, future = super().submit(function, request, *arguments), Future()
        super().finish()
        took = time.thread_time() - began if self._latency is None else self._latency
        self._due.append((self._cell.now + took, done, future))
        return future

    def finish(self):
        """Returns whether there was a result."""
        ready = [entry for entry in self._due if entry[0] <= self._cell.now]
        for entry in ready:
            self._due.remove(entry)
            _, done, future = entry
            if future.set_running_or_notify_cancel():
                future.set_exception(done.exception()) if done.exception() else future.set_result(done.result())
        return bool(ready)


class Stage(Cell):
    """A cell that keeps what its controller received: when, with what time zero, and the trajectory."""

    def __init__(self, planner, episode, latency, **settings):
        self.received = []
        super().__init__(planner.robot, episode.start, planner, TimedWork(self, latency), **SETTINGS | settings)

    def send(self, trajectory, start):
        self.received.append((self.now, self.now if start is None else start, trajectory))
        return super().send(trajectory, start)


def play(episode, planner, referee, latency=None, **settings):
    cell, outcomes = Stage(planner, episode, latency, **settings), []
    random, frames = np.random.default_rng([episode.seed, 1]), 0
    shape = ep.Box(*[episode.size] * 3) if episode.kind == "box" else ep.Sphere(episode.size / 2)
    cell.scene_monitor.put("floor", box(*FLOOR))
    cell.supervisor.submit(MotionGoal(episode.request, outcomes.append, resume=True), cell.now)
    for tick in range(round(LONGEST / TICK)):
        cell.tick()
        news = cell.work.finish()
        if cell.received and cell.now >= (stamp := cell.received[0][0] + frames / RATE) + DELAY:
            seen = episode.centres(frames / RATE) + random.normal(0.0, NOISE, 3)
            cell.scene_monitor.put(
                "visitor", ReportedObstacle((ep.Solid(shape),), pose=ep.Pose(tuple(seen)), stamp=stamp)
            )
            frames, news = frames + 1, True
        if news or tick % STEP_TICKS == 0:
            cell.supervisor.step(cell.now)
        if outcomes:
            break
    (outcome,) = outcomes
    times, *motion = executed(cell.received)
    reached = np.abs(motion[0][-1] - list(episode.goal.values())).max() < 1e-6
    assert reached or outcome.code is not ep.ErrorCode.SUCCESS
    speeds = np.abs(motion[1]).max(axis=1)
    first, *_, last = np.flatnonzero(speeds > 10 * STANDSTILL)
    stopped = bool(speeds[first:last].min() < STANDSTILL)
    verdict = judge(episode, referee, times, *motion)
    return Result(episode, outcome.code, outcome.message, float(times[-1]), outcome.replans, stopped, *verdict)


def executed(received):
    """The times of the control cycles, and the positions, velocities and accelerations that the controller commands."""
    zero, (_, start, last) = received[0][0], received[-1]
    times = np.arange(0.0, start + last.duration - zero + 3 * CONTROL_PERIOD, CONTROL_PERIOD)
    motion = np.zeros((3, len(times), len(DEMO_JOINTS)))
    for arrival, start, trajectory in received:
        first = np.searchsorted(times, arrival - zero)
        own = np.clip(times[first:] + zero - start, 0.0, trajectory.duration)
        curve = controller_spline(*points(trajectory)[1:])
        motion[:, first:] = [curve(own, order) for order in range(3)]
        motion[1:, first + np.flatnonzero(own == trajectory.duration)] = 0.0
    return times, *motion


def judge(episode, referee, times, q, v, a):
    """Each rate is taken from the steps of the one below it, so a jump at a splice breaks a limit."""
    faults = []
    for rate, below in zip(RATES, (q, v, a), strict=True):
        ratio = (np.abs(np.diff(below, axis=0)) / CONTROL_PERIOD / referee.rate_limits(DEMO_JOINTS, rate)).max()
        if not ratio <= 1 + LIMIT_SLACK:
            faults.append(f"{rate} at {ratio:.3f} of its limit")
    lower, upper = np.transpose([referee.position_limits(name) for name in DEMO_JOINTS])
    if (q < lower).any() or (q > upper).any():
        faults.append("a position out of range")
    referee.set_scene(scene_message(obstacle("floor", "box", *FLOOR)))
    if touch := referee.first_contact({}, DEMO_JOINTS, q):
        faults.append(f"{touch[1]} touch")
    referee.set_scene(scene_message(episode.message))
    moving = np.flatnonzero(np.abs(v).max(axis=1) > 1e-9)[::2]
    contact = first_contact(referee, "visitor", DEMO_JOINTS, q[moving], episode.centres(times[moving]))
    return faults, None if contact is None else float(times[moving[contact]])
