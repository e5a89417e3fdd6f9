"""The same requests on one thread, on two processes and on a local Dask cluster must give the same bits.

python benchmark/executors.py [--count 10000]
"""

import argparse
import hashlib
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from distributed import Client

import ep_planner as ep

ARM = Path(__file__).resolve().parents[1] / "resource" / "demo_arm"


def make_requests(planner: ep.Planner, scene: ep.Scene, count: int) -> list[ep.Request]:
    """From valid states near home to others. Every fourth goal is a pose, and some collide."""
    robot, random, requests = planner.robot, np.random.default_rng(0), []
    near = robot.configuration({**robot.state("home"), "shoulder_pan": 0.0}) + random.uniform(-1, 1, (4 * count, 6))
    starts = near[count:][planner.check(near[count:], scene).valid]
    for i in range(count):
        start, end = (dict(zip(robot.joint_names, q.tolist(), strict=True)) for q in (starts[i], near[i]))
        goal = ep.JointGoal(end) if i % 4 else ep.PoseGoal("tool0", ep.Pose.from_matrix(robot.link_pose("tool0", end)))
        requests.append(ep.Request(start, goal))
    return requests


def digest(label: str, planner: ep.Planner, requests: list[ep.Request], scene: ep.Scene, **where: object) -> str:
    began, found = time.perf_counter(), hashlib.sha256()
    results = planner.plan_many(requests, scene, **where)
    for result in results:
        is_error = isinstance(result, ep.Error)
        found.update(str(result).encode() if is_error else np.r_[np.concatenate(result.knots, None), result.clearance])
    planned, seconds = sum(isinstance(result, ep.Trajectory) for result in results), time.perf_counter() - began
    print(f"{label:14} {planned} of {len(results)} planned in {seconds:.0f} s: {found.hexdigest()[:16]}", flush=True)
    return found.hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    robot = ep.load_robot(ARM / "demo_arm.urdf", ARM / "demo_arm.srdf", ARM / "joint_limits.yaml")
    planner, scene = ep.Planner(robot, ep.Options(time_limit=math.inf)), ep.load_scene(ARM / "scene.yaml")
    batch = planner, make_requests(planner, scene, parser.parse_args().count), scene
    digests = {digest("one thread", *batch, threads=1)}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        digests.add(digest("two processes", *batch, executor=pool))
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        digests.add(digest("Dask", *batch, executor=client.get_executor()))
    return len(digests) - 1


if __name__ == "__main__":
    raise SystemExit(main())
