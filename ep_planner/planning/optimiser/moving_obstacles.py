"""Optimising among moving obstacles. Where they are depends on the duration, so that is held and raised in steps."""

from collections.abc import Iterator

from ep_planner.planning.deadline import Deadline
from ep_planner.planning.optimiser.base import Optimiser

LEEWAY = 1.02  # times the least duration, for a motion that they leave alone
SLOWNESSES = (1.15, 1.45, 2.0, 3.0)  # likewise, tried in turn to get round them or to let them pass
SHALLOW = 0.02  # a share of the action that the potential has at a curve which only grazes obstacles


def with_rising_durations(quickest: Optimiser, deadline: Deadline) -> Iterator[tuple[Optimiser, bool]]:
    """The optimisers to try in turn, given one that leaves moving obstacles out.

    Each comes with whether its faults explain a failure. A curve that is forced aside breaks limits, which is not
    the cause.
    """
    if not (quickest.optimise(deadline) and quickest.potential() < quickest.settings.stuck):
        return
    quickest = quickest.within_tool_cap(deadline)
    unhindered = _brief(quickest.held_for(LEEWAY * quickest.duration, from_seed=False))
    if is_free := unhindered.potential() < SHALLOW + quickest.potential():
        yield quickest, True
        yield unhindered, False
    for slowness in SLOWNESSES:
        yield _brief(quickest.held_for(slowness * quickest.duration, from_seed=True)), False
    if not is_free:
        yield quickest, True


def _brief(optimiser: Optimiser) -> Optimiser:
    optimiser.settings = optimiser.settings._replace(iterations=optimiser.settings.iterations // 2, repairs=1)
    return optimiser
