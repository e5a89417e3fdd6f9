"""Cases in which whatever `plan` returns is judged in full."""

import math
from dataclasses import replace

import numpy as np

import ep_planner as ep
from fuzz.draws import one_of, spread
from fuzz.limit_cases import torques_checked
from fuzz.motions import Motion, standing
from fuzz.scenes import Cell, require_clear
from fuzz.tally import Violation

TIME_LIMIT = 0.25  # s. A plan that is not found in it is only counted.
EXTRAS = ("", "", "pose", "via", "moving start", "tool speed", "payload", "duration", "constraint")


def plan(rng, arm, tally):
    start, end = arm.random_positions(rng), arm.random_positions(rng)
    goal = {name: end[name] for name in arm.joints if rng.random() < 0.9} or end
    request = ep.Request(start, ep.JointGoal(goal))
    direct = Motion(arm, arm.planner(torque_limits=False).plan(request, arm.open_scene()), start)
    if not np.allclose(direct.frames[-1], standing(arm, start | goal).frames[0], atol=1e-2, rtol=0):
        raise Violation("a plan ends with its links elsewhere than the goal puts them")
    cell, extra = _obstructed(rng, direct), one_of(rng, EXTRAS)
    request = replace(request, time_limit=TIME_LIMIT, **_asking_for(extra, rng, direct))
    planner = arm.planner(padding=one_of(rng, [0.0, 0.0, 0.005]))
    try:
        trajectory = planner.plan(request, cell.scene)
    except (ep.PlanningError, ep.InputError):
        return tally.count("plans refused")
    tally.count("plans judged")
    motion = Motion(arm, trajectory, start)
    require_clear(motion, cell.approaches(motion, 0.02), trajectory.clearance, planner.options, via=extra == "via")
    _require_limits(motion, request)
    relaxed = any("the margin" in caveat or "ends in contact" in caveat for caveat in trajectory.caveats)
    if trajectory.clearance < planner.options.least_margin - 1e-6 and not relaxed:
        raise Violation(f"a plan's clearance is {trajectory.clearance:.7f}, below the least, with no caveat")


def _obstructed(rng, direct):
    """A cell whose obstacles lie on or near the direct motion, and leave its two ends free."""
    cell = Cell(direct.arm)
    if rng.random() < 0.3:
        cell.attach(rng, one_of(rng, direct.arm.shapes))
    for a, b, least, _, at_ends in cell.approaches(direct, 0.01):
        if at_ends < 1e-3 or (least < 0.01 and rng.random() < 0.7):
            cell.allow(a.name, b.name)
    for name in ["o1", "o2"][: rng.integers(1, 3)]:
        for _ in range(4):
            cell.plant(rng, direct, name, rng.uniform(-0.03, 0.004), moving=rng.random() < 0.25)
            if all(item.at_ends > 1e-4 + item.b.padding for item in cell.approaches(direct, 0.0, name)):
                break
            cell.remove(name)
    return cell


def _asking_for(extra, rng, direct):
    """The fields of a request."""
    arm, names, link = direct.arm, direct.trajectory.joint_names, one_of(rng, direct.moved_links())
    first, last = (ep.Pose.from_matrix(T) for T in direct.link_poses(link)[[0, -1]])
    if extra == "pose":
        tolerance = spread(rng, 1e-3, 0.1)
        return {"goals": ep.PoseGoal(link, last, position_tolerance=tolerance, orientation_tolerance=math.inf)}
    if extra == "via":
        via = arm.random_positions(rng)
        return {"via": [ep.JointGoal({name: via[name] for name in names})]}
    if extra == "moving start":
        speeds = {name: rng.uniform(-0.3, 0.3, arm.joints[name].nv) * arm.joints[name].rates[0] for name in names}
        return {"start_velocity": {name: v.tolist() if len(v) > 1 else float(v[0]) for name, v in speeds.items()}}
    if extra == "tool speed":
        return {"max_tool_speed": max(direct.top_speed(link), 0.1) * rng.uniform(0.3, 1), "tool_link": link}
    if extra == "payload":
        centre = rng.uniform(-0.3, 0.3, 3)
        per_kg = max(np.abs(direct.torque_shares(link, ep.Inertia(1.0, centre))).max(), 1e-3)
        return {"payload": ep.Inertia(rng.uniform(0.7, 1.5) / per_kg, centre), "tool_link": link}
    if extra == "duration":
        return {"duration": round(direct.times[-1] * rng.uniform(1.2, 3), 3)}
    if extra == "constraint":
        errors = direct.errors(keep := ep.PoseGoal(link, first, orientation_tolerance=math.inf))[0]
        bounds = np.maximum(0.9 * errors.max(axis=0), errors[-1]) + 0.005
        return {"path_constraints": replace(keep, position_tolerance=bounds.tolist())}
    return {}


def _require_limits(motion, request):
    shares = dict(zip(("velocity", "acceleration", "jerk"), motion.rate_shares(), strict=True))
    shares["range"] = 1 + motion.overshoot()
    if torques_checked(motion.trajectory):
        added = motion.torque_shares(request.tool_link, request.payload) if request.payload else 0
        shares["torque"] = np.abs(motion.torque_shares() + added).max()
    if request.max_tool_speed:
        shares["tool speed"] = motion.top_speed(request.tool_link) / request.max_tool_speed
    if keep := request.path_constraints:
        shares["path constraint"] = (motion.errors(keep)[0] / keep.position_tolerance).max()
    for what, share in shares.items():
        if not share <= 1 + 1e-6:
            raise Violation(f"a plan reaches {share:.7f} of its limit on {what}")
