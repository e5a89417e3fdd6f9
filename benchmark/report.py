"""A benchmark's progress, tables and plot."""

import csv
import platform
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

OURS, OURS_FREE, REFERENCE = "ep_planner", "ep_planner, no obstacles", "VAMP"
# Of each robot: the least share solved; the most mean duration over the bound; the most median time over VAMP's.
TARGETS = {"panda": (1.0, 1.067, 4), "ur5": (1.0, 1.083, 4), "fetch": (0.99, np.nan, 8)}
_PACKAGES = ("numpy", "numba", "vamp-planner", "toppra", "mplib", "ruckig", "pin", "coal")
_COLOURS = {OURS: "#1f6fb2", "VAMP": "#d9822b", "VAMP + toppra": "#b5452f", "mplib": "#5a9254"}


@dataclass
class Run:
    """One planner on one problem. What does not apply, or was not measured, is NaN or None."""

    robot: str
    planner: str
    problem: str
    seconds: float
    length: float
    duration: float
    bound: float
    failure: str
    faults: list[str] | None = None


def progress(items: Iterable, total: int, label: str) -> Iterator:
    """Count the items off on standard error: in place on a terminal, and every ten seconds in a log."""
    live = sys.stderr.isatty()
    began = shown = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if done == total or time.monotonic() - shown > (0.2 if live else 10):
            shown = time.monotonic()
            end = "\r" if live and done < total else "\n"
            print(f"{label}: {done}/{total}, {shown - began:.0f} s", end=end, file=sys.stderr, flush=True)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines) + "\n"


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    models = [line for line in cpu_info.read_text().splitlines() if "model name" in line] if cpu_info.exists() else []
    processor = models[0].partition(":")[2].strip() if models else platform.machine()
    versions = [f"{name} {found.version}" for name in _PACKAGES for found in metadata.distributions(name=name)]
    return f"{processor}; Python {platform.python_version()}, {', '.join(dict.fromkeys(versions))}.\n"


def _grouped(runs: list[Run], key: str) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(getattr(run, key), []).append(run)
    return groups


def _solved(runs: list[Run]) -> list[Run]:
    return [run for run in runs if not run.failure]


def _mean(runs: list[Run], key: str) -> float:
    return np.mean([getattr(run, key) for run in runs]) if runs else np.nan


def _time(runs: list[Run], percentile: float) -> float:
    return np.percentile([run.seconds for run in runs], percentile)


def _slowness(runs: list[Run]) -> float:
    return _mean(_solved(runs), "duration") / _mean(_solved(runs), "bound")


def _figure(value: float, form: str) -> str:
    return "" if np.isnan(value) else form.format(value)


def _planner_row(label: str, runs: list[Run]) -> list[str]:
    solved = _solved(runs)
    judged = [run.faults for run in solved if run.faults is not None]
    touching = sum(any(fault.startswith("collision") for fault in faults) for faults in judged)
    otherwise = sum(any(not fault.startswith("collision") for fault in faults) for faults in judged)
    return [
        label,
        f"{len(solved)} of {len(runs)}",
        *(f"{ms:.2f} ms" if ms < 10 else f"{ms:.0f} ms" for ms in (1e3 * _time(runs, p) for p in (50, 99, 100))),
        _figure(_mean(solved, "length"), "{:.2f} rad"),
        _figure(_mean(solved, "duration"), "{:.2f} s"),
        _figure(_slowness(runs), "{:.3f}"),
        f"{touching} of {len(judged)}" if judged else "not judged",
        str(otherwise) if judged and label in (OURS, OURS_FREE) else "not judged",
    ]


