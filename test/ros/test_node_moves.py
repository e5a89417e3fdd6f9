"""One planner and one simulated arm, as processes, shared by all of these tests."""

import math

import numpy as np
import pytest
import trimesh
from action_msgs.msg import GoalStatus
from arms import DEMO_JOINTS, obstacle, request_message, scene_message
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray
from ep_planner.action import Move
from ep_planner.msg import Obstacle, ObstacleArray, PoseConstraint, Shape, Status, Target
from geometry_msgs.msg import Inertia, Point, Pose, PoseArray, PoseStamped
from nav_msgs.msg import Path
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from referee import RATES, controller_ticks
from referee_tool import ToolPath, link_poses
from ros_cell import AWAY, HOME, WALL, cloud, columns, goal, open_cell, wall
from sensor_msgs.msg import JointState, PointCloud2
from shape_msgs.msg import Mesh, MeshTriangle
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

import ep_planner as ep
from ep_planner._cache import cache_root
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.ros.convert.common import pose_message
from ep_planner.ros.demo.client import primitive
from ep_planner.ros.runtime.clock import seconds
from ep_planner.ros.runtime.subscriptions import LATCHED

Code = Move.Result
NEAR = (-0.8, *HOME[1:])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with open_cell(tmp_path_factory.mktemp("moves")) as cell, pytest.MonkeyPatch.context() as patch:
        cell.start_arm()
        patch.setenv("NUMBA_DEBUG_CACHE", "1")  # logs every kernel that is loaded or compiled
        patch.setenv("PYTHONUNBUFFERED", "1")
        patient = {"obstacle_poses.timeout": 0.0, "points.timeout": 0.0, "replan_time": 0.3}
        cell.start_planner(execute=True, max_speed_scale=1.0, group="arm", tool_link="tool0", **patient)
        patch.undo()
        cell.wait_until_clear()
        yield cell


@pytest.fixture
def cell(running):
    running.set_obstacles()
    running.wait_until_clear()
    assert running.move(goal(HOME)).code == Code.SUCCESS
    running.sent.clear()
    del running.joint_states[:-1]
    return running


def publish(cell, topic, message, qos=10, until=lambda: True):
    """A best-effort message may be lost, so it is repeated `until` it has taken effect."""
    publisher = cell.create_publisher(type(message), f"ep_planner/{topic}", qos)
    cell.wait(publisher.get_subscription_count, f"a subscriber to {topic}")
    publisher.publish(message)
    timer = cell.create_timer(0.2, lambda: publisher.publish(message))
    cell.wait(until, f"{topic} to take effect")
    cell.destroy_timer(timer)


def repeat_until(cell, topic, message, condition):
    publish(cell, topic, message, until=condition)


def latest(cell, kind, topic, condition, qos=LATCHED):
    messages = []
    subscription = cell.create_subscription(kind, topic, messages.append, qos)
    cell.wait(lambda: messages and condition(messages[-1]), topic)
    cell.destroy_subscription(subscription)
    return messages[-1]


def tool_pose(referee, positions):
    return link_poses(referee, "tool0", {}, DEMO_JOINTS, positions)[0]


def shifted(matrix, x=0.0, y=0.0, z=0.0):
    """Along the root's axes."""
    return matrix + np.outer([x, y, z, 0.0], [0, 0, 0, 1])


def stamped(matrix, frame=""):
    return PoseStamped(header=Header(frame_id=frame), pose=pose_message(ep.Pose.from_matrix(matrix)))


def to_pose(matrix, frame="", straight=False, **fields):
    return Target(poses=[PoseConstraint(pose=stamped(matrix, frame), **fields)], straight=straight)


def tool_path(referee, result):
    assert result.code == Code.SUCCESS, result.message
    names, *rest = columns(result.trajectory)
    return ToolPath(referee, {}, names, *map(np.array, rest))


def drawn(cell, condition, prefix=""):
    """The markers whose namespace begins with `prefix`, once the set of namespaces meets the condition."""
    array = latest(cell, MarkerArray, "ep_planner/markers", lambda array: condition({m.ns for m in array.markers}))
    assert array.markers[0].action == Marker.DELETEALL
    assert len({(marker.ns, marker.id) for marker in array.markers}) == len(array.markers)
    return [marker for marker in array.markers[1:] if marker.ns.startswith(prefix)]


