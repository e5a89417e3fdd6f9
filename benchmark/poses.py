#!/usr/bin/env python3
"""Plan each MotionBenchMaker problem to its joint goal, then to the tool's pose there, and judge the second.

Exits 1 if the referee faults a trajectory.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

from problems import ROBOTS, TOOLS, Problem, load_problems

# isort: split
import numpy as np
import report
from arms import points
from contenders import Answer, Arm, EpPlanner
from judging import judge_all
from referee_tool import excess, link_poses

import ep_planner as ep


def timed(planner: ep.Planner, request: ep.Request, scene: ep.Scene) -> tuple[float, ep.Trajectory | None]:
    began = time.perf_counter()
    try:
        trajectory = planner.plan(request, scene)
    except ep.PlanningError:
        trajectory = None
    return time.perf_counter() - began, trajectory


def ending_at(problem: Problem, trajectory: ep.Trajectory) -> Problem:
    """The problem with the joint goal that the planner chose, so that the referee can judge the way there."""
    ends = zip(trajectory.joint_names, trajectory.positions[-1].tolist(), strict=True)
    goal = {"joint_constraints": [{"joint_name": name, "position": value} for name, value in ends]}
    return replace(problem, request=problem.request | {"goal_constraints": [goal]})


def run_robot(folder: Path, every: int) -> int:
    arm, problems, tool = Arm.in_folder(folder), load_problems(folder, every), TOOLS[folder.name]
    ours, referee, seconds, durations, cases, faults = EpPlanner(arm, 1.0), arm.files.referee(), [], [], [], 0
    for problem in report.progress(problems, len(problems), f"{arm.name}, poses"):
        request, scene = ours.inputs(problem)
        pose = link_poses(referee, tool, problem.start, arm.joints, problem.ends(arm.joints)[1])[0]
        goal = ep.PoseGoal(tool, ep.Pose.from_matrix(pose))
        results = []
        for asked in (request, replace(request, goals=goal)):
            timed(ours.planner, asked, ep.Scene())  # so that each prepares the scene for itself
            results.append(timed(ours.planner, asked, scene))
        (to_joints, fixed), (to_pose, found) = results
        seconds.append((to_joints, to_pose))
        if found:
            faults += (
                excess(goal, link_poses(referee, tool, problem.start, found.joint_names, found.positions[-1]))[0] > 0
            )
            cases.append((ending_at(problem, found), Answer(points(found))))
        if found and fixed:
            durations.append((fixed.duration, found.duration))
    faults += sum(map(bool, report.progress(judge_all(arm, cases), len(cases), f"{arm.name}, referee")))
    (to_joints, to_pose), (fixed, found) = 1e3 * np.median(seconds, axis=0), np.mean(durations, axis=0)
    print(
        f"{arm.name}: {len(cases)} of {len(problems)} solved, {faults} faulted; median {to_pose:.2f} ms, "
        f"{to_pose / to_joints:.2f} times the joint goals' {to_joints:.2f} ms; "
        f"mean duration {found:.2f} s, not {fixed:.2f} s"
    )
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth problem")
    args = parser.parse_args()
    return int(sum(run_robot(args.folder / name, args.every) for name in ROBOTS) > 0)


if __name__ == "__main__":
    sys.exit(main())
