"""Run cases of the fuzzer, and exit with 1 if any is a violation or a crash."""

import argparse
import logging
import sys
import time
import warnings

from fuzz.runner import KINDS, run


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first case; each is the same whatever else is run")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, help="skip the cases of other kinds")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    began, cases = time.process_time(), range(arguments.first, arguments.first + arguments.count)
    tally = run(arguments.seed, cases, arguments.kinds)
    counts = ", ".join(f"{count} {what}" for what, count in sorted(tally.counts.items()))
    print(f"seed {arguments.seed}: {len(tally.faults)} faults; {counts}; {time.process_time() - began:.0f} CPU s")
    return 1 if tally.faults else 0


sys.exit(main())
