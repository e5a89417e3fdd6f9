"""Fuzzy numbers, and the range of a result over them, taken level by level."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ep_planner._jit import Floats
from ep_planner.dynamics.arguments import MOST_NUMBERS, by_name, of_type
from ep_planner.errors import InputError
from ep_planner.geometry import checks

LEVELS = (0.0, 0.5, 1.0)
RUNS = 16
MOST_RUNS = 100_000  # over all levels


@dataclass(frozen=True)
class Fuzzy:
    """A triangular fuzzy number: its membership is 1 at `peak`, and falls evenly to 0 at `low` and `high`."""

    low: float
    peak: float
    high: float

    def __post_init__(self) -> None:
        ends = checks.finite([self.low, self.peak, self.high], "a fuzzy number")
        if ends.shape != (3,) or (np.diff(ends) < 0).any():
            raise InputError(f"{self} needs three numbers with low ≤ peak ≤ high")
        for name, end in zip(("low", "peak", "high"), ends.tolist(), strict=True):
            object.__setattr__(self, name, end)

    def cut(self, level: float) -> tuple[float, float]:
        """The interval whose membership is at least `level`, which is from 0 to 1."""
        (share,) = 1.0 - _levels([level])
        return float(self.peak + share * (self.low - self.peak)), float(self.peak + share * (self.high - self.peak))


@dataclass(frozen=True, eq=False)
class Band:
    """The least and greatest values seen at each membership level. Each level's range holds those of the higher ones.

    Attributes:
        levels: (m,) increasing.
        lower, upper: (m, ...).
    """

    levels: Floats
    lower: Floats
    upper: Floats


def fuzzy_band(
    function: Callable[[dict[str, float], int], ArrayLike],
    parameters: Mapping[str, Fuzzy],
    *,
    levels: Sequence[float] = LEVELS,
    runs: int = RUNS,
    seed: int = 0,
) -> Band:
    """The range of `function(values, seed)` over the parameters' intervals at each level, from `runs` calls a level.

    The values are the intervals' two extremes, then their other corners (random ones, if there are more than `runs`),
    then random points within. Each call has a seed of its own, for its noise. This samples: it proves no bound.
    """
    if not callable(function):
        raise InputError(f"the function must be one of (values, seed), not {type(function).__name__}")
    parameters = by_name(parameters, "the parameters")
    return fuzzy_bands(lambda values, own: [function(values, own)], parameters, levels, runs, seed)[0]


def fuzzy_bands(
    function: Callable[[dict[str, float], int], Sequence[ArrayLike]],
    parameters: Mapping[str, Fuzzy],
    levels: Sequence[float],
    runs: int,
    seed: int,
) -> list[Band]:
    """`fuzzy_band` for a function of several results."""
    grades, rng = _levels(levels), np.random.default_rng(checks.count(seed, "the seed", 0))
    if len(grades) * checks.count(runs, "runs", 2) > MOST_RUNS:
        raise InputError(f"that is {len(grades) * runs} runs, and the limit is {MOST_RUNS}")
    numbers = [of_type(number, Fuzzy, f"the parameter {name!r}") for name, number in parameters.items()]
    bands: list[Band] = []
    for index, level in enumerate(grades):
        low, high = np.reshape([number.cut(level) for number in numbers], (-1, 2)).T
        for shares in itertools.islice(_shares(len(numbers), runs, rng), runs):
            values = dict(zip(parameters, (low + shares * (high - low)).tolist(), strict=True))
            results = [checks.finite(result, "the result") for result in function(values, int(rng.integers(2**63)))]
            bands = bands or [_empty_band(grades, result.shape) for result in results]
            for band, result in zip(bands, results, strict=True):
                _widen(band, index, result)
    return bands


def _levels(levels: Sequence[float]) -> Floats:
    grades = checks.finite(levels, "the levels")
    if grades.ndim != 1 or not len(grades) or grades.min() < 0 or grades.max() > 1:
        raise InputError(f"membership levels are numbers from 0 to 1, not {levels!r}")
    return np.unique(grades)


def _shares(count: int, runs: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Points of the unit cube, without end."""
    yield from (np.zeros(count), np.ones(count))
    if 2**count <= runs:
        yield from map(np.array, list(itertools.product((0.0, 1.0), repeat=count))[1:-1])
    else:
        yield from rng.integers(2, size=(3 * runs // 4, count)).astype(float)
    while True:
        yield rng.random(count)


def _empty_band(levels: Floats, shape: tuple[int, ...]) -> Band:
    if (count := len(levels) * math.prod(shape)) > MOST_NUMBERS:
        raise InputError(f"that is a band of {count} numbers, and the limit is {MOST_NUMBERS}: take fewer levels")
    return Band(levels, np.full((len(levels), *shape), np.inf), np.full((len(levels), *shape), -np.inf))


def _widen(band: Band, index: int, result: Floats) -> None:
    """Widen the band to hold a result, at its membership level and at every lower one."""
    if result.shape != band.lower.shape[1:]:
        raise InputError(f"the result changed its shape from {band.lower.shape[1:]} to {result.shape}")
    np.minimum(band.lower[: index + 1], result, out=band.lower[: index + 1])
    np.maximum(band.upper[: index + 1], result, out=band.upper[: index + 1])
