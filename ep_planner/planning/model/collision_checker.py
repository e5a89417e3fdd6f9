"""A collision model for one request, with the other joints locked: distances, and what each pair must keep."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ep_planner._jit import Bools, Floats, Ints
from ep_planner.collision.obstacles import pack_obstacles
from ep_planner.collision.scene import Scene
from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.model.collision_model import CollisionModel
from ep_planner.planning.model.forbidden import ForbiddenRegions
from ep_planner.planning.model.margins import (
    CONTACT,
    LEVEL_SHARE,
    PRECISION,
    RETREAT_SLACK,
    least_gap,
    required_distances,
)
from ep_planner.planning.model.moving_obstacles import MovingObstacles
from ep_planner.planning.model.resting_contacts import HOVERING, RestingContacts
from ep_planner.planning.model.resting_loads import RESTING_DEPTH, guard, guard_requirements
from ep_planner.planning.model.rooms import find_rooms, hollowed
from ep_planner.planning.options import Options
from ep_planner.robot.bodies import World, is_in_contact, measure
from ep_planner.robot.description import JointValues
from ep_planner.robot.kinematics import NONE, frame_matrices
from ep_planner.robot.overlap import DEEPEST, overlap

FINE_PRECISION = 1e-5  # relative, of a distance near the least margin
_NO_GUARDS = np.zeros(0, np.int64)


class Refusal(NamedTuple):
    """Why a configuration or a curve will not do. The error is worked out only if it is the one that is reported."""

    code: ErrorCode
    error: Callable[[], PlanningError]

    @classmethod
    def of(cls, error: PlanningError) -> "Refusal":
        return cls(error.code, lambda: error)


class CollisionChecker:
    """
    Attributes:
        positions, q_robot: of all the joints, at the start.
        world: its pairs are the model's, and then the guards.
        guards: the indices of the pairs that keep a resting load from sinking: see `resting_loads`.
        padding: (P,) m.
        rooms: the solids that enclose the robot, and are only surfaces: see `rooms`.
        unchecked: (n, 2) the model's allowed pairs that have no guard.
        near_still_pairs: (n, 2) those that the group cannot move, and that lie within the least margin.
        still_clearance: m by which all that it cannot move is clear, but for the pairs in contact.
        moving_obstacles: None if there are none.
        resting: None unless a load or a finger may begin or end in contact.
    """

    def __init__(
        self,
        model: CollisionModel,
        scene: Scene,
        positions: JointValues,
        q_robot: Floats,
        options: Options,
        rests: Sequence[Floats] = (),
    ) -> None:
        """`rests` are the configurations besides the start at which a load may rest on an obstacle."""
        self.model, self.group, self.positions, self.options = model, model.group, positions, options
        self.forbidden = ForbiddenRegions(model.group, positions, scene)
        for held in scene.attached.values():
            model.frame_pose(held.link, positions)  # refuses a start that leaves out a joint that carries it
        self.q_robot = q_robot
        self.tree, q = model.group.tree_at(self.q_robot), self.q_robot[model.group.q_index]
        self.world = World(self.tree, model.geometry.bodies, model.obstacles, model.pairs)
        self.standoff = options.margin / LEVEL_SHARE  # from which a pair no longer lowers the reported clearance
        self.padding, self.unchecked, self._named_pairs = model.padding, model.allowed, model.pairs
        self.rooms = find_rooms(model, self.world, q) if scene.possible_rooms else []
        if self.rooms:
            self.world = hollowed(self.world, self.rooms)
        self.guards = _NO_GUARDS
        if model.load_mounts and len(model.allowed):
            self._add_guards([q, *rests])
        self._enough = self.standoff + (float(self.padding.max(initial=0.0)) if model.is_padded else 0.0)
        self.near_still_pairs, self.still_clearance = self._measure_still_pairs(q)
        self.moving_obstacles = None
        self.resting = RestingContacts(model, self.world, options.least_margin) if model.load_mounts else None
        if len(pairs := model.moving_pairs):
            self.moving_obstacles = MovingObstacles(
                self.world._replace(pairs=pairs), model.moving_solids, model.padding_of(pairs)
            )

    def let_touch(self, touching: Sequence[tuple[str, str]], is_pick_or_place: bool) -> None:
        """Let each of these links rest on its obstacle, as a load may."""
        hovering = RESTING_DEPTH if is_pick_or_place else HOVERING
        self.resting = RestingContacts(self.model, self.world, self.options.least_margin, touching, hovering)

    @property
    def parted_pairs(self) -> Ints:
        """(n, 2) the model's pairs, but for those that have been found at rest."""
        return np.delete(self.model.pairs, list(self.resting.met), axis=0) if self.resting else self.model.pairs

    def pair(self, index: int) -> Ints:
        """The model's numbers for one of the world's pairs. A guard stands for its obstacle."""
        return np.asarray(self._named_pairs[index])

    def distances(self, q: Floats, place: str, code: ErrorCode, may_rest: bool = True) -> Floats | Refusal:
        """Each pair's distance at the start, a via point or the goal, as far as it matters; refused if it collides.

        Unless it `may_rest`, only the pairs that have been found at rest before may touch.
        """
        if name := self.forbidden.region_at(q):
            return Refusal.of(PlanningError(f"the {place} is within the forbidden configuration {name!r}", code))
        distances = measure(self.world, q, self._enough, PRECISION)
        if len(self.guards):
            distances[self.guards] = self._measure_finely(self.guards, q)
        if least_gap(distances, self.model.padding) >= self.options.least_margin / (1 - PRECISION) + CONTACT:
            return distances
        gaps = distances - self.padding
        gaps[self.guards] = math.inf
        close = np.flatnonzero((gaps < self._enough * PRECISION + self.options.least_margin) & (distances > 0))
        if self.resting or gaps.min() + self.padding[gaps.argmin()] > 0:
            distances[close] = self._measure_finely(close, q)
            gaps[close] = distances[close] - self.padding[close]
        if self.resting:
            gaps[self.resting.excused(distances, gaps, q) if may_rest else list(self.resting.met)] = math.inf
        if gaps[pair := int(gaps.argmin())] >= CONTACT:
            return distances
        error = partial(self._collision_error, q, pair, float(distances[pair]), place, code)
        return Refusal(code, error)

    def is_in_contact(self, q: Floats) -> bool:
        """A quick test for configurations of which many collide. One that passes it may still be refused."""
        world = self.world
        return is_in_contact(World(world.tree, world.bodies, world.obstacles, self._never_resting()), q)

    def tool_collides(self, frame: int, T_root_frame: Floats) -> bool:
        """Whether anything rigidly joined to a frame touches an obstacle, with the frame at this (4, 4) pose."""
        model, carriers, q = self.model, self.group.carriers, self.q_robot[self.group.q_index]
        if not (carrier := carriers[frame]):
            return False
        frames = frame_matrices(self.tree, q)
        parents, motions, placements = self.tree.parents.copy(), self.tree.motions.copy(), self.tree.placements.copy()
        T_root_carrier = T_root_frame @ np.linalg.solve(frames[frame], frames[carrier])
        parents[carrier], motions[carrier], placements[carrier] = 0, NONE, T_root_carrier[:3].T
        tree = self.tree._replace(parents=parents, motions=motions, placements=placements)
        pairs = self._never_resting()
        own = (carriers[model.geometry.bodies.frames[pairs[:, 0]]] == carrier) & (pairs[:, 1] >= model.bodies)
        return is_in_contact(self.world._replace(tree=tree, pairs=pairs[own]), q)

    def start_distances(self, q: Floats) -> Floats:
        """`distances` for the start. Raises if it collides, or if a moving obstacle is too near to it."""
        if moving := self.moving_obstacles:
            required = moving.required(self.options.least_margin)
            distances = measure(moving.world, q, required.max(), 1e-3)
            if (distances - required).min() < 0:
                worst = int((distances - required).argmin())
                pair, how = moving.world.pairs[worst], f"are within {1e3 * required[worst]:.1f} mm"
                message = f"at the start, {self.model.describe(pair)} {how if distances[worst] else 'collide'}"
                raise self.error_at(message, ErrorCode.PATH_BLOCKED, pair, q, 0.0)
        if isinstance(found := self.distances(q, "start", ErrorCode.START_IN_COLLISION), Refusal):
            raise found.error()
        return found

    def distances_once_moved(self, distances: Floats, q: Floats) -> Floats:
        """A waypoint's `distances` once it has moved to q: a margin stays relaxed only if the pair is as near there."""
        if least_gap(distances, self.padding) < self.options.least_margin + CONTACT:
            near = np.flatnonzero(distances - self.padding < self.options.least_margin + CONTACT)
            distances = distances.copy()
            distances[near] = np.maximum(distances[near], self._measure_finely(near, q))
        return distances

    def required(self, distances: Floats) -> Floats:
        """What must be proven of each pair, given the least of its distances at the motion's waypoints."""
        required = required_distances(distances, self.padding, float(self.options.least_margin))
        if len(self.guards):
            required[self.guards] = guard_requirements(distances[self.guards], self.standoff)
        if self.resting and len(near := self.resting.near(distances)):  # once they have left
            required[near] = self.padding[near] + self.options.least_margin
        return required

    def lower_padding(self, q: Floats) -> None:
        """Pad each pair that is within its padding at q only so far that it comes no closer than there."""
        near = np.flatnonzero(measure(self.world, q, self._enough, PRECISION) < self.padding + RETREAT_SLACK)
        self.padding = self.padding.copy()
        self.padding[near] = np.clip(self._measure_finely(near, q) - RETREAT_SLACK, 0.0, self.padding[near])

    def load_may_rest_at(self, q: Floats) -> bool:
        """Whether at q a load is near enough to rest on an obstacle that it may touch, and has no guard against."""
        pairs = self.unchecked[self._may_rest(self.unchecked)]
        gaps = measure(self.world._replace(pairs=pairs), q, 2 * RESTING_DEPTH, PRECISION)
        return bool((gaps <= RESTING_DEPTH).any())

    def error_at(
        self, message: str, code: ErrorCode, pair: Ints, q: Floats, time: float | None = None
    ) -> PlanningError:
        """An error that shows where a pair came too close."""
        names = self.model.names[pair[0]], self.model.names[pair[1]]
        return PlanningError(message, code, pair=names, positions={**self.positions, **self.group.named(q)}, time=time)

    def _never_resting(self) -> Ints:
        return np.delete(self.model.pairs, self.resting.pairs, axis=0) if self.resting else self.model.pairs

    def _may_rest(self, pairs: Ints) -> Bools:
        """Which are of a load and an obstacle that stands still."""
        model = self.model
        found = (
            a >= model.link_bodies and b >= model.bodies and model.names[b] not in model.scene.obstacle_motions
            for a, b in pairs.tolist()
        )
        return np.fromiter(found, bool, len(pairs))

    def _add_guards(self, rests: Sequence[Floats]) -> None:
        model, guards, guarded = self.model, [], np.zeros(len(self.model.allowed), bool)
        world = self.world._replace(pairs=model.allowed)
        for pair in np.flatnonzero(self._may_rest(model.allowed)).tolist():
            support = model.solids[model.allowed[pair, 1] - model.bodies]
            if solid := next(filter(None, (guard(world, pair, support, q, self.standoff) for q in rests)), None):
                guards.append(solid)
                guarded[pair] = True
        if guards:
            pairs = np.column_stack([model.allowed[guarded, 0], len(model.names) + np.arange(len(guards))])
            world = world._replace(
                obstacles=pack_obstacles(model.solids + guards), pairs=np.vstack([model.pairs, pairs])
            )
            self.world = hollowed(world, self.rooms)
            self.padding, self.unchecked = np.r_[model.padding, np.zeros(len(guards))], model.allowed[~guarded]
            self.guards = len(model.pairs) + np.arange(len(guards))
            self._named_pairs = np.vstack([model.pairs, model.allowed[guarded]])

    def _measure_still_pairs(self, q: Floats) -> tuple[Ints, float]:
        pairs, least = self.model.still_pairs, self.options.least_margin
        if not len(pairs):
            return pairs, math.inf
        padding = self.model.padding_of(pairs)
        distances = measure(self.world._replace(pairs=pairs), q, self.standoff + padding.max(), 1e-3)
        gaps = distances - padding
        proven = np.maximum(LEVEL_SHARE * distances, padding + np.minimum(gaps, least))
        return pairs[gaps < least - CONTACT], float(proven[gaps >= CONTACT].min(initial=math.inf))

    def _measure_finely(self, pairs: Ints, q: Floats) -> Floats:
        return measure(self.world._replace(pairs=self.world.pairs[pairs]), q, self._enough, FINE_PRECISION)

    def _collision_error(self, q: Floats, pair: int, distance: float, place: str, code: ErrorCode) -> PlanningError:
        if distance >= CONTACT:
            how = f"are {1e3 * distance:.1f} mm apart, within the padding of {1e3 * self.padding[pair]:.1f} mm"
        elif (depth := overlap(self.world, pair, q, 0.03)[0]) > DEEPEST:
            how = f"collide, more than {1e3 * DEEPEST:.0f} mm deep"
        else:
            how = f"collide, about {1e3 * depth:.{0 if depth > 0.01 else 1}f} mm deep"
        members = self.pair(pair)
        return self.error_at(
            f"at the {place}, {self.model.describe(members)} {how}{self.model.remedy(members)}", code, members, q
        )
