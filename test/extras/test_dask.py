"""`plan_many` on a Dask cluster of processes on this host."""

import numpy as np
from arms import DEMO_ARM, DEMO_JOINTS
from distributed import Client

import ep_planner as ep


def bits(result):
    return str(result) if isinstance(result, ep.Error) else [column.tobytes() for column in result.knots]


def test_dask_gives_the_same_bits(demo_robot):
    planner, scene = ep.Planner(demo_robot, ep.Options(time_limit=60)), ep.load_scene(DEMO_ARM / "scene.yaml")
    goals = [dict(zip(DEMO_JOINTS, q, strict=True)) for q in np.random.default_rng(0).uniform(-2.9, 2.9, (50, 6))]
    requests = [ep.Request(demo_robot.state("home"), ep.JointGoal(goal)) for goal in goals]
    expected = [*map(bits, planner.plan_many(requests, scene, threads=1))]
    assert {str, list} == set(map(type, expected))
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert [*map(bits, planner.plan_many(requests, scene, executor=client.get_executor()))] == expected
