"""Robots written for a test or a benchmark: two arms side by side, and random trees."""

import numpy as np
import yaml
from arms import RobotFiles

_SHAPES = (  # few, since the planner prepares each distinct one
    '<box size="0.14 0.03 0.05"/>',
    '<box size="0.12 0.09 0.004"/>',
    '<box size="0.1 0.1 0.1"/>',
    '<sphere radius="0.04"/>',
    '<sphere radius="0.01"/>',
    '<cylinder radius="0.01" length="0.15"/>',
    '<cylinder radius="0.04" length="0.03"/>',
)


class Builder:
    """Collects links and joints. Each link is exempt from collision with its parent."""

    def __init__(self, root_solids=""):
        self.urdf, self.srdf, self.limits = [f'<link name="base">{root_solids}</link>'], [], {}

    def add(self, name, kind, parent, solids, xyz, rpy=(0, 0, 0), axis=(0, 0, 1), span=(0, 0), rates=(), mimic=""):
        """Add the joint `name` and, below it, the link `name_link`, which is returned."""
        link = f"{name}_link"
        self.urdf.append(
            f'<link name="{link}">{solids}</link>\n<joint name="{name}" type="{kind}">'
            f'<parent link="{parent}"/><child link="{link}"/>{_origin(xyz, rpy)}<axis xyz="{_words(axis)}"/>'
            f'<limit lower="{span[0]}" upper="{span[1]}" velocity="{rates[0] if rates else 100}" effort="1"/>'
            f"{mimic}</joint>"
        )
        self.exempt(parent, link)
        for rate, limit in zip(("velocity", "acceleration", "jerk"), rates, strict=False):
            self.limits.setdefault(name, {}).update({f"has_{rate}_limits": True, f"max_{rate}": float(limit)})
        return link

    def exempt(self, first, second):
        self.srdf.append(f'<disable_collisions link1="{first}" link2="{second}"/>')

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        files = RobotFiles.in_folder(folder)
        for path, lines in ((files.urdf, self.urdf), (files.srdf, self.srdf)):
            path.write_text("\n".join(['<robot name="made">', *lines, "</robot>"]))
        files.limits.write_text(yaml.safe_dump({"joint_limits": self.limits}))
        return files


def collision(shape, xyz=(0, 0, 0), rpy=(0, 0, 0)):
    return f"<collision>{_origin(xyz, rpy)}<geometry>{shape}</geometry></collision>"


def _words(numbers):
    return " ".join(repr(float(number)) for number in numbers)


def _origin(xyz, rpy):
    return f'<origin xyz="{_words(xyz)}" rpy="{_words(rpy)}"/>'


def two_arms(folder):
    """Two seven-joint arms of 0.9 m reach, 0.7 m apart, so that each can get in the other's way."""
    robot = Builder()
    lengths = (0.2, 0.2, 0.2, 0.2, 0.18, 0.1, 0.08)
    for side, y in (("left", 0.35), ("right", -0.35)):
        chain, xyz = ["base"], (0, y, 0)
        for index, length in enumerate(lengths):
            axis, reach = ((0, 1, 0), 2.0) if index % 2 else ((0, 0, 1), 2.9)
            tube = collision(f'<cylinder radius="{0.055 - 0.004 * index}" length="{length}"/>', (0, 0, length / 2))
            name, span, rates = f"{side}_{index + 1}", (-reach, reach), (2, 5, 100)
            chain.append(robot.add(name, "revolute", chain[-1], tube, xyz, axis=axis, span=span, rates=rates))
            xyz = (0, 0, length)
    return robot.write(folder)


def random_tree(folder, rng):
    """A branching robot with skew axes and every single-axis kind of joint: its files and its leading joints."""
    robot = Builder(collision('<box size="0.1 0.1 0.1"/>'))
    kinds = ["revolute", "continuous", "prismatic", "fixed", "mimic", *rng.choice(["revolute", "prismatic"], 3)]
    links, leaders, bounded = ["base"], [], []
    for index, kind in enumerate(["revolute", *rng.permutation(kinds)]):
        name, mimic = f"joint{index}", ""
        span = (-0.15, 0.25) if kind == "prismatic" else (-rng.uniform(1, 3), rng.uniform(1, 3))
        rates = tuple(rng.uniform((0.5, 1, 10), (3, 10, 300)))
        if kind == "mimic":
            rule = f'multiplier="{rng.uniform(-1.5, 1.5)}" offset="{rng.uniform(-0.3, 0.3)}"'
            kind, span, rates, mimic = "revolute", (-6, 6), (), f'<mimic joint="{rng.choice(bounded)}" {rule}/>'
        elif kind != "fixed":
            leaders.append(name)
            bounded += [name] * (kind != "continuous")
        parent = links[-1] if rng.random() < 0.7 else rng.choice(links)
        xyz, rpy, axis = 0.25 * _direction(rng), rng.uniform(-3, 3, 3), _direction(rng)
        solids = "".join(_random_solid(rng) for _ in range(rng.integers(1, 3)))
        links.append(robot.add(name, kind, parent, solids, xyz, rpy, axis, span, rates, mimic))
    return robot.write(folder), leaders


def _direction(rng):
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def _random_solid(rng):
    return collision(rng.choice(_SHAPES), rng.uniform(-0.04, 0.04, 3), rng.uniform(-3, 3, 3))