def xyz(point):
    return point.x, point.y, point.z


def change(cell, *obstacles):
    """Publish changes, and wait until the planner has taken them in. Returns the markers."""
    receipt = primitive("receipt", Shape.SPHERE, [0.01], (3, 3, 3))
    cell.publish_obstacles(*obstacles, receipt)
    drawn(cell, lambda markers: "obstacle/receipt" in markers)
    cell.publish_obstacles(Obstacle(id="receipt", operation=Obstacle.REMOVE))
    return drawn(cell, lambda markers: "obstacle/receipt" not in markers, "obstacle/")


def assert_braked(cell, referee):
    """The second trajectory keeps the limits, and the arm rests at its end, well short of the goal."""
    cell.wait(lambda: len(cell.sent) >= 2, "the braking trajectory")
    stop = cell.sent[1]
    spline, ticks = controller_ticks(*map(np.array, columns(stop)[1:]))
    for order, rate in enumerate(RATES, start=1):
        assert (np.abs(spline(ticks, order)) <= 1.001 * referee.rate_limits(DEMO_JOINTS, rate)).all()
    assert seconds(stop.header.stamp) > 0 and not any(stop.points[-1].velocities)
    cell.wait(lambda: any(s.position == stop.points[-1].positions for s in cell.joint_states), "the arm to rest")
    assert stop.points[-1].positions[0] < 0.0


def test_a_goal_is_executed_round_an_obstacle(cell, demo_referee):
    cell.set_obstacles(wall())
    result = cell.move(goal())
    assert result.code == Code.SUCCESS and result.goal_index == 0 and result.planning_time > 0
    assert cell.sent == [result.trajectory] and seconds(cell.sent[0].header.stamp) == 0
    demo_referee.set_scene(scene_message(obstacle("wall", "box", *WALL)))
    request = request_message(DEMO_JOINTS, HOME, AWAY)
    assert demo_referee.judge(request, *columns(result.trajectory)).faults == []
    assert demo_referee.clearance(request, *columns(result.trajectory)) >= result.clearance > 0
    executed = np.array([state.position for state in cell.joint_states])
    assert demo_referee.first_contact({}, DEMO_JOINTS, executed) is None
    cell.wait(lambda: tuple(cell.joint_states[-1].position) == AWAY, "the arm to be at the goal")


def test_an_obstacle_is_replaced_and_removed_by_its_id(cell):
    def leaves_the_direct_way():
        positions = np.array(columns(cell.move(goal(plan_only=True)).trajectory)[2])
        return np.abs(positions[:, 1:3] - HOME[1:3]).max() > 0.05

    cell.set_obstacles(primitive("part", Shape.SPHERE, [0.01], (0.65, 0.3, 0.0)))
    assert not leaves_the_direct_way()
    cell.publish_obstacles(wall("part"), primitive("receipt", Shape.SPHERE, [0.01], (3, 3, 3)))
    cell.wait(lambda: cell.status.obstacle_count == 2, "the change")
    assert leaves_the_direct_way()
    cell.publish_obstacles(Obstacle(id="part", operation=Obstacle.REMOVE))
    cell.wait(lambda: cell.status.obstacle_count == 1, "the removal")
    assert not leaves_the_direct_way() and not cell.sent


def test_an_obstacle_goes_when_its_lifetime_is_over(cell):
    cell.set_obstacles(primitive("visitor", Shape.SPHERE, [0.1], (3, 3, 3), lifetime=Duration(sec=2)))
    cell.wait(lambda: cell.status.obstacle_count == 0, "the obstacle to expire")


def test_cancelling_brakes_and_the_next_goal_runs(cell, demo_referee):
    handle = cell.set_off()
    handle.cancel_goal_async()
    ending = cell.ending(handle)
    assert (ending.status, ending.result.code) == (GoalStatus.STATUS_CANCELED, Code.CANCELLED)
    assert_braked(cell, demo_referee)
    assert cell.move(goal()).code == Code.SUCCESS


