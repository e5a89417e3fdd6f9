"""The topic and the service through which move_group shares its planning scene."""

from concurrent.futures import Executor

from moveit_msgs.msg import PlanningScene, PlanningSceneComponents
from moveit_msgs.srv import GetPlanningScene
from rclpy.node import Node
from rclpy.task import Future

from ep_planner.execution.world.scene_monitor import SceneMonitor
from ep_planner.ros.moveit.scene_copy import SceneCopy
from ep_planner.ros.moveit.second_node import SecondNode

TOPIC, SERVICE = "monitored_planning_scene", "get_planning_scene"
DEPTH = 100  # as deep as move_group's own queue: every diff must arrive
EVERYTHING = 2**32 - 1  # 0 gets the same answer, but only asking for the transforms makes move_group publish a diff


class SceneFollower:
    """Keeps `scene_copy` up to date. Call `step` often, from the main node's thread."""

    def __init__(
        self, main: Node, second_node: SecondNode, scene_monitor: SceneMonitor, timeout: float, worker: Executor
    ) -> None:
        self.scene_copy = SceneCopy(scene_monitor, self._request_scene, timeout, worker, second_node.call_on_main)
        self._second_node = second_node
        self._topic, self._service = main.resolve_topic_name(TOPIC), main.resolve_service_name(SERVICE)
        self._client = second_node.node.create_client(GetPlanningScene, self._service)
        self._requests: list[tuple[int, Future]] = []
        second_node.node.create_subscription(PlanningScene, self._topic, self._on_scene, DEPTH)

    def step(self) -> None:
        absence = None
        if not self._client.service_is_ready():
            absence = f"nothing serves {self._service}: start move_group, or set planning_scene.follow to false"
        elif not self._second_node.node.count_publishers(self._topic):
            absence = f"nothing publishes {self._topic}: remap it to move_group's topic"
        self.scene_copy.step(absence)

    def _on_scene(self, message: PlanningScene) -> None:
        self._second_node.call_on_main(lambda: self.scene_copy.on_published(message))

    def _request_scene(self, round_: int) -> None:
        def on_answer(future: Future) -> None:
            self._second_node.call_on_main(lambda: self.scene_copy.on_response(round_, future.result().scene))

        if self._requests and self._requests[0][0] != round_:
            for _, request in self._requests:
                self._client.remove_pending_request(request)
            self._requests.clear()
        request = self._client.call_async(
            GetPlanningScene.Request(components=PlanningSceneComponents(components=EVERYTHING))
        )
        request.add_done_callback(on_answer)
        self._requests.append((round_, request))
