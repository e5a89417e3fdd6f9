"""The referee's pass over a benchmark's answers, on every core."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path

import coal
import numpy as np
import pinocchio as pin
import referee
from arms import RobotFiles
from contenders import Answer, Arm
from problems import Problem

BroadPhase = pin.BroadPhaseManager_DynamicAABBTreeCollisionManager
NEAR = 1e-4  # m, far above the error of coal's tests
PATH_STEP = referee.COLLISION_STEP / 4  # rad between the samples of a peer's path, of which the referee picks its own


class QuickReferee(referee.Referee):
    """The referee's verdicts, on the same samples and pairs, without testing triangles that cannot be touching.

    Pinocchio's broad phase passes over pairs whose boxes are apart, and convex hulls stand in for the meshes. A pair
    whose hulls come near is measured along the whole path; if its meshes do too, each sample is tested.
    """

    def __init__(self, *files: Path) -> None:
        self.hull_of: dict[int, coal.ConvexBase] = {}
        super().__init__(*files)
        for index, item in enumerate(self.links.geometryObjects):
            if isinstance(item.geometry, coal.BVHModelBase):
                item.geometry.buildConvexHull(False, "Qt")
                self.hull_of[index] = item.geometry.convex

    def set_scene(self, scene: dict) -> None:
        super().set_scene(scene)
        self.broad_phase = BroadPhase(self.model, self.world, self.world_data)

    def contact(self, positions: dict[str, float]) -> str | None:
        if pin.computeCollisions(self.model, self.data, self.broad_phase, self._configuration(positions), True):
            return super().contact(positions)
        return None

    def first_contact(self, start: dict[str, float], names: list[str], path: np.ndarray) -> tuple[int, str] | None:
        postures = [start | dict(zip(names, q, strict=True)) for q in path[referee.contact_samples(path)].tolist()]
        if super().first_contact(start, names, path[:1]) or self._comes_near([*map(self._configuration, postures)]):
            return super().first_contact(start, names, path)
        return None

    def _comes_near(self, configurations: list[np.ndarray]) -> bool:
        hulls = self.world.copy()
        for index, hull in self.hull_of.items():
            hulls.geometryObjects[index].geometry = hull
        tests = hulls.createData()
        for request in tests.collisionRequests:
            request.security_margin = NEAR
        broad_phase = BroadPhase(self.model, hulls, tests)
        for q in configurations:
            if pin.computeCollisions(self.model, self.data, broad_phase, q, True):
                for index, pair in enumerate(hulls.collisionPairs):
                    if tests.activeCollisionPairs[index] and pin.computeCollision(hulls, tests, index):
                        bodies = self._bodies((pair.first, pair.second), configurations)
                        if referee.least_distance(*bodies, NEAR) < NEAR:
                            return True
                        tests.deactivateCollisionPair(index)
        return False


def judge_all(arm: Arm, cases: list[tuple[Problem, Answer]]) -> Iterator[list[str]]:
    """Each answer's faults. A trajectory gets every check; a peer's path, which promises less, only that of contact."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield from pool.map(_faults, repeat(arm), cases, chunksize=8)


@cache
def _referee(files: RobotFiles) -> QuickReferee:
    return QuickReferee(*files)


def _faults(arm: Arm, case: tuple[Problem, Answer]) -> list[str]:
    (problem, answer), judge = case, _referee(arm.files)
    judge.set_scene(problem.scene)
    if answer.trajectory:
        return judge.judge(problem.request, *answer.trajectory).faults
    along = referee.arc_lengths(answer.path)
    fine = np.union1d(np.arange(0, along[-1], PATH_STEP), along)
    path = np.column_stack([np.interp(fine, along, joint) for joint in answer.path.T])
    found = judge.first_contact(problem.start, arm.joints, path)
    return [f"collision: {found[1]}"] if found else []