def test_a_new_goal_preempts(cell):
    handle = cell.set_off()
    assert cell.move(goal(HOME)).code == Code.SUCCESS
    assert cell.ending(handle).result.code == Code.PREEMPTED
    assert max(state.position[0] for state in cell.joint_states) < 0.0


def test_the_stop_service_brakes(cell, demo_referee):
    stop = cell.create_client(Trigger, "ep_planner/stop")
    cell.wait(stop.service_is_ready, "the service")
    handle = cell.set_off()
    assert cell.response(stop.call_async(Trigger.Request()), "the stop").success
    ending = cell.ending(handle)
    assert (ending.status, ending.result.code) == (GoalStatus.STATUS_ABORTED, Code.STOPPED)
    assert_braked(cell, demo_referee)


def test_an_obstacle_on_the_goal_brakes(cell, demo_referee):
    handle = cell.set_off()
    cell.publish_obstacles(primitive("crate", Shape.SPHERE, [0.1], tool_pose(demo_referee, AWAY)[:3, 3]))
    result = cell.ending(handle).result
    assert result.code == Code.PATH_BLOCKED and "crate" in result.message
    assert_braked(cell, demo_referee)


def test_a_goal_that_asks_for_it_pauses_and_resumes(cell, demo_referee):
    cell.feedback.clear()
    handle = cell.send(goal(velocity_scale=0.2, resume=True))
    cell.wait(lambda: cell.feedback and cell.feedback[-1].state == Status.EXECUTING, "the arm to move")
    cell.publish_obstacles(primitive("crate", Shape.SPHERE, [0.02], tool_pose(demo_referee, AWAY)[:3, 3]))
    cell.wait(lambda: cell.feedback[-1].state == cell.status.state == Status.PAUSED, "the pause")
    cell.publish_obstacles(Obstacle(id="crate", operation=Obstacle.REMOVE))
    result = cell.ending(handle).result
    assert result.code == Code.SUCCESS and result.replans >= 1


def test_a_twist_and_a_padding_are_heeded_and_the_forecast_is_drawn(cell, demo_referee):
    beside = primitive("part", Shape.SPHERE, [0.01], shifted(tool_pose(demo_referee, AWAY), z=-0.15)[:3, 3])
    for padding, code in ((0.0, Code.SUCCESS), (0.15, Code.GOAL_IN_COLLISION)):
        beside.padding = padding
        change(cell, beside)
        assert cell.move(goal(plan_only=True)).code == code
    leaving = primitive("part", Shape.SPHERE, [0.1], (3, 3, 3))
    leaving.twist.linear.y = 0.5
    cell.publish_obstacles(leaving)
    *later, arrow = drawn(
        cell, lambda markers: "forecast/part" in markers and "obstacle/part" not in markers, "forecast"
    )
    assert np.subtract(xyz(arrow.points[1]), xyz(arrow.points[0])) == pytest.approx(
        (0, ExecutionSettings.prediction_horizon / 2, 0)
    )
    assert xyz(later[-1].pose.position) == pytest.approx(xyz(arrow.points[1])) and later[-1].scale.x > 0.2


def test_a_goal_on_the_topic_moves_the_arm_and_ends_in_the_status(cell, demo_referee):
    cell.wait(lambda: cell.status.code == Code.SUCCESS and cell.status.state == cell.status.READY, "the last status")
    publish(cell, "goal_joints", JointState(name=["wrist_3"], position=[0.5]))
    cell.wait(lambda: cell.joint_states[-1].position[5] == 0.5 and cell.status.state == cell.status.READY, "the goal")
    assert cell.status.code == Code.SUCCESS and cell.status.duration > 0
    ended = cell.status.goals_ended
    publish(cell, "goal_pose", stamped(tool_pose(demo_referee, NEAR), "world"))
    cell.wait(lambda: cell.status.goals_ended > ended, "the pose goal to end")
    assert cell.status.code == Code.SUCCESS
    cell.wait(lambda: np.allclose(cell.joint_states[-1].position, NEAR, atol=5e-3), "the arm to be at the pose")


