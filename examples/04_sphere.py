"""Point a telescope: great circles on S², and the way round a cone that it must not look into."""

import matplotlib.pyplot as plt
import numpy as np

from ep_planner.geometry import S2
from ep_planner.reduction import Obstacle, System

start, sun = S2.from_direction([-1.0, -0.2, 0.6]), S2.from_direction([0.0, 0.0, 1.0])
free, shielded = System(S2), System(S2, Obstacle(sun, clearance=0.35))

for n, target in enumerate(S2.from_direction([[1.0, y, 0.6] for y in (-0.6, 0.0, 0.35, 1.0)])):
    detour = shielded.connect(start, target)
    print(f"target {n}: passes {shielded.clearance(detour)[0]:.3f} rad from the sun")
    plt.plot(*S2.to_direction(free.connect(start, target).q)[:, :2].T, ":", color=f"C{n}")
    plt.plot(*S2.to_direction(detour.q)[:, :2].T, color=f"C{n}")

plt.gca().add_patch(plt.Circle((0, 0), np.sin(0.35), color="0.85"))
plt.gca().add_patch(plt.Circle((0, 0), 1.0, fill=False))
plt.gca().set(aspect="equal", title="S² from above: geodesics (dotted) and detours")
plt.savefig("sphere.png")
