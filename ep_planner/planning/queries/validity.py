"""Whether states are valid: within their limits, clear of contact, and outside forbidden configurations."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ep_planner._jit import Floats, Ints
from ep_planner.collision.scene import Scene
from ep_planner.errors import InputError
from ep_planner.planning.model.forbidden import ForbiddenRegions
from ep_planner.planning.queries.states import States, read_states
from ep_planner.planning.queries.still_scene import StillScene, StillScenes
from ep_planner.robot.joint_group import JointGroup
from ep_planner.robot.nearest_pair import NO_PAIR, find_nearest, find_too_close, pair_scratch

PRECISION = 1e-3  # relative, of a clearance
CHUNK = 2048  # states in one call of a kernel, which cannot be interrupted


class PassedLimit(NamedTuple):
    joint: str
    position: float
    bound: float


class _Rows(NamedTuple):
    """States that share their obstacles."""

    still: StillScene
    q: Floats  # (n, nq) of the whole robot

    def too_close(self) -> Ints:
        world, pairs = self.still.world(self.still.model.group.robot.flat.tree), np.empty(len(self.q), np.int64)
        for chunk in _chunks(len(self.q)):
            find_too_close(world, self.still.required, self.q[chunk], pair_scratch(world), pairs[chunk])
        return pairs

    def nearest(self) -> tuple[Ints, Floats]:
        world, refined = self.still.world(self.still.model.group.robot.flat.tree), np.empty(len(self.still.pairs), bool)
        pairs, distances = np.empty(len(self.q), np.int64), np.empty(len(self.q))
        for chunk in _chunks(len(self.q)):
            find_nearest(world, self.q[chunk], PRECISION, refined, pair_scratch(world), pairs[chunk], distances[chunk])
        return pairs, distances


class Validity:
    """What `Planner.check` found. For several states, each attribute is an array or a list, with an entry for each.

    Distances take far longer than `valid`, so they are measured when `clearance` or `pair` is first read.
    """

    def __init__(self, parts: Sequence[_Rows], states: States, group: JointGroup, forbidden: list[str | None]) -> None:
        self._parts, self._q, self._single = parts, states.q, states.is_single
        self._group, self._forbidden = group, forbidden
        self._too_close = np.concatenate([part.too_close() for part in parts])
        self._excess = np.where(states.given, np.maximum(group.hard[0] - states.q, states.q - group.hard[1]), 0.0)
        self._valid = (self._too_close == NO_PAIR) & (self._excess.max(axis=1) <= 0)
        self._valid &= np.array([name is None for name in forbidden], bool)

    @property
    def valid(self) -> Any:
        """Whether it is within its limits, outside forbidden configurations, and clear by more than any padding."""
        return bool(self._valid[0]) if self._single else self._valid

    @property
    def clearance(self) -> Any:
        """Metres between the nearest pair, to 0.1% below: 0 on contact, and infinite if no pair is checked."""
        return float(self._nearest[1][0]) if self._single else self._nearest[1]

    @cached_property
    def pair(self) -> Any:
        """The names of the nearest pair or, if some pair is within its padding, of that; None if none is checked."""
        nearest, distances = self._nearest
        pairs = np.where((self._too_close != NO_PAIR) & (distances > 0), self._too_close, nearest).tolist()
        scenes = (part.still for part in self._parts for _ in part.q)
        return self._shaped([None if i == NO_PAIR else still.names(i) for still, i in zip(scenes, pairs, strict=True)])

    @cached_property
    def limit(self) -> Any:
        """The position limit that is passed furthest, as (joint, position, bound); else None."""
        limits: list[PassedLimit | None] = [None] * len(self._q)
        for row in np.flatnonzero(self._excess.max(axis=1) > 0):
            i = self._excess[row].argmax()
            position, bound = self._q[row, i], np.clip(self._q[row, i], *self._group.hard[:, i])
            limits[row] = PassedLimit(self._group.joint_of_q[i], float(position), float(bound))
        return self._shaped(limits)

    @property
    def forbidden(self) -> Any:
        """The name of a forbidden configuration that it is within; else None."""
        return self._shaped(self._forbidden)

    def __bool__(self) -> bool:
        if not self._single:
            raise InputError("several states were checked: ask for `.valid.all()` or `.valid.any()`")
        return bool(self._valid[0])

    def __repr__(self) -> str:
        if not self._single:
            return f"<Validity: {self._valid.sum()} of {len(self._valid)} states are valid>"
        names = "valid", "clearance", "pair", "limit", "forbidden"
        return f"Validity({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    def __getstate__(self) -> dict[str, Any]:
        """All is measured first, so that no geometry is sent along."""
        measured = {"pair": self.pair, "limit": self.limit}
        return vars(self) | measured | {"_parts": None, "_group": None}

    @cached_property
    def _nearest(self) -> tuple[Ints, Floats]:
        pairs, distances = zip(*(part.nearest() for part in self._parts), strict=True)
        return np.concatenate(pairs), np.concatenate(distances)

    def _shaped(self, entries: list[Any]) -> Any:
        return entries[0] if self._single else entries


def check_states(
    scenes: StillScenes, positions: Any, joints: Sequence[str] | None, scene: Scene, padding: float
) -> Validity:
    robot = scenes.robot
    if not robot.joint_names:
        raise InputError(f"{robot.name!r} has no joint that moves, and so no states to check")
    group, states = scenes.group(robot.joint_names), read_states(scenes.prepared, positions, joints, scene)

    def rows(q: Floats) -> _Rows:
        return _Rows(scenes.of("check", group, scene, group.named(q[0] if len(q) else robot.flat.neutral), padding), q)

    frames = map(scene.frame_of, scene.obstacles)
    carried = any(frame in robot.links and robot.flat.mounts[frame].frame for frame in frames)
    parts = [rows(q[None]) for q in states.q] if carried and len(states.q) else [rows(states.q)]
    return Validity(parts, states, group, _forbidden_at(group, scene, states.q))


def _forbidden_at(group: JointGroup, scene: Scene, q: Floats) -> list[str | None]:
    if not scene.forbidden:
        return [None] * len(q)
    return list(map(ForbiddenRegions(group, group.named(group.robot.flat.neutral), scene).region_at, q))


def _chunks(count: int) -> Iterator[slice]:
    return (slice(first, first + CHUNK) for first in range(0, count, CHUNK))
