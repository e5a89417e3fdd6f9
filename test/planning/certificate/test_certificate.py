"""The certificate judges the whole curve, not its points."""

import numpy as np
import pytest
from referee import controller_spline

import ep_planner as ep
from ep_planner.robot.description import Joint, JointType, Limits, Link

QUICK = Limits(-3, 3, velocity=100.0, acceleration=1e4, jerk=1e6)


def lever(limits=QUICK):
    """A ball of radius 1 cm, 1 m out on an arm that turns about z."""
    links = [Link("base"), Link("arm", (ep.Solid(ep.Sphere(0.01), ep.Pose((1, 0, 0))),))]
    joint = Joint("turn", JointType.REVOLUTE, "base", "arm", axis=(0, 0, 1), limits=limits)
    return ep.Planner(ep.Robot("lever", links, [joint]))


def swing(start=-0.5, end=0.5, speeds=(0.0, 0.0)):
    return ep.Trajectory(["turn"], [0, 1], [[start], [end]], np.array(speeds)[:, None], [[0], [0]])


def certify(planner, trajectory, scene=None):
    return planner.certify(trajectory, ep.Request({}, ep.JointGoal({"turn": 0.0})), scene)


def scene_of(shape, position):
    scene = ep.Scene()
    scene.add("thing", shape, ep.Pose(position))
    return scene


@pytest.mark.parametrize("angle", np.random.default_rng(0).uniform(-0.4, 0.4, 8))
@pytest.mark.parametrize("thickness", [1e-4, 0.0])
def test_a_thin_plate_between_two_points_is_refused(angle, thickness):
    planner, plate = lever(), scene_of(ep.Box(0.3, thickness, 0.3), (np.cos(angle), np.sin(angle), 0))
    assert min(planner.clearance({"turn": q}, plate) for q in (-0.5, 0.5)) > 0.05
    with pytest.raises(ep.PlanningError, match=r"link 'arm' and obstacle 'thing' come closer than 2\.0 mm"):
        certify(planner, swing(), plate)


@pytest.mark.parametrize("gap", [0.0021, 0.003, 0.006, 0.5])
def test_the_clearance_proven_past_a_wall_is_below_the_true_one_but_near_it(gap):
    """The wall is beyond the arc's bulge, which the chord between the two points misses by 12 cm."""
    proven = certify(lever(), swing(-0.5, 0.61), scene_of(ep.Box(0.2, 2, 2), (1.11 + gap, 0, 0)))
    assert max(0.7 * min(gap, 0.01), 0.002) <= proven <= gap


@pytest.mark.parametrize("gap", [0.0019, 0.0, -0.05])
def test_a_wall_within_the_least_margin_is_refused(gap):
    with pytest.raises(ep.PlanningError, match="'thing'"):
        certify(lever(), swing(-0.5, 0.61), scene_of(ep.Box(0.2, 2, 2), (1.11 + gap, 0, 0)))


@pytest.mark.parametrize("segment", [0, 7, 8, 15, 16, 18])
@pytest.mark.parametrize("part", [0.01, 0.5, 0.99])
def test_a_grain_is_found_in_any_part_of_any_segment(segment, part):
    """Segments are taken eight at a time, and each in eight parts."""
    times, angle = np.arange(20.0), -2.85 + 0.3 * (segment + part)
    positions, speeds = -2.85 + 0.3 * times[:, None], np.full((20, 1), 0.3)
    steady = ep.Trajectory(["turn"], times, positions, speeds, 0 * speeds)

    def grain(gap):
        return scene_of(ep.Sphere(0.0), (1.01 + gap) * np.array([np.cos(angle), np.sin(angle), 0]))

    assert 0.003 <= certify(lever(), steady, grain(0.005)) <= 0.005
    if 0 < segment + round(part) < 19:  # at an end, the margin is relaxed
        with pytest.raises(ep.PlanningError, match="'thing' come closer"):
            certify(lever(), steady, grain(0.001))


def test_a_failure_says_when_the_straight_line_is_blocked():
    request = ep.Request({"turn": -0.5}, ep.JointGoal({"turn": 0.5}), time_limit=0.2)
    with pytest.raises(ep.PlanningError, match="'arm' and obstacle 'thing' come closer") as raised:
        lever().plan(request, scene_of(ep.Box(0.4, 0.4, 0.4), (1, 0, 0)))
    assert any(step.outcome == "it collides" for step in raised.value.report.steps)
    assert raised.value.time > 0 and abs(raised.value.positions["turn"]) < 0.3


