"""Dynamics against Pinocchio called from Python: agreement, time for each state, and growth with the joints.

    python benchmark/dynamics.py [--states N]

Only the ratios within one run mean anything. The run fails if batched inverse dynamics is the slower on any robot,
or if a result differs from Pinocchio's by more than 1e-9.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pinocchio as pin

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test" / "dynamics"))

from twins import MADE, SHIPPED, twin

from ep_planner.dynamics import Model

ROUNDS, AGREEMENT, CHAINS, CHECKED = 5, 1e-9, (10, 40, 160), 200


def seconds(*contenders: Callable) -> np.ndarray:
    """The least of several turns each, taken in rotation."""
    best = np.full(len(contenders), np.inf)
    for _ in range(ROUNDS):
        for i, run in enumerate(contenders):
            start = time.process_time()
            run()
            best[i] = min(best[i], time.process_time() - start)
    return best


def one_by_one(function: Callable, peer, *columns: list) -> None:
    model, data = peer.model, peer.data
    for arguments in zip(*columns, strict=True):
        function(model, data, *arguments)


def states(model: Model, count: int) -> tuple[np.ndarray, ...]:
    rng = np.random.default_rng(0)
    return model.space.random(rng, count), *rng.normal(size=(2, count, model.space.nv))


def compare(name: str, count: int) -> bool:
    peer = twin(name)
    model = Model(peer.robot)
    q, v, a = states(model, count)
    theirs = [*map(peer.q, q)], list(v @ peer.spread.T), list(a @ peer.spread.T)
    passed = True
    for what, function, taken in (
        ("inverse_dynamics", pin.rnea, 3),
        ("mass_matrix", pin.crba, 1),
        ("forward_dynamics", pin.aba, 3),
    ):
        ours = partial(getattr(model, what), *(q, v, a)[:taken])
        expected = [*map(getattr(peer, what), *(q[:CHECKED], v[:CHECKED], a[:CHECKED])[:taken])]
        error = np.abs(ours()[:CHECKED] - expected).max()
        own, other = 1e6 * seconds(ours, partial(one_by_one, function, peer, *theirs[:taken])) / count
        print(
            f"{name:6} {what:17} {own:6.2f} µs, Pinocchio {other:6.2f} µs: {other / own:4.1f}×; differs by {error:.0e}"
        )
        passed &= error <= AGREEMENT and (function is not pin.rnea or own <= other)
    return passed


def growth(count: int) -> None:
    for length in CHAINS:
        MADE[f"chain{length}"] = [("ball", i - 1) for i in range(length)]
        model = Model(twin(f"chain{length}").robot)
        (took,) = seconds(partial(model.forward_dynamics, *states(model, count)))
        print(f"forward dynamics of {length:3} ball joints: {1e6 * took / count / length:.2f} µs a joint")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, default=10_000)
    count = parser.parse_args().states
    passed = [compare(name, count) for name in (*SHIPPED, "balls")]
    growth(max(1, count // 10))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
