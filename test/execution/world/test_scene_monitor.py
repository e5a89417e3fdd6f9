import pytest

from ep_planner.collision.shapes import Plane, Solid, Sphere
from ep_planner.errors import Error
from ep_planner.execution.settings import ExecutionSettings
from ep_planner.execution.world.obstacle import ReportedObstacle
from ep_planner.execution.world.scene_monitor import ObstacleSource, SceneMonitor

BALL = (Solid(Sphere(0.1)),)
REFUSED = [
    "it is a torus",
    ReportedObstacle(BALL, "camera"),
    ReportedObstacle(BALL, "forearm"),
    ReportedObstacle(BALL, touch_links=("thumb",)),
    ReportedObstacle(BALL, "", carried=True),
    ReportedObstacle(BALL, "tool0", carried=True, touch_obstacles=("forearm",)),
    ReportedObstacle((Solid(Plane()),), "tool0", carried=True),
]


def test_the_scene_is_a_snapshot_that_a_repeated_report_leaves_alone():
    scene_monitor = SceneMonitor({})
    scene_monitor.put("ball", ReportedObstacle(BALL, touch_links=("base_link",)))
    first = scene_monitor.scene(0.0)
    scene_monitor.put("ball", ReportedObstacle(BALL, touch_links=("base_link",), expires=9.0))
    assert scene_monitor.scene(0.0) is first and first.allows("base_link", "ball")
    scene_monitor.remove("ball")
    assert not scene_monitor.scene(0.0).obstacles and list(first.obstacles) == ["ball"]


@pytest.mark.parametrize("entry", REFUSED)
@pytest.mark.parametrize("early", [False, True])
def test_what_was_not_understood_is_never_empty_space(demo_robot, entry, early):
    scene_monitor = SceneMonitor({})
    if not early:
        scene_monitor.set_robot(demo_robot, ExecutionSettings())
    scene_monitor.put("part", entry)
    if early:
        scene_monitor.set_robot(demo_robot, ExecutionSettings())
    for _ in range(2):
        with pytest.raises(Error, match="'part' was refused"):
            scene_monitor.scene(0.0)
    scene_monitor.put("part", ReportedObstacle(BALL, "world"))
    assert list(scene_monitor.scene(0.0).obstacles) == ["part"]


def test_a_required_source_must_publish_and_an_optional_one_need_not():
    scene_monitor = SceneMonitor({"camera": ObstacleSource(required=True), "spare": ObstacleSource(timeout=1.0)})
    with pytest.raises(Error, match="nothing has arrived on camera"):
        scene_monitor.scene(0.0)
    scene_monitor.sources["camera"].heard = 0.0
    assert not scene_monitor.scene(100.0).obstacles


def test_lifetimes_run_out_only_while_the_sources_publish():
    scene_monitor = SceneMonitor({"camera": ObstacleSource(timeout=1.0, heard=0.0)})
    scene_monitor.put("ball", ReportedObstacle(BALL, expires=2.0))
    scene_monitor.expire(3.0)
    assert scene_monitor.names == ["ball"]
    with pytest.raises(Error, match="camera has been silent"):
        scene_monitor.scene(3.0)
    scene_monitor.sources["camera"].heard = 3.0
    scene_monitor.expire(3.0)
    assert not scene_monitor.scene(3.0).obstacles
