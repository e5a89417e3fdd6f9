"""The planner, for a robot whose driver, controller and robot_state_publisher are already running."""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterFile, ParameterValue

from launch import LaunchContext, LaunchDescription

# Each sets the parameter of its name. Left empty, it leaves that to params_file or to the node's default.
PARAMETERS = {
    "urdf": (str, "Path of the URDF, if it is not to come from the robot_description topic"),
    "srdf": (str, "Path of the SRDF"),
    "limits": (str, "Path of joint_limits.yaml"),
    "group": (str, "SRDF group that holds the controller's joints"),
    "tool_link": (str, "Link for poses that name none"),
    "execute": (bool, "true sends trajectories to the controller"),
    "max_speed_scale": (float, "Cap on the share of the velocity and acceleration limits in use"),
    "use_sim_time": (bool, "true takes the time from /clock"),
}
OTHERS = {
    "controller": ("joint_trajectory_controller", "Name of the controller, in the namespace unless it starts with /"),
    "namespace": ("", "The robot's namespace"),
    "params_file": ("", "Path of a file like config/planner.yaml"),
    "rviz": ("false", "true also starts rviz"),
    "fixed_frame": ("base_link", "The frame that rviz draws in"),
}


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    if given["params_file"]:
        open(given["params_file"]).close()  # launch_ros would pass over a missing file, and the safety settings in it
    files = [ParameterFile(given["params_file"])] if given["params_file"] else []
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    planner = Node(
        package="ep_planner",
        executable="planner",
        name="ep_planner",
        namespace=given["namespace"] or None,
        parameters=[*files, overrides] if overrides else files,
        remappings=[("joint_trajectory", f"{given['controller']}/joint_trajectory")],
        output="screen",
    )
    view = get_package_share_path("ep_planner") / "config" / "planner.rviz"
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"] or None,
        arguments=["--display-config", str(view), "--fixed-frame", given["fixed_frame"]],
        parameters=[{"use_sim_time": overrides.get("use_sim_time", False)}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return [planner, rviz]


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", text) for name, (_, text) in PARAMETERS.items()} | OTHERS
    declared = [DeclareLaunchArgument(name, default_value=d, description=text) for name, (d, text) in arguments.items()]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
