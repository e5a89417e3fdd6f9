"""Loads and fingers that begin or end in contact, with nothing allowed by hand."""

from dataclasses import replace

import numpy as np
import picking_cells as cells
import pytest
from arms import DEMO_JOINTS
from picking_cells import DEMO, DOWN, Judge, block, scene_of

import ep_planner as ep
from ep_planner.planning.costs.obstacles import sphere_model
from ep_planner.planning.costs.sphere_collision import relax_ends
from ep_planner.planning.costs.sphere_model import AT_GOAL, AT_START, sphere_batch
from ep_planner.planning.problem.prepared_robot import PreparedRobot
from ep_planner.planning.problem.problem import read_problem
from ep_planner.planning.replanning import recheck

CORNERS = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
FACES = np.array([[0, 1, 3], [0, 3, 2], [4, 6, 7], [4, 7, 5], [0, 4, 5], [0, 5, 1]])
FACES = np.r_[FACES, [[2, 3, 7], [2, 7, 6], [0, 2, 6], [0, 6, 4], [1, 5, 7], [1, 7, 3]]]


@pytest.fixture(scope="module")
def planner():
    return ep.Planner(DEMO.load(), ep.Options(time_limit=20.0))


@pytest.fixture(scope="module")
def judge():
    return Judge(DEMO, "tool0")


def down(x, y, z, **more):
    return ep.PoseGoal("tool0", ep.Pose((x, y, z), DOWN), **more)


def state_at(planner, *position):
    return planner.ik(down(*position), planner.robot.state("home"))[0]


def as_one_obstacle(kind, blocks):
    if kind == "mesh":
        vertices = [CORNERS * one.size + one.pose[:3, 3] for one in blocks.values()]
        return ep.Mesh(np.concatenate(vertices), np.concatenate([FACES + 8 * k for k in range(len(blocks))]))
    if kind == "cloud":
        return ep.PointCloud(cells.seen(blocks, np.random.default_rng(0), noise=0.0))
    return [ep.Solid(ep.Box(*one.size), ep.Pose.from_matrix(one.pose)) for one in blocks.values()]


def holding_in_bin(planner, kind, depth):
    blocks, start, scene = cells.empty_bin(), state_at(planner, 0.5, 0.08, 0.06 - depth), ep.Scene()
    scene.add("bin", as_one_obstacle(kind, blocks))
    scene.attach("part", "tool0", ep.Box(0.04, 0.04, 0.08), ep.Pose((0, 0, 0.02)))
    return blocks | {"part": block((0.04, 0.04, 0.08), (0.5, 0.08, 0.04 - depth))}, start, scene


@pytest.mark.parametrize("depth", [0.0, 0.002])
@pytest.mark.parametrize("kind", ["boxes", "mesh", "cloud"])
def test_a_load_leaves_the_floor_of_a_bin_and_keeps_clear_of_its_wall(planner, judge, kind, depth):
    blocks, start, scene = holding_in_bin(planner, kind, depth)
    trajectory = planner.plan(ep.Request(start, down(0.5, 0.3, 0.08), "arm"), scene)
    verdict = judge.sequence(blocks, start, [trajectory], ["part"])
    assert not verdict.faults and verdict.sinking < 1e-4 and verdict.gaps["wall y+1"][0] > 0.9e-3
    assert any("goes no deeper" in caveat for caveat in trajectory.caveats) and len(trajectory.segments) == 1
    outside = dict(zip(trajectory.joint_names, trajectory.positions[-1].tolist(), strict=True))
    back = planner.plan(ep.Request(outside, down(0.5, 0.08, 0.06 - depth)), scene)
    verdict = judge.sequence(verdict.blocks, outside, [back], ["part"])
    assert not verdict.faults and verdict.sinking < 1e-4 and verdict.gaps["wall y+1"][0] > 0.9e-3


@pytest.mark.parametrize("kind", ["boxes", "mesh", "cloud"])
@pytest.mark.parametrize("through", [(0.5, 0.08, 0.057), (0.5, 0.145, 0.16)], ids=["floor", "wall"])
def test_a_motion_that_sinks_or_meets_the_wall_is_not_certified(planner, kind, through):
    _, start, scene = holding_in_bin(planner, kind, 0.001)
    request = ep.Request(start, down(0.5, 0.08, 0.3), "arm", via=[down(*through)])
    blind = scene.copy()
    blind.remove("bin")
    with pytest.raises(ep.PlanningError, match="'part' and obstacle 'bin'"):
        planner.certify(planner.plan(request, blind), replace(request, via=()), scene)


def test_the_clearance_counts_a_hovering_load_that_dips_almost_into_contact(planner):
    _, start, scene = holding_in_bin(planner, "boxes", -1e-4)
    lower, above = (planner.ik(down(0.5, 0.08, z), start)[0] for z in (0.06003, 0.1))
    dipping = planner.plan(ep.Request(start, ep.JointGoal(above), "arm", via=[ep.JointGoal(lower)]))
    assert 0 < planner.certify(dipping, ep.Request(start, (), "arm"), scene) < 3.1e-5