def test_a_goal_of_least_energy_takes_its_duration_and_another_path(cell):
    even, thrifty = (
        cell.move(goal(plan_only=True, objective=objective, duration=5.0, payload=Inertia(m=3.0), tool_link="tool0"))
        for objective in (Move.Goal.OBJECTIVE_TIME, Move.Goal.OBJECTIVE_ENERGY)
    )
    assert [seconds(result.trajectory.points[-1].time_from_start) for result in (even, thrifty)] == [5.0, 5.0]
    lifts = [np.ptp([point.positions[1] for point in result.trajectory.points]) for result in (even, thrifty)]
    assert lifts[1] > lifts[0] + 0.1 and not thrifty.trajectory.points[0].effort


def test_the_inertia_of_an_attached_obstacle_weighs_on_the_joints(cell):
    anvil = primitive("anvil", Shape.SPHERE, [0.01], (0.0, 0.0, 0.05))
    anvil.header.frame_id, anvil.operation, anvil.inertia = "tool0", Obstacle.ATTACH, Inertia(m=60.0)
    cell.set_obstacles(anvil)
    result = cell.move(goal(plan_only=True))
    cell.publish_obstacles(Obstacle(id="anvil", operation=Obstacle.REMOVE))
    assert result.code == Code.OVERLOADED


@pytest.mark.parametrize(
    ("bad", "code", "words"),
    [
        (Move.Goal(), Code.INVALID_INPUT, "goals"),
        (goal([math.nan] * 6), Code.INVALID_INPUT, "finite"),
        (Move.Goal(goals=[Target(joint_names=["knee"], positions=[1.0])]), Code.INVALID_INPUT, "knee"),
        (goal(group="legs"), Code.INVALID_INPUT, "legs"),
        (goal(duration=0.1), Code.CONSTRAINT_VIOLATED, "duration"),
        (goal(payload=Inertia(m=60.0), tool_link="tool0"), Code.OVERLOADED, "N m"),
        (Move.Goal(goals=[to_pose(np.eye(4), "camera")]), Code.INVALID_INPUT, "camera"),
        (goal((0.0, 0.5, 3.0, 0.0, 0.0, 0.0)), Code.GOAL_OUT_OF_LIMITS, "elbow"),
        (goal((0.24, 0.5, 1.4, -0.33, -1.57, 0.0)), Code.GOAL_IN_COLLISION, "wall"),
    ],
)
def test_a_bad_goal_is_refused_with_its_cause(cell, bad, code, words):
    cell.set_obstacles(wall())
    result = cell.move(bad)
    assert result.code == code and words in result.message and not result.trajectory.points and not cell.sent


@pytest.mark.parametrize(
    "refused",
    [
        primitive("part", 99, (0.1, 0.1), (3, 3, 3)),
        primitive("part", Shape.SPHERE, [math.nan], (3, 3, 3)),
        Obstacle(id="part", operation=Obstacle.ATTACH),
        Obstacle(),
    ],
)
def test_a_refused_obstacle_blocks_goals_until_it_is_taken_back(cell, refused):
    cell.publish_obstacles(refused)
    cell.wait_for_problem("was refused")
    assert cell.move(goal()).code == Code.OBSTACLES_UNKNOWN and not cell.sent


def test_best_effort_publishers_are_heard_and_a_reliable_one_still_only_once(cell):
    lossy = cell.create_publisher(ObstacleArray, "ep_planner/obstacles", qos_profile_sensor_data)
    timer = cell.create_timer(0.05, lambda: lossy.publish(ObstacleArray(obstacles=[wall()])))
    cell.wait(lambda: cell.status.obstacle_count == 1, "the best-effort obstacle")
    for x in range(8):
        cell.publish_obstacles(primitive("row", Shape.SPHERE, [0.1], (3 + x, 3, 3), operation=Obstacle.APPEND))
    row = [marker.pose.position.x for marker in change(cell) if marker.ns == "obstacle/row"]
    assert row == list(range(3, 11))
    cell.destroy_timer(timer)
    cell.destroy_publisher(lossy)

    ended, unknown = cell.status.goals_ended, JointState(name=["knee"], position=[0.5])
    publish(cell, "goal_joints", unknown, qos_profile_sensor_data, lambda: cell.status.goals_ended > ended)
    cell.wait(lambda: "knee" in cell.status.message, "the best-effort goal to end")


