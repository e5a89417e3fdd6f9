"""Which robot and which kind of case each number stands for."""

import tempfile
import traceback
from pathlib import Path

import numpy as np

import ep_planner as ep
from fuzz.clearance_cases import enclosed, graze, point
from fuzz.limit_cases import limits
from fuzz.plan_cases import plan
from fuzz.resting_cases import resting
from fuzz.robots import random_arm
from fuzz.shapes import link_shapes
from fuzz.tally import Tally, Violation

ROUND = (graze,) * 6 + (limits,) * 3 + (plan,) * 2 + (point,) * 2 + (resting,) * 2 + (enclosed,)  # on one robot
KINDS = list(dict.fromkeys(kind.__name__ for kind in ROUND))


def run(seed, cases, kinds=KINDS):
    tally, arm, built = Tally(), None, None
    with tempfile.TemporaryDirectory() as name:
        shapes = link_shapes(Path(name), seed)
        for case in cases:
            robot, kind = case // len(ROUND), ROUND[case % len(ROUND)]
            if kind.__name__ not in kinds:
                continue
            tally.case = f"case {case} ({kind.__name__})"
            tally.count("cases")
            try:
                if built != robot:
                    arm, built = random_arm(np.random.default_rng([seed, 0, robot]), Path(name), shapes), robot
                    tally.count("robots" if arm.has_srdf else "robots with no SRDF")
                kind(np.random.default_rng([seed, 1, case]), arm, tally)
            except Violation as violation:
                tally.fault(violation)
            except ep.PlanningError as error:
                tally.needless_refusal(f"the motion with no obstacles that the case is made from: {error}")
            except Exception:
                tally.fault(traceback.format_exc())
    return tally
