"""Each shipped configuration on its vendor's own description, with random plans that the referee judges.

With those packages sourced, in `test`: python vendors.py COUNT [NAME:MODEL ...], such as 20 ur:ur10e kuka:kr6_r900_2
"""

import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import yaml
from arms import CHECKOUT, points, request_message
from random_problems import free_posture
from referee import Referee

import ep_planner as ep
from ep_planner.formats.request import request_from_message
from ep_planner.formats.resources import find_package, find_resource
from ep_planner.formats.xacro_files import expand_xacro
from ep_planner.ros.inputs.robot_description import read_robot

MODELS = ("ur:ur5e", "franka:fr3", "fanuc:crx10ia", "yaskawa:gp8", "kinova:gen3", "kuka:kr6_r900_2")
GRIPPERS = {"franka": {"fr3_finger_joint1": 0.04}, "kinova": {"robotiq_85_left_knuckle_joint": 0.0}}  # open


def description(name, model):
    """What the vendor's driver publishes as robot_description."""
    here = find_package({"yaskawa": "motoman_resources", "kuka": "kuka_resources"}.get(name, "ep_planner"), CHECKOUT)
    if name in ("yaskawa", "kuka"):  # a model's support package is not always named after it
        return expand_xacro(next(here.parent.glob(f"*_support/urdf/{model}.*xacro")), {})[0]
    address, arguments = {
        "ur": ("ur_description/urdf/ur.urdf.xacro", {"name": "ur", "ur_type": model}),
        "franka": ("franka_description/robots/fr3/fr3.urdf.xacro", {}),
        "fanuc": (f"fanuc_hardware_interface/robot/{model}.urdf.xacro", {"robot_ip": "127.0.0.1"}),
        "kinova": ("kortex_description/robots/gen3.xacro", {"dof": "7", "gripper": "robotiq_2f_85"}),
    }[name]
    return expand_xacro(find_resource(f"package://{address}", None), arguments)[0]


def referee_for(urdf, parameters):
    tree = ElementTree.fromstring(urdf)
    for mesh in tree.iterfind("link/collision/geometry/mesh"):
        mesh.set("filename", str(find_resource(mesh.get("filename"), None)))
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "robot.urdf"), Path(folder, "robot.srdf")
        files[0].write_bytes(ElementTree.tostring(tree))
        files[1].write_text(expand_xacro(find_resource(parameters["srdf"], None), {})[0])
        return Referee(*files, find_resource(parameters["limits"], None))


def posture(referee, names, random):
    """A UR's upper arm cannot swing through its base, so it is kept above that."""
    while dict(zip(names, q := free_posture(referee, names, random), strict=True)).get("shoulder_lift_joint", 0) > 0:
        pass
    return q


def check(name, model, count):
    """Prints what happened, and returns whether every problem got a plan that the referee accepts."""
    given = yaml.safe_load((CHECKOUT / "config" / f"{name}.yaml").read_text())["/**/ep_planner"]["ros__parameters"]
    urdf, random, faults = description(name, model), np.random.default_rng(0), []
    robot, referee = read_robot(urdf, "", given["srdf"], given["limits"]), referee_for(urdf, given)
    planner, names = ep.Planner(robot, ep.Options(time_limit=5.0)), robot.groups[given["group"]]
    assert given["tool_link"] in robot.links and not robot.assumed_limits.keys() & set(names)
    referee.posture = gripper = GRIPPERS.get(name, {})
    for _ in range(count):
        message = request_message(names, *(posture(referee, names, random) for _ in "ab"), group_name=given["group"])
        message["start_state"]["joint_state"]["name"] += gripper.keys()
        message["start_state"]["joint_state"]["position"] += gripper.values()
        try:
            faults += referee.judge(message, *points(planner.plan(request_from_message(message)))).faults
        except ep.Error as error:
            faults.append(f"refused: {error}")
    print(f"{name}:{model}: {count} problems, {len(faults)} faults", *faults[:3], sep="\n  ", flush=True)
    return not faults


if __name__ == "__main__":
    verdicts = [check(*choice.split(":"), int(sys.argv[1])) for choice in sys.argv[2:] or MODELS]
    sys.exit(not all(verdicts))
