#!/usr/bin/env python3
"""Run ep_planner and every installed peer on the MotionBenchMaker problems, on one core, then judge them all.

FOLDER holds panda/, ur5/ and perhaps fetch/, each with ROBOT.urdf, ROBOT.srdf, joint_limits.yaml and problems.tar.bz2.
Writes motionbenchmaker.md, .png and .csv. Exits 1 if the referee faults a trajectory of ep_planner's.
"""

import argparse
import gc
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads

from problems import TOOLS, Problem, load_problems, robots_in

# isort: split
import report
from contenders import CONTENDERS, Answer, Arm, ruckig_bound
from judging import judge_all

TURN = 25  # problems that one planner solves in a row


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--robot", choices=TOOLS, help="only this robot")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth problem")
    parser.add_argument("--planners", nargs="+", choices=CONTENDERS, help="default: all that are installed")
    parser.add_argument(
        "--mplib-every", type=int, default=4, metavar="N", help="mplib is slow: it gets every Nth of those (default 4)"
    )
    parser.add_argument("--no-referee", action="store_true", help="time only")
    parser.add_argument("--time-limit", type=float, default=1.0, metavar="S", help="for each problem (default 1)")
    parser.add_argument("--out", type=Path, default=Path("out"), help="folder for the results (default out)")
    args = parser.parse_args()
    args.robots = [args.robot] if args.robot else robots_in(args.folder)
    if min(args.every, args.mplib_every, args.time_limit) <= 0:
        parser.error("--every, --mplib-every and --time-limit must be positive")
    for robot in args.robots:
        if not (archive := args.folder / robot / "problems.tar.bz2").is_file():
            parser.error(f"there is no {archive}: give the folder of the MotionBenchMaker problems")
    installed = [name for name, kind in CONTENDERS.items() if all(map(find_spec, kind.modules))]
    if missing := [name for name in args.planners or CONTENDERS if name not in installed]:
        if args.planners:
            parser.error(f"not installed: {', '.join(missing)}")
        print(f"Not installed, so left out: {', '.join(missing)}", file=sys.stderr)
    args.planners = args.planners or installed
    return args


class Series(NamedTuple):
    label: str
    contender: Any
    problems: list[Problem]
    every: int = 1


def timed_answers(entries: list[Series], label: str) -> list[list[tuple[Problem, float, Answer]]]:
    """The series take turns, so that a machine whose speed varies slows them alike."""
    for series in entries:
        series.contender.prepare(series.problems[0])()  # so that no first call is timed
    gc.collect()
    gc.freeze()  # the benchmark's own data is no planner's garbage
    answers, count = [[] for _ in entries], len(entries[0].problems)
    firsts = range(0, count, TURN)
    for first in report.progress(firsts, len(firsts), label):
        for (_, contender, problems, every), own in zip(entries, answers, strict=True):
            for problem in (problems[index] for index in range(first, min(first + TURN, count)) if index % every == 0):
                plan = contender.prepare(problem)
                began = time.perf_counter()
                result = plan()
                own.append((problem, time.perf_counter() - began, contender.answer(result)))
    return answers


def run_robot(name: str, args: argparse.Namespace) -> list[report.Run]:
    problems = load_problems(args.folder / name, args.every)
    arm = Arm.in_folder(args.folder / name, problems[0])
    bounds = {problem.name: ruckig_bound(arm, problem) for problem in problems}
    entries, runs, to_judge = [], [], []
    for key in args.planners:
        contender = CONTENDERS[key](arm, args.time_limit)
        entries.append(Series(contender.label, contender, problems, args.mplib_every if key == "mplib" else 1))
        if contender.label == report.OURS:
            entries.append(Series(report.OURS_FREE, contender, [problem.among([]) for problem in problems]))
    for series, answers in zip(entries, timed_answers(entries, f"{name}, turns"), strict=True):
        for problem, seconds, answer in answers:
            figures = seconds, answer.length, answer.duration, bounds[problem.name]
            runs.append(report.Run(name, series.label, problem.name, *figures, answer.failure))
            if not answer.failure:
                to_judge.append((runs[-1], (problem, answer)))
    if not args.no_referee:
        verdicts = report.progress(judge_all(arm, [case for _, case in to_judge]), len(to_judge), f"{name}, referee")
        for (run, _), faults in zip(to_judge, verdicts, strict=True):
            run.faults = faults
    return runs


def main() -> int:
    args = arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    runs = [run for name in args.robots for run in run_robot(name, args)]
    text, stem = report.tables(runs, args.time_limit), args.out / "motionbenchmaker"
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    report.save_runs(runs, stem.with_suffix(".csv"))
    report.save_plot(runs, stem.with_suffix(".png"))
    print(f"\n{text}\nWrote {stem}.md, .png and .csv")
    faulted = [run for run in runs if run.faults and run.planner in (report.OURS, report.OURS_FREE)]
    for run in faulted:
        print(f"FAULT: {run.robot}, {run.planner}, {run.problem}: {'; '.join(run.faults)}")
    return 1 if faulted else 0


if __name__ == "__main__":
    sys.exit(main())
