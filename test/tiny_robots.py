"""Robots of a few links, written as URDF in a line or two, and distances by coal."""

import coal
import numpy as np

from ep_planner.formats.robot import parse_robot

CUBE = '<box size="0.1 0.1 0.1"/>'


def joint(name, kind, parent, child, axis="1 0 0", xyz="0 0 0", span=(-3, 3), effort=1000, more=""):
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/><axis xyz="{axis}"/>'
    limit = f'<limit lower="{span[0]}" upper="{span[1]}" velocity="1" acceleration="5" jerk="50" effort="{effort}"/>'
    return f'<joint name="{name}" type="{kind}">{ends}{limit}{more}</joint>'


def link(name, shape="", xyz="0 0 0", mass=0.0, more=""):
    solid = f'<collision><origin xyz="{xyz}"/><geometry>{shape}</geometry></collision>' if shape else ""
    moments = " ".join(f'i{a}{b}="{0.001 * mass * (a == b)}"' for a, b in ("xx", "yy", "zz", "xy", "xz", "yz"))
    inertial = f'<inertial><origin xyz="{xyz}"/><mass value="{mass}"/><inertia {moments}/></inertial>' if mass else ""
    return f'<link name="{name}">{solid}{inertial}{more}</link>'


def xml(*parts):
    return f'<robot name="tiny">{"".join(parts)}</robot>'


def robot(*parts, srdf=None, limits=None):
    return parse_robot(xml(*parts), srdf and xml(srdf), limits)


def gantry(tool=CUBE):
    """The joints x and z slide the link `tool` along those axes."""
    x, z = joint("x", "prismatic", "base", "slide"), joint("z", "prismatic", "slide", "tool", "0 0 1")
    return robot(link("base"), link("slide"), link("tool", tool), x, z)


def placed(position, rotation=None):
    return coal.Transform3s(np.eye(3) if rotation is None else rotation, np.array(position, float))


def distance(first, first_pose, second, second_pose):
    """Negative for an overlap."""
    return coal.distance(first, first_pose, second, second_pose, coal.DistanceRequest(), coal.DistanceResult())


def path_of(trajectory, count=1000):
    return trajectory.sample(np.linspace(0, trajectory.duration, count))[0]
