"""Gravity breaks a top's symmetry, and comes back as a vector that the body advects."""

import matplotlib.pyplot as plt
import numpy as np

from ep_planner.geometry import SO3
from ep_planner.reduction import System, UniformField

gravity = UniformField(force=[0.0, 0.0, -9.81], point=[0.0, 0.0, 0.3])  # 1 kg, 0.3 m from the pivot
top = System(SO3, gravity, inertia=[0.15, 0.15, 0.1], mechanics=True)
start, spin = SO3.exp([0.5, 0.0, 0.0]), [0.0, 0.0, 15.0]

figure, (tip, drift) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
axis = SO3.to_matrix(top.integrate(start, spin, duration=3.0, steps=1000).q)[:, :, 2]
tip.plot(axis[:, 0], axis[:, 1])
tip.set(aspect="equal", xlabel="x", ylabel="y", title="The axis, seen from above")

for method in ("rk4", "variational"):
    motion = top.integrate(start, spin, duration=2000.0, steps=100_000, method=method)
    error = np.abs(top.energy(motion.q, motion.velocity) - top.energy(start, spin))
    drift.semilogy(motion.times[1000::1000], error[1:].reshape(-1, 1000).max(axis=1), label=method)
    print(f"{method}: the energy errs by up to {error.max():.1e} J")
drift.set(xlabel="time (s)", ylabel="energy error (J)", title="The variational method does not drift")
drift.legend()
figure.savefig("heavy_top.png")
