import pytest

from ep_planner.collision.shapes import Plane, Solid, Sphere
from ep_planner.errors import Error
from ep_planner.execution.obstacle import Obstacle
from ep_planner.execution.settings import Settings
from ep_planner.execution.surroundings import Source, Surroundings

BALL = (Solid(Sphere(0.1)),)
REFUSED = [
    "it is a torus",
    Obstacle(BALL, "camera"),
    Obstacle(BALL, "forearm"),
    Obstacle(BALL, touch_links=("thumb",)),
    Obstacle(BALL, "", carried=True),
    Obstacle(BALL, "tool0", carried=True, touch_obstacles=("forearm",)),
    Obstacle((Solid(Plane()),), "tool0", carried=True),
]


def test_the_scene_is_a_snapshot_that_a_repeated_report_leaves_alone():
    surroundings = Surroundings({})
    surroundings.put("ball", Obstacle(BALL, touch_links=("base_link",)))
    first = surroundings.scene(0.0)
    surroundings.put("ball", Obstacle(BALL, touch_links=("base_link",), expires=9.0))
    assert surroundings.scene(0.0) is first and first.allows("base_link", "ball")
    surroundings.remove("ball")
    assert not surroundings.scene(0.0).obstacles and list(first.obstacles) == ["ball"]


@pytest.mark.parametrize("entry", REFUSED)
@pytest.mark.parametrize("early", [False, True])
def test_what_was_not_understood_is_never_empty_space(demo_robot, entry, early):
    surroundings = Surroundings({})
    if not early:
        surroundings.set_robot(demo_robot, Settings())
    surroundings.put("part", entry)
    if early:
        surroundings.set_robot(demo_robot, Settings())
    for _ in range(2):
        with pytest.raises(Error, match="'part' was refused"):
            surroundings.scene(0.0)
    surroundings.put("part", Obstacle(BALL, "world"))
    assert list(surroundings.scene(0.0).obstacles) == ["part"]


def test_a_required_source_must_speak_and_an_optional_one_need_not():
    surroundings = Surroundings({"camera": Source(required=True), "spare": Source(timeout=1.0)})
    with pytest.raises(Error, match="nothing has arrived on camera"):
        surroundings.scene(0.0)
    surroundings.sources["camera"].heard = 0.0
    assert not surroundings.scene(100.0).obstacles


def test_lifetimes_run_out_only_while_the_sources_speak():
    surroundings = Surroundings({"camera": Source(timeout=1.0, heard=0.0)})
    surroundings.put("ball", Obstacle(BALL, expires=2.0))
    surroundings.expire(3.0)
    assert surroundings.names == ["ball"]
    with pytest.raises(Error, match="camera has been silent"):
        surroundings.scene(3.0)
    surroundings.sources["camera"].heard = 3.0
    surroundings.expire(3.0)
    assert not surroundings.scene(3.0).obstacles
