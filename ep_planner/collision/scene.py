"""What stands around the robot."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from ep_planner.collision.shapes import ORIGIN, Mesh, Pose, Shape, Solid
from ep_planner.errors import ErrorCode, InputError


class Scene:
    """Named obstacles, and the contacts that are allowed.

    Attributes:
        joint_positions: positions for the joints that a request's start leaves out.
        frames: poses of named fixed frames, each in the robot's root frame.
    """

    def __init__(self) -> None:
        self.joint_positions: dict[str, float] = {}
        self.frames: dict[str, Pose] = {}
        self._obstacles: dict[str, tuple[Solid, ...]] = {}
        self._forbidden: dict[str, tuple[Mapping[str, float | Sequence[float]], float]] = {}
        self._frame_of: dict[str, str] = {}
        self._pair_rules: dict[frozenset[str], bool] = {}
        self._default_rules: dict[str, bool] = {}
        self._ruled: set[str] = set()

    @property
    def obstacles(self) -> Mapping[str, tuple[Solid, ...]]:
        """Each obstacle's solids, posed in the frame that it was added in."""
        return MappingProxyType(self._obstacles)

    @property
    def forbidden(self) -> Mapping[str, tuple[Mapping[str, float | Sequence[float]], float]]:
        """Each forbidden configuration's joint positions and clearance."""
        return MappingProxyType(self._forbidden)

    def frame_of(self, name: str) -> str:
        return self._frame_of[name]

    def add(self, name: str, shape: Shape | Iterable[Solid], pose: Pose = ORIGIN, *, frame: str = "") -> None:
        """Add an obstacle of one shape or of several solids, replacing any of that name.

        `frame` is empty for the robot's root, or names a link or one of `frames`. A link's frame is taken at the
        start of each request; an unknown frame is refused there.
        """
        if isinstance(shape, Shape):
            solids: tuple[Solid, ...] = (Solid(shape, pose),)
        else:
            solids = tuple(solid if pose == ORIGIN else Solid(solid.shape, pose * solid.pose) for solid in shape)
        if any(isinstance(solid.shape, Mesh) for solid in solids):
            raise InputError(f"obstacle {name!r}: meshes are not supported as obstacles", ErrorCode.UNSUPPORTED)
        self._obstacles[name] = solids
        self._frame_of[name] = frame

    def forbid(self, name: str, positions: Mapping[str, float | Sequence[float]], clearance: float) -> None:
        """Keep the named joints `clearance` away from these positions, replacing any such rule of that name.

        The distance is Euclidean over those joints, in rad and m; for a ball or pointing joint it is the angle.
        """
        if not positions or not isinstance(clearance, numbers.Real) or not 1e-3 <= clearance < math.inf:
            raise InputError(f"the forbidden configuration {name!r} needs a joint, and a clearance of 0.001 or more")
        self._forbidden[name] = dict(positions), float(clearance)

    def remove(self, name: str) -> None:
        """Remove the obstacle, and the forbidden configuration, of that name."""
        if name not in self._obstacles and name not in self._forbidden:
            raise InputError(f"the scene has no obstacle {name!r} to remove")
        for table in (self._obstacles, self._frame_of, self._forbidden):
            table.pop(name, None)

    def allow(self, first: str, second: str | None = None, *, allowed: bool = True) -> None:
        """Let two links or obstacles touch or, with no `second`, set the default of `first` against everything.

        As in MoveIt, a pair's own rule beats the defaults, and two defaults must both allow. What the robot's SRDF
        exempts stays exempt.
        """
        if second is None:
            self._default_rules[first] = allowed
        else:
            self._pair_rules[frozenset((first, second))] = allowed
            self._ruled.update((first, second))

    def allows(self, first: str, second: str) -> bool:
        rule = self._pair_rules.get(frozenset((first, second)))
        if rule is not None:
            return rule
        defaults = [self._default_rules[name] for name in (first, second) if name in self._default_rules]
        return bool(defaults) and all(defaults)

    def _may_touch(self, names: Iterable[str]) -> set[str]:
        """Those of `names` for which some rule might allow a contact; for the others `allows` is always false."""
        if any(self._default_rules.values()):
            return set(names)
        return self._ruled.intersection(names)

    def copy(self) -> "Scene":
        """A snapshot that later changes to this scene do not reach."""
        twin = Scene()
        vars(twin).update({name: value.copy() for name, value in vars(self).items()})
        return twin
