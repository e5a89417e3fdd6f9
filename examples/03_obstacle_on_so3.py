"""Turn a body from one attitude to another, and keep 0.4 rad from an attitude that lies right on the way."""

import matplotlib.pyplot as plt
import numpy as np

from ep_planner.geometry import SO3
from ep_planner.reduction import Obstacle, System

start, goal, forbidden = SO3.identity, SO3.exp([2.0, 0.0, 0.0]), SO3.exp([1.0, 0.0, 0.0])
system = System(SO3, Obstacle(forbidden, clearance=0.4), inertia=[2.0, 3.0, 4.0])
motion = system.connect(start, goal, duration=1.0, refine=True)
print(f"action {motion.action:.4f}, clearance {system.clearance(motion)[0]:.3f} rad")

for label, q in (("geodesic", SO3.interpolate(start, goal, motion.times)), ("least action", motion.q)):
    plt.plot(motion.times, np.linalg.norm(SO3.difference(q, forbidden), axis=1), label=label)
plt.axhspan(0.0, 0.4, color="0.85", label="forbidden")
plt.legend()
plt.gca().set(xlabel="time (s)", ylabel="angle to the obstacle (rad)", title="An obstacle on SO(3)")
plt.savefig("obstacle_on_so3.png")
