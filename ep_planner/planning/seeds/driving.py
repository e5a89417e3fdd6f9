"""Paths that a differential drive can follow: turns on the spot, and straight drives forwards or backwards."""

import math
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints, by_reference, inline, kernel
from ep_planner._jit.arrays import copy
from ep_planner.geometry.product import difference
from ep_planner.planning.seeds.base_edges import BaseEdges, free_part
from ep_planner.planning.seeds.edges import EdgeChecker, between
from ep_planner.planning.seeds.shortcuts import uniform
from ep_planner.robot.joint_group import JointGroup

SAME_PLACE = 1e-7  # m or rad
SHORTCUTS = 120
MOST_ADDED = 4  # corners, by one shortcut


@by_reference
class Drives(NamedTuple):
    starts: Ints  # where each differential drive's x, y and heading start in q
    corners: Floats  # (3, nq) scratch, for `steer`


def drives_of(group: JointGroup) -> Drives:
    starts = np.array([base.q for base in group.bases if base.is_differential], np.int64)
    return Drives(starts, np.empty((3, group.space.nq)))


def unwrapped(drives: Drives, path: Floats) -> Floats:
    """With whole turns taken out of each step of a heading."""
    path[:, drives.starts + 2] = np.unwrap(path[:, drives.starts + 2], axis=0)
    return path


@inline
def _nearest_angle(angle: float, period: float, to: float) -> float:
    return float(angle + period * np.rint((to - angle) / period))


@inline
def _headings(a: Floats, b: Floats, i: int, arrives: bool) -> tuple[float, float, float]:
    """The distance from a to b, the heading at which to drive it with the least turning, and the heading at the end."""
    x, y = b[i] - a[i], b[i + 1] - a[i + 1]
    length, last = math.hypot(x, y), _nearest_angle(b[i + 2], math.tau, a[i + 2])
    if length < SAME_PLACE:
        return 0.0, a[i + 2], last
    heading = _nearest_angle(math.atan2(y, x), math.pi, 0.5 * (a[i + 2] + last) if arrives else a[i + 2])
    return length, heading, _nearest_angle(last, math.tau, heading) if arrives else heading


@kernel
def steer(checker: EdgeChecker, drives: Drives, a: Floats, b: Floats, arrives: bool) -> int:
    """Write the corners of the way from a to b, with its end, to `drives.corners`. Returns how many there are.

    Drives turn, go straight and, if the way `arrives`, turn to b's heading. Other joints move all the way.
    """
    first_turn = drive = last_turn = 0.0
    for i in drives.starts:
        length, heading, last = _headings(a, b, i, arrives)
        first_turn, drive = max(first_turn, abs(heading - a[i + 2])), max(drive, length)
        last_turn = max(last_turn, abs(last - heading))
    legs, done, count = (first_turn, drive, last_turn), 0.0, 0
    for leg in range(3):
        done += legs[leg]
        if legs[leg] > SAME_PLACE:
            corner, count = drives.corners[count], count + 1
            between(checker, a, b, done / (first_turn + drive + last_turn), corner)
            for i in drives.starts:
                _, heading, last = _headings(a, b, i, arrives)
                corner[i], corner[i + 1] = (b[i], b[i + 1]) if leg else (a[i], a[i + 1])
                corner[i + 2] = last if leg == 2 else heading
    if count == 0:
        copy(b, drives.corners[0])
        for i in drives.starts:
            drives.corners[0, i + 2] = _nearest_angle(b[i + 2], math.tau, a[i + 2])
    return max(count, 1)


def shortened_drive(edges: BaseEdges, drives: Drives, random: Ints, limits: Floats, path: Floats) -> Floats:
    """A path with parts replaced by quicker ways between random places. Its last heading may differ by whole turns."""
    room = np.concatenate([path, np.empty((MOST_ADDED * SHORTCUTS + 2, path.shape[1]))])
    return room[: _shorten(edges, drives, random, limits, room, len(path))]


@kernel
def _seconds(checker: EdgeChecker, drives: Drives, limits: Floats, a: Floats, b: Floats) -> float:
    """About how long an edge takes, with some time for its corner."""
    step, longest, total = checker.tangents[0], 0.0, 0.0
    difference(checker.obstacles.space, a, b, step)
    for i in drives.starts:
        v = checker.obstacles.space.line_v[np.searchsorted(checker.obstacles.space.line_q, i)]
        step[v], step[v + 1] = math.hypot(step[v], step[v + 1]), 0.0
    for v in range(len(step)):
        seconds = abs(step[v]) / limits[0, v]
        longest, total = max(longest, seconds), total + seconds
    return longest + 0.1 * total + 0.1 * math.sqrt(longest)


@kernel
def _is_shortcut(edges: BaseEdges, drives: Drives, limits: Floats, leave: Floats, count: int, seconds: float) -> bool:
    """Whether the way from `leave` through the `count` corners is free, and takes less than so many seconds."""
    checker, corners = edges.whole, drives.corners
    for k in range(count):
        seconds -= _seconds(checker, drives, limits, corners[k - 1] if k else leave, corners[k])
    if seconds < 1e-3:
        return False
    for k in range(count):  # noqa: SIM110 (numba has no generators here)
        if free_part(edges, corners[k - 1] if k else leave, corners[k], 1.0) < 1.0:
            return False
    return True


@kernel
def _splice(drives: Drives, path: Floats, count: int, kept: int, resumed: int, corners: int) -> int:
    """Put the corners between the first `kept` rows and those from `resumed` on. They end where path[-1] is."""
    shift = kept + corners - resumed
    for k in range(count - resumed):
        row = count - 1 - k if shift > 0 else resumed + k
        copy(path[row], path[row + shift])
        for i in drives.starts:
            path[row + shift, i + 2] += drives.corners[corners - 1, i + 2] - path[-1, i + 2]
    for k in range(corners):
        copy(drives.corners[k], path[kept + k])
    return count + shift


@inline
def _share(random: Ints, at_corner: float) -> float:
    """A place along an edge. Half of them are at one of its ends, which takes corners out."""
    return at_corner if uniform(random) < 0.5 else 0.1 + 0.8 * uniform(random)


@kernel
def _shorten(edges: BaseEdges, drives: Drives, random: Ints, limits: Floats, path: Floats, count: int) -> int:
    checker, leave, join = edges.whole, path[-2], path[-1]
    for _ in range(SHORTCUTS):
        if count <= 2:
            break
        first = int(uniform(random) * (count - 2))
        last = first + 1 + int(uniform(random) ** 2 * (count - 2 - first))
        leaves_at, joins_at = _share(random, 0.0), _share(random, 1.0)
        between(checker, path[first], path[first + 1], leaves_at, leave)
        between(checker, path[last], path[last + 1], joins_at, join)
        seconds = _seconds(checker, drives, limits, leave, path[first + 1])
        for k in range(first + 1, last + 1):
            seconds += _seconds(checker, drives, limits, path[k], path[k + 1] if k < last else join)
        corners = steer(checker, drives, leave, join, True)
        if _is_shortcut(edges, drives, limits, leave, corners, seconds):
            kept, resumed = first + (2 if leaves_at else 1), last + (2 if joins_at == 1.0 else 1)
            count = _splice(drives, path, count, kept, resumed, corners)
            copy(leave, path[kept - 1])
    return count
