"""Subscriptions that hear publishers of either reliability, and that can be read without the executor."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from ep_planner.ros.runtime.lean_node import SubscriptionEventCallbacks
from ep_planner.ros.runtime.sequence_numbers import DuplicateFilter, PublisherCount

LONGEST_BATCH = 0.02  # s of CPU time for which messages are taken before other callbacks get their turn
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
QUEUED_REQUESTS = QoSProfile(depth=1000)  # for services and actions: ROS's default of 10 drops the rest of a burst
_Info = dict[str, Any]
_HAS_INFO = hasattr(Subscription, "CallbackType")  # before Iron, the executor passes a message alone


class NeverExecuted(ReentrantCallbackGroup):
    """A callback group for subscriptions that are only read with `waiting`, at a tenth of a callback's cost."""

    def can_execute(self, entity: object) -> bool:
        return False


def best_effort(depth: int) -> QoSProfile:
    """A QoS that matches reliable publishers too, but may miss a message."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def waiting(subscription: Subscription) -> Iterator[tuple[Any, _Info]]:
    """Take the messages that have arrived, each with what the middleware knows of it."""
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        yield taken


class LosslessSubscription:
    """Misses nothing that a reliable publisher says, and hears best-effort publishers too.

    DDS withholds those from a reliable subscription, so there is a second one for as long as any is there.
    `callback` gets each message still serialized. `on_batch` is called after all that were waiting, so that work which
    need not be done for each lets no backlog grow.
    """

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        callback: Callable[[bytes], None],
        depth: int,
        on_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self._node = node
        self._callback = callback
        self._on_batch = on_batch
        self._duplicates = DuplicateFilter()
        self._publishers = PublisherCount()
        self._lossy: Subscription | None = None
        events = SubscriptionEventCallbacks(
            incompatible_qos=lambda _: self._listen_lossily(), use_default_callbacks=False
        )
        self._reliable = node.create_subscription(
            kind, topic, self._batch(self._on_reliable), depth, event_callbacks=events, raw=True
        )

    def read(self) -> None:
        """Take all that has arrived now, without waiting for the executor."""
        for take in self._waiting():
            take()

    def check_publishers(self) -> None:
        """Add or drop the best-effort subscription, and forget publishers that have gone. Call it now and then."""
        publishers = self._node.get_publishers_info_by_topic(self._reliable.topic_name)
        self._publishers.at_most(len(publishers))
        if any(info.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for info in publishers):
            self._listen_lossily()
        elif self._lossy:
            self.read()
            self._node.destroy_subscription(self._lossy)
            self._lossy = None

    def has_unheard_publisher(self) -> bool:
        """Whether the topic has a publisher from which no message is known to have come."""
        return bool(self._node.count_publishers(self._reliable.topic_name) > self._publishers.heard)

    def _listen_lossily(self) -> None:
        if self._lossy is None:
            like = self._reliable
            self._lossy = self._node.create_subscription(
                like.msg_type, like.topic, self._batch(self._on_lossy), best_effort(like.qos_profile.depth), raw=True
            )

    def _batch(self, take: Callable[[bytes, _Info], None]) -> Callable[..., None]:
        def callback(message: bytes, info: _Info) -> None:
            until = time.thread_time() + LONGEST_BATCH
            take(message, info)
            for take_next in self._waiting():
                take_next()
                if time.thread_time() > until:
                    break
            self._on_batch()

        return callback if _HAS_INFO else lambda message: callback(message, {})

    def _waiting(self) -> Iterator[Callable[[], None]]:
        for subscription, take in ((self._reliable, self._on_reliable), (self._lossy, self._on_lossy)):
            yield from (partial(take, *taken) for taken in (waiting(subscription) if subscription else ()))

    def _on_reliable(self, message: bytes, info: _Info) -> None:
        if self._duplicates.take_reliable(_key(message, info)):
            self._deliver(message, info)

    def _on_lossy(self, message: bytes, info: _Info) -> None:
        for taken in waiting(self._reliable):
            self._on_reliable(*taken)
        if self._duplicates.take_best_effort(_key(message, info)):
            self._deliver(message, info)

    def _deliver(self, message: bytes, info: _Info) -> None:
        self._publishers.update(info.get("publication_sequence_number") or 0)
        self._callback(message)


def _key(message: bytes, info: _Info) -> tuple[int, int]:
    if not _HAS_INFO:
        return 0, hash(message)
    return info["source_timestamp"], info["publication_sequence_number"]
