"""Cases of a load that rests on a table, with or without a rule that allows it. Its depth is known in closed form."""

import numpy as np
import pinocchio as pin

import ep_planner as ep
from fuzz.draws import one_of, unit
from fuzz.motions import Motion, random_motion
from fuzz.scenes import Cell
from fuzz.shapes import box
from fuzz.tally import SLACK, Violation, certify

SINKING = 1e-4  # m, as docs/scenes.md allows
DEPTHS = (0.0, 0.0, 0.0, 1e-9, -1e-9, 1e-5, -1e-5, 5e-5, -5e-5, 1e-3, -1e-3, 4e-3, -4e-3)  # m, at the lower end
TABLE = box(200.0, 200.0, 100.0)  # so large that only its top is near


def resting(rng, arm, tally):
    """`certify` on a motion that may dip, then `plan` between the same ends."""
    motion, cell, shape = random_motion(rng, arm), Cell(arm), one_of(rng, arm.shapes)
    load = cell.attach(rng, shape, motion.moved_links())
    for link in arm.mounts:
        cell.scene.allow(link)
    up, depth = unit(rng) if rng.random() < 0.7 else np.eye(3)[2], one_of(rng, DEPTHS)
    if is_allowed := rng.random() < 0.6:
        cell.allow("load", "table")

    def heights(judged):
        """Of the load's lowest point, along `up`."""
        T = judged.poses(load)
        return T[:, :3, 3] @ up - shape.extent(-up @ T[:, :3, :3])

    lower_end = heights(motion)[[0, -1]].min()
    top, start = lower_end + depth, motion.poses(load)[0, :3, 3]
    turn = pin.Quaternion.FromTwoVectors(np.eye(3)[2], up).matrix()
    cell.add("table", TABLE, pin.SE3(turn, start + (top - start @ up - TABLE.ours.z / 2) * up))

    planner, dip = arm.planner(torque_limits=False), lower_end - heights(motion).min()
    sinks = dip - max(-depth, 0)  # below both the table's top and the lower end
    outcome = certify(planner, motion.trajectory, motion.request(), cell.scene)
    what = f"a load that rests {1e3 * depth:g} mm deep and dips {1e3 * dip:.3f} mm"
    tally.judge(outcome, what, sound=is_allowed and dip < 1e-6, unsound=sinks > SINKING + SLACK)

    names, last = motion.trajectory.joint_names, motion.trajectory.positions[-1]
    if len(last) == len(names):
        goal = ep.JointGoal(dict(zip(names, last.tolist(), strict=True)))
        try:
            planned = planner.plan(ep.Request(motion.positions, goal, time_limit=0.25), cell.scene)
        except ep.PlanningError:
            return tally.count("plans refused")
        tally.count("plans judged")
        if (sinks := min(top, lower_end) - heights(Motion(arm, planned, motion.positions)).min()) > SINKING + SLACK:
            raise Violation(f"a plan sinks a load that rests {1e3 * depth:g} mm deep by {1e3 * sinks:.3f} mm")
