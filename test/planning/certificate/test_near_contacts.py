"""Pairs that begin or end at or near contact: what they must keep, judged by coal."""

import math

import coal
import numpy as np
import pinocchio as pin
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from tiny_robots import CUBE, distance, gantry, joint, link, path_of, placed, robot, xml

import ep_planner as ep

PART = ep.Box(0.04, 0.04, 0.04), coal.Box(0.04, 0.04, 0.04)
BALL = ep.Sphere(0.02), coal.Sphere(0.02)


@pytest.mark.parametrize("kind", ["prismatic", "floating"])
def test_with_no_srdf_a_gantry_is_checked_against_its_own_table(kind):
    table, tool = link("frame", '<box size="2 2 0.05"/>'), link("tool", CUBE)
    if kind == "floating":
        parts, ends = [joint("z", kind, "frame", "tool")], [{"z": (0, 0, z, 0, 0, 0, 1)} for z in (0.5, 0.0)]
    else:
        parts = link("bridge"), joint("x", kind, "frame", "bridge"), joint("z", kind, "bridge", "tool", "0 0 1")
        ends = [{"x": 0, "z": z} for z in (0.5, 0.0)]
    with pytest.raises(ep.PlanningError, match="'tool' and link 'frame' collide"):
        ep.Planner(robot(table, tool, *parts)).plan(ep.Request(ends[0], ep.JointGoal(ends[1])))


def sinking(load, heights, tilt=0.0, as_mesh=False):
    """How deep a load goes into an allowed table, on its way past a bar that leaves 20 mm under it."""
    turn, scene = Rotation.from_rotvec((0, tilt, 0)), ep.Scene()
    slab = trimesh.creation.box((4, 4, 0.2))
    if as_mesh:  # the tilt is in its vertices, so that no axis of its frame is the contact's normal
        scene.add("table", ep.Mesh(turn.apply(slab.vertices - (0, 0, 0.1)), slab.faces))
    else:
        scene.add("table", ep.Box(4, 4, 0.2), ep.Pose(tuple(turn.apply((0, 0, -0.1))), tuple(turn.as_quat())))
    scene.add("bar", ep.Box(0.05, 1, 0.2), ep.Pose(tuple(turn.apply((0.5, 0, 0.12))), tuple(turn.as_quat())))
    scene.attach("part", "tool", load[0])
    scene.allow("part", "table")
    ends = [turn.apply((x, 0, 0.02 + height))[[0, 2]] for x, height in enumerate(heights)]
    start, goal = (dict(zip("xz", end.tolist(), strict=True)) for end in ends)
    trajectory = ep.Planner(gantry("")).plan(ep.Request(start, ep.JointGoal(goal), time_limit=30), scene)
    assert any("resting load" in caveat for caveat in trajectory.caveats)
    table = coal.Box(4, 4, 0.2), placed(turn.apply((0, 0, -0.1)), turn.as_matrix())
    return -min(distance(load[1], placed((x, 0, z)), *table) for x, z in path_of(trajectory))


@pytest.mark.parametrize("height", [-1e-3, -1e-5, -1e-9, 0.0, 1e-9, 5e-5, 1e-3, 4e-3])
def test_a_load_that_rests_on_its_allowed_table_does_not_sink(height):
    assert sinking(PART, (height, height)) <= max(-height, 0) + 1e-4


@pytest.mark.parametrize("heights", [(0.0, 0.015), (0.015, 0.0)])
def test_nor_does_one_that_rests_at_only_one_end(heights):
    assert sinking(PART, heights) <= 1e-4


@pytest.mark.parametrize("as_mesh", [False, True])
@pytest.mark.parametrize("height", [-1e-3, 0.0, 1e-4])
def test_nor_does_a_ball_on_a_slope(height, as_mesh):
    assert sinking(BALL, (height, height), 0.3, as_mesh) <= max(-height, 0) + 1e-4


@pytest.mark.parametrize("gap", [0.001999, 0.0019999, 0.002, 0.0020001, 0.002001])
@pytest.mark.parametrize("goal", [(0.0, 1.0), (0.5, 0.0)])
def test_a_start_at_the_least_margin_can_be_left(gap, goal):
    scene = ep.Scene()
    scene.add("table", ep.Box(2, 2, 0.1), ep.Pose((0, 0, -0.1)))
    request = ep.Request({"x": 0, "z": gap}, ep.JointGoal({"x": goal[0], "z": gap + goal[1]}), time_limit=30)
    trajectory = ep.Planner(gantry()).plan(request, scene)
    assert path_of(trajectory)[:, 1].min() >= trajectory.clearance >= (0.001999 if gap > 0.0019995 else 0.001499)


@pytest.mark.parametrize("seed", [23, 386, 483])
def test_a_margin_is_not_relaxed_for_a_posture_that_the_motion_does_not_end_in(seed):
    parts = (
        link("base"),
        *(link(f"l{i}", '<box size="0.3 0.03 0.03"/>', "0.15 0 0") for i in (1, 2, 3)),
        link("tip"),
        joint("a", "revolute", "base", "l1", "0 0 1"),
        joint("b", "revolute", "l1", "l2", "0 0 1", "0.3 0 0"),
        joint("c", "revolute", "l2", "l3", "0 0 1", "0.3 0 0"),
        joint("t", "fixed", "l3", "tip", xyz="0.3 0 0"),
    )
    random, scene, boxes = np.random.default_rng(seed), ep.Scene(), []
    place = np.array([*random.uniform(-0.6, 0.6, 2), 0])
    for k in range(3):
        size, centre = (*random.uniform(0.02, 0.2, 2), 1), place + np.array([*random.uniform(-0.25, 0.25, 2), 0])
        scene.add(f"o{k}", ep.Box(*size), ep.Pose(tuple(centre)))
        boxes.append((coal.Box(*size), placed(centre)))
    goal = ep.PoseGoal("tip", ep.Pose(tuple(place)), position_tolerance=0.02, orientation_tolerance=math.inf)
    request = ep.Request(dict(zip("abc", random.uniform(-1.5, 1.5, 3).tolist(), strict=True)), goal, time_limit=30)
    trajectory = ep.Planner(robot(*parts), ep.Options(least_margin=0.01)).plan(request, scene)
    model, gaps = pin.buildModelFromXML(xml(*parts)), []
    data = model.createData()
    for q in path_of(trajectory):
        pin.forwardKinematics(model, data, q)
        links = [placed(T.act(np.array([0.15, 0, 0])), T.rotation) for T in list(data.oMi)[1:]]
        gaps.append(min(distance(coal.Box(0.3, 0.03, 0.03), T, *box) for T in links for box in boxes))
    at_the_ends = min(gaps[0], gaps[-1])
    assert min(gaps) >= (0.01 if at_the_ends >= 0.01 else 0.75 * at_the_ends) - 1e-6
