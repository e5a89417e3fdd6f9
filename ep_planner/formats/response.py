"""moveit_msgs/MoveItErrorCodes, for each way in which a goal can end."""

from enum import IntEnum

from ep_planner.errors import ErrorCode


class MoveItCode(IntEnum):
    SUCCESS = 1
    FAILURE = 99999
    PLANNING_FAILED = -1
    TIMED_OUT = -6
    PREEMPTED = -7
    START_STATE_IN_COLLISION = -10
    START_STATE_VIOLATES_PATH_CONSTRAINTS = -11
    GOAL_IN_COLLISION = -12
    GOAL_VIOLATES_PATH_CONSTRAINTS = -13
    INVALID_GROUP_NAME = -15
    INVALID_GOAL_CONSTRAINTS = -16
    INVALID_ROBOT_STATE = -17
    COLLISION_CHECKING_UNAVAILABLE = -22
    ROBOT_STATE_STALE = -23
    COMMUNICATION_FAILURE = -25
    START_STATE_INVALID = -26
    GOAL_STATE_INVALID = -27
    NO_IK_SOLUTION = -31


# The first row applies whose code is the outcome's, and whose words begin its message.
_CODES: tuple[tuple[ErrorCode, str | tuple[str, ...], MoveItCode], ...] = (
    (ErrorCode.SUCCESS, "", MoveItCode.SUCCESS),
    (ErrorCode.INVALID_INPUT, "the robot has no group", MoveItCode.INVALID_GROUP_NAME),
    (ErrorCode.INVALID_INPUT, ("start_state", "the start", "attached object"), MoveItCode.INVALID_ROBOT_STATE),
    (ErrorCode.INVALID_INPUT, "", MoveItCode.INVALID_GOAL_CONSTRAINTS),
    (ErrorCode.UNSUPPORTED, ("start_state", "attached object"), MoveItCode.INVALID_ROBOT_STATE),
    (ErrorCode.UNSUPPORTED, "", MoveItCode.INVALID_GOAL_CONSTRAINTS),
    (ErrorCode.START_OUT_OF_LIMITS, "", MoveItCode.START_STATE_INVALID),
    (ErrorCode.START_IN_COLLISION, "", MoveItCode.START_STATE_IN_COLLISION),
    (ErrorCode.GOAL_OUT_OF_LIMITS, "", MoveItCode.GOAL_STATE_INVALID),
    (ErrorCode.GOAL_IN_COLLISION, "", MoveItCode.GOAL_IN_COLLISION),
    (ErrorCode.GOAL_UNREACHABLE, "", MoveItCode.NO_IK_SOLUTION),
    (ErrorCode.CONSTRAINT_VIOLATED, "the start", MoveItCode.START_STATE_VIOLATES_PATH_CONSTRAINTS),
    (ErrorCode.CONSTRAINT_VIOLATED, "", MoveItCode.GOAL_VIOLATES_PATH_CONSTRAINTS),
    (ErrorCode.OVERLOADED, "", MoveItCode.PLANNING_FAILED),
    (ErrorCode.NOT_PROVEN, "", MoveItCode.PLANNING_FAILED),
    (ErrorCode.NO_PATH, "", MoveItCode.PLANNING_FAILED),
    (ErrorCode.NOT_CONVERGED, "", MoveItCode.PLANNING_FAILED),
    (ErrorCode.PATH_BLOCKED, "", MoveItCode.PLANNING_FAILED),
    (ErrorCode.TIMED_OUT, "", MoveItCode.TIMED_OUT),
    (ErrorCode.CANCELLED, "", MoveItCode.PREEMPTED),
    (ErrorCode.PREEMPTED, "", MoveItCode.PREEMPTED),
    (ErrorCode.STOPPED, "", MoveItCode.PREEMPTED),
    (ErrorCode.NOT_READY, "", MoveItCode.COMMUNICATION_FAILURE),
    (ErrorCode.JOINT_STATE_MISSING, "", MoveItCode.ROBOT_STATE_STALE),
    (ErrorCode.CLOCK_MISMATCH, "", MoveItCode.ROBOT_STATE_STALE),
    (ErrorCode.OBSTACLES_UNKNOWN, "", MoveItCode.COLLISION_CHECKING_UNAVAILABLE),
)


def moveit_code(code: ErrorCode, message: str) -> MoveItCode:
    matches = (theirs for ours, words, theirs in _CODES if ours is code and message.startswith(words))
    return next(matches, MoveItCode.FAILURE)
