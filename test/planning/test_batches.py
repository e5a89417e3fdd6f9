"""Pickling, and `plan_many` on executors."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from arms import DEMO_JOINTS

import ep_planner as ep

TETRAHEDRON = ep.Mesh(0.1 * np.eye(4, 3), [[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]])


def bits(result):
    if isinstance(result, ep.Error):
        return type(result), result.code, str(result), getattr(result, "pair", None)
    return [column.tobytes() for column in result.knots], result.clearance, result.caveats, result.segments


@pytest.fixture(scope="module")
def batch(demo_robot):
    """A planner, a scene with each kind of prepared shape, requests of which some fail, and what `plan` gives."""
    random, home, scene = np.random.default_rng(0), demo_robot.state("home"), ep.Scene()
    scene.add("mesh", TETRAHEDRON, ep.Pose((0.5, 0.1, 0.2)))
    scene.add("cloud", ep.PointCloud(random.uniform(-0.1, 0.1, (200, 3))), ep.Pose((-0.4, 0.3, 0.4)))
    scene.attach("part", "tool0", ep.Box(0.03, 0.03, 0.03), ep.Pose((0, 0, 0.03)), inertia=ep.Inertia(0.5))
    goals = [ep.JointGoal(dict(zip(DEMO_JOINTS, random.uniform(-2.9, 2.9, 6), strict=True))) for _ in range(20)]
    requests = [ep.Request(home, goal, "arm", time_limit=60) for goal in goals] + [ep.Request(home, goals[0], "leg")]
    planner = ep.Planner(demo_robot, ep.Options(margin=0.02))
    expected = [bits(result) for result in planner.plan_many(requests, scene, threads=1)]
    assert {ep.PlanningError, ep.InputError} == {result[0] for result in expected if isinstance(result[0], type)}
    return planner, scene, requests, expected


def test_a_pickled_planner_and_scene_plan_the_same(batch):
    planner, scene, requests = pickle.loads(pickle.dumps(batch[:3], protocol=4))
    assert requests == batch[2]
    assert not scene.obstacles["mesh"][0].shape.vertices.flags.writeable
    assert [bits(result) for result in pickle.loads(pickle.dumps(planner.plan_many(requests, scene)))] == batch[3]


def test_processes_give_the_same_bits_and_report_progress(batch):
    planner, scene, requests, expected = batch
    calls = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        shared = planner.plan_many(requests, scene, executor=pool, progress=lambda *call: calls.append(call))
        own = planner.plan_many(requests, [scene.copy() for _ in requests], executor=pool)
    assert [bits(result) for result in shared] == [bits(result) for result in own] == expected
    assert calls == [(done + 1, len(requests)) for done in range(len(requests))]


def test_an_exception_from_progress_ends_the_batch(batch):
    planner, scene, requests, _ = batch
    futures = []

    class Pool(ThreadPoolExecutor):
        def submit(self, *task):
            futures.append(super().submit(*task))
            return futures[-1]

    def interrupt(done, count):
        raise KeyboardInterrupt

    with Pool(1) as pool, pytest.raises(KeyboardInterrupt):
        planner.plan_many(requests * 10, scene, executor=pool, progress=interrupt)
    assert sum(future.cancelled() for future in futures) > len(futures) / 2


def test_no_requests_and_two_ways_to_run_them(batch):
    with ThreadPoolExecutor(1) as pool:
        assert batch[0].plan_many([], executor=pool) == []
        with pytest.raises(ep.InputError, match="keep one"):
            batch[0].plan_many([], threads=2, executor=pool)
