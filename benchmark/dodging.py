#!/usr/bin/env python3
"""Run seeded episodes in which an obstacle would hit the demo arm's first plan: dodging, and then stopping to replan.

Exits 1 if a limit is broken, or if an obstacle that kept its course touches the moving arm.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("test", "test/execution")]

import numpy as np
import report
from arms import DEMO_ARM, RobotFiles
from episodes import SCALES, SETTINGS, Result, draw, play

import ep_planner as ep
from ep_planner.execution.settings import ExecutionSettings

HEADER = [
    "Episodes",
    "Count",
    "Reached",
    "Limit or floor",
    "Contact",
    "Never stopped",
    "Time / first plan",
    "Time / stop-and-replan",
]


@cache
def _tools() -> tuple[ep.Planner, object]:
    files = RobotFiles.in_folder(DEMO_ARM)
    robot = files.load()
    planner = ep.Planner(robot, options=ep.Options(padding=ExecutionSettings(**SETTINGS).padding(robot)))
    planner.warm_up()
    return planner, files.referee()


def both_ways(seed: int, compared: bool) -> tuple[Result, Result | None]:
    episode = draw(seed, *_tools())
    return play(episode, *_tools()), play(episode, *_tools(), replan_time=0.0) if compared else None


def row(label: str, pairs: list[tuple[Result, Result | None]]) -> list[str]:
    ours = [dodging for dodging, _ in pairs]
    reached = [(a, b) for a, b in pairs if a.code is ep.ErrorCode.SUCCESS]
    compared = [(a, b) for a, b in reached if b and b.code is ep.ErrorCode.SUCCESS]
    counts = (
        sum(result.code is ep.ErrorCode.SUCCESS for result in ours),
        sum(bool(result.faults) for result in ours),
        sum(result.contact is not None for result in ours),
        sum(not result.stopped for result in ours),
    )
    ratios = ([a.seconds / a.episode.duration for a, _ in reached], [a.seconds / b.seconds for a, b in compared])
    return [label, *map(str, (len(pairs), *counts)), *(f"{np.median(r):.2f}" if r else "" for r in ratios)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--compared", type=int, default=300, help="how many of them also run with stop-and-replan")
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.episodes)
    with ProcessPoolExecutor(arguments.processes) as pool:
        results = pool.map(both_ways, seeds, (index < arguments.compared for index in range(len(seeds))))
        pairs = list(report.progress(results, len(seeds), "episodes"))
    groups = {
        "all": pairs,
        "keeps its course": [pair for pair in pairs if not pair[0].episode.turns],
        "changes direction": [pair for pair in pairs if pair[0].episode.turns],
        **{f"speed scale {s:g}": [pair for pair in pairs if pair[0].episode.scale == s] for s in SCALES},
        "never stopped": [pair for pair in pairs if not pair[0].stopped],
    }
    rows = [row(label, group) for label, group in groups.items()]
    print(report.markdown(HEADER, [*rows, row("stop-and-replan", [(b, None) for _, b in pairs if b])]))
    print(report.machine())
    for result, _ in pairs:
        if result.faults or result.contact is not None or result.code is not ep.ErrorCode.SUCCESS:
            print(f"seed {result.episode.seed}: {result.faults}, contact at {result.contact}, {result.message}")
    return int(any(a.faults or (a.contact is not None and not a.episode.turns) for a, _ in pairs))


if __name__ == "__main__":
    sys.exit(main())
