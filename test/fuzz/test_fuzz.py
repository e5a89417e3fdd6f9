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
