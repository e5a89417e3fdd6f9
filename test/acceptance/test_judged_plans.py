"""Whatever the planner returns, the referee finds no fault in, and no less clearance than was reported."""

import numpy as np
import pytest
from bench import Bench
from made_robots import random_tree, two_arms
from random_problems import random_problem
from referee import read_yaml


@pytest.fixture(scope="module")
def shared_bench(shared_files):
    return Bench(shared_files)


@pytest.fixture(scope="module")
def two_arm_bench(tmp_path_factory):
    return Bench(two_arms(tmp_path_factory.mktemp("two_arms")))


def plan_among_random_obstacles(bench, seed):
    scene, request = random_problem(bench.referee, bench.planner.robot.joint_names, np.random.default_rng(seed))
    return bench.plan(request, scene)


@pytest.mark.parametrize("scenario", range(7))
def test_a_benchmark_problem_of_each_scenario(shared_bench, shared_problems, scenario):
    scene, request = shared_problems[57 * scenario]  # each scenario has 50
    shared_bench.plan(read_yaml(request), read_yaml(scene))


@pytest.mark.parametrize("seed", range(15))
def test_the_demo_arm_among_random_obstacles(demo_files, seed):
    plan_among_random_obstacles(Bench(demo_files), seed)


@pytest.mark.parametrize("seed", range(3))
def test_meshes_among_random_obstacles(shared_bench, seed):
    plan_among_random_obstacles(shared_bench, seed)


@pytest.mark.parametrize("seed", range(15))
def test_a_random_tree_among_random_obstacles(seed, tmp_path):
    plan_among_random_obstacles(Bench(random_tree(tmp_path / "tree", np.random.default_rng(seed))[0]), seed)


@pytest.mark.parametrize("seed", range(4))
def test_two_arms_of_seven_joints(two_arm_bench, seed):
    assert len(plan_among_random_obstacles(two_arm_bench, seed).joint_names) == 14
