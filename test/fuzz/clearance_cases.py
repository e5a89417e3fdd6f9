"""Cases of distance: along a motion, at one configuration, and inside a mesh."""

import math

import numpy as np
import pinocchio as pin
import trimesh

from fuzz.draws import one_of, placement, spread, unit
from fuzz.motions import random_motion, standing
from fuzz.scenes import Cell, require_clear
from fuzz.shapes import RODS, untidy, unwelded
from fuzz.tally import SLACK, Violation, certify


def graze(rng, arm, tally):
    """`certify`, with the least margin put just above the true least distance, and then well below it."""
    motion, cell, against = random_motion(rng, arm), Cell(arm), one_of(rng, ["still", "still", "moving", "itself"])
    if rng.random() < 0.35:
        cell.attach(rng, one_of(rng, RODS if rng.random() < 0.5 else arm.shapes))
    close, near = (1e-3, 1.0) if against == "itself" else (0.03, 0.03)
    approaches, keep_contact = cell.approaches(motion, near + 0.02), rng.random() < 0.15
    for a, b, least, _, at_ends in approaches:
        if least < close and not (keep_contact and at_ends > 0.01):
            cell.allow(a.name, b.name)
    approaches = [approach for approach in approaches if cell.checks(approach.a, approach.b)]
    if against != "itself":
        cell.plant(rng, motion, "o", -1e-4 if rng.random() < 0.1 else spread(rng, 3e-4, 0.02), against == "moving")
        approaches += cell.approaches(motion, 0.05, "o")
    if not approaches:
        return tally.count("empty")
    least, settings = min(approach.least - approach.b.padding for approach in approaches), [{}]
    if 1e-4 < least < near:
        tight = 1.001 * least + 2 * SLACK
        settings += [{"least_margin": tight, "margin": tight}, {"least_margin": 0.7 * least, "margin": 1.5 * least}]
    for options in settings:
        planner = arm.planner(torque_limits=False, **options)
        outcome = certify(planner, motion.trajectory, motion.request(), cell.scene)
        if isinstance(outcome, float):
            require_clear(motion, approaches, outcome, planner.options)
        ample = least > 1.3 * planner.options.least_margin + 1.2e-3 * (against == "moving") + 1e-4
        tally.judge(outcome, f"a gap of {1e3 * least:.3f} mm ({against})", sound=ample, unsound=False)


def point(rng, arm, tally):
    """`clearance` at one configuration."""
    positions, cell = arm.random_positions(rng), Cell(arm)
    motion = standing(arm, positions)
    for a, b, least, _, _ in cell.approaches(motion, math.inf):
        if least < 0.03:
            cell.allow(a.name, b.name)
    if rng.random() < 0.6:
        cell.plant(rng, motion, "o", spread(rng, 1e-5, 0.05))
    approaches = cell.approaches(motion, math.inf)
    truth = min((approach.least for approach in approaches), default=math.inf)
    _compare(arm.planner().clearance(positions, cell.scene), truth, all(item.b.exact for item in approaches), tally)


def enclosed(rng, arm, tally):
    """A link in the material of an untidy mesh, which coal cannot see, and then in an open cup."""
    positions, cell = arm.random_positions(rng), Cell(arm)
    if not (moving := [body for body in arm.bodies if body.joint]):
        return tally.count("empty")
    motion, body = standing(arm, positions), one_of(rng, moving)
    for first in arm.mounts:
        for second in [*arm.mounts, *["o"] * (first != body.name)]:
            if first != second:
                cell.allow(first, second)
    centre, size = pin.SE3(np.eye(3), motion.poses(body)[0, :3, 3]), body.radius * rng.uniform(1.5, 4)
    cell.add("o", unwelded(size * _block(rng) @ placement(rng, 0).rotation), centre * placement(rng, 0))
    _compare(arm.planner().clearance(positions, cell.scene), 0.0, True, tally)
    cell.bodies = [other for other in cell.bodies if other.name == body.name]
    if len(cell.bodies) == 1:  # another of the link's solids might lie in the cup's wall
        cell.add("o", unwelded(size * _cup(rng) @ placement(rng, 0).rotation), centre * placement(rng, 0))
        (approach,) = cell.approaches(motion, math.inf, "o")
        _compare(arm.planner().clearance(positions, cell.scene), approach.least, True, tally)


def _block(rng):
    """The corners of one or two shells that each hold the unit ball. The first may lack a triangle."""
    first = one_of(rng, [trimesh.creation.box([2.0] * 3), trimesh.creation.icosphere(1, 1.2)])
    second = trimesh.creation.box([3.0] * 3).apply_translation(0.45 * np.sign(unit(rng)))
    if rng.random() < 0.3:
        first.update_faces(np.arange(len(first.faces)) != rng.integers(len(first.faces)))
    second.apply_scale([1, 1, 1.5]).apply_translation([0, 0, 0.4 * np.sign(second.centroid[2])])
    first.apply_scale([1.5, 1, 1])  # so that neither lies within the other, as a cavity does
    return np.concatenate([untidy(rng, shell) for shell in (first, second)[: rng.integers(1, 3)]])


def _cup(rng):
    """The corners of a cup whose bore holds the unit ball."""
    depth, outside = rng.uniform(0, 4), 1.1 + spread(rng, 0.01, 1)
    profile = [(0, -outside), (outside, -outside), (outside, depth), (1.1, depth), (1.1, -1.1), (0, -1.1)]
    return untidy(rng, trimesh.creation.revolve(profile[one_of(rng, [0, 3]) :], sections=12))


def _compare(told, truth, exact, tally):
    tally.count("clearances compared")
    if told > truth + SLACK:
        raise Violation(f"`clearance` gives {told:.7f}, but the truth is {truth:.7f}")
    if exact and told < 0.998 * truth - SLACK:
        tally.needless_refusal(f"`clearance` gives {told:.7f} for a true {truth:.7f}")
