"""A Fast DDS profile under which camera clouds arrive.

By default a publisher on the same host sends through 512 kB of shared memory, which one cloud overruns many times
over. A stream then replaces each cloud before its lost parts have been sent again, so that none ever arrives. This
profile has the cloud's topic, and no other, received by UDP into the largest buffer that the kernel allows.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import quoteattr

import rclpy
from rclpy.context import Context
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import get_rmw_implementation_identifier

WANTED_BUFFER = 64 * 2**20  # bytes: two clouds of 1280 x 720 points with colours
SMALLEST_GOOD_BUFFER = 4 * 2**20  # the kernel doubles it, and then it holds a cloud of 640 x 480 points
_BUFFER_LIMIT = Path("/proc/sys/net/core/rmem_max")
_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # up to version 2, and from 3 on
_OTHER_SETTINGS = ("FASTDDS_BUILTIN_TRANSPORTS",)
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # read from the working directory


def buffer_limit() -> int | None:
    """The largest receive buffer that a socket may ask for, in bytes; None if this is not Linux."""
    return int(_BUFFER_LIMIT.read_text()) if _BUFFER_LIMIT.exists() else None


@contextmanager
def cloud_profile(node_name: str, topic: str) -> Iterator[None]:
    """Call `rclpy.init` and create the first node in this block. A user's own Fast DDS settings are kept."""
    configured = any(map(os.environ.get, _VARIABLES + _OTHER_SETTINGS)) or any(map(os.path.exists, _DEFAULT_FILES))
    limit = buffer_limit()
    if configured or limit is None or "fastrtps" not in get_rmw_implementation_identifier():
        yield
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        full_name = child.submit(_resolve, node_name, topic).result()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".xml") as file:
        file.write(_profiles(full_name, min(limit, WANTED_BUFFER)))
        file.flush()
        os.environ.update(dict.fromkeys(_VARIABLES, file.name))
        try:
            yield
        finally:
            for name in _VARIABLES:
                del os.environ[name]


def _resolve(node_name: str, topic: str) -> str:
    """A topic's name after remapping. Only a node can tell, and Fast DDS reads its profiles before the first node."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="OFF", ROS_STATIC_PEERS="", ROS_DISCOVERY_SERVER="")
    context = Context()
    rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(node_name, context=context, enable_rosout=False, start_parameter_services=False)
    full_name = str(node.resolve_topic_name(topic))
    node.destroy_node()
    context.shutdown()
    return full_name


def _profiles(topic: str, buffer_size: int) -> str:
    """With discovery kept to this host, ROS replaces the built-in transports, so the buffer needs one of our own."""
    whitelisted = os.environ.get("ROS_LOCALHOST_ONLY") == "1"  # a further transport would reach other hosts
    own_transport = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST" and not whitelisted
    transports = "<userTransports><transport_id>clouds</transport_id></userTransports>" if own_transport else ""
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>clouds</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>{buffer_size}</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ep_planner" is_default_profile="true">
    <rtps>{transports}<listenSocketBufferSize>{buffer_size}</listenSocketBufferSize></rtps>
  </participant>
  <data_reader profile_name={quoteattr(topic)}>
    <unicastLocatorList><locator><udpv4/></locator></unicastLocatorList>
  </data_reader>
</profiles>
"""
