"""A trajectory's clearance along its path, for display. The certificate proves only its minimum."""

from collections.abc import Iterator
from dataclasses import replace

from ep_planner._jit import Floats
from ep_planner.collision.scene import Scene, with_attached, without_motion
from ep_planner.execution.goal import Plan
from ep_planner.planning.planner import Planner
from ep_planner.planning.replanning import collision_checker
from ep_planner.robot.bodies import measure

PRECISION = 0.05  # of a distance


def clearance_profile(planner: Planner, plan: Plan, scene: Scene, times: Floats, enough: float) -> Iterator[float]:
    """At each time, the metres between the moving links and the obstacles' padding, up to `enough`."""
    scene, request, checker = with_attached(scene, plan.request.attached), replace(plan.request, attached={}), None
    for time, q in zip(times.tolist(), plan.trajectory.sample(times)[0], strict=True):
        if checker is None or scene.obstacle_motions:
            checker = collision_checker(planner, plan.trajectory.joint_names, request, without_motion(scene, time))
        chosen = checker.model.pairs[:, 1] >= checker.model.bodies
        world, padding = checker.world._replace(pairs=checker.model.pairs[chosen]), checker.model.padding[chosen]
        distances = measure(world, q, enough + padding.max(initial=0.0), PRECISION)
        yield float((distances - padding).min(initial=enough))
