"""The potentials and the reduced equations, against published values, closed forms and differences."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ep_planner.errors import InputError
from ep_planner.geometry import S2, SE2, SE3, SO2, SO3, HomogeneousSpace, Metric, Rn
from ep_planner.reduction import GroupPotential, Obstacle, System, UniformField, VectorPotential

Q = SO3.exp([0.3, -0.2, 0.5])


def saddle(alpha):
    return alpha[0] * alpha[1] + alpha[2] ** 2, (alpha[1], alpha[0], 2.0 * alpha[2])


def spring(w):
    return 0.5 * np.sum(w * w), w


def test_reference_values_of_the_bump():
    system = System(Rn(1), Obstacle([0.0], height=10, steepness=2, reach=1))
    assert system.potential([0.5]) == pytest.approx(9.355069850316, abs=1e-10)
    acceleration, _ = system.rates([0.0], system.advected([0.5]))  # 2 q df/ds, and q is a half
    assert acceleration[0] == pytest.approx(-5.321995292624, abs=1e-10)
    assert_allclose(system.potential([[0.0], [1.0], [-1.5], [1 - 1e-16]]), [10, 0, 0, 0])


def test_reference_value_of_the_rigid_body_near_an_obstacle():
    system = System(SO3, Obstacle(Q, height=10, steepness=2, reach=1), inertia=[2, 3, 4])
    acceleration, _ = system.rates([0.4, 0.5, -0.6], [Q])
    assert_allclose(acceleration, [2.780856853744, -1.329269712775, 2.142380711454], atol=1e-10, rtol=0)


@pytest.mark.parametrize("space", [S2, HomogeneousSpace(Metric(SO3), [0, 0, 1])], ids=["shortcut", "general"])
def test_the_sphere_is_pushed_along_the_reference_direction(space):
    w = np.array([0.336895640907, -0.117391405560, 0])[: 2 if space is S2 else 3]
    s = w @ w
    slope = -10 * math.exp(1 - 1 / (1 - s**2)) * 2 * s / (1 - s**2) ** 2
    acceleration, _ = System(space, Obstacle(Q, height=10, reach=1)).rates(w[[1, 0, -1][: len(w)]], [Q])
    assert_allclose(acceleration, -2 * slope * w, atol=1e-10, rtol=0)


def test_heavy_top_has_the_textbook_equations():
    inertia, omega, centre, q = np.array([2, 3, 4]), np.array([0.4, 0.5, -0.6]), [0.1, 0.2, 0.3], SO3.random(0)
    top = System(SO3, UniformField([0, 0, -7], centre), inertia=inertia, mechanics=True)
    up = SO3.to_matrix(q)[2]
    acceleration, (alpha_rate,) = top.rates(omega, top.advected(q))
    assert_allclose(top.advected(q)[0], -7 * up, atol=1e-14)
    assert_allclose(inertia * acceleration, np.cross(inertia * omega, omega) + 7 * np.cross(up, centre), atol=1e-14)
    assert_allclose(alpha_rate, -7 * np.cross(up, omega), atol=1e-14)


def test_every_potential_pushes_along_its_gradient_and_is_advected():
    space, rng = SE3 * Rn(1) * SE2 * SO2, np.random.default_rng(1)
    q, velocity = space.random(rng), rng.normal(size=space.nv)
    near = space.integrate(q, 0.2 * rng.normal(size=space.nv))
    potentials = [
        VectorPotential(saddle, [1, 2, 3], is_point=True),
        VectorPotential(saddle, [1, 2, 3], is_point=True, factor=2),
        UniformField([1, 2, 3], [0.3, 0.2, 0.1], factor=3),
        GroupPotential(spring, near),
        Obstacle(near, reach=2),
        Obstacle(np.r_[near[8:12], near[7]], reach=1, factors=[2, 1]),
    ]
    system, nudges = System(space, potentials), 1e-6 * np.eye(space.nv)
    slope = (system.potential(space.integrate(q, nudges)) - system.potential(space.integrate(q, -nudges))) / 2e-6
    acceleration, rates = system.rates(velocity, system.advected(q))
    assert_allclose(acceleration, space.ad_dual(velocity) @ velocity + slope, atol=1e-7)

    before, after = (system.advected(space.integrate(q, t * velocity)) for t in (-1e-6, 1e-6))
    for carrier, a, b, rate in zip([*[Rn(3)] * 3, space, space, SE2 * Rn(1)], before, after, rates, strict=True):
        assert_allclose(carrier.difference(a, b) / 2e-6, rate, atol=1e-7)


def test_distance_on_a_quotient_is_to_the_whole_fibre():
    pairs = SO3 * SO3
    space, centre = HomogeneousSpace(Metric(pairs), np.c_[np.eye(3), np.eye(3)]), pairs.random(0)
    turns = SO3.random(1, 50)
    q = pairs.multiply(pairs.integrate(centre, [0.2, 0, 0, -0.2, 0, 0]), np.c_[turns, turns])
    expected = System(Rn(1), Obstacle([0], reach=0.5)).potential([0.2 * math.sqrt(2)])
    assert_allclose(System(space, Obstacle(centre, reach=0.5)).potential(q), expected, atol=1e-10)


def too_short(alpha):
    return 1.0, (1.0, 2.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Obstacle(Q), "needs a clearance or a reach"),
        (lambda: Obstacle(Q, -1), "positive"),
        (lambda: Obstacle(Q, 0.5, reach=0.4), "below its reach"),
        (lambda: Obstacle(Q, 0.5, height=math.nan), "height"),
        (lambda: Obstacle(Q, 0.5, steepness=0.5), "at least 1"),
        (lambda: System(SO3, Obstacle([1, 0], 0.5)), "must have 4 numbers"),
        (lambda: System(SO3, Obstacle(Q, 0.5, factors=[1])), "has factors 0 to 0"),
        (lambda: System(SO3, [3]), "is no Obstacle"),
        (lambda: System("SO3"), "must be a group"),
        (lambda: System(SO3, inertia=[1, -1, 1]), "not positive definite"),
        (lambda: System(S2, inertia=[1, 2]), "same in both directions"),
        (lambda: System(S2, UniformField([0, 0, -1], [1, 0, 0])), "changes along the fibres"),
        (lambda: System(Rn(3), UniformField([0, 0, -1], [1, 0, 0])), "factor that rotates"),
        (lambda: System(SE3, UniformField([0, 0, -1], [1, 0, 0])), "pivot"),
        (lambda: System(SO3, VectorPotential(lambda alpha: open("x"), [0, 0, 1])), "cannot compile"),  # noqa: SIM115
        (lambda: System(SO3, VectorPotential(too_short, [0, 0, 1])).potential(Q), "its derivatives"),
        (lambda: System(SO3, Obstacle(Q, 0.5)).rates([0, 0, 0]), "0 advected parameters"),
        (lambda: System(HomogeneousSpace(Metric(SO3), [0, 0, 1])).rates([0, 0, 1]), "not horizontal"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
