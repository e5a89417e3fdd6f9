"""What MoveIt accepts in its messages though it is odd: each is planned with, and named in a caveat."""

import numpy as np
import pytest
import trimesh
from arms import DEMO_JOINTS, obstacle, points, request_message, scene_message
from supervised_cell import AWAY, HOME, WALL

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

SWEEP = request_message(DEMO_JOINTS, HOME.values(), AWAY.values(), group_name="arm")


@pytest.fixture(scope="module")
def plan(demo_robot):
    planner = ep.Planner(demo_robot, ep.Options(time_limit=30.0))
    return lambda request, scene: planner.plan(request_from_message(request), scene_from_message(scene))


def has_caveat(trajectory, words):
    return any(words in caveat for caveat in trajectory.caveats)


def closed_mesh(name, low, high):
    box = trimesh.creation.box(bounds=[low, high])
    return {"id": name, "meshes": [{"vertices": box.vertices.tolist(), "triangles": box.faces.tolist()}]}


@pytest.mark.parametrize(
    ("given", "unit", "words"),
    [((0, 0, 3, 4), (0, 0, 0.6, 0.8), "length 5, and is normalised"), ((0, 0, 0, 0), (0, 0, 0, 1), "no rotation")],
)
def test_an_obstacles_quaternion_is_normalised(plan, given, unit, words):
    odd, exact = (plan(SWEEP, scene_message(obstacle("wall", "box", *WALL, turn))) for turn in (given, unit))
    np.testing.assert_array_equal(odd.positions, exact.positions)
    assert has_caveat(odd, words) and not has_caveat(exact, words)


def test_a_goals_quaternion_is_normalised(plan, demo_robot):
    goal = {"orientation_constraints": [{"link_name": "tool0", "orientation": [1, 1, 0, 0]}]}
    trajectory = plan(SWEEP | {"goal_constraints": [goal]}, {})
    reached = demo_robot.link_pose("tool0", dict(zip(DEMO_JOINTS, trajectory.positions[-1], strict=True)))
    np.testing.assert_allclose(reached[:3, :3], [[0, 1, 0], [1, 0, 0], [0, 0, -1]], atol=2e-3)
    assert has_caveat(trajectory, "orientation has length 1.41")


def test_scaling_above_one_is_full_speed_unless_caveats_are_refused(plan, demo_robot):
    request = SWEEP | {"max_velocity_scaling_factor": 10, "max_acceleration_scaling_factor": 1.5}
    trajectory = plan(request, {})
    assert trajectory.duration == plan(SWEEP, {}).duration
    assert has_caveat(trajectory, "velocity_scaling_factor is 10") and has_caveat(trajectory, "factor is 1.5")
    with pytest.raises(ep.PlanningError, match=r"refuse_caveats is set, and .*factor is 10"):
        ep.Planner(demo_robot, ep.Options(refuse_caveats=True)).plan(request_from_message(request))


def test_a_scaled_link_is_clear_at_its_larger_size(plan, demo_files, demo_robot, tmp_path):
    (solid,) = demo_robot.links["gripper"].solids[:1]
    assert isinstance(solid.shape, ep.Box)
    size = " ".join(f"{width:g}" for width in (solid.shape.x, solid.shape.y, solid.shape.z))
    larger = " ".join(str(1.8 * float(width)) for width in size.split())
    (tmp_path / "larger.urdf").write_text(demo_files.urdf.read_text().replace(f'"{size}"', f'"{larger}"'))
    corner = np.array([-solid.shape.x, solid.shape.y, solid.shape.z]) / 2
    T_root_box = demo_robot.link_pose("gripper", HOME | {"shoulder_pan": 0.0, "wrist_3": 0.5}) @ solid.pose.matrix
    scene = scene_message(obstacle("bead", "sphere", [0.002], T_root_box[:3] @ [*1.75 * corner, 1]))
    referee = demo_files._replace(urdf=tmp_path / "larger.urdf").referee()
    referee.set_scene(scene)
    scaled = plan(SWEEP, scene | {"link_scale": [{"link_name": "gripper", "scale": 1.8}]})
    assert referee.judge(SWEEP, *points(plan(SWEEP, scene))).faults
    assert not referee.judge(SWEEP, *points(scaled)).faults and has_caveat(scaled, "scaled links")
    with pytest.raises(ep.InputError, match=r"scales .'claw'"):
        plan(SWEEP, {"link_scale": [{"link_name": "claw", "scale": 1.1}]})


def test_a_closed_mesh_round_the_whole_robot_is_a_room_whose_walls_are_avoided(plan, demo_referee):
    scene = scene_message(closed_mesh("room", (-1.5, -1.5, -0.01), (0.7, 1.5, 1.5)))
    trajectory = plan(SWEEP, scene)
    demo_referee.set_scene(scene_message(obstacle("wall", "box", (0.1, 3, 3), (0.75, 0, 0))))
    assert demo_referee.judge(SWEEP, *points(plan(SWEEP, {}))).faults
    assert not demo_referee.judge(SWEEP, *points(trajectory)).faults and has_caveat(trajectory, "rooms")


def test_states_are_checked_in_a_room_and_saving_keeps_how_a_scene_was_read(demo_robot, tmp_path):
    message = scene_message(
        closed_mesh("room", (-1.5, -1.5, -0.01), (0.7, 1.5, 1.5)),
        obstacle("far", "sphere", [0.1], (0, 1, 1), (0, 0, 0, 2)),
    )
    scene = scene_from_message(message | {"link_scale": [{"link_name": "gripper", "scale": 1.1}]})
    ep.save_scene(scene, tmp_path / "scene.yaml")
    assert (loaded := ep.load_scene(tmp_path / "scene.yaml")).caveats == scene.caveats != []
    assert loaded.link_scales == {"gripper": 1.1}
    planner = ep.Planner(demo_robot)
    assert planner.check(HOME, loaded).valid and not planner.check(HOME | {"shoulder_pan": 0.0}, loaded).valid


def test_any_other_closed_mesh_is_solid(plan, demo_robot):
    tool = demo_robot.link_pose("tool0", HOME)[:3, 3]
    with pytest.raises(ep.PlanningError, match=r"at the start, .* collide"):
        plan(SWEEP, scene_message(closed_mesh("crate", tool - 0.3, tool + 0.3)))
    scene = scene_from_message(scene_message(closed_mesh("block", (-2, -2, -2), (2, 2, 2))))
    scene.add("block", scene.obstacles["block"])  # by the library's own rules, from now on
    with pytest.raises(ep.PlanningError, match=r"at the start, .* collide"):
        ep.Planner(demo_robot).plan(request_from_message(SWEEP), scene)
