"""The seed that a caller gives: a path, or an earlier trajectory."""

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.errors import InputError
from ep_planner.planning.problem.duration import SHORTEST_DURATION
from ep_planner.planning.problem.section import Section, TimedCurve
from ep_planner.planning.seeds.seed import SAMPLED, WARM, Seed
from ep_planner.robot.joint_group import JointGroup
from ep_planner.trajectory.knots import Knots
from ep_planner.trajectory.trajectory import Trajectory


def read_seed(group: JointGroup, seed: Trajectory | ArrayLike) -> Knots | Floats:
    """In the order of the group's joints."""
    if isinstance(seed, Trajectory):
        if seed.joint_names == group.names and seed.positions.shape[1] == group.space.nq:
            return seed.knots
        if set(seed.joint_names) != set(group.names):
            raise InputError(f"the seed moves {list(seed.joint_names)}, but the request moves {list(group.names)}")
        order = JointGroup(group.robot, seed.joint_names).q_slices
        seed = np.hstack([seed.positions[:, order[name]] for name in group.names])
    try:
        path = np.array(seed, float)
    except (TypeError, ValueError):
        path = np.empty(0)
    if path.shape[1:] != (group.space.nq,) or not len(path) or not np.isfinite(path).all():
        raise InputError(f"a seed needs points of {group.space.nq} finite positions, for {list(group.names)}")
    return path


def path_of(given: Knots | Floats) -> Floats:
    return given.q if isinstance(given, Knots) else given


def user_seed(section: Section, given: Knots | Floats) -> Seed:
    """A trajectory that begins with the section's own velocity lends its timing."""
    is_timed = isinstance(given, Knots) and given.times[-1] > SHORTEST_DURATION and section.starts_moving
    if isinstance(given, Knots) and is_timed and _is_near(given.v[0], section.start.rates[0]):
        return Seed("given trajectory", WARM, TimedCurve(given, given.times[-1:]), section.ends[1])
    return Seed("given path", SAMPLED, np.concatenate([section.ends[:1], path_of(given), section.ends[1:]]))


def _is_near(velocity: Floats, other: Floats) -> bool:
    """`np.allclose` for finite numbers, in a tenth of its time."""
    return all(abs(a - b) <= 1e-8 + 1e-5 * abs(b) for a, b in zip(velocity.tolist(), other.tolist(), strict=True))