@pytest.mark.parametrize("depth", [-0.0004, 0.001])
def test_a_moving_start_does_not_brake_deeper_into_its_contact(planner, depth):
    """The quickest stop ends about 2 mm further down, which is a depth at which a goal may rest."""
    _, start, scene = holding_in_bin(planner, "boxes", depth)
    below = planner.ik(down(0.5, 0.08, 0.059 - depth), start)[0]
    falling = {name: 80 * (below[name] - start[name]) for name in DEMO_JOINTS}
    with pytest.raises(ep.PlanningError):
        planner.plan(ep.Request(start, down(0.5, 0.08, 0.3), "arm", start_velocity=falling, time_limit=0.3), scene)


@pytest.mark.parametrize("depth", [-0.0004, 0.001])
def test_a_follower_does_not_press_a_load_deeper_into_its_contact(planner, judge, depth):
    _, start, scene = holding_in_bin(planner, "boxes", depth)
    follower = ep.Follower(planner, start, "arm", 0.01)
    steps = [follower.step(down(0.5, 0.08, 0.03), scene) for _ in range(60)]
    assert min(judge.tool_poses(step, start)[:, 2, 3].min() for step in steps) > 0.06 - depth - 2e-4


def test_a_stop_under_way_is_not_clear_where_it_ends_in_a_contact_that_a_goal_may_have(planner):
    _, resting, scene = holding_in_bin(planner, "boxes", 0.002)
    request = ep.Request(planner.ik(down(0.5, 0.08, 0.1), resting)[0], ep.JointGoal(resting), "arm")
    lowering = planner.plan(request, scene)
    assert recheck(planner, lowering, request, scene) > 0
    with pytest.raises(ep.PlanningError, match="'part' and obstacle 'bin' come to rest closer than they began"):
        recheck(planner, lowering, request, scene, ends_at_goal=False)


@pytest.mark.parametrize(("kind", "depth"), [("boxes", 0.006), ("mesh", 0.006), ("cloud", 0.003)])
def test_a_load_more_than_five_millimetres_deep_is_refused(planner, kind, depth):
    _, start, scene = holding_in_bin(planner, kind, depth)
    with pytest.raises(ep.PlanningError) as caught:
        planner.plan(ep.Request(start, down(0.5, 0.08, 0.3), "arm"), scene)
    assert caught.value.code is ep.ErrorCode.START_IN_COLLISION and caught.value.pair == ("part", "bin")


def test_a_finger_touches_its_part_only_where_the_request_says_so(planner, judge):
    blocks, home = {"part": block((0.1, 0.1, 0.05), (0.5, 0, 0.1))}, planner.robot.state("home")
    request = ep.Request(home, down(0.5, 0, 0.134, approach=0.1), "arm")
    with pytest.raises(ep.PlanningError):
        planner.plan(request, scene_of(blocks))
    trajectory = planner.plan(replace(request, touching=[("gripper", "part")]), scene_of(blocks))
    heights = judge.tool_poses(trajectory, home)[:, 2, 3]
    assert heights.min() > 0.134 - 1e-4
    pressed = {"part": block((0.1, 0.1, 0.05), (0.5, 0, 0.0989))}
    assert not judge.sequence(pressed, home, [trajectory], [None]).faults


def test_the_points_of_a_part_are_taken_out_of_a_cloud():
    part, points = block((0.04, 0.04, 0.08), (0.5, 0, 0.1)), np.random.default_rng(0).uniform(-0.06, 0.06, (5000, 3))
    scene = scene_of({"part": part})
    scene.add("camera", ep.PointCloud(points), ep.Pose((0.5, 0, 0.1)))
    is_kept = np.linalg.norm(np.maximum(np.abs(points) - np.divide(part.size, 2), 0), axis=1) > 0.004
    assert ep.remove_points(scene, "camera", "part") == np.count_nonzero(~is_kept)
    left = scene.objects["camera"].solids[0].shape.points
    assert np.sort(left[:, 0]) == pytest.approx(np.sort(points[is_kept, 0]))
    with pytest.raises(ep.InputError, match="comes after the cloud's name"):
        ep.remove_points(scene, "part", "camera")


def test_a_triangle_near_one_configuration_is_not_charged_to_the_next(planner):
    """From either side of it. Inverse kinematics has no next, so the cost would be written past its arrays."""
    near, far = state_at(planner, 0.5, 0.0, 0.1), planner.robot.state("home")
    for triangle in ([0, 1, 2], [0, 2, 1]):
        scene = ep.Scene()
        scene.add("sheet", ep.Mesh([[0, -1, 0.088], [2, 0, 0.088], [0, 1, 0.088]], [triangle]), ep.Pose((0.3, 0, 0)))
        problem = read_problem(
            PreparedRobot(planner.robot, True), planner.options, ep.Request(near, ep.JointGoal(far)), scene
        )
        model = sphere_model(problem.collision, np.array([list(far.values())] * 2))._replace(sweep=0)
        before = model.margins.copy()
        relax_ends(model, np.array([list(near.values()), list(far.values())]), sphere_batch(model))
        on_sheet = model.pairs[:, 1] >= len(model.frames)
        assert (model.margins < before)[on_sheet, AT_START].any()
        assert (model.margins == before)[on_sheet, AT_GOAL].all()
