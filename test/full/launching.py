"""`ros2 launch` and other real programs as child processes, ended as Ctrl-C would end them."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from arms import CHECKOUT
from geometry_msgs.msg import TransformStamped


@contextmanager
def running(command, log, **options):
    with log.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def launched(file, log, **arguments):
    given = [f"{name}:={value}" for name, value in arguments.items()]
    return running(["ros2", "launch", "--noninteractive", "ep_planner", file, *given], log)


def alive(log):
    """A check for a client that waits on what `ros2 launch` has started."""

    def check():
        text = log.read_text()
        assert "process has died" not in text and "Caught exception" not in text, text

    return check


def transform(parent, child, xyz, quat_xyzw=(0.0, 0.0, 0.0, 1.0)):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id = parent
    p, r = message.transform.translation, message.transform.rotation
    (p.x, p.y, p.z), (r.x, r.y, r.z, r.w) = xyz, quat_xyzw
    return message


def run_example(client, *arguments):
    """Returns its exit status and what it printed."""
    command = [sys.executable, CHECKOUT / "examples" / "ros" / "send_pose_goal.py", *map(str, arguments)]
    command += ["--ros-args", "-r", f"__ns:={client.get_namespace()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as example:
        try:
            client.wait(lambda: example.poll() is not None, "the example to end", 180.0)
        finally:
            example.kill()
        return example.returncode, example.stdout.read()
