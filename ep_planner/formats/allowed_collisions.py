"""moveit_msgs/AllowedCollisionMatrix."""

import copy
from collections.abc import Mapping, Set
from itertools import combinations

from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode, InputError
from ep_planner.formats.fields import MessageField
from ep_planner.robot.model import Robot


class AllowedCollisionMatrix:
    """Which links and objects may touch. It is false if the message holds nothing."""

    def __init__(self, matrix: MessageField) -> None:
        entry_names, rows, default_names, defaults = matrix.record(
            "entry_names entry_values default_entry_names default_entry_values"
        )
        given = defaults.one_for_each(default_names.distinct_names())
        self._defaults = {name: default.flag() for name, default in given.items()}
        names, allowed = entry_names.distinct_names(), {}
        for name, row in rows.one_for_each(names).items():
            flags = row.record("enabled")[0] if isinstance(row.value, Mapping) else row
            allowed[name] = {other: flag.flag() for other, flag in flags.one_for_each(names).items()}
        self._given = bool(names or given)
        self._pairs = {(first, second): allowed[first][second] for first, second in combinations(names, 2)}
        for (first, second), flag in self._pairs.items():
            if flag != allowed[second][first]:
                raise InputError(f"{rows.path} both allows and forbids {first!r} against {second!r}: make it symmetric")

    def __bool__(self) -> bool:
        return self._given

    def without(self, names: Set[str]) -> "AllowedCollisionMatrix":
        """With no entry for a pair that has one of these names. As in MoveIt, their default entries stay."""
        twin = copy.copy(self)
        twin._pairs = {pair: allowed for pair, allowed in self._pairs.items() if names.isdisjoint(pair)}
        return twin

    def apply(self, scene: Scene) -> None:
        """Make these the rules of a scene. The matrix does not apply to objects that the scene already holds."""
        foreign = {*scene.obstacles, *scene.attached}
        for name, allowed in (self._defaults | dict.fromkeys(foreign, False)).items():
            scene.allow(name, allowed=allowed)
        for pair, allowed in self._pairs.items():
            if foreign.isdisjoint(pair) and allowed != scene.allows(*pair):
                scene.allow(*pair, allowed=allowed)

    def require_checked(self, robot: Robot) -> None:
        """Refuse a matrix that forbids a contact which the planner, by the SRDF, would never look for."""
        exempt = robot.semantics.exempt_pairs if robot.semantics else frozenset()
        for pair in (pair for pair, allowed in self._pairs.items() if not allowed and frozenset(pair) in exempt):
            if len({robot.flat.mounts[link].frame for link in pair if robot.links[link].solids}) == 2:
                raise InputError(
                    f"the scene forbids contact between {pair[0]!r} and {pair[1]!r}, which the SRDF exempts: "
                    "give the planner an SRDF that does not",
                    ErrorCode.UNSUPPORTED,
                )
