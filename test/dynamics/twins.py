"""Robots that exist twice: as ours, and as a Pinocchio model in which every joint is free and elementary."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import pinocchio as pin

import ep_planner as ep
from ep_planner.formats.robot import parse_robot

ROBOTS = distribution("example-robot-data").locate_file("cmeel.prefix/share/example-robot-data/robots")
SHIPPED = {
    "ur10": "ur_description/urdf/ur10_robot.urdf",
    "panda": "panda_description/urdf/panda.urdf",
    "talos": "talos_data/robots/talos_reduced.urdf",
}
MADE = {  # each joint's type, and the joint above it; depth first, as Pinocchio needs
    "balls": [("ball", i - 1) for i in range(5)],
    "short": [("revolute", -1), ("ball", 0), ("prismatic", 1)],
    "tumbling": [("floating", -1), ("ball", 0), ("revolute", 0)],
    "human": [("floating", -1), ("floating", 0)],
    "wand": [("revolute", -1), ("pointing", 0), ("revolute", 1)],
    "every": [
        ("planar", -1),
        ("ball", 0),
        ("fixed", 1),
        ("pointing", 2),
        ("prismatic", 3),
        ("cylindrical", 1),
        ("floating", 5),
        ("continuous", 0),
    ],
    "geared": [("revolute", -1), ("ball", 0), ("mimic", 1), ("prismatic", 2), ("mimic", -1)],
}
_PARTS = {
    "revolute": "RZ",
    "continuous": "RZ",
    "mimic": "RZ",
    "prismatic": "PZ",
    "cylindrical": "PZ RZ",
    "planar": "PX PY RZ",
    "ball": "Spherical",
    "pointing": "Spherical",
    "floating": "Translation Spherical",
    "fixed": "",
}


class Twin:
    """Pinocchio's q is `spread_q @ q + offset`, and its v is `spread @ v`."""

    def __init__(self, robot, model):
        self.robot, self.model, self.data = robot, model, model.createData()
        last = robot.joint_names[-1]
        self.spread_q, self.offset = np.zeros((model.nq, robot.q_slice(last).stop)), np.zeros(model.nq)
        self.spread = np.zeros((model.nv, robot.v_slice(last).stop))
        for name, joint in robot.joints.items():
            if model.existJointName(name):
                theirs, mimic = model.joints[model.getJointId(name)], joint.mimic
                leader, gearing = (mimic.leader, mimic.multiplier) if mimic else (name, 1.0)
                self.offset[theirs.idx_q] = mimic.offset if mimic else 0.0
                for matrix, start, ours in (
                    (self.spread_q, theirs.idx_q, robot.q_slice(leader)),
                    (self.spread, theirs.idx_v, robot.v_slice(leader)),
                ):
                    size = ours.stop - ours.start
                    matrix[start : start + size, ours] = gearing * np.eye(size)

    def q(self, q):
        return self.spread_q @ q + self.offset

    def mass_matrix(self, q):
        return self.spread.T @ pin.crba(self.model, self.data, self.q(q)) @ self.spread

    def inverse_dynamics(self, q, v, a):
        return self.spread.T @ pin.rnea(self.model, self.data, self.q(q), self.spread @ v, self.spread @ a)

    def forward_dynamics(self, q, v, force):
        if len(v) < self.model.nv:  # mimic and pointing joints are constraints on Pinocchio's
            return np.linalg.solve(self.mass_matrix(q), force - self.inverse_dynamics(q, v, 0 * v))
        return self.spread.T @ pin.aba(self.model, self.data, self.q(q), self.spread @ v, self.spread @ force)

    def energy(self, q, v):
        kinetic = pin.computeKineticEnergy(self.model, self.data, self.q(q), self.spread @ v)
        return kinetic + pin.computePotentialEnergy(self.model, self.data, self.q(q))


@cache
def twin(name):
    if name in SHIPPED:
        return Twin(ep.load_robot(ROBOTS / SHIPPED[name]), pin.buildModelFromUrdf(str(ROBOTS / SHIPPED[name])))
    rng, model, text = np.random.default_rng(1), pin.Model(), ['<robot name="made"><link name="link-1"/>']
    mounts = {-1: (0, pin.SE3.Identity())}
    for i, (kind, above) in enumerate(MADE[name]):
        (origin, placement), (centre, body) = _pose(rng, 0.3), _pose(rng, 0.15)
        mass, moments = rng.uniform(1, 3), rng.uniform(0.04, 0.07, 3)
        mimic = '<mimic joint="joint0" multiplier="-0.7" offset="0.2"/>' * (kind == "mimic")
        text.append(
            f'<link name="link{i}">{inertial(mass, moments, centre)}</link>'
            f'<joint name="joint{i}" type="{"revolute" if mimic else kind}">{origin}<axis xyz="0 0 1"/>{mimic}'
            f'<parent link="link{above}"/><child link="link{i}"/><limit lower="-1" upper="1"/></joint>'
        )
        carrier, placement = mounts[above][0], mounts[above][1] * placement
        for k, part in enumerate(_PARTS[kind].split()):
            carrier = model.addJoint(carrier, getattr(pin, f"JointModel{part}")(), placement, f"joint{i}" + "+" * k)
            placement = pin.SE3.Identity()
        mounts[i] = carrier, placement
        model.appendBodyToJoint(carrier, pin.Inertia(mass, np.zeros(3), np.diag(moments)), placement * body)
    return Twin(parse_robot("".join(text) + "</robot>"), model)


def _pose(rng, reach):
    xyz, rpy = rng.uniform(-reach, reach, 3), rng.uniform(-1.5, 1.5, 3)
    words = (" ".join(map(repr, numbers.tolist())) for numbers in (xyz, rpy))
    return '<origin xyz="{}" rpy="{}"/>'.format(*words), pin.SE3(pin.rpy.rpyToMatrix(rpy), xyz)


def inertial(mass, moments=(0, 0, 0), origin=""):
    tensor = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*moments)
    return f'<inertial>{origin}<mass value="{mass}"/><inertia {tensor}/></inertial>'


def one_joint(kind, inside, axis="0 0 1", effort=0):
    """A robot whose link "body", with that XML inside, hangs on the joint "joint"."""
    return parse_robot(
        f'<robot name="one"><link name="base"/><link name="body">{inside}</link><joint name="joint" type="{kind}">'
        f'<parent link="base"/><child link="body"/><axis xyz="{axis}"/>'
        f'<limit lower="-9" upper="9" effort="{effort}"/></joint></robot>'
    )


def state(model, seed=0):
    """A random q, and two tangents."""
    rng = np.random.default_rng(seed)
    return model.space.random(rng), *rng.normal(size=(2, model.space.nv))
