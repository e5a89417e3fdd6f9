"""Our reader of serialized obstacles against rclpy's, and the skipping of changes against applying them all."""

import random

import numpy as np
import pytest
from builtin_interfaces.msg import Duration, Time
from ep_planner.msg import Obstacle, ObstacleArray, Shape
from geometry_msgs.msg import Point
from rclpy.serialization import deserialize_message, serialize_message
from shape_msgs.msg import MeshTriangle

from ep_planner.ros.convert.obstacle_decoding import ObstacleRecord, ShapeRecord, decode_obstacles
from ep_planner.ros.convert.obstacles import Change, read_changes, without_superseded
from ep_planner.ros.demo.client import primitive
from ep_planner.ros.runtime.clock import seconds


def numbers(message):
    """Those of a message that holds nothing else, in the order of its fields."""
    values = (getattr(message, name) for name in message.get_fields_and_field_types())
    return tuple(x for value in values for x in ((value,) if isinstance(value, float) else numbers(value)))


def filled(message, rng):
    for name in message.get_fields_and_field_types():
        value = getattr(message, name)
        setattr(message, name, rng.uniform(-9, 9) if isinstance(value, float) else filled(value, rng))
    return message


def random_obstacle(rng):
    """Texts and lists of every short length, so that each field meets each alignment."""

    def text():
        return "".join(rng.choices("ab/é箱", k=rng.randrange(9)))

    def some(make):
        return [make() for _ in range(rng.randrange(4))]

    def shape():
        made = Shape(type=rng.randrange(256), dimensions=some(rng.random), mesh_resource=text())
        made.mesh.triangles = some(lambda: MeshTriangle(vertex_indices=rng.sample(range(2**32), 3)))
        made.mesh.vertices = some(lambda: filled(Point(), rng))
        filled(made.pose, rng)
        return made

    message = Obstacle(id=text(), operation=rng.randrange(256), shapes=some(shape), padding=rng.random())
    message.header.frame_id, message.touch_links, message.touch_obstacles = text(), some(text), some(text)
    message.header.stamp = Time(sec=rng.randrange(2**31), nanosec=rng.randrange(10**9))
    message.lifetime = Duration(sec=rng.randrange(-9, 9), nanosec=rng.randrange(10**9))
    for part in (message.pose, message.twist, message.inertia):
        filled(part, rng)
    return message


def test_the_records_have_the_fields_of_the_messages():
    assert ObstacleRecord._fields == ("stamp", "frame_id", *list(Obstacle.get_fields_and_field_types())[1:])
    assert ShapeRecord._fields == tuple(Shape.get_fields_and_field_types())


@pytest.mark.parametrize("seed", range(3))
def test_random_obstacles_are_read_as_rclpy_reads_them(seed):
    rng = random.Random(seed)
    serialized = serialize_message(ObstacleArray(obstacles=[random_obstacle(rng) for _ in range(100)]))
    messages = deserialize_message(serialized, ObstacleArray).obstacles
    for record, m in zip(decode_obstacles(serialized), messages, strict=True):
        head = seconds(m.header.stamp), m.header.frame_id, m.id, m.operation
        middle = numbers(m.pose), seconds(m.lifetime), tuple(m.touch_links), numbers(m.twist), m.padding
        assert record == (*head, record.shapes, *middle, numbers(m.inertia), tuple(m.touch_obstacles))
        for read, s in zip(record.shapes, m.shapes, strict=True):
            assert read._replace(mesh=None) == (s.type, tuple(s.dimensions), numbers(s.pose), None, s.mesh_resource)
            mesh = [t.vertex_indices.tolist() for t in s.mesh.triangles], [list(numbers(p)) for p in s.mesh.vertices]
            assert (tuple(map(np.ndarray.tolist, read.mesh)) if read.mesh else ([], [])) == mesh


def applied(changes):
    """For each id: the numbers of the changes that gave its shapes and its pose, and whether it is carried."""
    world = {"a": ((-1,), -1, False)}
    for record, number in changes:
        name, old = record.id, world.get(record.id)
        if record.operation == Obstacle.REMOVE_ALL:
            world = {other: entry for other, entry in world.items() if entry[2]}
        elif record.operation == Obstacle.REMOVE:
            world.pop(name, None)
        elif old and record.operation in (Obstacle.ATTACH, Obstacle.DETACH):
            world[name] = (*old[:2], record.operation == Obstacle.ATTACH)
        elif old and old[2]:
            continue
        elif record.operation == Obstacle.ADD or (record.operation == Obstacle.APPEND and not old):
            world[name] = ((number,), number, False)
        elif old:
            world[name] = (
                ((*old[0], number), old[1], False) if record.operation == Obstacle.APPEND else (old[0], number, False)
            )
    return world


def test_skipping_superseded_changes_leaves_the_same_obstacles():
    rng, skipped = random.Random(0), 0
    (blank,) = decode_obstacles(serialize_message(ObstacleArray(obstacles=[Obstacle()])))
    for _ in range(3000):
        operations = rng.choices(range(7), weights=(6, 1, 1, 3, 1, 1, 1), k=10)
        changes = [Change(blank._replace(id=rng.choice("ab"), operation=op), i) for i, op in enumerate(operations)]
        kept = without_superseded(changes)
        assert applied(kept) == applied(changes)
        skipped += len(changes) - len(kept)
    assert skipped > 3000


def test_a_backlog_skips_the_messages_that_a_later_one_repeats_and_no_others():
    def message(height, odd_one="ball 7", operation=Obstacle.ADD):
        balls = [primitive(f"ball {i}", Shape.SPHERE, [0.1 + height], (i, 0, height)) for i in range(300)]
        balls[7].id, balls[7].operation = odd_one, operation
        return serialize_message(ObstacleArray(obstacles=balls)), height

    backlog = [message(0), message(1, "BALL 7"), message(2), message(3)]
    backlog += [message(height, "ball 8", Obstacle.APPEND) for height in (4, 5)]
    kept = [(record.id, record.pose[2]) for record, _ in read_changes(backlog)]
    assert kept[:2] == [("BALL 7", 1), ("ball 7", 3)] and {height for _, height in kept[-300:]} == {5}
    assert kept[2:-300] == [("ball 8", 3), ("ball 8", 4), ("ball 8", 4)]  # an APPEND, and what each one builds on
