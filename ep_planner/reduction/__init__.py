"""Euler-Poincaré reduction with broken symmetry: equations, integrators, the minimiser and optimal control.
It imports only `geometry`, and knows nothing of robots."""

from ep_planner.reduction.control import optimal_control
from ep_planner.reduction.motion import Motion
from ep_planner.reduction.potentials import GroupPotential, Obstacle, UniformField, VectorPotential
from ep_planner.reduction.system import System

__all__ = ["GroupPotential", "Motion", "Obstacle", "System", "UniformField", "VectorPotential", "optimal_control"]
