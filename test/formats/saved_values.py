"""Hypothesis strategies for scenes, requests and trajectories: plain ones that MoveIt can hold, and all others."""

import math

import numpy as np
from hypothesis import strategies as st

import ep_planner as ep
from ep_planner.collision.attachment import Attachment

ODD_NAMES = (
    "no",
    "1e3",
    "010",
    "~",
    "null",
    "<<",
    "...",
    "a: [b]",
    " x ",
    "/map",
    "type",
    "base64",
    "é\n#",
    "\x85",
    "a/b",
)
NAMES = st.sampled_from(ODD_NAMES) | st.text(min_size=1, max_size=6)
NUMBERS = st.floats(-10, 10)
LENGTHS = st.floats(1e-3, 2)
GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)
POINTS = st.tuples(NUMBERS, NUMBERS, NUMBERS)
QUATERNIONS = GENERATORS.map(lambda random: tuple((q := random.normal(size=4)) / np.linalg.norm(q)))
POSES = st.builds(ep.Pose) | st.builds(ep.Pose, POINTS, QUATERNIONS)
INERTIAS = st.builds(ep.Inertia, LENGTHS, POINTS, LENGTHS)
POSITIONS = st.dictionaries(NAMES, NUMBERS, min_size=1, max_size=3)
ANY_POSITIONS = st.dictionaries(
    NAMES, NUMBERS | st.integers(-3, 3) | POINTS | POINTS.map(np.array), min_size=1, max_size=3
)

REGIONS = (
    st.builds(ep.Box, LENGTHS, LENGTHS, LENGTHS)
    | st.builds(ep.Sphere, LENGTHS)
    | st.builds(ep.Cylinder, LENGTHS, LENGTHS)
)
MESHES = GENERATORS.map(
    lambda random: ep.Mesh(random.normal(size=(4, 3)), [[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]])
)
CLOUDS = st.builds(lambda random, count: random.normal(size=(count, 3)), GENERATORS, st.sampled_from([0, 1, 30]))
PLAIN_SHAPES = REGIONS | MESHES | st.builds(ep.Cone, st.just(1e-3), LENGTHS) | st.builds(ep.Plane)
SHAPES = st.one_of(
    PLAIN_SHAPES,
    st.builds(ep.Capsule, LENGTHS, LENGTHS),
    st.builds(ep.PointCloud, CLOUDS, LENGTHS),
    st.builds(ep.Voxels, CLOUDS, LENGTHS),
)
LOADS = st.builds(ep.Solid, st.sampled_from([ep.Box(0.1, 0.2, 0.3), ep.Capsule(0.1, 0.2)]), POSES)
TOLERANCES = LENGTHS | st.tuples(*[LENGTHS | st.sampled_from([0.0, math.inf])] * 3) | st.just(math.inf)


@st.composite
def scenes(draw):
    scene, names = ep.Scene(), draw(st.lists(NAMES, max_size=3, unique=True))
    for name in names:
        solids = draw(SHAPES | st.lists(st.builds(ep.Solid, SHAPES, POSES), max_size=2))
        scene.add(name, solids, draw(POSES), frame=draw(st.just("") | NAMES), padding=draw(st.just(0) | LENGTHS))
    edits = [
        lambda: scene.joint_positions.update(draw(POSITIONS)),
        lambda: scene.frames.update({draw(NAMES): draw(POSES)}),
        lambda: scene.anchored_frames.update({draw(NAMES): (draw(NAMES), draw(POSES))}),
        lambda: scene.pad(draw(NAMES), draw(LENGTHS)),
        lambda: scene.forbid(draw(NAMES), draw(ANY_POSITIONS), draw(LENGTHS)),
        lambda: scene.allow(draw(NAMES), draw(st.none() | NAMES), allowed=draw(st.booleans())),
        lambda: scene.attach(
            draw(NAMES), draw(NAMES), [draw(LOADS)], draw(POSES), touch_links=draw(st.sets(NAMES, max_size=2))
        ),
        lambda: scene.attach("heavy", draw(NAMES), [draw(LOADS)], inertia=draw(INERTIAS)),
        lambda: (
            scene.add("bird", ep.Sphere(1)),
            scene.set_twist("bird", draw(POINTS), growth=1, horizon=draw(LENGTHS)),
        ),
        lambda: (
            scene.add("part", [draw(LOADS)], draw(POSES)),
            scene.attach("part", "hand", positions=draw(POSITIONS)),
        ),
    ]
    for index in sorted(draw(st.sets(st.integers(0, len(edits) - 1), max_size=3))):
        edits[index]()
    return scene


def some_of(kind, *required, **optional):
    """With a few of the optional arguments."""
    chosen = st.sets(st.sampled_from(sorted(optional)), max_size=3)
    return chosen.flatmap(lambda names: st.builds(kind, *required, **{name: optional[name] for name in sorted(names)}))


PARTS = some_of(ep.JointGoal, ANY_POSITIONS, tolerances=st.dictionaries(NAMES, st.tuples(LENGTHS, LENGTHS))) | some_of(
    ep.PoseGoal,
    NAMES,
    POSES,
    frame=NAMES,
    offset=POSES,
    position_tolerance=TOLERANCES | REGIONS,
    orientation_tolerance=TOLERANCES,
    rotation_vector=st.booleans(),
    straight=st.booleans(),
)
GOALS = PARTS | st.builds(ep.AllOf, PARTS, PARTS)
REQUESTS = some_of(
    ep.Request,
    POSITIONS | ANY_POSITIONS,
    GOALS | st.lists(GOALS, max_size=2),
    group=NAMES,
    start_velocity=POSITIONS,
    start_acceleration=POSITIONS,
    velocity_scale=LENGTHS,
    acceleration_scale=LENGTHS,
    time_limit=LENGTHS | st.just(math.inf),
    via=st.lists(GOALS, max_size=2),
    path_constraints=GOALS,
    max_tool_speed=LENGTHS,
    tool_link=NAMES,
    attached=st.dictionaries(
        NAMES, st.builds(Attachment, NAMES, st.tuples(LOADS), POSES, positions=st.just({})), max_size=1
    ),
    payload=INERTIAS,
    objective=st.just("energy"),
    duration=LENGTHS,
)


@st.composite
def trajectories(draw):
    names, count, random = (
        draw(st.lists(NAMES, min_size=1, max_size=3, unique=True)),
        draw(st.integers(1, 5)),
        draw(GENERATORS),
    )
    q, v, a, efforts = random.normal(size=(4, count, len(names))) * draw(st.sampled_from([1.0, 1e-300, 1e20, -0.0]))
    trajectory = ep.Trajectory(names, np.cumsum(random.uniform(1e-8, draw(LENGTHS) * 1e4, count)), q, v, a)
    if draw(st.booleans()):
        trajectory.efforts, trajectory.clearance, trajectory.caveats = efforts, draw(LENGTHS), (draw(NAMES),)
        trajectory.goal_index, trajectory.segments = draw(st.integers(0, 9)), ((0.0, trajectory.duration),)
    return trajectory
