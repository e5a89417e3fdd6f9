"""Simulation of a robot: its inertia metric and force law, its integrators, and tracking under uncertainty.
It imports `robot` and the layers below that. The planner does not use it."""

from ep_planner.dynamics.flows import Flow, hamiltonian_flow, lagrangian_flow
from ep_planner.dynamics.forcing import Control, Noise
from ep_planner.dynamics.fuzzy import Band, Fuzzy, fuzzy_band
from ep_planner.dynamics.model import Model, Rayleigh, Springs
from ep_planner.dynamics.tracking import Servo, Tracking, track

__all__ = [
    "Band",
    "Control",
    "Flow",
    "Fuzzy",
    "Model",
    "Noise",
    "Rayleigh",
    "Servo",
    "Springs",
    "Tracking",
    "fuzzy_band",
    "hamiltonian_flow",
    "lagrangian_flow",
    "track",
]
