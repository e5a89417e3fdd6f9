"""What the cases of one run came to."""

from collections import Counter

import ep_planner as ep

SLACK = 3e-6  # m: coal's own error


class Violation(Exception):
    """The planner accepted what the truth forbids."""


class Tally:
    def __init__(self):
        self.counts, self.faults = Counter(), []
        self.case = ""  # the one that is running

    def count(self, what):
        self.counts[what] += 1

    def fault(self, text):
        self.faults.append(f"{self.case}: {text}")
        print(f"FAULT in {self.faults[-1]}", flush=True)

    def needless_refusal(self, text):
        self.count("needlessly refused")
        print(f"  needless refusal in {self.case}: {text}", flush=True)

    def judge(self, outcome, what, *, sound, unsound):
        """Of `certify`, for a motion that is clearly sound, surely unsound, or too close to say."""
        refused = isinstance(outcome, ep.PlanningError)
        if unsound and not refused:
            raise Violation(f"{what} is accepted")
        if sound and refused:
            self.needless_refusal(f"{what}: {outcome}")
        else:
            self.count("rightly refused" if refused else "accepted")


def certify(planner, trajectory, request, scene):
    """The clearance, or the refusal."""
    try:
        return planner.certify(trajectory, request, scene)
    except ep.PlanningError as error:
        return error
