"""A planner and the referee, side by side on one robot."""

from dataclasses import replace

from arms import points

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.scene import scene_from_message

PATIENT = 60.0  # s: a limit that no solvable problem meets, however busy the machine
ROUNDING = 1e-6  # m, of coal's distances


class Bench:
    def __init__(self, files):
        self.planner, self.referee = ep.Planner(files.load()), files.referee()

    def plan(self, request, scene=None, time_limit=PATIENT):
        """Plan from MoveIt messages, and return the trajectory once the referee has passed it."""
        wanted = replace(request_from_message(request), time_limit=time_limit)
        trajectory = self.planner.plan(wanted, scene_from_message(scene or {}))
        self.check(trajectory, request, scene)
        return trajectory

    def check(self, trajectory, request, scene=None):
        self.referee.set_scene(scene or {})
        faults = self.referee.judge(request, *points(trajectory)).faults
        assert not faults, faults
        measured = self.referee.clearance(request, *points(trajectory))
        assert 0 < trajectory.clearance <= measured + ROUNDING, f"reported {trajectory.clearance}, measured {measured}"
