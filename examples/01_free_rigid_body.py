"""A body spun about its middle axis flips over and over: a geodesic of a left-invariant metric on SO(3)."""

import matplotlib.pyplot as plt
import numpy as np

from ep_planner.geometry import SO3
from ep_planner.reduction import System

inertia = np.array([1.0, 2.0, 3.0])  # kg m²
body = System(SO3, inertia=inertia)
motion = body.integrate(SO3.identity, velocity=[0.01, 2.0, 0.01], duration=30.0, steps=3000)

momentum_world = np.einsum("nij,nj->ni", SO3.Ad(motion.q), inertia * motion.velocity)
print(f"the momentum in the world changes by {np.ptp(momentum_world, axis=0).max():.0e} kg m²/s")

plt.plot(motion.times, motion.velocity)
plt.legend(["Ω₁", "Ω₂", "Ω₃"])
plt.gca().set(xlabel="time (s)", ylabel="body velocity (rad/s)", title="Free rigid body")
plt.savefig("free_rigid_body.png")
