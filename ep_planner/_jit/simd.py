"""Explicit SIMD for kernels: `Lanes` holds LANES numbers, all float32 or all float64, and `Mask` as many booleans.

Arithmetic and comparisons work lane by lane, and a plain number beside `Lanes` stands for itself in every lane. So the
functions of `geometry.vectors` take `Lanes` too. Indices are never counted from the end of an axis.

The bodies here say what each function does, and run when compilation is off. `simd_lowering` compiles them.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ep_planner._jit import simd_lowering as _lowering
from ep_planner._jit.simd_lowering import LANES as LANES

Lanes = Any  # or a plain number, where a function is used for both
Mask = Any
Singles = NDArray[np.float32]

_CACHE_LINE = 64  # bytes


def padded(count: int) -> int:
    """The next multiple of LANES."""
    return -(-count // LANES) * LANES


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> Any:
    """An array that begins on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


def _run(index: tuple[int, ...]) -> Any:
    return *index[:-1], slice(index[-1], index[-1] + LANES)


@_lowering.load(clipped=False)
def load(array: Any, *index: int) -> Lanes:
    """LANES numbers along the last axis, from `index` on."""
    return array[_run(index)].copy()


@_lowering.load(clipped=True)
def load_clipped(array: Any, *index: int) -> Lanes:
    """As `load`, with zeros for the lanes that lie past the end of the axis."""
    return np.pad(array[_run(index)], (0, LANES))[:LANES]


@_lowering.splat
def splat(array: Any, *index: int) -> Lanes:
    """One number of an array, in every lane."""
    return np.full(LANES, array[index])


@_lowering.load_rows
def load_rows(points: Any, first: int) -> tuple[Lanes, Lanes, Lanes]:
    """x, y and z of LANES rows of an (n, 3) array, from `first` on."""
    x, y, z = points[first : first + LANES].T.copy()
    return x, y, z


@_lowering.store(adds=False)
def store(value: Lanes, array: Any, *index: int) -> None:
    array[_run(index)] = value


@_lowering.store(adds=True)
def add_to(value: Lanes, array: Any, *index: int) -> None:
    array[_run(index)] += value


@_lowering.convert(32)
def single(value: Lanes) -> Lanes:
    return np.full(LANES, value, np.float32)


@_lowering.convert(64)
def double(value: Lanes) -> Lanes:
    return np.full(LANES, value, np.float64)


@_lowering.lane_numbers
def lane_numbers() -> Lanes:
    """0, 1, 2 and so on, as float32."""
    return np.arange(LANES, dtype=np.float32)


@_lowering.lane
def lane(value: Lanes, number: int) -> Any:
    return value[number]


@_lowering.where
def where(mask: Mask, yes: Lanes, no: Lanes) -> Lanes:
    chosen: Lanes = np.where(mask, yes, no)
    return chosen[()]


@_lowering.choose(">")
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """b if either is NaN."""
    return where(a > b, a, b)


@_lowering.choose("<")
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """b if either is NaN."""
    return where(a < b, a, b)


@_lowering.intrinsic("sqrt")
def sqrt(value: Lanes) -> Lanes:
    return np.sqrt(value)


@_lowering.intrinsic("rint")
def rint(value: Lanes) -> Lanes:
    return np.rint(value)


@_lowering.intrinsic("copysign")
def copysign(size: Lanes, sign: Lanes) -> Lanes:
    return np.copysign(size, sign)


@_lowering.reduce("+")
def total(value: Lanes) -> float:
    return float(value.sum())


@_lowering.reduce(">")
def greatest(value: Lanes) -> float:
    return float(value.max())


@_lowering.reduce("<")
def least(value: Lanes) -> float:
    return float(value.min())


@_lowering.bits
def bits(mask: Mask) -> int:
    """Bit i is lane i."""
    return int(np.dot(mask, 1 << np.arange(LANES)))


@_lowering.lowest_bit
def lowest_bit(value: int) -> int:
    """The number of the lowest bit that is set; 64 if none is."""
    return (int(value) & -int(value)).bit_length() - 1 if value else 64
