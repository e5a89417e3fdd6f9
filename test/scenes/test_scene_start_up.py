"""Once warm, no scene makes anything compile or load."""

import subprocess
import sys

FIRST_USE = """
import gc, sys
import numpy as np
from numba.core.registry import CPUDispatcher
import ep_planner as ep

def kernels():
    return sum(len(item.overloads) for item in gc.get_objects() if issubclass(type(item), CPUDispatcher))

planner = ep.Planner(ep.load_robot(*sys.argv[1:]), ep.Options(time_limit=60))
planner.warm_up()
ready = kernels()
start = dict(zip(planner.robot.joint_names, [-1, 0, 1, 0, 0, 0]))
corners, faces = np.eye(4, 3, dtype=np.float32), np.array([[0, 1, 2], [0, 3, 1], [1, 3, 2], [2, 3, 0]], np.uint8)
scene = ep.Scene()
scene.attach("part", "tool0", ep.Mesh(corners * np.random.uniform(0.01, 0.02), faces))
scene.attach("tip", "tool0", ep.Cone(0.001, 0.01))
scene.add("mesh", ep.Mesh(np.asfortranarray(corners), faces), ep.Pose((2, 0, 0)))
scene.add("cloud", ep.PointCloud(planner.filter_points((corners + 2)[::2], start, scene, margin=1), radius=0))
scene.add("dots", ep.PointCloud(np.asfortranarray(corners + 3, np.int16)))
scene.add("voxels", ep.Voxels([[0, 3, 0]], 1))
scene.add("floor", ep.Plane())
scene.pad("tool0", 0.01)
planner.plan(ep.Request(start, ep.JointGoal({"shoulder_pan": 1})), scene)
scene.add("block", ep.Box(1, 1, 1))
try:
    planner.plan(ep.Request(start, ep.JointGoal({"shoulder_pan": 1})), scene)
except ep.PlanningError as error:
    print(ready > 0, kernels() - ready, "deep" in str(error))
"""


def test_the_first_mesh_cloud_and_load_compile_nothing(demo_files):
    run = subprocess.run([sys.executable, "-c", FIRST_USE, *demo_files], capture_output=True, text=True, check=False)
    assert run.stdout.split() == ["True", "0", "True"], run.stderr
