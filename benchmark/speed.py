#!/usr/bin/env python3
"""Planning time beyond the plain problems, as ratios within one run: tight starts, replans, clouds and large scenes.

FOLDER is as for motionbenchmaker.py. The first and third parts need VAMP.
"""

import argparse
import copy
import gc
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads

from problems import TOOLS, Problem, load_problems, robots_in

# isort: split
import numpy as np
import trimesh
from clouds import POINTS, sensed, take_in
from contenders import Arm, EpPlanner, Vamp, placed_primitives
from scaling import attempt, lateness

import ep_planner as ep

NEAR = 0.12  # m from the tool to an obstacle, at a tight start
CLOUD_CELL, CLOUD_RADIUS = 0.02, 0.0025  # m, as in VAMP's own benchmark, and as ours are
VAMP_REACH = {"panda": ((0, 0, 0), 1.19), "ur5": ((0, 0, 0.91), 1.2), "fetch": ((0, 0, 0.4), 1.5)}  # its centre, radius


def timed(call):
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def medians(what: str, ours: list[float], base: list[float], of: str) -> str:
    mine, other = 1e3 * np.median(ours), 1e3 * np.median(base)
    return f"{what}: median {mine:.2f} ms, {mine / other:.2f} times {of} {other:.2f} ms"


def tool_distances(problem: Problem, points: np.ndarray) -> np.ndarray:
    gaps = []
    for _, kind, size, position, turn in placed_primitives(problem):
        local = np.abs(turn.inv().apply(points - position))
        if kind == "box":
            beyond = local - np.divide(size, 2)
        elif kind == "cylinder":
            beyond = np.column_stack([np.hypot(*local.T[:2]) - size[1], local[:, 2] - size[0] / 2])
        else:
            beyond = np.linalg.norm(local, axis=1, keepdims=True) - size[0]
        gaps.append(np.linalg.norm(np.maximum(beyond, 0), axis=1))
    return np.min(gaps, axis=0)


def with_tight_start(arm: Arm, ours: EpPlanner, problem: Problem, random: np.random.Generator) -> Problem:
    robot, scene = ours.planner.robot, ours.inputs(problem)[1]
    ranges = [(robot.limits[name].lower, robot.limits[name].upper) for name in arm.joints]
    lower, upper = np.clip(ranges, -2 * np.pi, 2 * np.pi).T
    while True:
        draws = random.uniform(lower, upper, (100, len(lower))).tolist()
        starts = [problem.start | dict(zip(arm.joints, q, strict=True)) for q in draws]
        tools = np.array([robot.link_pose(TOOLS[arm.name], start)[:3, 3] for start in starts])
        for start in (starts[k] for k in np.flatnonzero(tool_distances(problem, tools) < NEAR)):
            if ours.planner.clearance(start, scene) > 0:
                request = copy.deepcopy(problem.request)
                request["start_state"]["joint_state"] = {"name": list(start), "position": list(start.values())}
                return replace(problem, request=request)


def tight_starts(arm: Arm, ours: EpPlanner, problems: list[Problem]) -> Iterator[str]:
    """To each problem's goal. Only those that VAMP solves count."""
    vamp, random = Vamp(arm, 1.0), np.random.default_rng(0)
    problems = [with_tight_start(arm, ours, problem, random) for problem in problems]
    theirs = [timed(vamp.prepare(problem)) for problem in problems]
    solved = [k for k, (_, path) in enumerate(theirs) if not isinstance(path, str)]
    mine = [timed(call) for call in [ours.prepare(problems[k]) for k in solved]]
    found = sum(isinstance(result, ep.Trajectory) for _, result in mine)
    times = [seconds for seconds, _ in mine], [theirs[k][0] for k in solved]
    yield medians(f"tight starts, {found} of VAMP's {len(solved)} solved", *times, "VAMP's")


