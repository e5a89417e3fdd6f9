"""A potential of your own: a cart on SE(2) keeps away from a post, which it sees as an advected point."""

import matplotlib.pyplot as plt
import numpy as np

from ep_planner.geometry import SE2
from ep_planner.reduction import VectorPotential, optimal_control


def repulsion(post_in_cart):
    """V, and its derivative by the post's position in the cart's frame."""
    value = 40.0 * np.exp(-8.0 * np.sum(post_in_cart**2))
    return value, -16.0 * value * post_in_cart


def controls(q, twist):
    """Sliding sideways takes three times the effort of driving or turning."""
    return twist * [1.0, 3.0, 1.0]


post = [1.5, 0.1, 0.0]
knots = [[0, 0, 1, 0], [3, 0, 1, 0], [4, 2, 0, 1]]  # x, y, cos, sin
potential = VectorPotential(repulsion, post, is_point=True)
motion, u = optimal_control(SE2, knots, [0.0, 2.0, 3.5], potential, inverse=controls)
print(f"cost {motion.action:.3f}, largest control {np.abs(u).max():.2f}")

figure, (floor, effort) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
floor.quiver(*motion.q[::16].T)
floor.plot(*post[:2], "ro")
floor.set(aspect="equal", title="Round the post, through a knot")
effort.plot(motion.times, u)
effort.legend(["drive", "slide", "turn"])
effort.set(xlabel="time (s)", title="Controls")
figure.savefig("own_potential.png")
