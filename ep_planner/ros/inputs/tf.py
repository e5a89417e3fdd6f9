"""/tf and /tf_static, read in batches into tf2's buffer."""

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time

from ep_planner.collision.shapes import Pose
from ep_planner.errors import InputError
from ep_planner.execution.world.frames import NoTransforms
from ep_planner.ros.runtime.clock import now, seconds
from ep_planner.ros.runtime.subscriptions import NeverExecuted, best_effort, waiting

DEPTH = 100


class TfTopics:
    """The `Transforms` of a node. Call `read` often."""

    def __init__(self, node: Node) -> None:
        import tf2_ros
        from tf2_msgs.msg import TFMessage

        self._node = node
        self._buffer, self._failure = tf2_ros.Buffer(), tf2_ros.TransformException
        self._parents: dict[str, str] = {}
        self._last_read = 0.0
        latched = QoSProfile(depth=DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._topics = [
            (node.create_subscription(TFMessage, topic, lambda _: None, qos, callback_group=NeverExecuted()), store)
            for topic, qos, store in (
                ("/tf_static", latched, self._buffer.set_transform_static),
                ("/tf", best_effort(DEPTH), self._buffer.set_transform),
            )
        ]

    def read(self) -> None:
        if (time := now(self._node)) < self._last_read:
            self._buffer.clear()  # which keeps what is static; it would refuse all else as too old
        self._last_read = time
        for subscription, store in self._topics:
            for message, _ in waiting(subscription):
                for transform in message.transforms:
                    store(transform, subscription.topic)
                    self._parents[transform.child_frame_id.lstrip("/")] = transform.header.frame_id.lstrip("/")

    def parent(self, frame: str) -> str | None:
        return self._parents.get(frame)

    def lookup(self, target: str, source: str, stamp: float) -> tuple[Pose, float]:
        self.read()
        try:
            found = self._buffer.lookup_transform_core(target, source, Time(nanoseconds=round(stamp * 1e9)))
            p, r = found.transform.translation, found.transform.rotation
            return Pose((p.x, p.y, p.z), (r.x, r.y, r.z, r.w)), seconds(found.header.stamp)
        except (self._failure, InputError, ValueError) as error:
            raise LookupError(f"TF says: {error}") from None


def listen_to_tf(node: Node) -> TfTopics | NoTransforms:
    try:
        return TfTopics(node)
    except ImportError as error:
        return NoTransforms(f"TF is not consulted, because the package tf2_ros_py is missing ({error})")
