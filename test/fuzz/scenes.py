"""A scene, kept in step for the planner and for the truth."""

import math
from itertools import combinations

import numpy as np

import ep_planner as ep
from fuzz.distances import closest_approach, gap
from fuzz.draws import one_of, placement, pose, spread, unit
from fuzz.robots import Body
from fuzz.shapes import random_obstacle
from fuzz.tally import SLACK, Violation

RESTING_GAP = 0.001  # m from an obstacle, within which padding gives way to a load: see docs/picking.md


class Cell:
    def __init__(self, arm):
        self.arm, self.scene, self.bodies, self.allowed = arm, ep.Scene(), list(arm.bodies), set(arm.exempt)
        if not arm.has_srdf:  # the planner may check these, and must check all others
            for pair in arm.exempt:
                self.scene.allow(*pair)

    def attach(self, rng, shape, links=None):
        link = one_of(rng, links or [name for name, (joint, _) in self.arm.mounts.items() if joint])
        (joint, T), at = self.arm.mounts[link], placement(rng, 0.2 + shape.radius)
        self.scene.attach("load", link, shape.ours, pose(at))
        self.bodies.append(Body("load", shape.pieces[0][0], shape.radius, T * at, joint))
        return self.bodies[-1]

    def add(self, name, shape, at, twist=None, padding=0.0):
        """`twist` is linear, angular, growth and horizon."""
        if name in self.scene.obstacles and self.scene.obstacles[name][0].shape is shape.ours and not twist:
            self.scene.move(name, pose(at))
        else:
            self.scene.add(name, shape.ours, pose(at), padding=padding)
        if twist:
            self.scene.set_twist(name, twist[0], twist[1], growth=twist[2], horizon=twist[3])
            twist = (at.translation.copy(), *twist)
        self.bodies = [body for body in self.bodies if body.name != name]
        for piece, T in shape.pieces:
            self.bodies.append(Body(name, piece, shape.radius, at * T, 0, True, twist, padding, shape.exact))

    def remove(self, name):
        self.scene.remove(name)
        self.bodies = [body for body in self.bodies if body.name != name]

    def allow(self, first, second):
        self.scene.allow(first, second)
        self.allowed.add(frozenset((first, second)))

    def checks(self, a, b):
        return frozenset((a.name, b.name)) not in self.allowed

    def approaches(self, motion, enough, only=None):
        """Of each pair that the planner must check, or of those with the obstacle `only`."""
        found = []
        for a, b in combinations(self.bodies, 2):
            a, b = (b, a) if a.obstacle else (a, b)
            unchecked = a.obstacle or a.joint == b.joint or (b.twist and not motion.moved[a.joint])
            if not unchecked and self.checks(a, b) and only in (None, b.name):
                found.append(closest_approach(motion, a, b, enough))
        return found

    def plant(self, rng, motion, name, distance, moving=False):
        """Bring an obstacle in from afar until the motion passes it at this distance, if it can be."""
        mobile = [body for body in self.bodies if motion.moved[body.joint]]
        if not mobile:
            return
        points, duration = motion.poses(one_of(rng, mobile))[:, :3, 3], motion.times[-1]
        point, shape, at, twist = one_of(rng, points), random_obstacle(rng), placement(rng, 0), None
        outward, padding = point - points[[0, -1]].mean(axis=0) + 0.05 * unit(rng), one_of(rng, [0.0, 0.0, 0.003])
        at.translation = point + outward / np.linalg.norm(outward) * (min(shape.radius, 1) + spread(rng, 0.2, 3))
        if moving:
            linear = unit(rng) * spread(rng, 0.1, 10) / duration  # no quicker than the samples resolve
            angular = unit(rng) * spread(rng, 0.5, 40) / max(shape.radius, 1) / duration
            twist = linear, angular * (rng.random() < 0.7), one_of(rng, [0.0, 0.02]), spread(rng, 0.1, 2)
            at.translation = at.translation - linear * duration * rng.random()
        self.add(name, shape, at, twist, padding)
        nearest = min(self.approaches(motion, math.inf, name), key=lambda approach: approach.least)
        if nearest.least <= 1e-4:
            return self.remove(name)
        inward = nearest.way / np.linalg.norm(nearest.way)
        at.translation = at.translation + inward * (nearest.least - distance - padding)
        self.add(name, shape, at, twist, padding)


def require_clear(motion, approaches, clearance, options, via=False):
    """What docs/certificate.md promises of an accepted motion. With a `via` point, its margins may be relaxed there."""
    if not 0 < clearance <= options.margin:
        raise Violation(f"the clearance is {clearance}")
    at_ends = {}
    for a, b, _, _, end in approaches:
        at_ends[_solids(a, b)] = min(at_ends.get(_solids(a, b), math.inf), end)
    for a, b, least, _, _ in approaches:
        padding = b.obstacle * (options.padding + b.padding)
        room, inexact = at_ends[_solids(a, b)] - padding, (not b.exact) * 0.02
        if motion.moved[a.joint] == motion.moved[b.joint] and room <= 1e-3 * padding + inexact + SLACK:
            continue  # a contact that the motion cannot change is a caveat
        is_near = at_ends[_solids(a, b)] <= RESTING_GAP and room < options.least_margin / 4
        rests = a.name == "load" and b.obstacle and not b.twist and is_near
        later = _least_once_away(motion, a, b, padding) if rests else least
        if clearance > (least if at_ends[_solids(a, b)] > 0 else later) + SLACK:
            raise Violation(f"a clearance of {clearance:.7f} is reported, but {a.name} and {b.name} reach {least:.7f}")
        least, room = (later, math.inf) if rests else (least, room)
        relaxed = not b.twist and room * 0.998 < options.least_margin + 1e-3 * padding + inexact
        needed = padding + (min(0.74 * room, options.least_margin) * b.exact if relaxed else options.least_margin)
        if least < needed - SLACK and not (via and not b.twist):
            raise Violation(f"{a.name} and {b.name} reach {least:.7f}, and must keep {needed:.7f}")


def _least_once_away(motion, load, obstacle, padding):
    """Of a load that begins or ends in contact, which docs/picking.md lets last while it moves by its own width.

    `resting_cases` judges how deep it goes meanwhile.
    """
    poses, there = motion.poses(load), motion.poses(obstacle)
    from_ends = np.linalg.norm(poses[:, None, :3, 3] - poses[[0, -1], :3, 3], axis=2).min(axis=1)
    away = np.flatnonzero(from_ends > 5 * load.radius + 0.02 + 2 * padding)
    return min((gap(load, poses[i], obstacle, there[i])[0] for i in away), default=math.inf)


def _solids(a, b):
    """The pieces of a cloud or of voxels are one solid."""
    return id(a), b.name if b.obstacle else id(b)
