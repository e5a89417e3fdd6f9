"""Tracking error: a trajectory run through the dynamics under feedback, with uncertain masses."""

import math
import numbers
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats, Ints
from ep_planner.collision.scene import Scene
from ep_planner.dynamics.arguments import joint_list, of_type
from ep_planner.dynamics.clearance import FAR, PRECISION, ClearanceMonitor, clearances
from ep_planner.dynamics.coordinates import PerJoint
from ep_planner.dynamics.forcing import Forcing, Noise, refuse_long_run
from ep_planner.dynamics.fuzzy import LEVELS, RUNS, Band, Fuzzy, fuzzy_bands
from ep_planner.dynamics.mechanism import Mechanism
from ep_planner.dynamics.model import Model
from ep_planner.dynamics.servo import Record, ServoData, follow
from ep_planner.dynamics.symplectic import make_stepper
from ep_planner.errors import InputError
from ep_planner.geometry import checks
from ep_planner.robot.forces import TreeForces
from ep_planner.robot.inertias import frame_inertias

CLEARANCE_PERIOD = 0.01  # s between measurements
_SETTLED = 1e-8  # of a step's velocity: far below what uncertain masses do to it

MassScales = Fuzzy | Mapping[str, Fuzzy] | None


class SampledTrajectory(Protocol):
    """What `track` needs of a `Trajectory`."""

    @property
    def joint_names(self) -> Sequence[str]: ...

    @property
    def duration(self) -> float: ...

    def sample(self, t: ArrayLike) -> tuple[Floats, Floats, Floats]: ...


@dataclass(frozen=True, kw_only=True)
class Servo:
    """A controller that knows the model. For the error e = planned - actual, it holds until its next tick the drive

        inverse dynamics(q, v, planned acceleration + ω² e + 2 ω e') + stiffness e + damping e',

    cut to the effort limits. With ω alone it is computed-torque control; without it, joint PD with feed-forward.

    Attributes:
        bandwidth: ω, in rad/s.
        stiffness, damping: in N m/rad and N m s/rad, or N/m and N s/m.
        rate: ticks in a second; at least 100, since the motion is integrated and measured from tick to tick.
    """

    bandwidth: float = 0.0
    stiffness: PerJoint = 0.0
    damping: PerJoint = 0.0
    rate: float = 1000.0


@dataclass(frozen=True, eq=False)
class Tracking:
    """Bands over all runs of `track`.

    Attributes:
        labels: (nv,) the joint of each coordinate.
        times: (n,) the servo's ticks, in seconds.
        error: (levels, n, nv) actual less planned, in rad or m.
        torque: (levels, n, nv) as demanded, before it is cut to `effort_limits` (nv,).
        stray: (levels, n) how far, in m, any joint or point of the collision geometry lies from where the plan has it.
        clearance_times: (k,) the tick in each 10 ms at which the plan comes closest to an obstacle.
        clearance: (levels, k) from the nearest obstacle, in m: 0 on contact, and at most 0.5.
        planned_clearance: (k,) the same for the trajectory itself.
    """

    labels: tuple[str, ...]
    times: Floats
    error: Band
    torque: Band
    effort_limits: Floats
    stray: Band
    clearance_times: Floats
    clearance: Band
    planned_clearance: Floats

    @property
    def margin(self) -> float:
        """The farthest stray, in m. A plan that kept this much from every obstacle would have touched in no run."""
        return float(self.stray.upper.max())

    @property
    def saturated(self) -> tuple[str, ...]:
        """The joints of which some run demanded more than the effort limit."""
        peaks = np.maximum(self.torque.upper, -self.torque.lower).max(axis=(0, 1))
        return tuple(dict.fromkeys(self.labels[i] for i in np.flatnonzero(peaks > self.effort_limits)))