def _target_rows(planners: dict[str, list[Run]], time_limit: float) -> list[list[str]]:
    ours, theirs = planners[OURS], planners.get(REFERENCE)
    least_solved, most_slowness, most_time = TARGETS[ours[0].robot]
    if timed := planners.get("VAMP + toppra"):
        most_slowness = np.fmin(most_slowness, round(_slowness(timed), 3))
    invalid = sum(run.failure.startswith(("START_IN_COLLISION", "GOAL_IN_COLLISION")) for run in ours)
    valid = max(len(ours) - invalid, 1) if least_solved < 1 else len(ours)
    sound = sum(run.seconds <= time_limit and not run.faults for run in _solved(ours)) / valid
    judged = all(run.faults is not None for run in _solved(ours))
    what = f"solved within {time_limit:g} s, " + ("with no fault" if judged else "not judged")
    rows = [[what, f"{sound:.2%}", f"at least {least_solved:.0%}"]]
    if valid < len(ours):
        rows.append(["left out of that, as refused for a collision at an end", str(invalid), ""])
    ratios = [("mean duration / Ruckig's bound", _slowness(ours), most_slowness)]
    ratios.append(("the same with no obstacles", _slowness(planners[OURS_FREE]), 1.05))
    if theirs:
        both = {run.problem for run in _solved(ours)} & {run.problem for run in _solved(theirs)}
        lengths = [_mean([run for run in runs if run.problem in both], "length") for runs in (ours, theirs)]
        ratios.append(("median time / VAMP's", _time(ours, 50) / _time(theirs, 50), most_time))
        ratios.append(("99th percentile / VAMP's", _time(ours, 99) / _time(theirs, 99), 6))
        ratios.append(("mean length / VAMP's, where both solve", lengths[0] / lengths[1], 1))
    measured = (ratio for ratio in ratios if not np.isnan(ratio[1]))
    return rows + [[name, f"{value:.3f}", _figure(most, "at most {}")] for name, value, most in measured]


def tables(runs: list[Run], time_limit: float) -> str:
    header = ["planner", "solved", "median", "99%", "slowest", "mean length", "mean duration", "over the bound"]
    parts = [machine()]
    for robot, own in _grouped(runs, "robot").items():
        planners = _grouped(own, "planner")
        rows = [_planner_row(label, group) for label, group in planners.items()]
        if not np.isnan(bound := _mean(max(planners.values(), key=len), "bound")):
            rows.append(["Ruckig's bound, no obstacles", *[""] * 5, f"{bound:.2f} s", "1", "", ""])
        parts += [f"## {robot}\n", markdown([*header, "touch the meshes", "other faults"], rows)]
        if OURS in planners:
            parts.append(markdown(["ep_planner", "measured", "target"], _target_rows(planners, time_limit)))
    parts.append(
        "Times count every problem, solved or not; lengths and durations count the solved ones. The peers limit no\n"
        "jerk, so they are judged for contact alone, and their times leave out building the scene.\n"
    )
    return "\n".join(parts)


def save_runs(runs: list[Run], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(asdict(runs[0])))
        writer.writeheader()
        for run in runs:
            writer.writerow(asdict(run) | {"faults": "not judged" if run.faults is None else "; ".join(run.faults)})


def save_plot(runs: list[Run], path: Path) -> None:
    """For each robot, the share of problems answered without a fault, by time to plan and by time to move."""
    from matplotlib.figure import Figure

    robots = _grouped([run for run in runs if run.planner != OURS_FREE], "robot")
    figure = Figure(figsize=(11, 3.6 * len(robots)), layout="constrained")
    judged = any(run.faults is not None for run in runs)
    for (robot, own), axes in zip(robots.items(), figure.subplots(len(robots), 2, squeeze=False), strict=True):
        for label, group in _grouped(own, "planner").items():
            sound = [run for run in _solved(group) if not run.faults]
            measures = [1e3 * run.seconds for run in sound], [run.duration / run.bound for run in sound]
            for plot, values in zip(axes, measures, strict=True):
                if values and not np.isnan(values).any():
                    shares = 100 * np.arange(len(values) + 1) / len(group)
                    edges = np.r_[min(values), np.sort(values)]
                    plot.step(edges, shares, where="post", label=label, color=_COLOURS[label], linewidth=2)
        axes[0].set(xscale="log", xlabel="time to plan (ms)", ylabel="% solved" + " without a fault" * judged)
        axes[1].set(xlabel="duration / Ruckig's bound with no obstacles", xlim=(0.9, 3))
        axes[0].set_title(robot, loc="left", fontweight="bold")
        axes[1].legend(*axes[0].get_legend_handles_labels(), loc="lower right")
        for plot in axes:
            plot.set_ylim(0, 102)
            plot.grid(alpha=0.3)
            plot.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