def test_a_goal_waits_for_a_slow_mesh_and_the_changes_behind_it(cell, demo_referee, tmp_path):
    trimesh.creation.icosphere(6, 0.1).export(tmp_path / "ball.stl")
    ball = Obstacle(id="ball", shapes=[Shape(type=Shape.MESH, mesh_resource=(tmp_path / "ball.stl").as_uri())])
    ball.pose.position.z = 5.0
    cell.publish_obstacles(ball)
    cell.publish_obstacles(
        Obstacle(id="ball", operation=Obstacle.MOVE, pose=stamped(tool_pose(demo_referee, AWAY)).pose)
    )
    result = cell.move(goal())
    assert result.code == Code.GOAL_IN_COLLISION and "ball" in result.message and not cell.sent


def test_a_point_cloud_is_never_taken_for_empty_space(cell):
    repeat_until(cell, "points", PointCloud2(data=bytes(12)), lambda: cell.status.problems)
    assert cell.move(goal()).code == Code.OBSTACLES_UNKNOWN
    repeat_until(cell, "points", PointCloud2(), lambda: not cell.status.problems)


def test_a_cloud_is_an_obstacle_but_for_its_nans_and_the_arm(cell, demo_referee):
    home, away = tool_pose(demo_referee, HOME), tool_pose(demo_referee, AWAY)
    grid = np.mgrid[-0.1:0.1:0.005, -0.1:0.1:0.005, 0:1].reshape(3, -1).T
    table, on_the_gripper = grid + away[:3, 3] + [0, 0, 0.01], grid / 5 + home[:3, 3] + [0, 0, 0.05]
    in_tool = (np.vstack([table, on_the_gripper, np.full((50, 3), np.nan)]) - home[:3, 3]) @ home[:3, :3]
    message = cloud(in_tool)
    message.header.frame_id = "tool0"  # a camera on the wrist
    repeat_until(cell, "points", message, lambda: cell.status.obstacle_count)
    result = cell.move(goal(plan_only=True))
    assert result.code == Code.GOAL_IN_COLLISION and "~/points" in result.message
    assert cell.move(goal(NEAR, plan_only=True)).code == Code.SUCCESS
    repeat_until(cell, "points", PointCloud2(), lambda: not cell.status.obstacle_count)
    assert cell.move(goal(plan_only=True)).code == Code.SUCCESS


def test_a_pose_goal_with_an_offset_is_reached_in_any_known_frame(cell, demo_referee):
    tip = ep.Pose((0.0, 0.0, 0.15))
    wanted = tool_pose(demo_referee, NEAR) @ tip.matrix
    for frame, origin in (("world", np.eye(4)), ("tool0", tool_pose(demo_referee, HOME))):
        near = to_pose(np.linalg.inv(origin) @ wanted, frame, offset=pose_message(tip))
        result = cell.move(Move.Goal(goals=[to_pose(tool_pose(demo_referee, AWAY)), near], plan_only=True))
        assert tool_path(demo_referee, result).reaches(ep.PoseGoal("tool0", ep.Pose.from_matrix(wanted), offset=tip))
        assert result.goal_index == 1


def test_a_via_point_and_a_straight_line_are_executed_upright_and_slowly(cell, demo_referee):
    above = tool_pose(demo_referee, NEAR)
    below = shifted(above, z=-0.05)
    tolerances = {"position_tolerance": [math.inf] * 3, "orientation_tolerance": [0.05, 0.05, math.inf]}
    fields = {"via_points": [to_pose(above)], "path_constraints": to_pose(above, **tolerances), "max_tool_speed": 0.2}
    path = tool_path(demo_referee, cell.move(Move.Goal(goals=[to_pose(below, straight=True)], **fields)))
    via = path.passes(ep.PoseGoal("tool0", ep.Pose.from_matrix(above)))
    assert via and path.stray("tool0", via) < 1e-3 and path.reaches(ep.PoseGoal("tool0", ep.Pose.from_matrix(below)))
    assert path.top_speed("tool0") <= 0.2 and path.keeps(ep.PoseGoal("tool0", ep.Pose.from_matrix(above), **tolerances))
    assert cell.move(Move.Goal(goals=[Target(named_state="home")])).code == Code.SUCCESS
    cell.wait(lambda: tuple(cell.joint_states[-1].position) == HOME, "the arm to be at home")


