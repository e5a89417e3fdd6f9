"""demo.launch.py, with the real rviz2 drawing on a virtual screen. A picture of it is left in out/rviz.png."""

import os
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import rclpy
from arms import CHECKOUT, DEMO_JOINTS
from ep_planner.action import Move
from geometry_msgs.msg import Point, Pose, Quaternion
from launching import alive, launched, running
from PIL import ImageGrab
from referee_tool import link_poses
from ros_cell import HOME, goal
from std_msgs.msg import Header
from visualization_msgs.msg import InteractiveMarkerFeedback, MarkerArray

from ep_planner.ros.demo.client import COMPILE_TIME, Client
from ep_planner.ros.demo.sandbox import isolation
from ep_planner.ros.runtime.subscriptions import LATCHED

BACKGROUND = (244, 245, 248)  # of the view, in the shipped configurations
ERROR = (192, 32, 32)  # of the name of a display in error, in the Displays panel
ICONS = 44  # pixels at the left of that panel, some of which are red anyway
NAMESPACE = "/ep_planner_demo"


@contextmanager
def virtual_screen():
    """Yields its name. Xvfb picks a free one, and prints its number."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1200x760x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def panel_and_view(screen):
    """The pixels to the left of the 3D view, and those from there on; the view is empty until rviz has drawn."""
    pixels = np.asarray(ImageGrab.grab(xdisplay=screen).convert("RGB"), int)
    columns = np.flatnonzero((pixels == BACKGROUND).all(axis=2).sum(axis=0) > 50)
    return np.hsplit(pixels[90:-40, ICONS:], [columns[0] - ICONS if len(columns) else pixels.shape[1]])


def shows_error(screen):
    panel, view = panel_and_view(screen)
    return view.size > 0 and (np.abs(panel - ERROR).max(axis=2) < 30).sum() > 10


def shows(screen, colour):
    """Whether the view has a patch of that hue, however it is lit."""
    view = panel_and_view(screen)[1].reshape(-1, 3) + 1e-9
    alike = view @ colour / np.linalg.norm(view, axis=1) / np.linalg.norm(colour)
    return (alike > 0.995).sum() > 100


def watch(client, condition, what):
    client.wait(lambda: condition() or time.sleep(0.5), what, 180.0)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A client and the screen, once the tour is over."""
    if not rclpy.ok():
        os.environ.update(isolation())
        rclpy.init()
    log = tmp_path_factory.mktemp("demo") / "launch.log"
    with ExitStack() as stack:
        screen, patch = stack.enter_context(virtual_screen()), stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("DISPLAY", screen)
        patch.setenv("LP_NUM_THREADS", "0")  # software rendering then takes one thread, which gives way to the nodes
        patch.setenv("ROS_STATIC_PEERS", "localhost")
        launch = stack.enter_context(launched("demo.launch.py", log))
        client = Client("test", NAMESPACE)
        stack.callback(client.destroy_node)
        client.check = alive(log)
        watch(client, lambda: re.search(r"rviz2.*pid", log.read_text()), "rviz to start")
        rviz = int(re.search(r"rviz2.*pid \[(\d+)", log.read_text())[1])
        os.setpriority(os.PRIO_PROCESS, rviz, 10)
        peers_cleared = b"ROS_STATIC_PEERS=\0" in Path(f"/proc/{rviz}/environ").read_bytes()
        assert peers_cleared
        client.wait(lambda: "Drag the" in log.read_text(), "the tour to end", COMPILE_TIME)
        assert "The arm passed it" in log.read_text()
        yield client, screen
    assert launch.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


def drag(client, handle, position, until):
    """Report as rviz does."""
    publisher = client.create_publisher(InteractiveMarkerFeedback, "handles/feedback", 10)
    pose = Pose(position=Point(**dict(zip("xyz", position, strict=True))), orientation=Quaternion(x=1.0, w=0.0))
    feedback = InteractiveMarkerFeedback(header=Header(frame_id="base_link"), marker_name=handle, pose=pose)
    feedback.client_id, feedback.event_type = "test", feedback.POSE_UPDATE
    timer = client.create_timer(2.0, lambda: publisher.publish(feedback))
    client.wait(until, f"the {handle} to be dragged")
    timer.cancel()


def test_the_goal_handle_is_refused_where_the_ball_is_dragged_to_and_reached_elsewhere(demo, demo_referee):
    client, blocked, target = demo[0], (0.2, -0.6, 0.2), (0.5, 0.35, 0.25)
    markers = []
    client.create_subscription(MarkerArray, "ep_planner/markers", markers.append, LATCHED)

    def ball_is_there():
        return markers and any(
            m.ns == "obstacle/moving ball" and m.pose.position.y == blocked[1] for m in markers[-1].markers
        )

    drag(client, "ball", blocked, ball_is_there)
    drag(client, "goal", blocked, lambda: "moving ball" in client.status.message)
    drag(client, "goal", target, lambda: client.status.state == client.status.EXECUTING)
    client.record_joint_states()

    def tool():
        return link_poses(demo_referee, "tool0", {}, DEMO_JOINTS, client.joint_states[-1].position)[0][:3, 3]

    client.wait(lambda: client.joint_states and np.allclose(tool(), target, atol=1e-3), "the tool to be there")
    client.stop_recording()


def test_rviz_shows_the_demo_with_no_display_in_error(demo):
    client, screen = demo
    for what, colour in (("arm", (0.2, 0.45, 0.7)), ("obstacles", (1.0, 0.82, 0.56)), ("ball", (0.62, 0.32, 0.85))):
        watch(client, lambda colour=colour: shows(screen, np.array(colour)), f"rviz to draw the {what}")
    (CHECKOUT / "out").mkdir(exist_ok=True)
    ImageGrab.grab(xdisplay=screen).save(CHECKOUT / "out" / "rviz.png")
    assert panel_and_view(screen)[0].shape[1] > 100 and not shows_error(screen)


@pytest.mark.parametrize(("frame", "in_error"), [("base_link", False), ("nowhere", True)])
def test_the_configuration_for_a_robot_shows_an_error_only_in_an_unknown_frame(demo, tmp_path, frame, in_error):
    command = ["rviz2", "--display-config", CHECKOUT / "config" / "planner.rviz", "--fixed-frame", frame, "--ros-args"]
    command += ["-r", f"__ns:={NAMESPACE}", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
    with virtual_screen() as screen, running(command, tmp_path / "log", env=os.environ | {"DISPLAY": screen}):
        if not in_error:
            assert demo[0].move(goal((-0.1, *HOME[1:]))).code == Move.Result.GOAL_IN_COLLISION
            watch(demo[0], lambda: shows(screen, np.array((0.95, 0.1, 0.1))), "rviz to draw the failure")
            ImageGrab.grab(xdisplay=screen).save(tmp_path / "failure.png")
        watch(demo[0], lambda: shows_error(screen) == in_error, "rviz's verdict")
