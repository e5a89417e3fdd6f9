#!/usr/bin/env python3
"""Plan the Panda's problems with a load and example-robot-data's inertias, and have Pinocchio judge the torques.

Each is planned without torque limits, with them, and for least energy. Exits 1 on any fault.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

from problems import Problem, load_problems

# isort: split
import numpy as np
import report
from arms import RobotFiles, points
from contenders import Answer, Arm, EpPlanner
from judging import judge_all
from referee_torque import TorqueReferee

import ep_planner as ep

MEASURED_PANDA = "cmeel.prefix/share/example-robot-data/robots/panda_description/urdf/panda.urdf"
TOOL = "panda_grasptarget"  # between the finger tips
LOAD_RADIUS = 0.05  # m, of a solid ball
LEISURE = 1.5


def with_measured_inertias(files: RobotFiles, folder: Path) -> RobotFiles:
    """A copy of the benchmark's Panda in which each link has example-robot-data's inertial, or none."""
    measured = ElementTree.parse(str(distribution("example-robot-data").locate_file(MEASURED_PANDA)))
    urdf = ElementTree.parse(files.urdf)
    for link in urdf.findall("link"):
        for placeholder in link.findall("inertial"):
            link.remove(placeholder)
        link.extend(measured.findall(f"link[@name='{link.get('name')}']/inertial"))
    (folder / "meshes").symlink_to(files.urdf.resolve().parent / "meshes")
    urdf.write(folder / files.urdf.name)
    return files._replace(urdf=folder / files.urdf.name)


def timed(planner: ep.Planner, request: ep.Request, scene: ep.Scene) -> tuple[float, ep.Trajectory | ep.PlanningError]:
    began = time.thread_time()
    try:
        result = planner.plan(request, scene)
    except ep.PlanningError as error:
        result = error
    return time.thread_time() - began, result


class Trial:
    """The figures of one load, gathered problem by problem."""

    def __init__(self, arm: Arm, mass: float, time_limit: float) -> None:
        self.arm, self.ours = arm, EpPlanner(arm, time_limit)
        self.unlimited = ep.Planner(self.ours.planner.robot, ep.Options(torque_limits=False))
        self.load = ep.Inertia(mass, rotational=0.4 * mass * LOAD_RADIUS**2)
        self.referee = TorqueReferee(arm.files.urdf, (TOOL, mass, self.load.centre, self.load.rotational))
        self.held, self.faults = 0, []
        self.seconds, self.rows, self.cases = [], [], []

    def run(self, problem: Problem) -> None:
        request, scene = self.ours.inputs(problem)
        request, planner = replace(request, payload=self.load, tool_link=TOOL), self.ours.planner
        timed(planner, request, scene)  # or the first of the two would pay for cold caches, and spare the second
        (free_time, free), (limited_time, limited) = (timed(p, request, scene) for p in (self.unlimited, planner))
        if not self._can_be_held(problem):
            if getattr(limited, "code", None) is not ep.ErrorCode.OVERLOADED:
                self.faults.append(f"{problem.name}: its load cannot be held, yet the answer is {limited!r}")
            return
        self.held += 1
        self.seconds.append((free_time, limited_time))
        if isinstance(limited, ep.PlanningError):
            print(f"{problem.name}: {limited}", file=sys.stderr)
            return
        thrift = replace(request, objective="energy", duration=LEISURE * limited.duration)
        thrifty_time, thrifty = timed(planner, thrift, scene)
        if isinstance(thrifty, ep.PlanningError) or abs(thrifty.duration - thrift.duration) > 1e-9:
            self.faults.append(f"{problem.name}: for least energy, the answer is {thrifty!r}")
            return
        names, times, q, v, a = points(limited)
        even = self.referee.measure(names, LEISURE * times, q, v / LEISURE, a / LEISURE**2)[1]
        (peak, _), (thrifty_peak, spent) = (self.referee.measure(*points(t)) for t in (limited, thrifty))
        if max(peak, thrifty_peak) > 1:
            self.faults.append(f"{problem.name}: a torque reaches {max(peak, thrifty_peak):.4f} of its limit")
        solved = isinstance(free, ep.Trajectory)
        free_peak, slowing = (
            (self.referee.measure(*points(free))[0], limited.duration / free.duration) if solved else (np.nan, np.nan)
        )
        self.rows.append((max(peak, thrifty_peak), free_peak, slowing, even, spent, thrifty_time))
        self.cases += [(problem, Answer(points(t))) for t in (limited, thrifty)]

    def _can_be_held(self, problem: Problem) -> bool:
        ends = np.array(problem.ends(self.arm.joints))
        return bool((np.abs(self.referee.at(self.arm.joints, ends, 0 * ends, 0 * ends)) < self.referee.limits).all())

    def judge(self) -> None:
        verdicts = report.progress(judge_all(self.arm, self.cases), len(self.cases), "referee")
        for (problem, _), faults in zip(self.cases, verdicts, strict=True):
            self.faults += [f"{problem.name}: {fault}" for fault in faults]

    def summary(self, count: int) -> str:
        free_ms, limited_ms = 1e3 * np.median(self.seconds, axis=0)
        peak, free_peak, slowing, even, spent, thrifty_time = np.array(self.rows).T
        over = free_peak > 1
        lines = [
            f"{self.load.mass:g} kg: {self.held} of {count} can be held at both ends, and {len(peak)} are solved",
            f"greatest torque: {peak.max():.4f} of its limit; without torque limits {np.nanmax(free_peak):.3f},"
            f" and {over.sum()} plans exceed one"
            + (f", which now take {slowing[over].mean():.3f} times as long" if over.any() else ""),
            f"median CPU time: {limited_ms:.2f} ms, {limited_ms / free_ms:.2f} times the {free_ms:.2f} ms without",
            f"energy at {LEISURE} times the duration: mean ∫|τ|² {spent.mean():.0f} against {even.mean():.0f} N² m² s,"
            f" a cut of {1 - spent.mean() / even.mean():.1%}; median CPU time {1e3 * np.median(thrifty_time):.1f} ms",
            f"faults: {len(self.faults)}",
        ]
        return "\n".join(lines + self.faults)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth problem")
    parser.add_argument("--mass", type=float, default=3.0, metavar="KG")
    parser.add_argument("--time-limit", type=float, default=1.0, metavar="S")
    parser.add_argument("--no-referee", action="store_true", help="judge the torques, but not contact or other limits")
    args = parser.parse_args()
    arm, problems = Arm.in_folder(args.folder / "panda"), load_problems(args.folder / "panda", args.every)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(replace(arm, files=with_measured_inertias(arm.files, Path(folder))), args.mass, args.time_limit)
        for problem in report.progress(problems, len(problems), "panda, loaded"):
            trial.run(problem)
        if not args.no_referee:
            trial.judge()
    print(trial.summary(len(problems)))
    return int(bool(trial.faults))


if __name__ == "__main__":
    sys.exit(main())
