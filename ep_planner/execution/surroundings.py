"""The obstacles that the sources have reported, and whether that picture can be trusted."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ep_planner.collision.scene import Scene
from ep_planner.collision.shapes import Solid
from ep_planner.errors import Error, ErrorCode
from ep_planner.robot.description import JointType
from ep_planner.robot.model import Robot


@dataclass(frozen=True)
class Obstacle:
    """Solids posed in `frame`, which is empty for the robot's root."""

    solids: tuple[Solid, ...]
    frame: str = ""
    touch_links: tuple[str, ...] = ()
    expires: float = field(default=math.inf, compare=False)


@dataclass
class Source:
    """A stream of obstacles. Once it has spoken, or if it is `required`, it may be silent for at most `timeout`."""

    required: bool = False
    timeout: float = math.inf
    heard: float | None = None


class Surroundings:
    """Obstacles by name. What could not be understood is kept too, so that it never passes for empty space.

    Attributes:
        sources: by name. Set a source's `heard` whenever it speaks.
        frames: the frames that are fixed to the robot's root; an obstacle in any other is not understood.
        revision: grows with every change.
    """

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self.sources = dict(sources)
        self.frames: Collection[str] = ()
        self.revision = 0
        self._entries: dict[str, Obstacle | str] = {}
        self._scene = (0, Scene())

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    @property
    def obstacles(self) -> dict[str, Obstacle]:
        return {name: entry for name, entry in self._entries.items() if isinstance(entry, Obstacle)}

    def put(self, name: str, entry: Obstacle | str) -> None:
        """Add or replace an obstacle or, given text, record why it was refused."""
        self.revision += self._entries.get(name) != entry
        self._entries[name] = entry

    def remove(self, name: str) -> None:
        self.revision += self._entries.pop(name, None) is not None

    def expire(self, now: float) -> None:
        """Drop the obstacles whose lifetime is over, unless that may be because a source has fallen silent."""
        if self._silence(now) is None:
            for name, obstacle in self.obstacles.items():
                if obstacle.expires <= now:
                    self.remove(name)

    def scene(self, now: float) -> Scene:
        """A snapshot that is never changed afterwards, and is the same object until the obstacles change.

        Raises:
            Error: there may be obstacles that it would lack.
        """
        if silence := self._silence(now):
            raise Error(silence, ErrorCode.OBSTACLES_UNKNOWN)
        if self._scene[0] != self.revision:
            self._scene = (self.revision, self._build())
        return self._scene[1]

    def _build(self) -> Scene:
        scene = Scene()
        for name, entry in self._entries.items():
            if isinstance(entry, Obstacle) and entry.frame and entry.frame not in self.frames:
                known = sorted(filter(None, self.frames))
                entry = f"its frame {entry.frame!r} is none of those fixed to the robot's root, {known}"
            if isinstance(entry, str):
                raise Error(f"obstacle {name!r} was refused: {entry}", ErrorCode.OBSTACLES_UNKNOWN)
            scene.add(name, entry.solids, frame=entry.frame)
            for link in entry.touch_links:
                scene.allow(name, link)
        return scene

    def _silence(self, now: float) -> str | None:
        for name, source in self.sources.items():
            if source.heard is None and source.required:
                return f"nothing has arrived on {name}, which is required"
            if source.heard is not None and abs(now - source.heard) > source.timeout:
                return f"{name} has been silent for more than {source.timeout:g} s"
        return None


def fixed_frames(robot: Robot) -> set[str]:
    """The names of the frames that no joint moves."""
    frames = set(robot.root_frames)
    for joint in robot.joints.values():  # parents come first
        if joint.type is JointType.FIXED and joint.parent in frames:
            frames.add(joint.child)
    return frames
