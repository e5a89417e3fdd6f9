"""What the launch files share. Needs the package launch."""

from launch.events.process import ProcessExited
from launch.launch_context import LaunchContext


def fail_unless_ended(event: ProcessExited, context: LaunchContext) -> None:
    """For a node's `on_exit`. `ros2 launch` exits with 0 whatever its processes do, unless a handler raises."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} has died with the exit status {event.returncode}")
