"""The method: seed, optimise, time, certify, repair. Every curve that the planner returns has come through here.

`search` decides which sections and seeds to give it. Each step is written to the request's record as it ends.
"""

from collections.abc import Callable
from typing import NamedTuple

from ep_planner.errors import ErrorCode, PlanningError
from ep_planner.planning.certificate.certify import Check, Fault, certify
from ep_planner.planning.costs.torque import EnergyWeights
from ep_planner.planning.deadline import NO_DEADLINE, Deadline
from ep_planner.planning.model.collision_checker import Refusal
from ep_planner.planning.optimiser.base import QUICKEST, Aim, Optimiser
from ep_planner.planning.optimiser.fixed_knots import FixedKnotOptimiser
from ep_planner.planning.optimiser.free_knots import FreeKnotOptimiser
from ep_planner.planning.optimiser.joint_polyline import PolylineOptimiser, PolylineSection
from ep_planner.planning.optimiser.mobile import MobileOptimiser
from ep_planner.planning.optimiser.moving_obstacles import with_rising_durations
from ep_planner.planning.optimiser.tool_path import ToolPathOptimiser, ToolPathSection
from ep_planner.planning.problem.section import CertifiedCurve, Section, TimedCurve
from ep_planner.planning.record import SearchRecord
from ep_planner.planning.seeds.rrt_connect import Sampler
from ep_planner.planning.seeds.seed import Seed

SLIGHT_SLOWING = 1.02  # up to which a torque over its limit is cured by slowing, with no further optimisation
MOST_SLOWING = 100.0  # of a curve, for its torques


class Refused(NamedTuple):
    curve: TimedCurve
    fault: Fault


class Pipeline:
    def __init__(self, deadline: Deadline, record: SearchRecord) -> None:
        self.deadline, self.record = deadline, record
        self.samplers: dict[Section, Sampler] = {}  # kept from one round of seeds to the next

    def solve(self, section: Section, seed: Seed, aim: Aim = QUICKEST) -> CertifiedCurve | None:
        """A certified curve from one seed, if the optimiser finds one.

        Torque costs the optimiser much time and seldom matters, so it enters only once the certificate has objected.
        """
        if overload := self.record.first_fault(section, Check.TORQUES):
            aim = _with_torque(aim, overload)
        result = self._from_seed(section, seed, aim)
        if isinstance(result, Refused) and result.fault.check is Check.TORQUES and aim.energy is None:
            seed = seed._replace(name=f"{seed.name}, with torque", shape=result.curve, end=None)
            result = self._from_seed(section, seed, _with_torque(aim, result.fault))
        return result if isinstance(result, CertifiedCurve) else None

    def accept(self, section: Section, curve: TimedCurve, name: str, may_slow: bool = False) -> CertifiedCurve | None:
        """Certify a curve as it is given or, if it `may_slow`, as slowly as its torques need."""
        self.record.report.end_step("time", f"{section.name}, {name}", f"{curve.duration:.3f} s")
        result = self._certify(
            section,
            curve,
            MOST_SLOWING if may_slow else 1.0,
            f"{section.name}, {name}",
            explains=not self.record.causes,
        )
        return result if isinstance(result, CertifiedCurve) else None

    def note_collision(self, section: Section, make_curve: Callable[[], TimedCurve], name: str) -> None:
        """For a curve that is known to collide. It is made, and its fault found, only if that explains a failure."""

        def error() -> PlanningError:
            curve = make_curve()
            fault = certify(section.needs, curve.knots, section.distances(curve), NO_DEADLINE, section.start.time)
            assert isinstance(fault, Fault)
            return fault.error(section.collision)

        self.record.report.end_step("seed", f"{section.name}, {name}", "it collides")
        if not self.record.causes:
            self.record.causes.append(Refusal(ErrorCode.NO_PATH, error))

    def _from_seed(self, section: Section, seed: Seed, aim: Aim) -> CertifiedCurve | Refused | None:
        if (kind := _optimiser_for(section)) is None:
            return None
        optimiser = kind(section, seed, aim)
        self.record.report.end_step("seed", f"{section.name}, {seed.name}")
        if not section.collision.moving_obstacles or aim.duration is not None:
            return self._until_certified(optimiser, explains=True)
        result = None
        for held, explains in with_rising_durations(optimiser, self.deadline):
            result = self._until_certified(held, explains)
            if isinstance(result, CertifiedCurve) or (result and _needs_torque(held, result.fault)):
                break
        return result

    def _until_certified(self, optimiser: Optimiser, explains: bool) -> CertifiedCurve | Refused | None:
        """Optimise, time and certify. While the certificate refuses, raise the cost of what it names, and go on."""
        section, report = optimiser.section, self.record.report
        subject, repairs_left = f"{section.name}, {optimiser.seed.name}", optimiser.settings.repairs
        while True:
            is_usable = optimiser.optimise(self.deadline)
            report.end_step("optimise", subject, f"{optimiser.iterations} iterations" + ", gave up" * (not is_usable))
            if not is_usable:
                return None
            is_last = not (repairs_left and optimiser.potential() < optimiser.settings.stuck)

            curve = optimiser.timed()
            report.end_step("time", subject, f"{curve.duration:.3f} s")

            most_slowing = MOST_SLOWING if is_last and optimiser.costs.has_torque else SLIGHT_SLOWING
            result = self._certify(section, curve, 1.0 if optimiser.is_rigid else most_slowing, subject, explains)
            if isinstance(result, CertifiedCurve) or is_last or not optimiser.repair(result.fault):
                return result
            report.end_step("repair", subject, result.fault.check.value[0])
            repairs_left -= 1

    def _certify(
        self, section: Section, curve: TimedCurve, most_slowing: float, subject: str, explains: bool
    ) -> CertifiedCurve | Refused:
        """The curve may be slowed evenly by up to `most_slowing`, if only its torques are too great."""
        distances = section.distances(curve)
        outcome = certify(section.needs, curve.knots, distances, self.deadline, section.start.time, curve.progress)
        if not isinstance(outcome, Fault):
            self.record.report.end_step("certify", subject, f"clear by {1e3 * outcome:.1f} mm")
            return CertifiedCurve(curve, outcome, distances)
        self.record.report.end_step("certify", subject, outcome.message)
        if outcome.check is Check.TORQUES and outcome.excess <= most_slowing:
            return self._certify(
                section, curve.scaled(section.group.space, outcome.excess), 1.0, f"{subject}, slowed", explains
            )
        self.record.add_fault(section, outcome, explains)
        return Refused(curve, outcome)


def _optimiser_for(section: Section) -> type[Optimiser] | None:
    if isinstance(section, ToolPathSection | PolylineSection):
        return ToolPathOptimiser if isinstance(section, ToolPathSection) else PolylineOptimiser
    if len(section.waypoints) == 1:
        return MobileOptimiser if section.group.bases else FixedKnotOptimiser
    return None if section.group.is_differential else FreeKnotOptimiser  # it would slip, so it stops at via points


def _needs_torque(optimiser: Optimiser, fault: Fault) -> bool:
    return fault.check is Check.TORQUES and not optimiser.costs.has_torque


def _with_torque(aim: Aim, overload: Fault) -> Aim:
    """With the cost of the torque limits, from a guess that is as slow as the overload asks."""
    slowing = overload.excess if aim.duration is None and overload.excess <= MOST_SLOWING else aim.slowing
    return aim._replace(energy=aim.energy or EnergyWeights(), slowing=slowing)
