"""Shortening a sampled path."""

from ep_planner._jit import Floats, Ints, inline, kernel
from ep_planner._jit.arrays import copy
from ep_planner.planning.seeds.edges import EdgeChecker, between, free_share

SHORTCUTS = 30
FARTHEST_SKIP = 12  # corners


@inline
def uniform(state: Ints) -> float:
    """Knuth's 64-bit linear congruential generator; its top bits, in [0, 1)."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return (state[0] >> 11) / 2.0**53 + 0.5


@kernel
def _skip_corners(checker: EdgeChecker, path: Floats, count: int) -> int:
    kept, at = 0, 0
    while at < count - 1:
        ahead = min(count - 1, at + FARTHEST_SKIP)
        while ahead > at + 1 and free_share(checker, path[kept], path[ahead], 1.0) < 1.0:
            ahead -= 1
        kept, at = kept + 1, ahead
        copy(path[at], path[kept])
    return kept + 1


@kernel
def shorten(checker: EdgeChecker, random: Ints, path: Floats, count: int) -> int:
    """Shorten the first `count` points in place, by chords between random places. Returns how many there are then.

    `path` needs SHORTCUTS + 2 more rows.
    """
    count, leave, join = _skip_corners(checker, path, count), path[-2], path[-1]
    for _ in range(SHORTCUTS if count > 2 else 0):
        first = int(uniform(random) * (count - 2))
        last = first + 1 + int(uniform(random) * min(3, count - 2 - first))
        between(checker, path[first], path[first + 1], uniform(random), leave)
        between(checker, path[last], path[last + 1], uniform(random), join)
        if free_share(checker, leave, join, 1.0) == 1.0:
            shift = 2 - (last - first)
            for k in range(count - last - 1):
                i = count - 1 - k if shift > 0 else last + 1 + k
                copy(path[i], path[i + shift])
            copy(leave, path[first + 1])
            copy(join, path[first + 2])
            count += shift
    return _skip_corners(checker, path, count)
