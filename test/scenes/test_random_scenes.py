"""Seeded scenes with every kind of obstacle and load, against coal."""

import coal
import numpy as np
import pytest
import trimesh
from arms import DEMO_JOINTS, obstacle, request_message
from cell import Cell, holding, mesh_object, octomap, open_bin, plane_object, pose
from random_problems import free_posture, random_obstacle
from referee import distance, encloses
from scipy.spatial.transform import Rotation

import ep_planner as ep
from ep_planner.formats.scene import scene_from_message

KINDS = "mesh", "cone", "plane", "octomap", "cloud", "primitive"


@pytest.fixture(scope="module")
def demo(demo_files):
    return Cell(demo_files)


@pytest.fixture(scope="module")
def panda(panda_files):
    return Cell(panda_files)


def random_mesh(rng):
    return [
        open_bin(*rng.uniform(0.1, 0.3, 2)),
        trimesh.creation.torus(rng.uniform(0.05, 0.2), rng.uniform(0.003, 0.03), 12, 6),
        trimesh.Trimesh(rng.normal(0, 0.08, (9, 3)), np.arange(9).reshape(3, 3)),
    ][rng.integers(3)]


def with_obstacle(message, kind, where, rng):
    turn, world = Rotation.from_quat(rng.normal(size=4)).as_quat(), message["world"]
    if kind == "cloud":
        patch = Rotation.from_quat(turn).apply(rng.normal(0, (0.05, 0.05, 0.002), (300, 3))) + where
        return message | {"point_clouds": [{"id": kind, "points": patch, "radius": rng.uniform(0, 0.01)}]}
    if kind == "octomap":
        cells = octomap(rng.normal(0, 0.04, (40, 3)), rng.uniform(0.005, 0.04), pose(where, turn))
        return message | {"world": world | {"octomap": cells}}
    outward = where / np.linalg.norm(where)
    item = {
        "mesh": mesh_object(kind, random_mesh(rng), where, turn),
        "cone": obstacle(kind, "cone", rng.uniform(0.02, 0.3, 2), where, turn),
        "plane": plane_object(kind, [*outward, -np.linalg.norm(where) - 0.15]),
        "primitive": random_obstacle(kind, where, rng),
    }[kind]
    return message | {"world": world | {"collision_objects": [*world["collision_objects"], item]}}


def random_scene(referee, names, tool, rng, kinds=KINDS):
    """A load, some padding and obstacles about the straight way between two free postures, and those postures."""
    ring = trimesh.creation.torus(0.06, 0.01, 8, 4)
    loads = obstacle("load", "box", (0.03, 0.2, 0.03), (0, 0, 0.16)), mesh_object("load", ring, (0, 0, 0.16))
    padding = [{"link_name": tool, "padding": rng.choice([0.0, 0.01])}]
    message = {"world": {"collision_objects": []}, "link_padding": padding}
    message["robot_state"] = holding(loads[rng.integers(2)], tool)
    referee.set_scene(message)
    ends = np.array([free_posture(referee, names, rng) for _ in range(2)])
    for kind in kinds:
        for _ in range(10):
            between = dict(zip(names, ends[0] + rng.random() * (ends[1] - ends[0]), strict=True))
            where = referee.link_pose(tool, between).translation + rng.normal(0, 0.08, 3)
            referee.set_scene(candidate := with_obstacle(message, kind, where, rng))
            if not any(referee.first_contact({}, names, end[None]) for end in ends):
                message = candidate
                break
    return message, ends


def judge_random_scenes(cell, names, tool, seeds):
    solved = 0
    for seed in seeds:
        message, ends = random_scene(cell.referee, names, tool, np.random.default_rng(seed))
        try:
            trajectory = cell.unjudged(request_message(names, *ends), message, time_limit=10.0)
        except ep.PlanningError:
            continue
        cell.check(trajectory, request_message(names, *ends), message)
        solved += 1
    assert solved >= 0.7 * len(seeds)  # only the ends are sure to be free


def test_no_trajectory_in_a_random_scene_is_faulted(demo):
    judge_random_scenes(demo, DEMO_JOINTS, "tool0", range(7))


def test_nor_is_one_for_an_arm_of_meshes(panda):
    judge_random_scenes(panda, list(panda.referee.indices), "panda_hand", range(3))


@pytest.mark.parametrize("kind", ["mesh", "cone", "plane", "octomap", "cloud"])
def test_distances_are_just_below_those_of_coal(demo, kind):
    rng, referee = np.random.default_rng(1), demo.referee
    links = list(demo.robot.links)
    apart = {"entry_names": links, "entry_values": np.ones((len(links),) * 2, bool).tolist()}
    slack = {"cone": 6e-5, "cloud": 0.01}.get(kind, 1e-6)  # the pyramid around a cone; the hull of a cloud's cell
    for _ in range(15):
        message = {"world": {"collision_objects": []}, "allowed_collision_matrix": apart}
        positions = dict(zip(DEMO_JOINTS, rng.uniform(-2, 2, 6), strict=True))
        where = referee.link_pose("tool0", positions).translation + rng.normal(0, 0.15, 3)
        referee.set_scene(message := with_obstacle(message, kind, where, rng))
        clouds, expected = message.pop("point_clouds", []), 0.0
        if not referee.first_contact(positions, [], np.zeros((1, 0))):
            solids = zip(referee.world.geometryObjects, referee.world_data.oMg, strict=True)
            *arm, other = [(item.geometry, at.homogeneous) for item, at in solids]
            expected = min(distance(*link, *other) for link in arm[1:]) - referee.pieces[-1].radius
        scene = scene_from_message(message)
        for cloud in clouds:
            scene.add(kind, ep.PointCloud(cloud["points"], cloud["radius"]))
        assert 0.999 * expected - slack <= demo.planner.clearance(positions, scene) <= expected + 1e-6


def test_the_filter_takes_out_exactly_the_points_within_its_margin(panda):
    rng, referee, margin = np.random.default_rng(2), panda.referee, 0.03
    referee.set_scene({})
    positions = dict(zip(referee.indices, free_posture(referee, list(referee.indices), rng), strict=True))
    solids = enumerate(zip(referee.world.geometryObjects, referee.world_data.oMg, strict=True))
    arm = [(item.geometry, at.homogeneous) for i, (item, at) in solids if i not in referee.misread]
    cloud = np.vstack([at[:3, 3] + rng.normal(0, 0.07, (25, 3)) for _, at in arm])
    kept = {tuple(point) for point in panda.planner.filter_points(cloud, positions, margin=margin)}
    assert 0.2 * len(cloud) < len(kept) < 0.8 * len(cloud)
    for point in cloud:
        gap = min(distance(*link, coal.Sphere(1e-9), ep.Pose(tuple(point)).matrix) for link in arm)
        inside = gap > margin and any(encloses(mesh, (np.linalg.inv(at) @ [*point, 1])[:3].copy()) for mesh, at in arm)
        assert (tuple(point) in kept) == (gap > margin and not inside)