def replans(arm: Arm, ours: EpPlanner, problems: list[Problem]) -> Iterator[str]:
    """From the state a third of the way along a plan, with the rest as the seed, in the scene that was prepared."""
    fresh, again = [], []
    for problem in problems:
        request, scene = ours.inputs(problem)
        seconds, plan = attempt(ours.planner, request, scene)
        if isinstance(plan, ep.Trajectory):
            times = plan.times[len(plan.times) // 3 :]
            states = plan.sample(times)
            q, v, a = (dict(zip(plan.joint_names, column[0].tolist(), strict=True)) for column in states)
            onward = replace(request, start={**request.start, **q}, start_velocity=v, start_acceleration=a)
            rest = ep.Trajectory(plan.joint_names, times - times[0], *states)
            fresh.append(seconds)
            again.append(attempt(ours.planner, onward, scene, seed=rest)[0])
    yield medians("a replan on the way", again, fresh, "a fresh plan's")


def vamp_from_cloud(vamp: Vamp, problem: Problem, points: np.ndarray) -> float:
    """Seconds for its filter, its tree and its search, by its own clocks where those leave out converting lists."""
    (centre, reach), world = VAMP_REACH[vamp.arm.name], vamp.vamp.Environment()
    box = np.subtract(centre, reach).tolist(), np.add(centre, reach).tolist()
    kept, filtering = vamp.vamp.filter_pointcloud(points.tolist(), CLOUD_CELL, reach, centre, *box, True)
    indexing = world.add_pointcloud(kept, *vamp.robot.min_max_radii(), CLOUD_RADIUS)
    return 1e-9 * (filtering + indexing) + timed(vamp.prepare_in(world, problem))[0]


def clouds(arm: Arm, ours: EpPlanner, problems: list[Problem]) -> Iterator[str]:
    """VAMP's pipeline has no self-filter, so both get only points on the obstacles."""
    vamp, mine, theirs = Vamp(arm, 1.0), [], []
    for problem in problems:
        points = sensed(ours.planner.robot, problem, POINTS, on_robot=0.0, invalid=0.0)
        scene, seconds = take_in(ours.planner, problem, points)
        mine.append(seconds + attempt(ours.planner, ours.inputs(problem)[0], scene)[0])
        theirs.append(vamp_from_cloud(vamp, problem, points))
    yield medians(f"from {POINTS:,} points to a motion", mine, theirs, "VAMP's")


def with_meshes(scene: ep.Scene, count: int, distances: tuple[float, float], subdivisions: int = 1) -> ep.Scene:
    """And so many small balls, each a mesh of its own, below the robot's root."""
    scene, random, ball = scene.copy(), np.random.default_rng(0), trimesh.creation.icosphere(subdivisions, 0.01)
    for k in range(count):
        way = random.normal(size=3) * (0.3, 0.3, 0) - (0, 0, 1)
        place = way / np.linalg.norm(way) * random.uniform(*distances)
        scene.add(f"ball{k}", ep.Mesh(ball.vertices * random.uniform(0.5, 1), ball.faces), ep.Pose(tuple(place)))
    return scene


def large_scenes(arm: Arm, ours: EpPlanner, problems: list[Problem]) -> Iterator[str]:
    """Every plan prepares its scene anew."""
    planner, (request, scene) = ours.planner, ours.inputs(problems[0])

    def afresh(call, *arguments):
        for _ in range(2):  # as many sets of meshes as are kept joined
            attempt(planner, request, with_meshes(scene, 3, (0.5, 1.0)))
        return call(planner, request, *arguments)

    for where, distances in (("out of reach", (3.0, 4.0)), ("within reach", (0.5, 1.0))):
        scenes = [with_meshes(scene, count, distances) for count in (100, 5000)]
        few, many = ([afresh(attempt, large)[0] for _ in range(5)] for large in scenes)
        yield medians(f"5,000 meshes {where}", many, few, "100 meshes'")
    cloud = scene.copy()
    cloud.add("cloud", ep.PointCloud(sensed(planner.robot, problems[0], 5_000_000, on_robot=0.0, invalid=0.0)))
    scenes = {
        "9,900 meshes": with_meshes(scene, 9900, (0.5, 1.0)),
        "two meshes of 1.3 million triangles": with_meshes(scene, 2, (0.5, 1.0), subdivisions=8),
        "5 million points": cloud,
    }
    for name, large in scenes.items():
        moments = afresh(attempt, large)[0] * np.linspace(0.02, 0.9, 8)
        late = max(afresh(lateness, large, after, cancelling) for after in moments for cancelling in (False, True))
        yield f"longest delay after the time limit or a cancellation, among {name}: {1e3 * late:.0f} ms"


PARTS = {part.__name__: part for part in (tight_starts, replans, clouds, large_scenes)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--robots", nargs="+", choices=TOOLS, help="default: all that the folder has")
    parser.add_argument("--every", type=int, default=3, metavar="N", help="use every Nth problem (default 3)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    for name in args.robots or robots_in(args.folder):
        problems = load_problems(args.folder / name, args.every)
        arm = Arm.in_folder(args.folder / name, problems[0])
        ours = EpPlanner(arm, 1.0)
        gc.freeze()  # the benchmark's own data is no planner's garbage
        for part in args.only:
            for line in PARTS[part](arm, ours, problems):
                print(f"{name}, {line}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