def test_a_part_is_picked_up_carried_and_left(cell, demo_referee):
    home, near = tool_pose(demo_referee, HOME), tool_pose(demo_referee, NEAR)
    below = shifted(home, z=-0.1)
    rod = primitive("rod", Shape.BOX, (0.02, 0.02, 0.2), below[:3, 3])
    post = primitive("post", Shape.SPHERE, [0.01], shifted(near, z=-0.15)[:3, 3])
    change(cell, rod, post, Obstacle(header=Header(frame_id="gripper"), id="rod", operation=Obstacle.ATTACH))
    result = cell.move(goal(NEAR))
    assert result.code == Code.GOAL_IN_COLLISION and "'rod'" in result.message and "'post'" in result.message
    change(cell, Obstacle(operation=Obstacle.REMOVE_ALL))
    assert cell.move(goal(NEAR)).code == Code.SUCCESS
    (marker,) = change(cell, Obstacle(id="rod", operation=Obstacle.DETACH))
    left = marker.pose.position
    assert (left.x, left.y, left.z) == pytest.approx(shifted(near, z=-0.1)[:3, 3], abs=1e-3)
    assert marker.header.frame_id == "base_link" and cell.move(goal(HOME)).code == Code.START_IN_COLLISION


def test_a_load_may_not_touch_a_new_obstacle_with_the_id_of_a_removed_one(cell, demo_referee):
    rod = primitive("rod", Shape.BOX, (0.02, 0.02, 0.2), (0.0, 0.0, 0.2))
    rod.header.frame_id, rod.operation, rod.touch_obstacles = "tool0", Obstacle.ATTACH, ["post"]
    post = primitive("post", Shape.SPHERE, [0.01], shifted(tool_pose(demo_referee, NEAR), z=-0.25)[:3, 3])
    codes = []
    for first in (rod, Obstacle(operation=Obstacle.REMOVE_ALL), Obstacle(id="post", operation=Obstacle.REMOVE)):
        change(cell, first, post)
        codes.append(cell.move(goal(NEAR, plan_only=True)).code)
    cell.publish_obstacles(Obstacle(id="rod", operation=Obstacle.REMOVE))
    assert codes == [Code.SUCCESS, Code.SUCCESS, Code.GOAL_IN_COLLISION]


def test_a_mesh_is_planned_round_and_moved(cell, demo_referee):
    block = trimesh.creation.box(WALL[0])
    vertices, triangles = [Point(x=x, y=y, z=z) for x, y, z in block.vertices.tolist()], block.faces.tolist()
    mesh = wall()
    mesh.shapes[0] = Shape(type=Shape.MESH)
    mesh.shapes[0].mesh = Mesh(vertices=vertices, triangles=[MeshTriangle(vertex_indices=row) for row in triangles])
    others = primitive("floor", Shape.PLANE, [], (0, 0, -0.1)), primitive("cone", Shape.CONE, (0.2, 0.1), (2, 2, 0))
    markers = change(cell, mesh, *others)
    assert [marker.type for marker in markers] == [Marker.TRIANGLE_LIST, Marker.CUBE, Marker.TRIANGLE_LIST]
    result = cell.move(goal(plan_only=True))
    demo_referee.set_scene(scene_message(obstacle("wall", "box", *WALL)))
    assert demo_referee.judge(request_message(DEMO_JOINTS, HOME, AWAY), *columns(result.trajectory)).faults == []
    assert cell.move(goal(plan_only=True, seed=result.trajectory)).code == Code.SUCCESS
    change(cell, Obstacle(id="wall", operation=Obstacle.MOVE, pose=stamped(tool_pose(demo_referee, AWAY)).pose))
    assert cell.move(goal(plan_only=True)).code == Code.GOAL_IN_COLLISION


