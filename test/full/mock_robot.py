"""The demo arm on ros2_control's mock hardware, under the real joint_trajectory_controller."""

import yaml
from arms import DEMO_JOINTS
from ros_cell import FILES, HOME
from std_msgs.msg import String

from ep_planner.ros.running import LATCHED

CONTROLLER = "joint_trajectory_controller"
BROADCASTER = "joint_state_broadcaster"
RATE = 100  # Hz


def description():
    joints = "".join(
        f'<joint name="{name}"><command_interface name="position"/><state_interface name="velocity"/>'
        f'<state_interface name="position"><param name="initial_value">{position}</param></state_interface></joint>'
        for name, position in zip(DEMO_JOINTS, HOME, strict=True)
    )
    hardware = "<hardware><plugin>mock_components/GenericSystem</plugin></hardware>"
    control = f'<ros2_control name="arm" type="system">{hardware}{joints}</ros2_control>'
    return FILES["urdf"].read_text().replace("</robot>", f"{control}</robot>")


def parameters(namespace):
    nodes = {
        "controller_manager": {
            "update_rate": RATE,
            CONTROLLER: {"type": "joint_trajectory_controller/JointTrajectoryController"},
            BROADCASTER: {"type": "joint_state_broadcaster/JointStateBroadcaster"},
        },
        CONTROLLER: {
            "joints": list(DEMO_JOINTS),
            "command_interfaces": ["position"],
            "state_interfaces": ["position", "velocity"],
            "allow_nonzero_velocity_at_trajectory_end": False,
        },
    }
    return {f"{namespace}/{node}": {"ros__parameters": values} for node, values in nodes.items()}


class MockRobot:
    """Publishes `robot_description` and `joint_states` in the cell's namespace, until the cell closes."""

    def __init__(self, cell, folder):
        self.cell, self.log, self._file = cell, folder / "ros2_control.log", folder / "controllers.yaml"
        self._file.write_text(yaml.safe_dump(parameters(cell.sandbox.namespace)))
        cell.create_publisher(String, "robot_description", LATCHED).publish(String(data=description()))
        self.manager = self._start("ros2_control_node", self._file)
        spawner = self._start("spawner", arguments=[BROADCASTER, CONTROLLER, "--param-file", str(self._file)])
        cell.wait(lambda: spawner.poll() is not None or self.manager.poll() is not None, "the controllers", 180.0)
        assert spawner.returncode == 0, self.log.read_text()

    def start_planner(self, **parameters):
        """A planner that executes through the controller: by its action, unless `parameters` say otherwise."""
        remapping = ["--ros-args", "-r", f"joint_trajectory:={CONTROLLER}/joint_trajectory", "--"]
        self.cell.start_planner(arguments=remapping, **{"execute": True, "controller_interface": "auto"} | parameters)

    def _start(self, executable, *files, arguments=()):
        with self.log.open("ab") as log:
            return self.cell.sandbox.start(
                executable, *files, parameters={}, log=log, package="controller_manager", arguments=arguments
            )
