"""Random robots: a URDF for the planner, and a Pinocchio model made from the same numbers."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pinocchio as pin
from scipy.spatial.transform import Rotation

import ep_planner as ep
from fuzz.draws import one_of, placement, spread, unit

BOUNDED_COORDINATES = {"revolute": 1, "prismatic": 1, "cylindrical": 1, "planar": 2, "floating": 3}


@dataclass
class Body:
    """One of coal's shapes, on a link, in a load or in an obstacle."""

    name: str
    shape: object
    radius: float
    at: pin.SE3  # in its joint's frame
    joint: int = 0  # Pinocchio's
    obstacle: bool = False
    twist: tuple | None = None  # origin, linear, angular, growth, horizon
    padding: float = 0.0
    exact: bool = True


@dataclass
class FreeJoint:
    """A joint that mimics none. Its range and rates are narrowed by those of the joints that mimic it."""

    kind: str
    nq: int
    nv: int
    lower: np.ndarray
    upper: np.ndarray
    rates: np.ndarray  # velocity, acceleration, jerk
    effort: float


@dataclass
class Arm:
    shapes: list  # that its links and loads are drawn from
    has_srdf: bool
    robot: ep.Robot | None = None
    model: pin.Model = field(default_factory=pin.Model)
    bodies: list = field(default_factory=list)
    mounts: dict = field(default_factory=lambda: {"l0": (0, pin.SE3.Identity())})  # link: (Pinocchio's joint, SE3)
    drives: list = field(default_factory=list)  # each of Pinocchio's joints: (free joint, coordinate, gain, offset)
    joints: dict = field(default_factory=dict)  # name: FreeJoint
    chains: dict = field(default_factory=lambda: {"l0": set()})  # link: the (name, kind) of each joint above it
    exempt: set = field(default_factory=set)  # pairs of links
    planners: dict = field(default_factory=dict)

    def planner(self, **options):
        key = tuple(sorted(options.items()))
        if key not in self.planners:
            self.planners[key] = ep.Planner(self.robot, ep.Options(**{"time_limit": 20.0, **options}))
        return self.planners[key]

    def random_positions(self, rng, share=0.8):
        """Within that share of each range, about its middle."""
        positions = {}
        for name, joint in self.joints.items():
            lower, upper = np.maximum(joint.lower, -3.0), np.minimum(joint.upper, 3.0)
            q = (lower + upper + rng.uniform(-share, share, joint.nq) * (upper - lower)) / 2
            if joint.kind in ("ball", "floating"):
                q[-4:] = Rotation.from_quat(rng.normal(size=4)).as_quat()
            positions[name] = q.tolist() if joint.nq > 1 else float(q[0])
        return positions

    def open_scene(self):
        """One in which no pair is checked."""
        scene = ep.Scene()
        for link in self.mounts:
            scene.allow(link)
        return scene


def random_arm(rng, folder, shapes):
    arm, count = Arm(shapes, has_srdf=rng.random() < 0.6), int(rng.integers(1, 8))
    size, far = float(rng.choice([0.25, 0.25, 0.25, 2.0])), rng.random() < 0.1
    kinds = ["revolute"] * 4 + ["continuous", "prismatic", "prismatic"]
    kinds += ["planar", "floating", "ball", "cylindrical"] * (rng.random() < 0.3)
    solid_counts = [0, 1, 1, 1, 2] if arm.has_srdf else [0, 0, 1, 1, 2]
    xml = [_add_link(rng, arm, "l0", one_of(rng, solid_counts), size)]
    for i in range(1, count + 1):
        parent, T = f"l{i - 1 if rng.random() < 0.8 else rng.integers(i)}", placement(rng, size)
        T.translation = T.translation + (far and i == 1) * rng.uniform(-5e3, 5e3, 3)
        xml.append(_add_joint(rng, arm, f"j{i}", one_of(rng, kinds + ["fixed"] * (i > 1)), parent, f"l{i}", T))
        xml.append(_add_link(rng, arm, f"l{i}", one_of(rng, solid_counts) if i < count else 1, size))
    arm.exempt = {frozenset(pair) for pair in combinations(arm.chains, 2) if _exempt(arm, *pair)}
    rules = "".join('<disable_collisions link1="{}" link2="{}"/>'.format(*sorted(pair)) for pair in arm.exempt)
    (folder / "r.urdf").write_text(f'<robot name="r">{"".join(xml)}</robot>')
    (folder / "r.srdf").write_text(f'<robot name="r">{rules}</robot>')
    arm.robot = ep.load_robot(folder / "r.urdf", folder / "r.srdf" if arm.has_srdf else None)
    return arm


