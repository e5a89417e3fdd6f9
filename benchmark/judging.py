"""The referee's pass over a benchmark's answers, on every core."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from multiprocessing import get_context

import numpy as np
import pinocchio as pin
import referee
from arms import RobotFiles
from contenders import Answer, Arm
from problems import Problem

PATH_STEP = referee.COLLISION_STEP / 4  # rad between the samples of a peer's path, of which the referee picks its own


class QuickReferee(referee.Referee):
    """The same samples and the same pairs. Pinocchio's broad phase passes over pairs whose bounding boxes are apart."""

    def set_scene(self, scene: dict) -> None:
        super().set_scene(scene)
        self.broad_phase = pin.BroadPhaseManager_DynamicAABBTreeCollisionManager(
            self.model, self.world, self.world_data
        )

    def contact(self, positions: dict[str, float]) -> str | None:
        if pin.computeCollisions(self.model, self.data, self.broad_phase, self._configuration(positions), True):
            return super().contact(positions)
        return None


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
