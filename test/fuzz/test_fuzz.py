"""A short, seeded run of the fuzzer, and proof that it notices a planner that errs."""

import pytest

import ep_planner as ep
from fuzz.runner import ROUND, run

pytestmark = pytest.mark.filterwarnings("ignore")

SEED, ROBOTS = 0, 8


def test_nothing_unsound_is_accepted():
    tally = run(SEED, range(ROBOTS * len(ROUND)))
    assert tally.faults == []
    counts = tally.counts
    assert counts["robots"] and counts["robots with no SRDF"]
    assert min(counts["accepted"], counts["rightly refused"], counts["clearances compared"]) >= 2 * ROBOTS
    assert counts["needlessly refused"] <= 0.05 * counts["accepted"]


def test_a_load_that_hovers_over_an_obstacle_counts_in_the_clearance():
    tally = run(20261231, [2325, 2980, 3059], ["graze"])
    assert tally.faults == [] and tally.counts["accepted"]


def test_a_load_that_begins_in_contact_keeps_its_margin_once_it_is_away():
    tally = run(20270101, [2001, 8137])
    assert tally.faults == [] and tally.counts["accepted"] and tally.counts["plans judged"]


def test_a_hovering_load_does_not_brake_into_the_obstacle():
    assert run(20270102, [3609]).faults == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_pose_goal_whose_free_end_returns_to_the_start_divides_nothing_by_zero():
    assert run(20270101, [9994]).faults == []


def test_padding_holds_for_a_load_that_is_not_in_contact():
    tally = run(20261231, [265, 2890], ["plan"])
    assert tally.faults == [] and tally.counts["plans refused"] == 2


@pytest.mark.parametrize("kind", ["graze", "limits", "resting"])
def test_it_notices_a_certificate_that_accepts_everything(kind, monkeypatch):
    monkeypatch.setattr(ep.Planner, "certify", lambda planner, *_: planner.options.least_margin)
    faults = run(SEED, range(2 * len(ROUND)), [kind]).faults
    assert faults and not any("Traceback" in fault for fault in faults)


@pytest.mark.parametrize("kind", ["point", "enclosed"])
def test_it_notices_a_clearance_that_is_overstated(kind, monkeypatch):
    clearance = ep.Planner.clearance
    monkeypatch.setattr(ep.Planner, "clearance", lambda *arguments: clearance(*arguments) + 1e-4)
    assert "but the truth is" in run(SEED, range(2 * len(ROUND)), [kind]).faults[0]
