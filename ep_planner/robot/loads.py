"""A robot's collision geometry together with its attached objects."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Ints
from ep_planner.collision.attachment import Attachment
from ep_planner.collision.scene import Scene
from ep_planner.errors import InputError
from ep_planner.robot.bodies import Geometry, Part
from ep_planner.robot.flatten import Mount
from ep_planner.robot.model import Robot

_NO_PAIRS = np.zeros((0, 2), np.int64)


class Loaded(NamedTuple):
    geometry: Geometry  # the loads' bodies come after the links'
    mounts: Mapping[str, Mount]  # of each load's own frame
    pairs: Ints  # (P, 2) a load's body, and an earlier one that it is checked against
    touch_pairs: Ints  # likewise, those of its `touch_links`, which it is not


def load(robot: Robot, geometry: Geometry, scene: Scene) -> Loaded:
    """The robot's bodies with those of the scene's attached objects."""
    if not scene.attached:
        return Loaded(geometry, {}, _NO_PAIRS, _NO_PAIRS)
    held = []
    for name, attachment in scene.attached.items():
        try:
            if name in robot.links:
                raise InputError("a link has that name: give it another")
            held.append((name, attachment, attachment.pose_in_link(robot, scene.frames).tobytes()))
        except InputError as error:
            raise InputError(f"attached object {name!r}: {error}", error.code) from None
    return _load(robot, geometry, tuple(held))


@lru_cache(maxsize=4)
def _load(robot: Robot, bare: Geometry, held: tuple[tuple[str, Attachment, bytes], ...]) -> Loaded:
    mounts, parts, touching = {}, [], {}
    for name, attachment, T_link_object in held:
        frame, T_frame_link = robot.flat.mounts[attachment.link]
        mounts[name] = Mount(frame, T_frame_link @ np.frombuffer(T_link_object).reshape(4, 4))
        touching[name] = attachment.touch_links
        for solid, prepared in zip(attachment.solids, attachment.parts, strict=True):
            parts.append(Part(name, frame, mounts[name].T_frame_link @ solid.pose.matrix, prepared))
    geometry = bare.extended(parts)
    frames, owners = geometry.bodies.frames, geometry.owners
    apart = [(a, b) for a in range(len(bare.owners), len(owners)) for b in range(a) if frames[a] != frames[b]]
    pairs = np.array(apart, np.int64).reshape(-1, 2)
    may_touch = np.array([owners[b] in touching[owners[a]] for a, b in apart], bool)
    return Loaded(geometry, mounts, pairs[~may_touch], pairs[may_touch])
