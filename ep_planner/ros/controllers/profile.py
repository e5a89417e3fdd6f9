"""The controller's profile: the one that is named, or else the one that its parameters and services show."""

import math
import time

from rcl_interfaces.srv import ListParameters
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from ep_planner.execution.control import profiles
from ep_planner.execution.control.profiles import ControllerProfile, profile_named
from ep_planner.ros.controllers.names import ACTION, resolve

AUTO = "auto"
ASKING_PERIOD = 1.0  # s: the answer to a client that the server has not yet discovered is lost


class ProfileSource:
    """The profile for the parameter `controller_profile`. It logs the one in use, and every change."""

    def __init__(self, node: Node, name: str) -> None:
        self._logger = node.get_logger()
        self._probe = _ControllerProbe(node) if name == AUTO else None
        if self._probe:
            self._finding = profiles.STANDARD, "until the controller shows another"
        else:
            self._finding = profile_named(name), "as controller_profile says"
        self._announce()

    @property
    def profile(self) -> ControllerProfile:
        return self._finding[0]

    def doubt(self) -> str:
        """Bring the profile up to date, and say why it is not known yet; empty if it is."""
        if self._probe is None:
            return ""
        if (finding := self._probe.look()) and finding != self._finding:
            self._finding = finding
            self._announce()
        return self._probe.unanswered

    def _announce(self) -> None:
        profile, reason = self._finding
        self._logger.info(f"the controller's profile is {profile.name}, {reason}: {profile.summary}")


class _ControllerProbe:
    """Asks the node that owns the action for the names of its parameters, each time that it appears."""

    def __init__(self, node: Node) -> None:
        self._controller = resolve(node, ACTION).rpartition("/")[0]
        self._parameters = node.create_client(ListParameters, f"{self._controller}/list_parameters")
        self._motoros2 = node.create_client(Trigger, f"{self._controller}/stop_traj_mode")  # never called
        self._answer: Future | None = None
        self._asked = -math.inf

    @property
    def unanswered(self) -> str:
        if self._answer is None or self._answer.done():
            return ""
        return f"{self._controller} has not listed its parameters: wait, or set controller_profile"

    def look(self) -> tuple[ControllerProfile, str] | None:
        """The profile and the evidence for it, if there is any."""
        if self._motoros2.service_is_ready():
            self._forget()
            return profiles.MOTOROS2, "by the service stop_traj_mode"
        if not self._parameters.service_is_ready():
            self._forget()
        elif self._answer is not None and self._answer.done():
            names = self._answer.result().result.names
            return profiles.profile_by_parameters(names), f"by the parameters of {self._controller}"
        elif self._answer is None or time.monotonic() - self._asked > ASKING_PERIOD:
            self._forget()
            self._answer, self._asked = self._parameters.call_async(ListParameters.Request()), time.monotonic()
        return None

    def _forget(self) -> None:
        if self._answer is not None and not self._answer.done():
            self._parameters.remove_pending_request(self._answer)
        self._answer = None
