"""What one request has tried, and why each curve was refused. Its report and its error are both made from this."""

from functools import partial

from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.certificate.certify import Check, Fault
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.problem.section import Section
from ep_planner.report import PlanReport

LIMIT_CHECKS = Check.RATES, Check.POSITIONS, Check.TOOL_SPEED


class SearchRecord:
    """
    Attributes:
        causes: the refusals of curves that may explain a failure, in order.
        refused_goal: the first refusal of a goal or via point, which explains one that comes before any curve.
    """

    def __init__(self) -> None:
        self.report = PlanReport()
        self.causes: list[Refusal] = []
        self.refused_goal: Refusal | None = None
        self._faults: dict[Section, list[Fault]] = {}

    def add_fault(self, section: Section, fault: Fault, explains: bool) -> None:
        forced_by_torque = fault.check in LIMIT_CHECKS and self.first_fault(section, Check.TORQUES) is not None
        self._faults.setdefault(section, []).append(fault)
        if explains and not forced_by_torque:
            self.causes.append(Refusal(fault.code, partial(fault.error, section.collision)))

    def first_fault(self, section: Section, *checks: Check) -> Fault | None:
        return next((fault for fault in self._faults.get(section, ()) if fault.check in checks), None)

    def last_fault(self, section: Section) -> Fault:
        return self._faults[section][-1]

    def encounter(self, section: Section) -> float | None:
        """When a moving obstacle was in the way of the section's last curve that had no other fault."""
        faults = reversed(self._faults.get(section, ()))
        return next((fault.time for fault in faults if fault.check is Check.MOVING_OBSTACLES), None)

    @property
    def met_moving_obstacle(self) -> bool:
        return any(self.encounter(section) is not None for section in self._faults)

    def failure(self, summary: str, code: ErrorCode) -> PlanningError:
        """An error with the message and the evidence of the first cause. It is OVERLOADED if all the causes are."""
        if self.causes:
            cause = self.causes[0].error()
            if code in (ErrorCode.NO_PATH, ErrorCode.TIMED_OUT) and all(
                c.code is ErrorCode.OVERLOADED for c in self.causes
            ):
                code = ErrorCode.OVERLOADED
            message = f"{summary}: on the first way tried, {cause}"
            return PlanningError(message, code, pair=cause.pair, positions=cause.positions, time=cause.time)
        return PlanningError(f"{summary}: {self.refused_goal.error()}" if self.refused_goal else summary, code)
