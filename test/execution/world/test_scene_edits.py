"""Changes to obstacles and loads, with an arm that pans at 1 rad/s from the time 10 to the time 11."""

import numpy as np
import pytest
from arms import DEMO_JOINTS

import ep_planner as ep
from ep_planner.collision.shapes import Box, Pose, Solid, Sphere
from ep_planner.errors import Error
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.state.joint_states import JointStates
from ep_planner.execution.world.obstacle import ReportedObstacle
from ep_planner.execution.world.scene_edits import SceneEditor
from ep_planner.execution.world.scene_monitor import ObstacleSource, SceneMonitor

NOW = 11.0
BALL = (Solid(Sphere(0.02)),)


def joints(time):
    return dict(zip(DEMO_JOINTS, (time - NOW, 0.5, 1.4, -0.33, -1.57, 0.0), strict=True))


class Tree:
    """Transforms as child: (parent, position) or, for one that editor, (parent, position, the time of the last)."""

    def __init__(self, **edges):
        self.edges = edges

    def parent(self, frame):
        return self.edges[frame][0] if frame in self.edges else None

    def lookup(self, target, source, stamp):
        (first, a, times), (second, b, more) = self._top(source), self._top(target)
        latest = min(times + more, default=0.0)
        if first != second or 0 < latest < stamp:
            raise LookupError("no such transform")
        return Pose(tuple(a - b)), stamp or latest

    def _top(self, frame):
        if frame not in self.edges:
            return frame, np.zeros(3), []
        parent, position, *time = self.edges[frame]
        top, above, times = self._top(parent)
        return top, above + position, times + time


class World:
    def __init__(self, robot, transforms=None):
        self.robot, self.scene_monitor = robot, SceneMonitor({})
        self.scene_monitor.set_robot(robot, ExecutionSettings())
        states = JointStates(0.25, 1e-3)
        for time in np.linspace(10.0, NOW, 11).tolist():
            states.update(DEMO_JOINTS, list(joints(time).values()), time, time)
        self.editor = SceneEditor(self.scene_monitor, states, lambda: NOW)
        self.editor.start(ep.Planner(robot), transforms)

    def do(self, operation, solids=(), stamp=0.0, **fields):
        self.scene_monitor.put(
            "part", getattr(self.editor, operation)("part", ReportedObstacle(solids, **fields), stamp)
        )
        return self.scene_monitor.scene(NOW)

    def tool(self, time, z=0.0):
        return (self.robot.link_poses(joints(time))["tool0"] @ [0, 0, z, 1])[:3]


@pytest.fixture
def world(demo_robot):
    return World(demo_robot)


def centres(scene):
    assert scene.frame_of("part") == ""
    return np.array([solid.pose.position for solid in scene.obstacles["part"]])


@pytest.mark.parametrize(("stamp", "time"), [(10.25, 10.25), (0.0, NOW), (11.1, NOW)])
def test_a_moving_frame_is_taken_where_it_was_at_the_stamp(world, stamp, time):
    np.testing.assert_allclose(centres(world.do("add", BALL, stamp, frame="tool0")), [world.tool(time)], atol=1e-9)


@pytest.mark.parametrize("stamp", [9.0, 12.0])
def test_a_stamp_at_which_the_arm_is_unknown_matters_only_in_a_moving_frame(world, stamp):
    assert world.do("add", BALL, stamp, frame="base_link").obstacles
    with pytest.raises(Error, match="stamped"):
        world.do("add", BALL, stamp, frame="tool0")


def test_appended_shapes_move_with_their_obstacle(world):
    turn = (0.0, 0.0, 1.0, 0.0)
    world.do("append", BALL, pose=Pose((1.0, 0.0, 0.0), turn))
    np.testing.assert_allclose(centres(world.do("append", BALL, pose=Pose((1, 2, 0)))), [(1, 0, 0), (1, 2, 0)])
    np.testing.assert_allclose(centres(world.do("move", pose=Pose((0, 0, 1)))), [(0, 0, 1), (0, -2, 1)], atol=1e-12)


