"""Cases of one limit, put just below a motion's true peak, and then well above it.

Each function gives the trajectory and the request in which the peak is `share` of the limit, or None if it cannot.
"""

import math
from dataclasses import replace

import numpy as np

import ep_planner as ep
from fuzz.draws import one_of, placement, pose
from fuzz.motions import random_motion
from fuzz.tally import certify


def rates(rng, motion, share):
    return motion.paced(share), motion.request()


def joint_range(rng, motion, share):
    """Shifted towards one end of a range, which may be that of a joint that mimics this one."""
    q, old, bounded = motion.state(motion.times), motion.trajectory, np.flatnonzero(np.isfinite(motion.upper))
    if not len(bounded):
        return None
    j, side = one_of(rng, bounded), one_of(rng, [-1, 1])
    reached, end = side * q[:, j], motion.upper[j] if side > 0 else -motion.lower[j]
    shift = end - reached.max() + (1e-7 if share > 1 else -0.001)
    if reached.max() - reached[0] < 1e-3:  # a start may lie a little past a limit
        return None
    positions = old.positions + side * shift * np.eye(q.shape[1])[j]
    return ep.Trajectory(old.joint_names, old.times, positions, old.velocities, old.accelerations), motion.request()


def scaling(rng, motion, share):
    order = int(rng.integers(2))
    if (scale := float(motion.rate_shares()[order] / share)) > 1:
        return None
    return motion.trajectory, replace(motion.request(), **{("velocity_scale", "acceleration_scale")[order]: scale})


def tool_speed(rng, motion, share):
    link = one_of(rng, motion.moved_links())
    if (speed := motion.top_speed(link)) < 1e-3:
        return None
    return motion.trajectory, replace(motion.request(), max_tool_speed=speed / share, tool_link=link)


def torque(rng, motion, share):
    link, centre = one_of(rng, motion.moved_links()), rng.uniform(-0.5, 0.5, 3)
    own, per_kg = motion.torque_shares(), motion.torque_shares(link, ep.Inertia(1.0, centre))
    if np.abs(own).max() > 0.8 or np.abs(per_kg).max() < 1e-5:
        return None
    unloaded = motion.arm.planner().certified(motion.trajectory, motion.request(), motion.arm.open_scene())
    if not torques_checked(unloaded):
        return None
    mass = ((share - np.sign(per_kg) * own) / np.maximum(np.abs(per_kg), 1e-12)).min()
    return motion.trajectory, replace(motion.request(), payload=ep.Inertia(mass, centre), tool_link=link)


def torques_checked(trajectory):
    return not any("torques are not checked" in caveat for caveat in trajectory.caveats)


def path_constraint(rng, motion, share):
    link, offset, angles = one_of(rng, motion.moved_links()), pose(placement(rng, 0.3)), bool(rng.integers(2))
    middle = ep.Pose.from_matrix(one_of(rng, motion.link_poses(link)) @ offset.matrix)
    free = {"position_tolerance": math.inf, "orientation_tolerance": math.inf}
    goal = ep.PoseGoal(link, middle, offset=offset, rotation_vector=bool(rng.integers(2)), **free)
    axis = rng.integers(3)
    peaks = motion.errors(goal)[angles].max(axis=0)
    if peaks[axis] < 1e-3 or (angles and peaks.max() > (2.5 if goal.rotation_vector else 1.35)):
        return None
    bounds = np.where(np.arange(3) == axis, peaks / share, rng.choice([math.inf, 1.1]) * (peaks + 1e-2))
    goal = replace(goal, **{list(free)[angles]: bounds.tolist()})
    return motion.trajectory, replace(motion.request(), path_constraints=goal)


def limits(rng, arm, tally):
    motion = random_motion(rng, arm)
    single_axes = motion.trajectory.positions.shape[1] == len(motion.trajectory.joint_names)
    kinds = [scaling, tool_speed, torque, torque, path_constraint, path_constraint]
    limit, seed = one_of(rng, kinds + [rates, joint_range, joint_range] * single_axes), rng.integers(2**32)
    for share in (1.00001, 0.9):
        if (trial := limit(np.random.default_rng(seed), motion, share)) is None:
            return tally.count("empty")
        outcome = certify(arm.planner(torque_limits=limit is torque), *trial, arm.open_scene())
        tally.judge(outcome, f"{share:g} of the limit on {limit.__name__}", sound=share < 1, unsound=share > 1)
