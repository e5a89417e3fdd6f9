"""Random trajectories, and the truth about a trajectory by Pinocchio."""

from types import SimpleNamespace

import numpy as np
import pinocchio as pin
from scipy.interpolate import BPoly
from scipy.spatial.transform import Rotation

import ep_planner as ep
from fuzz.draws import spread

SAMPLES = 400


def _quintics(trajectory):
    """As a controller draws them, then their first three derivatives."""
    q, v, a = trajectory.positions, trajectory.velocities, trajectory.accelerations
    h = np.diff(trajectory.times)[:, None]
    head = [q[:-1], q[:-1] + v[:-1] * h / 5, q[:-1] + 2 * v[:-1] * h / 5 + a[:-1] * h * h / 20]
    tail = [q[1:] - 2 * v[1:] * h / 5 + a[1:] * h * h / 20, q[1:] - v[1:] * h / 5, q[1:]]
    curve = BPoly(np.array(head + tail), trajectory.times)
    return [curve, *(curve.derivative(order) for order in (1, 2, 3))]


class Motion:
    """A trajectory in Pinocchio's coordinates, finely sampled. `positions` holds the joints that it leaves out."""

    def __init__(self, arm, trajectory, positions):
        self.arm, self.trajectory, self.positions, self.data = arm, trajectory, positions, arm.model.createData()
        joints, knots = [arm.joints[name] for name in trajectory.joint_names], trajectory.times
        self.curves = _quintics(trajectory) if all(j.nq == j.nv for j in joints) else None  # no quaternions
        self.rates = np.hstack([np.repeat(joint.rates[:, None], joint.nv, axis=1) for joint in joints])
        self.lower, self.upper = np.hstack([j.lower for j in joints]), np.hstack([j.upper for j in joints])
        self._map_to_pinocchio()
        per_segment = max(SAMPLES // (len(knots) - 1), 8)
        self.times = np.r_[np.linspace(knots[:-1], knots[1:], per_segment, endpoint=False).T.ravel(), knots[-1]]
        self.frames = np.array([self._frames_at(q) for q in self.q(self.times)])

    def _map_to_pinocchio(self):
        """Pinocchio's q is Gq q + offset. Its v is Gv v, where the joints that are left out come last in v."""
        arm, model, names = self.arm, self.arm.model, list(self.trajectory.joint_names)
        every = names + [name for name in arm.joints if name not in names]
        q_at, v_at = (np.cumsum([0] + [getattr(arm.joints[name], n) for name in every]) for n in ("nq", "nv"))
        Gq, self.Gv, self.offset = np.zeros((model.nq, q_at[-1])), np.zeros((model.nv, v_at[-1])), np.zeros(model.nq)
        self.moved = [0]  # for each of Pinocchio's joints, the nearest above it that moves
        for i, (leader, k, gain, offset) in enumerate(arm.drives, 1):
            j, q, v = model.joints[i], q_at[every.index(leader)] + k, v_at[every.index(leader)] + k
            Gq[j.idx_q : j.idx_q + j.nq, q : q + j.nq] = gain * np.eye(j.nq)
            self.Gv[j.idx_v : j.idx_v + j.nv, v : v + j.nv] = gain * np.eye(j.nv)
            self.offset[j.idx_q] = offset
            self.moved.append(i if leader in names else self.moved[model.parents[i]])
        own = q_at[len(names)]
        self.offset += Gq[:, own:] @ np.hstack([[], *(self.positions[name] for name in every[len(names) :])])
        self.Gq = Gq[:, :own]
        self.efforts = np.hstack([[arm.joints[name].effort] * arm.joints[name].nv for name in every])

    def _frames_at(self, q):
        pin.forwardKinematics(self.arm.model, self.data, q)
        return [T.homogeneous for T in self.data.oMi]

    def state(self, t, order=0):
        return self.curves[order](t) if self.curves else self.trajectory.sample(t)[order]

    def q(self, t):
        return self.state(t) @ self.Gq.T + self.offset

    def moved_links(self):
        return [link for link, (joint, _) in self.arm.mounts.items() if self.moved[joint]]

    def poses(self, body, t=None):
        """(n, 4, 4) at the samples, or at one time."""
        if body.twist:
            origin, linear, angular, _, _ = body.twist
            times = self.times if t is None else np.array([t])
            moves = np.tile(np.eye(4), (len(times), 1, 1))
            moves[:, :3, :3] = Rotation.from_rotvec(times[:, None] * angular).as_matrix()
            moves[:, :3, 3] = origin + times[:, None] * linear - moves[:, :3, :3] @ origin
            return moves @ body.at.homogeneous
        if t is None:
            return self.frames[:, body.joint] @ body.at.homogeneous
        if body.joint:
            pin.forwardKinematics(self.arm.model, self.data, self.q(t))
        return (self.data.oMi[body.joint] * body.at).homogeneous[None]

    def link_poses(self, link):
        joint, T = self.arm.mounts[link]
        return self.frames[:, joint] @ T.homogeneous

    def rate_shares(self):
        """Of the limits on velocity, acceleration and jerk."""
        t = np.r_[self.times, np.nextafter(self.trajectory.times[1:], 0)]
        if self.curves:
            jerks = self.state(t, 3)
        else:
            jerks = np.diff(self.state(self.times, 2), axis=0) / np.diff(self.times)[:, None]
        rates = self.state(t, 1), self.state(t, 2), jerks
        return np.array([(np.abs(rate) / limit).max() for rate, limit in zip(rates, self.rates, strict=True)])

    def overshoot(self):
        """How far any joint passes its range; negative if none does."""
        q = self.state(self.times)
        return np.maximum(q - self.upper, self.lower - q).max()

    def torque_shares(self, link=None, payload=None):
        """Of the effort limits, in motion and at rest; with a payload, only what that adds."""
        model = self.arm.model.copy()
        if link:
            joint, T = self.arm.mounts[link]
            for i in range(model.njoints):
                model.inertias[i] = pin.Inertia.Zero()
            model.inertias[joint] = T.act(pin.Inertia(payload.mass, np.array(payload.centre), np.zeros((3, 3))))
        data, G, rest = model.createData(), self.Gv[:, : self.rates.shape[1]], np.zeros(model.nv)
        states = zip(self.q(self.times), self.state(self.times, 1) @ G.T, self.state(self.times, 2) @ G.T, strict=True)
        rows = [pin.rnea(model, data, q, *rates).copy() for q, v, a in states for rates in ((v, a), (rest, rest))]
        return np.array(rows) @ self.Gv / self.efforts

    def top_speed(self, link):
        return (np.linalg.norm(np.diff(self.link_poses(link)[:, :3, 3], axis=0), axis=1) / np.diff(self.times)).max()

    def errors(self, goal):
        """From a PoseGoal: positions and angles at the samples."""
        T = np.linalg.inv(goal.pose.matrix) @ self.link_poses(goal.link) @ goal.offset.matrix
        turn = Rotation.from_matrix(T[:, :3, :3])
        return np.abs(T[:, :3, 3]), np.abs(turn.as_rotvec() if goal.rotation_vector else turn.as_euler("XYZ"))

    def request(self):
        """One to certify it with."""
        return ep.Request(self.positions, ep.JointGoal(self.positions))

    def paced(self, share):
        """The same path, timed so that the tightest rate reaches this share of its limit."""
        slow, old = ((self.rate_shares() / share) ** (1 / np.arange(1, 4))).max(), self.trajectory
        rates = old.velocities / slow, old.accelerations / slow**2
        return ep.Trajectory(old.joint_names, old.times * slow, old.positions, *rates)


def standing(arm, positions):
    """The robot at rest, for the truth alone."""
    q, rest = np.hstack([positions[name] for name in arm.joints]), np.zeros((2, sum(j.nv for j in arm.joints.values())))
    still = SimpleNamespace(joint_names=tuple(arm.joints), times=np.arange(2.0), positions=np.array([q, q]))
    still.velocities = still.accelerations = rest
    still.sample = lambda t: (np.broadcast_to(q, (*np.shape(t), len(q))),)
    return Motion(arm, still, positions)


def random_motion(rng, arm):
    """One within the limits: wild quintics where every joint has one coordinate, else a plan with no obstacles."""
    positions = arm.random_positions(rng, 0.5)
    names = [str(name) for name in rng.permutation(list(arm.joints)) if rng.random() < 0.85] or list(arm.joints)
    joints = [arm.joints[name] for name in names]
    if any(joint.nq > 1 for joint in joints):
        goals = [arm.random_positions(rng) for _ in range(int(rng.integers(1, 3)))]
        goals = [ep.JointGoal({name: goal[name] for name in names}) for goal in goals]
        request = ep.Request(positions, goals[0], via=goals[1:])
        return Motion(arm, arm.planner(torque_limits=False).plan(request, arm.open_scene()), positions)
    count, size = int(rng.choice([2, 2, 3, 5, 12])), spread(rng, 0.05, 3)
    t = np.r_[0, np.cumsum([spread(rng, 0.2, 1.5) for _ in range(count - 1)])]
    q, v, a = size * rng.normal(size=(3, count, len(names))) * np.array([rng.choice([0, 0.1, 1]), 2, 8])[:, None, None]
    q[0], start = 0, np.array([positions[name] for name in names])
    swing = np.abs(BPoly.from_derivatives(t, np.stack([q, v, a], axis=1))(np.linspace(0, t[-1], 50 * count))).max(0)
    room = np.minimum(np.hstack([j.upper for j in joints]) - start, start - np.hstack([j.lower for j in joints]))
    shrink = np.minimum(1, 0.9 * room / swing)
    wild = Motion(arm, ep.Trajectory(names, t, start + q * shrink, v * shrink, a * shrink), positions)
    return Motion(arm, wild.paced(0.9), positions)
