#!/usr/bin/env python3
"""How ep_planner scales: with obstacles, threads, plans made and joints, and how promptly it stops.

FOLDER holds the MotionBenchMaker problems, as for motionbenchmaker.py. Writes scaling.md. Needs two idle cores.
"""

import argparse
import gc
import os
import resource
import sys
import tempfile
import threading
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads

import numpy as np
from problems import ROBOTS, Problem, load_problems

# isort: split
from arms import RobotFiles, obstacle, points, request_message, scene_message
from made_robots import Builder, collision, two_arms
from report import machine, markdown, progress

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

TIME_LIMIT = 1.0  # s
REPEATS = 3  # of each side of a ratio, in turn; the quickest counts
Rows = list[list[str]]


def inputs(scene: dict, request: dict) -> tuple[ep.Request, ep.Scene]:
    return replace(request_from_message(request), time_limit=TIME_LIMIT), scene_from_message(scene)


def warm_planner(files: RobotFiles) -> ep.Planner:
    planner = ep.Planner(files.load())
    planner.warm_up()
    return planner


def attempt(planner: ep.Planner, request: ep.Request, scene: ep.Scene, **options):
    """The seconds that a plan takes, and its trajectory or error."""
    began = time.perf_counter()
    try:
        result = planner.plan(request, scene, **options)
    except ep.PlanningError as error:
        result = error
    return time.perf_counter() - began, result


def cluttered(problem: Problem, rng: np.random.Generator) -> Problem:
    """Nine more of each obstacle, standing in a ring 3 to 4 m from the robot."""
    copies = []
    for index, item in enumerate(9 * problem.obstacles):
        angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(3, 4)
        position = distance * np.cos(angle), distance * np.sin(angle), rng.uniform(0, 2)
        shape, pose = item["primitives"][0], item["primitive_poses"][0]
        copies.append(obstacle(f"far{index}", shape["type"], shape["dimensions"], position, pose["orientation"]))
    return problem.among(problem.obstacles + copies)


def obstacles(planner: ep.Planner, problems: list[Problem]) -> Rows:
    rng, times = np.random.default_rng(0), []
    for problem in progress(problems, len(problems), "obstacles"):
        sides = problem, cluttered(problem, rng)
        # Each scene is read afresh, so that nothing of its preparation is left from the time before.
        rounds = [[attempt(planner, *inputs(side.scene, side.request))[0] for side in sides] for _ in range(REPEATS)]
        times.append(np.min(rounds, axis=0))
    few, many = np.median(times, axis=0)
    return [["median time, ten times the obstacles / as given", f"{many / few:.2f}", "at most 2"]]


def threads(planner: ep.Planner, problems: list[Problem]) -> Rows:
    """The batch holds each problem several times, so that no one slow plan decides when it ends."""
    requests, scenes = zip(*(inputs(problem.scene, problem.request) for problem in 4 * problems), strict=True)
    seconds = {1: np.inf, 2: np.inf}
    for count in progress([1, 2] * REPEATS, 2 * REPEATS, "threads"):
        began = time.perf_counter()
        planner.plan_many(list(requests), list(scenes), threads=count)
        seconds[count] = min(seconds[count], time.perf_counter() - began)
    return [["`plan_many` throughput, two threads / one", f"{seconds[1] / seconds[2]:.2f}", "at least 1.85"]]


def resident_megabytes() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def memory(planner: ep.Planner, problems: list[Problem], plans: int) -> Rows:
    """Growth counts from the end of the first round of the problems, by when every buffer has had its use."""
    cases = [inputs(problem.scene, problem.request) for problem in problems]
    for case in cases:
        attempt(planner, *case)
    before = resident_megabytes()
    for case in progress(islice(cycle(cases), plans), plans, "memory"):
        attempt(planner, *case)
    after = resident_megabytes()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return [
        [f"memory after {plans:,} plans; the process's peak", f"{after:.0f} MB; {peak:.0f} MB", "under 500 MB"],
        ["growth over those plans", f"{after - before:+.1f} MB", "flat"],
    ]


