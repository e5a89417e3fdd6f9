"""The demo in rviz: a simulated arm makes its tour, and then follows a goal that you drag, round a ball that you drag.

Discovery is limited to this host, and every topic, TF too, is in a namespace of its own, so no real robot hears it.
"""

import os

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, GroupAction, SetEnvironmentVariable
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from ep_planner.ros.runtime.launching import fail_unless_ended
from launch import LaunchDescription

NAMESPACE = "ep_planner_demo"


def generate_launch_description() -> LaunchDescription:
    share = get_package_share_path("ep_planner")
    configuration, robot = str(share / "config" / "demo.yaml"), share / "resource" / "demo_arm"
    files = {"srdf": str(robot / "demo_arm.srdf"), "limits": str(robot / "joint_limits.yaml")}
    description = {"robot_description": ParameterValue((robot / "demo_arm.urdf").read_text(), value_type=str)}
    common = {"namespace": NAMESPACE, "remappings": [("/tf", "tf"), ("/tf_static", "tf_static")], "output": "screen"}
    ours = {"package": "ep_planner", "on_exit": fail_unless_ended, **common}
    view, shown = str(share / "config" / "demo.rviz"), IfCondition(LaunchConfiguration("rviz"))
    actions = [
        SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
        *([SetEnvironmentVariable("ROS_LOCALHOST_ONLY", "1")] if os.environ.get("ROS_DISTRO") == "humble" else []),
        *(SetEnvironmentVariable(name, "") for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")),
        Node(package="robot_state_publisher", executable="robot_state_publisher", parameters=[description], **common),
        Node(executable="simulated_arm", name="simulated_arm", parameters=[configuration], **ours),
        Node(executable="planner", name="ep_planner", parameters=[configuration, files], **ours),
        Node(executable="demo", arguments=["--interactive"], **ours),
        Node(package="rviz2", executable="rviz2", arguments=["--display-config", view], condition=shown, **common),
    ]
    rviz = DeclareLaunchArgument("rviz", default_value="true", description="false leaves rviz out")
    return LaunchDescription([rviz, GroupAction(actions)])
