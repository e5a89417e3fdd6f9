"""`ik` and `check` on the MotionBenchMaker robots, beside other solvers and beside Pinocchio with coal.

    python benchmark/everyday.py FOLDER [--count 10000] [--only ik|check]

Solvers that are installed join in: pip install cartan-bindings optik-py roboticstoolbox-python
Times are processor time. Every answer is judged by Pinocchio.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin
from problems import ROBOTS, TOOLS, load_problems

# isort: split
from arms import RobotFiles
from random_problems import free_posture
from referee import Referee
from ur_branches import ur_branches

import ep_planner as ep
from ep_planner.formats.scene import scene_from_message

TOLERANCE = 1e-4  # m and rad
RESTARTS = 1000
BLOCK = 500  # poses that each solver takes in turn, so that all see the same load on the machine

Solver = Callable[[np.ndarray], Callable[[], list]]  # from (n, 4, 4) poses to the call that is timed


def timed(call: Callable[[], object]) -> tuple[float, object]:
    began = time.process_time()
    result = call()
    return time.process_time() - began, result


def tool_pose(referee: Referee, tool: str, q: np.ndarray) -> pin.SE3:
    pin.framesForwardKinematics(referee.model, referee.data, np.asarray(q, float))
    return referee.data.oMf[referee.model.getFrameId(tool)].copy()


def pose_rows(poses: np.ndarray) -> np.ndarray:
    return np.array([pin.SE3ToXYZQUAT(pin.SE3(pose)) for pose in poses])


def chain_urdf(urdf: Path, tool: str, folder: Path) -> Path:
    """The joints from the root to the tool and nothing else, since the other solvers take serial chains."""
    above = {joint.find("child").get("link"): joint for joint in ElementTree.parse(urdf).findall("joint")}
    links, joints = [tool], []
    while joint := above.get(links[0]):
        links, joints = [joint.find("parent").get("link"), *links], [joint, *joints]
    chain = ElementTree.Element("robot", name="chain")
    chain.extend([*(ElementTree.Element("link", name=name) for name in links), *joints])
    ElementTree.ElementTree(chain).write(folder / "chain.urdf")
    return folder / "chain.urdf"


def our_solvers(planner: ep.Planner, tool: str, start: np.ndarray) -> Iterator[tuple[str, Solver]]:
    named = dict(zip(planner.robot.joint_names, start.tolist(), strict=True))

    def array(poses):
        rows = pose_rows(poses)
        return lambda: planner.ik(ep.PoseGoal(tool, ep.Pose()), named, count=1, poses=rows)

    def one_by_one(poses):
        goals = [ep.PoseGoal(tool, ep.Pose.from_matrix(pose)) for pose in poses]
        return lambda: [planner.ik(goal, named, count=1) for goal in goals]

    yield from (("ep_planner, an array", array), ("ep_planner, one by one", one_by_one))


def other_solvers(urdf: Path, root: str, tool: str, start: np.ndarray) -> Iterator[tuple[str, Solver]]:
    if find_spec("cartan"):
        import cartan

        chain, config = cartan.load_urdf(urdf).chain, cartan.IkConfig(max_total_work_units=20_000)

        def by_cartan(poses):
            targets = [cartan.SE3.from_matrix(pose) for pose in poses]
            return lambda: [[cartan.solve_ik_speed(chain, target, start, config).q] for target in targets]

        yield "cartan", by_cartan
    if find_spec("optik"):
        import optik

        arm = optik.Robot.from_urdf_file(str(urdf), root, tool)
        settings, seed = optik.SolverConfig(tol_f=1e-10, max_time=0.0, max_restarts=RESTARTS), start.tolist()
        arm.set_parallelism(1)

        def by_optik(poses):
            targets = poses.tolist()
            return lambda: [(arm.ik(settings, target, seed) or [])[:1] for target in targets]

        yield "OptIK", by_optik
    if find_spec("roboticstoolbox"):
        import roboticstoolbox

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            ets = roboticstoolbox.Robot.URDF(str(urdf)).ets(end=tool)

        def by_toolbox(poses):
            return lambda: [[ets.ik_LM(pose, q0=start, slimit=RESTARTS, tol=1e-10, k=0.1)[0]] for pose in poses]

        yield "Robotics Toolbox, ik_LM", by_toolbox


def is_solved(referee: Referee, tool: str, pose: np.ndarray, answers: list) -> bool:
    if not len(answers):
        return False
    q = np.array(list(answers[0].values()) if isinstance(answers[0], dict) else answers[0])
    within = (referee.model.lowerPositionLimit <= q).all() and (q <= referee.model.upperPositionLimit).all()
    return within and np.abs(pin.log6(tool_pose(referee, tool, q).actInv(pin.SE3(pose))).vector).max() < TOLERANCE


def compare_ik(name: str, files: RobotFiles, count: int) -> None:
    planner, referee, random, tool = ep.Planner(files.load()), files.referee(), np.random.default_rng(0), TOOLS[name]
    joints, model = planner.robot.joint_names, referee.model
    poses = np.array(
        [tool_pose(referee, tool, free_posture(referee, joints, random)).homogeneous for _ in range(count)]
    )
    start = (model.lowerPositionLimit + model.upperPositionLimit) / 2 + 0.1
    with tempfile.TemporaryDirectory() as folder:
        others = other_solvers(chain_urdf(files.urdf, tool, Path(folder)), planner.robot.root_link, tool, start)
        solvers = dict([*our_solvers(planner, tool, start), *others])
    seconds, solved = dict.fromkeys(solvers, 0.0), dict.fromkeys(solvers, 0)
    for block in np.split(poses, range(BLOCK, count, BLOCK)):
        for label, solver in solvers.items():
            solver(block[:1])()
            took, answers = timed(solver(block))
            seconds[label] += took
            solved[label] += sum(is_solved(referee, tool, *case) for case in zip(block, answers, strict=True))
    for label in solvers:
        print(f"{name}  {label:26} {solved[label]} of {count} solved, {1e6 * seconds[label] / count:7.1f} µs each")
    if name == "ur5":
        count_branches(planner, referee, poses, dict(zip(joints, start, strict=True)))


def count_branches(planner: ep.Planner, referee: Referee, poses: np.ndarray, start: dict) -> None:
    """Against the closed form. Branches that collide, or lie within 0.001 rad of another, do not count."""
    goal, rows = ep.PoseGoal(TOOLS["ur5"], ep.Pose()), pose_rows(poses)
    seconds, answers = timed(lambda: planner.ik(goal, start, poses=rows))
    wanted = missed = eights = 0
    for pose, states in zip(poses, answers, strict=True):
        branches = ur_branches(referee.model, TOOLS["ur5"], pose)
        branches = [q for q in branches if not referee.contact(dict(zip(start, q, strict=True)))]
        found = np.array([list(state.values()) for state in states]).reshape(-1, 6)
        apart = [np.abs(np.angle(np.exp(1j * (found - q)))).max(axis=1).min(initial=np.inf) for q in branches]
        wanted, missed, eights = (
            wanted + len(branches),
            missed + sum(x > 2e-3 for x in apart),
            eights + (len(apart) == 8),
        )
    each = f"{1e6 * seconds / len(poses):.0f} µs a pose"
    print(f"ur5  {wanted - missed} of {wanted} free branches found, {each}; {eights} poses have eight")


def compare_check(name: str, files: RobotFiles, count: int) -> None:
    planner, referee, random = ep.Planner(files.load()), files.referee(), np.random.default_rng(0)
    problems, model = load_problems(files.urdf.parent, every=50), referee.model
    totals = np.zeros(7)
    for problem in problems:
        referee.set_scene(problem.scene)
        q = random.uniform(model.lowerPositionLimit, model.upperPositionLimit, (count // len(problems), model.nq))
        totals += check_in_scene(planner, referee, scene_from_message(problem.scene), q)
    states, wrong, cautious, ours, theirs, our_distances, their_distances = totals
    print(f"{name}  of {states:.0f} states, {wrong:.0f} touch but are valid, and {cautious:.0f} are the reverse")
    for what, us, them in (("valid", ours, theirs), ("clearance", our_distances, their_distances)):
        print(
            f"{name}  {what:9} {1e6 * us / states:6.1f} µs; coal {1e6 * them / states:7.1f} µs: {them / us:.1f} times"
        )


def check_in_scene(planner: ep.Planner, referee: Referee, scene: ep.Scene, q: np.ndarray) -> list[float]:
    """coal's distances take milliseconds, so they are timed on every fiftieth state."""
    world = referee.model, referee.data, referee.world, referee.world_data
    assert planner.check(q[0], scene).clearance >= 0
    ours, result = timed(lambda: planner.check(q, scene))
    our_distances = ours + timed(lambda: result.clearance)[0]
    theirs, touching = timed(lambda: np.array([pin.computeCollisions(*world, row, True) for row in q]))
    their_distances = timed(lambda: [pin.computeDistances(*world, row) for row in q[::50]])[0] * len(q) / len(q[::50])
    wrong, cautious = (result.valid & touching).sum(), (~result.valid & ~touching).sum()
    return [len(q), wrong, cautious, ours, theirs, our_distances, their_distances]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--only", choices=("ik", "check"))
    arguments = parser.parse_args()
    for what, compare in (("ik", compare_ik), ("check", compare_check)):
        for name in ROBOTS if arguments.only in (None, what) else ():
            compare(name, RobotFiles.in_folder(arguments.folder / name), arguments.count)


if __name__ == "__main__":
    main()