def _exempt(arm, first, second):
    """The SRDF exempts each joint's two links. With none, links that one moving joint holds together may be."""
    between = [kind for _, kind in arm.chains[first] ^ arm.chains[second]]
    if arm.has_srdf:
        return len(between) == 1
    moving = [kind for kind in between if kind != "fixed"]
    return len(moving) == 1 and moving[0] not in ("planar", "floating")


def _origin(T):
    return '<origin xyz="{} {} {}" rpy="{} {} {}"/>'.format(*T.translation, *pin.rpy.matrixToRpy(T.rotation))


def _pinocchio_joints(kind, axis):
    turn, slide = pin.JointModelRevoluteUnaligned(*axis), pin.JointModelPrismaticUnaligned(*axis)
    xyz = [pin.JointModelPX(), pin.JointModelPY(), pin.JointModelPZ()]
    return {
        "fixed": [],
        "revolute": [turn],
        "continuous": [turn],
        "prismatic": [slide],
        "cylindrical": [slide, turn],
        "planar": [*xyz[:2], turn],
        "ball": [pin.JointModelSpherical()],
        "floating": [*xyz, pin.JointModelSpherical()],
    }[kind]


def _add_joint(rng, arm, name, kind, parent, child, T_parent_joint):
    """Returns its URDF."""
    axis = unit(rng) if rng.random() < 0.5 else np.eye(3)[rng.integers(3)]
    axis = np.eye(3)[2] if kind == "planar" else axis
    rates, effort = np.array([spread(rng, 0.5, 4), spread(rng, 2, 20), spread(rng, 20, 500)]), spread(rng, 300, 900)
    reach = rng.uniform(1, 3.2) if kind == "revolute" else rng.uniform(0.2, 1)
    parts, leaders = _pinocchio_joints(kind, axis), [other for other, joint in arm.joints.items() if joint.nq == 1]
    leader, gain, offset, mimic = name, 1.0, 0.0, ""
    if leaders and kind in ("revolute", "continuous", "prismatic") and rng.random() < 0.3:
        leader, offset = one_of(rng, leaders), rng.uniform(-0.5, 0.5) * reach
        gain = float(rng.choice([-1, 1]) * spread(rng, 0.1, 1 if kind == "prismatic" else 6))
        mimic = f'<mimic joint="{leader}" multiplier="{gain}" offset="{offset}"/>'
        _narrow(arm.joints[leader], gain, offset, np.inf if kind == "continuous" else reach, rates)
    elif parts:
        nq, nv = sum(part.nq for part in parts), sum(part.nv for part in parts)
        upper = np.where(np.arange(nq) < BOUNDED_COORDINATES.get(kind, 0), reach, np.inf)
        arm.joints[name] = FreeJoint(kind, nq, nv, -upper, upper, rates, effort)
    joint, T = arm.mounts[parent][0], arm.mounts[parent][1] * T_parent_joint
    for k, part in enumerate(parts):
        joint, T = arm.model.addJoint(joint, part, T, f"{name}.{k}"), pin.SE3.Identity()
        arm.drives.append((leader, k, gain, offset))
    arm.mounts[child], arm.chains[child] = (joint, T), arm.chains[parent] | {(name, kind)}
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{_origin(T_parent_joint)}'
        f'<axis xyz="{axis[0]} {axis[1]} {axis[2]}"/><limit lower="{-reach}" upper="{reach}" velocity="{rates[0]}" '
        f'acceleration="{rates[1]}" jerk="{rates[2]}" effort="{effort}"/>{mimic}</joint>'
    )


def _narrow(leader, gain, offset, reach, rates):
    """So that a follower keeps within ±reach and its own rates."""
    first, last = sorted(((-reach - offset) / gain, (reach - offset) / gain))
    leader.lower, leader.upper = np.maximum(leader.lower, first), np.minimum(leader.upper, last)
    leader.rates = np.minimum(leader.rates, rates / abs(gain))


def _add_link(rng, arm, name, solid_count, size):
    """Returns its URDF."""
    (joint, T), solids = arm.mounts[name], ""
    for _ in range(solid_count):
        shape, at = one_of(rng, arm.shapes), placement(rng, size * rng.choice([0.2, 1.0]))
        solids += f"<collision>{_origin(at)}<geometry>{shape.urdf}</geometry></collision>"
        arm.bodies.append(Body(name, shape.pieces[0][0], shape.radius, T * at, joint))
    mass, at = rng.uniform(0.3, 1.5), placement(rng, 0.02)
    a, b, c = (mass * rng.uniform(1e-4, 2e-4, 3)).tolist()
    arm.model.appendBodyToJoint(joint, pin.Inertia(mass, np.zeros(3), np.diag([a, b, c])), T * at)
    return (
        f'<link name="{name}">{solids}<inertial>{_origin(at)}<mass value="{mass}"/>'
        f'<inertia ixx="{a}" iyy="{b}" izz="{c}" ixy="0" ixz="0" iyz="0"/></inertial></link>'
    )
