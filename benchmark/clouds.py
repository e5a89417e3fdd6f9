"""The MotionBenchMaker problems with their obstacles seen only as point clouds.

    python benchmark/clouds.py ../shared/motionbenchmaker [--every N] [--judge N]

Each cloud is float32, in random order. Most of it lies on the obstacles, some on the robot at its start, and some is
NaN. Taking it in is filtering the robot out and indexing the rest. Exits 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from problems import ROBOTS, Problem, load_problems

import ep_planner as ep
from ep_planner.collision.sphere_trees import as_mesh
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

POINTS = 100_000
ON_ROBOT, INVALID = 0.05, 0.02  # shares of a cloud
LEAST_SOLVED, MOST_INTAKE, MOST_GROWTH = 0.97, 0.030, 12.0
SCALED_PROBLEMS = 7  # on which ten times the points are timed


def sample_surfaces(placed: list[tuple[ep.Solid, np.ndarray]], count: int, rng: np.random.Generator) -> np.ndarray:
    """Points spread evenly by area over solids, each in a frame with the given (4, 4) pose."""
    corners = []
    for solid, frame in placed:
        mesh = as_mesh(solid.shape)
        corners.append(trimesh.transform_points(mesh.vertices, frame @ solid.pose.matrix)[mesh.triangles])
    triangles = np.concatenate(corners)
    areas = trimesh.triangles.area(triangles)
    chosen = triangles[rng.choice(len(triangles), count, p=areas / areas.sum())]
    return np.einsum("nk,nkx->nx", rng.dirichlet(np.ones(3), count), chosen)


def sensed(
    robot: ep.Robot, problem: Problem, count: int, on_robot: float = ON_ROBOT, invalid: float = INVALID
) -> np.ndarray:
    rng, poses = np.random.default_rng(problem.number), robot.link_poses(problem.start)
    obstacles = [(solid, np.eye(4)) for item in scene_from_message(problem.scene).obstacles.values() for solid in item]
    links = [(solid, poses[name]) for name, link in robot.links.items() for solid in link.solids]
    on_robot, invalid = int(on_robot * count), int(invalid * count)
    parts = sample_surfaces(obstacles, count - on_robot - invalid, rng), sample_surfaces(links, on_robot, rng)
    return rng.permutation(np.concatenate([*parts, np.full((invalid, 3), np.nan)])).astype(np.float32)


def take_in(planner: ep.Planner, problem: Problem, points: np.ndarray) -> tuple[ep.Scene, float]:
    scene = scene_from_message(problem.among([]).scene)
    begin = time.perf_counter()
    scene.add("cloud", ep.PointCloud(planner.filter_points(points, problem.start)))
    return scene, time.perf_counter() - begin


def is_faulted(referee, problem: Problem, cloud: ep.PointCloud, trajectory: ep.Trajectory) -> bool:
    from arms import points

    clouds = [{"id": "cloud", "points": cloud.points, "radius": cloud.radius}]
    referee.set_scene(problem.among([]).scene | {"point_clouds": clouds})
    return bool(referee.judge(problem.request, *points(trajectory)).faults)


def run(folder: Path, every: int, judge: int) -> bool:
    from arms import RobotFiles
    from referee_scene import SceneReferee

    files, problems = RobotFiles.in_folder(folder), load_problems(folder, every)
    planner, referee = ep.Planner(files.load()), SceneReferee(*files)
    planner.warm_up()
    intakes, times, verdicts = [], [], []
    for index, problem in enumerate(problems):
        scene, seconds = take_in(planner, problem, sensed(planner.robot, problem, POINTS))
        intakes.append(seconds)
        request = replace(request_from_message(problem.request), time_limit=None)
        begin = time.perf_counter()
        try:
            trajectory = planner.plan(request, scene)
        except ep.PlanningError as error:
            print(f"  {problem.name}: {error}", flush=True)
            continue
        times.append(time.perf_counter() - begin)
        if judge and index % judge == 0:
            verdicts.append(is_faulted(referee, problem, scene.obstacles["cloud"][0].shape, trajectory))
    growths = []
    for problem in problems[:: -(-len(problems) // SCALED_PROBLEMS)]:
        clouds = (sensed(planner.robot, problem, count) for count in (POINTS, 10 * POINTS))
        small, large = (min(take_in(planner, problem, cloud)[1] for _ in range(3)) for cloud in clouds)
        growths.append(large / small)
    solved, intake, growth = len(times) / len(problems), statistics.median(intakes), statistics.median(growths)
    print(
        f"{folder.name}: solved {len(times)} of {len(problems)} ({solved:.1%}), in a median of "
        f"{1e3 * statistics.median(times):.1f} ms (95%: {1e3 * np.percentile(times, 95):.0f} ms); "
        f"{sum(verdicts)} of {len(verdicts)} judged are faulted\n"
        f"  taking in {POINTS:,} points: median {1e3 * intake:.1f} ms "
        f"(95%: {1e3 * np.percentile(intakes, 95):.1f} ms); ten times as many: {growth:.1f} times as long",
        flush=True,
    )
    return solved >= LEAST_SOLVED and intake < MOST_INTAKE and growth <= MOST_GROWTH and not any(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("problems", type=Path, help="the folder that holds each robot's folder")
    parser.add_argument("--robots", nargs="+", default=ROBOTS)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth problem")
    parser.add_argument("--judge", type=int, default=50, metavar="N", help="have the referee judge every Nth; 0: none")
    args = parser.parse_args()
    met = [run(args.problems / robot, args.every, args.judge) for robot in args.robots]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
