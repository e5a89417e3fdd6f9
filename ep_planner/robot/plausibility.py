"""Whether a robot's inertias can be trusted to give its torques.

Good URDFs have sloppy fingers and sensor mounts, and moments that no joint ever feels. So a flaw counts only by what
it does to a main joint: one that carries a fair share of the moving mass.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np

from ep_planner._jit import Bools, Floats
from ep_planner.robot.description import Inertial
from ep_planner.robot.forces import TreeForces
from ep_planner.robot.inertias import GRAVITY, frame_inertias
from ep_planner.robot.kinematics import BALL, SLIDE
from ep_planner.robot.model import Robot, solid_radius
from ep_planner.robot.validation import SINGLE_AXIS

MAIN_SHARE = 0.05  # of the moving mass, below a main joint
LARGE_SHARE = 0.5  # of the largest moving link's size, in a link that cannot be taken as massless
MOST_DISTORTION = 0.5  # of the inertia that a main joint feels, from moments that no such link could have
HARMLESS_INERTIA = 0.005  # per unit of effort limit, in s²: at 10 rad/s² it takes 5% of that limit
LEAST_HELD = 0.1  # share of all postures in which a main joint can hold the robot's own weight
UNSEEN_RADIUS = 0.5  # m, allowed for a body without collision geometry
_POSTURES = 64

_verdicts: WeakKeyDictionary[Robot, str | None] = WeakKeyDictionary()


def inertia_fault(robot: Robot) -> str | None:
    """Why the robot's inertias are unusable, as a clause; None if they are usable. It is worked out once."""
    if robot not in _verdicts:
        _verdicts[robot] = _malformed(robot) or _missing(robot) or _absurd(robot)
    return _verdicts[robot]


def _moving(robot: Robot) -> list[str]:
    return [name for name in robot.link_names if robot.flat.mounts[name].frame]


def _malformed(robot: Robot) -> str | None:
    flaws = (f"link {name!r}: {flaw}" for name in _moving(robot) if (flaw := robot.links[name].inertial_flaw))
    return next(flaws, None)


def _missing(robot: Robot) -> str | None:
    masses = robot.flat.inertias[:, 4, 0]
    if not masses[1:].any():
        return "no moving link has an <inertial> with a mass"
    sizes = {name: max(map(solid_radius, robot.links[name].solids), default=0.0) for name in _moving(robot)}
    for name, size in sizes.items():
        if size > LARGE_SHARE * max(sizes.values()) and not masses[robot.flat.mounts[name].frame]:
            return f"link {name!r} is one of the largest, and has no mass"
    return None


def _absurd(robot: Robot) -> str | None:
    q, main = _postures(robot), _main_coordinates(robot)
    return _impossible_moments(robot, q[:8], main) or _too_heavy(robot, q, main)


def _postures(robot: Robot) -> Floats:
    """Seeded configurations, spread over the joints' ranges."""
    rng, tree = np.random.default_rng(0), robot.flat.tree
    q = rng.uniform(-math.pi, math.pi, (_POSTURES, len(robot.flat.neutral)))
    q[:, tree.q_index[tree.motions == SLIDE]] = 0.0
    for start in tree.q_index[tree.motions >= BALL]:
        q[:, start : start + 4] /= np.linalg.norm(q[:, start : start + 4], axis=1, keepdims=True)
    for name, limits in robot.limits.items():
        if robot.joints[name].type in SINGLE_AXIS and math.isfinite(limits.upper - limits.lower):
            q[:, robot.q_slice(name).start] = rng.uniform(limits.lower, limits.upper, _POSTURES)
    return q


def _main_coordinates(robot: Robot) -> Bools:
    """(nv,) whether each belongs to a main joint."""
    below, main = robot.flat.inertias[:, 4, 0].copy(), np.zeros(robot._forces.nv, bool)
    total = below[1:].sum()
    for frame in range(len(below) - 1, 0, -1):
        below[robot.flat.tree.parents[frame]] += below[frame]
    for name in robot.joint_names:
        main[robot.v_slice(name)] = below[robot.flat.mounts[robot.joints[name].child].frame] >= MAIN_SHARE * total
    return main


