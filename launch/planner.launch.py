"""The planner, for a robot whose driver, controller and robot_state_publisher are already running."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

# Each sets the parameter of its name. Left empty, it leaves that to params_file or to the node's default.
PARAMETERS = {
    "urdf": (str, "Path of the URDF, if it is not to come from the robot_description topic"),
    "srdf": (str, "Path of the SRDF"),
    "limits": (str, "Path of joint_limits.yaml"),
    "group": (str, "SRDF group that holds the controller's joints"),
    "execute": (bool, "true sends trajectories to the controller"),
    "max_speed_scale": (float, "Cap on the share of the velocity and acceleration limits in use"),
    "use_sim_time": (bool, "true takes the time from /clock"),
}


def planner(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    node = Node(
        package="ep_planner",
        executable="planner",
        name="ep_planner",
        namespace=given["namespace"] or None,
        parameters=[entry for entry in (given["params_file"], overrides) if entry],
        remappings=[("joint_trajectory", f"{given['controller']}/joint_trajectory")],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, (_, text) in PARAMETERS.items()
            ),
            DeclareLaunchArgument("controller", default_value="joint_trajectory_controller", description="Its name"),
            DeclareLaunchArgument("namespace", default_value="", description="The robot's namespace"),
            DeclareLaunchArgument("params_file", default_value="", description="A file like config/planner.yaml"),
            OpaqueFunction(function=planner),
        ]
    )
