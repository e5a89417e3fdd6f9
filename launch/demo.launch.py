"""The planner, a simulated arm and a client that sends obstacles and goals. The first two stay up for more goals.

Discovery is limited to this host, and the nodes have a namespace of their own, so no real controller hears them.
"""

from ament_index_python.packages import get_package_share_path
from launch.actions import GroupAction, SetEnvironmentVariable
from launch_ros.actions import Node

from launch import LaunchDescription

NAMESPACE = "ep_planner_demo"


def generate_launch_description() -> LaunchDescription:
    share = get_package_share_path("ep_planner")
    configuration, robot = str(share / "config" / "demo.yaml"), share / "resource" / "demo_arm"
    files = {"urdf": "demo_arm.urdf", "srdf": "demo_arm.srdf", "limits": "joint_limits.yaml"}
    paths = {name: str(robot / file) for name, file in files.items()}
    common = {"package": "ep_planner", "namespace": NAMESPACE, "output": "screen"}
    actions = [
        SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
        Node(executable="simulated_arm", name="simulated_arm", parameters=[configuration], **common),
        Node(executable="planner", name="ep_planner", parameters=[configuration, paths], **common),
        Node(executable="demo", arguments=["--client-only"], **common),
    ]
    return LaunchDescription([GroupAction(actions)])
