"""Pinocchio's torques along the controller's curve, with no code of ep_planner."""

import numpy as np
import pinocchio as pin
from referee import controller_ticks


class TorqueReferee:
    """A URDF of single-axis joints, with loads: each a link, a mass, and a centre and a tensor in that link's frame."""

    def __init__(self, urdf, *loads):
        self.model = model = pin.buildModelFromUrdf(str(urdf))
        for link, mass, centre, rotational in loads:
            frame = model.frames[model.getFrameId(link, pin.BODY)]
            body = pin.Inertia(mass, np.array(centre, float), np.array(rotational, float))
            model.appendBodyToJoint(frame.parentJoint, body, frame.placement)
        self.data, self.names, self.limits = model.createData(), list(model.names[1:]), model.effortLimit.copy()

    def at(self, names, q, v, a, others=()):
        """(n, every joint) torques at rows of the named joints' states. The rest stand at `others`, or at zero."""
        model, states = self.model, np.zeros((3, len(q), len(self.names)))
        states[0] = [dict(others).get(name, 0.0) for name in self.names]
        states[:, :, [self.names.index(name) for name in names]] = q, v, a
        zero = pin.neutral(model)
        rows = zip(*states, strict=True)
        return np.array([pin.rnea(model, self.data, pin.integrate(model, zero, q), v, a).copy() for q, v, a in rows])

    def along(self, names, times, q, v, a, others=()):
        """The times of every millisecond and within every segment, and the torques then."""
        spline, ticks = controller_ticks(times, q, v, a)
        return ticks, self.at(names, *(spline(ticks, order) for order in range(3)), others)

    def measure(self, *points, others=()):
        """The greatest share of its limit that any joint reaches, and ∫ |τ|² dt."""
        ticks, torques = self.along(*points, others)
        squares = np.square(torques).sum(axis=1)
        return (np.abs(torques) / self.limits).max(), (squares[1:] + squares[:-1]) @ np.diff(ticks) / 2
