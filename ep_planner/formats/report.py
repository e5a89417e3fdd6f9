"""What was understood of a robot, and what is wrong with it, for `ep-planner check`."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations

from ep_planner._jit import Ints
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.errors import InputError
from ep_planner.robot.bodies import Geometry, World, measure
from ep_planner.robot.description import JointValues
from ep_planner.robot.model import Robot
from ep_planner.robot.pairs import always_touch, neighbours, self_pairs
from ep_planner.robot.plausibility import inertia_fault
from ep_planner.robot.validation import RATES, SINGLE_AXIS

_ROUNDING = 1e-4  # rad or m by which a named state may lie past a limit, as any goal may


class Report:
    """`faults` are what would make requests fail; the text has those and all the rest."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._geometry = robot, Geometry(robot)
        self._checked = self_pairs(robot, self._geometry)
        stuck = always_touch(robot, self._geometry, self._checked)
        self.faults = [
            f"{first!r} and {second!r} touch in every posture tried: exempt them with <disable_collisions>"
            for first, second in self._link_pairs(self._checked[stuck])
        ]
        for name in robot.states:
            self.faults += self._state_faults(name, self._checked[~stuck])
        single = {name: limits for name, limits in robot.limits.items() if robot.joints[name].type in SINGLE_AXIS}
        zero = {name: min(max(0.0, limits.lower), limits.upper) for name, limits in single.items()}
        self._touching_at_zero = self._touching(zero, self._checked[~stuck])

    def __str__(self) -> str:
        robot = self._robot
        mimics = [(name, joint.mimic) for name, joint in robot.joints.items() if joint.mimic]
        sections = {
            "Joints (* is assumed; soft limits are in brackets)": self._joint_table(),
            "Inertias": [self._inertias()],
            "Mimic joints": [
                f"{name} = {m.multiplier:g} * {m.leader} + {m.offset:g}"
                + ", and may leave its range, which would leave its leader no travel" * (name in robot.unkept_ranges)
                for name, m in mimics
            ],
            "Groups": [f"{name}: {', '.join(joints) or 'nothing that moves'}" for name, joints in robot.groups.items()],
            "Named states": list(robot.states),
            "Links with no collision geometry": [name for name in robot.link_names if not robot.links[name].solids],
            "Pairs that are never checked": list(self._ignored_pairs()),
            "Checked pairs that touch with every joint nearest zero": [*map(" and ".join, self._touching_at_zero)],
            "Faults": self.faults,
        }
        lines = [
            f"Robot {robot.name!r}, rooted at {robot.root_link!r}: {len(robot.links)} links,"
            f" {len(robot.joint_names)} moving joints, {len(self._link_pairs(self._checked))} pairs of links checked"
        ]
        for title, entries in sections.items():
            lines += ["", title, *(f"  {entry}" for entry in entries or ["none"])]
        return "\n".join(lines)

    def _joint_table(self) -> list[str]:
        rows = [["name", "type", "range", *RATES, "effort"]]
        for name, limits in self._robot.limits.items():
            span = "endless" if limits.upper - limits.lower == math.inf else f"{limits.lower:g} to {limits.upper:g}"
            if limits.soft_lower > limits.lower or limits.soft_upper < limits.upper:
                span += f" [{max(limits.soft_lower, limits.lower):g} to {min(limits.soft_upper, limits.upper):g}]"
            assumed = self._robot.assumed_limits.get(name, ())
            rates = [f"{getattr(limits, rate):g}{'*' * (rate in assumed)}" for rate in RATES]
            rows.append(
                [
                    name,
                    self._robot.joints[name].type.value,
                    span,
                    *rates,
                    f"{limits.effort:g}" if limits.effort else "-",
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

    def _inertias(self) -> str:
        if fault := inertia_fault(self._robot):
            return f"unusable, so torques are unchecked: {fault}"
        return f"usable: {self._robot.flat.inertias[1:, 4, 0].sum():.3g} kg move"

    def _link_pairs(self, bodies: Iterable[Iterable[int]]) -> list[tuple[str, str]]:
        owners = self._geometry.owners
        return list(dict.fromkeys((owners[a], owners[b]) for a, b in sorted(map(sorted, bodies))))

    def _ignored_pairs(self) -> Iterator[str]:
        robot, checked = self._robot, {(b, a) for a, b in self._checked.tolist()}
        adjacent, partners = neighbours(robot), dict[tuple[str, str], list[str]]()
        for first, second in self._link_pairs(set(combinations(range(len(self._geometry.owners)), 2)) - checked):
            if robot.flat.mounts[first].frame == robot.flat.mounts[second].frame:
                reason = "rigidly joined"
            elif robot.semantics:
                reason = "SRDF"
            else:
                reason = "adjacent" if frozenset((first, second)) in adjacent else "always touching"
            if first != second:
                partners.setdefault((first, reason), []).append(second)
        for (first, reason), others in partners.items():
            yield f"{first} ({reason}): {', '.join(others)}"

    def _state_faults(self, name: str, pairs: Ints) -> list[str]:
        robot = self._robot
        try:
            state = robot.state(name)
            q = robot.configuration(state)
        except InputError as error:
            return [str(error)]
        faults = []
        for joint in state:
            limits, value = robot.limits[joint], q[robot.q_slice(joint)][0]
            excess = max(limits.lower - value, value - limits.upper)
            if robot.joints[joint].type in SINGLE_AXIS and excess > _ROUNDING:
                faults.append(
                    f"the state {name!r} puts {joint!r} at {value:g}, which is {excess:.4g} outside its range of"
                    f" {limits.lower:g} to {limits.upper:g}"
                )
        for first, second in self._touching(state, pairs):
            if self._places(state, first, second):
                faults.append(f"in the state {name!r}, {first!r} and {second!r} collide")
        return faults

    def _touching(self, positions: JointValues, pairs: Ints) -> list[tuple[str, str]]:
        world = World(self._robot.flat.tree, self._geometry.bodies, pack_obstacles([]), pairs)
        return self._link_pairs(pairs[measure(world, self._robot.configuration(positions), 1e-6, 0.5) <= 0])

    def _places(self, state: JointValues, first: str, second: str) -> bool:
        """Whether a state gives every joint between two links."""
        robot, between = self._robot, set[str]()
        above = {joint.child: joint for joint in robot.joints.values()}
        for link in (first, second):
            while joint := above.get(link):
                between ^= {joint.name}
                link = joint.parent
        return all(robot.flat.mimics[name].leader in state for name in between & robot.flat.mimics.keys())
