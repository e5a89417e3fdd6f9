"""Compiled SIMD against numpy, which runs the same functions uncompiled."""

import numpy as np
import pytest

from ep_planner._jit import kernel, simd


@kernel
def exercise(numbers, points, out):
    a, b, tail = simd.load(numbers, 0, 1), simd.load(numbers, 1, 3), simd.load_clipped(numbers, 1, 8)
    x, y, z = simd.load_rows(points, 2)
    mask = ((a < b) | (a == 2.0)) & ~(tail >= 0.5)
    simd.store((a + 1) * (2.0 - b) / (abs(tail) + 1.0) - -a, out, 0, 0)
    simd.store(simd.where(mask, a, 7.0), out, 1, 0)
    simd.store(simd.sqrt(simd.maximum(a, 0.0)) + simd.minimum(a, b), out, 2, 0)
    simd.store(simd.copysign(simd.rint(3.0 * a), b), out, 3, 0)
    simd.store(simd.double(x) + simd.double(simd.single(y) * simd.lane_numbers()), out, 4, 0)
    simd.add_to(z, out, 4, 0)
    out[5, 0], out[5, 1], out[5, 2] = simd.total(a), simd.greatest(b), simd.lane(a, 5)
    out[5, 3], out[5, 4], out[5, 5] = simd.bits(mask), simd.lowest_bit(simd.bits(a > b)), simd.bits(a != a)
    out[5, 7] = simd.least(a * simd.splat(numbers, 1, 10))
    out[5, 6] = simd.where(numbers[0, 0] > 0.0, simd.sqrt(4.0), simd.maximum(numbers[0, 0], -0.3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_function_and_operator_agrees_with_numpy(dtype):
    random = np.random.default_rng(0)
    for _ in range(20):
        numbers, points = random.normal(size=(2, 11)).astype(dtype), random.normal(size=(10, 3)).astype(dtype)
        compiled, plain = np.zeros((2, 6, simd.LANES))
        exercise(numbers, points, compiled)
        exercise.py_func(numbers, points, plain)
        assert compiled == pytest.approx(plain, abs=1e-5)


def test_aligned_arrays_begin_on_a_cache_line():
    arrays = [simd.aligned_zeros((3, count), np.float32) for count in range(1, 20)]
    assert all(array.ctypes.data % 64 == 0 and array.flags.c_contiguous and not array.any() for array in arrays)