def track(
    model: Model,
    trajectory: SampledTrajectory,
    servo: Servo,
    scene: Scene | None = None,
    *,
    link_masses: MassScales = None,
    payload_masses: MassScales = None,
    noise: Noise | None = None,
    settle: float = 0.25,
    levels: Sequence[float] = LEVELS,
    runs: int = RUNS,
    seed: int = 0,
) -> Tracking:
    """Run a trajectory through robots that differ from the model that their servo knows, as `fuzzy_band` picks them.

    The servo holds the model's other joints at the model's positions. Each run starts exactly on the trajectory.

    Args:
        scene: the inertias of its attached objects count as payloads, besides the model's.
        link_masses, payload_masses: true over nominal inertia, by the name of a link or an attached object; or one
            range for each of them on its own.
        settle: seconds to go on for after the trajectory's end.
    """
    of_type(model, Model, "the model")._refuse_singular()
    scene = of_type(scene or Scene(), Scene, "the scene")
    times = _ticks(model, trajectory, of_type(servo, Servo, "the servo"), settle)
    law = _controller(model, servo, *_reference(model, trajectory, times))
    start = {**model._coordinates.positions, **{x: tuple(law.q[0, model.q_slice(x)]) for x in model.joint_names}}
    monitor = ClearanceMonitor(model.robot, model._mechanism.tree, scene, start)
    law = law._replace(inertias=law.inertias + sum(monitor.held.values()))
    factors, parts = _uncertain_parts(model, monitor.held, link_masses, payload_masses)
    measured, planned = _closest_ticks(monitor, times, law.q)
    worlds = [monitor.world_at(time) for time in times[measured].tolist()]

    def run(values: dict[str, float], own_seed: int) -> list[Floats]:
        inertias = law.inertias + sum((values[name] - 1.0) * part for name, part in parts.items())
        plant = model._mechanism._replace(inertias=inertias)
        record = _run(plant, law, Forcing(model, times[1], len(times) - 1, noise, own_seed), times[1])
        strays = monitor.strays(record.q, law.q)
        ceilings = (planned + strays[measured]) * (1.0 + 2.0 * PRECISION) + 1e-9  # no distance can be more
        return [record.error, record.torque, strays, clearances(worlds, record.q[measured], ceilings)]

    error, torque, stray, clearance = fuzzy_bands(run, factors, levels, runs, seed)
    labels = tuple(model._coordinates.joint_of_v)
    return Tracking(labels, times, error, torque, law.efforts, stray, times[measured], clearance, planned)


def _closest_ticks(monitor: ClearanceMonitor, times: Floats, q: Floats) -> tuple[Ints, Floats]:
    """The tick in each period at which the plan is least clear, and its clearance there."""
    planned = clearances(map(monitor.world_at, times.tolist()), q, np.full(len(times), FAR))
    width = round(CLEARANCE_PERIOD / times[1])
    ticks = np.array([first + planned[first : first + width].argmin() for first in range(0, len(times), width)])
    return ticks, planned[ticks]


def _run(plant: Mechanism, law: ServoData, forcing: Forcing, step: float) -> Record:
    record = Record(law.q.copy(), np.empty_like(law.v), np.empty_like(law.v))
    p = TreeForces(plant.tree, plant.inertias, plant.gravity).mass_matrix(law.q[0]) @ law.v[0]
    status = follow(plant, law, forcing.inputs, forcing.callback, step, p, record, make_stepper(plant, _SETTLED))
    forcing.check(status, "the servo may be unstable, so lower its gains or raise its rate")
    return record


def _ticks(model: Model, trajectory: SampledTrajectory, servo: Servo, settle: float) -> Floats:
    if not all(hasattr(trajectory, member) for member in ("joint_names", "duration", "sample")):
        raise InputError(f"the trajectory must be of type Trajectory, not {type(trajectory).__name__}")
    seconds = trajectory.duration + _not_negative(settle, "settle")
    if checks.positive(servo.rate, "the servo's rate") * CLEARANCE_PERIOD < 1:
        raise InputError(f"the servo's rate is {servo.rate:g} Hz: the least is {1 / CLEARANCE_PERIOD:g} Hz")
    steps = seconds * servo.rate
    refuse_long_run(model, steps)
    return np.arange(max(1, math.ceil(steps)) + 1) / servo.rate


