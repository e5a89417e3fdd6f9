"""The longest motion that the planner gives."""

from ep_planner.errors import ErrorCode, PlanningError

LONGEST_DURATION = 1e5  # s, over which a float still resolves nanoseconds with room to spare


def refuse_endless(seconds: float) -> None:
    if seconds > LONGEST_DURATION:
        raise PlanningError(
            f"the motion would take {seconds:.3g} s or more, and the limit is {LONGEST_DURATION:g} s:"
            " raise the scales, the limits or the cap on the tool's speed",
            ErrorCode.CONSTRAINT_VIOLATED,
        )