def test_poses_become_spheres_until_the_next_array(cell):
    at_goal = PoseArray(poses=[Pose(position=Point(x=0.27, y=0.63, z=0.25))])
    repeat_until(cell, "obstacle_poses", at_goal, lambda: cell.status.obstacle_count)
    assert cell.move(goal(plan_only=True)).code == Code.GOAL_IN_COLLISION
    repeat_until(cell, "obstacle_poses", PoseArray(), lambda: not cell.status.obstacle_count)
    assert cell.move(goal(plan_only=True)).code == Code.SUCCESS


def test_late_subscribers_see_the_plan_then_the_failure_and_nothing_stale(cell, demo_referee):
    cell.set_obstacles(wall(), primitive("pipe", Shape.CAPSULE, (0.3, 0.05), (2, 2, 0)))
    cell.move(goal(plan_only=True))
    markers = drawn(cell, lambda markers: markers == {"", "obstacle/wall", "obstacle/pipe", "path", "ghosts", "goal"})
    assert sorted(m.pose.position.z for m in markers if m.ns == "obstacle/pipe") == pytest.approx([-0.15, 0.0, 0.15])
    (line,), tool = [marker for marker in markers if marker.ns == "path"], tool_pose(demo_referee, AWAY)[:3, 3]
    reddest = line.points[np.argmin([colour.g - colour.r for colour in line.colors])]
    assert line.colors[0].g > line.colors[0].r and len(line.colors) == len(line.points)
    assert abs(reddest.y - WALL[1][1]) < 0.25 and min(colour.g - colour.r for colour in line.colors) < 0
    path = latest(cell, Path, "ep_planner/path", lambda path: path.poses)
    assert path.header.frame_id == "base_link" and xyz(path.poses[-1].pose.position) == pytest.approx(tool)

    assert cell.move(goal((0.24, *HOME[1:]))).code == Code.GOAL_IN_COLLISION
    failure = drawn(
        cell, lambda markers: markers == {"", "obstacle/wall", "obstacle/pipe", "goal", "failure"}, "failure"
    )
    red = [marker for marker in failure if marker.color.r > 0.9]
    assert "wall" in red[-1].text and xyz(red[-2].pose.position) == WALL[1]
    latest(cell, Path, "ep_planner/path", lambda path: not path.poses)

    assert cell.move(goal(NEAR)).code == Code.SUCCESS
    drawn(cell, lambda markers: markers == {"", "obstacle/wall", "obstacle/pipe", "path"})


def test_diagnostics_name_the_node(cell):
    name = f"{cell.sandbox.namespace}/ep_planner"
    (entry,) = latest(cell, DiagnosticArray, "/diagnostics", lambda array: array.status[0].name == name, 10).status
    assert entry.level == entry.OK and "joint_state_age" in [value.key for value in entry.values]


def test_a_parameter_change_is_refused_rather_than_ignored(cell):
    setter = cell.create_client(SetParameters, "ep_planner/set_parameters")
    cell.wait(setter.service_is_ready, "the service")
    request = SetParameters.Request(parameters=[Parameter("tracking_tolerance", value=0.5).to_parameter_msg()])
    assert not cell.response(setter.call_async(request), "the answer").results[0].successful


def test_no_kernel_is_compiled_or_loaded_once_the_node_is_ready(cell):
    """Being last, this covers all that the tests above made the node do."""
    shapes = [(Shape.SPHERE, [0.1]), (Shape.CYLINDER, [0.3, 0.1]), (Shape.CAPSULE, [0.3, 0.1])]
    cell.set_obstacles(wall(), *(primitive(str(kind), kind, size, (0.7, 0.0, 0.0)) for kind, size in shapes))
    assert cell.move(goal()).code == Code.SUCCESS
    before, after = cell.log.read_text().split("ready to plan")
    assert str(cache_root()) in before and "[cache]" not in after
