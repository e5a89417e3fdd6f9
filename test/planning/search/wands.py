"""A wand on one joint of any kind, with kinematics and distances that use no code of ep_planner."""

import numpy as np
from scipy.spatial.transform import Rotation

import ep_planner as ep

LENGTH, RADIUS = 0.5, 0.02
RATES = 1.5, 4.0, 80.0
URDF = f"""<robot name="wand"><link name="base"/>
<link name="wand"><collision><origin xyz="{{centre}}" rpy="{{rpy}}"/>
<geometry><cylinder radius="{RADIUS}" length="{LENGTH}"/></geometry></collision></link>
<joint name="mount" type="{{kind}}"><parent link="base"/><child link="wand"/><axis xyz="0 0 1"/>
<limit {{span}} velocity="{RATES[0]}" acceleration="{RATES[1]}" jerk="{RATES[2]}"/></joint></robot>"""


def load_wand(kind, folder):
    """The wand lies along z on a joint with a quaternion, and along x on one that turns about z."""
    along_x = kind in ("planar", "cylindrical")
    centre, rpy = (f"{LENGTH / 2} 0 0", f"0 {np.pi / 2} 0") if along_x else (f"0 0 {LENGTH / 2}", "0 0 0")
    span = "" if kind in ("ball", "pointing") else 'lower="-2" upper="2"'
    (folder / "wand.urdf").write_text(URDF.format(kind=kind, centre=centre, rpy=rpy, span=span))
    return ep.load_robot(folder / "wand.urdf")


def quat(*rotation_vector):
    return Rotation.from_rotvec(rotation_vector).as_quat()


def root_and_direction(kind, q):
    zero = np.zeros(len(q))
    if kind in ("planar", "cylindrical"):
        root = np.c_[q[:, :2], zero] if kind == "planar" else np.c_[zero, zero, q[:, 0]]
        return root, np.c_[np.cos(q[:, -1]), np.sin(q[:, -1]), zero]
    return q[:, :3] if kind == "floating" else np.c_[zero, zero, zero], Rotation.from_quat(q[:, -4:]).apply([0, 0, 1])


def gap_to_ball(kind, q, centre, radius):
    """The least distance from the wand to a ball, over configurations (n, nq)."""
    root, direction = root_and_direction(kind, q)
    along = np.sum((centre - root) * direction, axis=1)
    across = np.linalg.norm(centre - root - along[:, None] * direction, axis=1)
    beyond = np.abs(along - LENGTH / 2) - LENGTH / 2
    return np.hypot(np.maximum(across - RADIUS, 0), np.maximum(beyond, 0)).min() - radius
