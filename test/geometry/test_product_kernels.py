"""The kernels that the minimiser steps with."""

import numpy as np
import pytest

from ep_planner.geometry import product
from ep_planner.geometry.product import Factor

SPACE = product.make_space([Factor.LINE, Factor.SO3, Factor.SE2, Factor.LINE, Factor.SE3, Factor.S2])
NEUTRAL = np.array([0.0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1])


def integrate(q, v):
    out = np.empty(SPACE.nq)
    product.integrate(SPACE, q, v, out)
    return out


def difference(q0, q1):
    out = np.full(SPACE.nv, np.nan)
    product.difference(SPACE, q0, q1, out)
    return out


@pytest.mark.parametrize("size", [0.0, 1e-9, 1e-3, 0.1, 0.2, 1.5])
def test_pull_back_is_the_derivative_of_difference(size):
    rng = np.random.default_rng(0)
    q0 = integrate(NEUTRAL, rng.normal(size=SPACE.nv))
    d, covector = size * rng.uniform(-1, 1, SPACE.nv), rng.normal(size=SPACE.nv)
    q1 = integrate(q0, d)
    np.testing.assert_allclose(difference(q0, q1), d, atol=1e-14)

    out0, out1 = np.ones(SPACE.nv), np.ones(SPACE.nv)
    product.pull_back_difference(SPACE, d, covector, out0, out1)
    steps = 1e-5 * np.eye(SPACE.nv)
    by_start = [difference(integrate(q0, e), q1) - difference(integrate(q0, -e), q1) for e in steps]
    by_end = [difference(q0, integrate(q1, e)) - difference(q0, integrate(q1, -e)) for e in steps]
    np.testing.assert_allclose(out0 - 1, np.array(by_start) @ covector / 2e-5, atol=1e-8)
    np.testing.assert_allclose(out1 - 1, np.array(by_end) @ covector / 2e-5, atol=1e-8)


def test_relift_makes_the_step_horizontal_and_moves_no_point():
    rng = np.random.default_rng(1)
    q0, q1 = (integrate(NEUTRAL, rng.normal(size=SPACE.nv)) for _ in range(2))
    lifted = q1.copy()
    product.relift(SPACE, q0, lifted)
    assert np.abs(lifted - q1).max() > 1e-2
    np.testing.assert_allclose(difference(q1, lifted), 0, atol=1e-14)
    np.testing.assert_allclose(lifted[-4:], integrate(q0, difference(q0, q1))[-4:], atol=1e-14)
