"""Which parts of a curve a resting contact lasts for, and so which stand-ins the proof of clearance uses there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Floats
from ep_planner.geometry.product import Space
from ep_planner.planning.model.collision_checker import CollisionChecker
from ep_planner.planning.model.margins import required_distances
from ep_planner.planning.model.resting_contacts import Contact, RestingContacts
from ep_planner.robot.bodies import World
from ep_planner.trajectory.knots import Knots, resample

LEFT = 1.25  # times the least margin, beyond the padding, at which a body has left an obstacle
LEAST_GAP = 2e-5  # m, below which a body is taken to touch
INSTANTS = 4  # that are looked at in each segment, for when that is


class Stretch(NamedTuple):
    """Part of a curve, and what must be proven of one pair there."""

    knots: Knots
    world: World
    required: float
    is_contact: bool
    hovering: float = 0.0  # m of clearance to try for; if even `required` then fails, the pair counts as touching


def stretches(collision: CollisionChecker, pair: int, knots: Knots) -> Iterator[Stretch]:
    """For a pair that rests somewhere. A contact lasts from an end of the curve until the body has left."""
    resting, space, least = collision.resting, collision.group.space, collision.options.least_margin
    assert resting
    padding, ends = float(collision.padding[pair]), knots.q[[0, -1]]
    gaps = [resting.distance(pair, q, padding + 2 * least) for q in ends]
    first, last = (
        resting.contact(pair, q) if resting.is_near(pair, gap) else None for q, gap in zip(ends, gaps, strict=True)
    )
    apart = [gap for gap, contact in zip(gaps, (first, last), strict=True) if not contact and gap > padding]
    required = float(required_distances(np.array([min(apart, default=np.inf)]), np.array([padding]), float(least))[0])

    times, clear = _instants(space, knots), padding + LEFT * (required - padding)
    q = resample(space, knots, times).q
    begin = _lasts(resting, pair, first, q, clear) if first else 0
    end = len(q) - 1 - (_lasts(resting, pair, last, q[::-1], clear) if last else 0)
    if first and last and begin >= end:  # it never leaves, so the deeper end counts
        begin, end, first, last = (
            (len(q) - 1, len(q) - 1, first, None) if first.depth >= last.depth else (0, 0, None, last)
        )
    true_pair = collision.world._replace(pairs=collision.world.pairs[pair : pair + 1])
    for contact, since, until in ((first, 0, begin), (None, begin, end), (last, end, len(q) - 1)):
        for world, distance in (contact.stand_ins if contact else [(true_pair, required)]) if since < until else ():
            yield Stretch(_between(space, knots, times[since], times[until]), world, distance, contact is not None)
    for contact, gap, since, until in (first, gaps[0], 0, begin), (last, gaps[1], end, len(q) - 1):
        if contact and gap > LEAST_GAP and since < until:  # it only hovers, so its true distance counts
            part = _between(space, knots, times[since], times[until])
            yield Stretch(part, true_pair, LEAST_GAP / 10, False, hovering=min(gap, required) / 2)


def _instants(space: Space, knots: Knots) -> Floats:
    """At which a curve may be cut. A rotation's quintic would change if it were cut between two knots."""
    count = 1 if len(space.curved) else max(INSTANTS, 64 // len(knots.times))
    return np.interp(np.arange(count * (len(knots.times) - 1) + 1) / count, np.arange(len(knots.times)), knots.times)


def _lasts(resting: RestingContacts, pair: int, contact: Contact, q: Floats, clear: float) -> int:
    """The first row of q at which the body is clear, or else the last at which it is within the contact's zone."""
    origin = resting.middle(pair, q[0])
    for row in range(1, len(q)):
        if row > 1 and np.linalg.norm(resting.middle(pair, q[row]) - origin) > contact.zone:
            return row - 1
        if resting.distance(pair, q[row], clear) >= clear:
            return row
    return len(q) - 1


def _between(space: Space, knots: Knots, begin: float, end: float) -> Knots:
    times = np.r_[begin, knots.times[(knots.times > begin) & (knots.times < end)], end]
    return resample(space, knots, times)
