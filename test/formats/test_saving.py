"""Whatever is saved loads again to an equal value, as ROS's message wherever that can hold it."""

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import referee
import tiny_robots as tiny
import yaml
from arms import DEMO_ARM
from hypothesis import HealthCheck, given, settings
from saved_values import REQUESTS, scenes, trajectories

import ep_planner as ep
from ep_planner.formats import failure_folder
from ep_planner.geometry.equality import plain_form

SAMPLES = Path(__file__).with_name("samples")
SEEDED = settings(
    max_examples=int(os.environ.get("EXAMPLES", 30)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "saved.yaml"


def contents(value):
    """Every attribute of a scene or a trajectory, but for how a plan was made."""
    return plain_form({name: x for name, x in vars(value).items() if name != "report" and x is not math.nan})


def bits(trajectory):
    notes = repr(trajectory.clearance), trajectory.caveats, trajectory.goal_index, trajectory.segments
    arrays = [*trajectory.knots, np.array(trajectory.efforts, float)]
    return trajectory.joint_names, [(array.shape, array.tobytes()) for array in arrays], notes


@SEEDED
@given(scene=scenes())
def test_every_scene_loads_equal(scene, path):
    ep.save_scene(scene, path)
    assert contents(ep.load_scene(path)) == contents(scene)


@SEEDED
@given(asked=REQUESTS)
def test_every_request_loads_equal(asked, path):
    ep.save_request(asked, path)
    assert ep.load_request(path) == asked


@SEEDED
@given(trajectory=trajectories())
def test_every_trajectory_loads_to_the_same_bits_and_is_a_ros_message(trajectory, path):
    ep.save_trajectory(trajectory, path)
    assert bits(ep.load_trajectory(path)) == bits(trajectory)
    is_message = list(yaml.safe_load(path.read_bytes())) == ["header", "joint_names", "points"]
    assert is_message == (trajectory.joint_names[-1] != "...")


def test_the_referee_reads_a_saved_scene_request_and_plan(demo_robot, demo_referee, tmp_path):
    scene, request = ep.load_scene(DEMO_ARM / "scene.yaml"), ep.load_request(DEMO_ARM / "request.yaml")
    scene.add("drum", ep.Cylinder(0.1, 0.5), ep.Pose((-0.5, 0.2, 0.3), (0.6, 0, 0, 0.8)))
    trajectory = ep.Planner(demo_robot).plan(replace(request, time_limit=60), scene)
    for save, value in ((ep.save_scene, scene), (ep.save_request, request), (ep.save_trajectory, trajectory)):
        save(value, tmp_path / save.__name__)
    demo_referee.set_scene(referee.read_yaml(tmp_path / "save_scene"))
    drum = demo_referee.world.geometryObjects[demo_referee.world.ngeoms - 1]
    assert (drum.geometry.radius, drum.geometry.halfLength) == (0.1, 0.25)
    np.testing.assert_allclose(drum.placement.homogeneous, scene.pose_of("drum").matrix, atol=1e-15)
    saved = referee.read_yaml(tmp_path / "save_request"), *referee.read_trajectory(tmp_path / "save_trajectory")
    assert demo_referee.judge(*saved).faults == []
    assert bits(ep.load_trajectory(tmp_path / "save_trajectory")) == bits(trajectory)


def test_what_moveit_can_hold_is_saved_as_its_message(path):
    scene = ep.Scene()
    scene.add("floor", ep.Plane(), ep.Pose((0, 0, -0.1)), frame="base")
    scene.add("lid", [ep.Solid(ep.Cone(0.1, 0.2)), ep.Solid(ep.Mesh(np.eye(3), [[0, 1, 2]]))], ep.Pose((1, 0, 0)))
    scene.attach("part", "hand", ep.Sphere(0.1), touch_links=["finger"], inertia=ep.Inertia(2.0))
    scene.anchored_frames |= {"part/tip": ("part", ep.Pose((0, 0, 0.1))), "table": ("base", ep.Pose((1, 0, 0)))}
    scene.allow("part", "lid")
    scene.pad("hand", 0.01)
    ep.save_scene(scene, path)
    assert path.read_text().startswith("# moveit_msgs/msg/PlanningScene")
    pose = ep.Pose((0.1, 0.2, 0.3), (0.6, 0, 0, 0.8))
    level = ep.PoseGoal("part", ep.Pose(), position_tolerance=math.inf, orientation_tolerance=(0.1, 0.1, math.inf))
    goals = [ep.PoseGoal("hand", pose, frame="table", straight=True), ep.JointGoal({"a": 1})]
    route = {"via": goals, "path_constraints": level, "max_tool_speed": 1, "attached": scene.attached}
    ep.save_request(ep.Request({"a": 0, "b": 1}, goals, "arm", start_velocity={"a": 0.1}, **route), path)
    assert path.read_text().startswith("# moveit_msgs/msg/MotionPlanRequest")


def test_a_problem_plans_to_the_same_bits_without_the_robots_files(shared_files, shared_problems, path):
    planner = ep.Planner(shared_files.load(), ep.Options(margin=0.012, time_limit=60))
    scene, request = ep.load_scene(shared_problems[0][0]), ep.load_request(shared_problems[0][1])
    ep.save_request(request, path, planner=planner, scene=scene)
    again = ep.load_problem(path)
    assert (again.planner.options, again.request, again.planner.robot.source) == (planner.options, request, None)
    assert plain_form(again.planner.robot.__reduce__()[1][:4]) == plain_form(planner.robot.__reduce__()[1][:4])
    assert bits(again.planner.plan(again.request, again.scene)) == bits(planner.plan(request, scene))


def test_a_trajectory_of_a_floating_body_is_saved(path):
    body = tiny.robot(tiny.link("base"), tiny.link("body", tiny.CUBE), tiny.joint("free", "floating", "base", "body"))
    request = ep.Request(
        {"free": (0, 0, 0, 0, 0, 0, 1)}, ep.JointGoal({"free": (1, 0, 0, 0.6, 0, 0, 0.8)}), time_limit=60
    )
    ep.save_trajectory(trajectory := ep.Planner(body).plan(request), path)
    assert bits(loaded := ep.load_trajectory(path)) == bits(trajectory)
    assert np.array_equal(loaded.sample(0.3)[0], trajectory.sample(0.3)[0])


def test_files_of_version_1_still_open():
    planner, request, scene = ep.load_problem(SAMPLES / "problem_1.yaml")
    assert (planner.robot.joint_names, planner.options.padding, request.payload.mass) == (("x", "z"), 0.001, 0.5)
    assert (len(scene.obstacles["cloud"][0].shape.points), scene.obstacle_motions["bird"].linear) == (30, (0, 0.1, 0))
    assert scene.allows("part", "cloud") and planner.robot.state("low") == {"z": -1.0}
    assert planner.plan(request, scene).positions[-1] == pytest.approx([1.0, 0.5])
    assert ep.load_trajectory(SAMPLES / "trajectory_1.yaml").segments == ((0.0, 1.0),)
    assert ep.load_trajectory(SAMPLES / "ball_trajectory_1.yaml").positions[-1].tolist() == [0.6, 0, 0, 0.8]


@pytest.mark.parametrize(
    "untidy",
    [
        lambda text: ("\ufeff" + text.replace("\n", "  \r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"---\n{text}---\n".encode(),
        lambda text: yaml.safe_dump(yaml.safe_load(text), width=30).encode(),
    ],
)
def test_untidy_copies_load_equal(untidy, path):
    path.write_bytes(untidy((SAMPLES / "problem_1.yaml").read_text()))
    assert contents(ep.load_scene(path)) == contents(ep.load_scene(SAMPLES / "problem_1.yaml"))
    assert ep.load_request(path) == ep.load_request(SAMPLES / "problem_1.yaml")
    path.write_bytes(untidy((SAMPLES / "trajectory_1.yaml").read_text()))
    kept = 3 if b"#" in path.read_bytes() else 2  # a YAML library drops comments
    assert bits(ep.load_trajectory(path))[:kept] == bits(ep.load_trajectory(SAMPLES / "trajectory_1.yaml"))[:kept]


def test_a_copy_that_is_cut_at_any_line_is_refused(path):
    lines = (SAMPLES / "problem_1.yaml").read_bytes().splitlines(keepends=True)
    for count in range(len(lines)):
        path.write_bytes(b"".join(lines[:count]))
        with pytest.raises(ep.InputError, match=r"cut short|is empty"):
            ep.load_scene(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ep_planner: 1", "ep_planner: 2", "version '2' .* upgrade"),
        ("  obstacles:", "  obstacle:", "did you mean 'obstacles'"),
        ("type: Sphere", "type: Ball", "shape.type is 'Ball'"),
        ("radius: 0.1", "radius: -0.1", "cannot be negative"),
        ("base64: ", "base64: AAAA", "base64 is damaged"),
        ("axis: [0.0, 0.0, 1.0]", "axis: [0.0, 1.0]", "axis of 'z'"),
        ("time_limit: 60", "time_limit: soon", "time_limit is 'soon'"),
    ],
)
def test_a_damaged_problem_is_refused_with_the_cause(old, new, cause, path):
    path.write_text((SAMPLES / "problem_1.yaml").read_text().replace(old, new))
    with pytest.raises(ep.InputError, match=cause):
        ep.load_problem(path)


def test_an_edited_trajectory_loses_its_proof_with_a_warning(path):
    path.write_text((SAMPLES / "trajectory_1.yaml").read_text().replace("positions: [1.0]", "positions: [2.0]"))
    with pytest.warns(UserWarning, match="edited or cut short"):
        assert math.isnan(ep.load_trajectory(path).clearance)


def test_other_planners_trajectories_are_read_or_refused_with_the_cause(path):
    def load(**changes):
        point = {"positions": [1], "velocities": [0], "accelerations": [0], "time_from_start": {"secs": 1, "nsecs": 5}}
        path.write_text(
            yaml.safe_dump({"joint_trajectory": {"joint_names": ["a"], "points": [point, point | changes]}})
        )
        return ep.load_trajectory(path)

    assert load(time_from_start={"sec": 2}).times.tolist() == [1.000000005, 2.0]
    for changes, cause in (
        ({}, r"points\[1\] is at 1 s"),
        ({"accelerations": []}, "no accelerations"),
        ({"positions": [1, 2]}, "2 entries for 1 names"),
        ({"time_from_start": {"sec": 1.5}}, "whole number"),
    ):
        with pytest.raises(ep.InputError, match=cause):
            load(**changes)


def test_a_folder_of_failures_keeps_the_latest_and_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr(failure_folder, "LEAST_INTERVAL", 0.0)
    monkeypatch.setattr(failure_folder, "MOST_FILES", 2)
    (tmp_path / "failed_mine.yaml").touch()
    folder, planner = failure_folder.FailureFolder(str(tmp_path)), ep.Planner(tiny.gantry())
    for x in range(8):
        folder.note(planner, ep.Request({"x": x}, ep.JointGoal({"x": 9})), ep.Scene())
        assert x % 2 == 0 or (folder.write() and not folder.write())
    *saved, mine = sorted(tmp_path.iterdir())
    assert ([ep.load_request(path).start["x"] for path in saved], mine.name) == ([5, 7], "failed_mine.yaml")
    with pytest.raises(ep.InputError, match="name a folder that exists"):
        failure_folder.FailureFolder(str(mine))


def test_what_cannot_be_saved_leaves_the_old_file_alone(path):
    path.write_text("before")
    for request in (
        ep.Request({"a": "far"}, ep.JointGoal({"a": 1})),
        ep.Request({"a": 0}, ep.PoseGoal("hand", (1, 2, 3))),
    ):
        with pytest.raises(ep.InputError, match=r"saved\.yaml: request\."):
            ep.save_request(request, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["before"]