def _rating(robot: Robot, joint: str) -> float:
    """The effort that a joint was built for; infinite if unknown. A lower limit in a limits file does not count."""
    return max(robot.limits[joint].effort or math.inf, robot.joints[joint].limits.rated_effort)


def _impossible_moments(robot: Robot, q: Floats, main: Bools) -> str | None:
    def felt(bodies: dict[str, Inertial]) -> Floats:
        inertias = frame_inertias(
            len(robot.flat.inertias), ((robot.flat.mounts[name], body) for name, body in bodies.items())
        )
        matrices = TreeForces(robot.flat.tree, inertias, GRAVITY).mass_matrix(q)
        return np.einsum("nii->ni", matrices).mean(axis=0)[main]

    given = {name: inertial for name in _moving(robot) if (inertial := robot.links[name].inertial)}
    radii = {name: _radius(robot, name, inertial) for name, inertial in given.items()}
    possible = {name: _nearest_possible(inertial, radii[name]) for name, inertial in given.items()}
    efforts = np.zeros(len(main))
    for name, limits in robot.limits.items():
        rating = _rating(robot, name)
        efforts[robot.v_slice(name)] = rating if rating < math.inf else limits.effort or 0.0
    allowed = np.maximum(MOST_DISTORTION * felt(possible), HARMLESS_INERTIA * efforts[main]) + 1e-9
    if (np.abs(felt(given) - felt(possible)) <= allowed).all():
        return None
    worst = max(given, key=lambda x: (np.abs(felt({x: given[x]}) - felt({x: possible[x]})) / allowed).max())
    moments = ", ".join(f"{moment:.3g}" for moment in np.linalg.eigvalsh(given[worst].rotational))
    return (
        f"link {worst!r} has the principal moments {moments} kg m², which no body of {given[worst].mass:g} kg"
        f" within {radii[worst]:.2g} m has"
    )


def _radius(robot: Robot, link: str, inertial: Inertial) -> float:
    """How far from its centre a link's mass can lie: among the solids and joints that are rigidly joined to it."""
    frame, T_frame_link = robot.flat.mounts[link]
    centre = (T_frame_link @ (*inertial.centre, 1.0))[:3]
    solids = [
        math.dist(centre, mount.T_frame_link[:3, 3]) + solid_radius(solid)
        for name, mount in robot.flat.mounts.items()
        if mount.frame == frame
        for solid in robot.links[name].solids
    ]
    joints = [np.zeros(3), *robot.flat.tree.placements[robot.flat.tree.parents == frame, 3]]
    return max(*(solids or [UNSEEN_RADIUS]), *(math.dist(centre, joint) for joint in joints))


def _nearest_possible(inertial: Inertial, radius: float) -> Inertial:
    """The second moments ∫ x xᵀ dm = tr(I)/2 - I of a real body are not negative, and sum to at most m radius²."""
    moments, axes = np.linalg.eigh(inertial.rotational)
    spread, most = np.maximum(0.5 * moments.sum() - moments, 0.0), inertial.mass * radius**2
    if spread.sum() > most:
        spread *= most / spread.sum()
    return inertial._replace(rotational=tuple(map(tuple, axes * (spread.sum() - spread) @ axes.T)))


def _too_heavy(robot: Robot, q: Floats, main: Bools) -> str | None:
    rest = np.zeros(len(main))
    weights = np.abs(robot.inverse_dynamics(q, rest, rest))
    for name in robot.joint_names:
        needed, rating = weights[:, robot.v_slice(name)].max(axis=1), _rating(robot, name)
        if main[robot.v_slice(name).start] and np.mean(needed <= rating) < LEAST_HELD:
            return (
                f"joint {name!r} needs about {np.median(needed):.3g} to hold the links' own weight, and its effort"
                f" limit is {rating:g}"
            )
    return None