def test_a_part_is_left_where_it_was_carried_to_and_its_contacts_follow(world):
    world.do("add", BALL, pose=Pose(tuple(world.tool(10.0, 0.05))), touch_links=("gripper",))
    scene = world.do("attach", stamp=10.0, frame="tool0", touch_links=("forearm",), touch_obstacles=("table",))
    assert not scene.obstacles and scene.allows("part", "table")
    assert scene.attached["part"].touch_links == {"gripper", "forearm"}
    scene = world.do("detach", touch_links=("flange",))
    np.testing.assert_allclose(centres(scene), [world.tool(NOW, 0.05)], atol=1e-9)
    assert not scene.attached and not scene.padding
    assert scene.allows("part", "flange") and not scene.allows("part", "gripper")


def test_a_long_load_is_padded_for_its_swing(world):
    scene = world.do("attach", (Solid(Box(0.02, 0.02, 1.0)),), frame="tool0", pose=Pose((0.0, 0.0, 0.5)))
    assert scene.padding["tool0"] == pytest.approx(6 * 0.005 * 1.0, rel=0.05)


@pytest.mark.parametrize("operation", ["add", "append", "move"])
def test_neither_a_report_nor_its_refusal_drops_a_load(world, operation):
    world.do("attach", BALL, frame="tool0")
    for _ in range(2):
        with pytest.raises(Error, match="it is attached") as caught:
            world.do(operation, BALL)
        world.scene_monitor.put("part", str(caught.value))
    assert list(world.scene_monitor.carried) == ["part"]
    assert list(world.do("attach", BALL, frame="tool0").attached) == ["part"]


@pytest.mark.parametrize("operation", ["append", "move", "attach", "detach"])
def test_nothing_is_built_on_a_refused_obstacle(world, operation):
    world.do("add", BALL)
    world.scene_monitor.put("part", "it is a torus")
    with pytest.raises(Error, match="torus"):
        world.do(operation, frame="tool0")


def test_a_cloud_loses_the_arm_and_its_load_as_they_stood_at_its_stamp(world):
    world.do("attach", BALL, frame="tool0", pose=Pose((0.0, 0.0, 0.2)))
    kept = [world.tool(NOW, -0.07), world.tool(NOW, 0.2)]
    points = np.array([world.tool(10.5, -0.07), world.tool(10.5, 0.2), *kept, (np.nan, 0.0, 0.0)])
    (solid,) = world.editor.cloud("world", 10.5, 0.004, 0.02)(points).solids
    np.testing.assert_allclose(solid.shape.points, kept)
    assert solid.shape.radius == 0.004


@pytest.mark.parametrize(("value", "frame", "words"), [(np.nan, "", "blind"), (1.0, "camera", "'camera' is no link")])
def test_a_cloud_that_shows_nothing_or_cannot_be_placed_is_refused(world, value, frame, words):
    with pytest.raises(Error, match=words):
        world.editor.cloud(frame, 0.0, 0.004, 0.02)(np.full((4, 3), value))


def test_a_silent_camera_leaves_its_cloud_in_place(world):
    world.scene_monitor.sources["camera"] = ObstacleSource(timeout=1.0, heard=NOW)
    world.scene_monitor.put("cloud", world.editor.cloud("", 0.0, 0.004, 0.02)(np.ones((1, 3))))
    world.scene_monitor.expire(NOW + 5)
    with pytest.raises(Error, match="silent"):
        world.scene_monitor.scene(NOW + 5)
    assert world.scene_monitor.names == ["cloud"]