# The rest-to-rest quintic over 1 rad and 1 s peaks at these, between its two points but for the jerk.
@pytest.mark.parametrize(("rate", "peak"), [("velocity", 15 / 8), ("acceleration", 10 / 3**0.5), ("jerk", 60.0)])
def test_a_rate_is_refused_just_above_its_limit_and_passed_just_below(rate, peak):
    limits = vars(QUICK)
    certify(lever(Limits(**limits | {rate: 1.005 * peak})), swing())
    with pytest.raises(ep.PlanningError, match=f"the {rate} of 'turn' reaches 1.00"):
        certify(lever(Limits(**limits | {rate: 0.999 * peak})), swing())


def test_a_position_limit_that_is_passed_only_between_points_is_refused():
    bulge = swing(0.0, 0.0, speeds=(1.0, -1.0))
    top = controller_spline(bulge.times, bulge.positions, bulge.velocities, bulge.accelerations)(0.5)[0]
    certify(lever(Limits(**vars(QUICK) | {"upper": top + 1e-3})), bulge)
    with pytest.raises(ep.PlanningError, match="'turn' passes its position limit"):
        certify(lever(Limits(**vars(QUICK) | {"upper": top - 1e-6})), bulge)


def test_random_curves_pass_only_if_the_referee_finds_them_that_clear(demo_robot, demo_referee):
    planner, random, names = ep.Planner(demo_robot), np.random.default_rng(1), list(demo_robot.joint_names)
    outcomes = []
    for _ in range(40):
        position, size = random.uniform([-0.7, -0.7, 0.2], [0.7, 0.7, 1]), random.permutation([0.4, 0.3, 0.001])
        q = random.uniform(-1.5, 1.5, 6) + random.uniform(-0.7, 0.7, (3, 6))
        curve = ep.Trajectory(names, [0, 3, 6], q, random.uniform(-0.2, 0.2, (3, 6)), np.zeros((3, 6)))
        try:
            proven = certify_arm(planner, curve, scene_of(ep.Box(*size), position))
        except ep.PlanningError:
            outcomes.append(False)
            continue
        outcomes.append(True)
        pose = {"position": list(position), "orientation": [0, 0, 0, 1]}
        box = {"id": "thing", "primitives": [{"type": "box", "dimensions": list(size)}], "primitive_poses": [pose]}
        demo_referee.set_scene({"world": {"collision_objects": [box]}})
        points = curve.times, curve.positions, curve.velocities, curve.accelerations
        assert demo_referee.clearance({"start_state": {}}, names, *points) >= proven
    assert 5 <= sum(outcomes) <= 35


def certify_arm(planner, curve, scene):
    return planner.certify(curve, ep.Request({}, ep.JointGoal({curve.joint_names[0]: 0.0})), scene)


def test_sampling_gives_the_controllers_quintic():
    random = np.random.default_rng(2)
    curve = ep.Trajectory(["a", "b"], np.r_[0, random.uniform(0.1, 1, 4).cumsum()], *random.normal(size=(3, 5, 2)))
    spline = controller_spline(curve.times, curve.positions, curve.velocities, curve.accelerations)
    times = random.uniform(0, curve.duration, 50)
    for order, sampled in enumerate(curve.sample(times)):
        np.testing.assert_allclose(sampled, spline(times, order), atol=1e-9)


@pytest.mark.parametrize("name", ["joint_names", "times", "positions", "velocities", "accelerations"])
def test_what_is_proven_cannot_be_changed(name):
    curve = swing()
    with pytest.raises(AttributeError):
        setattr(curve, name, getattr(curve, name))
    with pytest.raises((TypeError, ValueError)):
        getattr(curve, name)[0] = 1


@pytest.mark.parametrize("size", [1e30, 1e154, 1e307])
@pytest.mark.parametrize("column", range(3))
def test_numbers_that_could_overflow_are_refused(size, column):
    joint = Joint("turn", JointType.CONTINUOUS, "base", "arm", limits=QUICK)
    planner, points = ep.Planner(ep.Robot("rotor", [Link("base"), Link("arm")], [joint])), np.zeros((3, 3, 1))
    points[column, 1] = size
    with pytest.raises(ep.PlanningError, match="too large"):
        certify(planner, ep.Trajectory(["turn"], [0, 1, 2], *points))


@pytest.mark.parametrize(("velocity", "acceleration"), [(0.5, 0.0), (0.0, 0.5)])
def test_a_step_after_the_wait_for_a_late_first_point_is_refused(velocity, acceleration):
    points = [[0], [0.5]], [[velocity], [0]], [[acceleration], [0]]
    certify(lever(), ep.Trajectory(["turn"], [0, 1], *points))
    with pytest.raises(ep.PlanningError, match="steps"):
        certify(lever(), ep.Trajectory(["turn"], [2, 3], *points))