def walled_in(folder: Path) -> tuple[ep.Planner, ep.Request, ep.Scene]:
    """A request that only a limit or a cancellation ends: a post blocks the first link of a seven-joint arm."""
    robot, link, names = Builder(), "base", [f"joint{index}" for index in range(7)]
    bar = collision('<box size="0.15 0.04 0.04"/>', (0.1, 0, 0))
    for index, name in enumerate(names):
        xyz, axis = (0.2 * bool(index), 0, 0), (0, index % 2, 1 - index % 2)
        link = robot.add(name, "revolute", link, bar, xyz, axis=axis, span=(-2, 2), rates=(2, 5, 100))
    post = scene_message(obstacle("post", "cylinder", (0.3, 0.02), (0.12, 0, 0)))
    return warm_planner(robot.write(folder)), *inputs(post, request_message(names, [-1.5] + [0] * 6, [1.5] + [0] * 6))


def lateness(planner: ep.Planner, request: ep.Request, scene: ep.Scene, after: float, cancelling: bool) -> float:
    """Seconds from when a plan should stop until it returns; negative if it had finished by then."""
    if not cancelling:
        return attempt(planner, replace(request, time_limit=after), scene)[0] - after
    cancel, asked = threading.Event(), []
    timer = threading.Timer(after, lambda: (asked.append(time.perf_counter()), cancel.set()))
    timer.start()
    attempt(planner, request, scene, cancel=cancel)
    returned = time.perf_counter()
    timer.join()
    return returned - asked[0]


def stopping(cases: list[tuple[ep.Planner, ep.Request, ep.Scene]], longest: float, what: str) -> Rows:
    rng, rows = np.random.default_rng(0), []
    for cancelling, label in ((False, "the time limit"), (True, "a cancellation")):
        late = [lateness(*case, rng.uniform(0.02, 1) * longest, cancelling) for case in cases]
        late = [1e3 * seconds for seconds in late if seconds > 0]
        figures = f"median {np.median(late):.1f} ms, worst {max(late):.1f} ms of {len(late)}" if late else "never met"
        rows.append([f"delay after {label}, {what}", figures, "within 10 ms"])
    return rows


def fourteen_joints(folder: Path, count: int) -> Rows:
    from random_problems import random_problem

    files, rng = two_arms(folder), np.random.default_rng(0)
    planner, judge, times, solved, faulted = warm_planner(files), files.referee(), [], 0, 0
    for _ in progress(range(count), count, "two arms"):
        scene, request = random_problem(judge, list(judge.indices), rng)
        seconds, result = attempt(planner, *inputs(scene, request))
        times.append(seconds)
        if not isinstance(result, ep.PlanningError):
            solved += 1
            faulted += bool(judge.judge(request, *points(result)).faults)
    figures = f"{solved} of {count} solved, {faulted} faulted, median {1e3 * np.median(times):.0f} ms"
    return [["14 joints, two arms, random ends and obstacles", figures, "plans"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--robot", choices=ROBOTS, default="panda")
    parser.add_argument("--every", type=int, default=3, metavar="N", help="use every Nth problem (default 3)")
    parser.add_argument("--plans", type=int, default=10_000, help="for the memory figure (default 10000)")
    parser.add_argument("--out", type=Path, default=Path("out"), help="folder for the results (default out)")
    args = parser.parse_args()
    if min(args.every, args.plans) <= 0:
        parser.error("--every and --plans must be positive")
    if not (archive := args.folder / args.robot / "problems.tar.bz2").is_file():
        parser.error(f"there is no {archive}: give the folder of the MotionBenchMaker problems")

    planner, problems = warm_planner(RobotFiles.in_folder(archive.parent)), load_problems(archive.parent, args.every)
    rows = memory(planner, problems, args.plans)  # first, before the referee's libraries are loaded
    gc.freeze()  # the benchmark's own data is not the planner's garbage
    rows += obstacles(planner, problems) + threads(planner, problems)
    cases = [(planner, *inputs(problem.scene, problem.request)) for problem in problems]
    rows += stopping(cases, float(np.median([attempt(*case)[0] for case in cases])), "within a usual plan")
    with tempfile.TemporaryDirectory() as scratch:
        rows += stopping(20 * [walled_in(Path(scratch, "walled_in"))], 0.2, "where no path exists")
        rows += fourteen_joints(Path(scratch, "two_arms"), 30)

    text = f"{machine()}\n" + markdown([f"{args.robot}, {len(problems)} problems", "measured", "target"], rows)
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "scaling.md").write_text(text, encoding="utf-8")
    print(f"\n{text}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
