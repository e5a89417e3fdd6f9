"""Lie groups, their metrics, homogeneous spaces and Runge-Kutta methods, in Pinocchio's layouts and conventions.
The lowest layer: it imports no other package of ours."""

from ep_planner.geometry.groups import S2, SE2, SE3, SO2, SO3, Group, Manifold, Rn
from ep_planner.geometry.homogeneous import HomogeneousSpace
from ep_planner.geometry.metric import Metric

__all__ = ["S2", "SE2", "SE3", "SO2", "SO3", "Group", "HomogeneousSpace", "Manifold", "Metric", "Rn"]