def test_tf_is_followed_to_the_nearest_link_and_the_joint_states_from_there(demo_robot):
    wrong = ("base_link", (9, 9, 9))
    world = World(demo_robot, Tree(lens=("camera", (0, 0, 0.1)), camera=("tool0", (0, 0, 0.2)), tool0=wrong))
    np.testing.assert_allclose(centres(world.do("add", BALL, 10.5, frame="lens")), [world.tool(10.5, 0.3)], atol=1e-9)
    held = world.do("attach", BALL, frame="lens").attached["part"]
    assert held.link == "tool0" and held.pose.position == pytest.approx((0, 0, 0.3))
    assert world.editor.frames.anchor("lens", 0.0)[0] == "tool0"
    frame, pose = world.editor.frames.anchor("lens", 10.5)
    assert frame == "" and pose.position == pytest.approx(world.tool(10.5, 0.3))


@pytest.mark.parametrize(("base", "x"), [({}, 0.0), ({"base_link": ("world", (1, 0, 0))}, -1.0)])
def test_the_srdfs_world_is_the_root_unless_tf_says_where_the_robot_stands(demo_robot, base, x):
    world = World(demo_robot, Tree(table=("world", (0, 2, 0)), **base))
    np.testing.assert_allclose(centres(world.do("add", BALL, frame="world")), [(x, 0, 0)])
    np.testing.assert_allclose(centres(world.do("add", BALL, frame="table")), [(x, 2, 0)])


@pytest.mark.parametrize(("frame", "stamp"), [("nowhere", 0.0), ("island", 0.0), ("cart", 0.0), ("cart", 10.5)])
def test_an_unknown_or_stale_frame_is_awaited_for_a_while_and_refused_by_name(demo_robot, frame, stamp):
    world = World(demo_robot, Tree(island=("sea", (0, 0, 0)), cart=("base_link", (1, 0, 0), 10.2)))
    assert world.do("add", BALL, 10.1, frame="cart").obstacles
    assert next(world.editor.frames.wait_for([(frame, stamp)], NOW - 0.4), "over") is None
    assert next(world.editor.frames.wait_for([(frame, stamp)], NOW - 0.6), "over") == "over"
    with pytest.raises(Error, match=f"frame '{frame}'"):
        world.do("add", BALL, stamp, frame=frame)


def test_what_came_while_starting_is_placed_if_its_frame_stands_still(demo_robot):
    scene_monitor = SceneMonitor({})
    editor = SceneEditor(scene_monitor, JointStates(0.25, 1e-3), lambda: NOW)
    for frame in ("table", "camera", "nowhere"):
        scene_monitor.put(frame, editor.add(frame, ReportedObstacle(BALL, frame), 0.0))
    editor.start(ep.Planner(demo_robot), Tree(table=("base_link", (0, 2, 0)), camera=("tool0", (0, 0, 0))))
    scene_monitor.set_robot(demo_robot, ExecutionSettings())
    assert scene_monitor.get("table").placed[0].pose.position == (0, 2, 0)
    for frame in ("camera", "nowhere"):
        with pytest.raises(Error, match=f"frame '{frame}'"):
            scene_monitor.get(frame)


def test_a_twist_turns_with_its_frame_and_carries_an_obstacle_to_a_later_change(world):
    axes = world.robot.link_poses(joints(10.5))["tool0"][:3, :3]
    given = ReportedObstacle(BALL, "tool0", twist=(0, 0, 0.2, 0.3, 0, 0), stamp=10.5, padding=0.1)
    world.scene_monitor.put("part", placed := world.editor.add("part", given, 10.5))
    assert placed.twist == pytest.approx((*0.2 * axes[:, 2], *0.3 * axes[:, 0]))
    longer = world.editor.append("part", ReportedObstacle(BALL, pose=Pose((1, 2, 3)), stamp=NOW), NOW)
    np.testing.assert_allclose([solid.pose.position for solid in longer.placed], [world.tool(10.5, 0.1), (1, 2, 3)])
    stopped = world.editor.move("part", ReportedObstacle((), stamp=NOW), NOW)
    assert (stopped.twist, stopped.stamp, stopped.padding) == (None, NOW, 0.1)
