#!/usr/bin/env python3
"""Routes and alternative goals, on the MotionBenchMaker problems. Times are the thread's CPU time.

FOLDER is as for motionbenchmaker.py. Exits 1 if the referee faults a trajectory.
"""

import argparse
import os
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads

from problems import ROBOTS, TOOLS, Problem, load_problems

# isort: split
import numpy as np
from arms import RobotFiles, points, request_message

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

COUNTS = (1, 2, 5, 20, 50, 200)
JUDGED = (5, 200)  # the counts whose routes the referee sees
PATIENT = 30.0  # s


class Bench:
    def __init__(self, folder: Path, every: int) -> None:
        files = RobotFiles.in_folder(folder)
        self.robot, self.referee, self.tool = files.load(), files.referee(), TOOLS[folder.name]
        self.planner = ep.Planner(self.robot, ep.Options(time_limit=PATIENT))
        self.problems, self.random, self.faults = load_problems(folder, every), np.random.default_rng(0), 0
        self.names = self.planner.plan(*self.read(self.problems[0])).joint_names

    def read(self, problem: Problem) -> tuple[ep.Request, ep.Scene]:
        request = replace(request_from_message(problem.request, self.robot), time_limit=None)
        return request, scene_from_message(problem.scene)

    def timed(self, request: ep.Request, scene: ep.Scene) -> tuple[ep.Trajectory | ep.PlanningError, float]:
        began = time.thread_time()
        try:
            return self.planner.plan(request, scene), time.thread_time() - began
        except ep.PlanningError as error:
            return error, time.thread_time() - began

    def goal(self, request: ep.Request, q: np.ndarray, as_pose: bool) -> ep.JointGoal | ep.PoseGoal:
        positions = dict(zip(self.names, q.tolist(), strict=True))
        pose = ep.Pose.from_matrix(self.robot.link_pose(self.tool, {**request.start, **positions}))
        return ep.PoseGoal(self.tool, pose) if as_pose else ep.JointGoal(positions)

    def judge(self, problem: Problem, trajectory: ep.Trajectory) -> None:
        self.referee.set_scene(problem.scene)
        end = request_message(self.names, trajectory.positions[0], trajectory.positions[-1])["goal_constraints"]
        if faults := self.referee.judge(problem.request | {"goal_constraints": end}, *points(trajectory)).faults:
            self.faults += 1
            print(f"FAULT: {problem.name}: {faults}")

    def configurations(
        self, request: ep.Request, scene: ep.Scene, is_free: bool, near: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Random ones that are clear by 10 mm, or else that collide."""
        lower, upper = np.array(
            [(max(x.lower, -3.0), min(x.upper, 3.0)) for x in map(self.robot.limits.get, self.names)]
        ).T
        while True:
            q = self.random.uniform(lower, upper)
            q = q if near is None else near + (q - near) * 10 ** self.random.uniform(-2, 0)
            clearance = self.planner.clearance({**request.start, **dict(zip(self.names, q, strict=True))}, scene)
            if clearance > 0.01 if is_free else clearance == 0:
                yield q


def on_a_motion(bench: Bench) -> None:
    """Via points at even or random times of a planned motion."""
    print("| Via points | Solved | Duration over the motion's: mean, greatest | Median time | Greatest miss |")
    for as_pose in (False, True):
        for count in COUNTS:
            ratios, times, misses = [], [], [0.0]
            for number, problem in enumerate(bench.problems):
                request, scene = bench.read(problem)
                direct = bench.planner.plan(request, scene)
                shares = np.sort(bench.random.random(count)) if number % 2 else np.linspace(0, 1, count + 2)[1:-1]
                passed = direct.sample(shares * direct.duration)[0]
                route, seconds = bench.timed(
                    replace(request, via=[bench.goal(request, q, as_pose) for q in passed]), scene
                )
                if isinstance(route, ep.Trajectory):
                    ratios.append(route.duration / direct.duration)
                    times.append(seconds)
                    reached = route.sample([end for _, end in route.segments[:-1]])[0]
                    misses.append(0.0 if as_pose else np.abs(reached - passed).max())
                    if count in JUDGED:
                        bench.judge(problem, route)
            print(
                f"| {count} {'poses' if as_pose else 'joint goals'} | {len(ratios)} of {len(bench.problems)} |"
                f" {np.mean(ratios):.3f}, {max(ratios):.3f} | {1e3 * np.median(times):.0f} ms |"
                f" {max(misses):.0e} rad |",
                flush=True,
            )


def against_stops(bench: Bench, routes: int) -> None:
    """Random routes of one to six via points, near and far, against a plan from each point to the next."""
    ratios, stopped = [], 0
    for number in range(routes):
        request, scene = bench.read(bench.problems[number % len(bench.problems)])
        q, start, goals, stopping = np.array([request.start[name] for name in bench.names]), request.start, [], 0.0
        for _ in range(bench.random.integers(2, 8)):
            q = next(bench.configurations(request, scene, True, q))
            goals.append(bench.goal(request, q, as_pose=number % 4 == 3))
            leg = bench.timed(replace(request, start=start, goals=goals[-1], time_limit=1.0), scene)[0]
            if not isinstance(leg, ep.Trajectory):
                goals.pop()
                break
            start, stopping = (
                {**start, **dict(zip(bench.names, leg.positions[-1], strict=True))},
                stopping + leg.duration,
            )
        if goals:
            route = bench.timed(replace(request, via=goals[:-1], goals=goals[-1]), scene)[0]
            ratios.append(route.duration / stopping if isinstance(route, ep.Trajectory) else np.inf)
            stopped += any("stops at each" in text for text in route.report.fallbacks)
    print(
        f"{len(ratios)} random routes over stopping at each point: median {np.median(ratios):.3f}, greatest"
        f" {max(ratios):.4f}; {np.count_nonzero(np.array(ratios) > 1 + 1e-6)} are slower, and {stopped} do stop"
    )


def among_many_goals(bench: Bench) -> None:
    """The problem's own goal, first, in the middle or last among 199 that collide or are out of reach."""
    for as_pose in (False, True):
        ratios, far = [], []
        for number, problem in enumerate(bench.problems):
            request, scene = bench.read(problem)
            free = bench.goal(request, bench.planner.plan(request, scene).positions[-1], as_pose)
            alone = min(bench.timed(replace(request, goals=free), scene)[1] for _ in range(3))
            others = list(_blocked_goals(bench, request, scene, as_pose))
            others.insert(index := (0, 100, 199)[number % 3], free)
            found, seconds = bench.timed(replace(request, goals=others), scene)
            ratios.append(seconds / alone if getattr(found, "goal_index", None) == index else np.inf)
            far.append(bench.timed(replace(request, goals=ep.PoseGoal(bench.tool, ep.Pose((3, 0, 1)))), scene)[1])
        kind = "poses" if as_pose else "joint goals"
        print(
            f"One free goal among 200 {kind}, over its time alone:"
            f" median {np.median(ratios):.1f}, greatest {max(ratios):.1f}"
        )
    print(f"A pose far out of reach is refused in a median of {1e3 * np.median(far):.2f} ms")


def _blocked_goals(
    bench: Bench, request: ep.Request, scene: ep.Scene, as_pose: bool
) -> Iterator[ep.JointGoal | ep.PoseGoal]:
    """A pose is inside an obstacle or, one time in four, 1.5 to 3 m away."""
    colliding, solids = bench.configurations(request, scene, False), [own[0] for own in scene.obstacles.values()]
    for number in range(199):
        goal = bench.goal(request, next(colliding), as_pose)
        if as_pose:
            way = bench.random.normal(size=3)
            far = (
                way / np.linalg.norm(way) * bench.random.uniform(1.5, 3)
                + bench.robot.link_poses(request.start)[bench.robot.link_names[2]][:3, 3]
            )
            place = solids[bench.random.integers(len(solids))].pose.position if number % 4 else tuple(far)
            goal = replace(goal, pose=ep.Pose(place, goal.pose.quat_xyzw))
        yield goal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--robot", choices=ROBOTS, help="only this robot")
    parser.add_argument("--every", type=int, default=12, metavar="N", help="every Nth problem (default 12)")
    parser.add_argument("--routes", type=int, default=500, metavar="N", help="random routes for each robot")
    parser.add_argument("--only", choices=("motion", "stops", "goals"), help="only this part")
    args, faults = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    for name in [args.robot] if args.robot else ROBOTS:
        print(f"\n{name}")
        bench = Bench(args.folder / name, args.every)
        parts = {"motion": on_a_motion, "stops": lambda b: against_stops(b, args.routes), "goals": among_many_goals}
        for part in [args.only] if args.only else parts:
            parts[part](bench)
        faults += bench.faults
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
