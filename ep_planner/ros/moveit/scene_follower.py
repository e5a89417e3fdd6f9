"""The topic and the service through which move_group shares its planning scene."""

from concurrent.futures import Executor

from moveit_msgs.msg import PlanningScene, PlanningSceneComponents
from moveit_msgs.srv import GetPlanningScene
from rclpy.node import Node
from rclpy.task import Future

from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.ros.moveit.scene_copy import Mirror
from ep_planner.ros.moveit.second_node import Sideline

TOPIC, SERVICE = "monitored_planning_scene", "get_planning_scene"
DEPTH = 100  # as deep as move_group's own queue: every diff must arrive
EVERYTHING = 2**32 - 1  # 0 gets the same answer, but only asking for the transforms makes move_group publish a diff


class SceneFollower:
    """Feeds a `mirror`. Call `step` often, from the main node's thread."""

    def __init__(
        self, main: Node, sideline: Sideline, scene_monitor: SceneMonitor, timeout: float, worker: Executor
    ) -> None:
        self.mirror = Mirror(scene_monitor, self._ask, timeout, worker, sideline.on_main)
        self._sideline = sideline
        self._topic, self._service = main.resolve_topic_name(TOPIC), main.resolve_service_name(SERVICE)
        self._client = sideline.node.create_client(GetPlanningScene, self._service)
        self._requests: list[tuple[int, Future]] = []
        sideline.node.create_subscription(PlanningScene, self._topic, self._on_scene, DEPTH)

    def step(self) -> None:
        absence = None
        if not self._client.service_is_ready():
            absence = f"nothing serves {self._service}: start move_group, or set planning_scene.follow to false"
        elif not self._sideline.node.count_publishers(self._topic):
            absence = f"nothing publishes {self._topic}: remap it to move_group's topic"
        self.mirror.step(absence)

    def _on_scene(self, message: PlanningScene) -> None:
        self._sideline.on_main(lambda: self.mirror.heard(message))

    def _ask(self, round_: int) -> None:
        def on_answer(future: Future) -> None:
            self._sideline.on_main(lambda: self.mirror.answered(round_, future.result().scene))

        if self._requests and self._requests[0][0] != round_:
            for _, request in self._requests:
                self._client.remove_pending_request(request)
            self._requests.clear()
        request = self._client.call_async(
            GetPlanningScene.Request(components=PlanningSceneComponents(components=EVERYTHING))
        )
        request.add_done_callback(on_answer)
        self._requests.append((round_, request))