def _reference(model: Model, trajectory: SampledTrajectory, times: Floats) -> tuple[Floats, Floats, Floats]:
    """The trajectory over the model's coordinates."""
    robot, names = model.robot, joint_list(trajectory.joint_names, "the trajectory")
    given = {*names, *model._coordinates.positions}
    if missing := [name for name in robot.joint_names if robot.reach[name] and name not in given]:
        raise InputError(f"the trajectory leaves out {missing}: say where they stand, with the model's `positions`")
    in_q = np.r_[tuple(model.q_slice(name) for name in names)]
    in_v = np.r_[tuple(model.v_slice(name) for name in names)]
    sampled = trajectory.sample(times)
    if sampled[0].shape[1] != len(in_q):
        raise InputError(f"the trajectory has {sampled[0].shape[1]} coordinates, but its joints have {len(in_q)}")
    q, (v, a) = np.tile(model.configuration({}), (len(times), 1)), np.zeros((2, len(times), model.space.nv))
    q[:, in_q], v[:, in_v], a[:, in_v] = sampled
    v[times > trajectory.duration] = a[times > trajectory.duration] = 0.0
    return q, v, a


def _controller(model: Model, servo: Servo, q: Floats, v: Floats, a: Floats) -> ServoData:
    coordinates, bandwidth = model._coordinates, _not_negative(servo.bandwidth, "the servo's bandwidth")
    stiffness = coordinates.spread(servo.stiffness, "the servo's stiffness")
    damping = coordinates.spread(servo.damping, "the servo's damping")
    if not bandwidth and not stiffness.any():
        raise InputError("the servo has no feedback: give it a bandwidth, or a stiffness and a damping")
    efforts = np.array([model.robot.limits[name].effort or math.inf for name in coordinates.joint_of_v], float)
    return ServoData(model._rigid.inertias, q, v, a, model._terms(q, v)[1], bandwidth, stiffness, damping, efforts)


def _uncertain_parts(
    model: Model, held: Mapping[str, Floats], links: MassScales, payloads: MassScales
) -> tuple[dict[str, Fuzzy], dict[str, Floats]]:
    """Each uncertain body's factor, and its nominal inertias."""
    robot, frames = model.robot, len(model.robot.flat.inertias)
    bodies = {
        name: frame_inertias(frames, [(robot.flat.mounts[name], link.inertial)])
        for name, link in robot.links.items()
        if link.inertial and link.inertial.mass and robot.flat.mounts[name].frame
    }
    factors, parts, loads = {}, {}, {**model._payloads, **held}
    for argument, given, known in (("link_masses", links, bodies), ("payload_masses", payloads, loads)):
        for link, factor in _by_link(argument, given, known).items():
            factors[f"{argument}/{link}"], parts[f"{argument}/{link}"] = factor, known[link]
    return factors, parts


def _by_link(argument: str, given: MassScales, known: Collection[str]) -> Mapping[str, Fuzzy]:
    if given is not None and not known:
        raise InputError(f"{argument} is given, but the model has none")
    factors = {} if given is None else given if isinstance(given, Mapping) else dict.fromkeys(known, given)
    for link, factor in factors.items():
        if link not in known:
            raise InputError(f"{argument} names {link!r}, which has no such mass: use one of {list(known)}")
        if of_type(factor, Fuzzy, argument).low < 0.0:
            raise InputError(f"{argument} multiplies a mass, so it cannot reach {factor.low:g}")
    return factors


def _not_negative(value: float, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0.0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number that is not negative, not {value!r}")
    return float(value)
