"""The demo arm in MuJoCo, behind a servo and a late link, and goals for it. Nothing here uses ep_planner."""

from collections import deque
from xml.etree import ElementTree

import mujoco
import numpy as np
from arms import DEMO_ARM, DEMO_JOINTS

STEP = 0.001  # s
SERVO_LAG = 0.008  # s, of a first-order filter on the commanded positions
BANDWIDTH = 60.0  # rad/s, of the servo's three poles
MODEL_ERROR = 0.1  # the share of gravity and the other bias forces that the servo does not foresee
ENCODER_NOISE = 3e-5  # rad, the standard deviation
DELAY = (0.004, 0.016)  # s, the least and the most that a message takes
FLOOR, BOX, PARKED = ((3.0, 3.0, 0.1), (0.0, 0.0, -0.051)), (0.12, 0.12, 0.12), (0.0, 0.0, 5.0)
POSTURES = np.array([(-2.5, -0.2, 0.5, -1.5, -2.0, -2.0), (2.5, 0.9, 1.8, 0.5, -1.0, 2.0)])


def load_model():
    spec = mujoco.MjSpec.from_file(str(DEMO_ARM / "demo_arm.urdf"))
    spec.compiler.fusestatic, spec.option.timestep = False, STEP
    for pair in ElementTree.parse(DEMO_ARM / "demo_arm.srdf").iterfind("disable_collisions"):
        spec.add_exclude(bodyname1=pair.get("link1"), bodyname2=pair.get("link2"))
    for joint in spec.joints:
        joint.armature = 0.1
    cuboid = mujoco.mjtGeom.mjGEOM_BOX
    spec.worldbody.add_geom(name="floor", type=cuboid, size=np.divide(FLOOR[0], 2), pos=FLOOR[1])
    spec.worldbody.add_body(mocap=True, pos=PARKED).add_geom(name="box", type=cuboid, size=np.divide(BOX, 2))
    return spec.compile()


class Link:
    """Delivers messages in order, each after a random delay."""

    def __init__(self, random):
        self._random, self._messages = random, deque()

    def send(self, message, now):
        self._messages.append((now + self._random.uniform(*DELAY), message))

    def arrived(self, now):
        while self._messages and self._messages[0][0] <= now:
            yield self._messages.popleft()[1]


class MujocoArm:
    """
    Attributes:
        contacts: the steps in which MuJoCo found any.
        worst_error: rad between a joint and its command.
    """

    def __init__(self, positions, random):
        self.model, self.random = load_model(), random
        self.data, self._trial = mujoco.MjData(self.model), mujoco.MjData(self.model)
        assert tuple(self.model.joint(i).name for i in range(self.model.njnt)) == DEMO_JOINTS
        self.data.qpos[:] = self._filtered = self._command = np.array(positions)
        self._integral, self._most_torque = np.zeros(6), self.model.jnt_actfrcrange[:, 1]
        mujoco.mj_forward(self.model, self.data)
        self._unforeseen_at_start = MODEL_ERROR * self.data.qfrc_bias  # as a servo that has long been holding it
        self.contacts, self.worst_error = 0, 0.0

    def follow(self, positions, seconds):
        """Run the servo and the physics for so long, with the command ramping to these positions."""
        data, torques, steps = self.data, np.zeros(6), round(seconds / STEP)
        for command in np.linspace(self._command, positions, steps + 1)[1:]:
            velocity = (command - self._filtered) / SERVO_LAG
            self._filtered = self._filtered + STEP * velocity
            error = self._filtered - data.qpos
            self._integral += STEP * error
            wanted = BANDWIDTH * (3 * (velocity - data.qvel) + 3 * BANDWIDTH * error + BANDWIDTH**2 * self._integral)
            mujoco.mj_mulM(self.model, data, torques, wanted)
            torques += (1 - MODEL_ERROR) * data.qfrc_bias + self._unforeseen_at_start
            data.qfrc_applied[:] = np.clip(torques, -self._most_torque, self._most_torque)
            mujoco.mj_step(self.model, data)
            self.contacts += data.ncon > 0
        self._command, self.worst_error = positions, max(self.worst_error, np.abs(positions - data.qpos).max())

    def encoders(self):
        return (self.data.qpos + self.random.normal(0.0, ENCODER_NOISE, 6)).tolist()

    def block(self, joint):
        """With more friction than the servo can overcome."""
        self.model.dof_frictionloss[DEMO_JOINTS.index(joint)] = 1e4

    def place_box(self, position):
        self.data.mocap_pos[0] = position

    def random_goal(self):
        """Positions that are well clear of the floor, and in which the arm does not touch itself."""
        while True:
            goal = self.random.uniform(*POSTURES)
            if self._gap(goal, "floor") > 0.06 and not self._trial.ncon and np.abs(goal - self.data.qpos)[0] > 1.5:
                return goal.tolist()

    def place_in_the_way(self, goal):
        """Where the box would block the direct way, and leave room at both ends; None if there is no such place."""
        way = np.linspace(self.data.qpos, goal, 11)
        self._gap(way[6], "floor")
        self._trial.mocap_pos[0] = position = self._trial.body("tool0").xpos.copy()
        is_clear = min(self._gap(q, "box") for q in (*way[:3], way[-1])) > 0.08
        self._trial.mocap_pos[0] = PARKED
        return tuple(position.tolist()) if is_clear else None

    def _gap(self, positions, obstacle):
        model, self._trial.qpos[:] = self.model, positions
        mujoco.mj_forward(model, self._trial)
        moving = np.flatnonzero(model.body_dofadr[model.body_weldid[model.geom_bodyid]] >= 0)
        return min(
            mujoco.mj_geomDistance(model, self._trial, geom, model.geom(obstacle).id, 1.0, None) for geom in moving
        )
