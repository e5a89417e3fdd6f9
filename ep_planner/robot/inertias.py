"""The spatial inertia that each frame of a `kinematics.Tree` carries, as one flat array.

It has shape (F, 5, 3). Rows 0 to 2 hold the rotational inertia about the frame's origin, row 3 the mass times the
centre of mass, and [4, 0] the mass. So inertias add and scale as arrays do. A group's tree has the frames of the
whole robot's, and takes the same array.
"""

from collections.abc import Iterable

import numpy as np

from ep_planner._jit import Floats
from ep_planner.geometry.inertia import Inertia
from ep_planner.robot.description import Inertial
from ep_planner.robot.flatten import Mount

GRAVITY = (0.0, 0.0, -9.81)  # m/s², in the root link's frame

Mounted = tuple[Mount, Inertia | Inertial]


def frame_inertias(frames: int, bodies: Iterable[Mounted]) -> Floats:
    """The array for these bodies alone. Add a payload's to the robot's."""
    inertias = np.zeros((frames, 5, 3))
    for (frame, T_frame_body), body in bodies:
        rotation = T_frame_body[:3, :3]
        centre = rotation @ body.centre + T_frame_body[:3, 3]
        inertias[frame, :3] += rotation @ np.array(body.rotational) @ rotation.T
        inertias[frame, :3] += body.mass * (centre @ centre * np.eye(3) - np.outer(centre, centre))
        inertias[frame, 3] += body.mass * centre
        inertias[frame, 4, 0] += body.mass
    return inertias
