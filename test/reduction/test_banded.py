"""Band matrices against numpy's dense ones."""

import numpy as np
import pytest

from ep_planner.reduction import banded


def random_system(blocks, size, reach):
    random, block_of = np.random.default_rng(size), np.arange(blocks * size) // size
    ahead = block_of[:, None] - block_of
    lower = np.tril(random.normal(size=ahead.shape)) * (ahead < reach)
    dense, band = lower @ lower.T + np.eye(len(lower)), banded.make_band(blocks, size, reach)
    for i, j in zip(*np.nonzero(np.tril(dense)), strict=True):
        band[j // size, j % size, ahead[i, j], i % size] = dense[i, j]
    return dense, band, random.normal(size=(blocks, size))


@pytest.mark.parametrize(
    ("blocks", "size", "reach"), [(1, 1, 1), (9, 3, 2), (11, 7, 4), (3, 8, 5), (6, 9, 4), (5, 19, 3)]
)
def test_the_cholesky_factor_solves_as_numpy_does(blocks, size, reach):
    (dense, band, right), x = random_system(blocks, size, reach), banded.make_vector(blocks, size)
    x[:, :size] = right
    assert banded.factorise(band, 0, blocks, size)
    banded.solve(band, size, x)
    assert x[:, :size].ravel() == pytest.approx(np.linalg.solve(dense, right.ravel()), abs=1e-10)
    assert not x[:, size:].any()


@pytest.mark.parametrize("entry", [-1.0, np.nan])
def test_a_matrix_that_is_not_positive_definite_is_refused(entry):
    band = random_system(4, 7, 3)[1]
    band[2, 5, 0, 5] = entry
    assert not banded.factorise(band, 0, 4, 7)
