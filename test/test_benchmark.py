"""The benchmark runs, and its quicker referee gives the plain one's verdicts."""

import csv
import subprocess
import sys

import numpy as np
from arms import CHECKOUT
from referee import read_yaml, start_positions


def test_a_small_run_is_judged_and_written_up(motionbenchmaker, tmp_path):
    options = "--robot=panda", "--every=200", "--planners=ep_planner", "--time-limit=60", f"--out={tmp_path}"
    subprocess.run([sys.executable, CHECKOUT / "benchmark/motionbenchmaker.py", motionbenchmaker, *options], check=True)
    runs = list(csv.DictReader((tmp_path / "motionbenchmaker.csv").read_text().splitlines()))
    assert [(run["failure"], run["faults"]) for run in runs] == [("", "")] * 4
    assert all(float(run["duration"]) >= float(run["bound"]) for run in runs)
    assert "2 of 2" in (tmp_path / "motionbenchmaker.md").read_text()
    assert (tmp_path / "motionbenchmaker.png").read_bytes().startswith(b"\x89PNG")


def test_the_quick_referee_finds_the_same_first_contact(shared_files, shared_problems, monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "benchmark")
    from judging import QuickReferee

    plain, quick = shared_files.referee(), QuickReferee(*shared_files)
    names = list(plain.indices)
    for scene, request_file in shared_problems[2::100]:
        request = read_yaml(request_file)
        start = start_positions(request)
        goal = {item["joint_name"]: item["position"] for item in request["goal_constraints"][0]["joint_constraints"]}
        straight = np.linspace([start[name] for name in names], [goal[name] for name in names], 300)
        plain.set_scene(read_yaml(scene))
        quick.set_scene(read_yaml(scene))
        index, pair = plain.first_contact(start, names, straight)
        assert quick.first_contact(start, names, straight[: index + 1]) == (index, pair)
        assert quick.first_contact(start, names, straight[:index]) is None
