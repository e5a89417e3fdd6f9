"""How much room a trajectory has along its way, for display. The certificate proves only the least."""

from collections.abc import Iterator

import numpy as np

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene, with_attached, without_motion
from ep_planner.execution.goal import Plan
from ep_planner.planning.planner import Planner
from ep_planner.robot.bodies import measure

PRECISION = 0.05  # of a distance


def room_along(planner: Planner, plan: Plan, scene: Scene, times: Floats, enough: float) -> Iterator[float]:
    """At each time, the metres between the moving links and the obstacles' padding, up to `enough`."""
    scene, stage = with_attached(scene, plan.request.attached), None
    for time, q in zip(times.tolist(), plan.trajectory.sample(times)[0], strict=True):
        if stage is None or scene.obstacle_motions:
            stage, _ = planner._stage(plan.trajectory.joint_names, plan.request.start, _later(scene, time))
        pairs = stage.moving.pairs
        chosen = np.setdiff1d(np.flatnonzero(pairs[:, 1] >= len(stage.geometry.owners)), stage.guards)
        padding = stage.padding[chosen]
        distances = measure(stage.world._replace(pairs=pairs[chosen]), q, enough + padding.max(initial=0.0), PRECISION)
        yield float((distances - padding).min(initial=enough))


def _later(scene: Scene, time: float) -> Scene:
    still = without_motion(scene)
    for name, drift in scene.obstacle_motions.items():
        still.move(name, drift.moved(scene.pose_of(name), time))
    return still
